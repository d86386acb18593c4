//! Azure subnets that need a cluster's routes.

use ipnet::IpNet;

use super::declare::{evidence, phrases};
use super::impact::Loss;
use crate::id::{NetworkId, SubnetId, TableId};
use crate::model::State;
use crate::report::command::SetTag;
use crate::route::Route;
use crate::tags::Key;
use crate::text::{count, list, name_suggestion, names};

evidence! {
    /// Node subnets, and what they have in common with siblings.
    Subnets {
        HasItsTable { table: TableId, cluster: String } => Converged,
            "It has the route table of cluster {cluster}, {table:#}.";
        NodesGetLastTable { cluster: String, table: TableId } => MissingAssociation,
            "A node subnet of cluster {cluster} has no route table. It gets back table \
             {table:#}, which it had before.";
        NodesGetItsTable { cluster: String, table: TableId } => MissingAssociation,
            "A node subnet of cluster {cluster} has no route table. It gets table {table:#}, \
             where the cluster writes its pod routes.";
        NodesLeftOut { cluster: String } => NotRequested,
            "Its nodes are cluster {cluster}'s, which netmend-clusters leaves out.";
        NodesNeedNothing { why: Vec<NeedsNothing> } => NoRoutesNeeded,
            "{}, so its node subnet is left as it is.", list(why);
        NodesOfSeveral { clusters: Vec<String> } => SeveralClusters,
            "Several clusters have nodes here ({}), and a subnet takes one table. It is left as it \
             is. Give each cluster a node subnet of its own.", list(clusters);
        LeftDetached { cluster: String } => NoRoutesNeeded,
            "Somebody removed its table. Cluster {cluster} has no machines left and its node \
             subnets are empty, so they are probably deleting it, and the table is not put back.";
        HasAnothers { table: TableId, clusters: String, consent: SetTag } => ForeignTable,
            "It has table {table:#}, which netmend will not replace. To have the pod routes copied \
             into that table, add {clusters} to its {} tag: {consent}", Key::Mirror;
        ClusterChanging { cluster: String } => Busy,
            "Cluster {cluster} is changing and has no route table at present.";
        NoKnownTable { cluster: String } => Ambiguous,
            "Cluster {cluster} has no table of its own, and netmend has seen no single one on its \
             node subnet. Attach the right one there once; netmend keeps it from then on.";
        SeveralOwnTables { cluster: String, tables: Vec<TableId> } => Ambiguous,
            "Cluster {cluster} has several tables ({}). Attach the right one to its node subnet \
             once; netmend keeps it from then on.", names(tables);
        SeveralBroughtTables { cluster: String, tables: Vec<TableId> } => Ambiguous,
            "Cluster {cluster} may be writing to any of {}, and netmend cannot tell which. Remove \
             the pod routes from those that it does not write to.", names(tables);
        Reserved { subnet: SubnetId } => ReservedSubnet,
            "{subnet:#} belongs to an Azure service with routing rules of its own. Take it out of \
             {}. A table on a firewall's or a VPN gateway's subnet can get pod routes by a {} tag.",
            Key::Associate, Key::Mirror;
        VnetBusy { vnet: NetworkId, state: State } => Busy,
            "VNet {vnet:#} is {state}. netmend writes only once it has succeeded.";
        NoSuchSubnet { word: String, choices: Vec<String> } => BadTag,
            "Tag {} names {word:?}, but there is no such subnet.{}",
            Key::Associate, name_suggestion(word, choices.iter().map(String::as_str));
        NoneYet => NoRoutesNeeded,
            "No requested subnet has nodes or an Application Gateway in it yet.";
    }
}

