//! NAT gateways. AWS deletes one that is in use without complaint, so here netmend is the only
//! guard.

use itertools::Itertools;

use super::candidate::{Candidate, Usage};
use crate::facts::{Facts, Known, Subject};
use crate::guard::Guard;
use crate::id::{ResourceId, Scope};
use crate::ledger::LastNat;
use crate::model::{Kind, Nat, State, Subnet, Table};
use crate::owner;
use crate::planner::Decisions;
use crate::report::evidence::{Idle, Use};
use crate::tags::Keyword;

pub fn plan(facts: &mut Facts<'_>, subject: &Subject) -> Decisions {
    let scope = &subject.scope;
    let Some((nat, mut candidate)) = Candidate::find::<Nat>(facts, subject)? else {
        return Ok(Vec::new());
    };
    remember_addresses(facts, scope, nat);
    let routed = routing_tables(facts, scope, nat);
    candidate.referenced =
        routed.as_ref().ok().map(|tables| !(tables.is_empty() && nat.users.is_empty()));
    candidate.judge(facts, |facts, _, _| {
        if let Some(used) = Usage::by(&nat.users, |users| Use::AttachedTo { users }) {
            return Ok(used);
        }
        if let Some(vpc) = &nat.network {
            if let Some(used) = Usage::by(routed.clone()?, |tables| Use::RoutedTo { tables }) {
                return Ok(used);
            }
            let mut stranded = facts.stranded(scope, vpc)?;
            stranded.retain(|it| it.nats.iter().any(|unused| unused.id == nat.id));
            let subnets = stranded.iter().map(|it| &it.subnet.0).unique();
            let used = Usage::by(subnets, |subnets| Use::WayOut { subnets });
            return Ok(used.unwrap_or(Usage::idle(Idle::NoRoute)));
        }
        // The gateway's own list of its subnets may be stale, so the VNets are asked too.
        let subnets = facts.view.referring_to::<Subnet>(scope, &nat.id)?;
        let used =
            Usage::by(subnets.iter().map(|subnet| &subnet.id.0), |users| Use::AttachedTo { users });
        Ok(used.unwrap_or(Usage::idle(Idle::NoSubnet)))
    })
}

/// Any route counts, even in a table that no subnet is on: somebody may be about to attach it.
fn routing_tables<'a>(facts: &Facts<'a>, scope: &Scope, nat: &Nat) -> Known<Vec<&'a ResourceId>> {
    let Some(vpc) = &nat.network else { return Ok(Vec::new()) };
    let tables = facts.view.in_network::<Table>(scope, vpc)?.into_iter();
    let routing = tables.filter(|table| table.routes_to(&nat.id) && Guard::RoutesToANat.is_on());
    Ok(routing.map(|table| &table.id.0).collect())
}

/// Once an address has left its gateway, nothing else ties it to that gateway or to a VPC.
fn remember_addresses(facts: &mut Facts<'_>, scope: &Scope, nat: &Nat) {
    let consents =
        facts.view.tagged(&nat.id.0, &nat.tags).cleanup.contains(&Keyword::Kind(Kind::Address));
    let owned = owner::owner_tags(&nat.tags).next().is_some();
    // Rules find an address by its network.
    let is_ruled = nat.network.is_some() && !facts.policy.rules.is_empty();
    let is_shared = matches!(owner::ownership(&nat.tags), owner::Ownership::Shared(_));
    for address in &nat.addresses {
        facts.memory.observe(scope, address, |state| {
            let last = LastNat { id: nat.id.0.clone(), network: nat.network.clone(), consents };
            state.cleanup.last_nat = (consents || owned || is_ruled).then_some(last);
            state.cleanup.was_shared = is_ruled && is_shared;
            if nat.state == State::Ready {
                state.cleanup.restart_grace();
            }
        });
    }
}
