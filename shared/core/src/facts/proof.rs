//! The reads that are made only when nothing cheaper keeps a resource.
//!
//! Each can only keep something. So the census, usage and clearance take whatever proof has been read
//! into account, and whoever is about to delete or to call something waste must first ask for it here.

use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;

use super::base::Facts;
use super::census::Identity;
use super::graph::Item;
use super::index::Relation;
use super::view::{Known, all, home, read_ahead};
use crate::guard::Guard;
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::inventory::Filter;
use crate::model::{
    ControlPlane, Function, How, Interface, Kind, Nat, Profile, Service, Subnet, Task, Traffic,
};
use crate::report::evidence::{Unknown, Use};
use crate::time::within;

/// How long after its last packet a gateway is still in use.
const RECENT: Duration = Duration::from_mins(10);

/// A sign that somebody has had a use for a network.
pub struct Stir {
    pub gateway: ResourceId,
    /// Otherwise it carried traffic.
    pub was_made: bool,
    pub at: Timestamp,
}

/// Does without the proof that a role may not read, and returns what that was.
pub fn if_allowed(reads: Known<()>) -> Known<Option<Unknown>> {
    match reads {
        Err(why @ Unknown::NotAllowed { .. }) => Ok(Some(why)),
        reads => reads.map(|()| None),
    }
}

/// A read that has failed counts before one that is not allowed, which [`if_allowed`] would excuse.
pub(super) fn every(reads: impl IntoIterator<Item = Known<()>>) -> Known<()> {
    let unknown = reads.into_iter().filter_map(Result::err);
    unknown.min_by_key(|why| matches!(why, Unknown::NotAllowed { .. })).map_or(Ok(()), Err)
}

