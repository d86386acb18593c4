//! What the engine needs of a cloud. The adapters and the embedded cloud implement it.

use async_trait::async_trait;
use jiff::Timestamp;
use netmend_core::id::{Account, Scope, TableId};
use netmend_core::inventory::{Listing, Query};
use netmend_core::step::Step;

pub use crate::backlog::Backlog;

/// A cloud's API, with no decisions in it.
///
/// Implementations page, poll, keep to rate limits, and retry what is safe to retry.
#[async_trait]
pub trait Cloud: Send + Sync {
    /// The accounts or subscriptions that the policy names, and that of the credentials.
    async fn accounts(&self) -> Result<Vec<Account>, CloudError>;

    /// The active accounts of the policy's organisation, or the subscriptions in its management groups.
    async fn members(&self) -> Result<Vec<Account>, CloudError> {
        Err(CloudError::Failed("this cloud has no organisation or management group".to_owned()))
    }

    /// The regions that an AWS account has enabled.
    async fn regions(&self, _account: &Account) -> Result<Vec<String>, CloudError> {
        Err(CloudError::Failed("this cloud cannot list its regions".to_owned()))
    }

    /// Waits until the rate limits have room for work on one more network. See [`Backlog`].
    async fn room(&self, _scope: &Scope) {}

    /// The time by the cloud's own clock, once a reply has shown it. This makes no call.
    fn now(&self) -> Option<Timestamp> {
        None
    }

    /// Reads every page, or fails as a whole.
    async fn read(&self, query: &Query) -> Result<Listing, CloudError>;

    /// Carries out one step if its precondition holds, and waits until the cloud has accepted the
    /// result. The engine reads it back.
    ///
    /// Deleting what is already gone succeeds. `token` is the same for every attempt at one
    /// creation. Returns the id of a created table.
    async fn write(
        &self,
        scope: &Scope,
        step: &Step,
        token: &str,
    ) -> Result<Option<TableId>, CloudError>;
}

/// Why a call failed. The text names the operation and gives the cloud's own code and message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CloudError {
    /// The precondition no longer holds: a stale ETag, a changed association, a new dependency, a
    /// resource that has gone. The engine reads and plans again.
    #[error("{0}")]
    Changed(String),
    /// Another operation is running on the resource. The engine waits and plans again.
    #[error("{0}")]
    Busy(String),
    /// A permission, lock, policy or validation rule refuses it, and would again. The text names
    /// the policy, the lock, or the action and scope.
    #[error("{0}")]
    Denied(String),
    /// The cloud gives this one answer for both. It counts as busy for as long as the engine waits
    /// for a busy resource, and as denied from then on.
    #[error("{0}")]
    BusyOrDenied(String),
    /// The cloud is limiting the rate of calls, still after retries. It did not perform a write.
    #[error("{0}")]
    Throttled(String),
    /// Anything else, after retries. A write may or may not have happened.
    #[error("{0}")]
    Failed(String),
}
