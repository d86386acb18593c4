//! Keeping copies of pod routes current in another table, on either cloud.

mod diff;

use std::collections::{BTreeMap, BTreeSet};

pub use self::diff::{Diff, RouteSource};
use super::drift;
use crate::facts::{Facts, Subject};
use crate::id::{ResourceId, SourceId};
use crate::ledger::Copies;
use crate::model::Table;
use crate::policy::Feature;
use crate::report::evidence::{Mirror, Tally};
use crate::report::{Action, Copying, Decision, Purpose};
use crate::route::Route;
use crate::step::Step;

/// Decides about a mirror that is in place. The findings are about `resource`. `first` is the
/// purpose of the mirror's first copies.
pub fn keep(
    facts: &Facts<'_>,
    subject: &Subject,
    resource: &ResourceId,
    table: &Table,
    sources: &[RouteSource<'_>],
    first: Purpose,
) -> Vec<Decision> {
    let state = facts.memory.of(&table.id);
    let mut own = state.copies.clone();
    let is_tagged = !facts.settings(&subject.scope, &table.id.0, &table.tags).mirror.is_empty();
    // An errand only implies the tag, and its plan would not show what it had adopted.
    let adopted = if is_tagged && facts.policy.errand.is_none() {
        twins(&own, table, sources)
    } else {
        Vec::new()
    };
    for (source, route) in &adopted {
        own.adopt(source, route);
    }
    let mut diff = Diff::new(&own, table, sources);
    let full = diff.fit(table, facts.policy.route_quota(subject.scope.provider()));
    let (changes, copies) = (diff.changes(), diff.copies());
    let undone = diff.repairs() || (state.repairs.drift.is_some() && !copies.is_empty());
    let was_filled =
        state.copies.emptied || table.routes.iter().any(|it| state.copies.includes(it));
    let follows_nodes = undone || copies.is_empty() || was_filled;
    remember(facts, subject, table, sources, &diff, &adopted);
    drift::track_routes(facts, subject, &table.id, undone);

    let decide = |evidence: Mirror| Decision::new(&subject.scope, resource, &evidence);
    let mut decisions: Vec<_> = diff.obstacles(&table.id).chain(full).map(decide).collect();
    let names = |keep: fn(&RouteSource<'_>) -> bool| -> Vec<_> {
        sources.iter().filter(|source| keep(source)).map(|source| source.name.clone()).collect()
    };
    let (id, staying) = (table.id.clone(), names(|source| !source.leaving));
    if !changes.is_empty() {
        let tally = Tally::of(&changes);
        let (evidence, purpose) = if diff.only_releases() {
            let sources = names(|source| source.leaving && source.prunes);
            (Mirror::Left { table: id, sources, tally }, Purpose::Release)
        } else {
            let purpose = if follows_nodes { Purpose::Upkeep } else { first };
            (Mirror::Behind { table: id, sources: staying, tally }, purpose)
        };
        let copying = Copying { table: table.id.clone(), routes: copies };
        let action = Action::Mirror { copying, purpose, is_repair: undone };
        let step = Step::SetRoutes { table: (&table.id).into(), changes };
        decisions.push(decide(evidence).doing(action, Feature::Mirror, vec![step]));
    } else if decisions.is_empty() && !staying.is_empty() {
        let routes = sources.iter().map(|source| source.routes.len()).sum();
        let left_out =
            sources.iter().flat_map(|source| &source.others).map(|&route| route.clone()).collect();
        decisions.push(decide(Mirror::Current { table: id, routes, sources: staying, left_out }));
    }
    decisions
}

/// Somebody else's routes that are identical to pod routes, each with its source. They become copies,
/// since they would otherwise go stale and then stand in the way.
fn twins<'r>(
    copies: &Copies,
    table: &'r Table,
    sources: &'r [RouteSource<'_>],
) -> Vec<(&'r SourceId, &'r Route)> {
    let theirs = table.routes.iter().filter(|it| !it.propagated && !copies.includes(it));
    let theirs: BTreeMap<_, _> = theirs.map(|route| (&route.to, route)).collect();
    let twin_of = |route: &&Route| theirs.get(&route.to).copied().filter(|it| it.same_path(route));
    let adopting = sources.iter().filter(|source| source.adopts);
    adopting
        .flat_map(|it| it.routes.iter().filter_map(twin_of).map(|twin| (&it.id, twin)))
        .collect()
}

/// Brings the ledger's list of copies in line with the table.
fn remember(
    facts: &Facts<'_>,
    subject: &Subject,
    table: &Table,
    sources: &[RouteSource<'_>],
    diff: &Diff,
    adopted: &[(&SourceId, &Route)],
) {
    let wanted: BTreeSet<_> =
        sources.iter().flat_map(|source| &source.routes).map(|route| &route.to).collect();
    let now = facts.now;
    facts.memory.observe(&subject.scope, &table.id, |state| {
        for (source, route) in adopted {
            state.copies.adopt(source, route);
        }
        for (to, new_source) in &diff.inherited {
            state.copies.hand_over(to, new_source);
        }
        let in_flight = state.writes.in_flight(now);
        let copies = &mut state.copies;
        let has_some = table.routes.iter().any(|route| copies.includes(route));
        // The run that prunes the last copy is the last to see it.
        copies.emptied = match (has_some, wanted.is_empty()) {
            _ if sources.iter().all(|source| source.leaving) => false,
            (true, is_emptying) => is_emptying,
            (false, _) => copies.emptied,
        };
        copies.compare(&table.routes, |to| wanted.contains(to), in_flight, now);
    });
}
