//! Notices that have not been delivered yet. Each is stored with the change that it is about, so
//! that no crash can lose it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::is_default;
use crate::report::Notice;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    pub publisher: String,
    pub notice: Notice,
    /// When a run set out to deliver it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub taken: Option<Timestamp>,
}

impl Queued {
    pub fn is(&self, publisher: &str, notice: &Notice) -> bool {
        self.publisher == publisher && self.notice == *notice
    }
}
