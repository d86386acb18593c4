//! Everything that is remembered of one resource.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::copies::Copies;
use super::section::Section;
use super::sections::{
    Association, Cleanup, Deletion, Forecast, Gateways, Links, Repairs, Served, Unrouted, Watchers,
    Writes,
};
use super::teardown::Teardown;
use super::warning::Warned;
use crate::id::{ResourceId, Scope};

/// Declares the state from its sections, so that none is left out of a merge, an expiry or a
/// resume. The stored form is flat.
macro_rules! sections {
    ($($field:ident: $type:ty,)*) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct ResourceState {
            /// Which sweep would show that the resource has gone.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            pub scope: Option<Scope>,
            $(#[serde(flatten)] pub $field: $type,)*
        }

        impl Section for ResourceState {
            fn merge(&mut self, before: &Self, after: &Self) {
                // A write since the plan outdates all that the plan saw, and not one section only.
                if self.writes == before.writes {
                    $(self.$field.merge(&before.$field, &after.$field);)*
                }
                self.cleanup.merge_use(&before.cleanup, &after.cleanup);
                self.teardown.merge_lapse(&before.teardown, &after.teardown);
                self.warned.merge_void(&before.warned, &after.warned);
            }

            fn expire(&mut self, now: Timestamp, window: Duration) {
                $(self.$field.expire(now, window);)*
            }

            fn resume(&mut self) {
                $(self.$field.resume();)*
            }
        }
    };
}

sections! {
    writes: Writes,
    association: Association,
    repairs: Repairs,
    served: Served,
    copies: Copies,
    deletion: Deletion,
    cleanup: Cleanup,
    watchers: Watchers,
    teardown: Teardown,
    forecast: Forecast,
    warned: Warned,
    links: Links,
    gateways: Gateways,
    unrouted: Unrouted,
}

impl ResourceState {
    pub fn empty() -> &'static Self {
        static EMPTY: LazyLock<ResourceState> = LazyLock::new(ResourceState::default);
        &EMPTY
    }

    /// The clusters, tables and node groups whose events concern the VNet that this state is of.
    pub fn watched(&self) -> Vec<ResourceId> {
        let node_table =
            self.association.last_table.as_ref().filter(|_| self.association.node_of.is_some());
        let tables = || self.served.clusters.values().filter_map(|known| known.table.as_ref());
        let made_by_aks = tables().filter(|table| table.is_named_like_aks());
        let node_groups = made_by_aks.filter_map(|table| Some(table.group()?.0));
        let clusters = self.served.clusters.keys().filter_map(|source| source.resource());
        let tables = tables().chain(node_table).map(|table| table.0.clone());
        tables.chain(node_groups).chain(clusters).collect()
    }

    /// Changes the state. An empty state loses its scope too, so that the book can drop it.
    pub(super) fn change(&mut self, scope: &Scope, change: impl FnOnce(&mut Self)) {
        self.scope = None;
        change(self);
        if self != Self::empty() {
            self.scope = Some(scope.clone());
        }
    }
}
