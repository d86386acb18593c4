//! Finding what a person means by an id or a name.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;

use crate::id::{ResourceId, Scope};
use crate::model::{Kind, Resource};
use crate::snapshot::Snapshot;
use crate::text;

/// A resource, and where it is.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Place {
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

impl Snapshot {
    /// Finds a resource by id in any letter case, by ARN, as `VNET/SUBNET`, or by a name that only it has.
    pub fn find(&self, typed: &str) -> Result<Place, FindError> {
        let id = ResourceId::parse(typed);
        let (mut named, mut names) = (Vec::<Place>::new(), BTreeSet::new());
        for (scope, resources) in &self.inventory.scopes {
            for (kind, Resource { id: resource, name, .. }) in resources.named() {
                let place = || Place { scope: scope.clone(), kind, resource: resource.clone() };
                if *resource == id {
                    return Ok(place());
                }
                let is_it = |name: &str| ResourceId::new(name) == id;
                if name.is_some_and(is_it) || (typed.contains('/') && is_it(&resource.in_parent()))
                {
                    named.push(place());
                }
                names.extend(name);
            }
        }
        let typed = typed.trim().to_owned();
        let unread = self
            .failures
            .first()
            .map(|finding| finding.message.clone())
            .or_else(|| self.inventory.first_failure());
        match (named.len(), unread) {
            (1, _) => Ok(named.remove(0)),
            (0, Some(cause)) => Err(FindError::Incomplete { typed, cause }),
            (0, None) => {
                Err(FindError::NotFound { hint: text::name_suggestion(&typed, names), typed })
            }
            _ => Err(FindError::Ambiguous {
                typed,
                ids: named.into_iter().map(|place| place.resource).collect(),
            }),
        }
    }

    /// The subnet of an Application Gateway, which is all that netmend decides about one.
    pub(super) fn find_gateway(&self, typed: &str) -> Result<Option<Place>, FindError> {
        let id = ResourceId::parse(typed);
        let all = self
            .inventory
            .scopes
            .iter()
            .flat_map(|(scope, seen)| seen.gateways.iter().map(move |it| (scope, it)));
        let named = all.filter(|(_, it)| it.id == id || ResourceId::new(it.id.name()) == id);
        let found = named.at_most_one().map_err(|all| FindError::Ambiguous {
            typed: typed.trim().to_owned(),
            ids: all.map(|(_, it)| it.id.clone()).collect(),
        })?;
        Ok(found.and_then(|(scope, it)| {
            Some(Place { scope: scope.clone(), kind: Kind::Subnet, resource: it.subnet.clone()?.0 })
        }))
    }
}
