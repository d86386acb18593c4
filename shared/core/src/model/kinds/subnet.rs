//! Subnets.

use ipnet::IpNet;

use crate::id::{AddressId, GroupId, NatId, NetworkId, ResourceId, SubnetId, TableId};
use crate::model::edge::{Edge, How};
use crate::model::resource::{Modelled, Resource, Tags, model, tag};
use crate::model::spec::{ListedBy, OnAws, OnAzure, Role, Spec};

pub const SPEC: Spec = Spec {
    noun: "subnet",
    aws: Some(OnAws::ec2("subnet", "subnet", ListedBy::Vpc)),
    azure: Some(OnAzure {
        resource_type: "Microsoft.Network/virtualNetworks",
        child: Some("subnets"),
    }),
    role: Role::Holdable,
};

/// Azure subnets whose service has rules of its own about route tables.
const RESERVED: [&str; 5] = [
    "AzureBastionSubnet",
    "AzureFirewallSubnet",
    "AzureFirewallManagementSubnet",
    "GatewaySubnet",
    "RouteServerSubnet",
];

model! {
    Subnet {
        id: SubnetId, network: NetworkId;
        ranges: Vec<IpNet>,
        /// The AWS availability zone.
        zone: String,
        /// Azure only. AWS lists associations on the table.
        table: Option<TableId>,
        /// Azure only.
        nat: Option<NatId>,
        /// Azure: an Application Gateway is in it, or it is delegated to them.
        app_gateway: bool,
        /// Azure: the services that it is delegated to, such as `Microsoft.Network/dnsResolvers`.
        delegations: Vec<String>,
        /// Azure: whether anything has an address in it. Older snapshots do not say.
        occupied: Option<bool>,
        /// Azure: the resource groups of the interfaces in it. A virtual machine does not name its
        /// subnet, and cluster tools keep it in one group with its interface.
        interface_groups: Vec<GroupId>,
        /// Azure: the public addresses that its service endpoints name as their `networkIdentifier`.
        addresses: Vec<AddressId>,
        tags: Tags,
        /// AWS: the zone's id, which unlike its name is the same in every account.
        zone_id: String,
        /// A new machine gets a way to the internet without asking: AWS's `mapPublicIpOnLaunch`, or
        /// Azure's `defaultOutboundAccess`. Older snapshots say neither this nor what follows.
        public_by_default: Option<bool>,
        /// Azure only.
        nsg: Option<ResourceId>,
        /// Azure: its NSG applies to the private endpoints in it too.
        filters_endpoints: bool,
        /// AWS: what VPC Block Public Access stops here.
        blocks: Option<PublicBlock>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PublicBlock {
    /// All but what a NAT gateway or an egress-only gateway sends.
    Ingress,
    Bidirectional,
}

impl Subnet {
    /// Whether it was read by a netmend that did not yet read what flows need.
    pub fn is_from_before_flows(&self) -> bool {
        self.public_by_default.is_none()
    }

    /// AWS: by the tags that load balancers and CAPA go by, or else by whether machines get public addresses.
    pub fn is_meant_to_be_public(&self) -> Option<bool> {
        self.is_tagged_public().or(self.public_by_default)
    }

    pub fn is_tagged_public(&self) -> Option<bool> {
        let tag = |key| tag(&self.tags, key);
        match tag("sigs.k8s.io/cluster-api-provider-aws/role") {
            Some("public") => Some(true),
            Some("private") => Some(false),
            _ if tag("kubernetes.io/role/internal-elb").is_some() => Some(false),
            _ => tag("kubernetes.io/role/elb").map(|_| true),
        }
    }

    pub fn has_only_ipv6(&self) -> bool {
        !self.ranges.is_empty() && self.ranges.iter().all(|range| range.addr().is_ipv6())
    }

    pub fn is_reserved(&self) -> bool {
        self.is_called(&RESERVED)
    }

    /// Whether it is a firewall's or a VPN gateway's, which pass on other networks' traffic.
    pub fn is_for_transit(&self) -> bool {
        self.is_called(&["AzureFirewallSubnet", "GatewaySubnet"])
    }

    pub fn has_azure_firewall(&self) -> bool {
        self.is_called(&["AzureFirewallSubnet"])
    }

    /// Whether one of its ranges has all of these addresses.
    pub fn contains(&self, addresses: IpNet) -> bool {
        self.ranges.iter().any(|range| range.contains(&addresses))
    }

    /// Whether a service is in it that can add routes to every subnet of the VNet.
    pub fn spreads_routes(&self) -> bool {
        self.is_called(&["GatewaySubnet", "RouteServerSubnet"]) && self.occupied != Some(false)
    }

    fn is_called(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.id.name().eq_ignore_ascii_case(name))
    }
}

impl Modelled for Subnet {
    fn resource(&self) -> Resource<'_> {
        Resource::new(&self.id, &self.tags, Some(&self.network), None)
    }

    fn edges(&self) -> Vec<Edge> {
        [
            How::Associated.from(&self.id, self.table.as_deref()),
            How::Attached.from(&self.id, self.nat.as_deref()),
            How::Attached.from(&self.id, self.addresses.iter().map(|address| &address.0)),
        ]
        .concat()
    }
}
