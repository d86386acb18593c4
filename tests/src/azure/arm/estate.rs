//! Setting up, changing and inspecting what the server holds, as another writer would.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::{Mutex, MutexGuard};

use netmend_core::id::{ClusterId, GroupId, SubnetId};
use netmend_core::model::Cluster;
use serde_json::{Value, json};

use super::store::{Store, event, items, name, text};
use super::{OTHER_WRITER, SUBSCRIPTION, load};

pub(super) const LOCATION: &str = "westeurope";

/// Changes made here take effect at once, obey no rule, and raise an event. Ids are ARM paths.
#[derive(Default)]
pub struct Estate(Mutex<Store>);

/// A kubenet cluster.
#[derive(Clone)]
pub struct Aks {
    pub id: String,
    pub node_group: String,
    pub table: String,
    first_pod_address: u32,
    first_node_address: u32,
}

/// A tagged VNet whose gateway subnet lacks the route table of the cluster beside it.
#[derive(Clone)]
pub struct Spoke {
    pub group: String,
    pub vnet: String,
    pub node_subnet: String,
    pub gateway_subnet: String,
    pub aks: Aks,
}

pub fn subnet(vnet: &str, name: &str) -> String {
    format!("{vnet}/subnets/{name}")
}

/// `hop` is an address or a next-hop type.
pub(super) fn route(name: &str, prefix: &str, hop: &str) -> Value {
    let mut properties = json!({ "addressPrefix": prefix, "nextHopType": hop });
    if hop.contains(['.', ':']) {
        properties["nextHopType"] = "VirtualAppliance".into();
        properties["nextHopIpAddress"] = hop.into();
    }
    json!({ "name": name, "properties": properties })
}

fn first_address(range: &str) -> u32 {
    range.split('/').next().unwrap().parse::<Ipv4Addr>().unwrap().into()
}

