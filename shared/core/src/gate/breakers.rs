//! When netmend stops trying: after a denied write, when the cloud stays busy, and in a fight with
//! another writer.

use crate::facts::Facts;
use crate::guard::Guard;
use crate::id::{Provider, ResourceId};
use crate::ledger::DENIED_PAUSE;
use crate::report::evidence::{PermanentFix, Veto};
use crate::report::{Command, Decision, Reason, Resume};
use crate::step::Step;
use crate::time::{after, within};

pub fn denied(facts: &Facts<'_>, Decision { finding, .. }: &Decision) -> Option<Veto> {
    let id = finding.resource.id().filter(|_| !finding.steps.is_empty())?;
    let denial = facts.memory.of(id).writes.denied.as_ref()?;
    let again = finding.steps.iter().any(|step| step.aim() == denial.aim);
    (again && within(DENIED_PAUSE, denial.at, facts.now)).then(|| Veto::RecentlyDenied {
        cause: denial.cause.clone(),
        retry: after(denial.at, DENIED_PAUSE),
        apply: Command::Apply(None),
    })
}

/// Forgets the cloud's busy answers once the write that got them is no longer needed, so that they do
/// not count against a later write.
pub fn forget_busy(facts: &Facts<'_>, Decision { scope, finding, .. }: &Decision) {
    let is_over = matches!(finding.reason, Reason::Converged | Reason::InUse);
    if let Some(id) =
        finding.resource.id().filter(|id| is_over && facts.memory.of(id).writes.busy.is_some())
    {
        facts.memory.observe(scope, id, |state| state.writes.busy = None);
    }
}

/// A repair is always tried.
pub fn stuck(facts: &Facts<'_>, Decision { finding, action, .. }: &Decision) -> Option<Veto> {
    let id = finding.resource.id().filter(|_| !finding.steps.is_empty())?;
    let writes = action.repairs().is_none().then(|| &facts.memory.of(id).writes)?;
    let busy = finding.steps.iter().find_map(|step| writes.stuck(&step.aim()))?;
    Some(Veto::AlwaysBusy { times: busy.times, cause: busy.answer.cause.clone() })
}

pub fn contested(facts: &Facts<'_>, decision: &Decision) -> Option<Veto> {
    let limits = &facts.policy.limits;
    let id = decision.action.repairs()?;
    let repairs = &facts.memory.of(id).repairs;
    let is_exhausted = repairs.is_exhausted(limits.max_repairs, limits.repair_window(), facts.now);
    if !is_exhausted || Guard::Repairs.is_off() {
        return None;
    }
    let veto = Veto::Fought {
        writer: repairs.writer.clone(),
        repairs: repairs.times.len(),
        fix: permanent_fix(id, &decision.finding.steps),
        resume: Resume::of(id),
    };
    facts.memory.observe(&decision.scope, id, |state| state.repairs.contested = true);
    Some(veto)
}

fn permanent_fix(undone: &ResourceId, steps: &[Step]) -> PermanentFix {
    let print = Command::PrintTerraform;
    match (undone.provider(), steps.iter().find_map(Step::attaches).cloned()) {
        (Provider::Azure, Some(table)) => PermanentFix::AzureAssociation { table, print },
        (Provider::Aws, Some(table)) => {
            PermanentFix::AwsAssociation { subnet: undone.clone(), table, print }
        }
        (_, None) => PermanentFix::Routes,
    }
}
