//! What would be right. The planner proposes steps, and the gate alone decides whether they may run.

mod common;
pub mod removal;
pub mod routing;

use crate::facts::{Facts, InvalidEntry};
use crate::report::Decision;
use crate::work::Focus;

/// A sweep reports the policy's `[[tags]]` entries that cannot do what they say.
pub fn check_policy(facts: &Facts<'_>) -> Vec<Decision> {
    let Some((index, sweep)) =
        facts.work.iter().enumerate().find(|(_, work)| work.focus == Focus::All)
    else {
        return Vec::new();
    };
    // One that cannot be checked is reported with each deletion that it stops.
    let entries = facts.invalid_entries(&sweep.scope.account).into_iter().flatten();
    let report = |entry: InvalidEntry<'_>| {
        let mut decision = Decision::new(&sweep.scope, entry.resource.clone(), &entry.why);
        (decision.finding.scope, decision.finding.kind, decision.work) = (None, None, vec![index]);
        decision
    };
    entries.map(report).collect()
}
