//! Which cluster a resource goes with, for saying whose cost it is. This is wider than ownership,
//! and never a reason to delete.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{ClusterState, Facts, Known, all};
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::model::{
    Cluster, Interface, Kind, Link, Machine, Modelled, Nat, Network, Resource, ScalingGroup, Subnet,
};
use crate::owner::{self, Ownership, Tool};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tie<'a> {
    pub cluster: &'a str,
    pub tool: Tool,
    /// Otherwise the cluster shares it, or is only the one cluster of its network.
    pub owned: bool,
}

impl<'a> Facts<'a> {
    /// By its own tags, its node group, its NAT gateway or its VPC, in that order.
    pub fn tie<'r>(&self, scope: &Scope, resource: Resource<'r>) -> Option<Tie<'r>>
    where
        'a: 'r,
    {
        if let Ownership::Owned(tag) | Ownership::Shared(tag) = owner::ownership(resource.tags) {
            return Some(Tie { cluster: tag.cluster, tool: tag.maker(), owned: tag.owned });
        }
        let group = self.view.group_of(scope, resource.id).ok().flatten();
        if let Some(aks) = group.and_then(|group| group.cluster()) {
            return Some(Tie { cluster: aks.name(), tool: Tool::Aks, owned: true });
        }
        let inherited = match self.gateway_of(scope, resource.id) {
            Some(nat) => self.tie(scope, nat.resource()),
            None => self.only_cluster_of(scope, resource.network?),
        };
        inherited.map(|tie| Tie { owned: false, ..tie })
    }

    /// The NAT gateway that has this address.
    pub fn gateway_of(&self, scope: &Scope, address: &ResourceId) -> Option<&'a Nat> {
        (Kind::of(address) == Some(Kind::Address)).then_some(())?;
        self.view.referring_to::<Nat>(scope, address).ok()?.first().copied()
    }

    fn only_cluster_of(&self, scope: &Scope, vpc: &NetworkId) -> Option<Tie<'a>> {
        let network = self.view.get::<Network>(scope, vpc).ok()??;
        let subnets = self.view.in_network::<Subnet>(scope, vpc).ok()?;
        let tags = subnets.into_iter().map(|subnet| &subnet.tags).chain([&network.tags]);
        let claims = tags.flat_map(owner::owner_tags).sorted_by_key(|tag| tag.tool);
        let tag =
            claims.unique_by(|tag| self.view.aliases(scope, tag.cluster)).exactly_one().ok()?;
        Some(Tie { cluster: tag.cluster, tool: tag.maker(), owned: false })
    }

    /// The networks that a resource is in or serves, each with its scope.
    pub fn networks_of(
        &self,
        scope: &Scope,
        kind: Kind,
        resource: Resource<'_>,
    ) -> Known<Vec<(Scope, NetworkId)>> {
        if kind == Kind::Zone {
            let links = &self.view.zone_contents(scope, resource.id)?.links;
            let place = |link: &Link| Ok((self.scope_of_link(scope, link)?, link.network.clone()));
            return all(links.iter().map(place));
        }
        let own = (kind == Kind::Network).then(|| NetworkId(resource.id.clone()));
        let gateways = || self.gateway_of(scope, resource.id)?.network.clone();
        let network = own.or_else(|| resource.network.cloned()).or_else(gateways);
        Ok(network.map(|id| (scope.clone(), id)).into_iter().collect())
    }

    /// The state of a cluster that has resources in `scope` and in these networks.
    pub fn state_of(
        &self,
        cluster: &str,
        scope: &Scope,
        networks: &[(Scope, NetworkId)],
    ) -> Known<ClusterState> {
        let scopes = self.reach(scope, networks);
        let names = scopes.iter().flat_map(|scope| self.view.aliases(scope, cluster)).collect();
        self.view.cluster_state(&scopes, &names)
    }

    /// The scopes in which such a cluster may run.
    pub fn reach(&self, scope: &Scope, networks: &[(Scope, NetworkId)]) -> BTreeSet<Scope> {
        let mut scopes: BTreeSet<_> = networks.iter().map(|(scope, _)| scope.clone()).collect();
        if scope.is_route53() {
            // A zone is in no region, so its cluster may be in any.
            let regions = self.policy.scopes_of(&scope.account);
            scopes.extend(regions.into_iter().filter(|it| !it.is_route53()));
        } else {
            scopes.insert(scope.clone());
        }
        scopes
    }

    /// An Auto Scaling group in any of them that could wake it, with its scope.
    pub fn waker_in<'s>(
        &self,
        scopes: &'s BTreeSet<Scope>,
        names: &BTreeSet<&str>,
        networks: &[(Scope, NetworkId)],
    ) -> Known<Option<(&'s Scope, &'a ScalingGroup)>> {
        let regions = scopes.iter().filter(|scope| scope.provider() == Provider::Aws);
        let found = regions.map(|region| {
            let vpcs = networks.iter().filter(|(at, _)| at == region).map(|(_, id)| id);
            Ok(self.view.waker(region, names, &vpcs.collect_vec())?.map(|group| (region, group)))
        });
        // A group in one region settles it, even if another cannot be read.
        let found = found.collect_vec();
        let first = found.iter().flatten().flatten().next().copied();
        first.map_or_else(|| all(found).map(|_| None), |first| Ok(Some(first)))
    }

    /// The machines and the interfaces in use in a VPC, whoever's they are.
    pub fn running_in(&self, scope: &Scope, vpc: &NetworkId) -> Known<Vec<&'a ResourceId>> {
        if scope.provider() == Provider::Azure {
            return Ok(Vec::new());
        }
        let interfaces = self.view.in_network::<Interface>(scope, vpc)?;
        let in_use = interfaces.into_iter().filter(|it| it.is_in_use()).map(|it| &it.id);
        let in_use = in_use.collect_vec();
        if !in_use.is_empty() {
            return Ok(in_use);
        }
        Ok(self.view.in_network::<Machine>(scope, vpc)?.into_iter().map(|it| &it.id).collect())
    }

    /// Whether a cluster's going leaves a resource with no purpose. What it does not own may serve
    /// whatever else runs there. An address serves whatever has it, and anything serves a cluster
    /// whose definition names it.
    pub fn goes_with(
        &self,
        scope: &Scope,
        id: &ResourceId,
        tie: Tie<'_>,
        networks: &[(Scope, NetworkId)],
    ) -> bool {
        let is_unnamed =
            || self.view.referring_to::<Cluster>(scope, id).is_ok_and(|it| it.is_empty());
        if Kind::Cluster.occurs_in(scope) && !is_unnamed() {
            return false;
        }
        if Kind::of(id) == Some(Kind::Address) {
            return self.gateway_of(scope, id).is_some_and(|nat| {
                let its = self.tie(scope, nat.resource()).filter(|it| it.cluster == tie.cluster);
                its.is_some_and(|its| self.goes_with(scope, &nat.id, its, networks))
            });
        }
        let is_empty = |(scope, vpc): &(Scope, NetworkId)| {
            scope.provider() == Provider::Aws
                && self.running_in(scope, vpc).is_ok_and(|running| running.is_empty())
        };
        tie.owned || (!networks.is_empty() && networks.iter().all(is_empty))
    }
}
