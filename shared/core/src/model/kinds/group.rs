//! Azure resource groups.

use crate::id::{GroupId, ResourceId};
use crate::model::Kind;
use crate::model::resource::{Modelled, Resource, State, Tags, model};
use crate::model::spec::{OnAzure, Spec};

pub const SPEC: Spec = Spec {
    noun: "resource group",
    aws: None,
    azure: Some(OnAzure::top_level("Microsoft.Resources/subscriptions/resourceGroups")),
    takes_holds: true,
    cleanup: None,
};

model! {
    /// An Azure resource group.
    ResourceGroup {
        id: GroupId;
        managed_by: Option<ResourceId>,
        state: State,
        tags: Tags,
    }
}

impl Modelled for ResourceGroup {
    fn resource(&self) -> Resource<'_> {
        Resource { state: self.state, ..Resource::new(&self.id, &self.tags) }
    }
}

impl ResourceGroup {
    /// The AKS cluster whose node group it is.
    pub fn cluster(&self) -> Option<&ResourceId> {
        self.managed_by.as_ref().filter(|manager| Kind::of(manager) == Some(Kind::Cluster))
    }
}
