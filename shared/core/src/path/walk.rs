//! Following a destination from one table to the next.

use std::net::IpAddr;

use ipnet::IpNet;

use super::paths::Paths;
use super::pods::Pods;
use super::routes::{Next, Routes, after_nat64, is_private, same_version};
use super::trace::{End, Trace};
use crate::facts::Known;
use crate::facts::pods::hops_into;
use crate::id::{NatId, NetworkId, TableId};
use crate::model::{Nat, Network, Peering, State, Subnet};
use crate::report::evidence::{Arrival, Fault, Passage, Unseen};
use crate::route::{Hop, Route, covers, is_one_address, overlap, stand_in};

#[derive(Clone, Copy)]
pub enum Goal<'g> {
    Addresses,
    Internet,
    /// The node that has these pods.
    Node(&'g Pods<'g>, &'g Route),
    /// A pod's reply. Its source is no address of the VNet, so to Azure it is forwarded traffic.
    Reply,
}

impl Goal<'_> {
    fn is_reply(self) -> bool {
        matches!(self, Self::Reply)
    }
}

/// A packet that is leaving a subnet.
#[derive(Clone, Copy)]
struct Packet<'p, 'a> {
    from: &'p Subnet,
    routes: &'p Routes<'a>,
    to: IpNet,
    goal: Goal<'p>,
    /// The NAT gateways that it has been through.
    passed: &'p [&'p NatId],
}

pub fn halves(prefix: IpNet) -> impl Iterator<Item = IpNet> {
    prefix.subnets(prefix.prefix_len() + 1).into_iter().flatten()
}

/// What becomes of a packet from a peer whose source is not one of that peer's addresses, unless the
/// VNet takes it.
pub fn refuses_forwarded(vnet: &Network, peer: &NetworkId) -> Option<End> {
    let (network, remote) = (vnet.id.clone(), peer.clone());
    match vnet.peering_with(peer).and_then(|it| it.forwarded) {
        Some(true) => None,
        Some(false) => Some(End::Broken(Fault::NotForwarded { network, remote })),
        None => Some(End::Unknown(Unseen::Forwarding { network })),
    }
}

impl Paths<'_, '_> {
    pub fn to_addresses(&self, from: &Subnet, to: IpNet) -> Trace {
        if !from.ranges.is_empty() && !from.ranges.iter().any(|it| same_version(it, &to)) {
            return Fault::OtherVersion { subnet: from.id.clone(), to }.into();
        }
        self.follow(from, to.trunc(), Goal::Addresses, &[])
    }

    /// Over IPv4, unless the subnet has only IPv6.
    pub fn to_internet(&self, from: &Subnet) -> Trace {
        self.follow(from, stand_in(from.has_only_ipv6()), Goal::Internet, &[])
    }

    pub(crate) fn follow(&self, from: &Subnet, to: IpNet, goal: Goal, passed: &[&NatId]) -> Trace {
        let routes = match self.routes_of(from) {
            Ok(routes) => routes,
            Err(why) => return why.into(),
        };
        let parts = halves(to).filter(|_| routes.divides(to));
        if let Some(worst) = Trace::worst(parts.map(|half| self.follow(from, half, goal, passed))) {
            return worst;
        }
        let packet = Packet { from, routes: &routes, to, goal, passed };
        let selected = routes.select(to);
        let subnet = from.id.clone();
        let system = |prefix, next: &str| Passage::System {
            subnet: subnet.clone(),
            prefix,
            next: next.into(),
        };
        let (passage, rest) = match selected {
            Some((_, Next::Table(table, route))) => (
                Passage::Table { subnet, table: table.clone(), route: route.clone() },
                self.by_route(packet, table, route),
            ),
            Some((prefix, Next::Local)) => {
                (system(prefix, "its own network"), self.deliver(packet, routes.network))
            }
            Some((prefix, Next::Peer(peering))) => {
                (system(prefix, "a peering"), self.cross(packet, peering))
            }
            Some((prefix, Next::Mesh(network))) => {
                (system(prefix, "a mesh"), self.deliver(packet, network))
            }
            Some((prefix, Next::Internet)) => (system(prefix, "Internet"), Ok(packet.leave())),
            Some((prefix, Next::None)) => (
                system(prefix, "None, which drops the traffic"),
                Ok(Fault::Unrouted { subnet, to }.into()),
            ),
            None => {
                let table = routes.table.clone().unwrap_or_else(|| TableId::new(""));
                let fault = match goal {
                    Goal::Internet => Fault::NoDefault { table: table.clone() },
                    Goal::Addresses | Goal::Node(..) | Goal::Reply => {
                        Fault::NoRoute { table: table.clone(), to }
                    }
                };
                (Passage::NoMatch { subnet, table }, Ok(fault.into()))
            }
        };
        let rest = rest.unwrap_or_else(Trace::from);
        let mut rest = packet.other_end(selected, &rest).unwrap_or(rest);
        let sought = match rest.fault() {
            Some(Fault::Unrouted { .. } | Fault::ToInternet { .. }) => Some(to),
            Some(
                Fault::NotSynced { node: Hop::Ip(hop), .. }
                | Fault::NoNextHop { route: Route { via: Hop::Ip(hop), .. }, .. },
            ) => Some((*hop).into()),
            _ => None,
        };
        if let Some(fault) = sought.and_then(|to| self.unpeered(packet, to)) {
            rest.end = End::Broken(fault);
        }
        rest.after(&from.id, goal.is_reply(), passage)
    }

