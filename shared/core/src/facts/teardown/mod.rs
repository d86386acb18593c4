//! Whether a resource can be torn down: its cluster is gone, its network is empty, and everything
//! that refers to it is that cluster's own.
//!
//! Teardown starts from these conditions and never from a list of exceptions, so a use that nobody
//! thought of here keeps the resource.

mod empty;
mod records;
mod references;

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{ClusterState, Facts, Known};
use crate::guard::Guard;
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::model::{Kind, Machine, Resource, Tags};
use crate::owner::{self, Ownership};
use crate::report::evidence::{Blocker, Sign};

/// A resource that a cluster owns, as teardown looks at it.
pub struct Leftover<'l> {
    pub scope: &'l Scope,
    pub kind: Kind,
    pub resource: Resource<'l>,
    pub cluster: &'l str,
    /// What an earlier look saw around it. A subnet or VNet that netmend has since detached it from
    /// must stay empty too.
    pub earlier: &'l BTreeSet<ResourceId>,
}

#[derive(Debug, Default)]
pub struct Clearance {
    /// Empty if it may go.
    pub blockers: Vec<Blocker>,
    /// The tables, subnets, networks and security groups around it. A new one means that somebody is
    /// at work there.
    pub around: BTreeSet<ResourceId>,
    /// How many records a zone has, likewise.
    pub records: usize,
}

/// All the names of one cluster.
pub struct Names<'n>(BTreeSet<&'n str>);

impl Names<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    /// Whether the tags say that this cluster owns a resource, and that no other has a part in it.
    fn own(&self, tags: &Tags) -> bool {
        matches!(owner::ownership(tags), Ownership::Owned(_))
            && owner::owner_tags(tags).all(|tag| self.has(tag.cluster))
    }
}

impl<'a> Facts<'a> {
    pub fn clearance(&self, leftover: &Leftover<'_>) -> Known<Clearance> {
        let networks = self.networks_around(leftover)?;
        let stop = |blockers| Ok(Clearance { blockers, ..Clearance::default() });
        let names = self.names_of(leftover, &networks);
        for (scope, vpc) in networks.iter().filter(|(it, _)| it.provider() == Provider::Aws) {
            if let Some(node) = self.node_in(scope, vpc, leftover.cluster, &names)? {
                return stop(vec![node]);
            }
        }

        // These are asked for together, so that their reads take one round.
        let life = self.life(&names, leftover.cluster, leftover.scope, &networks);
        let mut clearance = Clearance::default();
        let strangers = self.strangers_among_references(leftover, &names, &mut clearance);
        let occupants = self.occupants_around(leftover, &names, &networks, &mut clearance);
        match life? {
            blockers if blockers.is_empty() => strangers.and(occupants).map(|()| clearance),
            blockers => stop(blockers),
        }
    }

    /// What shows that a cluster is not gone, or else that its VPC is not empty.
    pub(super) fn signs_of_use(
        &self,
        scope: &Scope,
        vpc: &NetworkId,
        cluster: &str,
    ) -> Known<Vec<Blocker>> {
        let (names, mut found) = (Names(self.view.aliases(scope, cluster)), Clearance::default());
        if let Some(node) = self.node_in(scope, vpc, cluster, &names)? {
            return Ok(vec![node]);
        }
        let life = self.life(&names, cluster, scope, &[(scope.clone(), vpc.clone())]);
        let occupants = self.occupants_of_vpc(scope, vpc, &names, &mut found);
        match life? {
            blockers if blockers.is_empty() => occupants.map(|()| found.blockers),
            blockers => Ok(blockers),
        }
    }

    /// Most clusters are alive, and this one small read shows that.
    fn node_in(
        &self,
        scope: &Scope,
        vpc: &NetworkId,
        cluster: &str,
        names: &Names<'_>,
    ) -> Known<Option<Blocker>> {
        let machines = self.view.in_network::<Machine>(scope, vpc)?;
        let is_node = |it: &&Machine| owner::memberships(&it.tags).any(|name| names.has(name));
        let node = machines.into_iter().find(is_node).filter(|_| Guard::Gone.is_on());
        let sign = node.map(|node| Sign::Exists { id: node.id.clone() });
        Ok(sign.map(|sign| Blocker::Alive { cluster: cluster.to_owned(), sign }))
    }

