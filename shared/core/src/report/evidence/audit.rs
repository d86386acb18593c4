//! What an audit says of clusters, of waste, and of tags worth setting.

use ipnet::IpNet;

use super::declare::{evidence, phrases};
use super::flow::Blindness;
use super::path::{Aim, Fault, Unseen};
use super::read::Unknown;
use super::usage::Sign;
use crate::id::{ResourceId, TableId};
use crate::route::{Route, addresses};
use crate::tags::Key;
use crate::text::list;

phrases! {
    /// The evidence for a cluster's state.
    Life {
        Alive { sign: Sign } => "It is alive, because {sign}.";
        Leaving => "It is being deleted.";
        Scales { group: ResourceId } => "Nothing runs, but Auto Scaling group {group:#} can wake it.";
        Hibernates => "Nothing runs, but Gardener may only have hibernated it.";
        Unsure { sign: Sign } => "It may be alive, because {sign}.";
        Gone => "Nothing of it runs.";
        Earlier { sign: Sign } =>
            "Nothing runs in its VPC. Another VPC has a cluster of that name, in which {sign}.";
        Unproven { life: Box<Life>, why: Unknown } =>
            "{life} That is not enough for a teardown. {}", why.cause();
        Unread { why: Unknown } => "{} It counts as alive.", why.cause();
    }
}

evidence! {
    Waste {
        LeftBehind { cluster: String, owned: bool } => Abandoned,
            "Cluster {cluster} is gone, and {}.",
            if *owned { "left this behind" } else { "this was made for it, though no tag says that it owns this" };
    }
}

evidence! {
    /// Nothing is broken, but a tag would help.
    Advice {
        KeepTables { clusters: String } => NotRequested,
            "Kubenet cluster {clusters} has nodes in this VNet, and netmend can keep its subnets' \
             routes right.";
        OnMainTable { cluster: String } => NotRequested,
            "It is on the main table, and netmend can give it a table of cluster {cluster}.";
        LacksPodRoutes { cluster: String } => NotRequested,
            "It lacks the pod routes of cluster {cluster}, and netmend can copy them in.";
        Blocks { table: TableId, cluster: String, managed: bool } => NotRequested,
            "It has {table:#}, which blocks deleting cluster {cluster} and moving it to Overlay. {}",
            if *managed {
                "netmend detaches the table when it sees either begin, but the first attempt may fail. With \
                 mirror in the policy's enforce list, it can give the subnet a table that blocks nothing."
            } else {
                "netmend does not manage this subnet, so detach it first."
            };
    }
}

phrases! {
    /// Something that may be broken or wasted.
    Doubt {
        Path { from: String, aim: Aim, why: Unseen } => "{from} may not reach {aim}. {why}";
        WhichTable { cluster: String } => "netmend cannot tell which table cluster {cluster} writes its pod routes to.";
        Backend { gateway: ResourceId } =>
            "Gateway {gateway:#} has a backend whose address netmend does not know, such as a host name.";
        Targets { balancer: String } =>
            "Load balancer {balancer} has a listener none of whose targets is running in this VPC.";
        Older { why: Blindness } => "{why}";
        MayBePrivate { fault: Fault } =>
            "Its nodes have no way out, and no endpoints for their images. They may be private on purpose. {fault}";
        WhosePods { address: IpNet, clusters: Vec<String> } =>
            "Its gateway's backend {} may be a pod of any of {}, whose pod ranges overlap, and Azure does \
             not record which. Name the right one in the VNet's tag {}.", addresses(address), list(clusters), Key::Clusters;
        DeadMachine { table: TableId, route: Route } =>
            "{table:#} has {route}, and that machine is gone or stopped. If it was a node, no \
             traffic is lost.";
        Cluster { name: String, why: Unknown } => "Cluster {name} may be gone. {}", why.cause();
        Unread { why: Unknown } => "{}", why.cause();
    }
}