    fn by_route(&self, packet: Packet<'_, '_>, table: &TableId, route: &Route) -> Known<Trace> {
        let (network, hop) = (packet.routes.network, route.via.clone());
        if self.is_dead(network, route)? {
            return Ok(Fault::Blackhole { table: table.clone(), route: route.clone() }.into());
        }
        Ok(match &route.via {
            Hop::Local if overlap(&network.ranges, &[packet.to]).is_some() => {
                self.deliver(packet, network)?
            }
            Hop::Internet(_) => packet.leave(),
            Hop::Other(_) if hop.prefix() == Some("eigw") => packet.leave(),
            Hop::Other(name) if name == "None" => {
                Fault::Dropped { table: table.clone(), route: route.clone() }.into()
            }
            Hop::Ip(_) | Hop::Instance { .. } => self.enter_machine(packet, table, route)?,
            Hop::Nat(_) | Hop::Endpoint(_) | Hop::Other(_) if self.for_flows => {
                End::Reachable(Arrival::Hop { hop }).into()
            }
            Hop::Nat(nat) => self.through_nat(packet, nat)?,
            Hop::Endpoint(_) => Unseen::Appliance { hop }.into(),
            Hop::Local | Hop::Other(_) => Unseen::Gateway { hop }.into(),
        })
    }

    fn enter_machine(
        &self,
        packet: Packet<'_, '_>,
        table: &TableId,
        route: &Route,
    ) -> Known<Trace> {
        let mut trace = match packet.goal {
            // The VNet is looked up again, since a change that is being tried may have peered it.
            Goal::Node(pods, right) if route.via.same_target(&right.via) => {
                packet.enter_node(table, route, self.network(&pods.home.id).unwrap_or(pods.home))
            }
            Goal::Node(pods, right) if route.to == right.to && pods.is_node(&route.via) => {
                let (table, route, node) = (table.clone(), route.clone(), right.via.clone());
                Fault::WrongNode { table, route, node }.into()
            }
            Goal::Node(..) | Goal::Addresses | Goal::Internet | Goal::Reply => {
                packet.enter_appliance(table, route)
            }
        };
        if let (Hop::Ip(hop), None) = (&route.via, trace.fault()) {
            let mut peers = packet.routes.routed_peers();
            let peer = peers.find(|(_, ranges)| ranges.iter().any(|it| it.contains(hop)));
            let left_out = peer.map(|(it, _)| self.left_out(packet.from, it, (*hop).into()));
            trace.end = left_out.transpose()?.flatten().map_or(trace.end, End::Broken);
        }
        if let (End::Unknown(Unseen::Appliance { hop }), true) = (&trace.end, self.for_flows) {
            trace.end = End::Reachable(Arrival::Hop { hop: hop.clone() });
        }
        Ok(trace)
    }

    /// A subnet peering gives no route to the peer's other subnets, which is then why there is none.
    fn unpeered(&self, packet: Packet<'_, '_>, to: IpNet) -> Option<Fault> {
        let has_it = |it: &Peering| {
            !it.remote_subnets.is_empty()
                && self.network(&it.remote).is_ok_and(|it| overlap(&it.ranges, &[to]).is_some())
        };
        let (peering, _) = packet.routes.routed_peers().find(|(it, _)| has_it(it))?;
        self.left_out(packet.from, peering, to).ok()?
    }

