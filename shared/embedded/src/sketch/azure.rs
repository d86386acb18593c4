//! The Azure half of a sketch. Resources go in the group `net` unless the sketch names another.

use std::collections::BTreeMap;
use std::net::IpAddr;

use itertools::Itertools;
use netmend_core::id::{
    AddressId, ClusterId, GroupId, NatId, NetworkId, Provider, ResourceId, Scope, SubnetId,
    TableId, ZoneId,
};
use netmend_core::model::{self, Peering, Resources};
use serde::Deserialize;

use super::azure_flows::{Nic, pool_of};
use super::rule::rules;
use super::{described, network, owner_tags, ranges, record, route};
use crate::Mistake;
use crate::api::Api;
use crate::target::subscription;

const PROVIDER: Provider = Provider::Azure;
const LOCATION: &str = "westeurope";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Azure {
    /// The group of each resource that names none.
    home: Option<String>,
    group: BTreeMap<String, Group>,
    vnet: BTreeMap<String, Vnet>,
    subnet: BTreeMap<String, Subnet>,
    table: BTreeMap<String, Table>,
    nat: BTreeMap<String, Nat>,
    address: BTreeMap<String, Address>,
    zone: BTreeMap<String, Zone>,
    machine: BTreeMap<String, Machine>,
    aks: BTreeMap<String, Aks>,
    /// The rules of each.
    nsg: BTreeMap<String, Vec<String>>,
    nic: BTreeMap<String, Nic>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Subnet {
    vnet: Option<String>,
    range: String,
    table: Option<String>,
    nat: Option<String>,
    app_gateway: bool,
    /// What its Application Gateway sends to.
    backends: Vec<String>,
    delegations: Vec<String>,
    /// The public addresses that its service endpoints name.
    addresses: Vec<String>,
    /// Something that the sketch does not describe, such as a private endpoint, is in it.
    occupied: bool,
    nsg: Option<String>,
    /// It has no default outbound access.
    private: bool,
    /// The ports on which its gateway sends to each backend.
    backend_ports: Vec<u16>,
    gateway_tags: model::Tags,
}

described! {
    Group {
        /// The last digits of the subscription's id.
        subscription: u32,
    }
    Vnet {
        group: Option<String>,
        location: Option<String>,
        range: String,
        /// This side of each peering.
        peers: Vec<String>,
        /// The peers whose forwarded traffic it refuses, and those whose gateway it uses.
        no_forwarding: Vec<String>,
        remote_gateways: Vec<String>,
        /// The peers to which it allows no virtual network access.
        no_access: Vec<String>,
        /// Its only subnets that are peered, if not all are.
        peered_subnets: Vec<String>,
        /// The global meshes that it is in, and its security admin rules.
        meshes: Vec<String>,
        admin_rules: Vec<String>,
        dns: Vec<IpAddr>,
    }
    Table { group: Option<String>, routes: Vec<String>, bgp_disabled: bool, peering_disabled: bool }
    Nat { group: Option<String>, address: Option<String>, users: Vec<ResourceId> }
    Address { group: Option<String>, users: Vec<ResourceId>, ip: Option<String> }
    Zone {
        group: Option<String>,
        records: Vec<String>,
        /// VNets, linked by the zone's owner.
        links: Vec<String>,
    }
    Machine {
        group: Option<String>,
        subnet: Option<String>,
        load_balancer: bool,
        /// It is a load balancer with an outbound rule for its pool.
        outbound_rule: bool,
        /// It is a load balancer that checks its pool on this port.
        probe: Option<u16>,
        /// It is a scale set with no instances, so it has no address in its subnet.
        empty: bool,
        /// Those of an empty scale set's further interfaces.
        other_subnets: Vec<String>,
    }
    Aks {
        group: Option<String>,
        subnet: String,
        pods: String,
        nodes: usize,
        overlay: bool,
        locked_down: bool,
        /// Its outbound type, unless that is `loadBalancer`.
        outbound: Option<String>,
        /// It writes to the node subnet's table and makes none of its own.
        brings_table: bool,
        /// Further routes in its table.
        routes: Vec<String>,
        /// The zones, addresses, gateways and tables that its definition names.
        references: Vec<String>,
        /// The Application Gateway of its ingress add-on.
        gateway: Option<String>,
        /// The subnets of its further pools.
        other_subnets: Vec<String>,
    }
}

impl Azure {
    pub(super) fn build(&self, api: &mut Api) -> Result<(), Mistake> {
        for (name, it) in &self.group {
            let group = model::ResourceGroup { tags: it.tags()?, ..group(it.subscription, name) };
            create(api, Resources { groups: vec![group], ..Resources::default() });
        }
        self.networks(api)?;
        self.leftovers(api)?;
        for (name, texts) in &self.nsg {
            let id = self.path(api, &None, "Network/networkSecurityGroups", name)?;
            let nsgs = vec![model::Nsg { id, rules: rules(texts)? }];
            create(api, Resources { nsgs, ..Resources::default() });
        }
        for (name, it) in &self.subnet {
            let vnet = NetworkId(network(api, Provider::Azure, it.vnet.as_deref())?);
            let id = SubnetId::new(&format!("{vnet}/subnets/{name}"));
            let mut new = model::Subnet::new(id.clone(), vnet);
            (new.ranges, new.app_gateway) = (ranges(&it.range)?, it.app_gateway);
            (new.delegations, new.occupied) = (it.delegations.clone(), Some(false));
            new.nsg = it.nsg.as_ref().map(|it| api.estate.find(it)).transpose()?;
            new.public_by_default = Some(!it.private);
            new.addresses =
                it.addresses.iter().map(|it| api.estate.find(it).map(AddressId)).try_collect()?;
            create(api, Resources { subnets: vec![new], ..Resources::default() });
            if !it.backends.is_empty() {
                let own =
                    self.path(api, &None, "Network/applicationGateways", &format!("agw-{name}"))?;
                let gateway = model::AppGateway {
                    network: id.top_level().map(NetworkId),
                    subnet: Some(id.clone()),
                    backends: it.backends.clone(),
                    tags: it.gateway_tags.clone(),
                    ports: it
                        .backends
                        .iter()
                        .cloned()
                        .cartesian_product(it.backend_ports.clone())
                        .collect(),
                    ..model::AppGateway::new(own)
                };
                create(api, Resources { gateways: vec![gateway], ..Resources::default() });
            }
            if it.app_gateway || it.occupied {
                api.occupy(&id, id.0.clone());
            }
            if let Some(table) = &it.table {
                api.set_table(&id, Some(&api.estate.find(table)?))?;
            }
            if let Some(nat) = &it.nat {
                api.set_nat(&id, Some(&api.estate.find(nat)?))?;
            }
        }
        for (name, it) in &self.machine {
            let Some(subnet) = &it.subnet else { continue };
            let (subnet, id) = (api.estate.find(subnet)?, api.estate.find(name)?);
            if it.empty {
                let others = it.other_subnets.iter().map(|it| api.estate.find(it).map(SubnetId));
                let subnets = (Some(SubnetId(subnet)), others.try_collect()?);
                api.edit()
                    .machines
                    .entry(id)
                    .and_modify(|set| (set.subnet, set.other_subnets) = subnets);
            } else {
                api.occupy(&subnet, id);
            }
        }
        self.aks.iter().try_for_each(|(name, it)| {
            let id = self.path(api, &it.group, "ContainerService/managedClusters", name)?;
            it.build(api, ClusterId(id))
        })?;
        self.nic.iter().try_for_each(|(name, it)| {
            let id = self.path(api, &it.group, "Network/networkInterfaces", name)?;
            it.build(api, id)
        })
    }

    fn networks(&self, api: &mut Api) -> Result<(), Mistake> {
        for (name, it) in &self.vnet {
            let id = self.path(api, &it.group, "Network/virtualNetworks", name)?;
            let new = model::Network {
                location: it.location.as_deref().unwrap_or(LOCATION).into(),
                ranges: ranges(&it.range)?,
                dns_servers: it.dns.clone(),
                tags: it.tags()?,
                ..model::Network::new(NetworkId(id))
            };
            let meshes = it.meshes.iter().map(|key| model::Mesh { key: key.clone(), global: true });
            let managed = model::Management {
                id: new.id.clone(),
                meshes: meshes.collect(),
                rules: rules(&it.admin_rules)?,
            };
            let managements = Vec::from_iter(
                (managed != model::Management::new(new.id.clone())).then_some(managed),
            );
            create(api, Resources { networks: vec![new], managements, ..Resources::default() });
        }
        for (name, it) in &self.vnet {
            for peer in &it.peers {
                let connected = self.vnet.get(peer).is_some_and(|other| other.peers.contains(name));
                let mut peering = Peering {
                    connected,
                    forwarded: Some(!it.no_forwarding.contains(peer)),
                    remote_gateways: Some(it.remote_gateways.contains(peer)),
                    access: Some(!it.no_access.contains(peer)),
                    local_subnets: it.peered_subnets.clone(),
                    remote_subnets: self
                        .vnet
                        .get(peer)
                        .map(|it| it.peered_subnets.clone())
                        .unwrap_or_default(),
                    ..api.peering_to(&api.estate.find(peer)?)?
                };
                if !peering.remote_subnets.is_empty() {
                    let subnets =
                        peering.remote_subnets.iter().filter_map(|it| self.subnet.get(it));
                    peering.ranges = subnets.filter_map(|it| it.range.parse().ok()).collect();
                }
                let id = api.estate.find(name)?;
                api.edit().networks.entry(id).and_modify(|vnet| vnet.peerings.push(peering));
            }
        }
        for (name, it) in &self.table {
            let new = model::Table {
                location: LOCATION.into(),
                routes: it.routes.iter().map(|text| route(Provider::Azure, text)).try_collect()?,
                bgp_disabled: it.bgp_disabled,
                peering_disabled: it.peering_disabled,
                tags: it.tags()?,
                ..model::Table::new(TableId(self.path(
                    api,
                    &it.group,
                    "Network/routeTables",
                    name,
                )?))
            };
            create(api, Resources { tables: vec![new], ..Resources::default() });
        }
        Ok(())
    }

    fn leftovers(&self, api: &mut Api) -> Result<(), Mistake> {
        for (name, it) in &self.address {
            let id = self.path(api, &it.group, "Network/publicIPAddresses", name)?;
            let mut new = model::Address::new(AddressId(id));
            (new.users, new.ip, new.tags) = (it.users.clone(), it.ip.clone(), it.tags()?);
            create(api, Resources { addresses: vec![new], ..Resources::default() });
        }
        for (name, it) in &self.nat {
            let mut new =
                model::Nat::new(NatId(self.path(api, &it.group, "Network/natGateways", name)?));
            new.addresses =
                it.address.iter().map(|a| api.estate.find(a).map(AddressId)).try_collect()?;
            new.lacks_addresses = new.addresses.is_empty();
            (new.users, new.tags) = (it.users.clone(), it.tags()?);
            create(api, Resources { nats: vec![new], ..Resources::default() });
        }
        for (name, it) in &self.zone {
            let id = ZoneId(self.path(api, &it.group, "Network/privateDnsZones", name)?);
            let zone =
                model::Zone { tags: it.tags()?, ..model::Zone::new(id.clone(), name.clone()) };
            let records = std::iter::once("@ SOA").chain(it.records.iter().map(String::as_str));
            let mut contents = model::ZoneContents::new(id.clone());
            contents.records = records.map(record).try_collect()?;
            create(
                api,
                Resources {
                    zones: vec![zone],
                    zone_contents: vec![contents],
                    ..Resources::default()
                },
            );
            for vnet in &it.links {
                api.link(&id, &api.estate.find(vnet)?, owner_tags(PROVIDER, &it.owner)?)?;
            }
        }
        for (name, it) in &self.machine {
            let kind = match (it.load_balancer, it.empty) {
                (true, _) => "Network/loadBalancers",
                (false, true) => "Compute/virtualMachineScaleSets",
                (false, false) => "Compute/virtualMachines",
            };
            let id = self.path(api, &it.group, kind, name)?;
            let outbound_pools = Vec::from_iter(it.outbound_rule.then(|| pool_of(&id)));
            let probes = Vec::from_iter(it.probe.map(|port| model::Probe::new(pool_of(&id), port)));
            let new = model::Machine {
                tags: it.tags()?,
                outbound_pools,
                probes,
                ..model::Machine::new(id)
            };
            create(api, Resources { machines: vec![new], ..Resources::default() });
        }
        Ok(())
    }

    /// A new resource's id.
    fn path(
        &self,
        api: &mut Api,
        in_group: &Option<String>,
        kind: &str,
        name: &str,
    ) -> Result<ResourceId, Mistake> {
        let group = if let Some(name) = in_group.as_ref().or(self.home.as_ref()) {
            api.estate.find(name)?
        } else {
            let default = group(0, "net");
            let id = default.id.0.clone();
            if api.estate.home(&id).is_none() {
                create(api, Resources { groups: vec![default], ..Resources::default() });
            }
            id
        };
        Ok(ResourceId::new(&format!("{group}/providers/Microsoft.{kind}/{name}")))
    }
}

impl Aks {
    fn build(&self, api: &mut Api, id: ClusterId) -> Result<(), Mistake> {
        let name = id.name();
        let (prefix, _) = id.as_str().split_once("/providers/").unwrap_or_default();
        let (parent, group) = prefix.rsplit_once('/').unwrap_or_default();
        let node_group = GroupId::new(&format!("{parent}/MC_{group}_{name}_{LOCATION}"));
        let subnets = [&self.subnet].into_iter().chain(&self.other_subnets);
        let cluster = model::Cluster {
            kubenet: !self.overlay,
            locked_down: self.locked_down,
            outbound: self.outbound.clone(),
            pod_ranges: ranges(&self.pods)?,
            node_subnets: subnets.map(|it| api.estate.find(it).map(SubnetId)).try_collect()?,
            gateway: self.gateway.as_ref().map(|it| api.estate.find(it)).transpose()?,
            references: self.references.iter().map(|name| api.estate.find(name)).try_collect()?,
            tags: self.tags()?,
            ..model::Cluster::new(id.clone(), node_group)
        };
        let routes = self.routes.iter().map(|text| route(Provider::Azure, text)).try_collect()?;
        api.create_aks(cluster, self.brings_table, routes)?;
        if self.overlay { Ok(()) } else { api.scale(&id, self.nodes) }
    }
}

fn group(number: u32, name: &str) -> model::ResourceGroup {
    let id = format!("{}/resourceGroups/{name}", subscription(number));
    model::ResourceGroup::new(GroupId::new(&id))
}

fn create(api: &mut Api, resources: Resources) {
    let scope: Option<Scope> = resources.iter().find_map(|(_, it)| it.id.azure_scope());
    if let Some(scope) = scope {
        api.create(&scope, resources);
    }
}
