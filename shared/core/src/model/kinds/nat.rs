//! NAT gateways.

use crate::id::{AddressId, NatId, NetworkId, ResourceId, SubnetId, TableId};
use crate::model::edge::{Edge, How};
use crate::model::resource::{Modelled, Resource, State, Tags, model};
use crate::model::spec::{
    Cleanup, Deletion, Grace, InUse, ListedBy, OnAws, OnAzure, Related, Role, Spec,
};
use crate::model::wiring::Assigned;

pub const SPEC: Spec = Spec {
    noun: "NAT gateway",
    aws: Some(OnAws::ec2("natgateway", "nat", ListedBy::Vpc)),
    azure: Some(OnAzure::top_level("Microsoft.Network/natGateways")),
    role: Role::Deletable(Cleanup {
        keyword: "nat",
        price: Some(|prices| prices.nat),
        grace: Grace::Usual,
        comes_back: true,
        lost: "A new gateway has a new identity. Its public addresses were not deleted with it, \
               and can be attached again.",
        aws: Some(Deletion {
            related: &[Related::TablesInVpc],
            in_use: InUse::LastLook(Related::TablesInVpc),
        }),
        azure: Some(Deletion {
            related: &[Related::Vnets, Related::Clusters],
            in_use: InUse::Refused,
        }),
    }),
};

model! {
    /// A NAT gateway. One that AWS lists as `deleted` is left out.
    Nat {
        id: NatId;
        /// AWS only.
        network: Option<NetworkId>,
        /// AWS: the subnet that a zonal gateway stands in.
        subnet: Option<SubnetId>,
        /// AWS: the table that comes with a regional gateway.
        table: Option<TableId>,
        state: State,
        /// Azure: its subnets, `sourceVirtualNetwork` and `serviceGateway`. AWS: attached
        /// appliances.
        users: Vec<ResourceId>,
        addresses: Vec<AddressId>,
        uid: Option<String>,
        etag: Option<String>,
        tags: Tags,
        /// AWS: its own addresses, the main one first. Older snapshots do not say.
        assigned: Vec<Assigned>,
        /// Azure: it has neither a public address nor a prefix.
        lacks_addresses: bool,
        /// When it was created, if the cloud says.
        made: Option<jiff::Timestamp>,
    }
}

impl Modelled for Nat {
    fn resource(&self) -> Resource<'_> {
        let plain =
            Resource::new(&self.id, &self.tags, self.network.as_ref(), self.subnet.as_ref());
        Resource { state: self.state, uid: self.uid.as_ref(), etag: self.etag.as_ref(), ..plain }
    }

    fn edges(&self) -> Vec<Edge> {
        [
            How::Attached.to(&self.id, &self.users),
            How::Has.from(&self.id, self.addresses.iter().map(|address| &address.0)),
            How::Brings.from(&self.id, self.table.as_deref()),
        ]
        .concat()
    }
}
