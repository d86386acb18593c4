//! What may be a part of a cluster, though no tag says so and no read can show it.

use super::base::Facts;
use super::census::Identity;
use super::index::Relation;
use super::view::{Known, all};
use crate::id::{NetworkId, Provider, Scope};
use crate::model::{Endpoint, Interface, Machine, Network, Subnet};
use crate::owner;
use crate::report::evidence::Sign;

impl Facts<'_> {
    /// The first such thing in a cluster's networks.
    pub(super) fn untagged_in(&self, cluster: &Identity<'_>) -> Known<Option<Sign>> {
        let each = cluster.networks.iter().map(|(scope, network)| match scope.provider() {
            Provider::Aws => self.untagged_in_vpc(scope, network),
            Provider::Azure => self.untagged_in_vnet(scope, network, cluster),
        });
        Ok(all(each)?.into_iter().flatten().next())
    }

    fn untagged_in_vpc(&self, scope: &Scope, vpc: &NetworkId) -> Known<Option<Sign>> {
        let interfaces = self.view.in_network::<Interface>(scope, vpc)?;
        let participant = interfaces.into_iter().find_map(|it| {
            Some(Sign::Participant { interface: it.id.clone(), account: it.owner.clone()? })
        });
        let endpoints = self.view.related::<Endpoint>(scope, Relation::In(vpc.0.clone()));
        let hosted = endpoints.into_iter().find(|it| it.reaches_private_service());
        Ok(participant.or(hosted.map(|it| Sign::PrivateService { endpoint: it.id.clone() })))
    }

    /// A VNet that the cluster only shares says nothing of whose its scale sets are.
    fn untagged_in_vnet(
        &self,
        scope: &Scope,
        vnet: &NetworkId,
        cluster: &Identity<'_>,
    ) -> Known<Option<Sign>> {
        if !self.view.get::<Network>(scope, vnet)?.is_some_and(|it| cluster.owns(&it.tags)) {
            return Ok(None);
        }
        let subnets = self.view.in_network::<Subnet>(scope, vnet)?;
        let machines = all(subnets.iter().map(|it| self.view.in_subnet::<Machine>(scope, it)))?;
        let is_nobodys = |it: &&Machine| owner::memberships(&it.tags).next().is_none();
        let sets = machines.into_iter().flatten().filter(|it| it.is_scale_set());
        Ok(sets.filter(is_nobodys).map(|it| Sign::ScaleSet { id: it.id.clone() }).next())
    }
}
