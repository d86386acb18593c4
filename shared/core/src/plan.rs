//! The planner: policy, inventory, ledger and time in; findings with their steps out.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::facts::{Facts, Resolved};
use crate::forecast;
use crate::gate::{self, Terms};
use crate::inventory::{Inventory, Query};
use crate::ledger::{Book, Memory, Observations, PageId};
use crate::planner;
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
    /// See [`Facts::searched`].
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
    let Input { policy, inventory, book, pages, searched, now, work, terms } = input;
    let mut facts = Facts::new(policy, inventory, Memory::new(book, pages), work, now);
    facts.searched = searched;
    let Resolved { subjects, mut decisions, lookups, referrals } = facts.resolve();
    decisions.extend(planner::check_policy(&facts));
    // Networks come first, so that cleanup knows which tables they want.
    for subject in &subjects {
        decisions.extend(planner::decide(&mut facts, subject));
    }
    let dates = forecast::Dates::before_the_gate(&facts, &decisions);
    gate::apply(&mut facts, terms, &mut decisions);
    for Decision { scope, finding, .. } in &mut decisions {
        let name = finding.resource.id().and_then(|id| inventory.name_of(scope, id));
        finding.name = name.map(str::to_owned);
    }
    dates.note(&mut facts, &subjects, &decisions);
    facts.expire();

    let (wants, pages) = (facts.view.take_wants(), facts.memory.take_missing());
    let observations = facts.memory.into_observations();
    Plan { wants, lookups, pages, decisions, observations, referrals }
}
