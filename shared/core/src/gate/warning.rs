//! No deletion without a warning, unless a person has approved it.
//!
//! The planner says when a wait ends. The date of the deletion is settled here, since it also depends
//! on holds, on `enforce` and on what people have been told.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::enforce;
use super::holds::Holding;
use crate::facts::{Facts, Subject};
use crate::guard::Guard;
use crate::id::ResourceId;
use crate::ledger::Warned;
use crate::policy::Feature;
use crate::report::evidence::Note;
use crate::report::{Decision, Reason, Status};
use crate::time::after;

/// What a deletion waits for.
struct Coming {
    /// Its own wait and warning.
    until: Option<Timestamp>,
    after: Vec<ResourceId>,
    /// The wait that starts only when those have gone.
    then: Duration,
}

/// Gives each deletion its date, and puts off those whose date has not come. If `is_attended`, the
/// steps that have been passed are a person's to approve.
pub fn postpone(
    facts: &Facts<'_>,
    holding: &mut Holding<'_, '_>,
    warner: Option<&str>,
    is_attended: bool,
    decisions: &mut [Decision],
) {
    let mut coming = BTreeMap::new();
    for decision in decisions.iter_mut().filter(|it| it.finding.is_deleting()) {
        let is_under_way = is_under_way(facts, holding, decision);
        decision.action.removal_mut().into_iter().for_each(|it| it.is_under_way = is_under_way);
        let Some((id, removal)) = decision.finding.resource.id().zip(decision.action.removal())
        else {
            continue;
        };
        let is_approved = is_attended && decision.finding.status == Some(Status::Planned);
        let given = given(facts, holding, warner, decision);
        let lead = Some(removal.lead()).filter(|lead| {
            !(lead.is_zero() || is_approved || Guard::Warning.is_off())
                && removal.since.is_some()
                && enforce::lack(facts, decision).is_none()
        });
        let warned = lead.map(|lead| after(given.unwrap_or(facts.now), lead));
        let until = removal.due.max(warned.filter(|it| *it > facts.now));
        let then = if removal.since.is_some() { Duration::ZERO } else { removal.wait };
        coming.insert(id.clone(), Coming { until, after: removal.after.clone(), then });
        if let Some(removal) = decision.action.removal_mut() {
            removal.unwarned = (lead.is_some() && given.is_none()).then_some(facts.now);
        }
    }
    for decision in decisions.iter_mut().filter(|it| it.finding.is_deleting()) {
        let due = decision.finding.resource.id().and_then(|id| date(&coming, id));
        put_off(decision, due);
    }
}

/// What a crash has cut short goes on at once. What a hold or the policy has stopped does not.
fn is_under_way(facts: &Facts<'_>, holding: &mut Holding<'_, '_>, decision: &Decision) -> bool {
    decision.finding.resource.id().map(|id| facts.memory.of(id)).is_some_and(|state| {
        let begun = state.teardown.cuts.iter().map(|cut| cut.at).min();
        !decision.action.removed().is_empty()
            && !state.warned.called_off
            && begun.is_some_and(|begun| !holding.has_held(decision, begun))
    })
}

/// When the warning was given. One from before the wait began, or from before a hold ended, is void.
fn given(
    facts: &Facts<'_>,
    holding: &mut Holding<'_, '_>,
    warner: Option<&str>,
    decision: &Decision,
) -> Option<Timestamp> {
    let (id, since) = (decision.finding.resource.id()?, decision.action.removal()?.since);
    let warning = facts.memory.of(id).warned.warning.as_ref()?;
    let is_void =
        since.is_none_or(|since| warning.at < since) || holding.has_held(decision, warning.at);
    if is_void && Guard::WarnAgain.is_on() {
        facts.memory.observe(&decision.scope, id, |state| state.warned.warning = None);
        return None;
    }
    warning.given_by(warner)
}

fn date(coming: &BTreeMap<ResourceId, Coming>, id: &ResourceId) -> Option<Timestamp> {
    let own = coming.get(id)?;
    let first = own.after.iter().filter_map(|first| date(coming, first)).max();
    own.until.max(first.map(|gone| after(gone, own.then)))
}

fn put_off(Decision { finding, action, .. }: &mut Decision, due: Option<Timestamp>) {
    let Some(removal) = action.removal_mut() else { return };
    let is_overdue = std::mem::replace(&mut removal.due, due).is_none();
    if due.is_some() {
        finding.upcoming.append(&mut finding.steps);
        finding.reason = Reason::GracePeriod;
        (finding.outcome, finding.status) = (finding.reason.outcome(), None);
    }
    match (removal.since, due) {
        (None, due) => finding.note(&Note::ReleasedAfter { due }),
        (Some(_), None) => {}
        (Some(_), Some(due)) => {
            if is_overdue {
                finding.note(&Note::WarningFirst);
            }
            finding.until = Some(due);
            finding.note(&match removal.is_teardown {
                true => Note::TornDownAfter { due },
                false => Note::DeletedAfter { due },
            });
        }
    }
}

/// Voids the warning of each deletion that is no longer going to happen.
pub fn withdraw(
    facts: &Facts<'_>,
    holding: &mut Holding<'_, '_>,
    subjects: &[Subject],
    decisions: &[Decision],
) {
    let stands = |Decision { finding, action, .. }: &&Decision| {
        // A table is kept for a moment while its gateway is being torn down.
        let is_next = finding.reason == Reason::InUse && action.removal().is_some();
        finding.is_warning() || finding.is_pending() || is_next
    };
    let standing = decisions.iter().filter(stands).map(|it| &it.finding);
    let standing: BTreeMap<_, _> =
        standing.filter_map(|it| Some((it.resource.id()?, it.reason))).collect();
    let deletable = subjects.iter().filter(|it| it.kind.spec().cleanup().is_some());
    for Subject { scope, id, .. } in deletable.filter(|_| Guard::WarnAgain.is_on()) {
        let state = facts.memory.of(id);
        let void = Warned { warning: None, called_off: !state.teardown.cuts.is_empty() };
        // A failed read hides the deletion from the gate, but not what would have stopped it.
        let mut is_stopped = || {
            let is_teardown = state.cleanup.unused.is_none() && state.teardown.wait.is_some();
            let feature = if is_teardown { Feature::Teardown } else { Feature::Cleanup };
            let effective = facts.effective(scope, id);
            (effective.unknown.is_none() && !effective.enforces(feature))
                || holding.is_seen_held(scope, id)
        };
        let is_off = |reason: &Reason| *reason == Reason::IncompleteRead && is_stopped();
        if state.warned != void && standing.get(id).is_none_or(is_off) {
            facts.memory.observe(scope, id, |state| state.warned = void);
        }
    }
}
