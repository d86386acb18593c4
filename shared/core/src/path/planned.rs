//! The network as some steps would leave it.

use std::collections::{BTreeMap, BTreeSet};

use super::Paths;
use crate::facts::{Known, View};
use crate::id::{Provider, ResourceId, Scope, SubnetId, TableId, TableRef};
use crate::model::{Kind, Subnet, Table};
use crate::report::evidence::Unknown;
use crate::step::Step;

/// Only what differs from the inventory.
#[derive(Default)]
pub struct Planned {
    tables: BTreeMap<TableId, Table>,
    associations: BTreeMap<SubnetId, Option<TableId>>,
    pub deleted: BTreeSet<ResourceId>,
}

impl Planned {
    pub fn new<'s>(
        view: &View<'_>,
        scope: &Scope,
        lists: impl IntoIterator<Item = &'s [Step]>,
    ) -> Self {
        let mut planned = Self::default();
        for steps in lists {
            // AWS has yet to choose a new table's id, and its name is unique only within its VPC.
            let vpc = steps.iter().find_map(|step| {
                if let Step::CreateTable { network, .. } = step { Some(network) } else { None }
            });
            let id = |table: &TableRef| match (table.id(), vpc) {
                (Some(id), _) => id.clone(),
                (None, Some(vpc)) => TableId::new(&format!("{table} in {vpc}")),
                (None, None) => TableId::new(&table.to_string()),
            };
            steps.iter().for_each(|step| planned.take(view, scope, step, id));
        }
        planned
    }

    fn take(
        &mut self,
        view: &View<'_>,
        scope: &Scope,
        step: &Step,
        id: impl Fn(&TableRef) -> TableId,
    ) {
        match step {
            Step::SetTable { subnet, after, .. } => {
                self.associations.insert(subnet.clone(), after.as_ref().map(id));
            }
            Step::CreateTable { table, routes, .. } => {
                let new = Table { routes: routes.clone(), ..Table::new(id(table)) };
                self.tables.entry(id(table)).or_insert(new);
            }
            Step::SetRoutes { table, changes } => {
                let id = id(table);
                let present = || view.get::<Table>(scope, &id).ok().flatten().cloned();
                let Some(mut table) = self.tables.remove(&id).or_else(present) else { return };
                let changed: BTreeSet<_> = changes.iter().flat_map(|it| it.destination()).collect();
                table.routes.retain(|route| route.propagated || !changed.contains(&route.to));
                table.routes.extend(changes.iter().filter_map(|change| change.after.clone()));
                self.tables.insert(id, table);
            }
            Step::Delete { id, .. } => _ = self.deleted.insert(id.clone()),
            // An Azure subnet has a route to the internet with a NAT gateway or without.
            Step::SetNat { .. } => {}
            Step::NameTable { .. } | Step::SetRecords { .. } | Step::CreateLink { .. } => {}
        }
    }
}

impl Paths<'_, '_> {
    /// The table that routes a subnet. On Azure there may be none.
    pub(super) fn table_of(&self, subnet: &Subnet) -> Known<Option<&Table>> {
        let (view, planned) = (&self.facts.view, self.planned.associations.get(&subnet.id));
        let id = match (planned, subnet.id.provider()) {
            (Some(Some(id)), _) => id,
            (Some(None), Provider::Azure) => return Ok(None),
            (None, Provider::Azure) => match &subnet.table {
                Some(id) => id,
                None => return Ok(None),
            },
            (_, Provider::Aws) => {
                let tables = view.in_network::<Table>(self.scope, &subnet.network)?;
                let is_on = |it: &&&Table| it.association_with(&subnet.id).is_some();
                let own = tables.iter().find(is_on).filter(|_| planned.is_none());
                let table = own.or_else(|| tables.iter().find(|it| it.main));
                &table.ok_or_else(|| Unknown::NoMainTable { vpc: subnet.network.clone() })?.id
            }
        };
        if let Some(table) = self.planned.tables.get(id) {
            return Ok(Some(table));
        }
        let missing = || Unknown::Missing { kind: Kind::Table, id: id.0.clone() };
        view.get::<Table>(self.scope, id)?.ok_or_else(missing).map(Some)
    }

    /// Whether the subnet is associated with a table, and not left to the main one or to none.
    pub fn has_own_table(&self, subnet: &Subnet) -> bool {
        let is_own = |table: &Table| !table.main || table.association_with(&subnet.id).is_some();
        self.table_of(subnet).is_ok_and(|table| table.is_some_and(is_own))
    }
}
