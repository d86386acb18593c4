//! The one test for a pod route: a route that sends one node's pod addresses to that node.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::model::{Network, Subnet};
use crate::route::{Hop, Route, overlap};

/// What is known of a cluster and its network.
#[derive(Clone, Debug, Default)]
pub struct PodTest<'a> {
    /// Empty where nothing says what they are.
    pub pod_ranges: &'a [IpNet],
    pub nodes: Nodes<'a>,
    /// The network's address space, and the parts of it that subnets have.
    space: &'a [IpNet],
    subnets: Vec<IpNet>,
}

/// How to tell that a next hop is a node. Ids are in lower case.
#[derive(Clone, Debug)]
pub enum Nodes<'a> {
    /// Azure: the ranges of the node subnets.
    InSubnets(Vec<IpNet>),
    /// AWS: the instances that have the cluster's tag.
    Instances(BTreeSet<&'a str>),
    /// AWS, where no instance has it: any instance or interface but these, which are known not to be.
    Untagged { except: BTreeSet<&'a str> },
}

impl Default for Nodes<'_> {
    fn default() -> Self {
        Self::InSubnets(Vec::new())
    }
}

impl<'a> PodTest<'a> {
    pub fn new(network: &'a Network, subnets: &[&Subnet], nodes: Nodes<'a>) -> Self {
        Self { pod_ranges: &[], nodes, space: &network.ranges, subnets: ranges_of(subnets) }
    }

    pub fn passes(&self, route: &Route) -> bool {
        self.could_pass(route) && self.leads_to_a_node(route)
    }

    /// The half of the test that needs no list of nodes.
    pub(super) fn could_pass(&self, route: &Route) -> bool {
        !route.blackhole && self.has_pod_prefix(route)
    }

    /// Whether a route leads to a machine, dead or alive, for addresses that could be pods'.
    pub fn has_pod_prefix(&self, route: &Route) -> bool {
        let to_a_machine = route.via.is_machine() && !route.to.is_default();
        let Some(prefix) = route.to.prefix().filter(|_| to_a_machine) else { return false };
        if self.pod_ranges.iter().any(|range| range.addr().is_ipv4() == prefix.addr().is_ipv4()) {
            return self.pod_ranges.iter().any(|range| range.contains(&prefix));
        }
        // A wide address space may contain the pod range, but pods never share a subnet's addresses.
        let is_outside = |ranges| overlap(ranges, &[prefix]).is_none();
        is_outside(self.space) || (!is_wider_than_any_node(route) && is_outside(&self.subnets))
    }

    fn leads_to_a_node(&self, route: &Route) -> bool {
        let is_among = |ids: &BTreeSet<&str>, id: &Option<String>| {
            id.as_ref().is_some_and(|id| ids.contains(id.to_lowercase().as_str()))
        };
        match (&self.nodes, &route.via) {
            (Nodes::InSubnets(ranges), _) => hops_into(route, ranges),
            (Nodes::Instances(ids), Hop::Instance { id, .. }) => is_among(ids, id),
            (Nodes::Untagged { except }, Hop::Instance { id, interface }) => {
                !is_among(except, id)
                    && !is_among(except, interface)
                    && !is_wider_than_any_node(route)
            }
            (Nodes::Instances(_) | Nodes::Untagged { .. }, _) => false,
        }
    }
}

pub fn ranges_of(subnets: &[&Subnet]) -> Vec<IpNet> {
    subnets.iter().flat_map(|subnet| &subnet.ranges).copied().collect()
}

/// Whether two tables send the same pods to the same nodes, which makes them one source.
pub fn are_twins(a: &[&Route], b: &[&Route]) -> bool {
    a.len() == b.len() && a.iter().all(|a| b.iter().any(|b| a.same_path(b)))
}

/// Kubernetes gives a node a /24 or a /64 unless told otherwise. Routes to firewalls are wider.
pub(super) fn is_node_sized(route: &Route) -> bool {
    route.to.prefix().is_some_and(|prefix| match prefix {
        IpNet::V4(prefix) => (23..=28).contains(&prefix.prefix_len()),
        IpNet::V6(prefix) => (64..=120).contains(&prefix.prefix_len()),
    })
}

/// Some clusters give a node more than the usual size, but none gives it this much.
pub fn is_wider_than_any_node(route: &Route) -> bool {
    route.to.prefix().is_some_and(|prefix| match prefix {
        IpNet::V4(prefix) => prefix.prefix_len() < 20,
        IpNet::V6(prefix) => prefix.prefix_len() < 56,
    })
}

pub fn hops_into(route: &Route, ranges: &[IpNet]) -> bool {
    matches!(route.via, Hop::Ip(hop) if ranges.iter().any(|range| range.contains(&hop)))
}

/// One address for each Azure node that these routes lead to. A dual-stack node has one in each family.
pub fn ipv4_hops<'r>(routes: impl IntoIterator<Item = &'r Route>) -> BTreeSet<IpAddr> {
    let hop = |route: &Route| if let Hop::Ip(hop) = route.via { Some(hop) } else { None };
    routes.into_iter().filter_map(hop).filter(IpAddr::is_ipv4).collect()
}
