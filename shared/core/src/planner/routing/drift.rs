//! Noticing that another writer has undone something, and who.

use crate::facts::{Facts, Subject};
use crate::id::{Provider, SubnetId, TableId};
use crate::report::evidence::Note;
use crate::report::{Action, Decision, Repair};
use crate::step::Step;
use crate::work::Effect;

/// Remembers a subnet's table, and marks a decision that puts one back as a repair.
///
/// With no history, a missing table looks the same whether it was just removed or never there.
/// `expected` says that the subnet is of a kind that would have had one.
pub fn track_subnet(
    facts: &Facts<'_>,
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
    let undone = had_another && (attaching.is_some() || current.is_none());

    let (now, writer) = (facts.now, trigger.and_then(|trigger| trigger.writer.as_ref()));
    facts.memory.observe(&subject.scope, subnet, |state| {
        state.association.observe(current, now);
        if !undone && attaching.is_none() {
            state.association.last_table = current.cloned();
            state.association.waiting = None;
        }
        state.repairs.observe(undone, writer, now);
    });
    if let Some(decision) = attaching.filter(|_| undone) {
        let last = state.association.last_table.as_ref();
        let mut tables = decision.finding.steps.iter().filter_map(Step::attaches);
        let is_exact = last.is_some_and(|last| tables.any(|table| table.is(last)));
        if let Action::Move { repair, .. } = &mut decision.action {
            *repair = Some(match had_one {
                true if is_exact => Repair::Exact,
                true => Repair::Known,
                false => Repair::Presumed,
            });
        }
        if let Some(writer) = trigger.and(state.repairs.blame(writer)).cloned() {
            decision.finding.note(&Note::UndoneBy { writer });
        }
    }
}

/// Remembers whether routes that netmend copied into a table have been removed or changed.
pub fn track_routes(facts: &Facts<'_>, subject: &Subject, table: &TableId, undone: bool) {
    let on_table = facts.triggers(subject).filter(|(about, _)| *about == Some(table));
    let latest = on_table.map(|(_, trigger)| trigger).max_by_key(|trigger| trigger.at);
    let (writer, now) = (latest.and_then(|trigger| trigger.writer.as_ref()), facts.now);
    facts.memory.observe(&subject.scope, table, |state| state.repairs.observe(undone, writer, now));
}
