//! An account's clusters, each with its state.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::Audit;
use crate::facts::{ClusterState, Facts, Known};
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::model::{Interface, Kind, Nat, Resource, Resources, Table, Zone};
use crate::owner::{self, Tool};
use crate::report::evidence::{Blocker, Life, Unknown};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Liveness {
    Alive,
    Leaving,
    Dormant,
    Gone,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FoundCluster {
    pub name: String,
    pub tool: Tool,
    pub scope: Scope,
    pub networks: BTreeSet<ResourceId>,
    pub state: Liveness,
    /// The evidence for its state. If it is gone, also what would block its teardown.
    pub message: String,
    /// What it wastes: all that it left if it is gone, and otherwise what of it is idle.
    pub monthly_usd: f64,
    /// What else may be using what it left.
    #[serde(skip)]
    pub blockers: Vec<Blocker>,
    #[serde(skip)]
    life: Life,
}

/// A cluster is a name within a scope.
type Name = (Scope, String);

/// Where each of an account's clusters is in the audit's list.
#[derive(Default)]
pub struct Census(BTreeMap<Name, usize>);

/// What has been seen of a cluster that is known by its tags.
struct Sighting<'a> {
    name: &'a str,
    tool: Tool,
    networks: BTreeSet<(Scope, NetworkId)>,
    /// Why not all its networks are known.
    unread: Option<Unknown>,
}

fn name_in(facts: &Facts<'_>, scope: &Scope, cluster: &str) -> Name {
    let first = facts.view.aliases(scope, cluster).first().copied().unwrap_or(cluster);
    (scope.clone(), first.to_lowercase())
}

/// A Route 53 zone is in no region, so it goes with a cluster where its first VPC is.
fn home_of<'s>(scope: &'s Scope, networks: &'s [(Scope, NetworkId)]) -> &'s Scope {
    let mut regions = networks.iter().map(|(scope, _)| scope);
    regions.find(|it| scope.is_route53() && it.account == scope.account).unwrap_or(scope)
}

impl Census {
    pub fn find(
        &self,
        facts: &Facts<'_>,
        cluster: &str,
        scope: &Scope,
        networks: &[(Scope, NetworkId)],
    ) -> Option<usize> {
        self.0.get(&name_in(facts, home_of(scope, networks), cluster)).copied()
    }
}

impl Audit {
    pub(super) fn find_clusters<'a>(
        &mut self,
        facts: &Facts<'a>,
        scopes: &[(&Scope, &'a Resources)],
    ) -> Census {
        let (mut census, mut tagged) = (Census::default(), BTreeMap::new());
        for &(scope, seen) in scopes {
            for aks in &seen.clusters {
                let judged = judge(ClusterState::of_managed(aks));
                let networks = aks.node_subnets.iter().filter_map(|id| id.top_level()).collect();
                census.0.insert(name_in(facts, scope, aks.id.name()), self.clusters.len());
                let name = (scope.clone(), aks.id.name());
                self.clusters.push(FoundCluster::new(name, Tool::Aks, networks, judged));
            }
            for (kind, resource) in seen.iter() {
                sight(facts, (scope, seen), kind, resource, &mut tagged);
            }
        }
        tagged.retain(|name, _| !census.0.contains_key(name));
        for (name, sighting) in tagged {
            let scope = &name.0;
            let judged = state_of(facts, scope, &sighting)
                .unwrap_or_else(|why| (Liveness::Unknown, Life::Unread { why }));
            let networks = sighting.networks.iter().map(|(_, id)| id.0.clone()).collect();
            let mut cluster =
                FoundCluster::new((scope.clone(), sighting.name), sighting.tool, networks, judged);
            if cluster.state == Liveness::Gone {
                let occupants = |(scope, id): &(_, _)| facts.occupants(sighting.name, scope, id);
                cluster.block(sighting.networks.iter().flat_map(occupants));
            }
            census.0.insert(name, self.clusters.len());
            self.clusters.push(cluster);
        }
        census
    }
}

impl FoundCluster {
    fn new(
        (scope, name): (Scope, &str),
        tool: Tool,
        networks: BTreeSet<ResourceId>,
        (state, life): (Liveness, Life),
    ) -> Self {
        let (name, message) = (name.to_owned(), life.to_string());
        Self {
            name,
            tool,
            scope,
            networks,
            state,
            message,
            monthly_usd: 0.0,
            blockers: Vec::new(),
            life,
        }
    }

