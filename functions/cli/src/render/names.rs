//! Resources by the names that people know.

use std::collections::HashMap;

use netmend_core::id::{Provider, ResourceId, Target};
use netmend_core::inventory::Inventory;
use netmend_core::model::Balancer;
use netmend_engine::ledger::Entry;

/// What people call resources: AWS `Name` tags and zone names.
#[derive(Default)]
pub struct Names<'a>(HashMap<&'a ResourceId, &'a str>);

impl<'a> Names<'a> {
    pub fn of(inventory: &'a Inventory) -> Self {
        let on_aws = inventory.scopes.iter().filter(|(scope, _)| scope.provider() == Provider::Aws);
        let resources = on_aws.flat_map(|(_, all)| all.named());
        Self(
            resources
                .filter_map(|(_, it)| Some((it.id, it.name.filter(|name| !name.is_empty())?)))
                .collect(),
        )
    }

    /// As they were when a write was made.
    pub fn of_entry(entry: &'a Entry) -> Self {
        let deleted = entry.before.named().filter(|_| entry.scope.provider() == Provider::Aws);
        let deleted =
            deleted.filter_map(|(_, it)| Some((it.id, it.name.filter(|name| !name.is_empty())?)));
        Self(entry.names.iter().map(|(id, name)| (id, name.as_str())).chain(deleted).collect())
    }

    /// The name of just one resource, if it has one.
    pub fn only(id: Option<&'a ResourceId>, name: Option<&'a str>) -> Self {
        Self(id.zip(name).into_iter().collect())
    }

    pub fn short<'b>(&'b self, target: &'b Target) -> &'b str {
        target.id().and_then(|id| self.0.get(id).copied()).unwrap_or(target.name())
    }

    /// The same as [`full`](Self::full), but an Azure subnet has its VNet's name before its own.
    pub fn in_network(&self, id: &ResourceId) -> String {
        if id.provider() == Provider::Azure { id.in_parent() } else { self.full(id) }
    }

    /// AWS names are not unique, so the id stays beside them.
    pub fn full(&self, target: impl Into<Target>) -> String {
        let target = target.into();
        let name = target.id().and_then(|id| self.0.get(id));
        let own = || target.id().map_or(target.name(), Balancer::name).into();
        name.map_or_else(own, |name| format!("{name} ({target})"))
    }
}
