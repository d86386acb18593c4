//! Finding the clusters that have nodes in a VNet.
//!
//! Listing a subscription costs more as it grows. So an event first tries hints, the clusters in
//! the ledger and the owners of the tables that are attached, and searches only when they fall
//! short.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::vnet::owner_of;
use super::{Routing, Source, Vnet};
use crate::facts::index::Relation;
use crate::facts::pods::{Nodes, PodTest, hops_into, is_node_sized, ranges_of};
use crate::facts::{Facts, Known, all};
use crate::id::{ResourceId, Scope, SourceId, TableId};
use crate::ledger::KnownCluster;
use crate::model::{Cluster, Kind, Network, Table};
use crate::owner;
use crate::route::Route;
use crate::tags::Keyword;

impl Facts<'_> {
    /// Lists a subscription's clusters and tables, so that discovery no longer rests on hints.
    pub(super) fn search(&self, scope: &Scope) -> Known<()> {
        all([Kind::Cluster, Kind::Table].map(|kind| self.view.need_most(scope, kind))).map(drop)
    }
}

impl<'a> Vnet<'a, '_> {
    /// Makes sure that no cluster of this VNet is missed. One search serves all the VNets of a run.
    pub fn search(&self) -> Known<()> {
        let has_results = self.facts.searched
            && !self.facts.memory.of(&self.network.id).served.clusters.is_empty();
        if has_results { Ok(()) } else { self.facts.search(self.scope()) }
    }

    /// The clusters with nodes in the VNet, and those that had.
    pub fn local_sources(&self) -> Known<Vec<Source<'a>>> {
        let known = self.remembered();
        let here = || known.iter().filter(|(_, known)| known.home.is_none());
        let clusters = self.managed_clusters(&known)?;
        let mut sources = all(clusters.into_iter().map(|cluster| Source::aks(self, cluster)))?;

        let attached = self.attached_tables().filter(|table| !table.is_named_like_aks());
        let seen = self.facts.view.seen(self.scope());
        let hinted = attached.chain(here().filter_map(|(_, known)| known.table.as_ref()));
        let mut tables: Vec<_> = hinted.filter_map(|id| seen.get::<Table>(id)).collect();
        tables.retain(|table| !self.only_borrows(table));
        tables.extend(self.loose_tables(!sources.is_empty() || !tables.is_empty())?);
        // AKS copies a cluster's tags to its table, and a user may bring one that another tool made.
        tables.retain(|table| !sources.iter().any(|source| source.uses(&table.id)));

        let mut by_cluster = BTreeMap::<_, Vec<_>>::new();
        for table in tables.into_iter().unique_by(|table| &table.id) {
            let is_managed =
                |name: &String| sources.iter().any(|it| it.name.eq_ignore_ascii_case(name));
            if let Some(name) = self.cluster_of(table).filter(|name| !is_managed(name)) {
                by_cluster.entry(name).or_default().push(table);
            }
        }
        let has_rival = sources.len() + by_cluster.len() > 1;
        for (name, tables) in by_cluster {
            let mut source = Source::tagged(self, (&name, tables), self.network)?;
            let on_nodes = source.nodes.iter().flat_map(|it| &it.table).any(|id| source.owns(id));
            if !on_nodes
                && !source.pod_routes().is_empty()
                && let Some(table) = source.table
                && !self.may_be_alive(table, has_rival)?
            {
                source.routing = Routing::Gone;
            }
            sources.push(source);
        }
        self.add_the_gone(here(), &mut sources);
        Ok(sources)
    }

    /// The attached tables that a cloud controller writes to, though no cluster has tagged them.
    pub fn untagged_tables(&self, sources: &[&Source<'a>]) -> Vec<TableId> {
        let test =
            PodTest::new(self.network, &self.subnets, Nodes::InSubnets(ranges_of(&self.subnets)));
        // A firewall's own subnet never has a table that leads back into it. A node subnet does.
        let leads_back = |table: &Table, route: &Route| {
            is_node_sized(route)
                && self.subnets_on(table).any(|subnet| hops_into(route, &subnet.ranges))
        };
        let is_written = |table: &&Table| {
            table.routes.iter().any(|route| test.passes(route) && leads_back(table, route))
        };
        let tables = self
            .attached_tables()
            .filter_map(|id| self.facts.view.seen(self.scope()).get::<Table>(id));
        let untagged = tables.filter(|table| {
            owner_of(table).is_none() && !sources.iter().any(|it| it.uses(&table.id))
        });
        untagged.filter(is_written).map(|table| table.id.clone()).collect()
    }

    /// Whether the table is here only for subnets that reach a cluster in another VNet through it.
    fn only_borrows(&self, table: &Table) -> bool {
        table.associated().any(|subnet| subnet.top_level().as_ref() != Some(&self.network.id))
            && self.subnets_on(table).all(|subnet| self.names(subnet))
            && !self.has_nodes_of(table)
    }

    fn has_nodes_of(&self, table: &Table) -> bool {
        table.routes.iter().any(|it| is_node_sized(it) && hops_into(it, &self.network.ranges))
    }

    fn managed_clusters(
        &self,
        known: &BTreeMap<SourceId, KnownCluster>,
    ) -> Known<Vec<&'a Cluster>> {
        let (view, scope, id) = (&self.facts.view, self.scope(), &self.network.id);
        let lacks_table =
            self.subnets.iter().any(|it| it.table.is_none() && self.may_need_table(it));
        if lacks_table && (known.is_empty() || known.values().any(|known| known.table.is_some())) {
            self.search()?;
        }

        // Only the tables that could be a cluster's are followed: a VNet can have hundreds of others.
        let is_new =
            |table: &&TableId| !known.values().any(|known| known.table.as_ref() == Some(table));
        let hints = self.attached_tables().filter(|table| table.is_named_like_aks()).filter(is_new);
        let groups = all(hints.map(|table| view.group_of(scope, table)));
        let here = known.iter().filter(|(_, known)| known.home.is_none());
        let recalled = all(here.map(|(id, known)| self.recall(id, known)));
        let managers = groups?.into_iter().flatten().filter_map(|group| group.managed_by.as_ref());
        let managers = managers.filter(|id| Kind::of(id) == Some(Kind::Cluster));
        all(managers.map(|id| view.get::<Cluster>(scope, id)))?;
        recalled?;

        let clusters = view.seen_clusters_in(scope, id);
        if clusters.is_empty() && known.is_empty() {
            self.search()?;
        }
        Ok(clusters)
    }

    /// The unattached tables of clusters that are for this VNet. Address ranges repeat across
    /// VNets, so next hops alone show that only if they fit no other.
    fn loose_tables(&self, has_rival: bool) -> Known<Vec<&'a Table>> {
        let (view, scope, network) = (&self.facts.view, self.scope(), self.network);
        let is_loose =
            |table: &&Table| table.associations.is_empty() && table.location == network.location;

        // The VNet's tags vouch for these.
        let words =
            self.settings.clusters.iter().map(|it| ResourceId::parse(it).name().to_lowercase());
        let owners = owner::owner_tags(&network.tags).map(|tag| tag.cluster.to_lowercase());
        let names: BTreeSet<_> = words.chain(owners).collect();
        let named = names.iter().flat_map(|it| view.related::<Table>(scope, Relation::cluster(it)));
        let is_vouched =
            |table: &&Table| self.cluster_of(table).is_some_and(|name| names.contains(&name));
        let mut tables = named.filter(is_loose).filter(is_vouched).collect_vec();
        tables.retain(|table| table.routes.is_empty() || self.has_nodes_of(table));

        let fitting = view.related::<Table>(scope, Relation::Fits(network.id.0.clone()));
        for table in fitting.into_iter().filter(|it| owner_of(it).is_some() && !is_vouched(it)) {
            if self.may_be_alive(table, has_rival)? {
                view.list::<Network>(scope)?;
                tables.push(table);
            }
        }
        Ok(tables)
    }

    /// Association does not wait for machines. But a table with pod routes and no machines may be a
    /// dead cluster's, so where it would displace another cluster or escape cleanup, they are checked.
    fn may_be_alive(&self, table: &'a Table, has_rival: bool) -> Known<bool> {
        let (view, scope) = (&self.facts.view, self.scope());
        let cleans = |id: &ResourceId, tags| {
            self.facts.settings(scope, id, tags).cleanup.contains(&Keyword::Kind(Kind::Table))
        };
        let by_group = view.group_of(scope, &table.id)?.is_some_and(|it| cleans(&it.id, &it.tags));
        if !(cleans(&table.id, &table.tags) || by_group || has_rival) {
            return Ok(true);
        }
        self.facts.state_behind(table).map_or(Ok(true), |state| Ok(state?.sign().is_some()))
    }
}
