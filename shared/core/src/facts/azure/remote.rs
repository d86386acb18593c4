//! Finding the clusters that `netmend-clusters` names and that have their nodes in another VNet.

use itertools::Itertools;

use super::recall::Recalled;
use super::vnet::networks_on;
use super::{Source, Vnet};
use crate::facts::index::Relation;
use crate::facts::{Known, all};
use crate::id::{NetworkId, ResourceId, Scope};
use crate::model::{Cluster, Network, Table};

impl<'a> Vnet<'a, '_> {
    pub fn remote_sources(&self, local: &[Source<'a>]) -> Known<Vec<Source<'a>>> {
        let known = &self.facts.memory.of(&self.network.id).served.clusters;
        let elsewhere = || known.iter().filter(|(_, known)| known.home.is_some());
        let recalled = all(elsewhere().map(|(id, known)| self.recall(id, known)))?;
        let mut sources = Vec::new();
        for ((_, known), recalled) in elsewhere().zip(recalled) {
            match (recalled, &known.home) {
                (Some(Recalled::Aks(cluster)), _) => sources.push(Source::aks(self, cluster)?),
                (Some(Recalled::Tagged(table)), Some(home)) => {
                    sources.extend(self.tagged_in(&known.name, table, home)?)
                }
                (Some(Recalled::Tagged(_)), None) | (None, _) => {}
            }
        }
        for word in self.sought() {
            let mut found = local.iter().chain(&sources);
            if !found.any(|source| source.home.is_some() && source.answers_to(word)) {
                sources.extend(self.find(word)?);
            }
        }
        self.add_the_gone(elsewhere(), &mut sources);
        for source in &mut sources {
            source.served &= !self.settings.clusters.is_empty();
        }
        Ok(sources)
    }

    fn tagged_in(
        &self,
        name: &str,
        table: &'a Table,
        home: &ResourceId,
    ) -> Known<Option<Source<'a>>> {
        let home = self.facts.view.get::<Network>(self.scope(), home)?;
        home.map(|home| Source::tagged(self, (name, vec![table]), home)).transpose()
    }

    /// Looks near first: in this subscription and its peers', and only then in all the others.
    fn find(&self, word: &str) -> Known<Vec<Source<'a>>> {
        let (policy, peerings) = (self.facts.policy, &self.network.peerings);
        let peers = peerings.iter().filter_map(|peering| peering.remote.azure_scope());
        let near = peers.chain([self.scope().clone()]).filter(|it| policy.covers(it));
        let near = near.unique().collect_vec();
        let far =
            policy.subscriptions().map(Scope::azure).filter(|it| !near.contains(it)).collect();

        for scopes in [near, far] {
            all(scopes.iter().map(|scope| self.facts.search(scope)))?;
            let found = all(scopes.iter().flat_map(|scope| self.find_in(scope, word)))?;
            let found = found.into_iter().filter(|it| it.answers_to(word));
            let mut found = found.unique_by(|it| it.id.clone()).collect_vec();
            // Names repeat across resource groups. One that can be reached is the one that was meant.
            let is_peer = |source: &Source<'_>| {
                source.home.is_some_and(|home| peerings.iter().any(|it| it.remote == home.id))
            };
            if found.iter().any(is_peer) {
                found.retain(is_peer);
            }
            if !found.is_empty() {
                return Ok(found);
            }
        }
        Ok(Vec::new())
    }

    fn find_in(&self, scope: &Scope, word: &str) -> Vec<Known<Source<'a>>> {
        let relation = Relation::cluster(ResourceId::parse(word).name());
        let mut clusters = self.facts.view.related::<Cluster>(scope, relation.clone());
        clusters.retain(|cluster| cluster.id.name().eq_ignore_ascii_case(word));
        let tables = self.facts.view.related::<Table>(scope, relation).into_iter();
        let by_table = tables.filter_map(|table| self.behind(scope, table).transpose());
        clusters.into_iter().map(|it| Source::aks(self, it)).chain(by_table).collect()
    }

    /// The cluster that writes to a table in another VNet. Somebody may have brought it to AKS.
    fn behind(&self, scope: &Scope, table: &'a Table) -> Known<Option<Source<'a>>> {
        let home = networks_on(table).find(|id| *id != self.network.id.0);
        let Some((name, home)) = self.cluster_of(table).zip(home) else { return Ok(None) };
        let managed = self.facts.view.seen_clusters_in(scope, &NetworkId(home.clone()));
        let managed = all(managed.into_iter().map(|cluster| Source::aks(self, cluster)))?;
        match managed.into_iter().find(|source| source.uses(&table.id)) {
            Some(source) => Ok(Some(source)),
            None => self.tagged_in(&name, table, &home),
        }
    }
}
