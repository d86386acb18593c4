//! Terminated instances. EC2 lists one for about an hour, so it shows that something ran lately.

use crate::id::{NetworkId, ResourceId};
use crate::model::edge::Edge;
use crate::model::resource::{Modelled, Resource, Tags, model};
use crate::model::spec::Spec;

pub const SPEC: Spec = Spec::proof("terminated instance");

model! {
    Terminated {
        id: ResourceId;
        /// EC2 soon stops saying where it was, and then only its tags tie it to a cluster.
        network: Option<NetworkId>,
        tags: Tags,
    }
}

impl Modelled for Terminated {
    fn resource(&self) -> Resource<'_> {
        Resource::new(&self.id, &self.tags, self.network.as_ref(), None)
    }

    fn edges(&self) -> Vec<Edge> {
        Vec::new()
    }
}
