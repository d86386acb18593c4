//! One connection: its request from host to host, and then its reply.

use ipnet::IpNet;

use super::azure_filters::PLATFORM;
use super::estate::{Flows, older};
use super::host::{Device, Host};
use super::packet::{Packet, Target};
use super::trip::{Stop, Stuck, Trip, Went};
use crate::id::{NetworkId, ResourceId, Scope, SubnetId};
use crate::model::{Endpoint, Machine, Service, Subnet};
use crate::path::{End, Leg, Trace, refuses_forwarded, same_version};
use crate::ports::{GRE, ICMP, IP_IN_IP, Ports};
use crate::report::evidence::{Arrival, Blindness, Crossing, Fault, Obstacle, Unseen};
use crate::route::{Hop, is_one_address};

impl<'f> Flows<'f, '_> {
    /// Follows a request from its client, and then its reply.
    pub(super) fn connect(&self, trip: &mut Trip<'f>, packet: &Packet<'_, 'f>) -> Went {
        let Packet { client, to, .. } = *packet;
        trip.stuck = Some(Stuck { scope: client.scope, subnet: client.subnet, to });
        if !same_version(&client.address, &to) {
            return Err(Fault::OtherVersion { subnet: client.subnet.id.clone(), to }.into());
        }
        self.require_running(trip, client)?;
        if self.is_platform(client, to) {
            return Err(Blindness::Resolver { to }.into());
        }
        if client.nic().is_some_and(|it| it.private_endpoint) {
            return Err(Obstacle::OnlyAnswers { name: client.name() }.into());
        }
        if !client.is_on_aws() {
            // <https://learn.microsoft.com/azure/virtual-network/virtual-networks-faq>.
            let tunnels = [IP_IN_IP, GRE].map(Ports::of).into_iter().collect();
            let (through, ports) = ("A VNet".to_owned(), trip.open.clone());
            trip.close(&tunnels, Obstacle::Unsupported { through, ports })?;
        }
        self.send(trip, client, packet)
    }

    /// Neither routes nor filters apply to the resolver and the metadata service.
    fn is_platform(&self, client: &Host<'f>, to: IpNet) -> bool {
        let v4 = match to {
            IpNet::V4(v4) => v4,
            IpNet::V6(v6) => {
                return client.is_on_aws() && v6.addr().segments().starts_with(&[0xfd00, 0xec2]);
            }
        };
        let vpc = self.paths(client.scope).network(&client.subnet.network).ok();
        let resolver = vpc.and_then(|it| it.ranges.first()?.hosts().nth(1));
        let own = if client.is_on_aws() { resolver } else { Some(PLATFORM.into()) };
        is_one_address(&to) && (v4.addr().is_link_local() || own == Some(to.addr()))
    }

    pub fn is_running(&self, host: &Host<'f>) -> bool {
        self.require_running(&mut Trip::default(), host).is_ok()
    }

    pub(super) fn require_running(&self, trip: &mut Trip<'f>, host: &Host<'f>) -> Went {
        let is_loose = host.interface().is_some_and(|it| it.available)
            || host.nic().is_some_and(|it| it.machine.is_none() && !it.private_endpoint);
        if let Some(id) = host.id().filter(|_| is_loose) {
            return Err(Obstacle::Detached { id: id.clone() }.into());
        }
        let Device::Interface(_, account) = &host.device else { return Ok(()) };
        let machine = host.machine().map(|id| self.facts.view.get::<Machine>(account, id));
        match machine.transpose() {
            Ok(Some(Some(it))) if it.stopped => {
                return Err(Obstacle::Stopped { name: host.name() }.into());
            }
            Err(why) => trip.doubt(why),
            Ok(_) => {}
        }
        Ok(())
    }

    /// Takes a packet from a host as far as that subnet's routes send it, and on from there.
    pub(super) fn send(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        let ((to, goal), reply) = (packet.route(), packet.is_reply());
        let Trace { legs, end } = self.paths(from.scope).follow(from.subnet, to, goal, &[]);
        trip.stuck = Some(Stuck { scope: from.scope, subnet: from.subnet, to });
        // On AWS no route can take a packet out of the subnet that it is for.
        let is_within = from.is_on_aws() && from.subnet.contains(to);
        if is_within && !matches!(end, End::Reachable(Arrival::Subnet { .. })) {
            trip.note(&from.subnet.id, reply, Crossing::Within { subnet: from.subnet.id.clone() });
            return self.deliver(trip, from, (from.scope, &from.subnet.id), packet);
        }
        trip.legs.extend(legs.into_iter().map(|leg| Leg { reply, ..leg }));
        match end {
            End::Broken(Fault::PeeringDown { here, there })
                if self.may_be_peered(from, &here, &there) =>
            {
                self.lose(trip, from, packet, older(&here))
            }
            End::Broken(fault) => Err(fault.into()),
            End::Unknown(why) => self.lose(trip, from, packet, why),
            // Only a trace that follows a reply itself ends so.
            End::Reachable(Arrival::Replied) => Err(older(&from.subnet.id).into()),
            End::Reachable(Arrival::Subnet { subnet }) => {
                self.deliver(trip, from, (from.scope, &subnet), packet)
            }
            End::Reachable(Arrival::Internet) => self.go_public(trip, from, packet),
            End::Reachable(Arrival::Node { node }) => self.to_node(trip, from, &node, packet),
            End::Reachable(Arrival::Hop { hop }) => match &hop {
                Hop::Nat(id) => self.through_nat(trip, from, id, packet),
                Hop::Other(id) if hop.prefix() == Some("pcx") => {
                    self.over_peering(trip, from, id, packet)
                }
                Hop::Other(id) if hop.prefix() == Some("tgw") => {
                    self.to_transit(trip, from, id, packet)
                }
                Hop::Ip(_) | Hop::Instance { .. } | Hop::Endpoint(_) => {
                    self.to_machine(trip, from, &hop, packet)
                }
                Hop::Local | Hop::Internet(_) | Hop::Other(_) => {
                    self.lose(trip, from, packet, Unseen::Gateway { hop })
                }
            },
        }
    }

    /// An older netmend saved a peering without virtual network access as one that is down.
    fn may_be_peered(&self, from: &Host<'f>, a: &NetworkId, b: &NetworkId) -> bool {
        let side = |own, other| self.paths(from.scope).network(own).ok()?.peering_with(other);
        [side(a, b), side(b, a)].iter().all(|it| it.is_some_and(|it| it.access.is_none()))
    }

    /// The filters that a packet meets as it leaves a host, or as it comes to one. An ACL is not asked
    /// about what stays `within` its subnet.
    pub(super) fn filter(
        &self,
        trip: &mut Trip<'f>,
        host: &Host<'f>,
        packet: &Packet<'_, 'f>,
        (inbound, within): (bool, bool),
    ) -> Went {
        if trip.skips_filters {
            return Ok(());
        }
        if let (Device::Unread(why), false) = (&host.device, packet.is_reply()) {
            trip.doubt(*why.clone());
        }
        if !host.is_on_aws() {
            return self.azure_filters(trip, host, packet, inbound);
        }
        if inbound && !within {
            self.acl(trip, host, packet, inbound)?;
        }
        self.security_groups(trip, host, packet, inbound)?;
        if inbound || within { Ok(()) } else { self.acl(trip, host, packet, inbound) }
    }

    pub(super) fn leave(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        self.filter(trip, from, packet, (false, from.subnet.contains(packet.to)))
    }

    pub(super) fn enter(
        &self,
        trip: &mut Trip<'f>,
        host: &Host<'f>,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        self.filter(trip, host, packet, (true, false))
    }

    /// From one host to the next, with nothing between them.
    pub(super) fn pass(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        to: &Host<'f>,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        let within = from.subnet.id == to.subnet.id;
        self.filter(trip, from, packet, (false, within))?;
        if !from.is_on_aws() && from.subnet.network != to.subnet.network {
            let paths = self.paths(from.scope);
            let (here, there) =
                (paths.network(&from.subnet.network)?, paths.network(&to.subnet.network)?);
            if !here.ranges.iter().any(|it| it.contains(&packet.source)) {
                trip.heed(refuses_forwarded(there, &here.id))?;
            }
        }
        self.filter(trip, to, packet, (true, within))
    }

    /// A packet enters something that netmend cannot follow. What it meets before and after is still judged.
    pub(super) fn lose(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        packet: &Packet<'_, 'f>,
        why: Unseen,
    ) -> Went {
        self.leave(trip, from, packet)?;
        self.resume(trip, packet, why)
    }

    /// The same, once the packet has left its subnet.
    pub(super) fn resume(&self, trip: &mut Trip<'f>, packet: &Packet<'_, 'f>, why: Unseen) -> Went {
        // A VPN gateway and a learned route carry a packet as it is.
        let hides_source =
            !matches!(why, Unseen::Gateway { .. } | Unseen::Learned { .. } | Unseen::Meshed { .. });
        // A firewall's owner may send what is for the internet through a tunnel of their own.
        let is_firewalls = trip.trusts_firewalls
            && trip.is_delegated
            && packet.target.is_internet()
            && matches!(why, Unseen::Learned { .. });
        if !is_firewalls {
            trip.doubt(why);
        }
        if packet.is_reply() {
            return self.filter(
                trip,
                packet.client,
                packet,
                (true, packet.client.subnet.contains(packet.source)),
            );
        }
        if let Some(host) = self.meant_by(packet.target) {
            let within = host.subnet.id == packet.client.subnet.id;
            self.filter(trip, &host, &Packet { hides_source, ..packet.clone() }, (true, within))?;
        }
        let within = packet.client.subnet.contains(packet.to);
        self.filter(trip, packet.client, &packet.reply(packet.client), (true, within))
    }

    /// Who a target is, if that does not depend on the way to it.
    fn meant_by(&self, target: &Target<'f>) -> Option<Host<'f>> {
        let node = target
            .pods
            .as_ref()
            .and_then(|(pods, route)| self.next_hops(pods.home, &route.via).ok()?.pop());
        target.host.clone().or(node.map(|it| it.at(target.address)))
    }

    pub(super) fn deliver(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        (scope, subnet): (&Scope, &SubnetId),
        packet: &Packet<'_, 'f>,
    ) -> Went {
        let ((scope, subnet), to) = (self.subnet(scope, subnet)?, packet.to);
        if packet.is_reply() {
            if subnet.id != packet.client.subnet.id || packet.is_public {
                return Err(Obstacle::Astray { client: to }.into());
            }
            self.pass(trip, from, packet.client, packet)?;
            self.compare_ways(trip, packet);
            return Ok(());
        }
        if let Some(meant) = packet.target.host.as_ref().filter(|it| it.subnet.id != subnet.id) {
            let (subnet, meant) = (subnet.id.clone(), meant.subnet.id.clone());
            return Err(Obstacle::Elsewhere { to, subnet, meant }.into());
        }
        let mut hosts = match packet.target.is_part {
            true => self.machines_at(scope, subnet, to),
            false => self.hosts_in(scope, subnet).at(to),
        };
        if hosts.is_empty() && !packet.target.is_part && from.is_on_aws() {
            let network = self.network(scope, &subnet.network)?.1;
            if !network.borrowed {
                return Err(Obstacle::NoInterface { subnet: subnet.id.clone(), to }.into());
            }
            let why = Blindness::Participant { network: network.id.clone() };
            hosts.push(Host::unread(scope, subnet, to, why.into()));
        }
        let is_named = !packet.target.is_part;
        if hosts.is_empty() && is_named && subnet.ranges.iter().any(|it| is_reserved(it, to)) {
            return Err(Obstacle::NoInterface { subnet: subnet.id.clone(), to }.into());
        }
        if hosts.is_empty() {
            hosts.push(Host::range(scope, subnet, to));
        }
        let each = hosts.iter().map(|host| trip.then(|trip| self.arrive(trip, from, host, packet)));
        trip.adopt(Trip::all(each))
    }

    /// Whoever names a prefix means what runs in it, and not the gateways that happen to be there.
    pub(super) fn machines_at(
        &self,
        scope: &'f Scope,
        subnet: &'f Subnet,
        to: IpNet,
    ) -> Vec<Host<'f>> {
        let mut hosts = self.hosts_in(scope, subnet).at(to);
        hosts.retain(|it| !matches!(it.device, Device::Nat(_)) && it.service().is_none());
        hosts.retain(|it| self.is_running(it));
        hosts
    }

    /// A request comes from the host before to the one that it is for.
    pub(super) fn arrive(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        host: &Host<'f>,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        let packet = &Packet { to: host.address, ..packet.clone() };
        if from.is_one_with(host) && from.address == packet.source && host.service().is_none() {
            trip.note(&host.subnet.id, false, Crossing::Arrives { at: host.name() });
            return Ok(());
        }
        self.pass(trip, from, host, packet)?;
        self.answer(trip, host, packet)
    }

    /// A request has passed the filters of the host that it is for.
    pub(super) fn answer(
        &self,
        trip: &mut Trip<'f>,
        host: &Host<'f>,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        self.require_running(trip, host)?;
        trip.note(
            host.id().unwrap_or(&host.subnet.id),
            false,
            Crossing::Arrives { at: host.name() },
        );
        let mute = |trip: &mut Trip<'f>, name: String, ports: &Ports| {
            trip.close(ports, Obstacle::Mute { name, ports: trip.open.clone() })
        };
        match (&host.device, host.service()) {
            (Device::Nat(nat), _) => {
                mute(trip, format!("NAT gateway {}", nat.id), &Ports::everything())?
            }
            (_, Some(Service::TransitAttachment(id))) => {
                mute(trip, format!("Attachment {id}"), &Ports::everything())?
            }
            (_, Some(Service::Endpoint(id))) => {
                let endpoint =
                    self.facts.view.found_one::<Endpoint>(host.account(), &ResourceId::new(id));
                let ports = if endpoint.is_some_and(|it| it.dead) {
                    Ports::everything()
                } else {
                    Ports::of(ICMP)
                };
                mute(trip, format!("Endpoint {id}"), &ports)?;
            }
            // Azure sends a private endpoint's replies back the way that the request came.
            (Device::Nic(nic), _) if nic.private_endpoint => {
                return mute(trip, host.name(), &Ports::of(ICMP));
            }
            (_, Some(Service::LoadBalancer(_))) => self.balance(trip, host, packet)?,
            (_, None) => {}
        }
        self.send(trip, host, &packet.reply(host))
    }

    /// The reply is home. An appliance that saw only one direction may have dropped it.
    pub(super) fn compare_ways(&self, trip: &mut Trip<'f>, reply: &Packet<'_, 'f>) {
        let (there, back) = (reply.request.as_deref().unwrap_or_default(), &reply.appliances[..]);
        let by_reply = back.iter().find(|it| !there.contains(it)).map(|it| (it, true));
        let by_request = there.iter().find(|it| !back.contains(it)).map(|it| (it, false));
        if let Some((appliance, by_reply)) = by_reply.or(by_request) {
            let why = Blindness::OneSided { name: appliance.name.clone(), by_reply };
            (trip.sure, trip.doubt) = (Ports::default(), Some(why.into()));
        }
    }

    /// The chain of stand-ins with one more, unless the flow has come round to that one again.
    pub(super) fn standing_in(packet: &Packet<'_, 'f>, name: String) -> Result<Vec<String>, Stop> {
        if packet.stand_ins.contains(&name) {
            return Err(Obstacle::Circle { at: name }.into());
        }
        Ok([&packet.stand_ins[..], &[name]].concat())
    }
}

/// Both clouds keep the first four addresses of a subnet, and the last.
fn is_reserved(range: &IpNet, to: IpNet) -> bool {
    let first = std::iter::once(range.network()).chain(range.hosts().take(3));
    is_one_address(&to) && first.chain([range.broadcast()]).any(|it| it == to.addr())
}
