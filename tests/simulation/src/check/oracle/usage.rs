//! What speaks against deleting a resource.

use netmend_core::id::{Provider, ResourceId};
use netmend_core::model::Kind;
use netmend_core::route::Hop;
use netmend_embedded::Estate;

use super::{Oracle, owner};

/// An endpoint in a subnet with this delegation answers others from its VNet's zones.
const RESOLVER: &str = "Microsoft.Network/dnsResolvers";

impl Oracle<'_> {
    /// Every reason, other than a reference, not to delete it.
    pub fn objections(self, id: &ResourceId, kind: Kind) -> Vec<&'static str> {
        let keywords: &[&str] = match kind {
            Kind::Nat => &["nat"],
            Kind::Table => &["route-table"],
            Kind::Address => &["address"],
            Kind::Zone => &["dns", "linked-dns"],
            _ => &[],
        };
        let made = self.is_netmends(id);
        let mirror = made && id.provider() == Provider::Azure;
        reasons([
            (
                !mirror && !keywords.iter().any(|keyword| self.asks(id, keyword)),
                "not tagged for cleanup",
            ),
            (!made && self.owner(id).is_none(), "not owned by a cluster"),
            (self.aks_of(id).is_some(), "in a live AKS node group"),
            (self.is_held(id), "held by a tag"),
        ])
    }

    pub(super) fn asks(self, id: &ResourceId, keyword: &str) -> bool {
        self.lineage(id).iter().any(|id| self.lists(id, "netmend-cleanup", keyword))
    }

    /// Every way in which it is in use.
    pub fn references(self, id: &ResourceId) -> Vec<&'static str> {
        let Estate { tables, nats, addresses, zones, zone_contents, networks, .. } = self.0;
        let live = self.owner(id).filter(|cluster| self.is_alive(cluster));
        if let Some(nat) = nats.get(id) {
            let routed =
                tables.values().flat_map(|t| &t.routes).any(|r| r.via == Hop::Nat(nat.id.clone()));
            let stranded = nat.network.as_ref().is_some_and(|vpc| self.has_a_stranded_node(vpc));
            reasons([
                (routed, "the target of a route"),
                (!nat.users.is_empty(), "attached"),
                (stranded && !routed, "a stranded node's only way out"),
            ])
        } else if let Some(table) = tables.get(id) {
            let discovery = live.map(|cluster| format!("kubernetes.io/cluster/{cluster}"));
            let only = discovery.is_some_and(|key| {
                tables.values().filter(|t| t.tags.contains_key(&key)).map(|t| &t.id).eq([&table.id])
            });
            let to_nodes =
                table.routes.iter().any(|r| matches!(r.via, Hop::Ip(_) | Hop::Instance { .. }));
            reasons([
                (table.main || !table.associations.is_empty(), "associated"),
                (live.is_some() && to_nodes, "holding a live cluster's pod routes"),
                (only, "a live cluster's only discoverable table"),
            ])
        } else if let Some(address) = addresses.get(id) {
            reasons([(!address.users.is_empty(), "attached")])
        } else if let Some((zone, contents)) = zones.get(id).zip(zone_contents.get(id)) {
            let azure = id.provider() == Provider::Azure;
            let own_record = |name: &str| name == "@" || (azure && name == "apiserver");
            let links = contents.links.iter().filter(|_| azure);
            let linked: Vec<_> =
                links.clone().filter_map(|link| networks.get(&link.network.0)).collect();
            let inside =
                |server| linked.iter().flat_map(|vnet| &vnet.ranges).any(|r| r.contains(server));
            let mut subnets = linked.iter().flat_map(|vnet| self.0.subnets_of(&vnet.id));
            let resolver = subnets.any(|subnet| subnet.delegations.iter().any(|to| to == RESOLVER));
            let bypassed = !resolver
                && linked.iter().all(|vnet| {
                    !vnet.dns_servers.is_empty() && !vnet.dns_servers.iter().any(inside)
                });
            let resolving = live.is_some() && !linked.is_empty();
            reasons([
                (zone.public || zone.linked_service.is_some(), "public or another service's"),
                (
                    !contents.records.iter().all(|r| own_record(&r.name)),
                    "holding a stranger's record",
                ),
                (links.clone().any(|link| owner(&link.tags).is_none()), "linked by a stranger"),
                (
                    resolving && !(bypassed && self.asks(id, "linked-dns")),
                    "resolving for a live cluster",
                ),
            ])
        } else {
            Vec::new()
        }
    }
}

pub(super) fn reasons<const N: usize>(tests: [(bool, &'static str); N]) -> Vec<&'static str> {
    tests.into_iter().filter_map(|(holds, reason)| holds.then_some(reason)).collect()
}
