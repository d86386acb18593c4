//! Noticing a cluster that wakes between two resources of its network's teardown.
//!
//! Each deletion is noted on its network, and on what it frees. Whatever was waiting then is what is
//! left of that teardown. If the network comes alive, each of those stays until a person has looked.

use super::candidate::Candidate;
use super::consent::{Declined, Request};
use crate::facts::{Known, home};
use crate::guard::Guard;
use crate::id::{ResourceId, Scope};
use crate::ledger::{self, IN_FLIGHT};
use crate::model::{Kind, State};
use crate::policy::Feature;
use crate::report::evidence::{Blocker, Cleanup, Lapse, Teardown};
use crate::report::{Decision, Resume, Undo};
use crate::time::within;

impl Candidate<'_, '_> {
    /// What its deletion is to be noted on. Another account has a book of its own.
    pub(super) fn noted_on(&self) -> Known<Vec<(Scope, ResourceId)>> {
        let (facts, scope) = (self.facts, self.item.scope);
        let networks = facts.networks_of(self.item)?.into_iter().map(|(scope, id)| (scope, id.0));
        let freed = facts.freed_by(self.item).into_iter().map(|id| (home(scope, id), id.clone()));
        Ok(networks.chain(freed).filter(|(at, _)| at.account == scope.account).collect())
    }

    /// Takes note of what has gone from its networks during its wait. This needs no read of the cloud,
    /// so it is done before anything can end the wait.
    pub(super) fn note_torn_down(&self, state: &mut ledger::Teardown) {
        let Some(wait) = &state.wait else { return };
        let around = wait.around.iter().map(|id| id.top_level().unwrap_or_else(|| id.clone()));
        let around = around.filter(|id| Kind::of(id) == Some(Kind::Network));
        for network in around.chain(self.item.resource.network.map(|it| it.0.clone())) {
            let all = self.facts.memory.of(&network).teardown.torn_down.clone().into_iter();
            state.torn_down.extend(all.filter(|(id, it)| id != self.id() && it.at >= wait.since));
        }
    }

    /// The decision about what is left of a teardown whose network has come alive, if this is that.
    pub(super) fn woken(
        &self,
        state: &mut ledger::Teardown,
        request: &Known<Result<Request, Declined>>,
    ) -> Known<Option<Decision>> {
        let (facts, id) = (self.facts, self.id());
        if state.torn_down.is_empty()
            || self.item.resource.state == State::Deleting
            || Guard::StopBetweenResources.is_off()
        {
            return Ok(None);
        }
        let is_settled = |it: &ledger::TornDown| !within(IN_FLIGHT, it.at, facts.now);
        let why = match request.as_ref().map_err(Clone::clone)? {
            // The deletion has not freed it after all, or somebody has found it a new use.
            Ok(Request { tears_down: false, .. }) if facts.seen_use(self.item).is_some() => {
                state.torn_down.retain(|_, it| state.interrupted || !is_settled(it));
                None
            }
            Ok(request) => self.life(state.clone(), request)?,
            Err(Declined::NotOurs(Cleanup::NotAdopted { why, .. })) => {
                Some(why.clone()).filter(Lapse::shows_life)
            }
            Err(_) => None,
        };
        if why.is_none() && !state.interrupted {
            return Ok(None);
        }
        // A deletion is noted before it is sent, and may have been refused.
        let mut deleted = Vec::new();
        for (other, torn) in state.torn_down.clone() {
            let Some(kind) = Kind::in_scope(&torn.scope, &other) else { continue };
            let left = facts.view.resource(&torn.scope, kind, &other)?;
            if state.interrupted || left.is_none_or(|it| it.state == State::Deleting) {
                deleted.push(other);
            } else if is_settled(&torn) {
                state.torn_down.remove(&other);
            }
        }
        let Some(undo) = deleted.first().cloned().map(Undo) else { return Ok(None) };
        state.torn_down.retain(|id, _| deleted.contains(id));
        state.interrupted = true;
        let (why, resume) = (why.unwrap_or(Lapse::Stirred), Resume::of(id));
        Ok(Some(self.decide(&Teardown::Woken { deleted, why, undo, resume })))
    }

    /// What shows life in its network, now or since the deletion. A role may make all of a teardown's
    /// reads only where one is enforced.
    fn life(&self, mut state: ledger::Teardown, request: &Request) -> Known<Option<Lapse>> {
        let is_enforced = self.effective().enforces(Feature::Teardown);
        if request.tears_down && is_enforced {
            let since = |state: &ledger::Teardown| state.wait.as_ref().map(|wait| wait.since);
            let (before, deleted) = (since(&state), state.torn_down.values().map(|it| it.at).min());
            return Ok(match self.look(&mut state, request)? {
                Err(why) => Some(why).filter(Lapse::shows_life),
                // What has come and gone between two looks shows only by starting the wait again.
                Ok(_) => (before.is_some() && since(&state) > before && since(&state) >= deleted)
                    .then_some(Lapse::Stirred),
            });
        }
        let (facts, cluster) = (self.facts, request.owner.name.clone());
        let identity = facts.cluster_of(self.item, &request.owner.name)?;
        if is_enforced {
            let by = facts.clearance_of_freed(&identity)?.blockers;
            return Ok(Some(Lapse::Blocked { by }).filter(Lapse::shows_life));
        }
        let sign = facts.sign_in_network(&identity)?;
        Ok(sign.map(|sign| Lapse::Blocked { by: vec![Blocker::Alive { cluster, sign }] }))
    }
}
