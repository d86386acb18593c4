//! One TCP connection on AWS, there and back. `None` means that the packet is dropped.

use std::net::IpAddr;

use ipnet::IpNet;
use netmend_core::id::ResourceId;
use netmend_core::model::{Party, Subnet, Wiring};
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

enum Arrival<'a> {
    Interface(&'a ResourceId),
    Nat(Host),
    /// The internet, or the service behind a gateway endpoint.
    Outside,
}

impl<'a> Walker<'a> {
    pub fn connect(&self, from: &Host, to: IpAddr, port: u16) -> Fate {
        let packet = Packet { from: from.address, to, port };
        self.exchange(from, packet).map_or(Fate::Dropped, |()| Fate::Works)
    }

    fn exchange(&self, from: &Host, packet: Packet) -> Option<()> {
        require(from.interface.iter().all(|it| self.groups_allow(it, false, packet)))?;
        let answering = match self.carry(&from.subnet, packet)? {
            Arrival::Outside => return self.acl(&from.subnet, true, packet.reply()),
            Arrival::Interface(id) => {
                require(self.groups_allow(id, true, packet))?;
                Host::of(self.estate, id)
            }
            Arrival::Nat(nat) => {
                // A NAT gateway whose own subnet routes to it sends to itself for ever.
                require(nat.address != from.address)?;
                self.exchange(&nat, Packet { from: nat.address, ..packet })?;
                nat
            }
        };
        match self.carry(&answering.subnet, packet.reply())? {
            Arrival::Interface(id) => require(from.interface.as_ref() == Some(id)),
            Arrival::Nat(_) | Arrival::Outside => None,
        }
    }

    /// Takes a packet by the tables and through the ACLs, until something takes it in.
    fn carry(&self, start: &ResourceId, packet: Packet) -> Option<Arrival<'a>> {
        let estate = self.estate;
        let mut here = &estate.subnets[start];
        for _ in 0..MOST_HOPS {
            let routes = table(estate, &here.id)?.routes.iter();
            let each =
                routes.flat_map(|it| self.prefixes(&it.to).into_iter().map(move |to| (to, it)));
            let route = longest(each, packet.to).filter(|it| !it.blackhole)?;
            match &route.via {
                Hop::Local => {
                    self.cross(here, &subnet_with(estate, &here.network, packet.to)?.id, packet)?;
                    let mut all = estate.interfaces.keys();
                    return all
                        .find(|it| holds(self.wiring(it), packet.to))
                        .map(Arrival::Interface);
                }
                Hop::Instance { interface, .. } => {
                    let node = estate.interfaces.get(&ResourceId::new(interface.as_ref()?))?;
                    self.cross(here, node.subnet.as_ref()?, packet)?;
                    require(
                        self.wiring(&node.id).forwards && runs_pod(self.pods, &node.id, packet.to),
                    )?;
                    return Some(Arrival::Interface(&node.id));
                }
                Hop::Nat(id) => {
                    let nat = estate.nats.get(&id.0)?;
                    let (address, subnet) = (nat.assigned[0].private.addr(), nat.subnet.clone()?.0);
                    self.cross(here, &subnet, packet)?;
                    return Some(Arrival::Nat(Host { address, subnet, interface: None }));
                }
                hop @ (Hop::Internet(_) | Hop::Endpoint(_)) => {
                    let is_public = packet.to == INTERNET
                        || self
                            .estate
                            .prefix_lists
                            .values()
                            .any(|it| within(&it.prefixes, packet.to));
                    require(is_public && within(&here.ranges, packet.from))?;
                    require(matches!(hop, Hop::Endpoint(_)) || self.has_public(packet.from))?;
                    return self.acl(&here.id, false, packet).map(|()| Arrival::Outside);
                }
                Hop::Other(id) => here = self.transit(here, &ResourceId::new(id), packet)?,
                Hop::Ip(_) => panic!("AWS has no such hop"),
            }
        }
        None
    }

    /// The subnet in which a packet leaves a transit gateway.
    fn transit(&self, here: &Subnet, id: &ResourceId, packet: Packet) -> Option<&'a Subnet> {
        let estate = self.estate;
        let attachments = &estate.transit_gateways.get(id)?.attachments;
        let entry = attachments.iter().find(|it| it.to == here.network.0)?;
        let door = entry.subnets.iter().find(|it| estate.subnets[&it.0].zone == here.zone)?;
        self.cross(here, door, packet)?;
        let routes = &estate.transit_tables.get(entry.table.as_ref()?)?.routes;
        let route = longest(routes.iter().map(|it| (self.prefixes(&it.to)[0], it)), packet.to)?;
        let exit = attachments.iter().find(|it| route.attachments.contains(&it.id))?;
        exit.subnets.iter().map(|it| &estate.subnets[&it.0]).min_by_key(|it| it.zone != here.zone)
    }

    fn prefixes(&self, destination: &Destination) -> Vec<IpNet> {
        match destination {
            Destination::Prefix(prefix) => vec![*prefix],
            Destination::Named(id) => {
                self.estate.prefix_lists[&ResourceId::new(id)].prefixes.clone()
            }
        }
    }

    fn wiring(&self, interface: &ResourceId) -> &'a Wiring {
        self.estate.interfaces[interface].wiring.as_ref().unwrap()
    }

    fn has_public(&self, address: IpAddr) -> bool {
        let interfaces = self.estate.interfaces.keys().flat_map(|it| &self.wiring(it).addresses);
        let mut all = interfaces.chain(self.estate.nats.values().flat_map(|it| &it.assigned));
        all.any(|it| it.private.addr() == address && it.public.is_some())
    }

    /// No ACL is asked within a subnet.
    fn cross(&self, from: &Subnet, to: &ResourceId, packet: Packet) -> Option<()> {
        if from.id.0 == *to {
            return Some(());
        }
        self.acl(&from.id, false, packet).and(self.acl(to, true, packet))
    }

    fn acl(&self, subnet: &ResourceId, inbound: bool, packet: Packet) -> Option<()> {
        let mut acls = self.estate.acls.values();
        let acl = acls.find(|acl| acl.subnets.iter().any(|it| it.0 == *subnet)).unwrap();
        require(packet.ruling(&acl.rules, inbound, |_, _| false)?)
    }

    fn groups_allow(&self, interface: &ResourceId, inbound: bool, packet: Packet) -> bool {
        let names = |party: &Party, address| match party {
            Party::Group(group) => (self.estate.interfaces.keys().map(|it| self.wiring(it)))
                .any(|it| it.groups.contains(group) && holds(it, address)),
            Party::List(list) => within(&self.estate.prefix_lists[list].prefixes, address),
            Party::Prefix(_) | Party::Tag(_) => false,
        };
        let groups =
            self.wiring(interface).groups.iter().map(|it| &self.estate.security_groups[it]);
        let mut rules = groups.flat_map(|it| it.rules.iter().flatten());
        rules.any(|it| it.inbound == inbound && packet.meets(it, names))
    }
}
