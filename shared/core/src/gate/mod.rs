//! The one gate that every step passes: holds, paths, scope, breakers, `enforce`, approval and limits.
//!
//! The rules say what would be right. Only this says what may be done now.

mod breakers;
mod enforce;
mod holds;
mod limits;
pub mod readback;

use std::collections::{BTreeMap, BTreeSet};

use crate::facts::Facts;
use crate::guard::Guard;
use crate::id::Target;
use crate::ledger::Holds;
use crate::report::evidence::{Evidence, Note, Veto};
use crate::report::{Decision, Outcome, Reason, Status, Undo};
use crate::step::Step;
use crate::time::{after, within};

/// What the person or the function that runs a plan has allowed.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub holds: &'a Holds,
    /// The steps that a person has agreed to, if the run is limited to those.
    pub approved: Option<&'a [Step]>,
    /// Try again at once what the cloud recently denied.
    pub retry_denied: bool,
    /// Try again what is `stuck`.
    pub retry_stuck: bool,
    /// What the run will not try again, and so needs no share of a cap.
    pub given_up: &'a BTreeSet<Target>,
}

pub(crate) fn apply(facts: &mut Facts<'_>, terms: Terms<'_>, decisions: &mut [Decision]) {
    let held = holds::check(facts, terms.holds, decisions);
    for (decision, held) in decisions.iter_mut().zip(held) {
        decision.intent.held_by_command = held.as_ref().is_some_and(|it| it.by_command);
        if let Some(stop) = held.map(|it| it.why).or_else(|| harms_a_path(facts, decision)) {
            decision.finding.overrule(stop.as_ref());
            continue;
        }
        breakers::forget_busy(facts, decision);
        let veto = out_of_scope(facts, decision)
            .or_else(|| breakers::denied(facts, decision).filter(|_| !terms.retry_denied))
            .or_else(|| breakers::stuck(facts, decision).filter(|_| !terms.retry_stuck))
            .or_else(|| breakers::contested(facts, decision));
        match veto {
            Some(veto) => decision.finding.overrule(&veto),
            None if decision.finding.steps.is_empty() => caveat(facts, decision),
            None => pass(facts, terms, decision),
        }
    }
    limits::cap(facts, terms.given_up, decisions);
    follow_gateways(decisions);
    // Whatever has stopped a teardown half way, people must hear that it has begun.
    for Decision { finding, intent, .. } in decisions {
        if let Some(id) = finding.resource.id().filter(|_| !intent.removed.is_empty())
            && finding.status != Some(Status::Planned)
        {
            finding.note(&Note::HalfDone { undo: Undo(id.clone()) });
        }
    }
}

/// Whether the policy lets a decision write, now or once its wait is over.
pub(crate) fn is_enforced(facts: &Facts<'_>, decision: &Decision) -> bool {
    enforce::lack(facts, decision).is_none()
}

fn harms_a_path(facts: &Facts<'_>, decision: &Decision) -> Option<Box<dyn Evidence>> {
    match crate::path::harm(facts, decision) {
        Ok(harm) => Some(Box::new(harm?)),
        Err(unknown) => Some(unknown.into_stop()),
    }
}

/// A date for a deletion must not promise what the policy does not allow.
fn caveat(facts: &Facts<'_>, decision: &mut Decision) {
    if let Some(lack) =
        enforce::lack(facts, decision).filter(|_| !decision.finding.upcoming.is_empty())
    {
        lack.note(&mut decision.finding);
        decision.finding.unenforced = true;
    }
}

/// An address that is to follow its gateway stays for whatever reason the gateway does.
fn follow_gateways(decisions: &mut [Decision]) {
    let followed: BTreeSet<_> =
        decisions.iter().filter_map(|it| it.intent.follows.clone()).collect();
    let by_id = |it: &Decision| {
        Some((it.finding.resource.id().filter(|id| followed.contains(id))?.clone(), it.clone()))
    };
    let gateways: BTreeMap<_, _> = decisions.iter().filter_map(by_id).collect();
    for Decision { finding, intent, .. } in
        decisions.iter_mut().filter(|it| !it.finding.upcoming.is_empty())
    {
        match intent.follows.as_ref().and_then(|id| gateways.get(id)) {
            Some(gateway) if gateway.finding.outcome == Outcome::Refuse => {
                finding.overrule(&gateway.finding);
                intent.held_by_command = gateway.intent.held_by_command;
            }
            Some(gateway) => {
                finding.status = gateway.finding.status.filter(|it| *it != Status::Planned);
            }
            None => {}
        }
    }
}

fn out_of_scope(facts: &Facts<'_>, Decision { scope, finding, .. }: &Decision) -> Option<Veto> {
    let subject = finding.steps.iter().map(Step::subject).find(|subject| {
        let elsewhere =
            subject.id().and_then(|id| id.azure_scope()).is_some_and(|own| own != *scope);
        elsewhere || !facts.policy.covers(scope)
    })?;
    Some(Veto::OutOfScope { subject, scope: scope.clone() })
}

fn pass(facts: &Facts<'_>, terms: Terms<'_>, decision: &mut Decision) {
    let lack = enforce::lack(facts, decision).filter(|_| Guard::Enforce.is_on());
    let Decision { scope, finding, intent, .. } = decision;
    if let Some(lack) = lack {
        finding.status = Some(Status::ReportOnly);
        // The report as a whole says what the policy's own list lacks.
        if lack.rule.is_some() {
            lack.note(finding);
        }
    } else if terms.approved.is_some_and(|approved| !keep_approved(&mut finding.steps, approved)) {
        finding.status = Some(Status::NotApproved);
        return;
    } else {
        finding.status = Some(Status::Planned);
    }

    let drift = intent.repairs.as_ref().and_then(|id| facts.memory.of(id).repairs.drift.as_ref());
    let ruling = finding.resource.id().map(|id| facts.ruling(scope, id));
    let wait = ruling.map_or(facts.policy.limits.settle, |it| it.limits.settle);
    if let Some(drift) = drift.filter(|drift| within(wait, drift.since, facts.now)) {
        (finding.reason, finding.outcome, finding.status) = (Reason::Settling, Outcome::Wait, None);
        finding.until = Some(after(drift.since, wait));
        finding.note(&Note::Settling { wait });
    }
}

/// Whether the steps are approved. Route changes that stand alone are independent of each other, so
/// the approved ones among them go ahead.
fn keep_approved(steps: &mut [Step], approved: &[Step]) -> bool {
    if let [Step::SetRoutes { table, changes }] = steps {
        let mut agreed = Vec::new();
        for step in approved {
            if let Step::SetRoutes { table: approved, changes } = step
                && approved == table
            {
                agreed.extend(changes);
            }
        }
        if changes.iter().any(|change| agreed.contains(&change)) {
            changes.retain(|change| agreed.contains(&change));
        }
    }
    steps.iter().all(|step| approved.iter().any(|approved| step.is_within(approved)))
}
