//! Every cluster that an account shows, for a person who has not named one.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::base::Facts;
use super::census::{ClusterState, Identity, Look};
use super::graph::Item;
use super::proof::if_allowed;
use super::view::Known;
use crate::id::{NetworkId, Provider, Scope};
use crate::model::{Cluster, Interface, Kind, NO_TAGS};
use crate::owner::{self, Tool};
use crate::report::evidence::Unknown;

/// One cluster, as its resources show it.
pub struct Sighting<'i> {
    pub cluster: Identity<'i>,
    pub tool: Tool,
    pub scope: Scope,
    pub state: Known<ClusterState>,
    /// Proof that it is gone, which the role may not read.
    pub unproven: Option<Unknown>,
}

/// A scope, the first of a cluster's names in lower case, and on AWS its VPC.
type Key = (Scope, String, Option<NetworkId>);

/// An account's clusters: those of AKS first, and then by name.
#[derive(Default)]
pub struct Roster<'i> {
    pub clusters: Vec<Sighting<'i>>,
    indexes: BTreeMap<Key, usize>,
}

struct Seen<'i> {
    name: &'i str,
    tool: Tool,
    networks: Known<BTreeSet<(Scope, NetworkId)>>,
}

impl Roster<'_> {
    /// Where in the list the cluster of this name is that a resource goes with.
    pub fn find(&self, facts: &Facts<'_>, item: Item<'_>, name: &str) -> Option<usize> {
        let keys = facts.keys(item.scope, name, &facts.networks_of(item).unwrap_or_default());
        let is_gone = |it: &Sighting<'_>| it.state.as_ref().is_ok_and(ClusterState::is_gone);
        let key = nearest(&self.indexes, &keys, |at| self.clusters.get(*at).is_some_and(is_gone));
        self.indexes.get(&key?).copied()
    }
}

/// The first of these keys that is known. Failing that, any of its name, and one that lives before one that is gone.
fn nearest<T>(known: &BTreeMap<Key, T>, keys: &[Key], is_gone: impl Fn(&T) -> bool) -> Option<Key> {
    let (scope, name, _) = keys.first()?;
    let namesakes = known
        .range((scope.clone(), name.clone(), None)..)
        .take_while(|(key, _)| (&key.0, &key.1) == (scope, name));
    let exact = keys.iter().find(|key| known.contains_key(key));
    exact.or_else(|| namesakes.min_by_key(|(_, it)| is_gone(it)).map(|(key, _)| key)).cloned()
}

impl Facts<'_> {
    pub fn roster<'i>(&'i self, scopes: &[&'i Scope]) -> Roster<'i> {
        let (mut roster, mut tagged) = (Roster::default(), BTreeMap::<Key, Seen<'i>>::new());
        // What is in no VPC joins a cluster that is in one, so it comes last.
        let items = scopes.iter().flat_map(|scope| self.items(scope));
        for item in
            items.sorted_by_key(|it| it.resource.network.is_none() && it.kind != Kind::Network)
        {
            let aks = self.view.seen(item.scope).get::<Cluster>(item.resource.id);
            let names = aks.map_or_else(
                || self.clusters_named_by(item),
                |aks| vec![(aks.id.name(), Tool::Aks)],
            );
            if names.is_empty() {
                continue;
            }
            let found = self.networks_of(item);
            for (name, tool) in names {
                let keys = self.keys(item.scope, name, found.as_deref().unwrap_or_default());
                let is_placed = item.kind != Kind::Zone && keys.iter().any(|key| key.2.is_some());
                let key = nearest(&tagged, &keys, |_| false).filter(|_| !is_placed);
                let Some(key) = key.or(keys.into_iter().next()) else { continue };
                if let Some(aks) = aks {
                    let networks = found.clone().unwrap_or_default();
                    let cluster = self.identify(item.scope, name, item.resource.tags, networks);
                    let (scope, state) = (key.0.clone(), Ok(ClusterState::of_managed(aks)));
                    roster.indexes.insert(key, roster.clusters.len());
                    roster.clusters.push(Sighting { cluster, tool, scope, state, unproven: None });
                    continue;
                }
                let seen =
                    tagged.entry(key).or_insert(Seen { name, tool, networks: Ok(BTreeSet::new()) });
                if tool < seen.tool {
                    (seen.name, seen.tool) = (name, tool);
                }
                match (&mut seen.networks, &found) {
                    (Ok(networks), Ok(found)) => networks.extend(found.iter().cloned()),
                    (networks, Err(why)) => *networks = Err(why.clone()),
                    (Err(_), Ok(_)) => {}
                }
            }
        }
        tagged.retain(|key, _| !roster.indexes.contains_key(key));
        for (key, Seen { name, tool, networks }) in tagged {
            let scope = key.0.clone();
            let own = key.2.clone().map(|vpc| (scope.clone(), vpc));
            let known = networks.iter().flatten().cloned().chain(own);
            let cluster = self.identify(&scope, name, &NO_TAGS, known.unique().collect());
            // A cluster whose networks are not all known may run in one of them.
            let mut unproven = None;
            let state = self.state_of(&cluster, Look::Waking).and_then(|state| {
                if state.is_gone() {
                    let proof = if_allowed(self.prove_gone(&cluster));
                    unproven = networks.and(self.need_endpoints(&cluster)).and(proof)?;
                }
                Ok(state)
            });
            roster.indexes.insert(key, roster.clusters.len());
            roster.clusters.push(Sighting { cluster, tool, scope, state, unproven });
        }
        roster
    }

    /// Each cluster that a resource speaks of.
    fn clusters_named_by<'i>(&'i self, item: Item<'i>) -> Vec<(&'i str, Tool)> {
        let (Item { scope, kind, resource }, seen) = (item, self.view.seen(item.scope));
        let mut clusters =
            owner::owner_tags(resource.tags).map(|tag| (tag.cluster, tag.maker())).collect_vec();
        if scope.provider() == Provider::Aws {
            let eks =
                seen.get::<Interface>(resource.id).and_then(|it| it.control_plane_of.as_deref());
            let members = owner::memberships(resource.tags).chain(eks);
            clusters.extend(members.map(|cluster| (cluster, Tool::Kubernetes)));
        } else if kind == Kind::Group {
            clusters.extend(self.own_tie(item).ok().flatten().map(|tie| (tie.cluster, tie.tool)));
        }
        clusters.retain(|_| !self.is_public_zone(item));
        clusters
    }

    /// The clusters that a resource may go with. A Route 53 zone is in no region, so it goes with one
    /// in a VPC of its account.
    fn keys(&self, scope: &Scope, name: &str, networks: &[(Scope, NetworkId)]) -> Vec<Key> {
        let key = |scope: &Scope, vpc: Option<&NetworkId>| {
            let first = self.view.aliases(scope, name).first().copied().unwrap_or(name);
            (scope.clone(), first.to_lowercase(), vpc.cloned())
        };
        let in_account = |(at, vpc): &(Scope, NetworkId)| {
            let own = (at.account == scope.account).then(|| at.clone());
            Some(key(&own.or_else(|| self.view.borrower_of(&scope.account, at, vpc))?, Some(vpc)))
        };
        let vpcs = networks.iter().filter(|(it, _)| it.provider() == Provider::Aws);
        let keys = vpcs.filter_map(in_account).collect_vec();
        if keys.is_empty() { vec![key(scope, None)] } else { keys }
    }
}
