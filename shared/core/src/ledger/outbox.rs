//! Notices that have not been delivered yet. Each is stored with the change that it is about, so
//! that no crash can lose it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::book::Book;
use crate::is_default;
use crate::report::Notice;

/// The notices about one resource that wait for one publisher. Any more are only counted.
const KEPT: usize = 10;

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

impl Book {
    /// Returns the notice as it was queued.
    pub fn enqueue(
        &mut self,
        publisher: &str,
        mut notice: Notice,
        taken: Option<Timestamp>,
    ) -> Notice {
        let resource = notice.finding.resource.clone();
        let is_alike =
            |it: &Queued| it.publisher == publisher && it.notice.finding.resource == resource;
        if self.queued.iter().filter(|it| is_alike(it)).count() >= KEPT
            && let Some(oldest) = self.queued.iter().position(is_alike)
        {
            notice.left_out += self.queued.remove(oldest).notice.left_out + 1;
        }
        self.queued.push(Queued { publisher: publisher.to_owned(), notice: notice.clone(), taken });
        notice
    }
}
