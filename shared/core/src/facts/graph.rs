//! The graph: what each resource is in, what uses it, and whose traffic passes through it.

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::base::Facts;
use super::index::Relation;
use super::view::{Known, View, all, home};
use crate::guard::Guard;
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::inventory::{Filter, Query};
use crate::ledger::made_prefix;
use crate::model::{
    Edge, How, Interface, Kind, Listed, Machine, Modelled, Nat, Network, Related, Resource, State,
    Subnet, Table,
};
use crate::step::Step;

// `deleted_with` and `rerouted_by` know only what the reads so far have shown inside a resource, and a
// network's keywords pass to all that is in it. Deal with those before such a kind gets a keyword.
const _: () = assert!(
    Kind::Network.spec().cleanup().is_none()
        && Kind::Subnet.spec().cleanup().is_none()
        && Kind::Group.spec().cleanup().is_none()
);

/// A resource, with where and what it is.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub scope: &'a Scope,
    pub kind: Kind,
    pub resource: Resource<'a>,
}

impl Item<'_> {
    /// The lists that can show its users. Only a kind that can be deleted has any.
    pub(super) fn related(&self) -> &'static [Related] {
        self.kind.spec().deletion(self.scope.provider()).map_or(&[], |it| it.related)
    }

    pub fn deletion(&self) -> Step {
        let Resource { id, uid, etag, .. } = self.resource;
        Step::Delete { kind: self.kind, id: id.clone(), uid: uid.cloned(), etag: etag.cloned() }
    }
}

impl<'a> View<'a> {
    /// The edges seen so far that have a resource at either end.
    pub fn edges(&self, scope: &Scope, id: &ResourceId) -> Vec<&Edge> {
        self.index(&home(scope, id)).into_iter().flat_map(|index| index.edges(id)).collect()
    }

    /// The uses of a resource that have been seen so far.
    pub(super) fn seen_uses(&self, scope: &Scope, id: &ResourceId) -> Vec<&Edge> {
        let is_ignored = |edge: &Edge| {
            edge.how == How::Routes
                && Guard::RoutesToANat.is_off()
                && Kind::of(id) == Some(Kind::Nat)
        };
        let mut edges = self.edges(scope, id);
        edges.retain(|edge| edge.used == *id && !is_ignored(edge));
        edges
    }

    /// Every use of a resource that netmend may delete.
    pub fn uses(&self, item: Item<'_>) -> Known<Vec<&Edge>> {
        all(item.related().iter().map(|list| self.need_related(item, *list)))?;
        Ok(self.seen_uses(item.scope, item.resource.id))
    }

    pub(super) fn need_related(&self, item: Item<'_>, list: Related) -> Known<()> {
        let query = Query::related(item.scope, list, item.resource.id, item.resource.network);
        self.need(item.scope, query.kind, query.filter)
    }

