//! Noting in the ledger when each waiting deletion comes due, for `netmend status`. No decision
//! reads it.

use std::collections::HashMap;

use crate::facts::{Facts, Subject};
use crate::report::{Decision, Finding, Reason, Status};
use crate::state::Due;

pub fn note(facts: &mut Facts<'_>, subjects: &[Subject], decisions: &[Decision]) {
    let telling = decisions.iter().filter(|it| is_coming(&it.finding) || is_unchanged(&it.finding));
    let by_id: HashMap<_, _> =
        telling.filter_map(|it| Some((it.finding.resource.id()?, it))).collect();
    for Subject { scope, id, .. } in subjects.iter().filter(|it| it.kind.spec().cleanup.is_some()) {
        let decision = by_id.get(id);
        if decision.is_some_and(|it| is_unchanged(&it.finding)) {
            continue;
        }
        let due = decision.filter(|it| !it.finding.is_report_only()).and_then(|it| {
            let Finding { until, name, network, .. } = &it.finding;
            Some(Due {
                until: it.intent.due.or(*until)?,
                name: name.clone(),
                network: network.clone(),
            })
        });
        if facts.memory.of(id).forecast.due != due {
            facts.memory.observe(scope, id, |state| state.forecast.due = due);
        }
    }
}

fn is_coming(finding: &Finding) -> bool {
    finding.reason == Reason::GracePeriod
}

/// Whether to keep the stored date: the deletion is under way or put off, or a read failed.
fn is_unchanged(finding: &Finding) -> bool {
    finding.status == Some(Status::Planned)
        || finding.status == Some(Status::NotApproved)
        || matches!(
            finding.reason,
            Reason::Busy
                | Reason::OverLimit
                | Reason::Denied
                | Reason::Stuck
                | Reason::IncompleteRead
        )
}
