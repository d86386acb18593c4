//! A cluster's pods as the end of a path.

use ipnet::IpNet;

use crate::facts::azure::Source;
use crate::facts::pods::ranges_of;
use crate::facts::{Facts, Known, Vpc};
use crate::model::Network;
use crate::report::evidence::Aim;
use crate::route::{Hop, Route, overlap};

/// A cluster's pods, as its own table routes them.
#[derive(Clone)]
pub struct Pods<'a> {
    pub cluster: String,
    /// The network of its nodes.
    pub home: &'a Network,
    pub routes: Vec<&'a Route>,
    /// Azure: the ranges of its node subnets.
    nodes: Vec<IpNet>,
}

impl<'a> Pods<'a> {
    pub fn on_azure(source: &Source<'a>) -> Option<Self> {
        let (cluster, nodes) = (source.name.clone(), ranges_of(&source.nodes));
        let routes = if source.needs_routes() { source.pod_routes() } else { Vec::new() };
        Some(Self { cluster, home: source.home?, routes, nodes })
    }

    pub fn on_aws(facts: &Facts<'a>, vpc: &Vpc<'a>, cluster: &str) -> Known<Self> {
        let routes = vpc.pod_routes_of(facts, cluster)?;
        Ok(Self { cluster: cluster.to_owned(), home: vpc.network, routes, nodes: Vec::new() })
    }

    /// Only the pods that have some of these addresses, if any do. A prefix that is mostly something
    /// else, such as a default route, does not stand for pods.
    pub fn among(mut self, addresses: IpNet) -> Option<Self> {
        self.routes.retain(|route| overlap(route.to.prefix().as_slice(), &[addresses]).is_some());
        let mut prefixes = self.routes.iter().filter_map(|route| route.to.prefix());
        let is_more = overlap(&self.home.ranges, &[addresses]).is_some()
            && !prefixes.any(|to| to.contains(&addresses));
        (!self.routes.is_empty() && !is_more).then_some(self)
    }

    pub fn aim(&self) -> Aim {
        Aim::Pods { cluster: self.cluster.clone() }
    }

    pub(super) fn is_node(&self, hop: &Hop) -> bool {
        matches!(hop, Hop::Ip(ip) if self.nodes.iter().any(|range| range.contains(ip)))
            || self.routes.iter().any(|route| route.via.same_target(hop))
    }
}