    /// A subnet that a subnet peering leaves out may have its routes, but its packets are dropped:
    /// <https://learn.microsoft.com/azure/virtual-network/how-to-configure-subnet-peering>.
    fn left_out(&self, from: &Subnet, peering: &Peering, to: IpNet) -> Known<Option<Fault>> {
        let lacks = |names: &[String], subnet: &Subnet| {
            !names.is_empty() && !names.iter().any(|it| it.eq_ignore_ascii_case(subnet.id.name()))
        };
        let mut subnet = Some(from).filter(|it| lacks(&peering.local_subnets, it));
        if subnet.is_none() && !peering.remote_subnets.is_empty() {
            let mut remote = self.subnets(self.network(&peering.remote)?)?.into_iter();
            subnet = remote.find(|it| it.contains(to) && lacks(&peering.remote_subnets, it));
        }
        let (here, there) = (from.network.clone(), peering.remote.clone());
        Ok(subnet.map(|it| Fault::LeftOut { subnet: it.id.clone(), here, there }))
    }

    /// AWS marks a route as a blackhole only once its gateway has finished going.
    pub fn is_dead(&self, network: &Network, route: &Route) -> Known<bool> {
        let is_gone = route.blackhole || self.estate.deletes(&route.via);
        let (Hop::Nat(id), false) = (&route.via, is_gone) else { return Ok(is_gone) };
        // An account that a VPC is shared with cannot see its gateways.
        if network.borrowed {
            return Ok(false);
        }
        self.facts.view.in_network::<Nat>(self.scope, &network.id)?;
        let nat = self.facts.view.get_surely::<Nat>(self.scope, id)?;
        Ok(nat.is_none_or(|nat| matches!(nat.state, State::Deleting | State::Failed)))
    }

    fn deliver(&self, packet: Packet<'_, '_>, network: &Network) -> Known<Trace> {
        let (to, id) = (packet.to, network.id.clone());
        if let Goal::Node(..) = packet.goal {
            return Ok(Fault::NotToANode { network: id, to }.into());
        }
        let subnets = self.subnets(network)?;
        Ok(match subnets.iter().find(|subnet| overlap(&subnet.ranges, &[to]).is_some()) {
            Some(subnet) => End::Reachable(Arrival::Subnet { subnet: subnet.id.clone() }).into(),
            None => Fault::Vacant { network: id, to }.into(),
        })
    }

    fn cross(&self, packet: Packet<'_, '_>, peering: &Peering) -> Known<Trace> {
        let (here, there) = (packet.routes.network, self.network(&peering.remote)?);
        let (from, to) = (here.id.clone(), there.id.clone());
        let rest = if !here.is_peered_with(there) {
            Fault::PeeringDown { here: from.clone(), there: to.clone() }.into()
        } else if let Some(fault) = self.left_out(packet.from, peering, packet.to)? {
            fault.into()
        } else if let Some(end) = refuses_forwarded(there, &from).filter(|_| packet.goal.is_reply())
        {
            end.into()
        } else {
            self.deliver(packet, there)?
        };
        Ok(rest.after(&there.id, packet.goal.is_reply(), Passage::Peering { from, to }))
    }

    /// What a gateway sends on follows the table of the subnet that the gateway stands in.
    fn through_nat(&self, packet: Packet<'_, '_>, id: &NatId) -> Known<Trace> {
        let Packet { to, goal, passed, routes, .. } = packet;
        let view = self.estate;
        let nat = if routes.network.borrowed { None } else { view.get::<Nat>(self.scope, id)? };
        let subnet = self.home_of(nat.filter(|nat| !nat.addresses.is_empty()))?;
        let is_regional = nat.is_some_and(|nat| nat.table.is_some());
        let rest = match subnet {
            _ if passed.contains(&id) => return Ok(Fault::Loop { nat: id.clone() }.into()),
            Some(subnet) => self.follow(subnet, after_nat64(to), goal, &[passed, &[id]].concat()),
            None if is_regional && matches!(goal, Goal::Internet) => packet.leave(),
            None => Unseen::PrivateNat { nat: id.clone() }.into(),
        };
        Ok(rest.after(id, goal.is_reply(), Passage::Nat { nat: id.clone() }))
    }
}

impl Packet<'_, '_> {
    fn leave(self) -> Trace {
        if is_private(self.to) || matches!(self.goal, Goal::Node(..) | Goal::Reply) {
            Fault::ToInternet { subnet: self.from.id.clone(), to: self.to }.into()
        } else {
            End::Reachable(Arrival::Internet).into()
        }
    }

