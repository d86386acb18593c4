//! Working out a cluster's nodes and its routing, from AKS's definition or from tags alone.

use itertools::Itertools;

use super::{Routing, Source, Vnet};
use crate::facts::index::Relation;
use crate::facts::pods::{Nodes, PodTest, hops_into, is_node_sized, ranges_of};
use crate::facts::view::home;
use crate::facts::{ClusterState, Known};
use crate::guard::Guard;
use crate::id::SourceId;
use crate::model::{Cluster, Kind, Network, ResourceGroup, State, Subnet, Table};
use crate::route::Route;

/// Whether a route is named as the cloud controller names them. That is after the node, whose name
/// starts with the cluster's, and often with the prefix behind four underscores.
pub(super) fn is_named_by_controller(route: &Route, cluster: &str) -> bool {
    route.name.iter().any(|name| name.contains("____") || name.to_lowercase().starts_with(cluster))
}

impl<'a> Source<'a> {
    /// A cluster of which nothing is left but what the ledger remembers.
    pub(super) fn gone(vnet: &Vnet<'a, '_>, id: SourceId, name: &str) -> Self {
        let before = vnet
            .facts
            .memory
            .of(&vnet.network.id)
            .served
            .clusters
            .get(&id)
            .cloned()
            .unwrap_or_default();
        let source = Self {
            id,
            name: name.to_owned(),
            routing: Routing::Gone,
            served: false,
            cluster: None,
            home: None,
            nodes: Vec::new(),
            own: Vec::new(),
            table: None,
            disputed: Vec::new(),
            pods: PodTest::default(),
            before,
        };
        source.with_routing(vnet, Routing::Gone)
    }

    pub(super) fn aks(vnet: &Vnet<'a, '_>, cluster: &'a Cluster) -> Known<Self> {
        let (view, scope) = (&vnet.facts.view, vnet.scope());
        let mut source = Self::gone(vnet, SourceId::aks(&cluster.id), cluster.id.name());
        source.cluster = Some(cluster);
        let own = view.tables_in(scope, &cluster.node_group);
        if let Some(home) = home_of(vnet, cluster)? {
            let subnets = view.in_network::<Subnet>(scope, &home.id)?;
            let is_node = |subnet: &&Subnet| match &cluster.node_subnets[..] {
                [] => subnet.id.name().eq_ignore_ascii_case("aks-subnet"),
                listed => listed.contains(&subnet.id),
            };
            source.take_subnets(home, &subnets, subnets.iter().copied().filter(is_node).collect());
        }
        // A move to Overlay replaces the pod range before the pods have moved.
        if cluster.kubenet {
            source.pods.pod_ranges = &cluster.pod_ranges;
        }
        source.own = own?;
        source.own.retain(|table| view.tagged(&table.id.0, &table.tags).made.is_none());
        if cluster.kubenet || cluster.state != State::Ready {
            source.choose_table(vnet)?;
        }
        let routing = source.aks_routing(vnet, cluster);
        Ok(source.with_routing(vnet, routing))
    }

    /// A cluster known only by these tables, with nodes in `home`.
    pub(super) fn tagged(
        vnet: &Vnet<'a, '_>,
        (name, own): (&str, Vec<&'a Table>),
        home: &'a Network,
    ) -> Known<Self> {
        let mut source = Self::gone(vnet, SourceId::tagged(&home.id, name), name);
        source.own = own;
        let subnets = vnet.facts.view.in_network::<Subnet>(vnet.scope(), &home.id)?;
        source.take_subnets(home, &subnets, source.infer_nodes(vnet, &subnets));
        source.choose_table(vnet)?;

        let deleting = source.own.iter().any(|table| table.state == State::Deleting);
        let leaving = deleting || source.is_still_leaving() || source.is_blocked(vnet, false);
        Ok(source.with_routing(vnet, if leaving { Routing::Leaving } else { Routing::Routed }))
    }

    fn take_subnets(&mut self, home: &'a Network, subnets: &[&'a Subnet], nodes: Vec<&'a Subnet>) {
        self.pods = PodTest::new(home, subnets, Nodes::InSubnets(ranges_of(&nodes)));
        (self.home, self.nodes) = (Some(home), nodes);
    }

    fn with_routing(self, vnet: &Vnet<'_, '_>, routing: Routing) -> Self {
        let named = &vnet.settings.clusters;
        let served = named.is_empty() || named.iter().any(|word| self.answers_to(word));
        Self { routing, served, ..self }
    }

