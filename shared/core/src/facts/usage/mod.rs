//! Whether a resource is used. Any edge to it is a use, and some kinds have uses that no edge shows.

mod answer;
mod table;
mod zone;

use self::answer::used_by;
pub use self::answer::{Claimant, Usage};
use super::base::Facts;
use super::graph::Item;
use super::view::Known;
use crate::id::{Provider, ResourceId};
use crate::model::{
    Address, Cluster, Edge, How, Interface, Kind, Related, State, Table, Zone, tag,
};
use crate::report::evidence::{Idle, Use};

/// The tag by which people keep the VPC CNI away from an interface that they attach themselves.
const NO_MANAGE: &str = "node.k8s.amazonaws.com/no_manage";

// A resource with no edge to it is unused, unless `usage` knows better. So a kind joins this list only
// once everything that can use it has an edge to it, or a test there.
const _: () = {
    let mut kinds = <Kind as strum::VariantArray>::VARIANTS;
    while let [kind, rest @ ..] = kinds {
        let is_judged =
            matches!(kind, Kind::Table | Kind::Nat | Kind::Address | Kind::Zone | Kind::Interface);
        assert!(is_judged == kind.spec().cleanup().is_some());
        kinds = rest;
    }
};

/// The plainest of the uses that some edges show.
pub(super) fn plainest(edges: &[&Edge]) -> Option<Use> {
    let how = edges.iter().map(|edge| edge.how).min()?;
    used_by(edges.iter().filter(|edge| edge.how == how).map(|edge| &edge.user), |users| match how {
        How::Main => Use::MainTable,
        How::Associated => Use::AssociatedWith { users },
        How::Attached | How::RunsIn | How::Linked => Use::AttachedTo { users },
        How::Has => Use::BelongsTo { users },
        How::Routes => Use::RoutedTo { tables: users },
        How::Brings => Use::RegionalNat { gateways: users },
        How::Names => Use::NamedBy { clusters: users },
    })
}

impl Facts<'_> {
    /// A use that the reads so far have shown.
    pub fn seen_use(&self, item: Item<'_>) -> Option<Use> {
        let (scope, id) = (item.scope, item.resource.id);
        let in_use = self.view.seen(scope).get::<Interface>(id).filter(|it| it.is_in_use());
        let by_ec2 = in_use.map(|_| Use::ManagedBy { service: "EC2".to_owned() });
        let by_edge = || plainest(&self.view.seen_uses(scope, id));
        self.keeper(item).or_else(by_edge).or(by_ec2).or_else(|| self.proven_use(item))
    }

    /// What a resource's own definition says of who else looks after it.
    pub(super) fn keeper(&self, Item { scope, resource, .. }: Item<'_>) -> Option<Use> {
        let seen = self.view.seen(scope);
        let service = match (seen.get::<Zone>(resource.id), seen.get::<Interface>(resource.id)) {
            (Some(zone), _) if zone.public => return Some(Use::PublicZone),
            (Some(zone), _) => zone.linked_service.clone()?,
            (_, Some(Interface { special: Some(kind), .. })) => format!("AWS ({kind})"),
            (_, Some(Interface { managed: true, .. })) => "AWS".to_owned(),
            (_, Some(it)) if tag(&it.tags, NO_MANAGE)?.eq_ignore_ascii_case("true") => {
                format!("Whoever set {NO_MANAGE}")
            }
            (None, _) => return None,
        };
        Some(Use::ManagedBy { service })
    }

    pub fn is_public_zone(&self, item: Item<'_>) -> bool {
        self.keeper(item) == Some(Use::PublicZone)
    }

    /// Whether nothing in a resource's own network uses it. This costs no listing of a whole scope.
    pub fn looks_unused(&self, item: Item<'_>) -> bool {
        let shows_nothing = |list: &Related| match list {
            Related::SubnetsInVpc | Related::TablesInVpc | Related::NatsInVpc => {
                self.view.need_related(item, *list).is_ok()
            }
            Related::Nats | Related::Vnets | Related::Clusters => true,
            Related::Contents => false,
        };
        self.seen_use(item).is_none() && item.related().iter().all(shows_nothing)
    }

    pub fn usage(&self, item: Item<'_>, claimant: Claimant<'_>) -> Known<Usage> {
        let Item { scope, kind, resource } = item;
        if let Some(by) = self.seen_use(item) {
            return Ok(Usage::Used(by));
        }
        // No edge has been seen, so once these reads are complete there is none.
        self.view.uses(item)?;
        let (seen, id) = (self.view.seen(scope), resource.id);
        if let Some(zone) = seen.get::<Zone>(id) {
            return self.usage_of_zone(item, zone, claimant);
        }
        let name = seen.get::<Address>(id).and_then(|it| it.ip.clone());
        let (used, idle) = match (seen.get::<Table>(id), kind, resource.network) {
            (Some(table), ..) => (self.use_of_table(item, table, claimant)?, Idle::NoAssociation),
            (_, Kind::Nat, Some(vpc)) => {
                let mut cut_off = self.without_egress(scope, vpc)?;
                cut_off.retain(|it| it.nats.iter().any(|nat| nat.id.0 == *id));
                let subnets = cut_off.iter().map(|it| &it.subnet.0);
                (used_by(subnets, |subnets| Use::WayOut { subnets }), Idle::NoRoute)
            }
            (_, Kind::Nat, None) => (None, Idle::NoSubnet),
            _ => (None, Idle::Unattached { name }),
        };
        Ok(Usage::of(used, idle))
    }

    /// The service that manages a resource's group, and so the resource, unless it is a deleted AKS cluster.
    pub fn manager_of(&self, Item { scope, resource, .. }: Item<'_>) -> Known<Option<&ResourceId>> {
        let manager = self.view.group_of(scope, resource.id)?.and_then(|it| it.managed_by.as_ref());
        let aks = manager.filter(|id| Kind::of(id) == Some(Kind::Cluster));
        let aks = aks.map(|id| self.view.get_surely::<Cluster>(scope, id)).transpose()?;
        Ok(manager.filter(|_| aks != Some(None)))
    }

    /// What shows that a resource is idle now, whoever owns it. This only ever prices one.
    pub fn idle(&self, item: Item<'_>) -> Known<Option<Idle>> {
        let Item { scope, kind, resource } = item;
        if resource.state != State::Ready || self.seen_use(item).is_some() {
            return Ok(None);
        }
        // What an unfinished teardown has itself cut off is not idle for that.
        let teardown = &self.memory.of(resource.id).teardown;
        if teardown.interrupted || !teardown.cuts.is_empty() {
            return Ok(None);
        }
        // Its records keep an Azure zone from being deleted, but with no link nothing can resolve them.
        if (kind, scope.provider()) == (Kind::Zone, Provider::Azure)
            && self.view.uses(item)?.is_empty()
            && self.view.zone_contents(scope, resource.id)?.links.is_empty()
        {
            return Ok(Some(Idle::NoLinks));
        }
        let cluster = self.tie(item)?.map_or("", |tie| tie.cluster);
        Ok(match self.usage(item, Claimant { cluster, ..Claimant::default() })? {
            Usage::Unused(idle, _) => Some(idle),
            Usage::Used(_) => None,
        })
    }
}
