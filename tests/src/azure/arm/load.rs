//! Building a sketch's estate in the ARM server.

use itertools::Itertools;
use netmend_core::id::{GroupId, Provider, ResourceId};
use netmend_core::model::{
    Cluster, Kind, Machine, Network, RecordSet, Subnet, Table, ZoneContents,
};
use netmend_core::route::Hop;
use netmend_embedded::{Estate as Sketched, Sketch, World};
use serde_json::{Value, json};

use super::estate::{LOCATION, route};
use super::{Estate, SUBSCRIPTION, flows};

impl Estate {
    /// Builds the lines of a sketch's `[azure]` section, with this resource group of
    /// [`SUBSCRIPTION`] in place of `net`. Returns a function from a name to its id.
    pub fn sketch(&self, group: &str, lines: &str) -> impl Fn(&str) -> String + use<> {
        let number = SUBSCRIPTION.rsplit('-').next().unwrap();
        let head = format!("[azure]\nhome = '{group}'\ngroup.'{group}'.subscription = 0x{number}");
        let sketched = self.load(&toml::from_str(&format!("{head}\n{lines}")).unwrap()).estate();
        move |name| sketched.find(name).unwrap().to_string()
    }

    /// Builds the Azure half of a sketch. Its ids are those that it has in the returned world.
    pub fn load(&self, sketch: &Sketch) -> World {
        let world = World::build(sketch).unwrap();
        let sketched = &*world.estate();
        let on_azure = sketched.all().filter(|(id, ..)| id.provider() == Provider::Azure);
        // By id, a group comes before what is in it.
        for (id, _, kind) in on_azure.filter(|(.., kind)| *kind != Kind::Subnet) {
            let mut body = body(sketched, id, kind);
            if let Some(tags) = sketched.tags(id).filter(|tags| !tags.is_empty()) {
                body["tags"] = json!(tags);
            }
            self.put(id.as_str(), body);
            sketched.zone_contents.get(id).into_iter().for_each(|zone| self.fill(zone));
            for (id, body) in sketched.managements.get(id).into_iter().flat_map(flows::management) {
                self.put(&id, body);
            }
        }
        world
    }

    fn fill(&self, zone: &ZoneContents) {
        for it in &zone.records {
            let id = format!("{}/{}/{}", zone.id, it.kind, it.name);
            self.put(&id, json!({ "properties": record(it) }));
        }
        for link in &zone.links {
            let properties = json!({
                "registrationEnabled": link.registers, "virtualNetwork": { "id": link.network },
            });
            let body = json!({ "location": "global", "tags": link.tags, "properties": properties });
            self.put(link.id.as_ref().unwrap().as_str(), body);
        }
    }
}

/// A resource without what the server derives, such as a table's list of its subnets.
fn body(sketched: &Sketched, id: &ResourceId, kind: Kind) -> Value {
    let (location, properties) = match kind {
        Kind::Group => {
            // ARM spells the id differently here.
            let owner = sketched.groups[id].managed_by.as_ref();
            let owner = owner.map(|it| it.as_str().replace("/resourceGroups/", "/resourcegroups/"));
            return present(json!({ "location": LOCATION, "managedBy": owner }));
        }
        Kind::Network => (&*sketched.networks[id].location, vnet(sketched, &sketched.networks[id])),
        Kind::Table => (&*sketched.tables[id].location, table(&sketched.tables[id])),
        Kind::Nat => {
            let nat = &sketched.nats[id];
            let other = nat.users.iter().find(|user| !sketched.subnets.contains_key(user));
            let properties = json!({
                "type": "Public",
                "publicIpAddresses": nat.addresses.iter().map(reference).collect::<Value>(),
                "sourceVirtualNetwork": other.map(reference),
            });
            (LOCATION, properties)
        }
        Kind::Address => {
            let mut users = sketched.addresses[id].users.iter();
            let properties = json!({
                "ipAddress": sketched.addresses[id].ip.as_deref().unwrap_or("203.0.113.10"),
                "publicIPAllocationMethod": "Static",
                "ipConfiguration": users.find(|it| !sketched.nats.contains_key(it)).map(reference),
            });
            (LOCATION, properties)
        }
        Kind::Zone => ("global", json!({})),
        Kind::Machine => (LOCATION, machine(&sketched.machines[id])),
        Kind::Cluster => (LOCATION, cluster(&sketched.clusters[id])),
        Kind::AppGateway => {
            let it = &sketched.gateways[id];
            let mut properties = gateway(it.subnet.as_ref().unwrap().as_str(), &it.backends);
            flows::add_rules(&mut properties, it);
            (LOCATION, properties)
        }
        Kind::Nsg => (LOCATION, flows::nsg(&sketched.nsgs[id])),
        Kind::Nic => (LOCATION, flows::nic(&sketched.nics[id])),
        other => panic!("the ARM server has no {other}"),
    };
    json!({ "location": location, "properties": present(properties) })
}

