//! A subnet that asks for a cluster's table.

use std::collections::BTreeSet;

use super::cluster::{is_being_deleted, no_such_cluster};
use super::member::Member;
use crate::facts::{Known, Named, all};
use crate::guard::Guard;
use crate::model::{Nat, Subnet, Table, tag};
use crate::owner::{KOPS_ROLE, stack_of};
use crate::planner::common::ids_of;
use crate::policy::Feature;
use crate::report::evidence::Associate;
use crate::report::{Action, Decision, Purpose, Resume, SetTag};
use crate::route::Hop;
use crate::tags::Key;

pub fn plan(member: &Member<'_, '_>, word: &str) -> Known<Decision> {
    let Member { facts, subject, vpc, subnet, table: current, explicit, .. } = *member;
    let (cluster, on) = (word.to_owned(), current.id.clone());
    let say = |evidence: Associate| Ok(member.decide(&evidence));
    let change = |evidence: Associate, table: Option<_>| {
        let purpose = if table.is_some() { Purpose::Request } else { Purpose::Release };
        let (action, steps) = (Action::moving(&subnet.id, purpose), vec![member.move_to(table)]);
        Ok(member.decide(&evidence).doing(action, Feature::Associate, steps))
    };
    if word.starts_with('@') {
        return say(Associate::AzureWord { word: cluster });
    }
    let attached = explicit && facts.memory.of(&subnet.id).association.by_netmend(&on);
    if attached && is_being_deleted(facts, subject, vpc, current)? {
        return change(Associate::BlocksDeletion { table: on }, None);
    }

    let named = vpc.named(facts, word);
    if named.tables.iter().any(|table| table.id == on) && (explicit || named.tables.len() == 1) {
        return say(Associate::OnItsTable { table: on, cluster });
    }
    if named.tables.is_empty() {
        return say(no_such_cluster(facts, vpc, Key::Associate, word)?);
    }
    if explicit && !attached && Guard::ForeignTable.is_on() {
        let names = facts.view.aliases(&vpc.scope, word);
        let mirrors = facts.settings(&vpc.scope, &on.0, &current.tags).mirror;
        return say(if mirrors.iter().any(|name| names.contains(name.as_str())) {
            Associate::OnAMirror { table: on, cluster }
        } else {
            let consent = SetTag::new(&vpc.scope, &on, Key::Mirror, word);
            Associate::OnAnothers { consent, table: on }
        });
    }

    let table = match choose(member, word, named)? {
        Ok(table) => table,
        Err(refusal) => return say(refusal),
    };
    if table.id == on {
        return say(Associate::OnItsMainTable { table: on, cluster });
    }
    // Many stacks leave a subnet on the main table for good. A table of the stack's that nothing is
    // on yet shows that this one has more to do.
    let mut unused = vpc.tables.iter().filter(|it| it.associations.is_empty());
    if let Some(stack) = member.unfinished_stack()
        && unused.any(|it| stack_of(&it.tags) == Some(stack))
    {
        return say(Associate::StackUnfinished { stack: stack.to_owned() });
    }
    if let Some(refusal) = member.would_lose(table, table.id.as_str()) {
        return say(refusal);
    }
    let lacks = Associate::Lacks { table: table.id.clone(), cluster, zone: subnet.zone.clone() };
    change(lacks, Some((&table.id).into()))
}

/// The one among a cluster's tables that suits the subnet.
fn choose<'a>(
    member: &Member<'_, 'a>,
    word: &str,
    Named { mut tables, directly }: Named<'a>,
) -> Known<Result<&'a Table, Associate>> {
    let Member { facts, subject, vpc, subnet, .. } = *member;
    let (cluster, zone, public) = (word.to_owned(), &subnet.zone, member.is_public());
    let last = facts.memory.of(&subnet.id).association.last_table.as_ref();
    // One blocked table suggests that the others go next, so nothing new is attached to them. It is
    // not proof, so what was attached is still repaired.
    let marks = all(tables.iter().map(|it| is_being_deleted(facts, subject, vpc, it)))?;
    let marked = || tables.iter().zip(&marks);
    let repairs = marked().any(|(table, blocked)| !blocked && Some(&table.id) == last);
    if !repairs && let Some((blocked, _)) = marked().find(|(_, blocked)| **blocked) {
        return Ok(Err(Associate::BeingDeleted { cluster, resume: Resume::of(&blocked.id) }));
    }

    // The wrong role is kept when it is all there is, so that the refusal says what it would cost.
    if tables.iter().any(|table| table.is_public() == public) {
        tables.retain(|table| table.is_public() == public);
    }
    let candidates = match tables.iter().find(|table| Some(&table.id) == last) {
        Some(&last) => vec![last],
        None if directly => tables.clone(),
        None => for_zone(member, &tables)?,
    };
    if let [table] = candidates[..] {
        return Ok(Ok(table));
    }
    let several = !candidates.is_empty();
    let tables = ids_of(if several { &candidates } else { &tables });
    Ok(Err(Associate::NoSingleTable { cluster, several, public, zone: zone.clone(), tables }))
}

/// The tables made for the subnet's zone, or else those that are tied to none.
fn for_zone<'a>(member: &Member<'_, 'a>, tables: &[&'a Table]) -> Known<Vec<&'a Table>> {
    let zoned = all(tables.iter().map(|&table| Ok((table, zones(member, table)?))))?;
    let pick = |keep: &dyn Fn(&Table, &BTreeSet<&str>) -> bool| -> Vec<_> {
        zoned.iter().filter(|(table, zones)| keep(table, zones)).map(|(table, _)| *table).collect()
    };
    let has_nat = |table: &Table| table.routes.iter().any(|route| matches!(route.via, Hop::Nat(_)));
    let own = pick(&|_, zones| zones.contains(member.subnet.zone.as_str()));
    Ok(if own.is_empty() { pick(&|table, zones| zones.len() != 1 || !has_nat(table)) } else { own })
}

/// The zones of the cluster's own subnets on a table, or else the one that its tags end in, or
/// else its NAT gateway's.
fn zones<'a>(member: &Member<'_, 'a>, table: &Table) -> Known<BTreeSet<&'a str>> {
    let Member { facts, vpc, .. } = *member;
    let zones_of = |keep: &dyn Fn(&Subnet) -> bool| -> BTreeSet<_> {
        vpc.subnets.iter().filter(|it| keep(it)).map(|it| it.zone.as_str()).collect()
    };
    let by_subnet = zones_of(&|subnet| {
        vpc.association(&subnet.id).is_some_and(|(on, _)| on.id == table.id)
            && !facts.memory.of(&subnet.id).association.by_netmend(&table.id)
    });
    if !by_subnet.is_empty() {
        return Ok(by_subnet);
    }
    // eksctl writes eu-west-3a as EUWEST3A.
    let squash = |text: &str| text.to_lowercase().replace('-', "");
    let labels = ["Name", KOPS_ROLE].map(|key| tag(&table.tags, key).map(squash));
    let by_label = zones_of(&|subnet| {
        !subnet.zone.is_empty()
            && labels.iter().flatten().any(|label| label.ends_with(&squash(&subnet.zone)))
    });
    if !by_label.is_empty() {
        return Ok(by_label);
    }
    let mut nats = facts.view.in_network::<Nat>(&vpc.scope, &vpc.network.id)?;
    nats.retain(|nat| table.routes_to(&nat.id));
    Ok(zones_of(&|subnet| nats.iter().any(|nat| nat.subnet.as_ref() == Some(&subnet.id))))
}
