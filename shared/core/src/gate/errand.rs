//! What `netmend fix` may not do, though tags could. It has no wait in which a mistake would show.

use crate::facts::{Changes, Facts, Known, all};
use crate::model::{Subnet, Table};
use crate::path::Paths;
use crate::policy::Errand;
use crate::report::evidence::Veto;
use crate::report::{Command, Decision, FixRequest};
use crate::step::Step;
use crate::time::within;

pub fn veto(facts: &Facts<'_>, decision: &Decision) -> Known<Option<Veto>> {
    let Some(errand) = &facts.policy.errand else { return Ok(None) };
    if decision.finding.is_deleting() {
        too_recent(facts, errand, decision)
    } else {
        opens(facts, errand, decision)
    }
}

fn too_recent(
    facts: &Facts<'_>,
    errand: &Errand,
    Decision { scope, finding, .. }: &Decision,
) -> Known<Option<Veto>> {
    let Some((kind, id)) =
        finding.kind.zip(finding.resource.id()).filter(|_| !errand.quiet.is_zero())
    else {
        return Ok(None);
    };
    let Some(item) = facts.item(scope, kind, id)? else { return Ok(None) };
    let recent = facts.last_stir(item)?.filter(|it| within(errand.quiet, it.at, facts.now));
    Ok(recent.map(|it| Veto::Recent {
        gateway: it.gateway,
        was_made: it.was_made,
        at: it.at,
        quiet: errand.quiet,
    }))
}

/// A subnet may have been cut off on purpose, so only a person who names it gives it a way out.
fn opens(
    facts: &Facts<'_>,
    errand: &Errand,
    Decision { scope, finding, .. }: &Decision,
) -> Known<Option<Veto>> {
    let moved = finding.steps.iter().filter_map(|step| {
        if let Step::SetTable { subnet, .. } = step { Some(subnet) } else { None }
    });
    let moved = moved.filter(|id| !errand.opens.contains(id));
    for subnet in all(moved.map(|id| facts.view.get::<Subnet>(scope, id)))?.into_iter().flatten() {
        let mut changes = Changes::default();
        changes.add(&facts.view, scope, &finding.steps)?;
        let ways_out = |paths: Paths<'_, '_>| {
            let table = paths.table_of(subnet)?;
            Ok([Table::leads_out, Table::leads_out_over_ipv6].map(|it| table.is_some_and(it)))
        };
        let before = ways_out(Paths::new(facts, scope))?;
        let after = ways_out(Paths::after(facts, scope, &changes))?;
        if before.into_iter().zip(after).any(|(had, has)| has && !had) {
            let typed = format!("{}{}", FixRequest::of(&subnet.id), errand.filters);
            return Ok(Some(Veto::OpensAWayOut { fix: Command::Again(typed, None) }));
        }
    }
    Ok(None)
}
