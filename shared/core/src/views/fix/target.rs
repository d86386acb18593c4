//! What a person means by a target.

use itertools::Itertools;

use crate::facts::{FindError, Located};
use crate::id::{Meaning, ResourceId, Target};
use crate::model::Kind;
use crate::snapshot::Snapshot;
use crate::text;
use crate::views::audit::{Audit, Entry};
use crate::views::clusters::FoundCluster;

#[derive(Debug, thiserror::Error)]
pub enum FixError {
    #[error(transparent)]
    NotFound(#[from] FindError),
    #[error("{typed:?} is not in a network that --network names")]
    Elsewhere { typed: String },
    #[error("--delete deletes only what is named: give a resource, a network or cluster/NAME")]
    NothingNamed,
    #[error("{} clusters are called {name:?}; give the id of a network instead: {}", .count, text::list(.networks))]
    SeveralClusters { name: String, count: usize, networks: Vec<ResourceId> },
}

pub enum Aimed<'t> {
    Resource(Located),
    /// With the clusters that are in it.
    Network(Located, Vec<&'t FoundCluster>),
    /// With its index in the audit's list.
    Cluster(usize, &'t FoundCluster),
}

impl<'t> Aimed<'t> {
    pub fn find(snapshot: &Snapshot, audit: &'t Audit, typed: &str) -> Result<Self, FixError> {
        let target = Target::parse(typed);
        let called = |name: &str| {
            let is_it = |(_, it): &(_, &FoundCluster)| it.name.eq_ignore_ascii_case(name.trim());
            audit.clusters.iter().enumerate().filter(is_it).collect_vec()
        };
        let is_left_out = |Located { scope, kind, resource }: &Located| {
            let network = snapshot.resources(scope).find(*kind, resource).and_then(|it| it.network);
            audit
                .only
                .as_ref()
                .is_some_and(|only| !only.contains(network.map_or(resource, |it| &it.0)))
        };
        let is_wanted = |kind: Kind| kind.spec().takes_holds() && kind != Kind::Group;
        let (name, error) = if let Meaning::Cluster(name) = target.meaning() {
            (&**name, None)
        } else {
            match snapshot.find_or_subnet(typed, is_wanted) {
                Ok(found) if found.kind == Kind::Cluster => {
                    let mut all = called(found.resource.name());
                    all.retain(|(_, it)| it.scope == found.scope);
                    let elsewhere = Err(FixError::Elsewhere { typed: typed.to_owned() });
                    return Self::only(found.resource.name(), &all).unwrap_or(elsewhere);
                }
                Ok(found) if is_left_out(&found) => {
                    return Err(FixError::Elsewhere { typed: typed.to_owned() });
                }
                Ok(found) if found.kind == Kind::Network => {
                    let clusters =
                        audit.clusters.iter().filter(|it| it.networks.contains(&found.resource));
                    return Ok(Self::Network(found.clone(), clusters.collect()));
                }
                Ok(found) => return Ok(Self::Resource(found)),
                Err(error @ FindError::Ambiguous { .. }) => return Err(error.into()),
                Err(error) => (typed, Some(error)),
            }
        };
        Self::only(name, &called(name)).unwrap_or_else(|| {
            let hint =
                text::name_suggestion(name, audit.clusters.iter().map(|it| it.name.as_str()));
            Err(error.unwrap_or(FindError::NotFound { typed: typed.to_owned(), hint }).into())
        })
    }

    fn only(name: &str, all: &[(usize, &'t FoundCluster)]) -> Option<Result<Self, FixError>> {
        Some(match *all {
            [] => return None,
            [(index, cluster)] => Ok(Self::Cluster(index, cluster)),
            _ => {
                let networks = all.iter().flat_map(|(_, it)| &it.networks).cloned().collect();
                Err(FixError::SeveralClusters { name: name.to_owned(), count: all.len(), networks })
            }
        })
    }

    /// Whether a finding about this resource of this network is the target's.
    pub fn includes(
        &self,
        audit: &Audit,
        id: Option<&ResourceId>,
        network: Option<&ResourceId>,
    ) -> bool {
        match self {
            Self::Resource(Located { resource, .. }) => id == Some(resource),
            Self::Network(Located { resource, .. }, _) => network == Some(resource),
            Self::Cluster(_, found) => {
                network.is_some_and(|it| found.networks.contains(it))
                    && id
                        .is_none_or(|id| !audit.residents.contains_key(id) || self.names(audit, id))
            }
        }
    }

    pub fn covers(&self, audit: &Audit, Entry { finding, cluster, repair, .. }: &Entry) -> bool {
        let is_included = self.includes(audit, finding.resource.id(), finding.network.as_deref());
        match self {
            Self::Resource(Located { resource, .. }) => {
                is_included || repair.iter().any(|it| it.about.contains(resource))
            }
            Self::Network(..) => is_included,
            Self::Cluster(index, found) => {
                let mut served = repair.iter().flat_map(|it| &it.clusters);
                cluster.map_or(is_included, |it| it == *index)
                    || served.any(|it| it.eq_ignore_ascii_case(&found.name))
            }
        }
    }

    /// Whether a subnet that the target covers counts as named. A cluster names only those of its nodes.
    pub fn names(&self, audit: &Audit, subnet: &ResourceId) -> bool {
        let Self::Cluster(_, found) = self else { return true };
        let mut here = audit.residents.get(subnet).into_iter().flatten();
        here.any(|it| it.eq_ignore_ascii_case(&found.name))
    }
}
