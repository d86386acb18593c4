//! One more read, after the ledger's claim and straight before a deletion that the cloud itself would
//! let through while the resource is in use.

use netmend_core::gate::readback;
use netmend_core::guard::Guard;

use crate::cloud::CloudError;
use crate::engine::Engine;
use crate::ledger::Entry;

impl Engine {
    /// Fails as a precondition does, so that nothing is spent and the plan is made again.
    pub(super) async fn last_look(&self, entry: &Entry) -> Result<(), CloudError> {
        let Entry { scope, step, network, before, .. } = entry;
        let is_on = Guard::FreshRead.is_on() && Guard::References.is_on();
        let (query, subject) = (readback::last_look(scope, step, network.as_ref()), step.target());
        let Some((query, id)) = query.zip(subject.id()).filter(|_| is_on) else { return Ok(()) };
        let listing =
            self.read(&query).await.map_err(|error| CloudError::Changed(error.to_string()))?;
        if !listing.unreadable.is_empty() || readback::shows_use(id, &listing.resources, before) {
            return Err(CloudError::Changed(format!("{query} has changed since the plan")));
        }
        Ok(())
    }
}
