//! Whether a load balancer still has anything to send to. A target is live unless it is shown to be
//! deleted.

use std::net::IpAddr;

use itertools::Itertools;

use super::base::Facts;
use super::census::Identity;
use super::fixture::{Billed, Fixture};
use super::index::Relation;
use super::view::{Known, all};
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::model::{Backend, Balancer, Cluster, Interface, Kind, Machine, Network, Nic};
use crate::owner;
use crate::report::evidence::Unknown;

impl<'a> Facts<'a> {
    /// The ARNs of this account's load balancers in a VPC, which their interfaces show.
    pub(super) fn balancers_in(&self, scope: &Scope, vpc: &NetworkId) -> Known<Vec<ResourceId>> {
        let interfaces = self.view.in_network::<Interface>(scope, vpc)?.into_iter();
        let own = interfaces.filter(|it| it.owner.is_none());
        Ok(own.filter_map(|it| it.balancer(scope)).unique().collect())
    }

    /// One that an interface names, and that therefore should exist.
    pub(super) fn balancer(&self, scope: &Scope, arn: &ResourceId) -> Known<&'a Balancer> {
        let missing = || Unknown::Missing { kind: Kind::Balancer, id: arn.clone() };
        self.view.get(scope, arn)?.ok_or_else(missing)
    }

    /// Whether an AWS load balancer has a live target, or needs none.
    pub(super) fn may_serve(&self, scope: &Scope, vpc: &NetworkId, it: &Balancer) -> Known<bool> {
        // A Gateway Load Balancer's targets are not read. One that only redirects has none.
        let answers_itself =
            !it.listeners.is_empty() && it.listeners.iter().all(|it| it.pools.is_empty());
        if answers_itself || it.id.key().contains(":loadbalancer/gwy/") {
            return Ok(true);
        }
        for member in it.listeners.iter().flat_map(|it| &it.pools).flat_map(|it| &it.members) {
            let is_live = match &member.target {
                Backend::Instance(id) => {
                    self.view.list::<Machine>(scope)?;
                    self.view.found_one::<Machine>(scope, id).is_some()
                }
                Backend::Address(address) => self.may_answer(scope, vpc, *address)?,
                Backend::Other(_) => true,
            };
            if is_live {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Only an address of the VPC itself can be shown to be nobody's.
    fn may_answer(&self, scope: &Scope, vpc: &NetworkId, address: IpAddr) -> Known<bool> {
        let network = self.view.get::<Network>(scope, vpc)?.filter(|it| !it.borrowed);
        let may_have = |it: &&Interface| {
            let mut own = it.wiring.iter().flat_map(|it| &it.addresses);
            it.is_in_use() && (it.wiring.is_none() || own.any(|it| it.private.contains(&address)))
        };
        Ok(!network.is_some_and(|it| it.ranges.iter().any(|range| range.contains(&address)))
            || self.view.in_network::<Interface>(scope, vpc)?.iter().any(may_have))
    }

    /// Some load balancers of a VPC, and their Elastic IPs.
    pub(super) fn with_addresses(
        &self,
        scope: &Scope,
        vpc: &NetworkId,
        balancers: &[ResourceId],
    ) -> Known<Vec<Fixture>> {
        let mut interfaces = self.view.in_network::<Interface>(scope, vpc)?;
        interfaces.retain(|it| it.balancer(scope).is_some_and(|it| balancers.contains(&it)));
        let users = interfaces.into_iter().flat_map(|it| &it.users);
        let addresses = users.filter(|id| Kind::of(id) == Some(Kind::Address));
        let each = (balancers.iter().map(|id| (id, Billed::Balancer)))
            .chain(addresses.map(|id| (id, Billed::Address)));
        Ok(each.map(|(id, what)| Fixture::new(scope, Some(vpc), id, what)).collect())
    }

    /// A cluster's load balancers with their addresses, if none has a live target. On Azure they must
    /// also be all that bears its name.
    pub(super) fn idle_balancers(&self, cluster: &Identity<'_>) -> Known<Vec<Fixture>> {
        let on_aws = cluster.vpcs().map(|(scope, vpc)| self.idle_in_vpc(scope, vpc, cluster));
        let subscriptions = cluster.scopes.iter().filter(|it| it.provider() == Provider::Azure);
        let on_azure = subscriptions.map(|scope| self.idle_in_subscription(scope, cluster));
        let each: Option<Vec<_>> = all(on_aws.chain(on_azure))?.into_iter().collect();
        Ok(each.into_iter().flatten().flatten().collect())
    }

    /// `None` if one of them may serve.
    fn idle_in_vpc(
        &self,
        scope: &Scope,
        vpc: &NetworkId,
        cluster: &Identity<'_>,
    ) -> Known<Option<Vec<Fixture>>> {
        let mut own = Vec::new();
        for it in all(self.balancers_in(scope, vpc)?.iter().map(|it| self.balancer(scope, it)))? {
            let (its, others): (Vec<_>, Vec<_>) =
                owner::memberships(&it.tags).partition(|name| cluster.answers_to(name));
            if its.is_empty() {
                continue;
            } else if !others.is_empty() || self.may_serve(scope, vpc, it)? {
                return Ok(None);
            }
            own.push(it.id.clone());
        }
        self.with_addresses(scope, vpc, &own).map(Some)
    }

    fn idle_in_subscription(
        &self,
        scope: &Scope,
        cluster: &Identity<'_>,
    ) -> Known<Option<Vec<Fixture>>> {
        let view = &self.view;
        view.list::<Machine>(scope).and(view.list::<Cluster>(scope))?;
        let machines = view.seen_members::<Machine>(scope, &cluster.names);
        if !view.managed_clusters(scope, &cluster.names)?.is_empty()
            || machines.iter().any(|it| !it.is_load_balancer() || !cluster.owns(&it.tags))
        {
            return Ok(None);
        }
        let mut fixtures = Vec::new();
        for balancer in machines.into_iter().unique_by(|it| &it.id) {
            view.list::<Nic>(scope)?;
            let of = |scope, kind| view.related_ids(scope, kind, Relation::Of(balancer.id.clone()));
            // A pool may have members in another subscription.
            if view.scopes().any(|scope| !of(scope, Kind::Nic).is_empty()) {
                return Ok(None);
            }
            fixtures.push(Fixture::new(scope, None, &balancer.id, Billed::Balancer));
            let addresses = of(scope, Kind::Address).iter();
            fixtures.extend(addresses.map(|id| Fixture::new(scope, None, id, Billed::Address)));
        }
        Ok(Some(fixtures))
    }
}
