//! Whether a cluster is alive. It is gone only when complete reads show nothing of it, under any
//! of its names, anywhere that its resources reach.

use std::collections::BTreeSet;

use super::index::Relation;
use super::view::{Known, View, all};
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::inventory::Filter;
use crate::model::{Cluster, Interface, Kind, Listed, Machine, ScalingGroup, State, Subnet, Tags};
use crate::owner;
use crate::report::evidence::Sign;

/// A state that is not known is the `Err` beside this, and callers must leave such a cluster alone.
#[derive(Clone, Debug, PartialEq)]
pub enum ClusterState {
    /// It has a managed cluster, a machine or an interface in use. Failed and stopped ones count.
    Alive(Sign),
    /// It still exists, and is being deleted.
    Leaving(Sign),
    /// Nothing runs, but it can wake.
    Dormant,
    Gone,
}

impl ClusterState {
    pub fn of_managed(cluster: &Cluster) -> Self {
        let sign = Sign::Exists { id: cluster.id.0.clone() };
        if cluster.state == State::Deleting { Self::Leaving(sign) } else { Self::Alive(sign) }
    }

    /// What exists of it now.
    pub fn sign(self) -> Option<Sign> {
        match self {
            Self::Alive(sign) | Self::Leaving(sign) => Some(sign),
            Self::Dormant | Self::Gone => None,
        }
    }
}

impl<'a> View<'a> {
    /// Every name of the clusters that these tags mention.
    pub fn cluster_names<'n>(&self, scope: &Scope, tags: &'n Tags) -> BTreeSet<&'n str>
    where
        'a: 'n,
    {
        owner::owner_tags(tags).flat_map(|tag| self.aliases(scope, tag.cluster)).collect()
    }

    /// The state of the cluster with these names, whose resources reach these scopes.
    pub fn cluster_state(
        &self,
        scopes: &BTreeSet<Scope>,
        names: &BTreeSet<&str>,
    ) -> Known<ClusterState> {
        // Life in one place settles it, even if another place cannot be read.
        let found: Vec<_> = scopes.iter().map(|scope| self.life_in(scope, names)).collect();
        if let Some(state) = found.iter().flatten().flatten().next() {
            return Ok(state.clone());
        }
        all(found)?;
        let hibernates = names.iter().any(|name| owner::is_shoot(name));
        Ok(if hibernates { ClusterState::Dormant } else { ClusterState::Gone })
    }

    /// An Auto Scaling group that could wake a cluster: one with its tag, or one that launches into
    /// its VPC.
    pub fn waker(
        &self,
        scope: &Scope,
        names: &BTreeSet<&str>,
        vpcs: &[&NetworkId],
    ) -> Known<Option<&'a ScalingGroup>> {
        self.need(scope, Kind::ScalingGroup, Filter::All)?;
        let subnets = all(vpcs.iter().map(|vpc| self.in_network::<Subnet>(scope, vpc)))?;
        let launching = (subnets.into_iter().flatten())
            .flat_map(|subnet| self.related(scope, Relation::RefersTo(subnet.id.0.clone())));
        Ok(self.seen_members(scope, names).into_iter().chain(launching).next())
    }

    fn life_in(&self, scope: &Scope, names: &BTreeSet<&str>) -> Known<Option<ClusterState>> {
        let exists = |id: &ResourceId| ClusterState::Alive(Sign::Exists { id: id.clone() });
        let machines = self.need(scope, Kind::Machine, Filter::All);
        if scope.provider() == Provider::Azure
            && let Some(cluster) = self.managed_clusters(scope, names)?.first()
        {
            return Ok(Some(ClusterState::of_managed(cluster)));
        }
        machines?;
        if let Some(machine) = self.seen_members::<Machine>(scope, names).first() {
            return Ok(Some(exists(&machine.id)));
        }
        if scope.provider() == Provider::Azure {
            return Ok(None);
        }
        self.need(scope, Kind::Interface, Filter::All)?;
        let own = self.seen_members::<Interface>(scope, names);
        Ok(own
            .iter()
            .find(|interface| interface.is_in_use())
            .map(|interface| exists(&interface.id)))
    }

    /// The AKS clusters seen so far that have nodes in a VNet. One that names no node subnets has
    /// them in the VNet that AKS made in its node group.
    pub(crate) fn seen_clusters_in(&self, scope: &Scope, vnet: &NetworkId) -> Vec<&'a Cluster> {
        let mut clusters = self.related::<Cluster>(scope, Relation::In(vnet.0.clone()));
        let by_node_group =
            vnet.group().map(|group| self.related::<Cluster>(scope, Relation::RefersTo(group.0)));
        clusters
            .extend(by_node_group.into_iter().flatten().filter(|it| it.node_subnets.is_empty()));
        clusters
    }

    /// The AKS clusters that have one of these names, or that a tool has tagged with one.
    pub(super) fn managed_clusters(
        &self,
        scope: &Scope,
        names: &BTreeSet<&str>,
    ) -> Known<Vec<&'a Cluster>> {
        self.need(scope, Kind::Cluster, Filter::All)?;
        Ok(self.seen_members(scope, names))
    }

    /// Letter case is ignored, which errs towards keeping things.
    pub(super) fn seen_members<T: Listed>(
        &self,
        scope: &Scope,
        names: &BTreeSet<&str>,
    ) -> Vec<&'a T> {
        names.iter().flat_map(|name| self.related(scope, Relation::cluster(name))).collect()
    }
}