impl Estate {
    pub(super) fn store(&self) -> MutexGuard<'_, Store> {
        self.0.lock().unwrap()
    }

    pub fn exists(&self, id: &str) -> bool {
        self.store().get(id).is_some()
    }

    /// Every resource, by its lower-case id.
    pub fn all(&self) -> BTreeMap<String, Value> {
        self.store().resources.clone()
    }

    pub fn get(&self, id: &str) -> Value {
        let body = self.store().get(id);
        body.unwrap_or_else(|| panic!("there is no {id}"))
    }

    /// Stores any resource, subnet or route. Its `provisioningState` is kept, if it has one.
    pub fn put(&self, id: &str, body: Value) -> String {
        let state =
            body["properties"]["provisioningState"].as_str().unwrap_or("Succeeded").to_owned();
        self.store().put(id, body, &state);
        self.raise(id, "Write", "Success");
        id.into()
    }

    pub fn edit(&self, id: &str, change: impl FnOnce(&mut Value)) {
        let mut body = self.get(id);
        change(&mut body);
        self.put(id, body);
    }

    /// Sets one of `properties`; `null` removes it.
    pub fn set_property(&self, id: &str, key: &str, value: Value) {
        self.edit(id, |body| {
            body["properties"][key] = value;
            body["properties"].as_object_mut().unwrap().retain(|_, value| !value.is_null());
        });
    }

    /// Makes a resource the one that a frozen file names. No write can change `resourceGuid`.
    pub fn set_uid(&self, id: &str, uid: &str) {
        let mut store = self.store();
        store.resources.get_mut(&id.to_lowercase()).unwrap()["properties"]["resourceGuid"] =
            uid.into();
    }

    pub fn remove(&self, id: &str) {
        self.store().remove(id);
        self.raise(id, "Delete", "Success");
    }

    /// Raises an event and changes nothing: `raise(id, "Delete", "Failure")`.
    pub fn raise(&self, id: &str, verb: &str, result: &str) {
        self.store().events.push(event(id, verb, result, OTHER_WRITER, "another-request"));
    }

    /// Takes the events that Event Grid has yet to deliver, those of netmend's own writes included.
    pub fn take_events(&self) -> Vec<Value> {
        std::mem::take(&mut self.store().events)
    }

    pub fn tag(&self, id: &str, key: &str, value: &str) {
        self.edit(id, |body| body["tags"][key] = value.into());
    }

    pub fn attach(&self, subnet: &str, table: Option<&str>) {
        self.set_property(subnet, "routeTable", table.map(|id| json!({ "id": id })).into());
    }

    pub fn table_of(&self, subnet: &str) -> Option<String> {
        self.get(subnet)["properties"]["routeTable"]["id"].as_str().map(Into::into)
    }

    /// From prefix to next-hop address or type.
    pub fn routes(&self, table: &str) -> BTreeMap<String, String> {
        let table = self.get(table);
        let routes = items(&table["properties"]["routes"]).iter().map(|route| &route["properties"]);
        routes
            .map(|route| {
                let hop = route.get("nextHopIpAddress").unwrap_or(&route["nextHopType"]);
                (text(&route["addressPrefix"]).into(), text(hop).into())
            })
            .collect()
    }

    /// `hop` is an address or a next-hop type.
    pub fn route(&self, table: &str, name: &str, prefix: &str, hop: &str) {
        self.put(&format!("{table}/routes/{name}"), route(name, prefix, hop));
    }

    pub fn group(&self, subscription: &str, name: &str) -> String {
        let id = format!("/subscriptions/{subscription}/resourceGroups/{name}");
        self.put(&id, json!({ "location": LOCATION }))
    }

    /// `path` is what follows `Microsoft.`, such as `Network/natGateways/one`.
    pub fn resource(&self, group: &str, path: &str, properties: Value) -> String {
        let id = format!("{group}/providers/Microsoft.{path}");
        self.put(&id, json!({ "location": LOCATION, "properties": properties }))
    }

    /// Each subnet is a name and a range.
    pub fn vnet(&self, group: &str, name: &str, range: &str, subnets: &[(&str, &str)]) -> String {
        let subnets = subnets.iter().map(|(name, range)| {
            json!({ "name": name, "properties": {
                "addressPrefix": range, "delegations": [], "privateEndpointNetworkPolicies": "Disabled",
            }})
        });
        let properties = json!({
            "addressSpace": { "addressPrefixes": [range] },
            "subnets": subnets.collect::<Value>(),
            "virtualNetworkPeerings": [],
        });
        self.resource(group, &format!("Network/virtualNetworks/{name}"), properties)
    }

    /// Connects two VNets, both ways.
    pub fn peer(&self, one: &str, other: &str) {
        for (local, remote) in [(one, other), (other, one)] {
            let peering = json!({ "properties": {
                "remoteVirtualNetwork": { "id": remote }, "peeringState": "Connected",
                "remoteAddressSpace": self.get(remote)["properties"]["addressSpace"],
                "allowVirtualNetworkAccess": true, "allowForwardedTraffic": true,
            }});
            self.put(&format!("{local}/virtualNetworkPeerings/to-{}", name(remote)), peering);
        }
    }

    pub fn table(&self, group: &str, name: &str) -> String {
        let properties = json!({ "disableBgpRoutePropagation": false, "routes": [] });
        self.resource(group, &format!("Network/routeTables/{name}"), properties)
    }

    /// A v2 Application Gateway.
    pub fn gateway(&self, group: &str, name: &str, subnet: &str) -> String {
        let properties = load::gateway(subnet, &[]);
        let id = self.resource(group, &format!("Network/applicationGateways/{name}"), properties);
        // ARM adds this by itself, with no event for the subnet.
        let mut body = self.get(subnet);
        body["properties"]["applicationGatewayIPConfigurations"] =
            json!([{ "id": format!("{id}/gatewayIPConfigurations/ip") }]);
        self.store().put(subnet, body, "Succeeded");
        id
    }

    /// Has an Application Gateway send to this address, as its ingress controller would.
    pub fn backend(&self, gateway: &str, address: &str) {
        self.edit(gateway, |body| {
            let subnet = super::bodies::gateway_subnet(body);
            body["properties"] = load::gateway(subnet, &[address.into()]);
        });
    }

    /// A kubenet cluster of two nodes, with its table on its node subnet unless that has one.
    pub fn aks(&self, group: &str, cluster: &str, node_subnet: &str, pod_range: &str) -> Aks {
        let id = format!("{group}/providers/Microsoft.ContainerService/managedClusters/{cluster}");
        let node_group = format!("MC_{}_{cluster}_{LOCATION}", name(group));
        let node_group = self.group(group.split('/').nth(2).unwrap(), &node_group);
        let properties = load::cluster(&Cluster {
            kubenet: true,
            pod_ranges: vec![pod_range.parse().unwrap()],
            node_subnets: vec![SubnetId::new(node_subnet)],
            ..Cluster::new(ClusterId::new(&id), GroupId::new(&node_group))
        });
        self.put(&id, json!({ "location": LOCATION, "properties": properties }));
        // ARM spells the id differently here.
        let owner = id.replace("/resourceGroups/", "/resourcegroups/");
        self.edit(&node_group, |body| body["managedBy"] = owner.into());
        let pool =
            self.resource(&node_group, "Compute/virtualMachineScaleSets/aks-pool", json!({}));
        self.tag(&pool, "aks-managed-poolName", "pool");
        let aks = Aks {
            table: self.table(&node_group, "aks-agentpool-12345678-routetable"),
            id,
            node_group,
            first_pod_address: first_address(pod_range),
            first_node_address: first_address(text(
                &self.get(node_subnet)["properties"]["addressPrefix"],
            )) + 4,
        };
        if self.table_of(node_subnet).is_none() {
            self.attach(node_subnet, Some(&aks.table));
        }
        self.scale(&aks, 2);
        aks
    }

    /// Gives each node a /25 of the pod range, in one write of the table that keeps other routes.
    pub fn scale(&self, aks: &Aks, nodes: u32) {
        let table = self.get(&aks.table);
        let others = items(&table["properties"]["routes"]).iter().cloned();
        let others = others.filter(|route| !text(&route["name"]).starts_with("aks-pool-"));
        let pods = (0..nodes).map(|node| {
            let prefix = format!("{}/25", Ipv4Addr::from(aks.first_pod_address + node * 128));
            let hop = Ipv4Addr::from(aks.first_node_address + node).to_string();
            route(&format!("aks-pool-vmss{node:06}"), &prefix, &hop)
        });
        self.set_property(&aks.table, "routes", others.chain(pods).collect());
    }

    /// Group `rg-N` with VNet `spoke-N` (subnets `nodes`, `gateway`, `spare`) and cluster `aks-N`.
    pub fn spoke(&self, number: usize) -> Spoke {
        let group = self.group(SUBSCRIPTION, &format!("rg-{number}"));
        let subnets =
            [("nodes", "10.1.0.0/22"), ("gateway", "10.1.4.0/24"), ("spare", "10.1.8.0/22")];
        let vnet = self.vnet(&group, &format!("spoke-{number}"), "10.1.0.0/16", &subnets);
        self.tag(&vnet, "netmend-associate", "@nodes @app-gateway");
        let (node_subnet, gateway_subnet) = (subnet(&vnet, "nodes"), subnet(&vnet, "gateway"));
        self.gateway(&group, "ingress", &gateway_subnet);
        let aks = self.aks(&group, &format!("aks-{number}"), &node_subnet, "10.244.0.0/16");
        Spoke { group, vnet, node_subnet, gateway_subnet, aks }
    }
}
