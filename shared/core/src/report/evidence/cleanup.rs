//! Why something is deleted, and why it is kept.

use std::net::IpAddr;

use jiff::Timestamp;

use super::declare::{evidence, phrases};
use crate::id::{NetworkId, ResourceId};
use crate::model::State;
use crate::owner::Tool;
use crate::report::command::{Command, Resume, SetTag};
use crate::route::Route;
use crate::text::{list, names};

evidence! {
    Cleanup {
        /// `since` is empty where there is no grace period.
        Due { idle: Idle, owning: Owning, since: Option<Timestamp> } => Unused,
            "{idle}, and {owning}.{}",
            since.map(|since| format!(" It has been unused since {since:.0}.")).unwrap_or_default();
        Waiting { idle: Idle, owning: Owning, due: Timestamp } => GracePeriod,
            "{idle}, and {owning}. netmend deletes it after {due:.0} if it stays unused until then.";
        NotAsked { cluster: String, monthly_usd: Option<f64>, consent: SetTag } => NotRequested,
            "It is cluster {cluster}'s and looks unused{}. To have netmend delete it, tag it: {consent}",
            monthly_usd.map(|usd| format!(", at ${usd:.2} a month")).unwrap_or_default();
        /// All that an audit asks of cleanup.
        IdleNow { idle: Idle } => Unused, "{idle}.";
        Used { by: Use } => InUse, "{by}.";
        Changing { state: State } => Busy, "It is {state}.";
        MadeAgain { cluster: String, advice: OptOut, resume: Resume, hold: Command } => RecreatedByOwner,
            "netmend deleted this once, and cluster {cluster} has made it again. {advice} Then run \
             `{resume}`. To keep it instead, run `{hold}`.";
        Borrowed => NotOwned, "Another account owns its VPC.";
        OnlyShared { key: String, cluster: String } => NotOwned,
            "Its tag {key} says that cluster {cluster} shares it and does not own it.";
        NotAdopted { rule: String, why: super::Lapse } => NotOwned,
            "No cluster's tag says that it owns this, and rule {rule:?} cannot adopt it now. {why}";
        Ownerless => NotOwned,
            "No cluster's tag says that it owns this. netmend deletes only what a cluster owns, even \
             with a netmend-cleanup tag, so deleting it is left to you.";
    }
}

phrases! {
    /// What uses a resource.
    Use {
        AttachedTo { users: Vec<ResourceId> } => "It is attached to {}", names(users);
        AssociatedWith { users: Vec<ResourceId> } => "It is associated with {}", names(users);
        BelongsTo { users: Vec<ResourceId> } => "It belongs to {}", names(users);
        RoutedTo { tables: Vec<ResourceId> } => "It is the target of a route in {}", names(tables);
        WayOut { subnets: Vec<ResourceId> } =>
            "Nodes in {} have no way out, and may need a route to it", names(subnets);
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
        InVpc { interface: ResourceId } => "{interface} is in use in its VPC";
    }
}

phrases! {
    /// How to make a cluster's tool stop wanting a resource.
    OptOut {
        Capa => "With CAPA, give the cluster a VPC of your own by id, or remove that subnet from \
                 its spec.";
        CapzZone => "With CAPZ 1.21 or later, set networkSpec.privateDNSZone to None.";
        CapzGateway => "With CAPZ, set the subnet's id, which stops the default NAT gateway.";
        CapzTable => "With CAPZ, name the existing table in the subnet's routeTable.";
        Gardener => "With Gardener, change the networks in the shoot's infrastructureConfig, if \
                     it can do without this.";
        Kops => "With kOps, set egress on the subnet in the cluster's spec, or remove that subnet.";
        Eksctl => "With eksctl, the cluster's CloudFormation stack declares it. Take it out of the \
                   stack.";
        General => "Take it out of the configuration of the tool that manages the cluster.";
    }
}
