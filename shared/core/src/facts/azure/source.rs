//! A cluster as a source of pod routes: its nodes, its table, and whether it is staying.

use ipnet::IpNet;

use super::vnet::{Vnet, is_called};
use crate::facts::pods::PodTest;
use crate::facts::{ClusterState, Facts, Known};
use crate::id::{SourceId, TableId};
use crate::ledger::KnownCluster;
use crate::model::{Cluster, Network, Subnet, Table};
use crate::route::Route;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Routing {
    /// Its pods are reached through its table.
    Routed,
    /// On its way to Overlay: pods still need their routes, but AKS must be free to delete the
    /// table.
    Migrating,
    /// Azure CNI or Overlay.
    NotRouted,
    Leaving,
    Gone,
}

#[derive(Clone)]
pub struct Source<'a> {
    pub id: SourceId,
    pub name: String,
    pub routing: Routing,
    /// The VNet's `netmend-clusters` tag, or the lack of one, includes it.
    pub served: bool,
    pub cluster: Option<&'a Cluster>,
    /// The VNet of its nodes.
    pub home: Option<&'a Network>,
    pub nodes: Vec<&'a Subnet>,
    /// The tables that it made, which go when it goes.
    pub own: Vec<&'a Table>,
    /// The table with its pod routes: one of its own, or one that the user brought.
    pub table: Option<&'a Table>,
    /// Brought tables that it may be writing to, when none can be chosen.
    pub disputed: Vec<&'a Table>,
    pub(super) pods: PodTest<'a>,
    /// What the ledger last knew.
    pub(super) before: KnownCluster,
}

impl<'a> Source<'a> {
    pub fn needs_routes(&self) -> bool {
        matches!(self.routing, Routing::Routed | Routing::Migrating)
    }

    pub fn has_nodes_in(&self, subnet: &Subnet) -> bool {
        self.nodes.iter().any(|node| node.id == subnet.id)
    }

    pub fn owns(&self, table: &TableId) -> bool {
        self.own.iter().any(|own| own.id == *table)
    }

    /// Whether this is its table, or was when last seen.
    pub fn uses(&self, table: &TableId) -> bool {
        self.owns(table) || self.table_id() == Some(table)
    }

    fn table_id(&self) -> Option<&TableId> {
        self.table.map(|table| &table.id).or(self.before.table.as_ref())
    }

    /// Whether a word in a tag means this cluster: its name, or its table's name or id.
    pub fn answers_to(&self, word: &str) -> bool {
        word.eq_ignore_ascii_case(&self.name)
            || self.table_id().is_some_and(|table| is_called(table, word))
    }

    pub fn is_pod_route(&self, route: &Route) -> bool {
        self.pods.passes(route)
    }

    pub fn pod_routes(&self) -> Vec<&'a Route> {
        let routes = self.table.into_iter().flat_map(|table| &table.routes);
        routes.filter(|route| self.is_pod_route(route)).collect()
    }

    /// Its pod ranges or, where those are not known, the prefixes that it routes now.
    pub fn pod_space(&self) -> Vec<IpNet> {
        match self.pods.pod_ranges {
            [] => IpNet::aggregate(
                &self.pod_routes().iter().filter_map(|route| route.to.prefix()).collect(),
            ),
            known => known.to_vec(),
        }
    }

    /// The table last seen on a node subnet, unless that was in another cluster's time.
    pub fn last_table_on<'f>(&self, facts: &'f Facts<'_>, subnet: &Subnet) -> Option<&'f TableId> {
        let association = &facts.memory.of(&subnet.id).association;
        let is_its = association.node_of.as_ref().is_none_or(|id| *id == self.id);
        association.last_table.as_ref().filter(|_| is_its)
    }

    /// Whether only its table is left: the cluster is gone, and nothing is in its node subnets.
    /// Somebody who detaches that table is probably trying to delete it.
    pub fn is_left_detached(&self, facts: &Facts<'a>) -> bool {
        let is_vacant = |subnet: &&Subnet| {
            subnet.occupied.map_or_else(|| self.pod_routes().is_empty(), |occupied| !occupied)
        };
        // If the machines cannot be read, the outage that a missing table means is the greater risk.
        self.nodes.iter().all(is_vacant)
            && self.state_by_tags(facts).is_some_and(|it| it.is_ok_and(|it| it.is_gone()))
    }

    /// The state of a cluster that is known only by the tags on its table.
    pub fn state_by_tags(&self, facts: &Facts<'a>) -> Option<Known<ClusterState>> {
        facts.state_behind(self.table.filter(|_| self.cluster.is_none())?)
    }

    /// What the ledger should know of it. `settled` says that the VNet needs nothing more.
    pub fn to_remember(&self, vnet: &Vnet<'_, '_>, settled: bool) -> Option<KnownCluster> {
        let before = (self.before.table.clone(), self.before.uid.clone());
        let (table, uid) = match (self.routing, self.table) {
            (Routing::Gone, _) => return (!settled).then(|| self.before.clone()),
            (Routing::NotRouted, _) if settled => (None, None),
            // An errand may have guessed a table that no node subnet has, and the function must not.
            (_, Some(table))
                if vnet.facts.policy.errand.is_some()
                    && self.nodes.iter().all(|it| it.table.as_ref() != Some(&table.id)) =>
            {
                before
            }
            (Routing::Routed | Routing::Leaving, Some(table)) => {
                (Some(table.id.clone()), table.uid.clone())
            }
            (Routing::Migrating, Some(table)) if before.0.is_none() => {
                (Some(table.id.clone()), before.1)
            }
            _ => before,
        };
        let home = self.home.map(|home| home.id.clone()).filter(|home| *home != vnet.network.id);
        let leaving = self.routing == Routing::Leaving;
        Some(KnownCluster { name: self.name.clone(), home, table, uid, leaving })
    }
}