pub(super) fn reference(id: impl ToString) -> Value {
    json!({ "id": id.to_string() })
}

/// ARM leaves out a property that has no value.
pub(super) fn present(mut object: Value) -> Value {
    object.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    object
}

fn vnet(sketched: &Sketched, vnet: &Network) -> Value {
    let peerings = vnet.peerings.iter().map(|it| {
        json!({ "name": it.name, "properties": {
            "remoteVirtualNetwork": { "id": it.remote },
            "remoteAddressSpace": { "addressPrefixes": it.ranges },
            "peeringState": if it.connected { "Connected" } else { "Initiated" },
            "allowVirtualNetworkAccess": it.access,
            "peerCompleteVnets": it.local_subnets.is_empty() && it.remote_subnets.is_empty(),
            "localSubnetNames": it.local_subnets,
            "remoteSubnetNames": it.remote_subnets,
            "allowForwardedTraffic": it.forwarded,
            "useRemoteGateways": it.remote_gateways,
        }})
    });
    let servers = Some(&vnet.dns_servers).filter(|servers| !servers.is_empty());
    json!({
        "addressSpace": { "addressPrefixes": vnet.ranges },
        "dhcpOptions": servers.map(|servers| json!({ "dnsServers": servers })),
        "subnets": sketched.subnets_of(&vnet.id).map(subnet).collect::<Value>(),
        "virtualNetworkPeerings": peerings.collect::<Value>(),
    })
}

fn subnet(subnet: &Subnet) -> Value {
    let (name, group) = (subnet.id.name(), subnet.id.group().unwrap());
    let occupant = |group: &GroupId, kind: &str, part: &str| {
        reference(format!("{group}/providers/Microsoft.Network/{kind}-{name}/{part}/ip"))
    };
    let mut addresses = (subnet.interface_groups.iter())
        .map(|group| occupant(group, "networkInterfaces/nic", "ipConfigurations"))
        .collect_vec();
    if addresses.is_empty() && subnet.occupied == Some(true) && !subnet.app_gateway {
        addresses.push(occupant(&group, "loadBalancers/lb", "frontendIPConfigurations"));
    }
    let delegations = (subnet.delegations.iter())
        .map(|service| json!({ "name": "delegation", "properties": { "serviceName": service } }));
    let endpoints = (subnet.addresses.iter())
        .map(|id| json!({ "service": "Microsoft.Storage", "networkIdentifier": reference(id) }))
        .collect_vec();
    let (one, several) = (subnet.ranges.iter().exactly_one().ok(), subnet.ranges.len() > 1);
    let properties = json!({
        "addressPrefix": one,
        "addressPrefixes": several.then_some(&subnet.ranges),
        "delegations": delegations.collect::<Value>(),
        "privateEndpointNetworkPolicies": "Disabled",
        "serviceEndpoints": (!endpoints.is_empty()).then_some(endpoints),
        "routeTable": subnet.table.as_ref().map(reference),
        "networkSecurityGroup": subnet.nsg.as_ref().map(reference),
        "defaultOutboundAccess": subnet.public_by_default.filter(|it| !it),
        "natGateway": subnet.nat.as_ref().map(reference),
        "applicationGatewayIPConfigurations":
            subnet.app_gateway.then(|| [occupant(&group, "applicationGateways/agw", "gatewayIPConfigurations")]),
        "ipConfigurations": (!addresses.is_empty()).then_some(addresses),
    });
    json!({ "name": name, "properties": present(properties) })
}

