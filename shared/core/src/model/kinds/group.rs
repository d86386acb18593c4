//! Azure resource groups.

use crate::id::{GroupId, ResourceId};
use crate::model::edge::Edge;
use crate::model::resource::{Modelled, Resource, State, Tags, model};
use crate::model::spec::{OnAzure, Role, Spec};

pub const SPEC: Spec = Spec {
    noun: "resource group",
    aws: None,
    azure: Some(OnAzure::top_level("Microsoft.Resources/subscriptions/resourceGroups")),
    role: Role::Holdable,
};

model! {
    ResourceGroup {
        id: GroupId;
        managed_by: Option<ResourceId>,
        state: State,
        tags: Tags,
    }
}

impl Modelled for ResourceGroup {
    fn resource(&self) -> Resource<'_> {
        Resource { state: self.state, ..Resource::new(&self.id, &self.tags, None, None) }
    }

    fn edges(&self) -> Vec<Edge> {
        Vec::new()
    }
}

impl ResourceGroup {
    /// The AKS cluster whose node group it is.
    pub fn cluster(&self) -> Option<&ResourceId> {
        let manager = self.managed_by.as_ref()?;
        let segments: Vec<_> = manager.key().split('/').skip(3).collect();
        super::cluster::SPEC.azure?.has_path(&segments).then_some(manager)
    }
}
