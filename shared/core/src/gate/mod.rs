//! The one gate that every step passes: holds, paths, scope, breakers, `enforce`, approval, warnings
//! and limits.
//!
//! The planner says what would be right. Only this says what may be done now.

mod advice;
mod breakers;
mod enforce;
mod errand;
mod holds;
mod limits;
mod lineage;
pub mod readback;
mod warning;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use self::advice::Adviser;
use self::holds::Holding;
use crate::facts::{Facts, Known, Subject};
use crate::guard::Guard;
use crate::id::Target;
use crate::path::harm;
use crate::report::evidence::{Evidence, Note, Veto};
use crate::report::{Decision, Outcome, Reason, Status, Undo};
use crate::step::Step;
use crate::time::{after, within};

/// What the person or the function that runs a plan has allowed.
#[derive(Clone, Copy, Default)]
pub struct Terms<'a> {
    /// The steps that a person has agreed to, if the run is limited to those.
    pub approved: Option<&'a [Step]>,
    /// A person is to review the plan, which stands in for a warning as their approval does.
    pub is_for_review: bool,
    /// The publisher that must have delivered a deletion's warning. Without one, any warning counts.
    pub warner: Option<&'a str>,
    /// Try again at once what the cloud recently denied.
    pub retry_denied: bool,
    /// Try again what is `stuck`.
    pub retry_stuck: bool,
    /// What the run will not try again, and so needs no share of a cap.
    pub given_up: Option<&'a BTreeSet<Target>>,
}

pub(crate) fn apply(
    facts: &Facts<'_>,
    terms: Terms<'_>,
    subjects: &[Subject],
    decisions: &mut [Decision],
) {
    let (mut holding, mut adviser) = (Holding::new(facts), Adviser::new(facts));
    for decision in decisions.iter_mut() {
        if let Some(proposal) = decision.proposal.take() {
            decision.finding.offer(&adviser.judge(&decision.scope, proposal));
        }
        let stop = holding.stops(decision).and_then(|held| -> Known<Option<Box<dyn Evidence>>> {
            let Some((veto, halt)) = held else {
                if let Some(harm) = harm(facts, decision)? {
                    return Ok(Some(Box::new(harm)));
                }
                return Ok(errand::veto(facts, decision)?.map(|it| Box::new(it) as _));
            };
            decision.halt = halt;
            Ok(Some(Box::new(veto)))
        });
        if let Some(stop) = stop.unwrap_or_else(|unknown| Some(unknown.into_stop())) {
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
            None if decision.finding.steps.is_empty() => {}
            None => pass(facts, terms, decision),
        }
    }
    let is_attended = terms.is_for_review || terms.approved.is_some();
    warning::postpone(facts, &mut holding, terms.warner, is_attended, decisions);
    decisions.iter_mut().for_each(|decision| caveat(facts, decision));
    limits::cap(facts, terms.given_up, decisions);
    keep_order(decisions);
    warning::withdraw(facts, &mut holding, subjects, decisions);
    // Whatever has stopped a teardown half way, people must hear that it has begun.
    for Decision { finding, action, .. } in decisions {
        if let Some(id) = finding.resource.id().filter(|_| !action.removed().is_empty())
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

/// A date for a deletion must not promise what the policy does not allow.
fn caveat(facts: &Facts<'_>, decision: &mut Decision) {
    if !decision.finding.upcoming.is_empty()
        && let Some(lack) = enforce::lack(facts, decision)
    {
        lack.note(&mut decision.finding);
        decision.finding.unenforced = true;
    }
}

/// What is to go after another resource stays for whatever reason that one does.
fn keep_order(decisions: &mut [Decision]) {
    let first: BTreeSet<_> = decisions.iter().flat_map(|it| it.action.after()).cloned().collect();
    let by_id = |it: &Decision| {
        Some((it.finding.resource.id().filter(|id| first.contains(id))?.clone(), it.clone()))
    };
    let first: BTreeMap<_, _> = decisions.iter().filter_map(by_id).collect();
    for Decision { finding, action, halt, .. } in decisions {
        for earlier in action.after().iter().filter_map(|id| first.get(id)) {
            let status = earlier.finding.status.filter(|it| *it != Status::Planned);
            if finding.steps.is_empty() && finding.upcoming.is_empty() {
                break;
            } else if earlier.finding.outcome == Outcome::Refuse {
                finding.overrule(&earlier.finding);
                *halt = earlier.halt;
            } else {
                finding.status = status.or(finding.status);
            }
        }
    }
}

fn out_of_scope(facts: &Facts<'_>, Decision { scope, finding, .. }: &Decision) -> Option<Veto> {
    let subject = finding.steps.iter().map(Step::target).find(|subject| {
        let elsewhere =
            subject.id().and_then(|id| id.azure_scope()).is_some_and(|own| own != *scope);
        elsewhere || !facts.policy.covers(scope)
    })?;
    Some(Veto::OutOfScope { subject, scope: scope.clone() })
}

fn pass(facts: &Facts<'_>, terms: Terms<'_>, decision: &mut Decision) {
    let lack = enforce::lack(facts, decision).filter(|_| Guard::Enforce.is_on());
    let Decision { scope, finding, action, .. } = decision;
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

    let drift = action.repairs().and_then(|id| facts.memory.of(id).repairs.drift.as_ref());
    let effective = finding.resource.id().map(|id| facts.effective(scope, id));
    let wait = effective.map_or(facts.policy.limits.settle, |it| it.limits.settle);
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
