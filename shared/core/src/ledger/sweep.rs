//! How the sweeps of one scope have gone.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::id::Scope;
use crate::report::{Finding, Reason};
use crate::sealed::Sealed;

/// How many problems are kept, and how many breakers. One cause can trouble thousands of resources.
const KEPT: usize = 25;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sweeps {
    /// Empty only before the first is recorded.
    pub scope: Option<Scope>,
    /// The last sweep in which no read or write failed, and who ran it.
    pub succeeded: Option<Timestamp>,
    pub by: Option<String>,
    /// The last sweep of all, if it failed.
    pub failed: Option<Timestamp>,
    /// What the last sweep found that needs a person.
    pub trouble: Vec<Finding>,
    /// How many more problems it found than are kept.
    pub left_out: usize,
}

impl Sweeps {
    pub fn record(
        &mut self,
        has_failed: bool,
        trouble: &[&Finding],
        by: Option<&str>,
        now: Timestamp,
    ) {
        if !has_failed {
            (self.succeeded, self.by) = (Some(now), by.map(str::to_owned));
        }
        self.failed = has_failed.then_some(now);
        let is_limit = |it: &Finding| it.reason == Reason::OverLimit;
        // Only this record shows a limit, and a sweep that failed may not have got as far as it.
        let earlier = self.trouble.iter().find(|it| has_failed && is_limit(it)).cloned();
        let limit = trouble.iter().find(|it| is_limit(it)).map(|it| brief(it)).or(earlier);
        // The other breakers are in the book, and are kept here only for their names.
        let (breakers, problems): (Vec<&Finding>, Vec<_>) =
            trouble.iter().filter(|it| !is_limit(it)).partition(|it| it.reason.is_breaker());
        self.left_out = problems.len().saturating_sub(KEPT);
        let kept = problems.into_iter().take(KEPT).chain(breakers.into_iter().take(KEPT));
        self.trouble = limit.into_iter().chain(kept.map(brief)).collect();
    }

    /// Notes a limit that a run has met between sweeps.
    pub fn record_limit(&mut self, finding: &Finding) {
        if !self.trouble.iter().any(|it| it.reason == Reason::OverLimit) {
            self.trouble.insert(0, brief(finding));
        }
    }
}

fn brief(finding: &Finding) -> Finding {
    Finding { steps: Vec::new(), upcoming: Vec::new(), monthly_usd: None, ..finding.clone() }
}

impl Sealed for Sweeps {
    const FORMAT: &'static str = "record of sweeps";
    const MAX_BYTES: usize = 8 << 20;
}
