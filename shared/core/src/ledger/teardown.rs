//! How far a resource's teardown has come.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::section::{Section, TOMBSTONE_LIFE, stored};
use crate::guard::Guard;
use crate::id::{ResourceId, Scope};
use crate::is_default;
use crate::step::Step;
use crate::time::within;

stored! {
    Teardown {
        #[serde(rename = "abandoned")]
        wait: Option<Wait>,
        /// The references that netmend has removed, or set out to.
        #[serde(rename = "removals")]
        cuts: Vec<Cut>,
        /// A condition failed after a reference had gone. Only a person ends this.
        interrupted: bool,
        /// A reference that it removed is there again.
        returned: bool,
        /// What teardown has deleted, or set out to. A network has all that was in it. Any other
        /// resource has what went while it was waiting, and what used it.
        torn_down: BTreeMap<ResourceId, TornDown>,
    }
}

/// The wait before a teardown, and what it is about. If any of that changes, it starts again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub since: Timestamp,
    pub cluster: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub uid: Option<String>,
    pub around: BTreeSet<ResourceId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub records: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    pub step: Step,
    pub at: Timestamp,
    /// A read has shown the reference gone.
    pub done: bool,
    /// Ordinary cleanup has removed it. It does so only to an Azure zone's links.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_cleanup: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TornDown {
    pub scope: Scope,
    pub at: Timestamp,
}

impl Wait {
    /// Whether a later look shows the same thing, with nothing new around it.
    pub fn covers(&self, later: &Self) -> bool {
        (&self.cluster, &self.uid) == (&later.cluster, &later.uid)
            && later.around.is_subset(&self.around)
            && later.records <= self.records
    }
}

impl Teardown {
    /// What was around the resource before netmend began to remove its references, if it has begun.
    pub fn earlier(&self) -> impl Iterator<Item = &ResourceId> {
        self.wait.iter().filter(|_| !self.cuts.is_empty()).flat_map(|wait| &wait.around)
    }

    /// The references that are known to have gone.
    pub fn removed(&self) -> Vec<Step> {
        self.cuts.iter().filter(|it| it.done).map(|it| it.step.clone()).collect()
    }

    /// Whether it is ordinary cleanup that has begun, and not a teardown.
    pub fn is_by_cleanup(&self) -> bool {
        self.cuts.iter().any(|it| it.by_cleanup)
    }

    pub fn lapse(&mut self) {
        self.wait.take_if(|_| Guard::TeardownStartsAgain.is_on());
    }

    /// A lapse that any function saw restarts the wait. Once references are being removed, the
    /// function that removes them has the fresher view.
    pub fn merge_lapse(&mut self, before: &Self, after: &Self) {
        if before.wait.is_some() && after.wait.is_none() && self.cuts.is_empty() {
            self.lapse();
        }
        // Nor may another function's lapse hide that the network woke half way through.
        if after.interrupted && !before.interrupted && after.cuts.is_empty() {
            self.interrupted = true;
            self.torn_down.extend(after.torn_down.clone());
        }
    }

    pub(super) fn claim(&mut self, step: &Step, at: Timestamp, by_cleanup: bool) {
        self.cuts.retain(|earlier| !earlier.step.overlaps(step));
        self.cuts.push(Cut { step: step.clone(), at, done: false, by_cleanup });
    }

    pub(super) fn confirm(&mut self, step: &Step) {
        self.cuts.iter_mut().for_each(|cut| cut.done |= cut.step.overlaps(step));
    }

    /// Records that a person has put a reference back. That ends the teardown, though any other
    /// reference that it removed is still reported.
    pub(super) fn undo(&mut self, step: &Step) {
        if self.cuts.extract_if(.., |cut| cut.step.overlaps(step)).count() > 0 {
            (self.wait, self.interrupted) = (None, !self.cuts.is_empty());
            self.torn_down.clear();
        }
    }
}

/// The wait has no upper limit, so this lasts as long as the resource.
impl Section for Teardown {
    fn expire(&mut self, now: Timestamp, _: Duration) {
        self.torn_down.retain(|_, it| self.interrupted || within(TOMBSTONE_LIFE, it.at, now));
    }

    fn resume(&mut self) {
        if self.interrupted || self.returned {
            *self = Self::default();
        }
    }
}
