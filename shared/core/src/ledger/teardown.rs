//! How far a resource's teardown has come.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::section::{Section, stored};
use crate::guard::Guard;
use crate::id::ResourceId;
use crate::is_default;
use crate::step::Step;

stored! {
    Teardown {
        #[serde(rename = "abandoned")]
        wait: Option<Wait>,
        /// The references that netmend has removed, or set out to.
        removals: Vec<Cut>,
        /// A condition failed after a reference had gone. Only a person ends this.
        interrupted: bool,
        /// A reference that it removed is there again.
        returned: bool,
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
        self.wait.iter().filter(|_| !self.removals.is_empty()).flat_map(|wait| &wait.around)
    }

    pub fn lapse(&mut self) {
        self.wait.take_if(|_| Guard::TeardownStartsAgain.is_on());
    }

    /// A lapse that any function saw restarts the wait. Once references are being removed, the
    /// function that removes them has the fresher view.
    pub fn merge_lapse(&mut self, before: &Self, after: &Self) {
        if before.wait.is_some() && after.wait.is_none() && self.removals.is_empty() {
            self.lapse();
        }
    }

    pub(super) fn claim(&mut self, step: &Step, at: Timestamp) {
        self.removals.retain(|earlier| !earlier.step.overlaps(step));
        self.removals.push(Cut { step: step.clone(), at, done: false });
    }

    pub(super) fn confirm(&mut self, step: &Step) {
        self.removals.iter_mut().for_each(|removal| removal.done |= removal.step.overlaps(step));
    }

    /// Records that a person has put a reference back. That ends the teardown, though any other
    /// reference that it removed is still reported.
    pub(super) fn undo(&mut self, step: &Step) {
        if self.removals.extract_if(.., |removal| removal.step.overlaps(step)).count() > 0 {
            (self.wait, self.interrupted) = (None, !self.removals.is_empty());
        }
    }
}

/// The wait has no upper limit, so this lasts as long as the resource.
impl Section for Teardown {
    fn resume(&mut self) {
        if self.interrupted || self.returned {
            *self = Self::default();
        }
    }
}
