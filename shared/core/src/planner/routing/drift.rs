//! Noticing that another writer has undone something, and who.

use crate::facts::{Facts, Subject};
use crate::id::{Provider, SubnetId, TableId};
use crate::report::Decision;
use crate::report::evidence::Note;
use crate::step::Step;
use crate::work::Effect;

/// Remembers a subnet's table, and marks a decision that puts one back as a repair.
///
/// With no history, a missing table looks the same whether it was just removed or never there.
/// `expected` says that the subnet is of a kind that would have had one.
pub fn track_subnet(
    facts: &mut Facts<'_>,
    subject: &Subject,
    (subnet, current): (&SubnetId, Option<&TableId>),
    expected: bool,
    decisions: &mut [Decision],
) {
    let attaching = (decisions.iter_mut())
        .find(|it| it.finding.steps.iter().any(|step| step.attaches().is_some()));
    let triggers = facts.triggers(subject).map(|(_, trigger)| trigger);
    let trigger = triggers.filter(|it| it.effect == Effect::MayDetach).max_by_key(|it| it.at);
    let state = facts.memory.of(subnet);
    let had_another = match &state.association.last_table {
        Some(last) => Some(last) != current,
        None => {
            state.repairs.drift.is_some() || (expected && trigger.is_some() && attaching.is_some())
        }
    };
    // On AWS an event is weak evidence: one that names no subnet reaches all that are tagged.
    let had_one = state.association.last_table.is_some() || subnet.provider() == Provider::Azure;
    let last = state.association.last_table.clone();
    let undone = had_another && (attaching.is_some() || current.is_none());

    let now = facts.now;
    facts.memory.observe(&subject.scope, subnet, |state| {
        state.association.settle(current, now);
        if !undone && attaching.is_none() {
            state.association.last_table = current.cloned();
            state.association.waiting = None;
        }
        state.repairs.observe(undone, trigger.and_then(|trigger| trigger.writer.as_ref()), now);
    });
    if let Some(decision) = attaching.filter(|_| undone) {
        decision.intent.repairs = Some(subnet.0.clone());
        decision.intent.restores = had_one;
        let mut tables = decision.finding.steps.iter().filter_map(Step::attaches);
        decision.intent.same_table =
            last.is_some_and(|last| tables.any(|table| table.id() == Some(&last)));
        if let Some(writer) = trigger.and(facts.memory.of(subnet).repairs.writer.clone()) {
            decision.finding.note(&Note::UndoneBy { writer });
        }
    }
}

/// Remembers whether routes that netmend copied into a table have been removed or changed.
pub fn track_routes(facts: &mut Facts<'_>, subject: &Subject, table: &TableId, undone: bool) {
    let on_table = facts.triggers(subject).filter(|(about, _)| *about == Some(table));
    let latest = on_table.map(|(_, trigger)| trigger).max_by_key(|trigger| trigger.at);
    let (writer, now) = (latest.and_then(|trigger| trigger.writer.as_ref()), facts.now);
    facts.memory.observe(&subject.scope, table, |state| state.repairs.observe(undone, writer, now));
}
