//! The clusters that a VNet's subnets may have to reach.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use crate::facts::azure::{Routing, Source};
use crate::facts::{Facts, Known};
use crate::id::{NetworkId, ResourceId, Scope};
use crate::model::{AppGateway, Network, tag};
use crate::path::Pods;
use crate::tags::Settings;

/// The ingress controller for Application Gateway puts its cluster's id here.
const INGRESS_TAG: &str = "ingress-for-aks-cluster-id";

/// The clusters that are staying, in each VNet of a subscription and in each of their peers.
pub struct Living<'a>(BTreeMap<&'a NetworkId, Known<Vec<Source<'a>>>>);

impl<'a> Living<'a> {
    pub fn new(facts: &Facts<'a>, scope: &Scope) -> Self {
        let with_peers = facts.view.found::<Network>(scope).iter().flat_map(|network| {
            network.peerings.iter().map(|peering| &peering.remote).chain([&network.id])
        });
        Self(with_peers.unique().map(|id| (id, living_in(facts, scope, id))).collect())
    }

    pub fn of(&self, id: &NetworkId) -> Option<&Known<Vec<Source<'a>>>> {
        self.0.get(id)
    }

    /// Each by its name in lower case, by its id, and by the id of its add-on's gateway.
    pub fn index(&self) -> Index<'_, 'a> {
        let each = self.0.values().flatten().flatten().flat_map(|source| {
            let ids = source.cluster.into_iter().flat_map(|it| it.gateway.iter().chain([&it.id.0]));
            ids.cloned().chain([ResourceId::new(&source.name)]).map(move |id| (id, source))
        });
        each.into_group_map()
    }
}

pub type Index<'v, 'a> = HashMap<ResourceId, Vec<&'v Source<'a>>>;

fn living_in<'a>(facts: &Facts<'a>, scope: &Scope, id: &NetworkId) -> Known<Vec<Source<'a>>> {
    let mut sources = Vec::new();
    for source in facts.sources_in(scope, id)? {
        // A dead cluster's table still has its routes, and nobody misses its pods.
        let is_dead =
            source.state_by_tags(facts).transpose()?.is_some_and(|it| it.sign().is_none());
        if !matches!(source.routing, Routing::Leaving | Routing::Gone) && !is_dead {
            sources.push(source);
        }
    }
    Ok(sources)
}

/// The pods of a cluster that runs, and that routes them.
pub fn routed_pods<'a>(source: &Source<'a>) -> Option<Pods<'a>> {
    Pods::on_azure(source)
        .filter(|it| source.needs_routes() && !it.aks.is_some_and(|it| it.stopped))
}

pub struct Vicinity<'v, 'a> {
    pub settings: Settings,
    pub local: &'v [Source<'a>],
    /// Those in its peers, and wherever else its tags point.
    remote: Vec<&'v Source<'a>>,
    index: &'v Index<'v, 'a>,
}

impl<'v, 'a> Vicinity<'v, 'a> {
    pub fn new(
        (living, index): (&'v Living<'a>, &'v Index<'v, 'a>),
        network: &Network,
        local: &'v [Source<'a>],
        settings: Settings,
    ) -> Self {
        let peers = network.peerings.iter().filter_map(|peering| living.of(&peering.remote));
        let mut remote = peers.flatten().flatten().collect_vec();
        // The tag outlasts a peering that has been deleted.
        for word in &settings.clusters {
            if !local.iter().chain(remote.iter().copied()).any(|source| source.answers_to(word)) {
                remote.extend(index.get(&ResourceId::new(word)).into_iter().flatten());
            }
        }
        Self { settings, local, remote, index }
    }

    pub fn all(&self) -> impl Iterator<Item = &'v Source<'a>> {
        self.local.iter().chain(self.remote.iter().copied())
    }

    /// Those that these words of a tag stand for.
    pub fn called(&self, words: &[String]) -> Vec<&'v Source<'a>> {
        self.all().filter(|source| words.iter().any(|word| source.answers_to(word))).collect()
    }

    /// The clusters that a subnet is for, when nothing else says.
    pub fn served(&self) -> Vec<&'v Source<'a>> {
        match &self.settings.clusters[..] {
            [] => self.local.iter().collect(),
            words => self.called(words),
        }
    }

    /// The clusters that Azure records as a gateway's.
    pub fn behind(&self, gateway: &AppGateway) -> Vec<&'v Source<'a>> {
        let tagged = tag(&gateway.tags, INGRESS_TAG).map(|it| ResourceId::new(it.trim()));
        let found = [&gateway.id].into_iter().chain(&tagged).filter_map(|id| self.index.get(id));
        found.flatten().copied().unique_by(|it| &it.id).collect()
    }
}
