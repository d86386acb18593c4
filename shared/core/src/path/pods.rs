//! A cluster's pods as the end of a path.

use ipnet::IpNet;
use itertools::Itertools;

use crate::facts::azure::Source;
use crate::facts::pods::ranges_of;
use crate::facts::{Facts, Known, Vpc};
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::model::{Cluster, Network, Subnet, Table};
use crate::owner;
use crate::report::evidence::Aim;
use crate::route::{Hop, Route, overlap};

/// A cluster's pods, as its own table routes them.
#[derive(Clone)]
pub struct Pods<'a> {
    pub cluster: String,
    /// The network of its nodes.
    pub home: &'a Network,
    pub routes: Vec<&'a Route>,
    pub aks: Option<&'a Cluster>,
    /// Azure: the table that has those routes.
    pub table: Option<&'a Table>,
    /// Azure: the ranges of its node subnets.
    nodes: Vec<IpNet>,
}

impl<'a> Pods<'a> {
    pub fn on_azure(source: &Source<'a>) -> Option<Self> {
        let (cluster, nodes) = (source.name.clone(), ranges_of(&source.nodes));
        let routes = if source.needs_routes() { source.pod_routes() } else { Vec::new() };
        Some(Self {
            cluster,
            home: source.home?,
            routes,
            aks: source.cluster,
            table: source.table,
            nodes,
        })
    }

    pub fn on_aws(facts: &Facts<'a>, vpc: &Vpc<'a>, cluster: &str) -> Known<Self> {
        let routes = vpc.pod_routes_of(facts, cluster)?;
        Ok(Self {
            cluster: cluster.to_owned(),
            home: vpc.network,
            routes,
            aks: None,
            table: None,
            nodes: Vec::new(),
        })
    }

    /// The clusters with nodes in a network: all, or those that a word stands for.
    pub fn of_clusters_in(
        facts: &Facts<'a>,
        scope: &Scope,
        id: &NetworkId,
        word: Option<&str>,
    ) -> Known<Vec<Self>> {
        if id.provider() == Provider::Azure {
            let sources = facts.sources_in(scope, id)?;
            let is_meant = |source: &&Source<'a>| {
                word.is_none_or(|word| {
                    source.answers_to(word)
                        || source.cluster.is_some_and(|it| it.id.0 == ResourceId::new(word))
                })
            };
            return Ok(sources.iter().filter(is_meant).filter_map(Self::on_azure).collect());
        }
        let Some(network) = facts.view.get::<Network>(scope, id)? else { return Ok(Vec::new()) };
        let vpc = facts.vpc(scope, network)?;
        let tags = vpc.tables.iter().flat_map(|table| owner::owner_tags(&table.tags));
        let names = tags.map(|tag| tag.cluster).unique();
        let mut names =
            names.filter(|name| word.is_none_or(|it| it.eq_ignore_ascii_case(name))).collect_vec();
        // A cluster that tags no table goes by the table's id or name.
        names.extend(word.filter(|it| names.is_empty() && !vpc.named(facts, it).tables.is_empty()));
        names.into_iter().map(|name| Self::on_aws(facts, &vpc, name)).collect()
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

    pub fn has_nodes_in(&self, subnet: &Subnet) -> bool {
        subnet.network == self.home.id && overlap(&self.nodes, &subnet.ranges).is_some()
    }

    pub fn aim(&self) -> Aim {
        Aim::Pods { cluster: self.cluster.clone() }
    }

    pub(super) fn is_node(&self, hop: &Hop) -> bool {
        matches!(hop, Hop::Ip(ip) if self.nodes.iter().any(|range| range.contains(ip)))
            || self.routes.iter().any(|route| route.via.same_target(hop))
    }
}
