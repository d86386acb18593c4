//! What starts ECS tasks in a VPC. A task has an interface only while it runs.

use crate::id::{ResourceId, SubnetId};
use crate::model::edge::{Edge, How};
use crate::model::resource::{Modelled, NO_TAGS, Resource, model};
use crate::model::spec::Spec;

pub const SPEC: Spec = Spec::proof("ECS task");

model! {
    /// An ECS service, a schedule or an event rule, whether it is switched on or not.
    Task {
        /// The ARN of what starts the task.
        id: ResourceId,
        /// What starts the task, in words, such as `service web`.
        name: String;
        subnets: Vec<SubnetId>,
    }
}

impl Modelled for Task {
    fn resource(&self) -> Resource<'_> {
        Resource { name: Some(&self.name), ..Resource::new(&self.id, &NO_TAGS, None, None) }
    }

    fn edges(&self) -> Vec<Edge> {
        How::RunsIn.from(&self.id, self.subnets.iter().map(|subnet| &subnet.0))
    }
}
