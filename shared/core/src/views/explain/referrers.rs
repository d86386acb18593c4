//! What refers to a resource, and the table, zones and networks that it is tied to.

use itertools::Itertools;

use super::result::Referrer;
use super::search::Search;
use crate::facts::Located;
use crate::id::{ResourceId, Scope};
use crate::model::{
    Acl, AppGateway, FilterRule, How, Interface, Kind, Listed, Machine, Network, Nic, Party,
    SecurityGroup, Service, Subnet, Table, TransitGateway, TransitTable, VpcPeering,
};
use crate::route::Destination;

fn all<'i>(ids: impl IntoIterator<Item = &'i ResourceId>, how: &'static str) -> Vec<Referrer> {
    ids.into_iter().map(|id| Referrer { resource: id.clone(), how }).collect()
}

impl Search<'_, '_> {
    pub(super) fn referrers(&mut self, place: &Located) -> Vec<Referrer> {
        let Located { scope, resource: id, .. } = place;
        let by_edge = self.view.edges(scope, id).into_iter().filter_map(|edge| {
            let is_used = edge.used == *id;
            let how = match edge.how {
                How::Associated if !is_used => "is its route table",
                How::Linked => "is linked to it",
                How::Attached if !is_used && place.kind == Kind::Machine => "is attached to it",
                _ if !is_used => return None,
                How::Associated => "is associated with it",
                How::Main => "has it as its main table",
                How::Attached => "is attached to it",
                How::Has | How::Brings => "uses it",
                How::Routes => "has a route to it",
                How::Names => "names it in its definition",
                How::RunsIn => "has nodes in it",
            };
            Some(Referrer { resource: if is_used { &edge.user } else { &edge.used }.clone(), how })
        });
        let gateways = self.view.found::<AppGateway>(scope).iter();
        let inside = gateways.filter(|it| it.subnet.as_deref() == Some(id)).map(|it| &it.id);
        let found = by_edge.chain(all(inside, "is in it")).chain(self.without_edges(place));
        found.sorted().dedup_by(|a, b| a.resource == b.resource).collect()
    }

    /// The resources of one kind in a scope that pass a test.
    fn those<T: Listed>(
        &mut self,
        scope: &Scope,
        how: &'static str,
        test: impl Fn(&T) -> bool,
    ) -> Vec<Referrer> {
        all(self.read(self.view.list::<T>(scope)).iter().filter(|it| test(it)).map(T::id), how)
    }

    /// No deletion by netmend depends on these references, so the graph does not have them.
    fn without_edges(&mut self, Located { scope, kind, resource: id }: &Located) -> Vec<Referrer> {
        let (view, own) = (self.view, Some(id));
        match kind {
            Kind::SecurityGroup => {
                let (interfaces, groups) = self.users_of_group(scope, id);
                let naming = all(groups.iter().map(|it| &it.id), "names it in a rule");
                [all(interfaces.iter().map(|it| &it.id), "has it"), naming].concat()
            }
            Kind::Acl => {
                let subnets = view.found_one::<Acl>(scope, id).into_iter().flat_map(|it| &it.subnets);
                all(subnets.map(|it| &it.0), "is associated with it")
            }
            Kind::Nsg => [
                self.those(scope, "has it", |it: &Nic| it.nsg.as_ref() == own),
                all(
                    (view.found::<Subnet>(scope).iter())
                        .filter(|it| it.nsg.as_ref() == own)
                        .map(|it| &it.id.0),
                    "has it",
                ),
            ]
            .concat(),
            Kind::Nic => all(view.found_one::<Nic>(scope, id).and_then(|it| it.machine.as_ref()), "has it"),
            Kind::Machine if view.found_one::<Machine>(scope, id).is_some_and(Machine::is_load_balancer) => {
                let is_in_pool = |it: &Nic| it.pools.iter().any(|it| it.top_level().as_ref() == own);
                self.those(scope, "is in one of its pools", is_in_pool)
            }
            Kind::Machine if id.azure_scope().is_some() => self.those(scope, "is attached to it", |it: &Nic| {
                it.machine.as_ref().and_then(ResourceId::top_level).as_ref() == own
            }),
            Kind::Balancer => {
                self.those(scope, "belongs to it", |it: &Interface| it.balancer(scope).as_ref() == own)
            }
            Kind::Endpoint => self.those(scope, "belongs to it", |it: &Interface| {
                matches!(it.service(), Some(Service::Endpoint(of)) if ResourceId::new(of) == *id)
            }),
            Kind::VpcPeering => {
                let sides = view.found_one::<VpcPeering>(scope, id).into_iter().flat_map(|it| &it.sides);
                all(sides.map(|it| &it.id.0), "is one of its sides")
            }
            Kind::TransitGateway => {
                let copies = view.scopes().filter_map(|it| view.found_one::<TransitGateway>(it, id));
                all(copies.flat_map(|it| &it.attachments).map(|it| &it.to), "is attached to it")
            }
            Kind::TransitTable => {
                let attachments = view.found::<TransitGateway>(scope).iter().flat_map(|it| &it.attachments);
                let routed = attachments.filter(|it| it.table.as_ref() == own);
                all(routed.map(|it| &it.id), "is associated with it")
            }
            Kind::PrefixList => self.users_of_list(scope, id),
            Kind::Network => {
                let peerings = view.found_one::<Network>(scope, id).into_iter().flat_map(|it| &it.peerings);
                all(peerings.filter(|it| it.connected).map(|it| &it.remote.0), "is peered with it")
            }
            Kind::Subnet | Kind::Table | Kind::Nat | Kind::Address | Kind::Interface => Vec::new(),
            Kind::Zone | Kind::ZoneContents | Kind::Link | Kind::Profile => Vec::new(),
            Kind::Group | Kind::Cluster | Kind::Machine | Kind::AppGateway => Vec::new(),
            Kind::ScalingGroup | Kind::ControlPlane | Kind::Function | Kind::Task => Vec::new(),
            Kind::Traffic | Kind::Terminated | Kind::Management => Vec::new(),
        }
    }

    fn users_of_list(&mut self, scope: &Scope, id: &ResourceId) -> Vec<Referrer> {
        let is_it =
            |to: &Destination| matches!(to, Destination::Named(it) if ResourceId::new(it) == *id);
        let transit = self.view.found::<TransitTable>(scope).iter();
        let transit =
            transit.filter(|it| it.routes.iter().any(|it| is_it(&it.to))).map(|it| &it.id);
        let names_it = |it: &SecurityGroup| {
            let mut parties = it.rules.iter().flatten().flat_map(FilterRule::parties);
            parties.any(|it| matches!(it, Party::List(list) if list == id))
        };
        [
            self.those(scope, "has a route for it", |it: &Table| {
                it.routes.iter().any(|it| is_it(&it.to))
            }),
            all(transit, "has a route for it"),
            self.those(scope, "names it in a rule", names_it),
        ]
        .concat()
    }
}
