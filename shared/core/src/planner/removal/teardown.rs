//! Deleting what a gone cluster has left, together with that cluster's own references to it.
//!
//! The [conditions](crate::facts::Clearance) must hold for the whole of `teardown_grace`, during which
//! nothing is touched. Then the references and the resource go in one run. The ledger lists each
//! reference before it goes, so that a later run can carry on, or tell people what is missing.

use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;

use super::candidate::Candidate;
use super::ownership::Owner;
use crate::facts::{Clearance, Facts, Known, Leftover};
use crate::guard::Guard;
use crate::ledger::{self, Wait};
use crate::model::{Kind, State};
use crate::policy::Feature;
use crate::report::evidence::{Cleanup, Lapse, Note, Teardown, Unknown};
use crate::report::{Decision, Reason, Resume, Undo};
use crate::step::Step;
use crate::time::{after, within};

/// How long after its removal a reference in a read is put down to a stale read.
const STALE: Duration = Duration::from_secs(30);

/// How long to leave an operation that the last removal has set off.
const PAUSE: Duration = Duration::from_secs(5);

impl Candidate<'_> {
    /// Teardown's decision, where it has one, and otherwise that of ordinary cleanup.
    pub(super) fn or_teardown(
        &self,
        facts: &mut Facts<'_>,
        is_asked_for: Known<bool>,
        ordinary: Known<Option<Decision>>,
    ) -> Known<Option<Decision>> {
        let mut state = facts.memory.of(self.resource.id).teardown.clone();
        if state == ledger::Teardown::default() && is_asked_for != Ok(true) {
            return self.unless_returned(facts, ordinary?);
        }
        // What was there under this name has gone, and its teardown with it.
        if state.wait.as_ref().is_some_and(|wait| wait.uid.as_ref() != self.resource.uid) {
            state = ledger::Teardown::default();
        }
        let decided = if state.removals.is_empty() {
            let decided =
                is_asked_for.and_then(|asked| self.before(facts, &mut state, asked, ordinary?));
            // A cluster that cannot be seen to be gone counts as alive.
            decided.inspect_err(|_| state.lapse())
        } else {
            self.during(facts, &mut state, is_asked_for, ordinary)
        };
        facts.memory.observe(self.scope, self.resource.id, |stored| {
            // What netmend has itself cut off does not count as having been unused.
            if state.removals.iter().any(|removal| removal.done) {
                stored.cleanup.restart_grace();
            }
            stored.teardown = state;
        });
        decided
    }

    /// What comes back after a teardown stays, even if only ordinary cleanup is asked for by then.
    fn unless_returned(
        &self,
        facts: &mut Facts<'_>,
        ordinary: Option<Decision>,
    ) -> Known<Option<Decision>> {
        let reason = ordinary.as_ref().map(|it| it.finding.reason);
        let may_go =
            self.spec.comes_back && matches!(reason, Some(Reason::GracePeriod | Reason::Unused));
        Ok(match self.owning_cluster(facts, may_go)? {
            Some(owner) => self.returned_after_teardown(facts, &owner)?.or(ordinary),
            None => ordinary,
        })
    }

    /// Nothing has been touched yet.
    fn before(
        &self,
        facts: &mut Facts<'_>,
        state: &mut ledger::Teardown,
        is_asked_for: bool,
        ordinary: Option<Decision>,
    ) -> Known<Option<Decision>> {
        let Some(owner) = self.owning_cluster(facts, is_asked_for)? else {
            state.lapse();
            return self.unless_returned(facts, ordinary);
        };
        if let Some(returned) = self.returned_after_teardown(facts, &owner)? {
            state.lapse();
            return Ok(Some(returned));
        }
        let Some(mut ordinary) = ordinary else { return Ok(None) };
        let (is_used, enforced) = (
            ordinary.finding.reason == Reason::InUse,
            self.ruling(facts).enforces(Feature::Teardown),
        );
        let had_waited = state.wait.is_some();
        let why = match self.look(facts, state, &owner) {
            // What loses its last reference during the wait, as when its table goes first, keeps it.
            Ok(Ok(references)) if references.is_empty() && !had_waited && !is_used => None,
            Ok(Ok(references)) => {
                return self.sooner(facts, state, &owner, references, ordinary).map(Some);
            }
            Ok(Err(why)) => Some(why),
            // A role gets the right to read some of this only with teardown itself.
            Err(why) if !is_used || (why.is_optional() && !enforced) => Some(Lapse::Unread { why }),
            Err(why @ Unknown::Outside { .. }) => Some(Lapse::Unread { why }),
            Err(why) => return Err(why),
        };
        match why {
            Some(why) if is_used => ordinary.finding.note(&Note::NoTeardown { why }),
            Some(_) => {}
            None => ordinary.intent.role = Some(self.role_in_teardown(facts, &owner)?),
        }
        state.lapse();
        Ok(Some(ordinary))
    }

    /// Both kinds of deletion may apply. Either leaves a teardown's tombstone.
    fn sooner(
        &self,
        facts: &mut Facts<'_>,
        state: &ledger::Teardown,
        owner: &Owner,
        references: Vec<Step>,
        mut ordinary: Decision,
    ) -> Known<Decision> {
        let is_sooner = match (ordinary.finding.reason, ordinary.finding.until) {
            (Reason::InUse, _) => true,
            (Reason::GracePeriod, Some(due)) => {
                self.ruling(facts).enforces(Feature::Teardown) && self.due(facts, state) < due
            }
            _ => false,
        };
        if is_sooner {
            return self.go_ahead(facts, state, owner, references);
        }
        ordinary.intent.role = Some(self.role_in_teardown(facts, owner)?);
        Ok(ordinary)
    }

    fn due(&self, facts: &Facts<'_>, state: &ledger::Teardown) -> Timestamp {
        let since = state.wait.as_ref().map_or(facts.now, |wait| wait.since);
        after(since, self.ruling(facts).limits.teardown_grace)
    }

    /// The ledger says that netmend has set out to remove a reference.
    fn during(
        &self,
        facts: &mut Facts<'_>,
        state: &mut ledger::Teardown,
        is_asked_for: Known<bool>,
        ordinary: Known<Option<Decision>>,
    ) -> Known<Option<Decision>> {
        let (id, now) = (self.resource.id, facts.now);
        if self.resource.state == State::Deleting {
            return Ok(Some(self.decide(&Cleanup::Changing { state: State::Deleting })));
        }
        let references = facts.references(self.scope, self.kind, self.resource)?;
        let is_there = |step: &Step| references.iter().any(|it| it.overlaps(step));
        state.removals.iter_mut().for_each(|removal| removal.done |= !is_there(&removal.step));
        if !state.removals.iter().any(|removal| removal.done) {
            // The write was refused, or is still on its way.
            state.removals.retain(|removal| within(ledger::IN_FLIGHT, removal.at, now));
            return self.before(facts, state, is_asked_for?, ordinary?);
        }
        let done = state.removals.iter().filter(|removal| removal.done);
        let (back, missing): (Vec<_>, Vec<_>) = done.cloned().partition(|it| is_there(&it.step));
        if let Some(until) = back.iter().map(|it| after(it.at, STALE)).filter(|it| *it > now).max()
        {
            let mut unsure = self.decide(&Teardown::Unsure);
            unsure.finding.until = Some(until);
            return Ok(Some(unsure));
        }
        state.returned = !back.is_empty() && Guard::TearDownOnce.is_on();
        let returned = self.decide(&Teardown::ReferenceReturned { resume: Resume::of(id) });
        if state.returned && missing.is_empty() {
            return Ok(Some(returned));
        }

        let waited = state.wait.clone();
        let looked = match (is_asked_for?, self.owner(facts, false)?) {
            (true, Ok(owner)) => self.look(facts, state, &owner)?.map(|_| owner),
            (true, Err(Cleanup::NotAdopted { why, .. })) => Err(why),
            (false, _) | (true, Err(_)) => Err(Lapse::NotAsked),
        };
        let why = match (looked, self.owning_cluster(facts, true)?) {
            (Ok(_), _) if state.returned => return Ok(Some(returned)),
            (Ok(owner), _) if state.wait == waited && !state.interrupted => {
                return self.go_ahead(facts, state, &owner, references).map(Some);
            }
            (_, Some(owner)) if Guard::StopIfWoken.is_off() => {
                return self.go_ahead(facts, state, &owner, references).map(Some);
            }
            (Ok(_), _) => Lapse::Stirred,
            (Err(why), _) => why,
        };
        (state.interrupted, state.wait) = (true, waited);
        let removed = missing.iter().map(|removal| removal.step.to_string()).collect();
        let (undo, resume) = (Undo(id.clone()), Resume::of(id));
        Ok(Some(self.decide(&Teardown::Interrupted { removed, why, undo, resume })))
    }

    /// Its cluster, if it has one and its teardown is asked for.
    fn owning_cluster(&self, facts: &Facts<'_>, is_asked_for: bool) -> Known<Option<Owner>> {
        Ok(if is_asked_for { self.owner(facts, false)?.ok() } else { None })
    }

    /// Checks the conditions. If they hold, it starts the wait or lets it run, and returns the
    /// references.
    fn look(
        &self,
        facts: &Facts<'_>,
        state: &mut ledger::Teardown,
        owner: &Owner,
    ) -> Known<Result<Vec<Step>, Lapse>> {
        let &Self { scope, kind, resource, .. } = self;
        let earlier = &state.earlier().cloned().collect();
        let references = facts.references(scope, kind, resource);
        let Clearance { blockers, around, records } =
            facts.clearance(&Leftover { scope, kind, resource, cluster: &owner.name, earlier })?;
        if !blockers.is_empty() {
            return Ok(Err(Lapse::Blocked { by: blockers }));
        }
        let references = references?;
        let fresh = Wait {
            since: facts.now,
            cluster: owner.name.clone(),
            uid: resource.uid.cloned(),
            around,
            records,
        };
        if !state.wait.as_ref().is_some_and(|wait| wait.covers(&fresh)) {
            state.wait = Some(fresh);
        }
        Ok(Ok(references))
    }

    /// The conditions hold, so it is either waiting or due.
    fn go_ahead(
        &self,
        facts: &mut Facts<'_>,
        state: &ledger::Teardown,
        owner: &Owner,
        mut steps: Vec<Step>,
    ) -> Known<Decision> {
        let (now, grace, owning) =
            (facts.now, self.ruling(facts).limits.teardown_grace, owner.owning.clone());
        let since = state.wait.as_ref().map_or(now, |wait| wait.since);
        let removed =
            state.removals.iter().filter(|it| it.done).map(|it| it.step.clone()).collect_vec();
        steps.push(self.deletion());
        let waits = removed.is_empty() && within(grace, since, now) && Guard::TeardownGrace.is_on();
        let due = if waits { self.due(facts, state) } else { now };
        if self.kind == Kind::Nat {
            facts.doomed.insert(self.resource.id.clone(), due);
        }

        let mut decision = if waits {
            let waiting = self.decide(&Teardown::Waiting { owning, due });
            waiting.awaiting(Feature::Teardown, steps, Some(due))
        } else if !matches!(self.resource.state, State::Ready | State::Failed) {
            let mut busy = self.decide(&Cleanup::Changing { state: self.resource.state });
            busy.finding.until = Some(after(now, PAUSE));
            busy
        } else if removed.is_empty() {
            let since = (!grace.is_zero()).then_some(since);
            self.decide(&Teardown::Due { owning, since }).with_steps(Feature::Teardown, steps)
        } else {
            let unfinished = Teardown::Unfinished { owning, removed: removed.len() };
            self.decide(&unfinished).with_steps(Feature::Teardown, steps)
        };
        decision.finding.monthly_usd = self.price(facts);
        decision.intent.role = Some(self.role_in_teardown(facts, owner)?);
        decision.intent.removed = removed;
        Ok(decision)
    }
}
