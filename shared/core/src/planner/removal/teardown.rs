//! Deleting what a gone cluster has left, together with that cluster's own references to it.
//!
//! The [conditions](crate::facts::Clearance) must hold for the whole of `teardown_grace`, during which
//! nothing is touched. Then the references and the resource go in one run. The ledger lists each
//! reference before it goes, so that a later run can carry on, or tell people what is missing.

use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;

use super::candidate::Candidate;
use super::consent::{Declined, Request};
use super::ownership::Owner;
use crate::facts::{Clearance, Known, Usage};
use crate::guard::Guard;
use crate::ledger::{self, Wait};
use crate::model::State;
use crate::policy::Feature;
use crate::report::evidence::{Blocker, Cleanup, Lapse, Teardown, Unknown, Use};
use crate::report::{Action, Decision, Removal, Resume, Undo};
use crate::step::Step;
use crate::time::{after, within};

/// How long after its removal a reference in a read is put down to a stale read.
const STALE: Duration = Duration::from_secs(30);

/// How long to leave an operation that the last removal has set off.
const PAUSE: Duration = Duration::from_secs(5);

/// More than the periods of a gateway's metrics can shift between two reads.
const SHIFT: Duration = Duration::from_mins(10);

impl Candidate<'_, '_> {
    /// Starts the wait, lets it run or ends it. Returns the references if the conditions hold, and
    /// otherwise why they do not, if teardown is asked for.
    pub(super) fn wait(
        &self,
        request: &Request,
        state: &mut ledger::Teardown,
        is_used: bool,
    ) -> Known<Result<Vec<Step>, Option<Lapse>>> {
        let had_waited = state.wait.is_some();
        // A role gets the right to read some of this only with teardown itself.
        let is_excused = |why: &Unknown| {
            matches!(why, Unknown::Outside { .. })
                || (matches!(why, Unknown::NotAllowed { .. })
                    && !self.effective().enforces(Feature::Teardown))
        };
        let found = match request.tears_down.then(|| self.look(state, request)) {
            None => Err(None),
            Some(Ok(found)) => found.map_err(Some),
            Some(Err(why)) if is_excused(&why) || !is_used => Err(Some(Lapse::Unread { why })),
            Some(Err(why)) => return Err(why),
        };
        // What loses its last reference during the wait, as when its table goes first, keeps that wait.
        let goes_on = match &found {
            Ok(references) => had_waited || is_used || !references.is_empty(),
            Err(Some(Lapse::Unread { why })) => !why.is_lasting(),
            Err(_) => false,
        };
        if !goes_on {
            state.lapse();
        }
        Ok(found)
    }

    /// When the wait ends, if one is running.
    pub(super) fn teardown_due(&self, state: &ledger::Teardown) -> Option<Timestamp> {
        Some(after(state.wait.as_ref()?.since, self.effective().limits.teardown_grace))
    }

    /// The decision about a deletion that has removed a reference, unless ordinary cleanup can go on with it.
    pub(super) fn carry_on(
        &self,
        state: &mut ledger::Teardown,
        request: &Known<Result<Request, Declined>>,
    ) -> Known<Option<Decision>> {
        let (id, now) = (self.id(), self.facts.now);
        if state.cuts.is_empty() {
            return Ok(None);
        } else if self.item.resource.state == State::Deleting {
            return Ok(Some(self.decide(&Cleanup::Changing { state: State::Deleting })));
        }
        let references = self.facts.references(self.item)?;
        let is_there = |step: &Step| references.iter().any(|it| it.overlaps(step));
        state.cuts.iter_mut().for_each(|cut| cut.done |= !is_there(&cut.step));
        if !state.cuts.iter().any(|cut| cut.done) {
            // The write was refused, or is still on its way.
            state.cuts.retain(|cut| within(ledger::IN_FLIGHT, cut.at, now));
            return Ok(None);
        }
        let done = state.cuts.iter().filter(|cut| cut.done);
        let (back, missing): (Vec<_>, Vec<_>) = done.cloned().partition(|it| is_there(&it.step));
        if let Some(until) = back.iter().map(|it| after(it.at, STALE)).filter(|it| *it > now).max()
        {
            let mut stale = self.decide(&Teardown::Stale);
            stale.finding.until = Some(until);
            return Ok(Some(stale));
        }
        if state.is_by_cleanup() && missing.is_empty() {
            // Ordinary cleanup also serves live clusters, whose controllers put links back.
            (state.cuts, state.interrupted) = (Vec::new(), false);
            return Ok(None);
        }
        state.returned = !state.is_by_cleanup() && !back.is_empty() && Guard::TearDownOnce.is_on();
        let returned = self.decide(&Teardown::ReferenceReturned { resume: Resume::of(id) });
        if state.returned && missing.is_empty() {
            return Ok(Some(returned));
        }

        let waited = state.wait.clone();
        let why = match request.as_ref().map_err(Clone::clone)? {
            Ok(request) if state.is_by_cleanup() => match self.usage(request)? {
                _ if Guard::StopIfWoken.is_off() => return Ok(None),
                Usage::Unused(..) if !state.interrupted => return Ok(None),
                Usage::Unused(..) => Lapse::Stirred,
                Usage::Used(by) => Lapse::Used { by },
            },
            Ok(request @ Request { tears_down: true, owner, .. }) => {
                let found = self.look(state, request)?;
                let is_undisturbed = found.is_ok() && state.wait == waited && !state.interrupted;
                if found.is_ok() && state.returned {
                    return Ok(Some(returned));
                } else if is_undisturbed || Guard::StopIfWoken.is_off() {
                    return self.tear_down(state, owner, references).map(Some);
                }
                found.err().unwrap_or(Lapse::Stirred)
            }
            Err(Declined::NotOurs(Cleanup::NotAdopted { why, .. })) => why.clone(),
            Ok(_) | Err(_) => Lapse::NotAsked,
        };
        (state.interrupted, state.wait) = (true, waited);
        let removed = missing.iter().map(|cut| cut.step.to_string()).collect();
        let (undo, resume) = (Undo(id.clone()), Resume::of(id));
        Ok(Some(self.decide(&Teardown::Interrupted { removed, why, undo, resume })))
    }