fn table(table: &Table) -> Value {
    let routes = table.routes.iter().map(|it| {
        let hop = if it.via == Hop::Local { "VnetLocal".into() } else { it.via.to_string() };
        route(it.name.as_ref().unwrap(), &it.to.to_string(), &hop)
    });
    json!({ "disableBgpRoutePropagation": table.bgp_disabled, "disablePeeringRoute": table.peering_disabled.then_some("All"), "routes": routes.collect::<Value>() })
}

fn machine(machine: &Machine) -> Value {
    let interfaces = machine.subnet.iter().chain(&machine.other_subnets).map(|subnet| {
        let addresses = json!([{ "properties": { "subnet": reference(subnet) } }]);
        json!({ "properties": { "ipConfigurations": addresses } })
    });
    let network = json!({ "networkInterfaceConfigurations": interfaces.collect::<Value>() });
    let profile = machine.subnet.as_ref().map(|_| json!({ "networkProfile": network }));
    json!({ "virtualMachineProfile": profile })
}

pub(super) fn cluster(cluster: &Cluster) -> Value {
    let counts = [cluster.nodes].into_iter().chain(std::iter::repeat(cluster.nodes.map(|_| 0)));
    let pools = (cluster.node_subnets.iter().zip(counts))
        .map(|(id, count)| present(json!({ "name": "pool", "vnetSubnetID": id, "count": count })));
    let (zones, others): (Vec<_>, Vec<_>) =
        cluster.references.iter().partition(|id| Kind::of(id) == Some(Kind::Zone));
    let outbound = others.iter().map(reference).collect_vec();
    let network = json!({
        "networkPlugin": if cluster.kubenet { "kubenet" } else { "azure" },
        "networkPluginMode": (!cluster.kubenet).then_some("overlay"),
        "outboundType": cluster.outbound.as_deref().unwrap_or("loadBalancer"),
        "podCidr": cluster.pod_ranges.first(),
        "podCidrs": cluster.pod_ranges,
        "loadBalancerProfile":
            (!outbound.is_empty()).then(|| json!({ "effectiveOutboundIPs": outbound })),
    });
    present(json!({
        "powerState": { "code": if cluster.stopped { "Stopped" } else { "Running" } },
        "nodeResourceGroup": cluster.node_group.name(),
        "nodeResourceGroupProfile":
            cluster.locked_down.then(|| json!({ "restrictionLevel": "ReadOnly" })),
        "agentPoolProfiles": pools.collect::<Value>(),
        "networkProfile": present(network),
        "ingressProfile":
            (!zones.is_empty()).then(|| json!({ "webAppRouting": { "dnsZoneResourceIds": zones } })),
    }))
}

/// A v2 Application Gateway.
pub(super) fn gateway(subnet: &str, backends: &[String]) -> Value {
    let addresses = backends.iter().map(|backend| match backend.parse::<std::net::IpAddr>() {
        Ok(address) => json!({ "ipAddress": address }),
        Err(_) => json!({ "fqdn": backend }),
    });
    json!({
        "sku": { "tier": "Standard_v2" },
        "gatewayIPConfigurations": [{ "name": "ip", "properties": { "subnet": { "id": subnet } } }],
        "backendAddressPools":
            [{ "name": "pool", "properties": { "backendAddresses": addresses.collect::<Value>() } }],
    })
}

/// A sketch gives no record a value but external-dns's marker, so the others are made up here.
fn record(record: &RecordSet) -> Value {
    let (key, values) = match &*record.kind {
        "SOA" => ("soaRecord", json!({ "host": "azureprivatedns.net" })),
        "A" => ("aRecords", json!([{ "ipv4Address": "10.0.0.100" }])),
        "CNAME" => ("cnameRecord", json!({ "cname": "host.example.com" })),
        "TXT" => ("txtRecords", record.texts.iter().map(|it| json!({ "value": [it] })).collect()),
        other => panic!("no value is known for a record of type {other}"),
    };
    json!({ "ttl": 300, key: values })
}
