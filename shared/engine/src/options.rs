//! What a run may do.

use std::time::Duration;

use jiff::Timestamp;
use netmend_core::step::Step;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Otherwise nothing is written, not even to the ledger.
    pub write: bool,
    /// Limits the run to these steps.
    pub approved: Option<Vec<Step>>,
    /// A person is to review the plan, so its deletions need no warning. Nor do approved ones.
    pub is_for_review: bool,
    /// The caller prints the report, and only then [records](crate::Engine::record_warnings) its warnings.
    pub is_printed: bool,
    /// In place of the policy's.
    pub max_deletes: Option<usize>,
    pub max_changes: Option<usize>,
    /// How long to wait out `settling` and `busy` in one network.
    pub patience: Duration,
    /// No write starts after this.
    pub deadline: Option<Timestamp>,
    /// Try again at once what the cloud recently denied. For people, not for events.
    pub retry_denied: bool,
}

impl Options {
    pub fn plan() -> Self {
        Self::default()
    }

    /// When a wait that begins now has gone on for long enough.
    pub(crate) fn give_up(&self, now: Timestamp) -> Timestamp {
        netmend_core::time::after(now, self.patience).min(self.deadline.unwrap_or(Timestamp::MAX))
    }

    /// Patient enough for the default `settle`.
    pub fn apply() -> Self {
        Self { write: true, patience: Duration::from_secs(45), ..Self::default() }
    }
}
