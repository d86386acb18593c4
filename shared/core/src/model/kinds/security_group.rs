//! EC2 security groups. An idle function or a scheduled task has no interface, but it has one of these.

use crate::id::{NetworkId, ResourceId};
use crate::model::resource::{Modelled, Resource, Tags, model};
use crate::model::spec::Spec;

pub const SPEC: Spec =
    Spec { noun: "security group", aws: None, azure: None, takes_holds: false, cleanup: None };

model! {
    SecurityGroup {
        id: ResourceId,
        name: String;
        network: Option<NetworkId>,
        tags: Tags,
    }
}

impl SecurityGroup {
    /// Every VPC has one of this name, which no other group may take.
    pub fn is_default(&self) -> bool {
        self.name == "default"
    }
}

impl Modelled for SecurityGroup {
    fn resource(&self) -> Resource<'_> {
        let (name, network) = (Some(self.name.as_str()), self.network.as_ref());
        Resource { name, network, ..Resource::new(&self.id, &self.tags) }
    }
}
