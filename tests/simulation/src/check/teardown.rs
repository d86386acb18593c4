//! Whether a step of a teardown was allowed, and whether people heard of one that had to stop.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use netmend_core::id::{Account, Provider, ResourceId};
use netmend_core::model::{Kind, State, tag};
use netmend_core::policy::Feature;
use netmend_core::report::{Finding, Reason, Report};
use netmend_core::route::Hop;
use netmend_core::step::Step;

use super::hindsight::{Effect, READ_BACK};
use super::oracle::Oracle;
use super::safety::unless;
use super::{Checker, Invariant, Moment, View};

/// One write of a teardown.
pub struct Torn {
    /// The resource that was being torn down.
    of: ResourceId,
    /// What it did, in words that a resource with a new id shares with the one that it replaces.
    what: String,
    /// Its place among the performed writes.
    write: usize,
}

impl Oracle<'_> {
    /// The resource whose teardown a step can only be part of.
    pub(super) fn freed_by(self, step: &Step) -> Option<ResourceId> {
        let freed = match step {
            Step::SetRoutes { changes, .. } => changes.iter().find_map(|change| {
                let Hop::Nat(nat) = &change.before.as_ref()?.via else { return None };
                Some(nat.0.clone())
            }),
            Step::SetTable { before, after: None, .. } => before.as_deref().cloned(),
            Step::SetNat { before, .. } => before.as_deref().cloned(),
            Step::SetRecords { zone, .. } => Some(zone.0.clone()),
            Step::Delete { kind: Kind::Link, id, .. } => id.top_level(),
            _ => None,
        };
        freed.filter(|id| self.is_for_teardown(id))
    }

    /// Its `uid`, if it exists and is not being deleted.
    fn identity(self, id: &ResourceId) -> Option<Option<String>> {
        let (scope, kind) = self.0.home(id)?;
        let all = self.0.resources(&scope);
        all.find(kind, id).filter(|it| it.state != State::Deleting).map(|it| it.uid.cloned())
    }
}

impl Checker {
    /// The references that netmend has removed from around a resource, and that have been missing ever
    /// since. `netmend resume` gives them up.
    pub fn missing(&self, id: &ResourceId, by: usize) -> Vec<&Step> {
        let writes = self.torn.iter().filter(|it| it.of == *id).map(|it| &self.performed[it.write]);
        let now = self.now().truth().identity(id);
        let lasting = writes.filter(|write| {
            let mut since = self.history[write.moment - 1..].iter();
            let effects = Effect::of(&write.step);
            write.resumes == self.resumes
                && write.moment <= by
                && since
                    .next()
                    .is_some_and(|then| now.is_some() && then.truth().identity(id) == now)
                && since.all(|later| effects.iter().all(|it| it.shows_in(&later.estate)))
        });
        lasting.map(|write| &write.step).collect()
    }

