//! The writes that netmend can make. Each names the old value, which is its precondition, and the
//! new one, so that whoever carries it out has nothing to choose.
//!
//! Every `match` on a step names every kind of step. So a new kind does not compile until holds,
//! limits, the ledger and read-back have each been told what to do with it.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::id::{
    AssociationId, NatId, NetworkId, Provider, ResourceId, SubnetId, TableId, TableRef, Target,
    ZoneId,
};
use crate::model::{Kind, Link, RecordSet, Tags};
use crate::policy::Limit;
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
        after: Option<TableRef>,
        /// AWS: the subnet's association with `before`. Never the main association.
        association: Option<AssociationId>,
    },
    /// Creates a table, if none of that id exists. On AWS `routes` is empty, and a
    /// [`Step::SetRoutes`] follows.
    CreateTable {
        table: TableRef,
        network: NetworkId,
        location: String,
        tags: Tags,
        routes: Vec<Route>,
    },
    /// Changes these routes and no others, if each [applies](RouteChange::applies_to).
    SetRoutes { table: TableRef, changes: Vec<RouteChange> },
    /// AWS: puts a shared table's name in its `netmend-route-table` tag.
    NameTable { table: TableId, name: String },
    /// Deletes a resource, if its ETag still matches.
    Delete { kind: Kind, id: ResourceId, uid: Option<String>, etag: Option<String> },
    /// Azure: changes a subnet's NAT gateway, if it is still `before`.
    SetNat { subnet: SubnetId, before: Option<NatId>, after: Option<NatId> },
    /// Route 53: deletes the record sets in `before` and creates those in `after`. It does all of that
    /// or nothing, and nothing if one of them has changed.
    SetRecords { zone: ZoneId, before: Vec<RecordSet>, after: Vec<RecordSet> },
    /// Azure: links a zone to a VNet, if no link has that id. Only `undo` does this.
    CreateLink { id: ResourceId, network: NetworkId, registers: bool, tags: Tags },
}

impl Step {
    /// Deletes an Azure zone's link.
    pub fn unlink(link: &Link) -> Option<Self> {
        let (id, etag) = (link.id.clone()?, link.etag.clone());
        Some(Self::Delete { kind: Kind::Link, id, uid: None, etag })
    }

    /// What is written: a resource, or a table that has no id yet.
    pub fn target(&self) -> Target {
        match self {
            Self::SetTable { subnet, .. } | Self::SetNat { subnet, .. } => Target::from(&subnet.0),
            Self::SetRecords { zone, .. } => Target::from(&zone.0),
            Self::CreateTable { table, .. } | Self::SetRoutes { table, .. } => table.target(),
            Self::NameTable { table, .. } => Target::from(&table.0),
            Self::Delete { id, .. } | Self::CreateLink { id, .. } => Target::from(id),
        }
    }

    /// Everything that the step writes, attaches, detaches or builds in. A hold on any of these
    /// stops it.
    pub fn touches(&self) -> Vec<Target> {
        let others = match self {
            Self::SetTable { before, after, .. } => {
                [before.as_deref().map(Target::from), after.as_ref().map(TableRef::target)]
            }
            Self::SetNat { before, after, .. } => {
                [before, after].map(|nat| nat.as_deref().map(Target::from))
            }
            Self::CreateTable { network, .. } | Self::CreateLink { network, .. } => {
                [Some(Target::from(&network.0)), None]
            }
            Self::SetRoutes { .. }
            | Self::SetRecords { .. }
            | Self::NameTable { .. }
            | Self::Delete { .. } => [None, None],
        };
        std::iter::once(self.target()).chain(others.into_iter().flatten()).collect()
    }

    /// The cap that it counts against.
    pub fn limit(&self) -> Option<Limit> {
        match self {
            Self::Delete { .. } => Some(Limit::Deletes),
            Self::SetTable { .. } | Self::SetNat { .. } => Some(Limit::Changes),
            Self::CreateTable { .. } | Self::SetRoutes { .. } | Self::NameTable { .. } => None,
            Self::SetRecords { .. } | Self::CreateLink { .. } => None,
        }
    }

    pub fn is_delete(&self) -> bool {
        self.limit() == Some(Limit::Deletes)
    }

    /// Whether the cloud takes several calls for it.
    pub fn is_many_calls(&self) -> bool {
        matches!(self, Self::SetRoutes { table, changes }
            if changes.len() > 1 && table.id().is_none_or(|id| id.provider() == Provider::Aws))
    }

    /// Whether it makes only some of the route changes that `whole` does.
    pub fn is_less_than(&self, whole: &Step) -> bool {
        matches!((self, whole), (Self::SetRoutes { changes, .. }, Self::SetRoutes { changes: all, .. })
            if changes.len() < all.len())
    }

    /// The table that it gives a subnet.
    pub fn attaches(&self) -> Option<&TableRef> {
        if let Self::SetTable { after, .. } = self { after.as_ref() } else { None }
    }

