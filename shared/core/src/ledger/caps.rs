//! What an account has spent of `max_deletes` and `max_changes`.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::id::Target;
use crate::is_default;
use crate::policy::Limit;
use crate::report::Decision;
use crate::time::within;

/// Changes this close together are counted as one entry, which leaves the window with the last.
const BATCH: Duration = Duration::from_mins(1);

/// One write's share of a cap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spend {
    pub at: Timestamp,
    pub limit: Limit,
    pub resource: Target,
    /// Tells a deleted resource from a later one with the same ARM id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uid: Option<String>,
    /// The attempt that spent it, and that gets it back if the cloud refuses.
    pub attempt: String,
}

/// A count of association changes. A list of them would grow with every write of a backfill, and
/// be written again each time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moves {
    pub(super) first: Timestamp,
    pub(super) last: Timestamp,
    pub(super) count: usize,
}

impl Moves {
    pub(super) fn covers(&self, at: Timestamp) -> bool {
        self.first <= at && within(BATCH, self.first, at)
    }
}

impl Spend {
    /// What carrying out a decision would spend, if anything.
    pub fn of(decision: &Decision, attempt: &str, at: Timestamp) -> Option<Self> {
        let (resource, uid) =
            (decision.finding.resource.clone(), decision.finding.deleted_uid().cloned());
        Some(Self { at, limit: decision.limit()?, resource, uid, attempt: attempt.to_owned() })
    }
}
