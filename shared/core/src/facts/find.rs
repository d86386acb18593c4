//! Finding what a person means by an id or a name.

use itertools::Itertools;
use serde::Serialize;

use super::view::View;
use crate::id::{ResourceId, Scope};
use crate::model::{Kind, Resource};
use crate::owner;
use crate::text;

/// A resource, and where it is.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Located {
    pub scope: Scope,
    pub kind: Kind,
    pub resource: ResourceId,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FindError {
    #[error("nothing that netmend reads has the id or name {typed:?}.{hint}")]
    NotFound { typed: String, hint: String },
    #[error("{typed:?} is the name of several resources; give an id: {}", text::list(.ids))]
    Ambiguous { typed: String, ids: Vec<ResourceId> },
    #[error("{typed:?} was not found, but not everything could be read: {cause}")]
    Incomplete { typed: String, cause: String },
}

impl<'a> View<'a> {
    /// Finds a resource by id in any letter case, by ARN, as `VNET/SUBNET`, or by a name that only it
    /// has among the kinds that are `wanted`.
    pub fn find(&self, typed: &str, wanted: impl Fn(Kind) -> bool) -> Result<Located, FindError> {
        let id = ResourceId::parse(typed);
        let within = |scope| self.seen(scope).iter().map(move |(kind, it)| (scope, kind, it));
        let all = || self.scopes().flat_map(within).filter(|(_, kind, _)| wanted(*kind));
        let is_it = |name: &str| ResourceId::new(name) == id;
        let has_name = |it: &Resource<'_>| {
            let in_network = it.network.map(|network| format!("{network:#}/{:#}", it.id));
            it.name.is_some_and(is_it)
                || (typed.contains('/') && in_network.is_some_and(|it| is_it(&it)))
        };
        let exact = all().find(|(.., it)| *it.id == id);
        let named = || all().filter(|(.., it)| has_name(it)).collect();
        let found = exact.map_or_else(named, |exact| vec![exact]);
        let typed = typed.trim().to_owned();
        match (&found[..], self.failure_in(None)) {
            (&[(scope, kind, it)], _) => {
                Ok(Located { scope: scope.clone(), kind, resource: it.id.clone() })
            }
            ([], Some(why)) => Err(FindError::Incomplete { typed, cause: why.cause() }),
            ([], None) => {
                let names = all().filter_map(|(.., it)| it.name).sorted().dedup();
                Err(FindError::NotFound { hint: text::name_suggestion(&typed, names), typed })
            }
            _ => Err(FindError::Ambiguous {
                typed,
                ids: found.iter().map(|(.., it)| it.id.clone()).collect(),
            }),
        }
    }

    /// The name of every AKS cluster, and of every cluster whose tag anything has.
    pub fn every_cluster_name(&self) -> impl Iterator<Item = &'a str> {
        self.scopes().flat_map(|scope| owner::cluster_names(self.seen(scope)))
    }
}
