//! What a failed deletion leaves of a cluster that made its own VNet.

use serde_json::{Value, json};

use super::{Estate, SUBSCRIPTION, subnet};

pub const CAPZ: &str = "sigs.k8s.io_cluster-api-provider-azure_cluster_";
pub const OPENSHIFT: &str = "kubernetes.io_cluster.";

/// A network with no machine in it.
pub struct Dead {
    pub group: String,
    pub vnet: String,
    pub nodes: String,
    pub nat: String,
    pub address: String,
    pub table: String,
    pub zone: String,
    pub link: String,
}

impl Estate {
    /// `tool` is how its owner tag begins.
    pub fn dead_cluster(&self, tool: &str, cluster: &str) -> Dead {
        let group = self.group(SUBSCRIPTION, &format!("rg-{cluster}"));
        let own = |id: String| {
            self.tag(&id, &format!("{tool}{cluster}"), "owned");
            id
        };
        let make = |path: &str, properties| {
            own(self.resource(&group, &format!("Network/{path}"), properties))
        };
        let subnets = [("control-plane", "10.0.0.0/24"), ("nodes", "10.0.1.0/24")];
        let vnet = own(self.vnet(&group, &format!("{cluster}-vnet"), "10.0.0.0/16", &subnets));
        let address = make(
            &format!("publicIPAddresses/pip-{cluster}-node-natgw-1"),
            json!({ "ipAddress": "203.0.113.10" }),
        );
        let nat = make(
            &format!("natGateways/{cluster}-node-natgw-1"),
            json!({ "publicIpAddresses": [{ "id": address }] }),
        );
        let rules = make(&format!("networkSecurityGroups/{cluster}-node-nsg"), json!({}));
        let table = own(self.table(&group, &format!("{cluster}-node-routetable")));
        self.route(&table, "node-0", "192.168.0.0/24", "10.0.1.4");
        let nodes = subnet(&vnet, "nodes");
        for (property, id) in
            [("natGateway", &nat), ("routeTable", &table), ("networkSecurityGroup", &rules)]
        {
            self.set_property(&nodes, property, json!({ "id": id }));
        }

        let (domain, hosts): (_, &[_]) = match tool {
            CAPZ => ("capz.io", &["apiserver"]),
            _ => ("example.com", &["api", "api-int", "*.apps"]),
        };
        let zone = make(&format!("privateDnsZones/{cluster}.{domain}"), json!({}));
        let child = |path: &str, properties: Value| {
            self.put(&format!("{zone}/{path}"), json!({ "properties": properties }))
        };
        child("SOA/@", json!({ "ttl": 3600, "soaRecord": { "host": "azureprivatedns.net" } }));
        for host in hosts.iter().chain(&["shop"]) {
            child(
                &format!("A/{host}"),
                json!({ "ttl": 300, "aRecords": [{ "ipv4Address": "10.0.0.100" }] }),
            );
        }
        let marker = format!(r#""heritage=external-dns,external-dns/owner={cluster}""#);
        child("TXT/a-shop", json!({ "ttl": 300, "txtRecords": [{ "value": [marker] }] }));
        let link = json!({ "registrationEnabled": false, "virtualNetwork": { "id": vnet } });
        let link = own(child(&format!("virtualNetworkLinks/{cluster}-vnet-link"), link));
        Dead { group, vnet, nodes, nat, address, table, zone, link }
    }
}
