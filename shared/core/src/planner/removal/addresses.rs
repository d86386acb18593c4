//! Public addresses, which go only after their NAT gateway. Partners may have allow-listed one, and a
//! released one cannot be had back.

use std::time::Duration;

use super::candidate::Candidate;
use crate::facts::{Facts, Known, Subject};
use crate::id::{ResourceId, Scope};
use crate::ledger::LastNat;
use crate::model::{Address, Kind, Nat, State};
use crate::owner;
use crate::policy::Feature;
use crate::report::evidence::Teardown;
use crate::report::{Action, Decision, Removal};
use crate::tags::Keyword;
use crate::time::after;

/// Notes which gateway each address is on, before anything is decided about either.
pub fn note_addresses(facts: &Facts<'_>, subjects: &[Subject]) {
    for Subject { scope, kind, id, .. } in subjects {
        if *kind == Kind::Nat
            && let Ok(Some(nat)) = facts.view.get(scope, id)
        {
            remember_addresses(facts, scope, nat);
        } else if *kind == Kind::Address
            && let Ok(Some(old)) = left_gateway(facts, scope, id)
        {
            // Once something else has had an address, its old gateway's tags no longer speak for it.
            facts.memory.observe(scope, id, |it| _ = it.cleanup.last_nat.take_if(|nat| nat == old));
        }
    }
}

/// Once an address has left its gateway, nothing else ties it to that gateway or to a VPC.
fn remember_addresses(facts: &Facts<'_>, scope: &Scope, nat: &Nat) {
    let consents =
        facts.view.tagged(&nat.id.0, &nat.tags).cleanup.contains(&Keyword::Kind(Kind::Address));
    let owned = owner::owner_tags(&nat.tags).next().is_some();
    // Rules find an address by its network.
    let is_ruled = nat.network.is_some() && !facts.policy.rules.is_empty();
    let is_shared = matches!(owner::ownership(&nat.tags), owner::Ownership::Shared(_));
    for address in &nat.addresses {
        facts.memory.observe(scope, address, |state| {
            let last = LastNat { id: nat.id.0.clone(), network: nat.network.clone(), consents };
            // An errand may lack the policy whose rules need these, and so it only adds to them.
            let keeps = facts.policy.errand.is_some();
            let is_tied =
                consents || owned || is_ruled || (keeps && state.cleanup.last_nat.is_some());
            state.cleanup.last_nat = is_tied.then_some(last);
            state.cleanup.was_shared =
                is_shared && (is_ruled || (keeps && state.cleanup.was_shared));
            if nat.state == State::Ready {
                state.cleanup.restart_grace();
            }
        });
    }
}

/// The gateway that an address was last seen on, if it is attached to something else now.
pub fn left_gateway<'f>(
    facts: &'f Facts<'_>,
    scope: &Scope,
    id: &ResourceId,
) -> Known<Option<&'f LastNat>> {
    let Some(last) = &facts.memory.of(id).cleanup.last_nat else { return Ok(None) };
    if facts.view.get::<Address>(scope, id)?.is_none_or(|address| address.users.is_empty()) {
        return Ok(None);
    }
    let nat = facts.view.get::<Nat>(scope, &last.id)?;
    let still_on_it = nat.is_some_and(|nat| nat.addresses.iter().any(|it| it.0 == *id));
    // A gateway that netmend has just deleted lets go of its address a little later.
    Ok((!still_on_it && !facts.memory.of(&last.id).writes.in_flight(facts.now)).then_some(last))
}

impl Candidate<'_, '_> {
    /// Shows an address as the last link of its gateway's teardown. Its own wait starts once it is free.
    pub(super) fn after_gateway(&self) -> Option<Decision> {
        let (facts, scope, gateway) =
            (self.facts, self.item.scope, &self.stored().cleanup.last_nat.as_ref()?.id);
        facts.view.get::<Address>(scope, self.id()).ok()?.filter(|it| it.users.len() == 1)?;
        let planned = self.going.get(gateway).filter(|it| it.is_teardown);
        // AWS takes a minute or two to delete a gateway, which keeps its address until then.
        let is_going = || {
            facts.effective(scope, gateway).enforces(Feature::Teardown)
                && facts.memory.of(gateway).writes.in_flight(facts.now)
                && matches!(
                    facts.view.get(scope, gateway),
                    Ok(Some(Nat { state: State::Deleting, .. }))
                )
        };
        let feature = match planned {
            Some(_) => Feature::Teardown,
            None => is_going().then_some(Feature::Cleanup)?,
        };
        let gone = planned.and_then(|it| it.due).unwrap_or(facts.now);
        let wait = self.effective().limits.address_grace;
        let due = Some(after(gone, wait)).filter(|due| *due > facts.now);
        let look_again =
            (planned.is_none() && due.is_none()).then(|| after(facts.now, Duration::from_secs(10)));
        let removal = Removal { after: vec![gateway.clone()], wait, due, ..Removal::default() };
        let decision = self.priced(&Teardown::AfterGateway { gateway: gateway.clone() });
        let steps = vec![self.item.deletion()];
        Some(decision.doing(Action::Remove(removal), feature, steps).awaiting(look_again))
    }
}
