//! Routes, and what it means for two of them to differ.

use std::collections::BTreeSet;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::id::{NatId, ResourceId};
use crate::is_default;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub to: Destination,
    pub via: Hop,
    /// Azure only.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// AWS: learnt from a VPN gateway or advertised, so not editable as a route.
    #[serde(default, skip_serializing_if = "is_default")]
    pub propagated: bool,
    /// AWS: its target is gone or stopped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blackhole: bool,
}

impl Route {
    pub fn new(to: Destination, via: Hop) -> Self {
        Self { to, via, name: None, propagated: false, blackhole: false }
    }

    /// Whether both send the same traffic the same way.
    pub fn same_path(&self, other: &Route) -> bool {
        self.to == other.to && self.via.same_target(&other.via)
    }

    /// Whether it is for a prefix list of somebody's own. A gateway endpoint's list and an Azure
    /// service tag hold only a service's public addresses.
    pub fn may_cover_anything(&self) -> bool {
        matches!(&self.to, Destination::Named(list) if list.starts_with("pl-"))
            && !matches!(self.via, Hop::Endpoint(_))
    }

    /// Whether it can be copied by writing a route. Local, propagated and gateway-endpoint routes
    /// belong to something else.
    pub fn is_plain(&self) -> bool {
        let endpoint = matches!((&self.to, &self.via), (Destination::Named(_), Hop::Endpoint(_)));
        !self.propagated && !endpoint && !self.via.is_in_every_table()
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} via {}", self.to, self.via)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Destination {
    Prefix(IpNet),
    /// An AWS prefix list or an Azure service tag.
    Named(String),
}

impl Destination {
    pub fn prefix(&self) -> Option<IpNet> {
        match self {
            Self::Prefix(prefix) => Some(*prefix),
            Self::Named(_) => None,
        }
    }

    /// A default route, or one of the large pieces that people split it into.
    pub fn is_default(&self) -> bool {
        self.prefix().is_some_and(|prefix| prefix.prefix_len() < 7)
    }

    pub fn is_ipv4_default(&self) -> bool {
        self.is_default() && matches!(self.prefix(), Some(IpNet::V4(_)))
    }
}

impl From<String> for Destination {
    fn from(text: String) -> Self {
        text.parse().map_or(Self::Named(text), Self::Prefix)
    }
}

impl From<Destination> for String {
    fn from(destination: Destination) -> Self {
        destination.to_string()
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prefix(prefix) => prefix.fmt(f),
            Self::Named(name) => name.fmt(f),
        }
    }
}

/// Where a route sends traffic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Hop {
    /// AWS `local`, Azure `VnetLocal`.
    Local,
    /// Azure `VirtualAppliance`.
    Ip(IpAddr),
    /// An EC2 instance or network interface. AWS reports both for an attached interface.
    Instance {
        #[serde(default, skip_serializing_if = "is_default")]
        id: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        interface: Option<String>,
    },
    Nat(NatId),
    /// An `igw-` id, or Azure's `Internet`.
    Internet(String),
    /// A `vpce-` id.
    Endpoint(String),
    /// Any other AWS target by id or ARN (`tgw-`, `pcx-`, `vgw-`, `eigw-`), or Azure hop type by
    /// name.
    Other(String),
}

impl Hop {
    /// The ids of what it leads to. An attached interface has its instance's too.
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        let ids = match self {
            Self::Nat(nat) => [Some(nat.as_str()), None],
            Self::Instance { id, interface } => [id.as_deref(), interface.as_deref()],
            Self::Internet(id) | Self::Endpoint(id) | Self::Other(id) => [Some(id.as_str()), None],
            Self::Local | Self::Ip(_) => [None, None],
        };
        ids.into_iter().flatten()
    }

    pub fn is(&self, target: &ResourceId) -> bool {
        self.targets().any(|id| id.eq_ignore_ascii_case(target.key()))
    }

    /// Whether AWS itself puts the routes to it in each of a VPC's tables.
    pub fn is_in_every_table(&self) -> bool {
        *self == Self::Local || matches!(self, Self::Other(name) if name == "VpcLattice")
    }

    /// What one of AWS's ids starts with, such as `tgw`.
    pub fn prefix(&self) -> Option<&str> {
        Some(self.targets().next()?.split_once('-')?.0)
    }

    /// Whether it is a machine of some sort: a node, or else an appliance such as a firewall.
    pub fn is_machine(&self) -> bool {
        matches!(self, Self::Ip(_) | Self::Instance { .. })
    }

    pub fn same_target(&self, other: &Hop) -> bool {
        match (self, other) {
            (
                Self::Instance { interface: Some(a), .. },
                Self::Instance { interface: Some(b), .. },
            )
            | (Self::Instance { id: Some(a), .. }, Self::Instance { id: Some(b), .. }) => a == b,
            _ => self == other,
        }
    }
}

