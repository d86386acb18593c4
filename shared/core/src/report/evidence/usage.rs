//! What shows that a resource is used, that it is not, and whose it is.

use std::net::IpAddr;

use jiff::Timestamp;

use super::declare::phrases;
use crate::id::{NetworkId, ResourceId};
use crate::owner::Tool;
use crate::route::Route;
use crate::text::{list, names};

phrases! {
    /// What uses a resource.
    Use {
        AttachedTo { users: Vec<ResourceId> } => "It is attached to {}", names(users);
        AssociatedWith { users: Vec<ResourceId> } => "It is associated with {}", names(users);
        BelongsTo { users: Vec<ResourceId> } => "It belongs to {}", names(users);
        RoutedTo { tables: Vec<ResourceId> } => "It is the target of a route in {}", names(tables);
        WayOut { subnets: Vec<ResourceId> } =>
            "Nodes in {} have no way out, and may need a route to it", names(subnets);
        Traffic { gateway: ResourceId, last: Timestamp } =>
            "NAT gateway {gateway:#} carried traffic from inside until {last:.0} at least";
        InProfile { profiles: Vec<ResourceId> } => "Route 53 Profile {} has it", names(profiles);
        WantedBy { user: ResourceId } => "The tags of {user:#} ask for it";
        NamedBy { clusters: Vec<ResourceId> } => "The definition of cluster {} names it", names(clusters);
        ManagedBy { service: String } => "{service} manages it";
        ManagedGroup { manager: ResourceId } =>
            "Its resource group is managed by {manager:#}, and is left to that";
        MainTable => "It is the VPC's main table";
        Ownerless { by: Box<Use> } => "{by}, and no cluster owns it";
        RegionalNat { gateways: Vec<ResourceId> } =>
            "It comes with regional NAT gateway {}", names(gateways);
        AddedRoutes { routes: Vec<Route> } => "Somebody else has added {}", list(routes);
        PodRoutes { cluster: String, sign: Sign } =>
            "It may hold pod routes of cluster {cluster}, which is alive: {sign}";
        LastDiscoverable { cluster: String, sign: Sign } =>
            "It is the last table with the tag of cluster {cluster}, whose cloud controller needs one \
             to start. The cluster is alive: {sign}";
        PublicZone => "It is a public zone, which netmend never deletes";
        Records { records: Vec<String> } => "It has records: {}", list(records);
        RecordCount { count: usize } => "It has {count} record sets, and an empty zone has only its SOA and NS";
        ForeignRecords { cluster: String, records: Vec<String> } =>
            "It has records that are not cluster {cluster}'s: {}", list(records);
        ForeignLinks { networks: Vec<ResourceId> } =>
            "Somebody else has linked it to {}", names(networks);
        LinkedAndAlive { cluster: String, sign: Sign } =>
            "It is linked, and cluster {cluster} is alive ({sign}) and may find its API server \
             through it. If you know that it does not, add linked-dns to netmend-cleanup";
        LinkedVnetMissing =>
            "The tags allow linked-dns, but a linked VNet was not found, so its DNS servers cannot be checked";
        AzureDns { vnet: NetworkId } =>
            "The tags allow linked-dns, but {vnet:#} uses Azure's DNS, which answers from this zone";
        Forwarder { vnet: NetworkId, server: IpAddr } =>
            "The tags allow linked-dns, but {vnet:#} uses DNS server {server}, which is inside a linked VNet \
             and may forward to this zone";
        Resolver { vnet: NetworkId, subnet: ResourceId } =>
            "The tags allow linked-dns, but subnet {subnet:#} of {vnet:#} is delegated to a DNS Private \
             Resolver, through which other networks may resolve this zone";
    }
}

phrases! {
    /// What shows that a resource is unused.
    Idle {
        NoRoute => "No route targets it";
        NoSubnet => "No subnet uses it";
        NoAssociation => "Nothing is associated with it";
        Unattached { name: Option<String> } => "{} is attached to nothing", name.as_deref().unwrap_or("It");
        OnlyDefaultRecords { zone: String } => "{zone} has only its SOA and NS records";
        NoLinks => "No VNet is linked to it";
        ClusterGone => "Its cluster is gone";
        Unresolvable => "Every linked VNet uses DNS servers outside them all, so none can resolve it";
    }
}

phrases! {
    /// What makes a resource netmend's to delete.
    Owning {
        Netmend => "netmend made it";
        Tag { tool: Tool, cluster: String } => "{tool} cluster {cluster} owns it";
        Adopted { cluster: String, rule: String } => "rule {rule:?} adopts it for cluster {cluster}, which is gone";
        NodeGroup { cluster: String } => "its AKS cluster {cluster} is gone";
    }
}

phrases! {
    /// What shows that a cluster may still need its resources.
    Sign {
        Exists { id: ResourceId } => "{id:#} exists";
        Balancer { id: ResourceId } => "{id:#} exists";
        InEks { name: String } => "EKS lists cluster {name}";
        InVpc { interface: ResourceId } => "{interface} is in use in its VPC";
        Participant { interface: ResourceId, account: String } =>
            "account {account} has interface {interface} in its VPC";
        PrivateService { endpoint: ResourceId } =>
            "endpoint {endpoint} in its VPC leads to a private service, as to a hosted control plane";
        ScaleSet { id: ResourceId } => "scale set {id:#} is set up to run in its VNet";
    }
}