evidence! {
    /// A subnet without nodes that must reach pods.
    Sibling {
        Lacks { cluster: String, table: TableId, routes: usize } => MissingAssociation,
            "It cannot reach the pods of cluster {cluster} without table {table:#}, which has {}.",
            count(*routes, "pod route");
        /// `lets_go` says that the mirror replaces a table which the cluster needs to delete.
        GetsMirror { why: Unshareable, routes: usize, lets_go: bool, losses: Vec<Loss> }
            => if *lets_go { ClusterLeaving } else { MissingAssociation },
            "{why}, so it gets a table of netmend's own with {} and nothing else.{}",
            count(*routes, "pod route"),
            match &losses[..] {
                [] => String::new(),
                losses => format!(" As {} allows, it will {}.", Key::AllowRouteChange, list(losses)),
            };
        NeedsMirror { why: Unshareable, routes: usize } => why.reason(),
            "{why}. With \"mirror\" in the policy's enforce list, netmend would give this subnet a \
             table of its own with {} and nothing else.", count(*routes, "pod route");
        MirrorNameTaken { why: Unshareable, mirror: TableId } => ForeignTable,
            "{why}, and somebody else's table has the name {mirror:#}. Rename or delete that.";
        MirrorWouldLose { why: Unshareable, losses: Vec<Loss>, consent: SetTag } => RouteImpact,
            "{why}, but on a table of netmend's own it would {}. To accept that, set this tag: {consent}", list(losses);
        NeedsItsOwn { why: Unshareable, losses: Vec<Loss> } => RouteImpact,
            "{why}, but on a table of netmend's own it would {}. Make a table with all the routes \
             that it has now, tag that {} with the clusters' names, and move the subnet to it.",
            list(losses), Key::Mirror;
        LetsGo { why: NeedsNothing } => ClusterLeaving,
            "{why}, so netmend takes its table off this subnet. Azure cannot delete a table that a \
             subnet still has.";
        MirrorDone { why: Vec<NeedsNothing>, mirror: TableId } => ClusterLeaving,
            "{}, so netmend empties and detaches its own table {mirror:#}.", list(why);
        HasAClustersTable { table: TableId, owner: String, needed: Vec<String> } => ForeignTable,
            "It has {table:#}, the table of cluster {owner}, which netmend did not attach and may \
             not write to. Detach it, and netmend gives the subnet the routes of {}.", list(needed);
        NothingNeeded { why: Vec<NeedsNothing> } => NoRoutesNeeded, "{}.", list(why);
        NoClusterHere => NoRoutesNeeded,
            "No cluster has nodes in this VNet yet. One in a peered VNet must be named in \
             netmend-clusters.";
        /// `known` has the clusters that were found and that the tag leaves out.
        NoSuchCluster { named: Vec<String>, known: Vec<String> } => NoRoutesNeeded,
            "No cluster named {} was found in the policy's subscriptions.{}",
            list(named), hints(named, known);
        UntaggedTables { tables: Vec<TableId> } => Ambiguous,
            "{} has pod routes and no cluster's tag, so netmend cannot tell whose it is. If it is \
             the table of a cluster to serve, put its name in the VNet's {} tag.",
            names(tables), Key::Clusters;
        HomeNotFound { cluster: String } => NoPath,
            "The VNet of cluster {cluster}'s nodes was not found.";
        NotPeered { cluster: String, home: NetworkId, here: NetworkId } => NoPath,
            "The nodes of cluster {cluster} are in {home:#}. Routes to them work only once that \
             and {here:#} are peered in both directions.";
        OverlapsVnet { cluster: String, range: IpNet } => PodRangeOverlap,
            "The pod range {range} of cluster {cluster} overlaps this VNet's own addresses.";
        OverlapsRival { cluster: String, range: IpNet, rival: String } => PodRangeOverlap,
            "The pod range {range} of cluster {cluster} overlaps that of {rival}, so {cluster} is \
             not served. Give it another range, or name the one to serve in netmend-clusters.";
        SharesNodeSubnet { cluster: String, rival: String, subnet: SubnetId } => SeveralClusters,
            "Clusters {cluster} and {rival} both have nodes in {subnet:#}, so {cluster} is not \
             served. Give each a node subnet of its own.";
    }
}

fn hints(named: &[String], known: &[String]) -> String {
    named.iter().map(|name| name_suggestion(name, known.iter().map(String::as_str))).collect()
}

evidence! {
    /// Why a sibling cannot simply have the cluster's table. The reason applies where the policy
    /// allows no mirror.
    Unshareable {
        Several { clusters: Vec<String> } => SeveralClusters,
            "It needs the routes of several clusters ({}) and can have only one table", list(clusters);
        Elsewhere { table: TableId } => CrossScope, "Table {table:#} is in another subscription or region";
        Doomed { why: NeedsNothing, table: TableId } => RouteImpact,
            "{why}, which deletes {table:#} and is blocked while this subnet has it";
        OtherRoutes { table: TableId, routes: Vec<Route> } => RouteImpact,
            "Table {table:#} would also route {}", list(routes);
        Preferred => RouteImpact, "Its VNet is tagged {}=mirror", Key::Prefer;
        LockedDown { cluster: String } => RouteImpact,
            "The node resource group of cluster {cluster} is locked down";
        BgpOff { table: TableId } => RouteImpact, "Table {table:#} would turn BGP route propagation off";
        PeeringOff { table: TableId } => RouteImpact, "Table {table:#} would take away the routes to peered VNets";
    }
}

phrases! {
    /// Why a cluster's table is not needed.
    NeedsNothing {
        Leaving { cluster: String } => "Cluster {cluster} is being deleted";
        Gone { cluster: String } => "Cluster {cluster} is gone";
        Migrating { cluster: String } => "Cluster {cluster} is moving to Overlay";
        NotRouted { cluster: String } => "Cluster {cluster} does not route its pods by table";
    }
}
