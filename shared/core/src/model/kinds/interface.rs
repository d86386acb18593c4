//! Network interfaces on AWS.

use super::balancer::Balancer;
use super::machine::Machine;
use crate::id::{NetworkId, ResourceId, Scope, SubnetId};
use crate::model::edge::{Edge, How};
use crate::model::resource::{Modelled, Resource, Tags, model};
use crate::model::spec::{Cleanup, Deletion, Grace, InUse, ListedBy, OnAws, Related, Role, Spec};
use crate::model::wiring::Wiring;

pub const SPEC: Spec = Spec {
    noun: "network interface",
    aws: Some(OnAws::ec2("network-interface", "eni", ListedBy::Vpc)),
    azure: None,
    role: Role::Deletable(Cleanup {
        keyword: "interface",
        price: None,
        grace: Grace::Usual,
        // The VPC CNI makes and leaks them all day, and misses none of those that it has leaked.
        comes_back: false,
        lost: "Its private addresses went back to the subnet. A new interface has a new id and a \
               new MAC address.",
        aws: Some(Deletion {
            related: &[Related::TablesInVpc],
            in_use: InUse::LastLook(Related::TablesInVpc),
        }),
        azure: None,
    }),
};

model! {
    /// An EC2 network interface other than a NAT gateway's.
    Interface {
        id: ResourceId;
        network: Option<NetworkId>,
        tags: Tags,
        /// The EKS cluster whose control plane it belongs to.
        control_plane_of: Option<String>,
        /// An AWS service made it and looks after it.
        managed: bool,
        subnet: Option<SubnetId>,
        /// Its status is `available`: it is attached to nothing, and not about to be.
        available: bool,
        /// Its type, such as `trunk` or `efa`, unless that is the plain one.
        special: Option<String>,
        /// The instance that it is attached to, and its Elastic IPs.
        users: Vec<ResourceId>,
        serves: Option<Service>,
        /// The id of the account that owns it, if that is another. The owner of a shared VPC sees its
        /// participants' interfaces, but neither their tags nor their instances.
        owner: Option<String>,
        /// Older snapshots do not say.
        wiring: Option<Wiring>,
        /// It is a database's, a cache's or a file system's, and so no pod's.
        stores: bool,
    }
}

/// What an interface belongs to, where its description says.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Service {
    /// A classic one's name, or the end of a newer one's ARN: `net/NAME/ID`.
    LoadBalancer(String),
    Endpoint(String),
    TransitAttachment(String),
}

impl Service {
    pub fn described_as(description: &str) -> Option<Self> {
        let after = |words: &str| description.strip_prefix(words).map(str::to_owned);
        let attachment = after("Network Interface for Transit Gateway Attachment ");
        (after("ELB ").map(Self::LoadBalancer))
            .or(after("VPC Endpoint Interface ").map(Self::Endpoint))
            .or(attachment.map(Self::TransitAttachment))
    }
}

impl Interface {
    /// Anybody can type a description, so it counts only where AWS wrote it.
    pub fn service(&self) -> Option<&Service> {
        self.serves.as_ref().filter(|_| self.managed)
    }

    /// The ARN of the load balancer that it belongs to. `scope` is one in which it has been seen.
    pub fn balancer(&self, scope: &Scope) -> Option<ResourceId> {
        let Some(Service::LoadBalancer(described)) = self.service() else { return None };
        Some(Balancer::arn(&scope.of_owner(self.owner.as_deref()), described))
    }

    pub fn belongs_to(&self, machines: &[&Machine]) -> bool {
        machines.iter().any(|it| self.users.contains(&it.id))
    }

    pub fn is_in_use(&self) -> bool {
        !self.available
    }

    /// Whether it keeps its VPC from being empty. One that waits for a Lambda function's next call is
    /// shown as available.
    pub fn is_occupant(&self) -> bool {
        self.is_in_use() || self.owner.is_some() || self.special.as_deref() == Some("lambda")
    }
}

impl Modelled for Interface {
    fn resource(&self) -> Resource<'_> {
        Resource::new(&self.id, &self.tags, self.network.as_ref(), self.subnet.as_ref())
    }

    fn edges(&self) -> Vec<Edge> {
        How::Attached.to(&self.id, &self.users)
    }
}
