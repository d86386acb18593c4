//! The ways between a network and the internet, and the NAT gateways on them.
//!
//! AWS: <https://docs.aws.amazon.com/vpc/latest/userguide/VPC_Internet_Gateway.html> and
//! <https://docs.aws.amazon.com/vpc/latest/userguide/nat-gateway-basics.html>.
//! Azure: <https://learn.microsoft.com/azure/virtual-network/ip-services/default-outbound-access>.

use ipnet::IpNet;

use super::estate::{Flows, older};
use super::host::{Device, Host, SOME_PUBLIC_ADDRESS};
use super::packet::{Packet, Target};
use super::trip::{Stop, Trip, Went};
use crate::facts::Known;
use crate::id::{NatId, ResourceId};
use crate::model::{Address, Cluster, How, Machine, Nat, PublicBlock, Subnet, Table};
use crate::path::{Leg, NOWHERE, after_nat64, is_private};
use crate::ports::{ICMP, Ports, TCP, UDP};
use crate::report::evidence::{Blindness, Crossing, Fault, Obstacle, Passage, Unseen};
use crate::route::{Hop, is_one_address};

impl<'f> Flows<'f, '_> {
    /// Routes have sent a packet to the internet.
    pub(super) fn go_public(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        let is_egress_only = matches!(
            trip.legs.last().map(|it| &it.passage),
            Some(Passage::Table { route, .. }) if route.via.prefix() == Some("eigw")
        );
        if packet.is_reply() && (!packet.is_public || is_egress_only) {
            return Err(Obstacle::Astray { client: packet.to }.into());
        }
        // <https://docs.aws.amazon.com/vpc/latest/userguide/security-vpc-bpa-basics.html>.
        let is_one_way = is_egress_only || matches!(packet.author.device, Device::Nat(_));
        if from.subnet.blocks.is_some_and(|it| it == PublicBlock::Bidirectional || !is_one_way) {
            return Err(Obstacle::Blocked { subnet: from.subnet.id.clone() }.into());
        }
        let source = self.public_source(trip, from, packet)?;
        self.leave(trip, from, packet)?;
        trip.note(&from.subnet.network, packet.is_reply(), Crossing::Public { source });
        if packet.is_reply() {
            return self.come_in(
                trip,
                packet.client,
                &Packet { source, to: packet.client.address, ..packet.clone() },
            );
        }
        let each = self.hosts_with_public(packet.to)?.into_iter().map(|host| {
            let to = host.address;
            let inside =
                Packet { source, to, is_public: true, hides_groups: true, ..packet.clone() };
            trip.then(|trip| self.come_in(trip, &host, &inside))
        });
        if let Some(worst) = Trip::all(each) {
            return trip.adopt(Some(worst));
        }
        // A network may use any addresses as its private ones.
        if packet.target.host.as_ref().is_some_and(|it| it.address == packet.to)
            || NOWHERE.iter().any(|it| it.contains(&packet.to))
        {
            return Err(Fault::ToInternet { subnet: from.subnet.id.clone(), to: packet.to }.into());
        }
        if trip.open.only() == Some((TCP, 25)) {
            trip.doubt(Blindness::Mail);
        }
        if is_one_address(&packet.to) && !packet.target.is_internet() {
            self.require_stranger(trip, packet.to)?;
        }
        self.come_in(trip, packet.client, &packet.reply(packet.client))
    }

    /// Whoever here has some of these public addresses. An IPv6 subnet's own addresses are public.
    fn hosts_with_public(&self, to: IpNet) -> Known<Vec<Host<'f>>> {
        if is_one_address(&to) {
            return Ok(Vec::from_iter(self.host_with_public(to)?));
        }
        let mut subnets = self.everywhere::<Subnet>().filter(|_| to.addr().is_ipv6());
        let Some((scope, subnet)) = subnets.find(|(_, it)| it.contains(to)) else {
            return Ok(Vec::new());
        };
        let machines = self.machines_at(scope, subnet, to);
        Ok(if machines.is_empty() { vec![Host::range(scope, subnet, to)] } else { machines })
    }

    /// An address counts as the internet's only if it has been shown to be nobody's here.
    fn require_stranger(&self, trip: &mut Trip<'f>, to: IpNet) -> Went {
        let is_it = |it: &Address| it.ip.as_ref().is_some_and(|ip| ip.parse() == Ok(to.addr()));
        match self.everywhere::<Address>().find(|(_, it)| is_it(it)) {
            Some((_, it)) if it.users.is_empty() => {
                return Err(Obstacle::Detached { id: it.id.0.clone() }.into());
            }
            Some((_, it)) => trip.doubt(Blindness::Frontend { address: it.id.0.clone() }),
            None => {}
        }
        self.sees_every_host().unwrap_or_else(|why| trip.doubt(why));
        Ok(())
    }

    fn public_source(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        packet: &Packet<'_, 'f>,
    ) -> Result<IpNet, Stop> {
        let author = &packet.author;
        if !from.is_on_aws() {
            let own = author.public.filter(|_| packet.is_reply());
            return own.map_or_else(|| self.azure_way_out(trip, from, author), Ok);
        }
        let is_global = packet.source.addr().is_ipv6() && !is_private(packet.source);
        let public = if is_global { Some(packet.source) } else { author.public };
        let public = public.filter(|_| author.subnet.network == from.subnet.network);
        public.ok_or_else(|| {
            if let Device::Nat(nat) = author.device {
                return Obstacle::BareGateway { nat: nat.id.clone() }.into();
            }
            Obstacle::NoPublicAddress { sender: author.name() }.into()
        })
    }

    /// Azure takes the first of: a NAT gateway, the NIC's public address, a load balancer's outbound
    /// rule, and the subnet's default.
    fn azure_way_out(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        author: &Host<'f>,
    ) -> Result<IpNet, Stop> {
        let (view, subnet) = (&self.facts.view, self.named::<Subnet>(from.scope, &from.subnet.id)?);
        if let (None, Some(own)) = (&subnet.nat, author.public) {
            return Ok(own);
        }
        if author.address.addr().is_ipv6() {
            return Err(Blindness::Ipv6Out { subnet: subnet.id.clone() }.into());
        }
        let others = &Ports::everything() - &[TCP, UDP].map(Ports::of).into_iter().collect();
        trip.doubt_ports(
            &others,
            Blindness::Ping { through: "A way out that is shared".to_owned() },
        );
        if let Some(id) = &subnet.nat {
            let nat = self.named::<Nat>(from.scope, id)?;
            if nat.lacks_addresses {
                return Err(Obstacle::BareGateway { nat: id.clone() }.into());
            }
            return Ok(match &nat.addresses[..] {
                [only] => self.address(from.scope, only),
                _ => SOME_PUBLIC_ADDRESS,
            });
        }
        // Azure's own services bring their own way out.
        if subnet.is_reserved() || subnet.app_gateway || !subnet.delegations.is_empty() {
            return Ok(SOME_PUBLIC_ADDRESS);
        }
        let pools = from.nic().map_or(&[][..], |it| &it.pools);
        for pool in pools {
            view.list::<Machine>(from.scope)?;
            let balancer =
                pool.top_level().and_then(|id| view.found_one::<Machine>(from.scope, &id));
            if balancer.is_some_and(|it| it.outbound_pools.contains(pool)) {
                return Ok(SOME_PUBLIC_ADDRESS);
            }
        }
        match (self.aks_of(from)?, from.nic()) {
            (Some(Cluster { outbound: None, .. }), _) => {}
            (Some(Cluster { id, outbound: Some(kind), .. }), _) => {
                let (cluster, kind) = (id.name().to_owned(), kind.clone());
                return Err(
                    Obstacle::OutboundType { cluster, kind, subnet: subnet.id.clone() }.into()
                );
            }
            (None, _) if subnet.public_by_default == Some(false) => {
                return Err(Obstacle::NoWayOut { subnet: subnet.id.clone() }.into());
            }
            (None, Some(nic)) if !pools.is_empty() => {
                trip.doubt(Blindness::InternalPool { nic: nic.id.clone() })
            }
            (None, _) => {
                let through = "Default outbound access".to_owned();
                trip.close(
                    &Ports::of(ICMP),
                    Obstacle::Unsupported { through, ports: Ports::of(ICMP) },
                )?;
            }
        }
        Ok(SOME_PUBLIC_ADDRESS)
    }

    /// The AKS cluster of which a host is a node. A subnet's range stands for the nodes that it may get.
    pub fn aks_of(&self, host: &Host<'f>) -> Known<Option<&'f Cluster>> {
        let (view, subnet) = (&self.facts.view, host.subnet);
        view.list::<Cluster>(host.scope)?;
        let users = |id: &ResourceId, how| view.seen_users::<Cluster>(host.scope, id, how);
        let clusters = match host.id().map(ResourceId::group) {
            Some(group) => group.map(|it| users(&it, How::Brings)).unwrap_or_default(),
            None => users(&subnet.id, How::RunsIn),
        };
        Ok(clusters.first().copied())
    }

    /// A packet comes from the internet to a host. On AWS the internet gateway may have a table too:
    /// <https://docs.aws.amazon.com/vpc/latest/userguide/gateway-route-tables.html>.
    fn come_in(&self, trip: &mut Trip<'f>, host: &Host<'f>, packet: &Packet<'_, 'f>) -> Went {
        let packet =
            &Packet { is_public: packet.is_public && !packet.is_reply(), ..packet.clone() };
        if let Some(hop) = self.edge_hop(host)? {
            let network = self.network(host.scope, &host.subnet.network)?.1;
            let found = self.next_hops(network, hop)?.pop();
            let appliance = found.ok_or_else(|| Unseen::Appliance { hop: hop.clone() })?;
            self.enter(trip, &appliance, packet)?;
            return self.through_appliance(trip, &appliance, hop, packet);
        }
        self.enter(trip, host, packet)?;
        if packet.is_reply() {
            // On Azure no table routes what comes from the internet, so an appliance must translate.
            if host.is_on_aws() {
                self.compare_ways(trip, packet);
            }
            return Ok(());
        }
        self.answer(trip, host, packet)
    }

    fn edge_hop(&self, host: &Host<'f>) -> Known<Option<&'f Hop>> {
        if !host.is_on_aws() {
            return Ok(None);
        }
        let tables = self.estate.in_network::<Table>(host.scope, &host.subnet.network)?.into_iter();
        let edge = tables.filter(|it| it.associated().any(|id| id.key().starts_with("igw-")));
        Ok(hop_for(edge, host.address).filter(|it| **it != Hop::Local))
    }

    /// A NAT gateway opens a connection of its own, and answers in the destination's name.
    pub(super) fn through_nat(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        id: &NatId,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        let name = format!("NAT gateway {id}");
        trip.legs.push(Leg {
            at: id.0.clone(),
            reply: packet.is_reply(),
            passage: Passage::Nat { nat: id.clone() },
        });
        if packet.is_reply() {
            let Host { scope, subnet, device, .. } = packet.client;
            if matches!(device, Device::Nat(own) if own.id == *id) {
                return self.deliver(trip, from, (scope, &subnet.id), packet);
            }
            return Err(Obstacle::RepliesOnly { name }.into());
        }
        let stand_ins =
            Self::standing_in(packet, name.clone()).map_err(|_| Fault::Loop { nat: id.clone() })?;
        let unsupported = Obstacle::Unsupported { through: name, ports: trip.open.clone() };
        trip.close(&(&trip.open - &Ports::usual()), unsupported)?;
        let unseen = || Unseen::PrivateNat { nat: id.clone() };
        let Some(nat) = self.estate.get::<Nat>(from.scope, id)? else {
            return self.lose(trip, from, packet, unseen());
        };
        let Some(subnet) = &nat.subnet else {
            // A regional gateway is in no subnet, and has a table of its own.
            let table = nat.table.as_ref().map(|id| self.estate.get::<Table>(from.scope, id));
            let hop = hop_for(table.transpose()?.flatten(), packet.to);
            if !matches!(hop, Some(Hop::Internet(_)))
                || is_private(packet.to)
                || packet.target.host.is_some()
                || !self.hosts_with_public(packet.to)?.is_empty()
            {
                return self.lose(trip, from, packet, unseen());
            }
            if from.subnet.blocks == Some(PublicBlock::Bidirectional) {
                return Err(Obstacle::Blocked { subnet: from.subnet.id.clone() }.into());
            }
            self.leave(trip, from, packet)?;
            trip.note(id, false, Crossing::Public { source: SOME_PUBLIC_ADDRESS });
            return self.enter(trip, packet.client, &packet.reply(packet.client));
        };
        let (scope, subnet) = self.subnet(from.scope, subnet)?;
        let range = subnet.ranges.first().copied().ok_or_else(|| older(id))?;
        let (address, public) = match &nat.assigned[..] {
            [only] => (only.private, only.public.map(IpNet::from)),
            _ => (range, (!nat.addresses.is_empty()).then_some(SOME_PUBLIC_ADDRESS)),
        };
        let gateway = Host { scope, subnet, address, public, device: Device::Nat(nat) };
        self.pass(trip, from, &gateway, packet)?;
        let target = Target { address: after_nat64(packet.to), ..packet.target.clone() };
        self.connect(trip, &Packet::new(&gateway, &target, stand_ins))?;
        self.send(trip, &gateway, &packet.reply(&gateway))
    }
}

/// The next hop by a gateway's table, which has no system routes and no prefix lists.
fn hop_for<'t>(tables: impl IntoIterator<Item = &'t Table>, to: IpNet) -> Option<&'t Hop> {
    let matching = tables.into_iter().flat_map(|it| &it.routes).filter_map(|route| {
        Some((route.to.prefix().filter(|it| it.contains(&to))?.prefix_len(), &route.via))
    });
    matching.max_by_key(|(length, _)| *length).map(|(_, hop)| hop)
}
