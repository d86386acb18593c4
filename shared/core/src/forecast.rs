//! Noting in the ledger when each waiting deletion comes due, for `netmend status`. No decision
//! reads it.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::facts::{Facts, Subject};
use crate::gate;
use crate::id::ResourceId;
use crate::ledger::Due;
use crate::report::{Decision, Halt, Reason};

/// When each deletion that the policy enforces would be made, if the gate let it through.
pub struct Dates(HashMap<ResourceId, Timestamp>);

impl Dates {
    pub fn before_the_gate(facts: &Facts<'_>, decisions: &[Decision]) -> Self {
        let date = |it: &Decision| {
            let id = it.finding.resource.id()?;
            let until = if let Some(due) = it.action.removal()?.due {
                due
            } else {
                // Its wait is over. Keeping the stored date spares a write to the ledger.
                let stored = || facts.memory.of(id).forecast.due.as_ref().map(|due| due.until);
                it.finding.deletes().then(|| stored().map_or(facts.now, |it| it.min(facts.now)))?
            };
            gate::is_enforced(facts, it).then(|| (id.clone(), until))
        };
        Self(decisions.iter().filter_map(date).collect())
    }

    pub fn note(self, facts: &Facts<'_>, subjects: &[Subject], decisions: &[Decision]) {
        let telling = decisions.iter().filter(|it| is_coming(it) || it.finding.is_pending());
        let by_id: HashMap<_, _> =
            telling.filter_map(|it| Some((it.finding.resource.id()?, it))).collect();
        for Subject { scope, id, .. } in
            subjects.iter().filter(|it| it.kind.spec().cleanup().is_some())
        {
            let decision = by_id.get(id);
            if decision.is_some_and(|it| it.finding.is_pending()) {
                continue;
            }
            let due = decision.and_then(|Decision { finding, action, .. }| {
                let (until, removal) = (*self.0.get(id)?, action.removal()?);
                Some(Due {
                    until: removal.due.unwrap_or(until),
                    name: finding.name.clone(),
                    network: finding.network.clone(),
                    held: finding.reason == Reason::Held,
                    lead: removal.lead(),
                })
            });
            if facts.memory.of(id).forecast.due != due {
                facts.memory.observe(scope, id, |state| state.forecast.due = due);
            }
        }
    }
}

/// The ledger shows when a hold of its own ends, which it cannot for a hold in a tag.
fn is_coming(Decision { finding, halt, .. }: &Decision) -> bool {
    finding.reason == Reason::GracePeriod || *halt == Some(Halt::HeldInLedger)
}
