//! Deleting what is asked for, owned by a cluster, and unused for a whole wait.
//!
//! Every kind takes the same way, and the graph says what uses it and what must go before it.

mod addresses;
mod candidate;
mod consent;
mod decide;
mod ownership;
mod recreated;
mod teardown;
mod woken;

use std::collections::BTreeMap;

use itertools::Itertools;

pub use self::addresses::note_addresses;
use self::candidate::{Candidate, Going};
use super::common::{Wanted, conclude};
use crate::facts::{Facts, Item, Subject};
use crate::id::TableId;
use crate::report::Decision;

/// Decides about each resource once those that must go before it have been decided.
pub fn plan(facts: &Facts<'_>, subjects: &[Subject], wanted: &Wanted) -> Vec<Decision> {
    let candidates = subjects.iter().filter_map(|it| Some((it, it.kind.spec().cleanup()?)));
    let found = candidates.map(|(it, spec)| (it, spec, facts.item(&it.scope, it.kind, &it.id)));
    let in_order = found.enumerate().sorted_by_cached_key(|(_, (.., item))| {
        item.iter().flatten().map(|it| depth(facts, *it)).max()
    });
    let (mut going, mut decided) = (Going::new(), BTreeMap::new());
    for (place, (subject, spec, item)) in in_order {
        let wanted_by = wanted.get(&TableId(subject.id.clone()));
        let decide = |item| Candidate { facts, item, spec, wanted_by, going: &going }.decisions();
        let decisions =
            conclude(facts, subject, item.and_then(|item| item.map_or(Ok(Vec::new()), decide)));
        let cuts = decisions.iter().filter(|it| it.writes().any(|step| step.is_delete()));
        if let Some(removal) = cuts.filter_map(|it| it.action.removal()).next_back() {
            going.insert(subject.id.clone(), removal.clone());
        }
        decided.insert(place, decisions);
    }
    decided.into_values().flatten().collect()
}

/// How long the chain of deletions is that must come before this one.
fn depth(facts: &Facts<'_>, item: Item<'_>) -> usize {
    facts.goes_after(item).into_iter().map(|first| 1 + depth(facts, first)).max().unwrap_or(0)
}
