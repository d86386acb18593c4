//! Whether nothing runs in a network, whoever's it is. This only ever prices what is in it.

use itertools::Itertools;

use super::base::Facts;
use super::fixture::{Billed, Fixture};
use super::hubs::{Hubs, may_answer_others};
use super::proof::{every, if_allowed};
use super::teardown::Clearance;
use super::view::{Known, all};
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::inventory::Filter;
use crate::model::{
    Endpoint, How, Interface, Kind, Machine, Nat, Network, ScalingGroup, Service, State, Subnet,
    Table,
};
use crate::report::evidence::Unknown;

/// A network in which no read has shown anything that runs, can start, or serves another network.
pub struct Vacancy {
    pub scope: Scope,
    pub network: NetworkId,
    pub fixtures: Vec<Fixture>,
    /// A read that could show a use, and that the role may not make.
    pub unproven: Option<Unknown>,
}

/// The answers to several questions, each of which can show a use.
type Uses = Vec<Known<bool>>;

impl<'a> Facts<'a> {
    /// `None` too if nothing in the network costs money, unless it `is_named` for a cluster. Most
    /// networks are settled by what every audit reads, and only the rest ask for more.
    pub(super) fn vacancy(
        &self,
        (scope, hubs): (&Scope, &Hubs<'_, '_>),
        network: &'a Network,
        is_named: bool,
    ) -> Known<Option<Vacancy>> {
        // A shared VPC's owner alone sees all that is in it.
        if network.borrowed || network.state != State::Ready {
            return Ok(None);
        }
        let found = match scope.provider() {
            Provider::Aws => self.look_into_vpc((scope, hubs), network, is_named)?,
            Provider::Azure => self.look_into_vnet(scope, &network.id)?,
        };
        let Some((fixtures, uses)) = found.filter(|(_, uses)| !uses.contains(&Ok(true))) else {
            return Ok(None);
        };
        let unproven = if_allowed(every(uses.into_iter().map(|it| it.map(drop))))?;
        Ok(Some(Vacancy { scope: scope.clone(), network: network.id.clone(), fixtures, unproven }))
    }

    fn look_into_vpc(
        &self,
        (scope, hubs): (&Scope, &Hubs<'_, '_>),
        network: &'a Network,
        is_named: bool,
    ) -> Known<Option<(Vec<Fixture>, Uses)>> {
        let (view, id) = (&self.view, &network.id);
        if !view.in_network::<Machine>(scope, id)?.is_empty() {
            return Ok(None);
        }
        let mut interfaces = view.in_network::<Interface>(scope, id)?;
        interfaces.retain(|it| it.is_occupant());
        let mut nats = view.in_network::<Nat>(scope, id)?;
        nats.retain(|it| !matches!(it.state, State::Deleting | State::Failed));
        if interfaces.iter().any(|it| it.service().is_none() || it.owner.is_some())
            || nats.iter().any(|it| it.state != State::Ready || !it.users.is_empty())
            || (interfaces.is_empty() && nats.is_empty() && !is_named)
        {
            return Ok(None);
        }
        let by = |id_of: fn(&Service) -> Option<&String>| {
            let each = interfaces.iter().filter_map(|it| Some((id_of(it.service()?)?, *it)));
            let each = each.into_group_map().into_iter().sorted_by_key(|(id, _)| *id);
            each.map(|(id, own)| (ResourceId::new(id), own)).collect_vec()
        };
        let endpoints = by(|it| if let Service::Endpoint(id) = it { Some(id) } else { None });
        let attachments =
            by(|it| if let Service::TransitAttachment(id) = it { Some(id) } else { None });

        // No cluster has an empty name, so this one stands for whatever may run in the VPC.
        let mut anyone = self.cluster_in(scope, Some(id), "");
        let borrowers = view.scopes().filter_map(|it| view.borrower_of(&it.account, scope, id));
        anyone.scopes.extend(borrowers);
        let can_launch = |at| {
            let read = view.need(at, Kind::ScalingGroup, Filter::All);
            read.map(|()| !view.seen_set_up_for::<ScalingGroup>(at, scope, id).is_empty())
        };
        let vpc = self.vpc(scope, network)?;
        let mut uses: Uses = anyone.scopes.iter().map(can_launch).collect();
        uses.extend(endpoints.iter().map(|(_, own)| may_answer_others(&vpc, own)));
        if uses.contains(&Ok(true)) {
            return Ok(None);
        }

        let balancers = self.balancers_in(scope, id)?;
        let may_serve = |arn| self.may_serve(scope, id, self.balancer(scope, arn)?);
        uses.extend(balancers.iter().map(may_serve));
        uses.extend(attachments.iter().map(|(id, own)| hubs.may_send_through(&vpc, id, own)));
        let proof = [self.prove_gone(&anyone), self.need_endpoints(&anyone)];
        uses.extend(proof.map(|read| read.map(|()| false)));
        uses.push(Ok(!self.dormant_in_vpc(&anyone, scope, id).is_empty()));
        uses.push(Ok(nats.iter().any(|it| self.recent_traffic(scope, &it.id).is_some())));
        // A group's tag may be all that names a hibernated cluster.
        let groups = view.need(scope, Kind::SecurityGroup, Filter::Network(id.clone()));
        uses.push(if_allowed(groups).map(|_| false));

        let fixture = |of: &ResourceId, what| Fixture::new(scope, Some(id), of, what);
        let mut fixtures = gateways(scope, id, &nats);
        fixtures.extend(self.with_addresses(scope, id, &balancers)?);
        for (endpoint, own) in &endpoints {
            let found = view.found_one::<Endpoint>(scope, endpoint);
            uses.push(Ok(found.is_some_and(|it| it.firewall || it.reaches_private_service())));
            let what = Billed::Endpoint { zones: own.len() };
            fixtures.extend(found.is_none_or(|it| !it.dead).then(|| fixture(endpoint, what)));
        }
        fixtures.extend(attachments.iter().map(|(id, _)| fixture(id, Billed::TransitAttachment)));
        Ok(Some((fixtures, uses)))
    }

