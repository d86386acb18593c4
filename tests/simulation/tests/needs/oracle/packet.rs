//! What the walkers of both clouds share: hosts, TCP packets, and matching a rule or a route.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use netmend_core::id::ResourceId;
use netmend_core::model::{Access, FilterRule, Party, Service, Subnet, Table, Wiring};
use netmend_core::route::Hop;
use netmend_embedded::Estate;

/// An address for documentation that no estate uses.
pub const INTERNET: IpAddr = IpAddr::V4(Ipv4Addr::new(203, 0, 113, 200));
/// No estate's rules tell one port that a client may pick from another.
const CLIENT_PORT: u16 = 40000;
const TCP: u8 = 6;
/// A packet that has been routed this often is in a loop.
pub const MOST_HOPS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Works,
    /// A firewall sees the request and not the reply.
    OneSided,
    Dropped,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub address: IpAddr,
    pub subnet: ResourceId,
    /// A gateway or another service of the cloud has none.
    pub interface: Option<ResourceId>,
}

impl Host {
    pub fn of(estate: &Estate, id: &ResourceId) -> Self {
        let (subnet, wiring) = match estate.nics.get(id) {
            Some(nic) => (&nic.subnet, Some(&nic.wiring)),
            None => (&estate.interfaces[id].subnet, estate.interfaces[id].wiring.as_ref()),
        };
        let address = wiring.unwrap().addresses[0].private.addr();
        Self { address, subnet: subnet.clone().unwrap().0, interface: Some(id.clone()) }
    }

    pub fn is_hop(&self, hop: &Hop) -> bool {
        match hop {
            Hop::Ip(address) => *address == self.address,
            Hop::Instance { interface, .. } => {
                interface.as_deref().map(ResourceId::new) == self.interface
            }
            _ => false,
        }
    }
}

pub fn hosts<'a>(estate: &'a Estate, service: &'a Service) -> impl Iterator<Item = Host> {
    let own = estate.interfaces.values().filter(move |it| it.serves.as_ref() == Some(service));
    own.map(|it| Host::of(estate, &it.id))
}

#[derive(Clone, Copy)]
pub struct Packet {
    pub from: IpAddr,
    pub to: IpAddr,
    pub port: u16,
}

impl Packet {
    pub fn reply(self) -> Self {
        Self { from: self.to, to: self.from, port: CLIENT_PORT }
    }

    /// `names` says whether a group, a list or a tag has an address.
    pub fn meets(self, rule: &FilterRule, names: impl Fn(&Party, IpAddr) -> bool) -> bool {
        assert!(rule.source_ports.is_empty(), "the oracle knows no source ports");
        let covers = |parties: &[Party], address| {
            let has = |party: &Party| match party {
                Party::Prefix(prefix) => prefix.contains(&address),
                other => names(other, address),
            };
            parties.is_empty() || parties.iter().any(has)
        };
        rule.protocol.is_none_or(|it| it == TCP)
            && (rule.ports.is_empty()
                || rule.ports.iter().any(|it| (it.0..=it.1).contains(&self.port)))
            && covers(&rule.sources, self.from)
            && covers(&rule.destinations, self.to)
    }

    /// Whether the matching rule with the lowest number allows, if any matches.
    pub fn ruling(
        self,
        rules: &[FilterRule],
        inbound: bool,
        names: impl Fn(&Party, IpAddr) -> bool,
    ) -> Option<bool> {
        let matching = rules.iter().filter(|it| it.inbound == inbound && self.meets(it, &names));
        matching.min_by_key(|it| it.priority).map(|it| it.access != Access::Deny)
    }
}

/// One port from each stretch that the estate's rules tell apart.
pub fn telling_ports(estate: &Estate) -> Vec<u16> {
    let groups = estate.security_groups.values().flat_map(|it| it.rules.iter().flatten());
    let acls = estate.acls.values().flat_map(|it| &it.rules);
    let rules = groups.chain(acls).chain(estate.nsgs.values().flat_map(|it| &it.rules));
    let edges = rules.flat_map(|it| &it.ports).flat_map(|it| [it.0, it.1.saturating_add(1)]);
    Vec::from_iter(BTreeSet::from_iter(edges.chain([1])))
}

pub fn require(it_holds: bool) -> Option<()> {
    it_holds.then_some(())
}

pub fn within(ranges: &[IpNet], address: IpAddr) -> bool {
    ranges.iter().any(|it| it.contains(&address))
}

pub fn holds(wiring: &Wiring, address: IpAddr) -> bool {
    wiring.addresses.iter().any(|it| it.private.contains(&address))
}

/// Whether the address is that of a pod on the node that has this interface.
pub fn runs_pod(pods: &[(Host, IpNet)], interface: &ResourceId, address: IpAddr) -> bool {
    pods.iter()
        .any(|(node, it)| node.interface.as_ref() == Some(interface) && it.contains(&address))
}

pub fn subnet_with<'a>(
    estate: &'a Estate,
    network: &ResourceId,
    address: IpAddr,
) -> Option<&'a Subnet> {
    estate.subnets.values().find(|it| it.network.0 == *network && within(&it.ranges, address))
}

/// A subnet's own table, or else its VPC's main one.
pub fn table<'a>(estate: &'a Estate, subnet: &ResourceId) -> Option<&'a Table> {
    match estate.table_of(subnet) {
        Some(id) => estate.tables.get(&id.0),
        None => estate
            .tables
            .values()
            .find(|it| it.main && it.network.as_ref() == estate.network_of(subnet)),
    }
}

/// Of the longest matches, the last.
pub fn longest<T>(routes: impl IntoIterator<Item = (IpNet, T)>, to: IpAddr) -> Option<T> {
    let matching = routes.into_iter().filter(|(prefix, _)| prefix.contains(&to));
    matching.max_by_key(|(prefix, _)| prefix.prefix_len()).map(|(_, hop)| hop)
}