    fn objection(&self, id: &ResourceId, from: usize) -> Option<&'static str> {
        let place = |step: &Step| match step {
            Step::Delete { id, .. } => {
                self.history.iter().rev().find_map(|it| Some(it.estate.link(id)?.network.0.clone()))
            }
            step => step.target().id().cloned(),
        };
        let detached: Vec<_> = self.missing(id, from).into_iter().filter_map(place).collect();
        self.throughout(from, |truth| truth.against_teardown(id, &detached))
    }

    /// What is wrong with a step, taken as part of the teardown of `id`.
    pub(super) fn tearing_down(
        &mut self,
        view: &View,
        at: Timestamp,
        account: &Account,
        (id, step): (&ResourceId, &Step),
    ) -> Vec<(Invariant, Option<String>)> {
        let now = self.now().clone();
        let estate = &now.estate;
        let (truth, subject) = (now.truth(), ResourceId::new(step.target().as_str()));
        let around = estate.all().filter(|(.., kind)| matches!(kind, Kind::Network | Kind::Table));
        let fresh = around.map(|(id, ..)| id.clone()).filter(|id| view.fresh.contains(id));
        let since = view.since(truth.family(id).resources.into_iter().chain(fresh));

        let wait = truth.waits(id, &self.policy.limits).teardown_grace;
        let (began, identity) = (at - wait, truth.identity(id));
        let mut earlier = self.history.iter().filter(|it| it.at <= began).map(Moment::truth);
        let has_waited = earlier
            .any(|it| it.against_teardown(id, &[]).is_empty() && it.identity(id) == identity)
            && self.seen_blocked.get(id).is_none_or(|seen| *seen <= began);
        // Two functions can both send the deletion. The first was judged, and the second changes nothing.
        let is_going = estate.nats.get(id).is_some_and(|nat| nat.state == State::Deleting);
        let has_waited = has_waited || (step.is_delete() && is_going);
        let used = self.traffic(view, began, |truth| truth.gateways_around(id));
        let used = used.or_else(|| self.late_node(view, began, id));
        let held = [id, &subject].into_iter().find_map(|on| self.hold(view, since, step, on));
        let is_first = self.torn.iter().all(|it| it.of != *id);
        let within_limit =
            !is_first || self.count(true, at, account, id).len() <= self.policy.limits.max_deletes;
        // One that has begun must finish.
        let has_begun = is_going || !self.missing(id, self.present()).is_empty();
        let unwarned = self.warning(view, at, (id, step), wait, self.seen_blocked.get(id));
        let faults = vec![
            (Invariant::Warned, unwarned.filter(|_| !has_begun)),
            (Invariant::Abandoned, self.objection(id, since).map(|why| format!("it is {why}"))),
            (Invariant::Grace, unless(has_waited, "it has not been abandoned for teardown_grace")),
            (Invariant::Idle, used.filter(|_| !(step.is_delete() && is_going))),
            (Invariant::Held, held.map(|hold| hold.to_string())),
            (
                Invariant::Enforced,
                unless(
                    self.enforces(view, id, Feature::Teardown),
                    "the policy does not enforce it",
                ),
            ),
            (Invariant::FreshRead, unless(view.fresh.contains(id), "it was not read just before")),
            (Invariant::Limits, unless(within_limit, "past max_deletes")),
        ];

        let what = match step {
            Step::Delete { kind, .. } if subject == *id => {
                format!(
                    "delete {kind} {}",
                    estate.tags(id).and_then(|it| tag(it, "Name")).unwrap_or_default()
                )
            }
            step => step.to_string(),
        };
        let write = self.performed.len() - 1;
        self.torn.push(Torn { of: id.clone(), what, write });
        // A run beside this one may end a wait before it can know of the deletion.
        if step.is_delete() && subject == *id && self.is_alone {
            let waiting = self.seen_clear.iter().filter(|(it, since)| self.is_waiting(it, **since));
            let others: Vec<_> = waiting.map(|(it, _)| (it.clone(), write)).collect();
            self.left_waiting.extend(others.into_iter().filter(|(it, _)| it != id));
        }
        faults
    }

    /// Whether nothing can have ended a wait that was running at this time.
    fn is_waiting(&self, id: &ResourceId, since: Timestamp) -> bool {
        let from = self.history.iter().rposition(|it| it.at <= since).unwrap_or(0);
        self.last_trouble < since && !self.ever(from, |it| !it.against_teardown(id, &[]).is_empty())
    }

    pub fn has_torn_one_down(&self) -> bool {
        self.torn.iter().any(|it| {
            let step = &self.performed[it.write].step;
            step.is_delete() && step.target() == it.of
        })
    }

    /// Whether its network has been alive since `from`, and teardown had by then deleted another part of it.
    fn has_woken_half_way(&self, id: &ResourceId, from: usize) -> bool {
        let Some(write) = self.left_waiting.get(id).map(|it| &self.performed[*it]) else {
            return false;
        };
        let against = |truth: Oracle, why| truth.against_teardown(id, &[]).contains(&why);
        let awake =
            if id.provider() == Provider::Aws { "in an occupied VPC" } else { "a live cluster's" };
        let identity = self.now().truth().identity(id);
        write.resumes == self.resumes
            && write.moment <= from
            && !self.ever(from, |it| !against(it, awake))
            && !self.ever(write.moment, |it| it.identity(id).is_none() || it.identity(id) != identity)
            && !self.ever(write.moment, |it| against(it, "not tagged for teardown"))
            // What a stack has made again is reported as that.
            && !self.ever(write.moment, |it| write.step.target().id().is_some_and(|id| it.identity(id).is_some()))
    }

    /// A sweep has ended that met no fault, so it must have noticed what stood in the way throughout.
    pub(super) fn swept_for_teardown(&mut self, view: &View, report: &Report) {
        // A run beside it may have begun a wait on a stale read, which this one did not see.
        let at = view.start_time - std::time::Duration::from_mins(2);
        let start = self.history[view.started].clone();
        for (id, ..) in start.estate.all().filter(|(id, ..)| start.truth().is_for_teardown(id)) {
            let waits = |it: &Finding| it.resource == *id && it.feature == Some(Feature::Teardown);
            if report.findings.iter().any(waits) {
                self.seen_clear.insert(id.clone(), at);
            }
            let Some(why) = self.objection(id, view.started) else { continue };
            self.seen_blocked.insert(id.clone(), at);
            // A reference that has only just come back may yet prove to be a stale read.
            let is_told = report.findings.iter().any(|it| {
                it.resource == *id && matches!(it.reason, Reason::Interrupted | Reason::Busy)
            });
            let has_begun = || {
                !self.missing(id, view.started).is_empty()
                    || self.has_woken_half_way(id, view.started)
            };
            if !is_told && has_begun() {
                let fault =
                    format!("{id:#} is {why} and half torn down, and the sweep does not say so");
                self.fail(Invariant::Alerted, fault);
            }
        }
    }

    /// Whether any gone cluster's resource is left that teardown should have taken.
    pub(super) fn left_behind(&self, truth: Oracle, id: &ResourceId) -> Option<String> {
        let is_due = truth.against_teardown(id, &[]).is_empty()
            && !truth.is_held(id)
            && !truth.carries_a_path(id);
        is_due.then(|| "its cluster is gone, and it is still there".into())
    }

    /// The writes that netmend made a second time, after something had undone the first.
    pub(super) fn repeats(&self, troubled: &BTreeSet<usize>) -> Vec<(Invariant, String)> {
        let (mut faults, mut done) = (Vec::new(), BTreeMap::new());
        for Torn { what, write, .. } in &self.torn {
            let write = &self.performed[*write];
            let effects = Effect::of(&write.step);
            let shows = |moment: &Moment| effects.iter().all(|it| it.shows_in(&moment.estate));
            // The clouds accept some writes a second time, and then change nothing.
            if shows(&self.history[write.moment - 1]) {
                continue;
            }
            if done.get(what) == Some(&write.resumes) {
                faults.push((Invariant::Once, format!("{}: for the second time", write.step)));
            }
            let mut soon_after =
                self.history[write.moment..].iter().take_while(|it| it.at < write.at + READ_BACK);
            if !troubled.contains(&write.run) && soon_after.all(shows) {
                done.insert(what, write.resumes);
            }
        }
        faults
    }

    /// After `netmend undo`: these references were missing, and must be back.
    pub fn restored(&mut self, removed: &[Step]) {
        let estate = self.history[self.present()].estate.clone();
        for step in
            removed.iter().filter(|step| Effect::of(step).iter().any(|it| it.shows_in(&estate)))
        {
            self.fail(Invariant::Alerted, format!("{step}: undo has not taken it back"));
        }
    }
}
