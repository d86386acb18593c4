//! `[limits]`: waiting times and caps.

use crate::model::Grace;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// How long to wait after another writer removed an association, so that its run can finish.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub settle: Duration,
    /// How long a resource must be unused, without a break, before deletion. `"0s"` acts at once.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub grace: Duration,
    /// The same for public addresses, which partners may have allow-listed.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub address_grace: Duration,
    /// How long a cluster must be gone and its network empty, without a break, before a teardown. `"0s"` acts at once.
    #[serde(with = "humantime_serde", skip_serializing_if = "is_usual_teardown_grace")]
    #[schemars(with = "String", extend("default" = "7days"))]
    pub teardown_grace: Duration,
    /// Deletions per account or subscription in one window. `over_limit` says what happens at the cap.
    pub max_deletes: usize,
    /// The same for changes of association. Putting back one that another writer removed does not count.
    pub max_changes: usize,
    /// Repairs of one association, or of one mirror's routes, in one window.
    pub max_repairs: usize,
    /// The period that the three caps count over. At `"0s"`, `max_repairs` still counts over an hour.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub window: Duration,
    /// `"stop"`: a run that would pass a cap makes none of the writes that count against it. `"drain"`: it makes as many as the cap allows, oldest first.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub over_limit: OverLimit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum OverLimit {
    #[default]
    Stop,
    Drain,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            settle: Duration::from_secs(30),
            grace: Duration::from_hours(24),
            address_grace: Duration::from_hours(30 * 24),
            teardown_grace: Duration::from_hours(7 * 24),
            max_deletes: 10,
            max_changes: 100,
            max_repairs: 3,
            window: Duration::from_hours(1),
            over_limit: OverLimit::Stop,
        }
    }
}

/// A snapshot's checksum covers its policy, and older ones do not have this limit.
fn is_usual_teardown_grace(grace: &Duration) -> bool {
    *grace == Limits::default().teardown_grace
}

impl Limits {
    pub fn of(&self, limit: Limit) -> usize {
        match limit {
            Limit::Deletes => self.max_deletes,
            Limit::Changes => self.max_changes,
        }
    }

    /// The period that repairs are counted over. With none, a fight would never be noticed.
    pub fn repair_window(&self) -> Duration {
        if self.window.is_zero() { Self::default().window } else { self.window }
    }

    pub fn grace(&self, grace: Grace) -> Duration {
        match grace {
            Grace::Usual => self.grace,
            Grace::Address => self.address_grace,
        }
    }
}

/// A cap on the writes of one account in one window.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    #[strum(to_string = "max_deletes")]
    Deletes,
    #[strum(to_string = "max_changes")]
    Changes,
}

impl Limit {
    /// The command line's flag that raises it.
    pub fn flag(self) -> String {
        format!("--{self}").replace('_', "-")
    }
}
