//! EC2 security groups. An idle function or a scheduled task has no interface, but it has one of these.

use crate::id::{NetworkId, ResourceId};
use crate::model::edge::Edge;
use crate::model::resource::{Modelled, Resource, Tags, model};
use crate::model::rule::{FilterRule, Party};
use crate::model::spec::{ListedBy, OnAws, Role, Spec};

pub const SPEC: Spec = Spec {
    noun: "security group",
    aws: Some(OnAws::ec2("security-group", "sg", ListedBy::Vpc)),
    azure: None,
    role: Role::OptionalSign,
};

model! {
    SecurityGroup {
        id: ResourceId,
        name: String;
        network: Option<NetworkId>,
        tags: Tags,
        /// Older snapshots do not say.
        rules: Option<Vec<FilterRule>>,
    }
}

impl SecurityGroup {
    /// Every VPC has one of this name, which no other group may take.
    pub fn is_default(&self) -> bool {
        self.name == "default"
    }

    /// Whether one of its rules names another group.
    pub fn names(&self, other: &ResourceId) -> bool {
        let mut parties = self.rules.iter().flatten().flat_map(FilterRule::parties);
        self.id != *other && parties.any(|it| matches!(it, Party::Group(id) if id == other))
    }
}

impl Modelled for SecurityGroup {
    fn resource(&self) -> Resource<'_> {
        let plain = Resource::new(&self.id, &self.tags, self.network.as_ref(), None);
        Resource { name: Some(&self.name), ..plain }
    }

    fn edges(&self) -> Vec<Edge> {
        Vec::new()
    }
}
