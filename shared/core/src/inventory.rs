//! What has been read, and what could not be.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::guard::Guard;
use crate::id::{GroupId, NetworkId, Provider, ResourceId, Scope};
use crate::model::{Kind, Resources};
use crate::owner;

/// One read of a cloud, with all its pages.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Query {
    pub scope: Scope,
    pub kind: Kind,
    pub filter: Filter,
}

/// The planner uses these pairs only:
///
/// | Kind | AWS | Azure |
/// |---|---|---|
/// | `Network` | `All` `Id` | `All` `Id`, each with its subnets |
/// | `Subnet` | `All` `Id` `Network` | |
/// | `Table` | `All` `Id` `Network` | `All` `Id` `Group` |
/// | `Nat` | `All` `Id` `Network` | `All` `Id` |
/// | `Address` `Zone` | `All` `Id` | `All` `Id` |
/// | `ZoneContents` | `Id` | `Id` |
/// | `Machine` | `All` `Network` | `All` |
/// | `Interface` | `All` `Id` `Network` | |
/// | `Group` `Cluster` | | `All` `Id` |
/// | `Gateway` | | `All` `Id` |
/// | `ScalingGroup` | `All` | |
/// | `SecurityGroup` | `All` `Network` | |
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Filter {
    All,
    /// A resource that does not exist is an empty listing, not an error.
    Id(ResourceId),
    Network(NetworkId),
    Group(GroupId),
}

impl Query {
    pub fn new(scope: &Scope, kind: Kind, filter: Filter) -> Self {
        Self { scope: scope.clone(), kind, filter }
    }

    pub fn id(scope: &Scope, kind: Kind, id: &ResourceId) -> Self {
        Self::new(scope, kind, Filter::Id(id.clone()))
    }

    /// The narrowest read that would show a resource: its own, or that of its parent.
    pub fn showing(scope: &Scope, kind: Kind, id: &ResourceId) -> Self {
        let listed = kind.listed_as(scope);
        let parent = id.top_level().filter(|_| listed != kind);
        Self::id(scope, listed, parent.as_ref().unwrap_or(id))
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scope, kind, filter } = self;
        match filter {
            Filter::All => write!(f, "the {kind} list of {scope}"),
            Filter::Id(id) => write!(f, "{kind} {}", id.name()),
            Filter::Network(id) => write!(f, "the {kind} list of {}", id.name()),
            Filter::Group(id) => write!(f, "the {kind} list of {}", id.name()),
        }
    }
}

/// The answer to a [`Query`] whose every page arrived.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub resources: Resources,
    /// Items whose id could be read but whose body could not, with the cause.
    pub unreadable: BTreeMap<ResourceId, String>,
    /// For a [`Filter::Id`] query: the resource in the cloud's own form, saved before a deletion.
    pub definition: Option<serde_json::Value>,
}

impl From<Resources> for Listing {
    fn from(resources: Resources) -> Self {
        Self { resources, ..Self::default() }
    }
}

/// How a query ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Read {
    Complete,
    /// Complete but for these items.
    Partial(BTreeMap<ResourceId, String>),
    Failed(String),
}

/// Resources, with the reads that found them. A resource counts as absent only where a complete
/// read would have shown it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inventory {
    #[serde(with = "pairs")]
    pub reads: BTreeMap<Query, Read>,
    pub scopes: BTreeMap<Scope, Resources>,
}

impl Inventory {
    /// What people call an AWS resource, whose id says nothing. An ARM id has its name in it.
    pub fn name_of(&self, scope: &Scope, id: &ResourceId) -> Option<&str> {
        let seen = self.scopes.get(scope).filter(|_| scope.provider() == Provider::Aws)?;
        seen.find(Kind::in_scope(scope, id)?, id)?.name.filter(|name| !name.is_empty())
    }

    /// Whether an AKS cluster has this name, or anything has the tag of a cluster that does.
    pub fn has_cluster(&self, name: &str) -> bool {
        self.scopes.values().any(|seen| {
            let tagged = seen.iter().flat_map(|(_, it)| owner::memberships(it.tags));
            let mut names = seen.clusters.iter().map(|it| it.id.name()).chain(tagged);
            names.any(|it| it.eq_ignore_ascii_case(name.trim()))
        })
    }

    pub fn record(&mut self, query: Query, answer: Result<Listing, String>) {
        let read = match answer {
            Ok(Listing { resources, unreadable, .. }) => {
                self.scopes.entry(query.scope.clone()).or_default().merge(resources);
                if unreadable.is_empty() { Read::Complete } else { Read::Partial(unreadable) }
            }
            Err(_) if Guard::UnknownIsNotAbsent.is_off() => Read::Complete,
            Err(cause) => Read::Failed(cause),
        };
        self.reads.insert(query, read);
    }

    /// One read that failed, and why.
    pub fn first_failure(&self) -> Option<String> {
        let mut needed = self.reads.iter().filter(|(query, _)| !query.kind.is_optional());
        needed.find_map(|(query, read)| match read {
            Read::Complete => None,
            Read::Partial(unreadable) => {
                unreadable.iter().next().map(|(id, cause)| format!("{id}: {cause}"))
            }
            Read::Failed(cause) => Some(format!("{query}: {cause}")),
        })
    }

    pub fn merge(&mut self, newer: Inventory) {
        self.reads.extend(newer.reads);
        for (scope, resources) in newer.scopes {
            self.scopes.entry(scope).or_default().merge(resources);
        }
    }
}

/// JSON keys are strings, so the map of reads is stored as a list of pairs.
mod pairs {
    use super::{BTreeMap, Deserialize, Query, Read};

    type Reads = BTreeMap<Query, Read>;

    pub fn serialize<S: serde::Serializer>(reads: &Reads, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(reads)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Reads, D::Error> {
        Ok(Vec::deserialize(from)?.into_iter().collect())
    }
}
