//! Everything that is known of one account.

use jiff::Timestamp;

use super::settings::Cache;
use super::view::View;
use crate::ledger::{Holds, Memory};
use crate::policy::Policy;
use crate::work::Work;

/// Facts never change while anything is being decided on them. What they keep inside is only a cache,
/// the reads that they still need, and notes for the ledger.
pub struct Facts<'a> {
    pub policy: &'a Policy,
    pub now: Timestamp,
    pub work: &'a [&'a Work],
    pub view: View<'a>,
    pub memory: Memory<'a>,
    /// The ledger's holds, unless the ledger could not be read.
    pub holds: Option<&'a Holds>,
    /// This run has just searched the subscription, and the ledger has the clusters that it found.
    pub(super) searched: bool,
    pub(super) cache: Cache<'a>,
}

impl<'a> Facts<'a> {
    pub(crate) fn new(
        view: View<'a>,
        memory: Memory<'a>,
        holds: Option<&'a Holds>,
        now: Timestamp,
    ) -> Self {
        let (policy, cache) = (view.policy, Cache::default());
        Self { policy, now, work: &[], view, memory, holds, searched: false, cache }
    }

    /// Whether they are for a view or an errand, and not for work that tags ask for.
    pub(super) fn is_for_a_person(&self) -> bool {
        self.work.is_empty() || self.policy.errand.is_some()
    }

    pub(crate) fn for_work(self, work: &'a [&'a Work], searched: bool) -> Self {
        Self { work, searched, ..self }
    }
}
