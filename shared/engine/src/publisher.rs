//! Somewhere that notices go.

use async_trait::async_trait;
use netmend_core::report::Notice;

#[async_trait]
pub trait Publisher: Send + Sync {
    /// Stays the same across releases: the ledger files undelivered notices under it.
    fn name(&self) -> &'static str;

    /// Whether people read it, so that a deletion waits for it rather than for a bus or a log.
    fn reaches_people(&self) -> bool {
        false
    }

    /// Returns the notices that it could not deliver, which a later run offers again. It may deliver
    /// a flood as a summary, but never an `upcoming` notice.
    async fn publish(&self, notices: &[Notice]) -> Vec<Notice>;

    /// Says what would stop a delivery, as far as that shows without sending a notice.
    async fn check(&self) -> Result<(), String> {
        Ok(())
    }
}
