//! Where a packet goes, found by trying one address against every route.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use netmend_core::id::{Provider, ResourceId};
use netmend_core::model::{Network, State, Subnet, Table};
use netmend_core::route::{Hop, Route};

use super::{Oracle, owner};

const INTERNET: IpAddr = IpAddr::V4(Ipv4Addr::new(198, 51, 100, 1));

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Arrives,
    Lost,
    /// It enters an appliance, a NAT gateway or a transit gateway.
    Unseen,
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
    /// The addresses that a subnet reaches with one table, and would not with the other.
    pub fn cut_off(self, subnet: &Subnet, from: Option<&Table>, to: Option<&Table>) -> Vec<String> {
        let others = self.0.subnets.values().filter_map(|it| any_address(it.ranges.first()?));
        let is_cut = |address: &IpAddr| {
            self.fate(subnet, from, *address) == Fate::Arrives
                && self.fate(subnet, to, *address) == Fate::Lost
        };
        others
            .chain([INTERNET])
            .filter(is_cut)
            .map(|it| format!("no longer reaches {it}"))
            .collect()
    }

    /// Every way in which a subnet's routing does not work.
    pub fn breakage(self, subnet: &Subnet) -> Vec<String> {
        let table = self.effective_table(subnet);
        let routes = table.into_iter().flat_map(|table| &table.routes);
        let dead = routes.filter(|route| matches!(route.via, Hop::Nat(_)) && self.is_dead(route));
        let mut faults: Vec<_> = dead.map(|route| format!("{route} is dead")).collect();

        // A cluster that is refused for overlapping another has a finding of its own.
        let served = self.served(subnet);
        let is_sole = |aks| served == [aks] && Self::is_staying(aks) && !aks.stopped;
        for pods in self.pod_routes().filter(|pods| pods.aks.is_some_and(is_sole)) {
            let Some(pod) = pods.route.to.prefix().as_ref().and_then(any_address) else { continue };
            let nodes = pods.aks.and_then(|aks| self.0.network_of(aks.node_subnets.first()?));
            let peerings = self.0.networks.get(&subnet.network.0).map(|own| &own.peerings[..]);
            let mut peerings = peerings.into_iter().flatten();
            if !longest(table, pod).is_some_and(|(_, route)| route.via == pods.route.via) {
                let is_lost = self.fate(subnet, table, pod) == Fate::Lost;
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

    fn fate(self, from: &Subnet, table: Option<&Table>, to: IpAddr) -> Fate {
        let spaces = self.near(from).flat_map(|it| it.ranges.iter().map(move |range| (range, it)));
        let direct =
            spaces.filter(|(range, _)| range.contains(&to)).max_by_key(|it| it.0.prefix_len());
        let has_it = |subnet: &Subnet| subnet.ranges.iter().any(|range| range.contains(&to));
        let is_there = direct.is_some_and(|(_, it)| self.0.subnets_of(&it.id).any(has_it));
        let arrives_if = |it_does| if it_does { Fate::Arrives } else { Fate::Lost };
        let routed = longest(table, to)
            .filter(|(length, _)| direct.is_none_or(|(range, _)| *length >= range.prefix_len()));
        let Some((_, route)) = routed else {
            return arrives_if(
                is_there || (to == INTERNET && from.id.provider() == Provider::Azure),
            );
        };
        match &route.via {
            _ if self.is_dead(route) => Fate::Lost,
            Hop::Local => arrives_if(is_there),
            Hop::Internet(_) => arrives_if(to == INTERNET),
            Hop::Other(name) if name == "None" => Fate::Lost,
            // A node knows only its own pods, so it misdelivers any other machine's address.
            _ if self.pod_routes().any(|pods| pods.route.same_path(route)) => arrives_if(!is_there),
            _ => Fate::Unseen,
        }
    }
}