    /// The resources of one kind that have been seen to use `id` in one way.
    pub(crate) fn seen_users<T: Listed>(
        &self,
        scope: &Scope,
        id: &ResourceId,
        how: How,
    ) -> Vec<&'a T> {
        let edges = self.seen_uses(scope, id).into_iter().filter(|edge| edge.how == how);
        let users = edges.map(|edge| &edge.user).unique();
        users.filter_map(|user| self.seen(&home(scope, user)).get(user)).collect()
    }

    /// The resources of one kind that have been seen to be set up to run in a VPC's subnets. The
    /// VPC's `owner` is another scope if it shares the VPC.
    pub(super) fn seen_set_up_for<T: Listed>(
        &self,
        scope: &Scope,
        owner: &Scope,
        vpc: &NetworkId,
    ) -> Vec<&'a T> {
        let subnets = self.related_ids(owner, Kind::Subnet, Relation::In(vpc.0.clone()));
        let users = subnets.iter().flat_map(|id| self.seen_users::<T>(scope, id, How::RunsIn));
        users.unique_by(|it| it.id()).collect()
    }

    /// The NAT gateway that has been seen to have this address.
    pub fn gateway_of(&self, scope: &Scope, address: &ResourceId) -> Option<&'a Nat> {
        self.seen_users(scope, address, How::Has).first().copied()
    }

    /// Every resource of a kind in a subnet. Azure lists them only by subscription.
    pub fn in_subnet<T: Listed>(&self, scope: &Scope, subnet: &Subnet) -> Known<Vec<&'a T>> {
        match scope.provider() {
            Provider::Aws => self.need(scope, T::KIND, Filter::Network(subnet.network.clone()))?,
            Provider::Azure => drop(self.list::<T>(scope)?),
        }
        Ok(self.related(scope, Relation::In(subnet.id.0.clone())))
    }

    /// The machines that are in a subnet, or on Azure may be.
    pub fn machines_in(&self, scope: &Scope, subnet: &Subnet) -> Known<Vec<&'a Machine>> {
        let mut machines = self.in_subnet::<Machine>(scope, subnet)?;
        let groups = subnet.interface_groups.iter().map(|group| Relation::In(group.0.clone()));
        let beside = groups.flat_map(|group| self.related::<Machine>(scope, group));
        machines.extend(beside.filter(|it| it.subnet.is_none() && !it.is_load_balancer()));
        Ok(machines)
    }

    /// The interfaces in an AWS subnet to which a default route leads: NAT instances and firewalls.
    pub fn appliances_in(&self, scope: &Scope, subnet: &Subnet) -> Known<Vec<&'a ResourceId>> {
        let is_way_out = |id: &&ResourceId| {
            let tables = self.seen_users::<Table>(scope, id, How::Routes);
            tables.iter().flat_map(|it| &it.routes).any(|it| it.to.is_default() && it.via.is(id))
        };
        let interfaces = self.in_subnet::<Interface>(scope, subnet)?;
        Ok(interfaces.into_iter().map(|it| &it.id).filter(is_way_out).collect())
    }

    /// What is deleted together with a resource: all that is in it, and all that it brings.
    pub(super) fn deleted_with(&self, item: Item<'_>) -> Known<Vec<ResourceId>> {
        let Item { scope, resource: Resource { id, .. }, .. } = item;
        self.uses(item)?;
        let of_kind = |kind| self.related_ids(scope, kind, Relation::In(id.clone()));
        let inside = Kind::iter().flat_map(of_kind).copied();
        let edges = self.edges(scope, id).into_iter();
        let brought = edges.filter(|it| it.how == How::Brings && it.user == *id).map(|it| &it.used);
        Ok(inside.chain(brought).cloned().collect())
    }

    /// The subnets that a table routes. On AWS the main table routes those that have no other.
    fn subnets_on(&self, scope: &Scope, table: &Table) -> Known<Vec<ResourceId>> {
        let edges = self.seen_uses(scope, &table.id).into_iter();
        let on_it = edges
            .filter(|it| it.how == How::Associated && Kind::of(&it.user) == Some(Kind::Subnet));
        let mut subnets = on_it.map(|it| it.user.clone()).unique().collect_vec();
        if let Some(vpc) = table.network.as_ref().filter(|_| table.main) {
            let (tables, in_vpc) =
                (self.in_network::<Table>(scope, vpc), self.in_network::<Subnet>(scope, vpc));
            let ids = tables.and(in_vpc)?.into_iter().map(|subnet| &subnet.id.0);
            let has_none = |id| self.edges(scope, id).iter().all(|it| it.how != How::Associated);
            subnets.extend(ids.filter(|id| has_none(*id)).cloned());
        }
        Ok(subnets)
    }

    /// The subnets that have been seen to send traffic through a table, a gateway or an interface.
    pub fn subnets_behind(&self, scope: &Scope, id: &ResourceId) -> Known<Vec<ResourceId>> {
        let mut tables = self.seen_users::<Table>(scope, id, How::Routes);
        tables.extend(self.seen(&home(scope, id)).get::<Table>(id));
        let on_tables = all(tables.into_iter().map(|table| self.subnets_on(scope, table)))?;
        let attached = self.seen_users::<Subnet>(scope, id, How::Attached);
        let attached = attached.into_iter().map(|it| it.id.0.clone());
        Ok(on_tables.into_iter().flatten().chain(attached).unique().collect())
    }

    /// The subnets whose own routes a step changes.
    pub fn rerouted_by(&self, scope: &Scope, step: &Step) -> Known<Vec<ResourceId>> {
        match step {
            Step::SetTable { subnet, .. } | Step::SetNat { subnet, .. } => {
                Ok(vec![subnet.0.clone()])
            }
            Step::SetRoutes { table, .. } => {
                let table =
                    table.id().map(|id| self.get::<Table>(scope, id)).transpose()?.flatten();
                table.map_or(Ok(Vec::new()), |table| self.subnets_on(scope, table))
            }
            Step::Delete { id, .. } => self.subnets_behind(scope, id),
            // Nothing is on a new table yet, and names are no part of a path.
            Step::CreateTable { .. }
            | Step::NameTable { .. }
            | Step::SetRecords { .. }
            | Step::CreateLink { .. } => Ok(Vec::new()),
        }
    }
}

