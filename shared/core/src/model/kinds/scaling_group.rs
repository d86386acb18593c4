//! Auto Scaling groups, which show that a cluster with no machines can wake.

use crate::id::{ResourceId, SubnetId};
use crate::model::edge::{Edge, How};
use crate::model::resource::{Modelled, Resource, Tags, model};
use crate::model::spec::{ListedBy, OnAws, Role, Spec};

pub const SPEC: Spec = Spec {
    noun: "Auto Scaling group",
    aws: Some(OnAws {
        service: "autoscaling",
        resource_type: "autoScalingGroup",
        prefix: None,
        listed_by: ListedBy::Region,
    }),
    azure: None,
    role: Role::OptionalSign,
};

model! {
    ScalingGroup {
        /// Its ARN.
        id: ResourceId;
        /// Where it launches instances.
        subnets: Vec<SubnetId>,
        tags: Tags,
    }
}

impl Modelled for ScalingGroup {
    fn resource(&self) -> Resource<'_> {
        Resource::new(&self.id, &self.tags, None, None)
    }

    fn edges(&self) -> Vec<Edge> {
        How::RunsIn.from(&self.id, self.subnets.iter().map(|subnet| &subnet.0))
    }
}