impl fmt::Display for Hop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => f.write_str("local"),
            Self::Ip(ip) => ip.fmt(f),
            Self::Instance { id, interface } => {
                f.write_str(id.as_deref().or(interface.as_deref()).unwrap_or("an instance"))
            }
            Self::Nat(id) => id.fmt(f),
            Self::Internet(name) | Self::Endpoint(name) | Self::Other(name) => name.fmt(f),
        }
    }
}

/// One route added (`before` is empty), re-pointed, or removed (`after` is empty).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouteChange {
    pub before: Option<Route>,
    pub after: Option<Route>,
}

impl RouteChange {
    pub fn destination(&self) -> Option<&Destination> {
        self.after.as_ref().or(self.before.as_ref()).map(|route| &route.to)
    }

    /// The precondition: `routes` has exactly `before` at this destination.
    pub fn applies_to(&self, routes: &[Route]) -> bool {
        self.stands_in(routes, self.before.as_ref())
    }

    /// Whether `routes` shows the change made.
    pub fn is_done_in(&self, routes: &[Route]) -> bool {
        self.stands_in(routes, self.after.as_ref())
    }

    fn stands_in(&self, routes: &[Route], expected: Option<&Route>) -> bool {
        let found = routes.iter().find(|r| !r.propagated && Some(&r.to) == self.destination());
        match (found, expected) {
            (Some(found), Some(expected)) => found.same_path(expected),
            (found, expected) => found.is_none() && expected.is_none(),
        }
    }

    pub fn reversed(&self) -> Self {
        Self { before: self.after.clone(), after: self.before.clone() }
    }
}

impl fmt::Display for RouteChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => write!(f, "re-point {before} to {}", after.via),
            (None, Some(after)) => write!(f, "add {after}"),
            (Some(before), None) => write!(f, "remove {before}"),
            (None, None) => Ok(()),
        }
    }
}

/// A table's routes once these changes are made.
pub fn changed(routes: &[Route], changes: &[RouteChange]) -> Vec<Route> {
    let changed: BTreeSet<_> = changes.iter().filter_map(RouteChange::destination).collect();
    let kept = routes.iter().filter(|route| route.propagated || !changed.contains(&route.to));
    kept.chain(changes.iter().filter_map(|change| change.after.as_ref())).cloned().collect()
}

/// A range of `a` that shares addresses with one of `b`.
pub fn overlap(a: &[IpNet], b: &[IpNet]) -> Option<IpNet> {
    a.iter().copied().find(|a| b.iter().any(|b| a.contains(b) || b.contains(a)))
}

/// Whether one of the ranges has all of these addresses.
pub fn covers(ranges: &[IpNet], addresses: IpNet) -> bool {
    ranges.iter().any(|it| it.contains(&addresses))
}

pub fn is_one_address(prefix: &IpNet) -> bool {
    prefix.prefix_len() == prefix.max_prefix_len()
}

/// A prefix in words. One address is written without a length.
pub fn addresses(prefix: &IpNet) -> String {
    if is_one_address(prefix) { prefix.addr().to_string() } else { prefix.to_string() }
}

/// An address that is set aside for documentation stands for the internet, since only a default route
/// matches it.
pub fn stand_in(is_ipv6: bool) -> IpNet {
    match is_ipv6 {
        true => IpAddr::from(Ipv6Addr::new(0x3fff, 0, 0, 0, 0, 0, 0, 1)).into(),
        false => IpAddr::from(Ipv4Addr::new(203, 0, 113, 1)).into(),
    }
}

/// Reads an address or a prefix.
pub fn parse_addresses(text: &str) -> Option<IpNet> {
    text.parse().ok().or(text.parse::<IpAddr>().ok().map(IpNet::from))
}