    /// Anything else that costs money in a VNet has an address in it, and so counts as an occupant.
    fn look_into_vnet(&self, scope: &Scope, id: &NetworkId) -> Known<Option<(Vec<Fixture>, Uses)>> {
        let view = &self.view;
        let subnets = view.in_network::<Subnet>(scope, id)?;
        let ids = subnets.iter().filter_map(|it| it.nat.as_ref()).unique().collect_vec();
        if ids.is_empty() || subnets.iter().any(|it| it.app_gateway) {
            return Ok(None);
        }
        let mut found = Clearance::default();
        self.occupants_of_subnets(scope, id, |_| true, &mut found)?;
        if !found.blockers.is_empty() {
            return Ok(None);
        }
        let nats = all(ids.into_iter().map(|id| view.get::<Nat>(scope, id)))?;
        let nats = nats.into_iter().flatten().collect_vec();
        // A table's tag may be all that names a hibernated cluster.
        let mut uses = vec![view.list::<Table>(scope).map(|_| false)];
        for nat in &nats {
            let Some(item) = self.item(scope, Kind::Nat, &nat.id)? else { continue };
            let is_here = |user: &ResourceId| user.top_level().as_ref() == Some(&id.0);
            if nat.state != State::Ready
                || view.uses(item)?.iter().any(|it| it.how != How::Attached || !is_here(&it.user))
                || self.manager_of(item)?.is_some()
            {
                return Ok(None);
            }
            uses.push(self.prove_unused(item).map(|()| self.proven_use(item).is_some()));
        }
        Ok((!nats.is_empty()).then(|| (gateways(scope, id, &nats), uses)))
    }
}

/// Some NAT gateways, each followed by its addresses.
fn gateways(scope: &Scope, network: &NetworkId, nats: &[&Nat]) -> Vec<Fixture> {
    let each = nats.iter().flat_map(|nat| {
        let addresses = nat.addresses.iter().map(|id| (&id.0, Billed::Address));
        [(&nat.id.0, Billed::Nat)].into_iter().chain(addresses)
    });
    each.map(|(id, what)| Fixture::new(scope, Some(network), id, what)).collect()
}
