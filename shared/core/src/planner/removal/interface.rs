//! Network interfaces that a cluster has leaked. The VPC CNI makes one a moment before it attaches
//! it, so only the grace period tells a leak from a new one.

use super::candidate::{Candidate, Usage};
use crate::facts::{Facts, Subject};
use crate::model::{Interface, Table, tag};
use crate::planner::Decisions;
use crate::report::evidence::{Idle, Use};
use crate::tags;

/// The tag by which people keep the VPC CNI away from an interface that they attach themselves.
const NO_MANAGE: &str = "node.k8s.amazonaws.com/no_manage";

pub fn plan(facts: &mut Facts<'_>, subject: &Subject) -> Decisions {
    let scope = &subject.scope;
    let Some((interface, mut candidate)) = Candidate::find::<Interface>(facts, subject)? else {
        return Ok(Vec::new());
    };
    // Every node has several, so one that is in use gets a finding only if its own tag asks.
    if interface.is_in_use() && !interface.tags.keys().any(|key| tags::is_ours(key)) {
        facts.memory.observe(scope, &interface.id, |state| state.cleanup.restart_grace());
        return Ok(Vec::new());
    }
    let keeper = keeper(interface);
    candidate.referenced =
        Some(interface.is_in_use() || !interface.users.is_empty() || keeper.is_some());
    candidate.judge(facts, |facts, _, _| {
        if let Some(service) = keeper.clone() {
            return Ok(Usage::Used(Use::ManagedBy { service }));
        }
        if let Some(used) = Usage::by(&interface.users, |users| Use::AttachedTo { users }) {
            return Ok(used);
        }
        if interface.is_in_use() {
            return Ok(Usage::Used(Use::ManagedBy { service: "EC2".to_owned() }));
        }
        // A route to a spare interface waits for an appliance to take that interface over.
        let tables = interface
            .network
            .as_ref()
            .map(|vpc| facts.view.in_network::<Table>(scope, vpc))
            .transpose()?;
        let routing = tables.into_iter().flatten().filter(|table| table.routes_to(&interface.id));
        let used = Usage::by(routing.map(|table| &table.id.0), |tables| Use::RoutedTo { tables });
        Ok(used.unwrap_or(Usage::idle(Idle::Unattached { name: None })))
    })
}

/// Who looks after it, if that is not simply its cluster.
fn keeper(interface: &Interface) -> Option<String> {
    let by_hand =
        tag(&interface.tags, NO_MANAGE).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    match &interface.special {
        Some(kind) => Some(format!("AWS ({kind})")),
        None if interface.managed => Some("AWS".to_owned()),
        None => by_hand.then(|| format!("Whoever set {NO_MANAGE}")),
    }
}