    /// Nothing lists a tagged cluster's node subnets. A next hop is weak evidence, since it may be
    /// a firewall's, and giving a firewall's subnet this table would make a loop.
    fn infer_nodes(&self, vnet: &Vnet<'a, '_>, subnets: &[&'a Subnet]) -> Vec<&'a Subnet> {
        let eligible = subnets.iter().copied().filter(|it| !it.is_reserved() && !it.app_gateway);
        let routes_into = |subnet: &'a Subnet| {
            let routes = self.own.iter().flat_map(|table| &table.routes);
            routes.filter(move |route| is_node_sized(route) && hops_into(route, &subnet.ranges))
        };
        let is_node = |subnet: &&'a Subnet| {
            let association = &vnet.facts.memory.of(&subnet.id).association;
            let own_table = subnet.table.as_ref().filter(|table| self.owns(table));
            association.node_of.as_ref() == Some(&self.id)
                || own_table.is_some_and(|table| !association.by_netmend(table))
                || routes_into(subnet)
                    .any(|route| vnet.names(subnet) || is_named_by_controller(route, &self.name))
        };
        let nodes: Vec<_> = eligible.clone().filter(is_node).collect();
        if !nodes.is_empty() {
            return nodes;
        }
        let with_hops = eligible.filter(|subnet| routes_into(subnet).next().is_some());
        with_hops.exactly_one().into_iter().collect()
    }

    fn aks_routing(&self, vnet: &Vnet<'a, '_>, cluster: &Cluster) -> Routing {
        // Only a sweep or a table's event has read the node group, and it is not worth a call.
        let group = vnet.facts.view.seen(vnet.scope()).get::<ResourceGroup>(&cluster.node_group);
        let deleting = matches!(ClusterState::of_managed(cluster), ClusterState::Leaving(_))
            || group.is_some_and(|group| group.state == State::Deleting)
            || (cluster.stopped && Guard::ReleaseOnlyLeavers.is_off());
        let has_pod_routes =
            |table: &&Table| table.routes.iter().any(|route| self.is_pod_route(route));
        let was_routed = self.before.table.is_some() || self.own.iter().any(has_pod_routes);
        let failed = |id| vnet.facts.delete_failed(vnet.subject, id);
        let delete_failed = failed(&cluster.id.0) || failed(&cluster.node_group.0);
        match cluster.kubenet {
            _ if deleting => Routing::Leaving,
            false if cluster.state == State::Ready => Routing::NotRouted,
            _ if self.is_still_leaving() => Routing::Leaving,
            false if was_routed => Routing::Migrating,
            false => Routing::NotRouted,
            true if self.is_blocked(vnet, delete_failed) => Routing::Leaving,
            true => Routing::Routed,
        }
    }

    fn has_failed(&self) -> bool {
        self.cluster.is_some_and(|cluster| cluster.state == State::Failed)
    }

    /// The mark lasts while the table does. A cluster made again has a new one.
    fn is_still_leaving(&self) -> bool {
        let same = |table: &&Table| {
            Some(&table.id) == self.before.table.as_ref() && table.uid == self.before.uid
        };
        self.before.leaving
            && (self.own.iter().any(same) || (self.has_failed() && self.own.is_empty()))
    }

    /// A failed deletion may be a stranger's mistake that a lock or a role refused. It counts only
    /// if netmend's association is on the table and the cluster shows signs of being taken down.
    fn is_blocked(&self, vnet: &Vnet<'_, '_>, delete_failed: bool) -> bool {
        let going_down =
            self.has_failed() || self.nodes.iter().all(|subnet| subnet.table.is_none());
        let blocks = |table: &&Table| {
            let ours = |subnet: &Subnet| {
                vnet.facts.memory.of(&subnet.id).association.by_netmend(&table.id)
                    && !self.has_nodes_in(subnet)
            };
            let failed = (delete_failed && self.has_failed())
                || vnet.facts.delete_failed(vnet.subject, &table.id);
            failed && vnet.subnets_on(table).any(ours)
        };
        going_down && self.own.iter().any(blocks)
    }
}

/// The VNet of a cluster's node subnets, or else the one that AKS made in its node group.
fn home_of<'a>(vnet: &Vnet<'a, '_>, cluster: &Cluster) -> Known<Option<&'a Network>> {
    if let Some(network) = cluster.node_subnets.first().and_then(|subnet| subnet.top_level()) {
        return vnet.facts.view.get(vnet.scope(), &network);
    }
    let scope = home(vnet.scope(), &cluster.id);
    if vnet.network.id.group().as_ref() != Some(&cluster.node_group) {
        vnet.facts.view.need_most(&scope, Kind::Network)?;
    }
    Ok(vnet.facts.view.related(&scope, Relation::In(cluster.node_group.0.clone())).first().copied())
}
