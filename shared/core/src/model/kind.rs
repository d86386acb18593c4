//! The list of kinds, and a collection that can hold any of them.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::edge::Edge;
use super::kinds::{
    acl, address, app_gateway, balancer, cluster, control_plane, endpoint, function, group,
    interface, machine, management, nat, network, nic, nsg, prefix_list, profile, scaling_group,
    security_group, subnet, table, task, terminated, traffic, transit, vpc_peering, zone,
};
use super::prices::Prices;
use super::resource::{Modelled, Resource};
use super::spec::{ListedBy, Role, Spec};
use crate::id::{Provider, ResourceId, Scope};

/// A kind that [`Resources`] has a list of.
pub trait Listed: Modelled + Sized + 'static {
    const KIND: Kind;

    fn id(&self) -> &ResourceId;

    fn list(all: &Resources) -> &[Self];

    fn list_mut(all: &mut Resources) -> &mut Vec<Self>;
}

/// Declares each kind with its spec and, if it has one, its list. The order is that of stored
/// files, so a new kind goes last.
macro_rules! kinds {
    ($($(#[$stored:meta])? $kind:ident = $spec:path $(, $field:ident: $type:ty)?;)*) => {
        /// The kinds of thing that netmend reads.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, strum::EnumIter, strum::VariantArray)]
        #[serde(rename_all = "kebab-case")]
        pub enum Kind {
            $($(#[$stored])? $kind,)*
        }

        impl Kind {
            pub const fn spec(self) -> &'static Spec {
                match self {
                    $(Self::$kind => const { &$spec.checked() },)*
                }
            }
        }

        $($(impl Listed for $type {
            const KIND: Kind = Kind::$kind;

            fn id(&self) -> &ResourceId {
                &self.id
            }

            fn list(all: &Resources) -> &[Self] {
                &all.$field
            }

            fn list_mut(all: &mut Resources) -> &mut Vec<Self> {
                &mut all.$field
            }
        })?)*

        /// Resources of one scope.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Resources {
            $($(#[serde(skip_serializing_if = "Vec::is_empty")] pub $field: Vec<$type>,)?)*
        }

        impl Resources {
            pub const EMPTY: &'static Resources = &Resources { $($($field: Vec::new(),)?)* };

            /// Adds `newer`, whose resources replace those of the same id, and sorts by id.
            pub fn merge(&mut self, newer: Resources) {
                $($(if !newer.$field.is_empty() {
                    self.$field.splice(..0, newer.$field);
                    self.$field.sort_by(|a, b| a.id.cmp(&b.id));
                    self.$field.dedup_by(|a, b| a.id == b.id);
                })?)*
            }

            /// Every resource that is in a list of its own, with its kind.
            pub fn iter(&self) -> impl Iterator<Item = (Kind, Resource<'_>)> {
                std::iter::empty()
                    $($(.chain(self.$field.iter().map(|it| (Kind::$kind, it.resource()))))?)*
            }

            /// Every use that these resources' definitions show.
            pub fn edges(&self) -> impl Iterator<Item = Edge> {
                std::iter::empty()$($(.chain(self.$field.iter().flat_map(Modelled::edges)))?)*
            }

            /// One resource of any kind. The lists must be sorted, as `merge` leaves them.
            pub fn find(&self, kind: Kind, id: &ResourceId) -> Option<Resource<'_>> {
                $($(if kind == Kind::$kind {
                    return self.get::<$type>(id).map(Modelled::resource);
                })?)*
                let links = &self.get::<zone::ZoneContents>(&id.top_level()?)?.links;
                links.iter().filter_map(zone::Link::resource).find(|link| link.id == id)
            }

            /// A copy of the resources with this id: one, or a zone with its contents.
            pub fn only(&self, wanted: &ResourceId) -> Resources {
                Resources {
                    $($($field: (self.$field.iter())
                        .filter(|it| it.id() == wanted)
                        .cloned()
                        .collect(),)?)*
                }
            }
        }
    };
}

kinds! {
    Network = network::SPEC, networks: network::Network;
    Subnet = subnet::SPEC, subnets: subnet::Subnet;
    Table = table::SPEC, tables: table::Table;
    Nat = nat::SPEC, nats: nat::Nat;
    Address = address::SPEC, addresses: address::Address;
    Zone = zone::SPEC, zones: zone::Zone;
    ZoneContents = zone::CONTENTS, zone_contents: zone::ZoneContents;
    Link = zone::LINK;
    Group = group::SPEC, groups: group::ResourceGroup;
    Cluster = cluster::SPEC, clusters: cluster::Cluster;
    Machine = machine::SPEC, machines: machine::Machine;
    Interface = interface::SPEC, interfaces: interface::Interface;
    #[serde(rename = "gateway")]
    AppGateway = app_gateway::SPEC, gateways: app_gateway::AppGateway;
    ScalingGroup = scaling_group::SPEC, scaling_groups: scaling_group::ScalingGroup;
    SecurityGroup = security_group::SPEC, security_groups: security_group::SecurityGroup;
    Traffic = traffic::SPEC, traffic: traffic::Traffic;
    ControlPlane = control_plane::SPEC, control_planes: control_plane::ControlPlane;
    Terminated = terminated::SPEC, terminated: terminated::Terminated;
    Function = function::SPEC, functions: function::Function;
    Task = task::SPEC, tasks: task::Task;
    Endpoint = endpoint::SPEC, endpoints: endpoint::Endpoint;
    Profile = profile::SPEC, profiles: profile::Profile;
    Acl = acl::SPEC, acls: acl::Acl;
    PrefixList = prefix_list::SPEC, prefix_lists: prefix_list::PrefixList;
    VpcPeering = vpc_peering::SPEC, vpc_peerings: vpc_peering::VpcPeering;
    TransitGateway = transit::GATEWAY, transit_gateways: transit::TransitGateway;
    TransitTable = transit::TABLE, transit_tables: transit::TransitTable;
    Balancer = balancer::SPEC, balancers: balancer::Balancer;
    Nsg = nsg::SPEC, nsgs: nsg::Nsg;
    Nic = nic::SPEC, nics: nic::Nic;
    Management = management::SPEC, managements: management::Management;
}

impl Resources {
    /// One resource by id. The list must be sorted, as `merge` leaves it.
    pub fn get<T: Listed>(&self, id: &ResourceId) -> Option<&T> {
        let list = T::list(self);
        list.get(list.binary_search_by(|it| it.id().cmp(id)).ok()?)
    }

    /// The same for several. A VNet's subnets stand together, so the next in the list is tried first.
    pub fn get_each<'r, T: Listed + 'r>(
        &'r self,
        ids: &[&ResourceId],
    ) -> impl Iterator<Item = &'r T> {
        let (list, mut next) = (T::list(self), 0);
        ids.iter().filter_map(move |id| {
            let at = match list.get(next) {
                Some(it) if it.id() == *id => next,
                _ => list.binary_search_by(|it| it.id().cmp(id)).ok()?,
            };
            next = at + 1;
            list.get(at)
        })
    }

    /// Adds a resource in its place, or replaces the one of its id.
    pub fn put<T: Listed>(&mut self, resource: T) {
        let list = T::list_mut(self);
        let at = list.binary_search_by(|it| it.id().cmp(resource.id()));
        list.splice(at.map_or_else(|at| at..at, |at| at..at + 1), [resource]);
    }

    /// The resources that a person can hold or ask about.
    pub fn named(&self) -> impl Iterator<Item = (Kind, Resource<'_>)> {
        self.iter().filter(|(kind, _)| kind.spec().takes_holds())
    }
}

impl Kind {
    /// What an id names, judged by its form alone.
    pub fn of(id: &ResourceId) -> Option<Self> {
        match id.provider() {
            Provider::Aws => {
                Self::iter().find(|kind| kind.spec().aws.is_some_and(|it| it.is_type_of(id)))
            }
            Provider::Azure => {
                let parts: Vec<_> = id.key().split('/').skip(3).collect();
                if let ["resourcegroups", _] = parts[..] {
                    return Some(Self::Group);
                }
                Self::iter().find(|kind| kind.spec().azure.is_some_and(|it| it.has_path(&parts)))
            }
        }
    }

    /// The same, taking any bare word that starts with `Z` for a Route 53 id.
    pub fn judged_by_form(id: &ResourceId) -> Option<Self> {
        let like_a_zone =
            id.key().starts_with('z') && id.key().chars().all(|c| c.is_ascii_alphanumeric());
        Self::of(id).or(like_a_zone.then_some(Self::Zone))
    }

    /// The same, where the scope is known. Route 53 ids have no prefix to tell them by.
    pub fn in_scope(scope: &Scope, id: &ResourceId) -> Option<Self> {
        Self::of(id).or(scope.is_route53().then_some(Self::Zone))
    }

    /// Whether resources of this kind, with ids that netmend knows, are found in a scope.
    pub fn occurs_in(self, scope: &Scope) -> bool {
        let Spec { aws, azure, .. } = self.spec();
        match scope.provider() {
            Provider::Aws => {
                aws.is_some_and(|aws| (aws.listed_by == ListedBy::Account) == scope.is_route53())
            }
            Provider::Azure => azure.is_some(),
        }
    }

    /// The kind whose reads return this one. ARM returns children with their parents.
    pub fn listed_as(self, scope: &Scope) -> Self {
        if self == Self::Link {
            Self::ZoneContents
        } else if self == Self::Subnet && scope.provider() == Provider::Azure {
            Self::Network
        } else {
            self
        }
    }

    /// Whether a role need not be allowed to list it.
    pub fn is_optional(self) -> bool {
        matches!(self.spec().role, Role::OptionalSign | Role::Proof | Role::Flow)
    }

    pub fn is_proof(self) -> bool {
        matches!(self.spec().role, Role::Proof)
    }

    pub fn is_for_flows(self) -> bool {
        matches!(self.spec().role, Role::Flow)
    }

    /// What one costs a month, if it costs anything.
    pub fn price(self, prices: &Prices) -> Option<f64> {
        Some(self.spec().cleanup()?.price?(prices))
    }

    /// The kinds that cleanup considers.
    pub fn cleaned() -> impl Iterator<Item = Self> {
        Self::iter().filter(|kind| kind.spec().cleanup().is_some())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.spec().noun)
    }
}
