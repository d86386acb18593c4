//! Public addresses. Partners may have allow-listed one, and a released one cannot be had back.

use std::time::Duration;

use jiff::Timestamp;

use super::candidate::{Candidate, Usage};
use crate::facts::{Facts, Known, Subject};
use crate::id::{ResourceId, Scope};
use crate::model::{Address, Nat, State};
use crate::planner::Decisions;
use crate::policy::Feature;
use crate::report::Decision;
use crate::report::evidence::{Idle, Teardown, Use};
use crate::time::after;

pub fn plan(facts: &mut Facts<'_>, subject: &Subject) -> Decisions {
    let scope = &subject.scope;
    let Some((address, candidate)) = Candidate::find::<Address>(facts, subject)? else {
        return Ok(Vec::new());
    };
    // Once something else has had it, its old gateway's tags no longer speak for it.
    if has_moved(facts, scope, address)? {
        facts.memory.observe(scope, &address.id, |state| state.cleanup.last_nat = None);
    }
    let last_nat = facts.memory.of(&address.id).cleanup.last_nat.clone();
    let mut candidate: Candidate<'_> = candidate;
    candidate.resource.network = last_nat.as_ref().and_then(|nat| nat.network.as_ref());
    candidate.referenced = Some(!address.users.is_empty());
    candidate.inherits_consent = last_nat.as_ref().is_some_and(|nat| nat.consents);
    candidate.judge(facts, |facts, _, _| {
        let on = last_nat.as_ref().filter(|_| address.users.len() == 1);
        if let Some((gateway, until)) =
            on.and_then(|nat| Some((&nat.id, going(facts, scope, &nat.id)?)))
        {
            return Ok(Usage::OnDoomed { gateway: gateway.clone(), until });
        }
        if let Some(used) = Usage::by(&address.users, |users| Use::AttachedTo { users }) {
            return Ok(used);
        }
        // A gateway that is still being created holds its address before the address shows it.
        let gateways = facts.view.referring_to::<Nat>(scope, &address.id)?;
        let used =
            Usage::by(gateways.iter().map(|nat| &nat.id.0), |users| Use::BelongsTo { users });
        Ok(used.unwrap_or_else(|| Usage::idle(Idle::Unattached { name: address.ip.clone() })))
    })
}

impl Candidate<'_> {
    /// Shows an address as the last link of its gateway's teardown. Its own wait starts once it is free.
    pub(super) fn after_gateway(
        &self,
        facts: &Facts<'_>,
        gateway: ResourceId,
        gone: Timestamp,
    ) -> Decision {
        let due = Some(after(gone, self.ruling(facts).limits.address_grace))
            .filter(|due| *due > facts.now);
        let decision = self.decide(&Teardown::AfterGateway { gateway: gateway.clone(), due });
        // AWS takes a minute or two to delete a gateway.
        let is_going = !facts.doomed.contains_key(&gateway);
        let look_again =
            (is_going && due.is_none()).then(|| after(facts.now, Duration::from_secs(10)));
        let feature = if is_going { Feature::Cleanup } else { Feature::Teardown };
        let mut decision = decision.awaiting(feature, vec![self.deletion()], look_again);
        (decision.intent.follows, decision.intent.due) = (Some(gateway), due);
        decision.finding.monthly_usd = self.price(facts);
        decision
    }
}

/// When teardown deletes a gateway. One that it has just deleted holds its address a little longer.
fn going(facts: &Facts<'_>, scope: &Scope, gateway: &ResourceId) -> Option<Timestamp> {
    let is_deleting = || {
        facts.ruling(scope, gateway).enforces(Feature::Teardown)
            && facts.memory.of(gateway).writes.in_flight(facts.now)
            && facts
                .view
                .get::<Nat>(scope, gateway)
                .is_ok_and(|it| it.is_some_and(|it| it.state == State::Deleting))
    };
    facts.doomed.get(gateway).copied().or_else(|| is_deleting().then_some(facts.now))
}

/// Whether it is attached to something other than the gateway that it was last seen on.
fn has_moved(facts: &Facts<'_>, scope: &Scope, address: &Address) -> Known<bool> {
    let last = facts.memory.of(&address.id).cleanup.last_nat.as_ref();
    let Some(last) = last.filter(|_| !address.users.is_empty()) else { return Ok(false) };
    let still_on_it = facts
        .view
        .get::<Nat>(scope, &last.id)?
        .is_some_and(|nat| nat.addresses.contains(&address.id));
    // A gateway that netmend has just deleted lets go of its address a little later.
    Ok(!still_on_it && !facts.memory.of(&last.id).writes.in_flight(facts.now))
}