    pub(super) fn block(&mut self, blockers: impl IntoIterator<Item = Blocker>) {
        for blocker in blockers {
            if !self.blockers.contains(&blocker) {
                self.blockers.push(blocker);
            }
        }
        if !self.blockers.is_empty() {
            self.message = format!("{} {}", self.life, Blocker::sentences(&self.blockers));
        }
    }
}

/// Notes each cluster that a resource speaks of.
fn sight<'a>(
    facts: &Facts<'a>,
    (scope, seen): (&Scope, &'a Resources),
    kind: Kind,
    resource: Resource<'a>,
    tagged: &mut BTreeMap<Name, Sighting<'a>>,
) {
    let by_tag = owner::owner_tags(resource.tags).map(|tag| (tag.cluster, tag.maker()));
    let mut clusters = by_tag.collect_vec();
    if scope.provider() == Provider::Aws {
        let eks = seen.get::<Interface>(resource.id).and_then(|it| it.control_plane_of.as_deref());
        let members = owner::memberships(resource.tags).chain(eks);
        clusters.extend(members.map(|cluster| (cluster, Tool::Kubernetes)));
    } else if kind == Kind::Group {
        clusters.extend(facts.tie(scope, resource).map(|tie| (tie.cluster, tie.tool)));
    }
    if clusters.is_empty() || seen.get::<Zone>(resource.id).is_some_and(|zone| zone.public) {
        return;
    }
    let found = facts.networks_of(scope, kind, resource);
    let mut networks = found.clone().unwrap_or_default();
    // On Azure, tables and gateways are in no network but serve some.
    let table = seen.get::<Table>(resource.id).into_iter().flat_map(Table::associated);
    let nat = seen.get::<Nat>(resource.id).into_iter().flat_map(|nat| &nat.users);
    let served = table.chain(nat).filter_map(ResourceId::top_level);
    networks.extend(served.map(|id| (scope.clone(), NetworkId(id))));
    for (name, tool) in clusters {
        let key = name_in(facts, home_of(scope, &networks), name);
        let new = || Sighting { name, tool, networks: BTreeSet::new(), unread: None };
        let sighting = tagged.entry(key).or_insert_with(new);
        if tool < sighting.tool {
            (sighting.name, sighting.tool) = (name, tool);
        }
        sighting.networks.extend(networks.iter().cloned());
        sighting.unread = sighting.unread.take().or(found.clone().err());
    }
}

fn judge(state: ClusterState) -> (Liveness, Life) {
    match state {
        ClusterState::Alive(sign) => (Liveness::Alive, Life::Alive { sign }),
        ClusterState::Leaving(_) => (Liveness::Leaving, Life::Leaving),
        ClusterState::Dormant => (Liveness::Dormant, Life::Hibernates),
        ClusterState::Gone => (Liveness::Gone, Life::Gone),
    }
}

fn state_of(facts: &Facts<'_>, scope: &Scope, seen: &Sighting<'_>) -> Known<(Liveness, Life)> {
    let networks = seen.networks.iter().cloned().collect_vec();
    let state = facts.state_of(seen.name, scope, &networks)?;
    if state != ClusterState::Gone {
        return Ok(judge(state));
    }
    seen.unread.clone().map_or(Ok(()), Err)?;
    let scopes = facts.reach(scope, &networks);
    let names = scopes.iter().flat_map(|scope| facts.view.aliases(scope, seen.name)).collect();
    Ok(match facts.waker_in(&scopes, &names, &networks) {
        Ok(Some((_, group))) => (Liveness::Dormant, Life::Scales { group: group.id.clone() }),
        Ok(None) => (Liveness::Gone, Life::Gone),
        Err(_) => (Liveness::Gone, Life::GoneUnlessScaled),
    })
}