    /// Checks the conditions. If they hold, it starts the wait or lets it run, and returns the
    /// references.
    pub(super) fn look(
        &self,
        state: &mut ledger::Teardown,
        Request { owner, is_by_tag, .. }: &Request,
    ) -> Known<Result<Vec<Step>, Lapse>> {
        let (facts, item) = (self.facts, self.item);
        let references = facts.references(item);
        let Clearance { mut blockers, around, records, last_traffic } =
            facts.clearance(item, &facts.cluster_of(item, &owner.name)?, *is_by_tag)?;
        if let Some(user) = self.wanted_by.filter(|_| blockers.is_empty()).cloned() {
            blockers.push(Blocker::Used { by: Use::WantedBy { user } });
        }
        if !blockers.is_empty() {
            return Ok(Err(Lapse::Blocked { by: blockers }));
        }
        let (references, cluster, uid) =
            (references?, owner.name.clone(), item.resource.uid.cloned());
        let fresh = Wait { since: facts.now, cluster, uid, around, records };
        if !state.wait.as_ref().is_some_and(|wait| wait.covers(&fresh)) {
            state.wait = Some(fresh);
        }
        // Older traffic was seen before the teardown began, and must not stop it by seeming to shift.
        let begun = state.cuts.iter().map(|cut| cut.at).min();
        let is_news = |last: &Timestamp| begun.is_none_or(|begun| within(SHIFT, *last, begun));
        if let Some((wait, last)) = state.wait.as_mut().zip(last_traffic.filter(is_news)) {
            wait.since = wait.since.max(last);
        }
        Ok(Ok(references))
    }

    /// The conditions hold, so the teardown is either waiting or due.
    pub(super) fn tear_down(
        &self,
        state: &ledger::Teardown,
        owner: &Owner,
        references: Vec<Step>,
    ) -> Known<Decision> {
        let (now, grace, owning) =
            (self.facts.now, self.effective().limits.teardown_grace, owner.owning.clone());
        let since = state.wait.as_ref().map_or(now, |wait| wait.since);
        let removed = state.removed();
        let waits = removed.is_empty() && within(grace, since, now) && Guard::TeardownGrace.is_on();
        let first =
            self.facts.goes_after(self.item).iter().map(|it| it.resource.id.clone()).collect_vec();
        let dates = first.iter().filter_map(|id| self.going.get(id)?.due);
        let due = dates.chain(waits.then(|| after(since, grace))).max();
        let stays = first.iter().find(|id| !self.going.contains_key(id)).cloned();
        let (count, role) = (removed.len(), Some(self.role_in_teardown(owner)?));
        let removal = Removal {
            is_teardown: true,
            removed,
            after: first,
            since: Some(since),
            wait: grace,
            due,
            role,
            noted_on: self.noted_on()?,
            ..Removal::default()
        };

        let evidence = match (stays, due) {
            (Some(gateway), _) => {
                let kept = self.decide(&Teardown::KeptForGateway { gateway });
                return Ok(Decision { action: Action::Remove(removal), ..kept });
            }
            (None, Some(_)) => Teardown::Waiting { owning },
            (None, None) if !self.is_steady() => {
                let busy = self.priced(&Cleanup::Changing { state: self.item.resource.state });
                return Ok(Decision { action: Action::Remove(removal), ..busy }
                    .awaiting(Some(after(now, PAUSE))));
            }
            (None, None) if count > 0 => Teardown::Unfinished { owning, removed: count },
            (None, None) => Teardown::Due { owning, since: (!grace.is_zero()).then_some(since) },
        };
        self.remove(self.priced(&evidence), Feature::Teardown, references, removal)
    }
}
