//! Public addresses.

use crate::id::{AddressId, ResourceId};
use crate::model::edge::{Edge, How};
use crate::model::resource::{Modelled, Resource, State, Tags, model};
use crate::model::spec::{
    Cleanup, Deletion, Grace, InUse, ListedBy, OnAws, OnAzure, Related, Role, Spec,
};

pub const SPEC: Spec = Spec {
    noun: "public address",
    aws: Some(OnAws::ec2("elastic-ip", "eipalloc", ListedBy::Region)),
    azure: Some(OnAzure::top_level("Microsoft.Network/publicIPAddresses")),
    role: Role::Deletable(Cleanup {
        keyword: "address",
        price: Some(|prices| prices.address),
        grace: Grace::Address,
        comes_back: true,
        lost: "The IP address went back to the provider's pool. A new one will differ, and \
               allow-lists will need changing.",
        aws: Some(Deletion { related: &[Related::Nats], in_use: InUse::Refused }),
        azure: Some(Deletion {
            related: &[Related::Nats, Related::Vnets, Related::Clusters],
            in_use: InUse::Refused,
        }),
    }),
};

model! {
    /// An Elastic IP or an Azure public IP.
    Address {
        id: AddressId;
        ip: Option<String>,
        state: State,
        /// Whatever it is attached to, or the service that manages it.
        users: Vec<ResourceId>,
        uid: Option<String>,
        etag: Option<String>,
        tags: Tags,
    }
}

impl Modelled for Address {
    fn resource(&self) -> Resource<'_> {
        let plain = Resource::new(&self.id, &self.tags, None, None);
        Resource { state: self.state, uid: self.uid.as_ref(), etag: self.etag.as_ref(), ..plain }
    }

    fn edges(&self) -> Vec<Edge> {
        How::Attached.to(&self.id, &self.users)
    }
}