impl Facts<'_> {
    /// Succeeds once everything has been read that could show a use of a resource without an edge to it.
    pub fn prove_unused(&self, Item { scope, kind, resource }: Item<'_>) -> Known<()> {
        let traffic = (kind == Kind::Nat).then(|| self.need_traffic(scope, resource.id));
        let regions = self.regions_around(scope);
        let profiles = regions.iter().map(|it| self.view.need(it, Kind::Profile, Filter::All));
        every(traffic.into_iter().chain(profiles))
    }

    /// The same for everything that could show life in a cluster or its networks.
    pub fn prove_gone(&self, cluster: &Identity<'_>) -> Known<()> {
        let (view, mut reads) = (&self.view, Vec::new());
        for scope in cluster.scopes.iter().filter(|it| it.provider() == Provider::Aws) {
            let kinds = [Kind::ControlPlane, Kind::Terminated];
            reads.extend(kinds.map(|kind| view.need(scope, kind, Filter::All)));
        }
        let beside = cluster.vpcs().flat_map(|(owner, _)| cluster.scopes_beside(owner));
        let idle = beside.flat_map(|scope| [(scope, Kind::Function), (scope, Kind::Task)]);
        reads.extend(idle.map(|(scope, kind)| view.need(scope, kind, Filter::All)));
        for (scope, network) in &cluster.networks {
            let nats = self.gateways_of(scope, network)?;
            reads.extend(nats.into_iter().map(|nat| self.need_traffic(scope, nat)));
        }
        every(reads)
    }

    /// An endpoint's interface keeps a teardown away by itself. Only whoever would call the cluster
    /// gone needs to know where the endpoint leads, and asks here first.
    pub fn need_endpoints(&self, cluster: &Identity<'_>) -> Known<()> {
        let is_endpoints = |it: &&Interface| matches!(it.service(), Some(Service::Endpoint(_)));
        let each = cluster.vpcs().map(|(scope, vpc)| {
            if self.view.in_network::<Interface>(scope, vpc)?.iter().any(is_endpoints) {
                self.view.need(scope, Kind::Endpoint, Filter::Network(vpc.clone()))?;
            }
            Ok(())
        });
        all(each).map(drop)
    }

    /// Asks for the proof that an audit of these scopes needs, and so a teardown under any policy.
    pub(crate) fn read_proof_ahead(&self, scopes: &[&Scope]) {
        // The roster asks for that of each cluster that looks gone, and of each network that looks empty.
        self.roster(scopes);
        let items = scopes.iter().flat_map(|scope| self.items(scope));
        for item in items.filter(|it| matches!(it.kind, Kind::Nat | Kind::Zone)) {
            let is_left = self.gone_tie(item).is_ok_and(|it| it.is_some());
            if is_left || self.idle(item).is_ok_and(|it| it.is_some()) {
                read_ahead(self.prove_unused(item));
            }
        }
    }

    /// A use of a resource that proof has shown.
    pub(super) fn proven_use(&self, Item { scope, resource, .. }: Item<'_>) -> Option<Use> {
        let having = |region| self.view.seen_users::<Profile>(region, resource.id, How::Has);
        let regions = self.regions_around(scope);
        let profiles = regions.iter().flat_map(having).map(|it| it.id.clone()).collect_vec();
        let in_profile = (!profiles.is_empty()).then_some(Use::InProfile { profiles });
        in_profile.or_else(|| self.recent_traffic(scope, resource.id))
    }

    /// What has been seen to be set up for a subnet, and can start there without having an interface
    /// now. Each is given in words.
    pub(super) fn dormant_in(&self, scope: &Scope, subnet: &ResourceId) -> Vec<String> {
        let functions = self.view.seen_users::<Function>(scope, subnet, How::RunsIn).into_iter();
        let tasks = self.view.seen_users::<Task>(scope, subnet, How::RunsIn).into_iter();
        let eks = self.view.seen_users::<ControlPlane>(scope, subnet, How::RunsIn).into_iter();
        (functions.map(|it| format!("Lambda function {}", it.name)))
            .chain(tasks.map(|it| format!("The ECS task of {}", it.name)))
            .filter(|_| Guard::Functions.is_on())
            .chain(
                eks.filter(|_| Guard::ControlPlanes.is_on())
                    .map(|it| format!("EKS cluster {}", it.name)),
            )
            .collect()
    }

    /// The same for all of a cluster's VPC, in any account of the cluster.
    pub(super) fn dormant_in_vpc(
        &self,
        cluster: &Identity<'_>,
        owner: &Scope,
        vpc: &NetworkId,
    ) -> Vec<String> {
        let subnets = self.view.related_ids(owner, Kind::Subnet, Relation::In(vpc.0.clone()));
        let each = |scope| subnets.iter().flat_map(move |id| self.dormant_in(scope, id));
        cluster.scopes_beside(owner).flat_map(each).unique().collect()
    }

    /// When a NAT gateway has been seen to carry traffic last. A wait starts no earlier.
    pub fn last_traffic(&self, scope: &Scope, nat: &ResourceId) -> Option<Timestamp> {
        let traffic = self.view.seen(&home(scope, nat)).get::<Traffic>(nat);
        traffic.filter(|_| Guard::Traffic.is_on()).map(|it| it.last)
    }

    /// The same for any gateway of the networks that a resource is in or serves.
    pub fn last_traffic_around(&self, item: Item<'_>) -> Known<Option<Timestamp>> {
        let mut last = None;
        for (scope, network) in self.networks_of(item)? {
            let nats = self.gateways_of(&scope, &network)?.into_iter();
            last = last.max(nats.filter_map(|nat| self.last_traffic(&scope, nat)).max());
        }
        Ok(last)
    }

    /// The latest making or traffic of a resource that is a NAT gateway, or of one in its networks.
    pub fn last_stir(&self, item: Item<'_>) -> Known<Option<Stir>> {
        let mut nats = Vec::from_iter(
            (item.kind == Kind::Nat).then(|| (item.scope.clone(), item.resource.id)),
        );
        for (scope, network) in self.networks_of(item)? {
            nats.extend(
                self.gateways_of(&scope, &network)?.into_iter().map(|it| (scope.clone(), it)),
            );
        }
        let each = nats.iter().map(|(scope, id)| {
            self.need_traffic(scope, id)?;
            let made = self.view.get::<Nat>(scope, id)?.and_then(|it| it.made);
            let stir = |at: Option<Timestamp>, was_made| {
                Some(Stir { gateway: (*id).clone(), was_made, at: at? })
            };
            Ok([stir(made, true), stir(self.last_traffic(scope, id), false)])
        });
        Ok(all(each)?.into_iter().flatten().flatten().max_by_key(|it| it.at))
    }

    pub(super) fn recent_traffic(&self, scope: &Scope, nat: &ResourceId) -> Option<Use> {
        let last = self.last_traffic(scope, nat).filter(|last| within(RECENT, *last, self.now))?;
        Some(Use::Traffic { gateway: nat.clone(), last })
    }

    /// The NAT gateways that are in a VPC, or that serve a VNet or did when their wait began.
    pub(super) fn gateways_of(&self, scope: &Scope, id: &NetworkId) -> Known<Vec<&ResourceId>> {
        Ok(match scope.provider() {
            Provider::Aws => {
                self.view.in_network::<Nat>(scope, id)?.into_iter().map(|it| &it.id.0).collect()
            }
            Provider::Azure => {
                let subnets = self.view.in_network::<Subnet>(scope, id)?.into_iter();
                let served = |nat: &&ResourceId| {
                    let mut around =
                        self.memory.of(nat).teardown.wait.iter().flat_map(|it| &it.around);
                    around.any(|it| it.top_level().as_ref() == Some(&id.0))
                };
                let detached =
                    self.view.list::<Nat>(scope)?.iter().map(|it| &it.id.0).filter(served);
                subnets.filter_map(|it| it.nat.as_deref()).chain(detached).unique().collect()
            }
        })
    }

    fn need_traffic(&self, scope: &Scope, nat: &ResourceId) -> Known<()> {
        self.view.get::<Traffic>(scope, nat).map(drop)
    }
}