    /// Whatever can be seen to use a gone cluster's resource without being that cluster's, for an audit.
    pub fn strangers(
        &self,
        scope: &Scope,
        kind: Kind,
        resource: Resource<'_>,
        cluster: &str,
    ) -> Vec<Blocker> {
        let leftover = Leftover { scope, kind, resource, cluster, earlier: &BTreeSet::new() };
        let names = self.names_of(&leftover, &self.networks_around(&leftover).unwrap_or_default());
        let mut found = Clearance::default();
        super::read_ahead(self.strangers_among_references(&leftover, &names, &mut found));
        found.blockers
    }

    /// The networks that it is in, is linked to, or serves.
    fn networks_around(&self, leftover: &Leftover<'_>) -> Known<Vec<(Scope, NetworkId)>> {
        let &Leftover { scope, kind, resource, earlier, .. } = leftover;
        let mut networks = self.networks_of(scope, kind, resource)?;
        if scope.provider() == Provider::Azure {
            let subnets = self.subnets_using(scope, kind, resource.id)?;
            let vnets = subnets.iter().chain(earlier).filter_map(ResourceId::top_level);
            networks.extend(vnets.filter_map(|id| Some((id.azure_scope()?, NetworkId(id)))));
        }
        Ok(networks.into_iter().unique().collect())
    }

    fn names_of<'n>(&self, leftover: &Leftover<'n>, networks: &[(Scope, NetworkId)]) -> Names<'n>
    where
        'a: 'n,
    {
        let tagged = owner::owner_tags(leftover.resource.tags).map(|tag| tag.cluster);
        let scopes = networks.iter().map(|(scope, _)| scope).chain([leftover.scope]);
        let each = tagged.chain([leftover.cluster]).cartesian_product(scopes);
        Names(each.flat_map(|(name, scope)| self.view.aliases(scope, name)).collect())
    }

    /// What shows that a cluster runs, or can wake.
    fn life(
        &self,
        names: &Names<'_>,
        cluster: &str,
        scope: &Scope,
        networks: &[(Scope, NetworkId)],
    ) -> Known<Vec<Blocker>> {
        let (scopes, cluster) = (self.reach(scope, networks), cluster.to_owned());
        let waker = self.waker_in(&scopes, &names.0, networks);
        Ok(match self.view.cluster_state(&scopes, &names.0)? {
            ClusterState::Alive(_) | ClusterState::Leaving(_) if Guard::Gone.is_off() => Vec::new(),
            ClusterState::Alive(sign) | ClusterState::Leaving(sign) => {
                let leaked = self.only_load_balancers(&scopes, names);
                if leaked.is_empty() { vec![Blocker::Alive { cluster, sign }] } else { leaked }
            }
            _ if Guard::Dormant.is_off() => Vec::new(),
            ClusterState::Dormant => vec![Blocker::Hibernates { cluster }],
            ClusterState::Gone => {
                let scales = |(scope, group)| Blocker::scales(cluster, scope, group);
                waker?.map(scales).into_iter().collect()
            }
        })
    }

    /// On Azure a load balancer keeps its cluster alive. If nothing else does, it has leaked.
    fn only_load_balancers(&self, scopes: &BTreeSet<Scope>, names: &Names<'_>) -> Vec<Blocker> {
        let mut leaked = Vec::new();
        for scope in scopes {
            let members = self.view.seen_members::<Machine>(scope, &names.0);
            if !members.iter().all(|it| it.is_load_balancer())
                || scope.provider() == Provider::Aws
                || !self.view.managed_clusters(scope, &names.0).is_ok_and(|all| all.is_empty())
            {
                return Vec::new();
            }
            leaked.extend(members.iter().map(|it| Blocker::machine(scope, it)));
        }
        leaked
    }

    /// Whether the cluster owns a resource: by its tags, or by the AKS node group that it is in.
    fn is_owned(&self, scope: &Scope, resource: Resource<'_>, names: &Names<'_>) -> Known<bool> {
        let group = self.view.group_of(scope, resource.id)?;
        let manager = group.and_then(|group| group.managed_by.as_ref());
        let by_group = manager
            .is_some_and(|id| Kind::of(id) == Some(Kind::Cluster) && names.has(id.name()))
            && owner::ownership(resource.tags) == Ownership::Nobody;
        Ok(by_group || names.own(resource.tags) || Guard::OwnReferences.is_off())
    }
}
