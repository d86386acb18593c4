//! AKS clusters.

use ipnet::IpNet;

use crate::id::{ClusterId, GroupId, ResourceId, SubnetId};
use crate::model::edge::{Edge, How};
use crate::model::resource::{Modelled, Resource, State, Tags, model};
use crate::model::spec::{OnAzure, Role, Spec};

pub const SPEC: Spec = Spec {
    noun: "managed cluster",
    aws: None,
    azure: Some(OnAzure::top_level("Microsoft.ContainerService/managedClusters")),
    role: Role::Holdable,
};

model! {
    /// An AKS cluster. Other clusters are known only by the tags on their resources.
    Cluster {
        id: ClusterId, node_group: GroupId;
        state: State,
        stopped: bool,
        /// Pods are reached through a route table. Overlay clusters have pod ranges too.
        kubenet: bool,
        pod_ranges: Vec<IpNet>,
        /// Empty when AKS made the VNet itself.
        node_subnets: Vec<SubnetId>,
        /// The zones, addresses, gateways and tables that its definition names.
        references: Vec<ResourceId>,
        tags: Tags,
        /// A deny assignment keeps everybody but AKS out of its node group.
        locked_down: bool,
        /// Its `outboundType`, unless that is `loadBalancer`.
        outbound: Option<String>,
        /// How many nodes its running pools have. Older snapshots do not say.
        nodes: Option<usize>,
        /// The Application Gateway that its ingress add-on configures.
        gateway: Option<ResourceId>,
    }
}

impl Cluster {
    /// Whether its outbound type is one of those that go through a NAT gateway.
    pub fn needs_a_gateway(&self) -> bool {
        self.outbound.as_ref().is_some_and(|it| it.to_lowercase().ends_with("natgateway"))
    }

    /// Whether a machine or a NIC is one of its nodes'.
    pub fn has_in_node_group(&self, id: &ResourceId) -> bool {
        id.group().as_ref() == Some(&self.node_group)
    }
}

impl Modelled for Cluster {
    fn resource(&self) -> Resource<'_> {
        Resource { state: self.state, ..Resource::new(&self.id, &self.tags, None, None) }
    }

    fn edges(&self) -> Vec<Edge> {
        let subnets = self.node_subnets.iter().map(|subnet| &subnet.0);
        let vnets: Vec<_> = subnets.clone().filter_map(ResourceId::top_level).collect();
        [
            How::Names.from(&self.id, &self.references),
            How::RunsIn.from(&self.id, subnets.chain(&vnets)),
            How::Brings.from(&self.id, [&self.node_group.0]),
        ]
        .concat()
    }
}