impl Facts<'_> {
    /// A resource, if it exists.
    pub fn item<'i>(
        &'i self,
        scope: &'i Scope,
        kind: Kind,
        id: &ResourceId,
    ) -> Known<Option<Item<'i>>> {
        Ok(self.view.resource(scope, kind, id)?.map(|resource| self.locate(scope, kind, resource)))
    }

    /// Every resource that has been seen in a scope, but for the kinds that are only sometimes read.
    pub fn items<'i>(&'i self, scope: &'i Scope) -> impl Iterator<Item = Item<'i>> {
        let seen = self
            .view
            .seen(scope)
            .iter()
            .filter(|(kind, _)| !kind.is_proof() && !kind.is_for_flows());
        seen.map(|(kind, resource)| self.locate(scope, kind, resource))
    }

    /// An address is in the VPC of the NAT gateway that it was last seen on.
    fn locate<'i>(&'i self, scope: &'i Scope, kind: Kind, mut resource: Resource<'i>) -> Item<'i> {
        if kind == Kind::Address {
            let last = self.memory.of(resource.id).cleanup.last_nat.as_ref();
            resource.network = last.and_then(|nat| nat.network.as_ref());
        }
        Item { scope, kind, resource }
    }

    /// Whether another account owns a resource. In a shared VPC each account owns its own
    /// interfaces, and the VPC's owner all the rest.
    pub fn is_borrowed(&self, Item { scope, resource, .. }: Item<'_>) -> Known<bool> {
        if let Some(interface) = self.view.seen(scope).get::<Interface>(resource.id) {
            return Ok(interface.owner.is_some());
        }
        let Some(vpc) = resource.network else { return Ok(false) };
        Ok(self.view.get::<Network>(scope, vpc)?.is_some_and(|it| it.borrowed))
    }

    /// The NAT gateways that must go before a resource can: the one that has an address, and those
    /// whose own subnet is on a table.
    pub fn goes_after<'i>(&'i self, Item { scope, resource, .. }: Item<'i>) -> Vec<Item<'i>> {
        let view = &self.view;
        let on_it =
            view.seen_uses(scope, resource.id).into_iter().filter(|it| it.how == How::Associated);
        let standing =
            on_it.flat_map(|it| view.related::<Nat>(scope, Relation::In(it.user.clone())));
        let working = standing.filter(|nat| !matches!(nat.state, State::Deleting | State::Failed));
        let nats = working.chain(view.gateway_of(scope, resource.id));
        nats.map(|nat| Item { scope, kind: Kind::Nat, resource: nat.resource() }).collect()
    }

    /// Whether a resource has been seen in use, and only by these. An address that names its gateway's
    /// interface is that gateway's.
    pub fn is_used_only_by(
        &self,
        scope: &Scope,
        id: &ResourceId,
        is_one: impl Fn(&ResourceId) -> bool,
    ) -> bool {
        let uses = self.view.seen_uses(scope, id);
        self.view.gateway_of(scope, id).is_some_and(|nat| is_one(&nat.id))
            || (!uses.is_empty() && uses.iter().all(|edge| is_one(&edge.user)))
    }

    /// What a resource uses that netmend could delete, and that may be unused once it has gone.
    pub fn freed_by(&self, Item { scope, resource, .. }: Item<'_>) -> Vec<&ResourceId> {
        let edges = self.view.edges(scope, resource.id).into_iter();
        let used = edges.filter(|it| it.user == *resource.id && it.how != How::Brings);
        let may_go =
            |id: &&ResourceId| Kind::of(id).is_some_and(|it| it.spec().cleanup().is_some());
        used.map(|it| &it.used).filter(may_go).unique().collect()
    }

    /// The networks that a resource is in or serves, and those that netmend has itself taken it from.
    pub fn networks_of(&self, item: Item<'_>) -> Known<Vec<(Scope, NetworkId)>> {
        let Item { scope, kind, resource } = item;
        let (view, id) = (&self.view, resource.id);
        let own = (kind == Kind::Network).then(|| NetworkId(id.clone()));
        let gateways = || view.gateway_of(scope, id)?.network.clone();
        if let Some(network) = own.or_else(|| resource.network.cloned()).or_else(gateways) {
            return Ok(vec![(scope.clone(), network)]);
        }
        let links =
            if kind == Kind::Zone { &view.zone_contents(scope, id)?.links[..] } else { &[] };
        let mut networks =
            all(links.iter().map(|it| Ok((self.scope_of_link(item, it)?, it.network.clone()))))?;
        if scope.provider() == Provider::Azure {
            let state = self.memory.of(id);
            let edges = view.edges(scope, id).into_iter().filter(|it| it.how != How::Names);
            let ends = edges.flat_map(|it| [&it.user, &it.used]);
            let around = (ends.chain(resource.subnet.map(|it| &it.0)))
                .chain(state.teardown.earlier().chain(&state.cleanup.last_vnets))
                .chain(self.made_for(item)?);
            let vnets = around
                .filter_map(ResourceId::top_level)
                .filter(|it| Kind::of(it) == Some(Kind::Network));
            networks.extend(vnets.map(|vnet| (home(scope, &vnet), NetworkId(vnet))));
        }
        Ok(networks.into_iter().unique().collect())
    }

    /// The VNet for which netmend made a table that nothing is attached to any more.
    fn made_for(&self, item: Item<'_>) -> Known<Vec<&ResourceId>> {
        let Item { scope, resource: Resource { id, tags, .. }, .. } = item;
        let is_loose =
            self.view.seen(scope).get::<Table>(id).is_some_and(|it| it.associations.is_empty());
        let Some(key) = is_loose.then(|| self.view.tagged(id, tags).made).flatten() else {
            return Ok(Vec::new());
        };
        let networks = self.view.list::<Network>(scope)?.iter().map(|network| &network.id);
        Ok(networks.filter(|id| key.starts_with(&made_prefix(id))).map(|id| &id.0).collect())
    }
}
