//! The clusters that EKS itself lists. One that is being created, or has failed, may have no interface.

use crate::id::{ResourceId, SubnetId};
use crate::model::edge::{Edge, How};
use crate::model::resource::{Modelled, NO_TAGS, Resource, model};
use crate::model::spec::Spec;

pub const SPEC: Spec = Spec::proof("EKS cluster");

model! {
    /// An EKS cluster, in any state.
    ControlPlane {
        /// Its ARN.
        id: ResourceId,
        name: String;
        /// Where it puts its interfaces.
        subnets: Vec<SubnetId>,
    }
}

impl Modelled for ControlPlane {
    fn resource(&self) -> Resource<'_> {
        Resource { name: Some(&self.name), ..Resource::new(&self.id, &NO_TAGS, None, None) }
    }

    fn edges(&self) -> Vec<Edge> {
        How::RunsIn.from(&self.id, self.subnets.iter().map(|subnet| &subnet.0))
    }
}
