//! Route tables.

use crate::id::{AssociationId, NetworkId, ResourceId, TableId};
use crate::model::edge::{Edge, How};
use crate::model::resource::{Modelled, Resource, State, Tags, model};
use crate::model::spec::{
    Cleanup, Deletion, Grace, InUse, ListedBy, OnAws, OnAzure, Related, Role, Spec,
};
use crate::route::{Hop, Route};

pub const SPEC: Spec = Spec {
    noun: "route table",
    aws: Some(OnAws::ec2("route-table", "rtb", ListedBy::Vpc)),
    azure: Some(OnAzure::top_level("Microsoft.Network/routeTables")),
    role: Role::Deletable(Cleanup {
        keyword: "route-table",
        price: None,
        grace: Grace::Usual,
        comes_back: true,
        lost: "The routes can be made again from the definition. A new table has a new identity, \
               and no role assignments or locks.",
        aws: Some(Deletion {
            related: &[Related::SubnetsInVpc, Related::NatsInVpc],
            in_use: InUse::Refused,
        }),
        azure: Some(Deletion {
            related: &[Related::Vnets, Related::Clusters],
            in_use: InUse::Refused,
        }),
    }),
};

model! {
    Table {
        id: TableId;
        /// AWS only. An Azure table belongs to no network.
        network: Option<NetworkId>,
        /// The Azure region.
        location: String,
        state: State,
        /// AWS: the VPC's main table. That association is not among `associations`.
        main: bool,
        /// Every association that has not ended, whatever it is with.
        associations: Vec<Association>,
        routes: Vec<Route>,
        /// AWS: the VPN gateways that propagate routes into it.
        propagation: Vec<String>,
        /// Azure: `disableBgpRoutePropagation`.
        bgp_disabled: bool,
        uid: Option<String>,
        etag: Option<String>,
        tags: Tags,
        /// Azure: `disablePeeringRoute` is `All`.
        peering_disabled: bool,
    }
}

model! {
    Association {
        /// A subnet, a gateway or an address pool.
        with: ResourceId;
        /// AWS only.
        id: Option<AssociationId>,
    }
}

impl Table {
    pub fn association_with(&self, id: &ResourceId) -> Option<&Association> {
        self.associations.iter().find(|association| association.with == *id)
    }

    /// The subnets, gateways and address pools that it is associated with.
    pub fn associated(&self) -> impl Iterator<Item = &ResourceId> {
        self.associations.iter().map(|association| &association.with)
    }

    /// Whether any route leads to this NAT gateway or interface.
    pub fn routes_to(&self, id: &ResourceId) -> bool {
        self.routes.iter().any(|route| route.via.is(id))
    }

    /// Whether it has a default route for IPv4 that works. A prefix list may hold one.
    pub fn leads_out(&self) -> bool {
        let mut live = self.routes.iter().filter(|route| !route.blackhole);
        live.any(|route| route.to.is_ipv4_default() || route.may_cover_anything())
    }

    pub fn leads_out_over_ipv6(&self) -> bool {
        let mut live = self.routes.iter().filter(|route| !route.blackhole);
        live.any(|route| route.to.is_default() && !route.to.is_ipv4_default())
    }

    pub fn is_public(&self) -> bool {
        self.routes.iter().any(|route| matches!(route.via, Hop::Internet(_)))
    }
}

impl Modelled for Table {
    fn resource(&self) -> Resource<'_> {
        let plain = Resource::new(&self.id, &self.tags, self.network.as_ref(), None);
        Resource { state: self.state, uid: self.uid.as_ref(), etag: self.etag.as_ref(), ..plain }
    }

    fn edges(&self) -> Vec<Edge> {
        // An Azure route names an address or a sort of hop, and never a resource.
        let routes = self.routes.iter().filter(|_| self.network.is_some());
        let targets: Vec<_> =
            routes.flat_map(|route| route.via.targets()).map(ResourceId::new).collect();
        [
            How::Main.to(&self.id, self.network.as_deref().filter(|_| self.main)),
            How::Associated.to(&self.id, self.associated()),
            How::Routes.from(&self.id, &targets),
        ]
        .concat()
    }
}
