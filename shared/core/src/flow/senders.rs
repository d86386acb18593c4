//! Where a flow starts, when it is said to start at a subnet, a machine, a load balancer or a cluster.

use itertools::Itertools;

use super::estate::Flows;
use super::host::{Device, Host};
use crate::facts::Known;
use crate::id::{Provider, ResourceId, Scope};
use crate::model::{Balancer, Cluster, Interface, Machine, Subnet};
use crate::owner::{self, runs_pods};

/// An interface sends from its first address of each IP version.
fn main_addresses<'f>(hosts: impl IntoIterator<Item = Host<'f>>) -> Vec<Host<'f>> {
    hosts
        .into_iter()
        .unique_by(|it| (&it.subnet.id, it.id(), it.address.addr().is_ipv4()))
        .collect()
}

impl<'f> Flows<'f, '_> {
    pub fn range_of(scope: &'f Scope, subnet: &'f Subnet) -> Vec<Host<'f>> {
        subnet.ranges.iter().map(|it| Host::range(scope, subnet, *it)).collect()
    }

    /// Each running node in a subnet, of one cluster or of any. Failing that, the subnet's range.
    pub fn nodes_in(
        &self,
        scope: &'f Scope,
        subnet: &'f Subnet,
        cluster: Option<&str>,
    ) -> Vec<Host<'f>> {
        let mut nodes = Vec::new();
        for host in &self.hosts_in(scope, subnet).all {
            match self.is_node(host, cluster) {
                Ok(true) => nodes.push(host.clone()),
                Ok(false) => {}
                Err(why) => {
                    let unread =
                        |range: &_| Host::unread(scope, subnet, *range, why.clone().into());
                    return subnet.ranges.iter().map(unread).collect();
                }
            }
        }
        if nodes.is_empty() { Self::range_of(scope, subnet) } else { Self::senders_among(nodes) }
    }

    fn is_node(&self, host: &Host<'f>, cluster: Option<&str>) -> Known<bool> {
        let is_meant = |name: &str| {
            let names = self.facts.view.aliases(host.account(), name);
            cluster.is_none_or(|it| names.iter().any(|own| own.eq_ignore_ascii_case(it)))
        };
        Ok(matches!(host.device, Device::Unread(_))
            || self.clusters_of(host)?.into_iter().any(is_meant))
    }

    /// The names of the cluster of which a host is a running node.
    pub fn clusters_of(&self, host: &Host<'f>) -> Known<Vec<&'f str>> {
        let (scope, Some(id)) = (host.account(), host.machine()) else { return Ok(Vec::new()) };
        if scope.provider() == Provider::Azure
            && let Some(aks) = self.aks_of(host)?
        {
            return Ok(vec![aks.id.name()]);
        }
        let id = id.top_level().unwrap_or_else(|| id.clone());
        let running = self.facts.view.get::<Machine>(scope, &id)?.filter(|it| runs_pods(it));
        Ok(running.into_iter().flat_map(|it| owner::memberships(&it.tags)).collect())
    }

    /// The addresses that nodes send from: those of their first interfaces. Their others count only in
    /// a subnet that is for pods alone.
    pub fn senders_among(mut nodes: Vec<Host<'f>>) -> Vec<Host<'f>> {
        if nodes.iter().any(Host::is_primary) {
            nodes.retain(Host::is_primary);
        }
        main_addresses(nodes)
    }

    /// The subnets in which a cluster has been seen to have nodes. An AKS cluster's count even if empty.
    pub fn node_subnets(&self, cluster: &str) -> Known<Vec<(&'f Scope, &'f Subnet)>> {
        let view = &self.facts.view;
        let mut subnets = Vec::new();
        for scope in view.scopes().filter(|it| !it.is_route53()) {
            let mut machines = view.seen_of_cluster::<Machine>(scope, cluster);
            machines.retain(|it| runs_pods(it));
            if scope.provider() == Provider::Azure {
                let aks = view.seen_of_cluster::<Cluster>(scope, cluster);
                let own = view.found::<Machine>(scope).iter();
                machines
                    .extend(own.filter(|it| aks.iter().any(|aks| aks.has_in_node_group(&it.id))));
                subnets.extend(aks.iter().flat_map(|it| &it.node_subnets).map(|it| (scope, it)));
                for machine in &machines {
                    subnets.extend(
                        self.hosts_of(&machine.id)?.iter().map(|it| (scope, &it.subnet.id)),
                    );
                }
            }
            subnets.extend(machines.iter().filter_map(|it| Some((scope, it.subnet.as_ref()?))));
        }
        subnets
            .into_iter()
            .unique_by(|(_, id)| *id)
            .map(|(scope, id)| self.subnet(scope, id))
            .collect()
    }

    /// The main address of an interface, or of a machine's first interface.
    pub fn main_hosts_of(&self, id: &ResourceId) -> Known<Vec<Host<'f>>> {
        let hosts = self.hosts_of(id)?.into_iter();
        Ok(main_addresses(hosts.filter(|it| it.id() == Some(id) || it.is_primary())))
    }

    /// The interfaces of each AWS load balancer that has this name or ARN, with that ARN.
    pub fn balancers_called(&self, typed: &str) -> Vec<(ResourceId, &'f Interface)> {
        let own = self.everywhere::<Interface>().filter(|(_, it)| it.owner.is_none());
        let each = own.filter_map(|(scope, it)| Some((it.balancer(scope)?, it)));
        let is_called = |arn: &ResourceId| {
            *arn == ResourceId::new(typed)
                || Balancer::parts(arn).is_some_and(|(_, name)| name.eq_ignore_ascii_case(typed))
        };
        each.filter(|(arn, _)| is_called(arn)).collect()
    }
}
