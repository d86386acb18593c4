//! Where a packet goes, found by trying one address against every route.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use netmend_core::id::{Provider, ResourceId};
use netmend_core::model::{Network, State, Subnet, Table};
use netmend_core::route::{Hop, Route};

use super::{Oracle, PodRoute, owner};

const INTERNET: IpAddr = IpAddr::V4(Ipv4Addr::new(198, 51, 100, 1));
const INTERNET_V6: IpAddr = IpAddr::V6(Ipv6Addr::new(0x3fff, 0, 0, 0, 0, 0, 0, 1));

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Arrives,
    Lost,
    /// It enters an appliance, a transit gateway or a NAT gateway that may be private.
    Unseen,
}

/// Where a packet is sent.
pub enum Place<'a> {
    Subnet(IpAddr, &'a Subnet),
    /// A pod, and its node.
    Pod(IpAddr, &'a Hop),
    Internet(IpAddr),
}

impl Place<'_> {
    fn address(&self) -> IpAddr {
        let (Self::Subnet(address, _) | Self::Pod(address, _) | Self::Internet(address)) = self;
        *address
    }

    /// Whether the subnet has an address from which to send there.
    pub fn is_sought_by(&self, from: &Subnet) -> bool {
        let is_itself = matches!(self, Self::Subnet(_, subnet) if subnet.id == from.id);
        !is_itself && from.ranges.iter().any(|it| it.addr().is_ipv4() == self.address().is_ipv4())
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Subnet(_, subnet) => write!(f, "subnet {}", subnet.id.name()),
            Self::Pod(address, _) => write!(f, "the pod {address}"),
            Self::Internet(_) => f.write_str("the internet"),
        }
    }
}

/// What becomes of a packet.
#[derive(PartialEq)]
pub struct Way<'a> {
    pub fate: Fate,
    /// Where the first subnet's table sends it, and then a NAT gateway's.
    hops: [Option<&'a Hop>; 2],
}

impl From<Fate> for Way<'_> {
    fn from(fate: Fate) -> Self {
        Self { fate, hops: [None; 2] }
    }
}

fn any_address(range: &IpNet) -> Option<IpAddr> {
    range.hosts().nth(1)
}

fn longest(table: Option<&Table>, to: IpAddr) -> Option<(u8, &Route)> {
    let routes = table.into_iter().flat_map(|table| &table.routes);
    let matches = routes.filter_map(|route| {
        Some((route.to.prefix().filter(|prefix| prefix.contains(&to))?.prefix_len(), route))
    });
    matches.max_by_key(|(length, _)| *length)
}

