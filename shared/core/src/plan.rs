//! The planner: policy, inventory, ledger and time in; findings with their steps out.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::facts::{Facts, Resolved, View};
use crate::forecast;
use crate::gate::{self, Terms};
use crate::guard::Guard;
use crate::id::ResourceId;
use crate::inventory::{Inventory, Query};
use crate::ledger::{Book, Holds, Memory, Observations, PageId};
use crate::planner::{self, removal, routing};
use crate::policy::Policy;
use crate::report::Decision;
use crate::work::Work;

/// Everything that a plan for one account depends on.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub policy: &'a Policy,
    pub inventory: &'a Inventory,
    pub book: &'a Book,
    /// The pages that `book` has, unless it has them all.
    pub pages: Option<&'a BTreeSet<PageId>>,
    pub holds: &'a Holds,
    /// This run has just searched the subscription, and the book has the clusters that it found.
    pub searched: bool,
    pub now: Timestamp,
    pub work: &'a [&'a Work],
    pub terms: Terms<'a>,
}

#[derive(Debug, Default)]
#[must_use]
pub struct Plan {
    /// Reads that the plan needs. Until this, `lookups` and `pages` are empty, the rest means nothing.
    pub wants: BTreeSet<Query>,
    /// Reads that only say which network an event is about. Answering one often answers many.
    pub lookups: BTreeSet<Query>,
    /// Pages of the book that the plan needs.
    pub pages: BTreeSet<PageId>,
    pub decisions: Vec<Decision>,
    /// What the book should remember of what was seen.
    pub observations: Observations,
    /// Networks in other accounts that depend on this work, each with the index of that work.
    pub referrals: Vec<(usize, Work)>,
}

pub fn plan(input: Input<'_>) -> Plan {
    let Input { policy, inventory, book, pages, holds, searched, now, work, terms } = input;
    let facts =
        Facts::new(View::new(policy, inventory, false), Memory::new(book, pages), Some(holds), now);
    plan_on(facts.for_work(work, searched), terms)
}

/// Each stage decides on facts that do not change, and hands the next its results and its notes.
pub(crate) fn plan_on(mut facts: Facts<'_>, terms: Terms<'_>) -> Plan {
    let Resolved { mut subjects, mut decisions, lookups, referrals } = facts.resolve();
    decisions.extend(planner::check_policy(&facts));
    let (routed, wanted) = routing::plan(&facts, &subjects);
    decisions.extend(routed);
    removal::note_addresses(&facts, &subjects);
    facts.memory.end_stage();

    let errand = facts.policy.errand.as_ref();
    subjects.retain(|it| errand.is_none_or(|errand| errand.deletes.contains(&it.id)));
    keep_only(errand.map(|it| &it.mends), &mut decisions);
    let mut removals = removal::plan(&facts, &subjects, &wanted);
    keep_only(errand.map(|it| &it.deletes), &mut removals);
    decisions.extend(removals);
    facts.memory.end_stage();

    let dates = forecast::Dates::before_the_gate(&facts, &decisions);
    gate::apply(&facts, terms, &subjects, &mut decisions);
    decisions.extend(unreported_failure(&facts, &decisions));
    for Decision { scope, finding, .. } in &mut decisions {
        finding.name =
            finding.resource.id().and_then(|id| facts.view.name_of(scope, id)).map(str::to_owned);
    }
    dates.note(&facts, &subjects, &decisions);
    facts.expire();

    let (wants, pages) = (facts.view.take_wants(), facts.memory.take_missing());
    let observations = facts.memory.into_observations();
    Plan { wants, lookups, pages, decisions, observations, referrals }
}

/// Drops the decisions about what an errand does not ask for. A failure is reported all the same.
fn keep_only(asked: Option<&BTreeSet<ResourceId>>, decisions: &mut Vec<Decision>) {
    let Some(asked) = asked else { return };
    decisions.retain(|Decision { finding, .. }| {
        finding.is_failure() || finding.resource.id().is_some_and(|id| asked.contains(id))
    });
}

/// A plan that has met a failed read never passes for a complete one, whatever did without the read.
fn unreported_failure(facts: &Facts<'_>, decisions: &[Decision]) -> Option<Decision> {
    let is_reported =
        decisions.iter().any(|it| it.finding.is_failure()) || Guard::FailedReads.is_off();
    let (why, scope) =
        (facts.view.failure_met().filter(|_| !is_reported)?, &facts.work.first()?.scope);
    Some(Decision {
        work: (0..facts.work.len()).collect(),
        ..Decision::new(scope, &scope.account, &why)
    })
}
