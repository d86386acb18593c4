//! What AKS does to a network: it makes a table, follows its nodes in it, and deletes it.

use itertools::Itertools;
use netmend_core::id::{ResourceId, TableId};
use netmend_core::model::{Cluster, Machine, ResourceGroup, Resources, State, Table};
use netmend_core::route::{Destination, Hop, Route, RouteChange};

use crate::Mistake;
use crate::api::{Api, missing};
use netmend_engine::cloud::CloudError;

/// Azure keeps the first addresses of every subnet.
const RESERVED_ADDRESSES: usize = 4;

impl Api {
    /// A kubenet cluster that `brings_table` keeps to the one on its node subnet for life. Any other
    /// makes a table with `routes`, which is attached only if the node subnet has none.
    pub(crate) fn create_aks(
        &mut self,
        cluster: Cluster,
        brings_table: bool,
        routes: Vec<Route>,
    ) -> Result<(), Mistake> {
        let subnet = cluster.node_subnets.first().ok_or_else(|| missing(&cluster.id))?.clone();
        let (scope, _) = self.home(&subnet)?;
        let vnet = self.estate.network_of(&subnet).and_then(|id| self.estate.networks.get(&id.0));
        let location = vnet.map(|vnet| vnet.location.clone()).unwrap_or_default();
        let providers = format!("{}/providers", cluster.node_group);
        let mut group = ResourceGroup::new(cluster.node_group.clone());
        (group.managed_by, group.tags) = (Some(cluster.id.0.clone()), cluster.tags.clone());
        group.tags.insert("aks-managed-cluster-name".into(), cluster.id.name().into());
        let pool = format!("{providers}/Microsoft.Compute/virtualMachineScaleSets/aks-pool-vmss");
        let pool = ResourceId::new(&pool);
        let (id, kubenet, tags) = (cluster.id.0.clone(), cluster.kubenet, cluster.tags.clone());
        let resources = Resources {
            groups: vec![group],
            machines: vec![Machine::new(pool.clone())],
            clusters: vec![cluster],
            ..Resources::default()
        };
        self.create(&scope, resources);
        self.occupy(&subnet, pool);
        if let Some(table) = self.estate.table_of(&subnet).filter(|_| brings_table).cloned() {
            self.edit().brought.insert(id, table);
        } else if kubenet {
            let name = self.fresh("aks-agentpool").replace("pool-", "pool-1000");
            let id = TableId::new(&format!(
                "{providers}/Microsoft.Network/routeTables/{name}-routetable"
            ));
            self.create_table(&scope, Table { location, routes, tags, ..Table::new(id.clone()) })?;
            if self.estate.table_of(&subnet).is_none() {
                self.set_table(&subnet, Some(&id))?;
            }
        }
        Ok(())
    }

    /// Gives the cluster this many nodes. The cloud controller writes the table once for each.
    pub(crate) fn scale(&mut self, id: &ResourceId, nodes: usize) -> Result<(), Mistake> {
        let cluster = self.cluster(id)?;
        let table =
            self.estate.cluster_table(&cluster).and_then(|id| self.estate.tables.get(&id.0));
        let Table { id: table, routes, .. } = table.ok_or_else(|| missing(id))?.clone();
        let subnets = cluster.node_subnets.iter().filter_map(|id| self.estate.subnets.get(&id.0));
        let node_ranges = subnets.flat_map(|subnet| subnet.ranges.clone()).collect_vec();
        let mut wanted = Vec::new();
        for (pods, hosts) in cluster.pod_ranges.iter().zip(&node_ranges) {
            let (size, suffix) = if pods.addr().is_ipv4() { (24, "") } else { (80, "____v6") };
            let prefixes =
                pods.subnets(size).map_err(|_| Mistake(format!("{pods} is too small")))?;
            // `hosts` has already left out an IPv4 network's own address.
            let addresses = hosts.hosts().skip(RESERVED_ADDRESSES - usize::from(suffix.is_empty()));
            wanted.extend(prefixes.zip(addresses).take(nodes).enumerate().map(|(n, (to, via))| {
                let name = Some(format!("aks-{}-vmss{n:06}{suffix}", id.name()));
                Route { name, ..Route::new(Destination::Prefix(to), Hop::Ip(via)) }
            }));
        }
        let is_pods = |to: &Destination| {
            cluster.pod_ranges.iter().any(|pods| to.prefix().is_some_and(|to| pods.contains(&to)))
        };
        let lacks =
            |routes: &[Route], route: &Route| routes.iter().all(|other| other.to != route.to);
        let removed = routes.iter().filter(|route| is_pods(&route.to) && lacks(&wanted, route));
        let added = wanted.iter().filter(|route| lacks(&routes, route));
        let changes = (removed
            .map(|route| RouteChange { before: Some(route.clone()), after: None }))
        .chain(added.map(|route| RouteChange { before: None, after: Some(route.clone()) }))
        .collect_vec();
        let per_write = if self.writer.is_some() { 1 } else { changes.len().max(1) };
        changes.chunks(per_write).try_for_each(|changes| self.set_routes(&table, changes))?;
        self.edit().clusters.entry(id.clone()).and_modify(|it| it.nodes = Some(nodes));
        Ok(())
    }

    /// Deletes the cluster, or leaves it `Failed` when another subnet is still on its table.
    pub(crate) fn delete_aks(&mut self, id: &ResourceId) -> Result<(), Mistake> {
        let cluster = self.cluster(id)?;
        let group = Some(cluster.node_group.clone());
        for pool in
            self.estate.machines.keys().filter(|id| id.group() == group).cloned().collect_vec()
        {
            self.delete(&pool)?;
        }
        if self.drop_table(&cluster)? {
            self.delete(&cluster.node_group)?;
            self.delete(id)?;
        } else {
            self.arm_event(id, "Delete", false);
        }
        Ok(())
    }

    /// The cluster reads as Overlay from the start of the move, while its pods still use the table.
    pub(crate) fn start_overlay(&mut self, id: &ResourceId) -> Result<(), Mistake> {
        let cluster = Cluster { kubenet: false, state: State::Updating, ..self.cluster(id)? };
        self.edit().clusters.insert(id.clone(), cluster);
        Ok(())
    }

    /// The move ends by deleting the table, and fails as a deletion does.
    pub(crate) fn finish_overlay(&mut self, id: &ResourceId) -> Result<(), Mistake> {
        let done = self.drop_table(&self.cluster(id)?)?;
        self.arm_event(id, "Write", done);
        Ok(())
    }

    /// AKS detaches its table from the node subnets only. Returns whether the table is gone.
    fn drop_table(&mut self, cluster: &Cluster) -> Result<bool, CloudError> {
        let own = |table: &&TableId| table.group().as_ref() == Some(&cluster.node_group);
        let mut gone = true;
        if let Some(table) = self.estate.cluster_table(cluster).filter(own).cloned() {
            for subnet in &cluster.node_subnets {
                if self.estate.table_of(subnet) == Some(&table) {
                    self.set_table(subnet, None)?;
                }
            }
            gone = self.delete(&table).is_ok();
        }
        let state = if gone { State::Ready } else { State::Failed };
        self.edit()
            .clusters
            .entry(cluster.id.0.clone())
            .and_modify(|cluster| cluster.state = state);
        Ok(gone)
    }

    fn cluster(&self, id: &ResourceId) -> Result<Cluster, CloudError> {
        self.estate.clusters.get(id).cloned().ok_or_else(|| missing(id))
    }
}
