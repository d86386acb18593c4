//! Comparing each subnet's paths before and after a change.

use super::{Damage, Paths};
use crate::facts::{Facts, Known};
use crate::guard::Guard;
use crate::id::{ResourceId, SubnetId};
use crate::model::{Kind, Subnet, Table};
use crate::report::evidence::{Harm, Unknown};
use crate::report::{Decision, Reason};
use crate::step::Step;

/// Why the steps would harm a path that works, if its subnet has not agreed to that.
pub fn harm(facts: &Facts<'_>, decision: &Decision) -> Known<Option<Harm>> {
    let Decision { scope, finding, intent, .. } = decision;
    // Refusing one of these would itself cause an outage, or block a cluster's deletion.
    // A teardown has shown that nothing is there to use a path.
    let must_pass = matches!(finding.reason, Reason::ClusterLeaving | Reason::Abandoned)
        || intent.same_table
        || intent.serves_nodes;
    if must_pass || finding.steps.is_empty() || Guard::ComparePaths.is_off() {
        return Ok(None);
    }
    let mut rerouted = Vec::new();
    for step in &finding.steps {
        match step {
            Step::SetTable { subnet, .. } | Step::SetNat { subnet, .. } => rerouted.push(&subnet.0),
            Step::SetRoutes { table, .. } => {
                let id = table.id().filter(|_| !intent.follows_nodes);
                let table = id.map(|id| facts.view.get::<Table>(scope, id)).transpose()?.flatten();
                rerouted.extend(table.into_iter().flat_map(Table::associated));
            }
            // Nothing is on a new table yet, and nothing refers to what is deleted.
            Step::CreateTable { .. } | Step::NameTable { .. } | Step::Delete { .. } => {}
            // Names are no part of a path.
            Step::SetRecords { .. } | Step::CreateLink { .. } => {}
        }
    }
    let (now, later) = (Paths::new(facts, scope), Paths::after(facts, scope, [&finding.steps[..]]));
    for id in rerouted.into_iter().filter(|id| Kind::of(id) == Some(Kind::Subnet)) {
        let Some(subnet) = subnet(facts, decision, id)? else { continue };
        let Some(consent) = facts.consent_to_route_change(scope, subnet)? else { continue };
        let id = SubnetId(id.clone());
        match now.damage(&later, subnet)? {
            None => {}
            Some(Damage::Breaks(to, fault)) => {
                return Ok(Some(Harm::Breaks { subnet: id, to, fault, consent }));
            }
            Some(Damage::Takes(route, peer)) => {
                return Ok(Some(Harm::WouldTake { subnet: id, route, peer, consent }));
            }
        }
    }
    Ok(None)
}

fn subnet<'a>(
    facts: &Facts<'a>,
    decision: &Decision,
    id: &ResourceId,
) -> Known<Option<&'a Subnet>> {
    let found = facts.view.resource(&decision.scope, Kind::Subnet, id)?;
    found.map_or(Ok::<_, Unknown>(None), |_| facts.view.get(&decision.scope, id))
}