    /// What it sets out to do, less the details that change from one plan to the next. The ledger
    /// files a denial under this.
    pub fn aim(&self) -> String {
        let keys = || self.touches().iter().map(Target::key).join(" ");
        match self {
            Self::SetTable { after: None, .. } => keys() + " release",
            Self::SetTable { .. } | Self::SetNat { .. } => keys(),
            Self::CreateTable { .. }
            | Self::SetRoutes { .. }
            | Self::NameTable { .. }
            | Self::SetRecords { .. }
            | Self::CreateLink { .. }
            | Self::Delete { .. } => self.target().key().to_owned(),
        }
    }

    /// Whether both are about one reference, whatever each does to it.
    pub fn overlaps(&self, other: &Step) -> bool {
        match (self, other) {
            _ if self.target() != other.target() => false,
            (Self::SetRoutes { changes, .. }, Self::SetRoutes { changes: others, .. }) => {
                changes.iter().any(|it| others.iter().any(|o| o.destination() == it.destination()))
            }
            (
                Self::SetRecords { before, after, .. },
                Self::SetRecords { before: b, after: a, .. },
            ) => before.iter().chain(after).any(|it| b.iter().chain(a).any(|o| o.same_key(it))),
            // A zone's deletion has the same target as its records have.
            (Self::SetRecords { .. }, _) | (_, Self::SetRecords { .. }) => false,
            _ => true,
        }
    }

    /// Gives a new table the id that the cloud chose.
    pub fn rename(&mut self, new: &TableRef, id: &TableId) {
        match self {
            Self::SetTable { after: Some(table), .. }
            | Self::SetRoutes { table, .. }
            | Self::CreateTable { table, .. } => {
                if table == new {
                    *table = id.into();
                }
            }
            Self::SetTable { after: None, .. } | Self::NameTable { .. } | Self::Delete { .. } => {}
            Self::SetNat { .. } | Self::SetRecords { .. } | Self::CreateLink { .. } => {}
        }
    }

    /// Whether this step does nothing that `approved` would not have done. ETags and association
    /// ids are left out: they change without the resource changing.
    pub fn is_within(&self, approved: &Step) -> bool {
        match self {
            Self::SetTable { subnet, before, after, .. } => matches!(approved,
                Self::SetTable { subnet: s, before: b, after: a, .. }
                    if (subnet, before, after) == (s, b, a)),
            Self::CreateTable { table, network, routes, .. } => matches!(approved,
                Self::CreateTable { table: t, network: n, routes: all, .. }
                    if (table, network) == (t, n) && routes.iter().all(|r| all.contains(r))),
            Self::SetRoutes { table, changes } => matches!(approved,
                Self::SetRoutes { table: t, changes: all }
                    if table == t && changes.iter().all(|change| all.contains(change))),
            Self::SetRecords { zone, before, after } => matches!(approved,
                Self::SetRecords { zone: z, before: all, after: a }
                    if (zone, after) == (z, a) && before.iter().all(|record| all.contains(record))),
            Self::NameTable { .. } | Self::SetNat { .. } | Self::CreateLink { .. } => {
                self == approved
            }
            Self::Delete { id, uid, .. } => {
                matches!(approved, Self::Delete { id: i, uid: u, .. } if (id, uid) == (i, u))
            }
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SetTable { subnet, before, after, .. } => {
                let none = if subnet.provider() == Provider::Aws { "(main)" } else { "(none)" };
                let before = before.as_ref().map_or(none, |table| table.name());
                let after = after.as_ref().map_or(none.to_owned(), |table| format!("{table:#}"));
                write!(f, "route table of {subnet:#}: {before} -> {after}")
            }
            Self::CreateTable { table, routes, .. } if routes.is_empty() => {
                write!(f, "create route table {table:#}")
            }
            Self::CreateTable { table, routes, .. } => {
                let routes = text::count(routes.len(), "route");
                write!(f, "create route table {table:#} with {routes}")
            }
            Self::SetRoutes { table, changes } => {
                write!(f, "routes of {table:#}: {}", text::list(changes))
            }
            Self::NameTable { table, name } => {
                write!(f, "tag {table:#} with netmend-route-table={name}")
            }
            Self::Delete { kind, id, .. } => write!(f, "delete {kind} {id:#}"),
            Self::SetNat { subnet, before, after } => {
                let [before, after] =
                    [before, after].map(|nat| nat.as_ref().map_or("(none)", |it| it.name()));
                write!(f, "NAT gateway of {subnet:#}: {before} -> {after}")
            }
            Self::SetRecords { zone, before, after } => {
                let removed = before.iter().map(|record| format!("remove {record}"));
                let added = after.iter().map(|record| format!("add {record}"));
                write!(f, "records of {zone:#}: {}", text::list(removed.chain(added)))
            }
            Self::CreateLink { id, network, .. } => {
                write!(f, "create zone link {id:#} to {network:#}")
            }
        }
    }
}
