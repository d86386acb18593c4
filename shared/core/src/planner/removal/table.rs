//! Route tables. One that no subnet is on may still be where a cluster writes its pod routes.

use super::candidate::{Candidate, Usage};
use super::ownership::Owner;
use crate::facts::{Facts, Known, Subject};
use crate::id::{ResourceId, Scope};
use crate::model::{Nat, State, Subnet, Table};
use crate::owner::{self, OwnerTag};
use crate::planner::Decisions;
use crate::report::evidence::{Idle, Teardown, Use};

pub fn plan(facts: &mut Facts<'_>, subject: &Subject) -> Decisions {
    let Some((table, mut candidate)) = Candidate::find::<Table>(facts, subject)? else {
        return Ok(Vec::new());
    };
    candidate.referenced = Some(table.main || !table.associations.is_empty());
    let mut decisions = candidate.judge(facts, |facts, owner, _| {
        let used = match referenced(facts, &subject.scope, table)? {
            Some(used) => Some(used),
            None if owner.is_netmend() => added_routes(facts, table),
            None => needed_while_alive(facts, &candidate, table, owner)?,
        };
        Ok(used.unwrap_or(Usage::idle(Idle::NoAssociation)))
    })?;
    for decision in decisions.iter_mut().filter(|it| it.finding.deletes()) {
        if let Some(gateway) = half_unrouted(facts, &subject.scope, table)? {
            decision.finding.overrule(&Teardown::KeptForUndo { gateway });
        }
    }
    Ok(decisions)
}

/// A NAT gateway that is still there, though its teardown has taken a route from this table.
fn half_unrouted(facts: &Facts<'_>, scope: &Scope, table: &Table) -> Known<Option<ResourceId>> {
    let Some(vpc) = &table.network else { return Ok(None) };
    let nats = facts.view.in_network::<Nat>(scope, vpc)?;
    let mut staying = nats.iter().filter(|nat| nat.state != State::Deleting).map(|nat| &nat.id.0);
    let has_taken_a_route = |nat: &&ResourceId| {
        facts.memory.of(nat).teardown.removals.iter().any(|it| it.step.subject() == table.id.0)
    };
    Ok(staying.find(has_taken_a_route).cloned())
}

fn referenced(facts: &Facts<'_>, scope: &Scope, table: &Table) -> Known<Option<Usage>> {
    let associated = |users| Use::AssociatedWith { users };
    if table.main {
        return Ok(Some(Usage::Used(Use::MainTable)));
    }
    let wanted =
        facts.wanted.get(&table.id).map(|user| Usage::Used(Use::WantedBy { user: user.clone() }));
    if let Some(used) = Usage::by(table.associated(), associated).or(wanted) {
        return Ok(Some(used));
    }
    let Some(vpc) = &table.network else {
        // The table's own list of its subnets may be stale, so the VNets are asked too.
        let subnets = facts.view.referring_to::<Subnet>(scope, &table.id)?;
        return Ok(Usage::by(subnets.iter().map(|subnet| &subnet.id.0), associated));
    };
    // A subnet's tag may be asking for it, and `wanted` knows only of subnets that were read.
    facts.view.in_network::<Subnet>(scope, vpc)?;
    let nats = facts.view.in_network::<Nat>(scope, vpc)?;
    let regional = nats.iter().filter(|nat| nat.table.as_ref() == Some(&table.id));
    Ok(Usage::by(regional.map(|nat| &nat.id.0), |gateways| Use::RegionalNat { gateways }))
}

/// An Azure mirror is no longer only netmend's once it has somebody else's routes.
fn added_routes(facts: &Facts<'_>, table: &Table) -> Option<Usage> {
    let copies = &facts.memory.of(&table.id).copies;
    let foreign =
        table.routes.iter().filter(|route| table.network.is_none() && !copies.includes(route));
    let routes: Vec<_> = foreign.cloned().collect();
    (!routes.is_empty()).then_some(Usage::Used(Use::AddedRoutes { routes }))
}

fn needed_while_alive(
    facts: &Facts<'_>,
    candidate: &Candidate<'_>,
    table: &Table,
    owner: &Owner,
) -> Known<Option<Usage>> {
    // This is wider than the test for a pod route on purpose: a stopped node's route counts too.
    let leads_to_machines = table.routes.iter().any(|route| route.via.is_machine());
    if !leads_to_machines && !is_last_discoverable(facts, candidate.scope, table)? {
        return Ok(None);
    }
    let cluster = owner.name.clone();
    Ok(candidate.sign_of_life(facts, owner, [])?.map(|sign| {
        Usage::Used(if leads_to_machines {
            Use::PodRoutes { cluster, sign }
        } else {
            Use::LastDiscoverable { cluster, sign }
        })
    }))
}

/// The AWS cloud controller does not start unless a table has its cluster's tag.
fn is_last_discoverable(facts: &Facts<'_>, scope: &Scope, table: &Table) -> Known<bool> {
    let Some(vpc) = &table.network else { return Ok(false) };
    let tables = facts.view.in_network::<Table>(scope, vpc)?;
    let is_last = |tag: OwnerTag<'_>| {
        let tagged = |other: &Table| {
            owner::owner_tags(&other.tags).any(|it| it.is_discovery() && it.cluster == tag.cluster)
        };
        // Of several that are all unattached, one must stay: the first.
        let outlasts =
            |other: &Table| other.main || !other.associations.is_empty() || other.id < table.id;
        !tables.iter().any(|other| other.id != table.id && tagged(other) && outlasts(other))
    };
    Ok(owner::owner_tags(&table.tags).filter(OwnerTag::is_discovery).any(is_last))
}
