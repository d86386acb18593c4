//! Route tables. One that no subnet is on may still be where a cluster writes its pod routes.

use super::answer::Claimant;
use crate::facts::{Facts, Item, Known};
use crate::id::Scope;
use crate::model::Table;
use crate::owner::{self, OwnerTag};
use crate::report::evidence::Use;

impl Facts<'_> {
    pub(super) fn use_of_table(
        &self,
        item: Item<'_>,
        table: &Table,
        claimant: Claimant<'_>,
    ) -> Known<Option<Use>> {
        if claimant.is_netmend {
            // An Azure mirror is no longer only netmend's once it has somebody else's routes.
            let copies = &self.memory.of(&table.id).copies;
            let added =
                table.routes.iter().filter(|it| table.network.is_none() && !copies.includes(it));
            let routes: Vec<_> = added.cloned().collect();
            return Ok((!routes.is_empty()).then_some(Use::AddedRoutes { routes }));
        }
        // This is wider than the test for a pod route on purpose: a stopped node's route counts too.
        let leads_to_machines = table.routes.iter().any(|route| route.via.is_machine());
        if !leads_to_machines && !is_last_discoverable(self, item.scope, table)? {
            return Ok(None);
        }
        let cluster = claimant.cluster.to_owned();
        Ok(self.sign_of_life(&self.cluster_of(item, claimant.cluster)?)?.map(|sign| {
            if leads_to_machines {
                Use::PodRoutes { cluster, sign }
            } else {
                Use::LastDiscoverable { cluster, sign }
            }
        }))
    }
}

/// The AWS cloud controller does not start unless a table has its cluster's tag.
fn is_last_discoverable(facts: &Facts<'_>, scope: &Scope, table: &Table) -> Known<bool> {
    let Some(vpc) = &table.network else { return Ok(false) };
    let tables = facts.view.in_network::<Table>(scope, vpc)?;
    let is_last = |tag: OwnerTag<'_>| {
        let tagged = |other: &Table| {
            owner::owner_tags(&other.tags).any(|it| it.is_discovery() && it.cluster == tag.cluster)
        };
        // Of several that are all unattached, one must stay: the first.
        let outlasts =
            |other: &Table| other.main || !other.associations.is_empty() || other.id < table.id;
        !tables.iter().any(|other| other.id != table.id && tagged(other) && outlasts(other))
    };
    Ok(owner::owner_tags(&table.tags).filter(OwnerTag::is_discovery).any(is_last))
}
