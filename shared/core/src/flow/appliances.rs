//! The machines and endpoints that routes lead to: nodes, which have the pods, and appliances, which
//! pass a packet on as rules of their own decide.

use ipnet::IpNet;
use itertools::Itertools;

use super::estate::Flows;
use super::host::{Device, Host};
use super::packet::{Packet, Passed, Target};
use super::trip::{Trip, Went};
use crate::facts::Known;
use crate::id::ResourceId;
use crate::model::{Endpoint, Interface, Kind, Network, Service};
use crate::path::{Leg, Pods, is_private, same_version};
use crate::report::evidence::{Blindness, Crossing, Obstacle, Passage, Unknown, Unseen};
use crate::route::{Destination, Hop};

impl<'f> Flows<'f, '_> {
    /// Whoever a next hop may be in a network. An Azure address that no NIC has is a firewall's or a
    /// load balancer's.
    pub(super) fn next_hops(&self, network: &Network, hop: &Hop) -> Known<Vec<Host<'f>>> {
        let ids = match (hop, network.id.azure_scope()) {
            (Hop::Ip(ip), Some(scope)) => {
                let ip = (*ip).into();
                let Some((scope, subnet)) = self.subnet_with(&scope, &network.id, ip)? else {
                    return Ok(Vec::new());
                };
                let hosts = self.hosts_in(scope, subnet).at(ip);
                return Ok(if hosts.is_empty() {
                    vec![Host::range(scope, subnet, ip)]
                } else {
                    hosts
                });
            }
            (Hop::Endpoint(id), _) => {
                let is_its = |it: &Interface| it.service() == Some(&Service::Endpoint(id.clone()));
                self.everywhere()
                    .filter(|(_, it)| is_its(it))
                    .map(|(_, it)| it.id.clone())
                    .collect_vec()
            }
            // A route's interface tells more than its instance.
            _ => hop.targets().map(ResourceId::new).collect_vec().into_iter().rev().collect(),
        };
        for id in &ids {
            if let Some(host) = self.main_hosts_of(id)?.into_iter().next() {
                return Ok(vec![host]);
            }
        }
        self.sees_every_host()?;
        Err(Unknown::Missing { kind: Kind::Interface, id: ResourceId::new(&hop.to_string()) })
    }

    /// <https://docs.aws.amazon.com/vpc/latest/userguide/work-with-nat-instances.html#EIP_Disable_SrcDestCheck>
    /// and <https://learn.microsoft.com/azure/virtual-network/virtual-network-network-interface>.
    fn require_forwarding(host: &Host<'f>) -> Went {
        match (&host.device, host.wiring()) {
            (_, Some(wiring)) if wiring.forwards || host.service().is_some() => Ok(()),
            (Device::Interface(it, _), _) => {
                let machine = host.machine().unwrap_or(&it.id).to_string();
                Err(Obstacle::SourceCheck { machine, interface: it.id.clone() }.into())
            }
            (Device::Nic(it), _) => Err(Obstacle::NoForwarding { nic: it.id.clone() }.into()),
            (Device::None | Device::Unread(_) | Device::Nat(_), _) => Ok(()),
        }
    }

    /// A request for pods has come to their node.
    pub(super) fn to_node(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        node: &Hop,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        let paths = self.paths(from.scope);
        let home = packet
            .target
            .pods
            .as_ref()
            .map_or_else(|| paths.network(&from.subnet.network), |it| Ok(it.0.home))?;
        let unplaced = || Unseen::NodeSubnet { node: node.clone() };
        let nodes = match self.next_hops(home, node) {
            Ok(nodes) if nodes.is_empty() => return self.lose(trip, from, packet, unplaced()),
            Ok(nodes) => nodes,
            Err(why) => return self.lose(trip, from, packet, why.into()),
        };
        // The NICs of the other nodes show that this one's would have been listed too.
        let has_nodes = |it: &Host<'f>| {
            self.hosts_in(it.scope, it.subnet)
                .all
                .iter()
                .any(|it| it.wiring().is_some_and(|it| it.forwards))
        };
        if nodes.iter().any(|it| matches!(it.device, Device::None) && has_nodes(it)) {
            return Err(Obstacle::NoNode { node: node.to_string(), pods: packet.to }.into());
        }
        let passage = Passage::Node { node: node.clone(), pods: packet.to };
        trip.legs.push(Leg { at: home.id.0.clone(), reply: false, passage });
        let each = nodes.iter().map(|node| {
            trip.then(|trip| {
                if !from.is_one_with(node) {
                    Self::require_forwarding(node)?;
                }
                self.arrive(trip, from, &Host { public: None, ..node.at(packet.to) }, packet)
            })
        });
        trip.adopt(Trip::all(each))
    }

    /// A route leads to a machine or an endpoint that is not known to be the destination's node.
    pub(super) fn to_machine(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        hop: &Hop,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        let paths = self.paths(from.scope);
        let routes = paths.routes_of(from.subnet)?;
        let route = paths
            .table_of(from.subnet)?
            .into_iter()
            .flat_map(|it| &it.routes)
            .find(|it| it.via == *hop);
        if let (Hop::Endpoint(id), Some(Destination::Named(_))) = (hop, route.map(|it| &it.to)) {
            return self.to_gateway_endpoint(trip, from, id, packet);
        }
        if self.has_pods_on(from, routes.network, hop, packet) {
            return self.to_node(trip, from, hop, packet);
        }
        let is_home = |(_, ranges): &(_, &[IpNet])| matches!(hop, Hop::Ip(ip) if ranges.iter().any(|it| it.contains(ip)));
        let peer = routes.routed_peers().find(is_home).map(|(it, _)| paths.network(&it.remote));
        let found = peer.unwrap_or(Ok(routes.network)).and_then(|it| self.next_hops(it, hop));
        match found.map(|mut hosts| hosts.pop()) {
            Ok(Some(machine)) if self.has_address(&machine, packet.to) => {
                self.deliver(trip, from, (machine.scope, &machine.subnet.id), packet)
            }
            Ok(Some(appliance)) => {
                self.pass(trip, from, &appliance, packet)?;
                self.through_appliance(trip, &appliance, hop, packet)
            }
            Ok(None) | Err(Unknown::Missing { .. } | Unknown::Outside { .. }) => {
                self.lose(trip, from, packet, Unseen::Appliance { hop: hop.clone() })
            }
            Err(why) => self.lose(trip, from, packet, why.into()),
        }
    }

    /// Whether a packet is for the next hop itself, which then has nothing to pass on.
    fn has_address(&self, hop: &Host<'f>, to: IpNet) -> bool {
        let is_only_owner = |id| {
            let owners = self.machines_at(hop.scope, hop.subnet, to);
            owners.iter().map(Host::id).all_equal_value() == Ok(Some(id))
        };
        hop.address == to || (hop.subnet.contains(to) && hop.id().is_some_and(is_only_owner))
    }

    /// Whether the hop is the node of an address that was not known to be a pod's. That is so when the
    /// flow has come from another VPC.
    fn has_pods_on(
        &self,
        from: &Host<'f>,
        network: &'f Network,
        hop: &Hop,
        packet: &Packet<'_, 'f>,
    ) -> bool {
        let is_it = |pods: &Pods<'_>| {
            let mut routes = pods.routes.iter().filter(|it| it.via.same_target(hop));
            routes.any(|it| it.to.prefix().is_some_and(|it| it.contains(&packet.to)))
        };
        let clusters = || Pods::of_clusters_in(self.facts, from.scope, &network.id, None);
        from.is_on_aws()
            && !packet.is_reply()
            && packet.target.pods.is_none()
            && clusters().is_ok_and(|all| all.iter().any(is_it))
    }

    /// Whether it is the cloud's own firewall, which keeps state and sends nothing through a tunnel.
    fn is_firewall(&self, host: &Host<'f>) -> bool {
        let Some(Service::Endpoint(id)) = host.service() else {
            return host.subnet.has_azure_firewall();
        };
        self.named::<Endpoint>(host.scope, &ResourceId::new(id)).is_ok_and(|it| it.firewall)
    }

    /// An appliance may send a packet on from any of its interfaces, as it is or from its own address.
    /// The flow is broken only if it would be whichever the appliance does.
    pub(super) fn through_appliance(
        &self,
        trip: &mut Trip<'f>,
        entry: &Host<'f>,
        hop: &Hop,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        self.require_running(trip, entry)?;
        Self::require_forwarding(entry)?;
        let is_firewall = self.is_firewall(entry);
        let name = format!("{} {hop}", if is_firewall { "firewall" } else { "appliance" });
        let id = entry.machine().map_or_else(|| hop.to_string(), |it| it.key().to_owned());
        let passed = Passed { id, name: name.clone() };
        if packet.appliances.contains(&passed) {
            return Err(Obstacle::Circle { at: name }.into());
        }
        let at = entry.id().unwrap_or(&entry.subnet.id);
        trip.note(at, packet.is_reply(), Crossing::Appliance { name: name.clone() });
        if is_firewall && packet.request.as_ref().is_some_and(|there| !there.contains(&passed)) {
            return Err(Obstacle::RepliesOnly { name }.into());
        }
        trip.is_delegated = true;
        if !trip.trusts_firewalls {
            trip.doubt(Blindness::Firewall { name: name.clone() });
        }

        let others = entry.machine().map(|id| self.hosts_of(id)).transpose()?.into_iter().flatten();
        let others = others.filter(|it| same_version(&it.address, &packet.to));
        let exits = [entry.clone()].into_iter().chain(others).unique_by(Host::id).collect_vec();
        let appliances = [&packet.appliances[..], &[passed]].concat();
        let onward = Packet { appliances, hides_groups: true, ..packet.clone() };
        // Azure gives no way to the internet to an address that is not the sender's own.
        let must_translate =
            !entry.is_on_aws() && !packet.is_reply() && packet.target.is_internet();
        let unchanged = exits.iter().filter(|_| !must_translate);
        let mut ways =
            unchanged.map(|exit| trip.then(|trip| self.send(trip, exit, &onward))).collect_vec();
        // A Gateway Load Balancer's endpoint hands each packet back as it was.
        if !packet.is_reply() && entry.service().is_none() {
            ways.extend(exits.iter().map(|exit| {
                trip.then(|trip| {
                    trip.note(at, false, Crossing::Translated { name: format!("The {name}") });
                    // Only on the way to the internet can an appliance be expected to translate.
                    if is_private(packet.to) {
                        trip.doubt(Blindness::OneSided { name: name.clone(), by_reply: false });
                    }
                    let target = Target { address: packet.to, ..packet.target.clone() };
                    self.connect(
                        trip,
                        &Packet::new(exit, &target, Self::standing_in(packet, name.clone())?),
                    )?;
                    self.send(trip, entry, &packet.reply(entry))
                })
            }));
        }
        if !is_firewall && self.may_tunnel(entry, packet) {
            let why = Unseen::Appliance { hop: hop.clone() };
            ways.push(trip.then(|trip| self.resume(trip, packet, why)));
        }
        trip.adopt(Trip::any(ways))
    }

    /// Whether an appliance may have a way that no route shows: it is one of several behind a load
    /// balancer, or the destination is private and in no network that it is in or peered with.
    fn may_tunnel(&self, entry: &Host<'f>, packet: &Packet<'_, 'f>) -> bool {
        let Ok(routes) = self.paths(entry.scope).routes_of(entry.subnet) else { return true };
        let pods = packet.target.pods.as_ref().filter(|_| !packet.is_reply());
        let near = pods.map_or(&[packet.to][..], |(pods, _)| &pods.home.ranges).to_vec();
        let is_near = routes.near().any(|range| near.iter().any(|it| range.contains(it)));
        let is_hidden = entry.id().is_none() || entry.service().is_some();
        is_hidden || (is_private(packet.to) && !is_near)
    }
}
