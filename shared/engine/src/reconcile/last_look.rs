//! One more read, after the ledger's claim and straight before the two deletions that the cloud
//! itself would let through while the resource is in use.

use netmend_core::guard::Guard;
use netmend_core::id::Provider;
use netmend_core::inventory::{Filter, Query};
use netmend_core::model::{Kind, RecordSet, Resources};
use netmend_core::step::Step;

use crate::cloud::CloudError;
use crate::engine::Engine;
use crate::ledger::Entry;

impl Engine {
    /// Fails as a precondition does, so that nothing is spent and the plan is made again.
    pub(super) async fn last_look(&self, entry: &Entry) -> Result<(), CloudError> {
        let Entry { scope, step: Step::Delete { kind, id, .. }, network, before, .. } = entry
        else {
            return Ok(());
        };
        let query = match (scope.provider(), kind, network) {
            _ if Guard::FreshRead.is_off() || Guard::References.is_off() => return Ok(()),
            (Provider::Aws, Kind::Nat, Some(vpc)) => {
                Query::new(scope, Kind::Table, Filter::Network(vpc.clone()))
            }
            (Provider::Azure, Kind::Zone, _) => Query::id(scope, Kind::ZoneContents, id),
            _ => return Ok(()),
        };
        let listing =
            self.read(&query).await.map_err(|error| CloudError::Changed(error.to_string()))?;
        let is_saved = |found: &RecordSet| records(before).any(|saved| saved.same_key(found));
        if !listing.unreadable.is_empty()
            || listing
                .resources
                .tables
                .iter()
                .any(|table| table.routes_to(id) && Guard::RoutesToANat.is_on())
            || !records(&listing.resources).all(is_saved)
        {
            return Err(CloudError::Changed(format!("{query} has changed since the plan")));
        }
        Ok(())
    }
}

fn records(resources: &Resources) -> impl Iterator<Item = &RecordSet> {
    resources.zone_contents.iter().flat_map(|zone| &zone.records)
}
