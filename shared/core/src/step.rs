//! The writes that netmend can make. Each names the old value, which is its precondition, and the
//! new one, so that whoever carries it out has nothing to choose.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::id::{AssociationId, Kind, NetworkId, Provider, ResourceId, SubnetId, TableId};
use crate::model::Tags;
use crate::route::{Route, RouteChange};
use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Step {
    /// Changes a subnet's table in one call, if it is still `before`. `None` is no table: on AWS,
    /// the main table.
    SetTable {
        subnet: SubnetId,
        before: Option<TableId>,
        after: Option<TableId>,
        /// AWS: the subnet's association with `before`. Never the main association.
        association: Option<AssociationId>,
    },
    /// Creates a table, if none of that id exists. AWS chooses ids, so there `table` is a stand-in
    /// that later steps share, and `routes` is empty: a [`Step::SetRoutes`] follows.
    CreateTable {
        table: TableId,
        network: NetworkId,
        location: String,
        tags: Tags,
        routes: Vec<Route>,
    },
    /// Changes these routes and no others, if each [applies](RouteChange::applies_to).
    SetRoutes { table: TableId, changes: Vec<RouteChange> },
    /// AWS: puts a group's name in the table's `netmend-route-table` tag.
    NameTable { table: TableId, name: String },
    /// Deletes a table, NAT gateway, address, zone or zone link, if its ETag still matches.
    Delete { kind: Kind, id: ResourceId, uid: Option<String>, etag: Option<String> },
}

impl Step {
    /// The resource that is written.
    pub fn subject(&self) -> &ResourceId {
        match self {
            Self::SetTable { subnet, .. } => subnet,
            Self::CreateTable { table, .. }
            | Self::SetRoutes { table, .. }
            | Self::NameTable { table, .. } => table,
            Self::Delete { id, .. } => id,
        }
    }

    /// Every resource that the step writes, attaches or detaches.
    pub fn touches(&self) -> impl Iterator<Item = &ResourceId> {
        let tables = match self {
            Self::SetTable { before, after, .. } => [before.as_deref(), after.as_deref()],
            _ => [None, None],
        };
        std::iter::once(self.subject()).chain(tables.into_iter().flatten())
    }

    /// What it sets out to do, less the details that change from one plan to the next.
    pub fn aim(&self) -> String {
        self.touches().map(ResourceId::key).collect::<Vec<_>>().join(" ")
            + if matches!(self, Self::SetTable { after: None, .. }) { " release" } else { "" }
    }

    pub fn is_delete(&self) -> bool {
        matches!(self, Self::Delete { .. })
    }

    /// Replaces a stand-in id with the id that the cloud chose.
    pub fn rename(&mut self, stand_in: &TableId, real: &TableId) {
        if let Self::SetTable { after: Some(table), .. }
        | Self::SetRoutes { table, .. }
        | Self::CreateTable { table, .. } = self
            && table == stand_in
        {
            *table = real.clone();
        }
    }

    /// Whether this step does nothing that `approved` would not have done. ETags and association
    /// ids are left out: they change without the resource changing.
    pub fn is_within(&self, approved: &Step) -> bool {
        self.subject() == approved.subject()
            && match (self, approved) {
                (
                    Self::SetTable { before, after, .. },
                    Self::SetTable { before: b, after: a, .. },
                ) => (before, after) == (b, a),
                (
                    Self::CreateTable { network, routes, .. },
                    Self::CreateTable { network: n, routes: r, .. },
                ) => network == n && routes.iter().all(|route| r.contains(route)),
                (Self::SetRoutes { changes, .. }, Self::SetRoutes { changes: all, .. }) => {
                    changes.iter().all(|change| all.contains(change))
                }
                (Self::Delete { uid, .. }, Self::Delete { uid: approved, .. }) => uid == approved,
                _ => self == approved,
            }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.subject().name();
        match self {
            Self::SetTable { before, after, .. } => {
                let none =
                    if self.subject().provider() == Provider::Aws { "(main)" } else { "(none)" };
                let [before, after] =
                    [before, after].map(|table| table.as_ref().map_or(none, |t| t.name()));
                write!(f, "route table of {name}: {before} -> {after}")
            }
            Self::CreateTable { routes, .. } if routes.is_empty() => {
                write!(f, "create route table {name}")
            }
            Self::CreateTable { routes, .. } => {
                write!(f, "create route table {name} with {}", text::count(routes.len(), "route"))
            }
            Self::SetRoutes { changes, .. } => {
                write!(f, "routes of {name}: {}", text::list(changes))
            }
            Self::NameTable { name: group, .. } => {
                write!(f, "tag {name} with netmend-route-table={group}")
            }
            Self::Delete { kind, .. } => write!(f, "delete {kind} {name}"),
        }
    }
}