    fn enter_node(self, table: &TableId, route: &Route, home: &Network) -> Trace {
        let (here, hop) = (self.routes.network, route.via.clone());
        let arrives = Trace::from(End::Reachable(Arrival::Node { node: hop }));
        let (from, to) = (here.id.clone(), home.id.clone());
        let lacks_node = |(peering, ranges): &(&Peering, &[IpNet])| {
            peering.remote == to && !hops_into(route, ranges)
        };
        let Routes { meshed, shuns_peers, .. } = self.routes;
        if from == to {
            arrives
        } else if !here.is_peered_with(home) && meshed.iter().flatten().any(|it| it.id == to) {
            Unseen::Meshed { network: from }.into()
        } else if *shuns_peers {
            Fault::NoNextHop { table: table.clone(), route: route.clone() }.into()
        } else if !here.is_peered_with(home) {
            Fault::PeeringDown { here: from, there: to }.into()
        } else if self.routes.peers.iter().any(lacks_node) {
            Fault::NotSynced { here: from, there: to, node: route.via.clone() }.into()
        } else {
            arrives.after(&home.id, false, Passage::Peering { from, to })
        }
    }

    /// Azure needs the next hop to be in the VNet or in a peer, and not behind a VPN gateway.
    fn enter_appliance(self, table: &TableId, route: &Route) -> Trace {
        let Routes { unread_peer, learns, meshed, .. } = self.routes;
        // Virtual WAN's hubs are peers that no subscription of the user's shows.
        let may_be_anywhere = unread_peer.is_some() || *learns || meshed.is_some();
        let is_near =
            |hop: &IpAddr| may_be_anywhere || self.routes.near().any(|it| it.contains(hop));
        if matches!(&route.via, Hop::Ip(hop) if !is_near(hop)) {
            Fault::NoNextHop { table: table.clone(), route: route.clone() }.into()
        } else {
            Unseen::Appliance { hop: route.via.clone() }.into()
        }
    }

    /// The trace to give in place of `rest`, if there is one. A route that netmend cannot see may win
    /// over the selected route, or the real fault may be a peering that is down.
    fn other_end(self, selected: Option<(IpNet, &Next<'_>)>, rest: &Trace) -> Option<Trace> {
        let Self { routes, to, goal, .. } = self;
        let (is_broken, is_internet) = (rest.fault().is_some(), matches!(goal, Goal::Internet));
        let is_own = covers(&routes.network.ranges, to);
        let is_host_route = selected.is_some_and(|(it, _)| is_one_address(&it));
        if (is_own && !is_broken) || is_host_route || matches!(rest.end, End::Unknown(_)) {
            return None;
        }
        let may_match = |route: &&Route| match route.may_cover_anything() {
            true => is_broken || !is_internet,
            false => !is_internet && !is_private(to) && matches!(goal, Goal::Addresses),
        };
        if let Some(route) = routes.named.iter().find(may_match) {
            return Some(Unseen::Named { route: route.clone() }.into());
        }

        // The routes of a VNet and of its peers win over learned ones, even narrower ones.
        // No route that is learned can know which node has which pods.
        if is_own || routes.near().any(|it| it.contains(&to)) || matches!(goal, Goal::Node(..)) {
            return None;
        }
        let is_last_resort = match selected?.1 {
            Next::Internet | Next::None => true,
            Next::Table(_, route) => !route.via.is_machine() && !is_internet,
            Next::Local | Next::Peer(_) | Next::Mesh(_) => false,
        };
        if !is_last_resort {
            return None;
        }
        let here = routes.network.id.clone();
        let peer = routes.peers.iter().find(|(_, all)| covers(all, to));
        match (peer, &routes.unread_peer) {
            _ if routes.learns => Some(Unseen::Learned { network: here }.into()),
            (_, Some(why)) if !is_internet => Some(why.clone().into()),
            (Some((peering, _)), _) if is_broken && peering.connected => {
                let (table, there) = (routes.table.clone()?, peering.remote.clone());
                Some(Fault::PeersShunned { table, there }.into())
            }
            _ if routes.may_be_meshed(to) => Some(Unseen::Meshed { network: here }.into()),
            (Some((down, _)), _) if is_broken => {
                Some(Fault::PeeringDown { here, there: down.remote.clone() }.into())
            }
            _ => None,
        }
    }
}
