//! What netmend knows of a cloud's resources: one model for AWS and Azure.
//!
//! Each kind has a file in `kinds/`, which says all that is particular to it. These types are also
//! the format of snapshots and of history. So a new field needs a default, and must be left out
//! while it has it.

mod edge;
mod kind;
mod kinds;
mod prices;
mod resource;
mod rule;
mod spec;
mod wiring;

pub use self::edge::{Edge, How};
pub use self::kind::{Kind, Listed, Resources};
pub use self::kinds::acl::Acl;
pub use self::kinds::address::Address;
pub use self::kinds::app_gateway::AppGateway;
pub use self::kinds::balancer::{Backend, Balancer, BalancerType, Listener, Member, Pool};
pub use self::kinds::cluster::Cluster;
pub use self::kinds::control_plane::ControlPlane;
pub use self::kinds::endpoint::Endpoint;
pub use self::kinds::function::Function;
pub use self::kinds::group::ResourceGroup;
pub use self::kinds::interface::{Interface, Service};
pub use self::kinds::machine::{Machine, Probe};
pub use self::kinds::management::{Management, Mesh};
pub use self::kinds::nat::Nat;
pub use self::kinds::network::{Network, Peering};
pub use self::kinds::nic::Nic;
pub use self::kinds::nsg::Nsg;
pub use self::kinds::prefix_list::PrefixList;
pub use self::kinds::profile::Profile;
pub use self::kinds::scaling_group::ScalingGroup;
pub use self::kinds::security_group::SecurityGroup;
pub use self::kinds::subnet::{PublicBlock, Subnet};
pub use self::kinds::table::{Association, Table};
pub use self::kinds::task::Task;
pub use self::kinds::terminated::Terminated;
pub use self::kinds::traffic::Traffic;
pub use self::kinds::transit::{Attachment, TransitGateway, TransitRoute, TransitTable};
pub use self::kinds::vpc_peering::{PeeredVpc, VpcPeering};
pub use self::kinds::zone::{Link, RecordSet, Zone, ZoneContents};
pub use self::prices::Prices;
pub(crate) use self::resource::model;
pub use self::resource::{Modelled, NO_TAGS, Resource, State, Tags, tag};
pub use self::rule::{Access, FilterRule, Party};
pub use self::spec::{
    Cleanup, Deletion, Grace, InUse, ListedBy, OnAws, OnAzure, Related, Role, Spec,
};
pub use self::wiring::{Assigned, Wiring};
