//! One TCP connection on Azure, there and back. `None` means that the packet is dropped. An Azure
//! Firewall passes everything, and translates the source only of what goes to the internet.

use std::net::IpAddr;

use ipnet::IpNet;
use netmend_core::id::NetworkId;
use netmend_core::model::{Nic, Party, Peering, Subnet};
use netmend_core::route::{Destination, Hop};
use netmend_embedded::Estate;

use super::packet::{
    Fate, Host, INTERNET, MOST_HOPS, Packet, holds, longest, require, runs_pod, subnet_with, table,
    within,
};

pub struct Walker<'a> {
    pub estate: &'a Estate,
    pub pods: &'a [(Host, IpNet)],
}

/// Where a packet ends.
struct Arrival<'a> {
    /// The subnet that it is delivered in, or from which it leaves for the internet.
    subnet: &'a Subnet,
    nic: Option<&'a Nic>,
    /// The address of the firewall that it has passed.
    firewall: Option<IpAddr>,
}

impl<'a> Walker<'a> {
    pub fn connect(&self, from: &Host, to: IpAddr, port: u16) -> Fate {
        self.exchange(from, Packet { from: from.address, to, port }).unwrap_or(Fate::Dropped)
    }

    fn exchange(&self, from: &Host, packet: Packet) -> Option<Fate> {
        let start = &self.estate.subnets[&from.subnet];
        let nic = from.interface.as_ref().map(|it| &self.estate.nics[it]);
        self.nsgs(start, nic, false, packet)?;
        let there = self.carry(start, packet)?;
        if packet.to != INTERNET {
            self.nsgs(there.subnet, there.nic, true, packet)?;
        } else if there.firewall.is_none() {
            return self.has_outbound_access(start, nic?).then_some(Fate::Works);
        }
        // Only the firewall's own rules say whether it sends this on from its own address, and so
        // whether the reply needs a route to the firewall at all.
        if let Some(firewall) = there.firewall.filter(|_| packet.to != INTERNET)
            && self.route(there.subnet, packet.from) != Some(Hop::Ip(firewall))
        {
            self.carry(there.subnet, Packet { to: firewall, ..packet.reply() })?;
            return Some(Fate::OneSided);
        }
        let back = self.carry(there.subnet, packet.reply())?;
        require(back.subnet.id == start.id)?;
        require(back.firewall.is_none() || back.firewall == there.firewall).map(|()| Fate::Works)
    }

    fn carry(&self, mut subnet: &'a Subnet, packet: Packet) -> Option<Arrival<'a>> {
        let mut firewall = None;
        for _ in 0..MOST_HOPS {
            let next = match self.route(subnet, packet.to)? {
                Hop::Internet(_) => {
                    return (packet.to == INTERNET).then_some(Arrival {
                        subnet,
                        nic: None,
                        firewall,
                    });
                }
                Hop::Local => packet.to,
                Hop::Ip(address) => address,
                _ => return None,
            };
            subnet = self.neighbour(subnet, next, packet)?;
            let nic = self.estate.nics.values().find(|it| holds(&it.wiring, next));
            let is_pod = |it: &Nic| it.wiring.forwards && runs_pod(self.pods, &it.id, packet.to);
            if next == packet.to || nic.is_some_and(is_pod) {
                return Some(Arrival { subnet, nic, firewall });
            }
            require(subnet.id.name() == "AzureFirewallSubnet")?;
            firewall = Some(next);
        }
        None
    }

    /// A peering's route counts as a local one. No estate uses a private address that only the
    /// system's default route would match, so `carry` drops those in place of the routes to `None`.
    fn route(&self, subnet: &Subnet, to: IpAddr) -> Option<Hop> {
        let default = ("0.0.0.0/0".parse().unwrap(), Hop::Internet("Internet".into()));
        let peers = self.peerings(&subnet.network).flat_map(|it| &it.ranges);
        let near = self.ranges(&subnet.network).iter().chain(peers).map(|it| (*it, Hop::Local));
        longest([default].into_iter().chain(near).chain(self.written(subnet)), to)
    }

    fn written(&self, subnet: &Subnet) -> impl Iterator<Item = (IpNet, Hop)> {
        let routes = table(self.estate, &subnet.id).into_iter().flat_map(|it| &it.routes);
        routes.map(|it| match &it.to {
            Destination::Prefix(prefix) => (*prefix, it.via.clone()),
            Destination::Named(tag) => panic!("the oracle does not know {tag}"),
        })
    }

    /// The subnet of an address in the same VNet, or in a peer that accepts the packet.
    fn neighbour(&self, from: &Subnet, address: IpAddr, packet: Packet) -> Option<&'a Subnet> {
        subnet_with(self.estate, &from.network, address).or_else(|| {
            let peer = self.peerings(&from.network).find(|it| within(&it.ranges, address))?;
            let far_side = self.peerings(&peer.remote).find(|it| it.remote == from.network)?;
            require(within(self.ranges(&from.network), packet.from) || far_side.forwarded?)?;
            subnet_with(self.estate, &peer.remote, address)
        })
    }

    fn ranges(&self, vnet: &NetworkId) -> &'a [IpNet] {
        &self.estate.networks[&vnet.0].ranges
    }

    fn peerings(&self, vnet: &NetworkId) -> impl Iterator<Item = &'a Peering> + use<'a> {
        self.estate.networks[&vnet.0].peerings.iter().filter(|it| it.connected)
    }

    /// A NAT gateway takes over from every other method, even if it has no address.
    fn has_outbound_access(&self, subnet: &Subnet, nic: &Nic) -> bool {
        let estate = self.estate;
        if let Some(nat) = &subnet.nat {
            return !estate.nats[&nat.0].addresses.is_empty();
        }
        if let Some(aks) = estate.clusters.values().find(|it| it.node_subnets.contains(&subnet.id))
        {
            return aks.outbound.is_none();
        }
        let mut outbound = estate.machines.values().flat_map(|it| &it.outbound_pools);
        outbound.any(|it| nic.pools.contains(it)) || subnet.public_by_default == Some(true)
    }

    fn nsgs(
        &self,
        subnet: &Subnet,
        nic: Option<&Nic>,
        inbound: bool,
        packet: Packet,
    ) -> Option<()> {
        let is_virtual_network = |address| {
            let mut peers = self.peerings(&subnet.network).filter(|it| it.access == Some(true));
            within(self.ranges(&subnet.network), address)
                || peers.any(|it| within(&it.ranges, address))
                || self.written(subnet).any(|(prefix, _)| prefix.contains(&address))
        };
        let names = |party: &Party, address| match party {
            Party::Tag(tag) if tag == "VirtualNetwork" => is_virtual_network(address),
            Party::Tag(tag) => tag == "Internet" && address == INTERNET,
            other => panic!("the oracle does not know {other}"),
        };
        let by_default = is_virtual_network(packet.from) && is_virtual_network(packet.to)
            || !inbound && packet.to == INTERNET;
        let mut nsgs = subnet.nsg.iter().chain(nic.and_then(|it| it.nsg.as_ref()));
        require(nsgs.all(|it| {
            packet.ruling(&self.estate.nsgs[it].rules, inbound, names).unwrap_or(by_default)
        }))
    }
}
