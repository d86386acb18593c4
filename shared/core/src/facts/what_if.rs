//! The estate as some steps would leave it.

use std::collections::BTreeSet;

use super::view::{Known, View};
use crate::id::{NetworkId, Provider, ResourceId, Scope, SubnetId, TableId, TableRef};
use crate::model::{Association, Listed, Resources, Subnet, Table};
use crate::route::{self, Hop};
use crate::step::Step;

/// Only what differs from the inventory, so that asking costs no more in a large estate.
#[derive(Clone, Default)]
pub struct Changes {
    edited: Resources,
    deleted: BTreeSet<ResourceId>,
}

/// A view with some changes laid over it. Without any, it is the estate as it is.
#[derive(Clone, Copy)]
pub struct WhatIf<'w, 'a> {
    pub view: &'w View<'a>,
    pub changes: Option<&'w Changes>,
}

impl<'w> WhatIf<'w, '_> {
    pub fn get<T: Listed>(self, scope: &Scope, id: &ResourceId) -> Known<Option<&'w T>> {
        if self.changes.is_some_and(|it| it.deleted.contains(id)) {
            return Ok(None);
        }
        let edited = self.changes.and_then(|it| it.edited.get(id));
        edited.map_or_else(|| self.view.get(scope, id), |it| Ok(Some(it)))
    }

    pub fn in_network<T: Listed>(self, scope: &Scope, network: &NetworkId) -> Known<Vec<&'w T>> {
        let mut found: Vec<&'w T> = self.view.in_network(scope, network)?;
        if let Some(Changes { edited, deleted }) = self.changes {
            found.retain(|it| edited.get::<T>(it.id()).is_none());
            found
                .extend(T::list(edited).iter().filter(|it| it.resource().network == Some(network)));
            found.retain(|it| !deleted.contains(it.id()));
        }
        Ok(found)
    }

    /// What the changes have made or changed of a kind.
    pub fn edited<T: Listed>(self) -> &'w [T] {
        self.changes.map_or(&[], |it| T::list(&it.edited))
    }

    /// Whether the changes delete what a route leads to.
    pub fn deletes(self, hop: &Hop) -> bool {
        self.changes.is_some_and(|it| it.deleted.iter().any(|id| hop.is(id)))
    }
}

impl Changes {
    /// Only those to filters, which several networks may share.
    pub fn only_to_filters(self) -> Self {
        let Resources { nsgs, security_groups, acls, .. } = self.edited;
        Self {
            edited: Resources { nsgs, security_groups, acls, ..Resources::default() },
            ..Self::default()
        }
    }

    /// Adds the steps of one decision.
    pub fn add<'s>(
        &mut self,
        view: &View<'_>,
        scope: &Scope,
        steps: impl IntoIterator<Item = &'s Step>,
    ) -> Known<()> {
        // AWS has yet to choose a new table's id, and its name is unique only within its VPC.
        let mut place = String::new();
        let id = |table: &TableRef, place: &str| {
            table.id().cloned().unwrap_or_else(|| TableId::new(&format!("{table}{place}")))
        };
        for step in steps {
            match step {
                Step::CreateTable { table, network, routes, .. } => {
                    place = format!(" in {network}");
                    let network = (scope.provider() == Provider::Aws).then(|| network.clone());
                    let new =
                        Table { network, routes: routes.clone(), ..Table::new(id(table, &place)) };
                    // Each subnet that is to share a table lists its creation.
                    if self.edited.get::<Table>(&new.id).is_none() {
                        self.edited.put(new);
                    }
                }
                Step::SetRoutes { table, changes } => {
                    self.edit(view, scope, &id(table, &place), |table: &mut Table| {
                        table.routes = route::changed(&table.routes, changes);
                    })?
                }
                // Azure records a subnet's table on the subnet, and AWS on the table.
                Step::SetTable { subnet, after, .. } if scope.provider() == Provider::Azure => {
                    let after = after.as_ref().map(|table| id(table, &place));
                    self.edit(view, scope, subnet, |it: &mut Subnet| it.table = after)?;
                }
                Step::SetTable { subnet: SubnetId(subnet), before, after, .. } => {
                    if let Some(table) = before {
                        let leave = |it: &mut Table| it.associations.retain(|a| a.with != *subnet);
                        self.edit(view, scope, table, leave)?;
                    }
                    if let Some(table) = after {
                        let new = Association::new(subnet.clone());
                        let join = |it: &mut Table| it.associations.push(new);
                        self.edit(view, scope, &id(table, &place), join)?;
                    }
                }
                Step::SetNat { subnet, after, .. } => {
                    self.edit(view, scope, subnet, |it: &mut Subnet| it.nat.clone_from(after))?;
                }
                Step::Delete { id, .. } => _ = self.deleted.insert(id.clone()),
                // Names are no part of a path.
                Step::NameTable { .. } | Step::SetRecords { .. } | Step::CreateLink { .. } => {}
            }
        }
        Ok(())
    }

    /// A resource that a complete read shows to be gone stays gone.
    pub fn edit<T: Listed + Clone>(
        &mut self,
        view: &View<'_>,
        scope: &Scope,
        id: &ResourceId,
        edit: impl FnOnce(&mut T),
    ) -> Known<()> {
        let so_far = WhatIf { view, changes: Some(self) };
        if let Some(mut found) = so_far.get::<T>(scope, id)?.cloned() {
            edit(&mut found);
            self.edited.put(found);
        }
        Ok(())
    }
}