impl<'a> Oracle<'a> {
    /// Every subnet, a pod of every node whose cluster is staying, and the internet.
    pub(super) fn places(self) -> Vec<Place<'a>> {
        let subnets = self.0.subnets.values().flat_map(|subnet| {
            subnet.ranges.iter().filter_map(move |it| Some(Place::Subnet(any_address(it)?, subnet)))
        });
        let staying = self.pod_routes().filter(|pods| pods.aks.is_none_or(Self::is_staying));
        let pods = staying.filter_map(|PodRoute { route, .. }| {
            Some(Place::Pod(any_address(&route.to.prefix()?)?, &route.via))
        });
        subnets.chain(pods).chain([INTERNET, INTERNET_V6].map(Place::Internet)).collect()
    }

    /// Every way in which a subnet's routing does not work.
    pub fn breakage(self, subnet: &Subnet) -> Vec<String> {
        let table = self.effective_table(subnet);
        let routes = table.into_iter().flat_map(|table| &table.routes);
        // A node that has gone leaves its pod route behind, but no pod has a subnet's address.
        let may_be_for_pods = |route: &Route| {
            let mut ranges = self.0.subnets_of(&subnet.network).flat_map(|it| &it.ranges);
            let is_apart = |to: IpNet| ranges.all(|it| !it.contains(&to) && !to.contains(it));
            route.via.is_machine() && route.to.prefix().is_some_and(is_apart)
        };
        let dead = routes.filter(|route| self.is_dead(route) && !may_be_for_pods(route));
        let mut faults: Vec<_> = dead.map(|route| format!("{route} is dead")).collect();
        if let Way { fate: Fate::Lost, hops: [Some(Hop::Nat(nat)), _] } =
            self.way(subnet, table, &Place::Internet(INTERNET))
        {
            faults.push(format!("{nat} leads nowhere"));
        }

        // A cluster that is refused for overlapping another has a finding of its own.
        let served = self.served(subnet);
        let is_sole = |aks| served == [aks] && Self::is_staying(aks) && !aks.stopped;
        for pods in self.pod_routes().filter(|pods| pods.aks.is_some_and(is_sole)) {
            let Some(pod) = pods.route.to.prefix().as_ref().and_then(any_address) else { continue };
            let nodes = pods.aks.and_then(|aks| self.0.network_of(aks.node_subnets.first()?));
            let peerings = self.0.networks.get(&subnet.network.0).map(|own| &own.peerings[..]);
            let mut peerings = peerings.into_iter().flatten();
            if !longest(table, pod).is_some_and(|(_, route)| route.via == pods.route.via) {
                let is_lost =
                    self.way(subnet, table, &Place::Pod(pod, &pods.route.via)).fate == Fate::Lost;
                // No call reads a subnet and its table at once, so a fault lasts only on one table.
                let on = table.map_or("no table", |table| table.id.name());
                faults.extend(is_lost.then(|| format!("it does not reach {pod} on {on}")));
            } else if peerings.any(|it| Some(&it.remote) == nodes && it.forwarded == Some(false)) {
                faults.push(format!("the replies of {pod} are dropped"));
            }
        }
        faults
    }

    /// Whether a node of this VPC is on a main table with no default route.
    pub fn has_a_stranded_node(self, vpc: &ResourceId) -> bool {
        let nodes = self.0.machines.values().filter(|machine| owner(&machine.tags).is_some());
        let mut subnets = nodes.filter_map(|node| self.0.subnets.get(node.subnet.as_deref()?));
        subnets.any(|subnet| {
            let table = self.effective_table(subnet);
            subnet.network.0 == *vpc
                && table.is_some_and(|table| table.main)
                && longest(table, INTERNET).is_none_or(|(_, route)| route.blackhole)
        })
    }

    /// Whether a VNet that this subnet's is peered with has addresses in a cluster's pod range.
    pub fn has_a_peer_among_pods(self, subnet: &Subnet) -> bool {
        let mut peers = self.near(subnet).filter(|network| network.id != subnet.network);
        let pods = || self.served(subnet).into_iter().flat_map(|aks| &aks.pod_ranges);
        peers.any(|peer| peer.ranges.iter().any(|range| pods().any(|pods| pods.contains(range))))
    }

    fn is_dead(self, route: &Route) -> bool {
        let is_going = |id| self.0.nats.get(id).is_none_or(|nat| nat.state == State::Deleting);
        route.blackhole || matches!(&route.via, Hop::Nat(nat) if is_going(&nat.0))
    }

    /// A subnet's own network and those that are peered with it.
    fn near(self, subnet: &Subnet) -> impl Iterator<Item = &'a Network> {
        self.0.networks.values().filter(|network| {
            network.id == subnet.network
                || network.peerings.iter().any(|it| it.remote == subnet.network && it.connected)
        })
    }

    pub(super) fn way(self, from: &Subnet, table: Option<&'a Table>, to: &Place) -> Way<'a> {
        let first = self.leg(from, table, to);
        let (Fate::Unseen, Some(hop @ Hop::Nat(nat))) = (first.fate, first.hops[0]) else {
            return first;
        };
        // Beyond a NAT gateway, the table of the gateway's own subnet decides.
        let public = self.0.nats.get(&nat.0).filter(|nat| !nat.addresses.is_empty());
        let Some(subnet) = public.and_then(|nat| self.0.subnets.get(nat.subnet.as_deref()?)) else {
            return first;
        };
        let onward = self.leg(subnet, self.effective_table(subnet), to);
        let fate = if onward.hops[0] == Some(hop) { Fate::Lost } else { onward.fate };
        Way { fate, hops: [Some(hop), onward.hops[0]] }
    }

    /// The part of a way that one subnet's routes decide.
    fn leg(self, from: &Subnet, table: Option<&'a Table>, place: &Place) -> Way<'a> {
        let to = place.address();
        let spaces = self.near(from).flat_map(|it| it.ranges.iter().map(move |range| (range, it)));
        let direct =
            spaces.filter(|(range, _)| range.contains(&to)).max_by_key(|it| it.0.prefix_len());
        let is_there = matches!((place, direct), (Place::Subnet(_, subnet), Some((_, network)))
            if subnet.network == network.id);
        let is_outside = matches!(place, Place::Internet(_));
        let arrives_if = |it_does| if it_does { Fate::Arrives } else { Fate::Lost };
        let routed = longest(table, to)
            .filter(|(length, _)| direct.is_none_or(|(range, _)| *length >= range.prefix_len()));
        let Some((_, route)) = routed else {
            let by_default = is_outside && from.id.provider() == Provider::Azure;
            return arrives_if(is_there || by_default).into();
        };
        let fate = match (&route.via, place) {
            _ if self.is_dead(route) => Fate::Lost,
            (Hop::Local, _) => return arrives_if(is_there).into(),
            (Hop::Internet(_), _) => arrives_if(is_outside),
            (Hop::Other(name), _) if name == "None" => Fate::Lost,
            (hop, Place::Pod(_, node)) if hop.same_target(node) => {
                let mut ranges = self.near(from).flat_map(|it| &it.ranges);
                arrives_if(!matches!(hop, Hop::Ip(ip) if !ranges.any(|it| it.contains(ip))))
            }
            // A node knows only its own pods.
            (hop, _)
                if hop.is_machine() && self.pod_routes().any(|it| it.route.same_path(route)) =>
            {
                Fate::Lost
            }
            _ => Fate::Unseen,
        };
        Way { fate, hops: [Some(&route.via), None] }
    }
}
