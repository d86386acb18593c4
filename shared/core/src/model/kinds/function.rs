//! Lambda functions that are set up for a VPC. Lambda takes an idle one's interfaces away.

use crate::id::{ResourceId, SubnetId};
use crate::model::edge::{Edge, How};
use crate::model::resource::{Modelled, NO_TAGS, Resource, model};
use crate::model::spec::Spec;

pub const SPEC: Spec = Spec::proof("Lambda function");

model! {
    /// One version of a function. Lambda's reply also has its environment, which may hold secrets, so
    /// nothing else is kept.
    Function {
        /// The version's ARN.
        id: ResourceId,
        name: String;
        subnets: Vec<SubnetId>,
    }
}

impl Modelled for Function {
    fn resource(&self) -> Resource<'_> {
        Resource { name: Some(&self.name), ..Resource::new(&self.id, &NO_TAGS, None, None) }
    }

    fn edges(&self) -> Vec<Edge> {
        How::RunsIn.from(&self.id, self.subnets.iter().map(|subnet| &subnet.0))
    }
}
