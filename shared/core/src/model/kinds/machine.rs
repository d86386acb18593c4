//! Machines, which show that a cluster is alive.

use crate::id::{NetworkId, ResourceId, SubnetId};
use crate::model::edge::Edge;
use crate::model::resource::{Modelled, Resource, Tags, model};
use crate::model::spec::{Role, Spec};

pub const SPEC: Spec = Spec { noun: "machine", aws: None, azure: None, role: Role::Sign };

model! {
    /// An EC2 instance that is not terminated; an Azure machine, scale set or load balancer.
    Machine {
        id: ResourceId;
        network: Option<NetworkId>,
        tags: Tags,
        /// The subnet of an instance's or a scale set's first interface. Older snapshots do not say.
        subnet: Option<SubnetId>,
        /// A scale set's further subnets, from all its interfaces and all their addresses.
        other_subnets: Vec<SubnetId>,
        /// AWS: it is stopped, or is stopping or shutting down.
        stopped: bool,
        /// The pools to which a load balancer gives a way to the internet.
        outbound_pools: Vec<ResourceId>,
        /// Those that a load balancer's rules use.
        probes: Vec<Probe>,
    }
}

model! {
    /// An Azure load balancer's health check of one pool, over TCP.
    Probe {
        pool: ResourceId, port: u16;
    }
}

impl Machine {
    pub fn is_load_balancer(&self) -> bool {
        self.id.key().contains("/providers/microsoft.network/loadbalancers/")
    }

    pub fn is_scale_set(&self) -> bool {
        self.id.key().contains("/providers/microsoft.compute/virtualmachinescalesets/")
    }
}

impl Modelled for Machine {
    fn resource(&self) -> Resource<'_> {
        Resource::new(&self.id, &self.tags, self.network.as_ref(), self.subnet.as_ref())
    }

    fn edges(&self) -> Vec<Edge> {
        Vec::new()
    }
}
