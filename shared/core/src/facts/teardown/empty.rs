//! Whether anything is left in a gone cluster's network.

use itertools::Itertools;

use super::Clearance;
use crate::facts::{ClusterState, Facts, Identity, Known, Look, all};
use crate::guard::Guard;
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::model::{
    Cluster, Interface, Kind, Machine, Nat, Network, SecurityGroup, Subnet, Table, Terminated,
};
use crate::owner;
use crate::report::evidence::{Blocker, Unknown};

impl Facts<'_> {
    /// Adds a blocker for whatever is in a cluster's networks. On Azure, `only` narrows that to some subnets.
    pub fn occupants(
        &self,
        cluster: &Identity<'_>,
        only: &Option<Vec<ResourceId>>,
        found: &mut Clearance,
    ) -> Known<()> {
        let concerns = |subnet: &ResourceId| only.as_ref().is_none_or(|only| only.contains(subnet));
        let each = cluster.networks.iter().map(|(scope, id)| {
            let occupants = match scope.provider() {
                Provider::Aws => self.occupants_of_vpc(scope, id, cluster, found),
                Provider::Azure => self.occupants_of_subnets(scope, id, concerns, found),
            };
            occupants.and(self.traffic_in(scope, id, found))
        });
        let read = all(each);
        found.around.extend(self.terminated(cluster).cloned());
        read.map(drop)
    }

    /// One gateway's traffic speaks for its whole network, since nothing shows where it came from.
    fn traffic_in(&self, scope: &Scope, network: &NetworkId, found: &mut Clearance) -> Known<()> {
        for nat in self.gateways_of(scope, network)? {
            found.last_traffic = found.last_traffic.max(self.last_traffic(scope, nat));
            let recent = self.recent_traffic(scope, nat).map(|by| Blocker::Used { by });
            found.blockers.extend(recent.filter(|it| !found.blockers.contains(it)));
        }
        Ok(())
    }

    /// The instances that have been seen to have ended lately in a cluster's VPCs, or with its tag. If
    /// the name now runs in another VPC, the tag is put down to that cluster, whose nodes come and go.
    fn terminated<'s>(&'s self, cluster: &'s Identity<'_>) -> impl Iterator<Item = &'s ResourceId> {
        let has_namesake =
            || matches!(self.state_of(cluster, Look::Running), Ok(ClusterState::Gone(Some(_))));
        let is_its = move |it: &&Terminated| match &it.network {
            Some(network) => cluster.vpcs().any(|(_, vpc)| vpc == network),
            None => {
                owner::memberships(&it.tags).any(|name| cluster.answers_to(name)) && !has_namesake()
            }
        };
        let seen = cluster.scopes.iter().flat_map(|scope| self.view.found::<Terminated>(scope));
        seen.filter(is_its).map(|it| &it.id).filter(|_| Guard::Terminated.is_on())
    }

    fn occupants_of_vpc(
        &self,
        scope: &Scope,
        vpc: &NetworkId,
        cluster: &Identity<'_>,
        found: &mut Clearance,
    ) -> Known<()> {
        let groups = self.view.in_network::<SecurityGroup>(scope, vpc);
        let others = self.other_clusters_in(scope, vpc, cluster);
        let interfaces = self.view.in_network::<Interface>(scope, vpc);
        let read = self.view.in_network::<Machine>(scope, vpc);
        let machines = read.as_deref().unwrap_or_default();

        let used = interfaces
            .iter()
            .flatten()
            .copied()
            .filter(|it| it.is_occupant())
            .filter(|it| !it.belongs_to(machines));
        let running = (machines.iter().copied().map(Blocker::machine))
            .chain(used.map(|it| Blocker::interface(scope, it)))
            .unique_by(ToString::to_string);
        found.blockers.extend(running.filter(|_| Guard::EmptyNetwork.is_on()));

        let dormant = self.dormant_in_vpc(cluster, scope, vpc).into_iter();
        found.blockers.extend(dormant.map(|what| Blocker::SetUpFor { what }));
        read.and(interfaces)?;

        found.blockers.extend(others?);
        for group in groups?.into_iter().filter(|group| !group.is_default()) {
            let mut members = owner::memberships(&group.tags).peekable();
            let is_own = members.peek().is_some()
                && members.all(|name| cluster.answers_to(name))
                && owner::owner_tags(&group.tags).all(|tag| tag.owned);
            if !is_own && Guard::SecurityGroups.is_on() {
                let (id, name) = (group.id.clone(), group.name.clone());
                found.blockers.push(Blocker::SecurityGroup { id, name });
            }
            found.around.insert(group.id.clone());
        }
        Ok(())
    }

    /// Another cluster may have no nodes yet and its control plane elsewhere. So one that says that it
    /// uses the VPC counts whatever its state, and one with parts of its own there unless it is gone.
    fn other_clusters_in(
        &self,
        scope: &Scope,
        vpc: &NetworkId,
        cluster: &Identity<'_>,
    ) -> Known<Vec<Blocker>> {
        let (network, tables) =
            (self.view.get::<Network>(scope, vpc), self.view.in_network::<Table>(scope, vpc));
        let nats = self.view.in_network::<Nat>(scope, vpc);
        let subnets = self.view.in_network::<Subnet>(scope, vpc)?;
        let tagged = (network?.into_iter().map(|it| (&it.id.0, &it.tags)))
            .chain(subnets.into_iter().map(|it| (&it.id.0, &it.tags)))
            .chain(nats?.into_iter().map(|it| (&it.id.0, &it.tags)))
            .chain(tables?.into_iter().map(|it| (&it.id.0, &it.tags)));
        let claims = tagged
            .flat_map(|(id, tags)| owner::owner_tags(tags).map(move |tag| (id, tag)))
            .filter(|(_, tag)| !cluster.answers_to(tag.cluster) && Guard::OtherClusters.is_on())
            .into_group_map_by(|(_, tag)| (tag.cluster, tag.key));
        let mut blockers = Vec::new();
        for ((name, _), claims) in claims.into_iter().sorted_by_key(|(tag, _)| *tag) {
            let is_gone = claims.iter().all(|(_, tag)| tag.owned)
                && self.life(&self.cluster_in(scope, None, name), false)?.is_none();
            if !is_gone {
                let on = claims.iter().map(|(id, _)| (*id).clone()).collect();
                blockers.push(Blocker::OtherCluster { cluster: name.to_owned(), on });
            }
        }
        Ok(blockers)
    }

    pub(in crate::facts) fn occupants_of_subnets(
        &self,
        scope: &Scope,
        vnet: &NetworkId,
        concerns: impl Fn(&ResourceId) -> bool,
        found: &mut Clearance,
    ) -> Known<()> {
        // A stopped cluster and an empty scale set have no address in their subnet.
        let (clusters, machines) =
            (self.view.list::<Cluster>(scope), self.view.list::<Machine>(scope));
        let mut subnets = self.view.in_network::<Subnet>(scope, vnet)?;
        subnets.retain(|subnet| concerns(&subnet.id) && Guard::EmptyNetwork.is_on());
        let ids = subnets.iter().map(|subnet| &subnet.id).collect_vec();
        for subnet in &subnets {
            let occupied = subnet.occupied.ok_or_else(|| Unknown::Unreadable {
                kind: Kind::Subnet,
                id: subnet.id.0.clone(),
                cause: "the snapshot does not say what is in it".to_owned(),
            })?;
            if occupied || !subnet.delegations.is_empty() {
                found.blockers.push(Blocker::subnet(subnet));
            }
        }
        clusters.and(machines)?;
        for Cluster { id, node_subnets, .. } in self.view.seen_clusters_in(scope, vnet) {
            if node_subnets.is_empty() || node_subnets.iter().any(|id| ids.contains(&id)) {
                found.blockers.push(Blocker::NodesOf { cluster: id.0.clone() });
            }
        }
        for subnet in subnets.iter().filter(|subnet| subnet.occupied == Some(false)) {
            let sets = self.view.in_subnet::<Machine>(scope, subnet)?;
            found.blockers.extend(sets.iter().copied().map(Blocker::machine));
        }
        Ok(())
    }
}
