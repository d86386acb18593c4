//! AWS subnets that ask for a cluster's table or for a named one.

use super::declare::{evidence, phrases};
use super::impact::Loss;
use crate::id::{SubnetId, TableId};
use crate::report::command::{Resume, SetTag};
use crate::tags::Key;
use crate::text::{list, name_suggestion};

evidence! {
    Associate {
        OnItsTable { table: TableId, cluster: String } => Converged,
            "It is on {table}, a table of cluster {cluster}.";
        OnItsMainTable { table: TableId, cluster: String } => Converged,
            "It is on the main table {table}, which is cluster {cluster}'s.";
        OnAMirror { table: TableId, cluster: String } => Converged,
            "It is on {table}, which has copies of the pod routes of cluster {cluster}.";
        Lacks { table: TableId, cluster: String, zone: String } => MissingAssociation,
            "It lacks the routes of {table}{}.",
            if table.as_str().eq_ignore_ascii_case(cluster) { String::new() } else { format!(", the table of cluster {cluster} for {zone}") };
        BlocksDeletion { table: TableId } => ClusterLeaving,
            "Somebody tried to delete {table}, and netmend's association was in the way. The subnet \
             goes back to the main table.";
        BeingDeleted { cluster: String, resume: Resume } => NoRoutesNeeded,
            "Cluster {cluster} is being deleted. If it is not, run `{resume}`.";
        OnAnothers { table: TableId, consent: SetTag } => ForeignTable,
            "It is on {table}, which netmend will not replace. To have the pod routes copied into \
             that table, tag it: {consent}";
        WouldLose { table: String, losses: Vec<Loss>, consent: SetTag } => RouteImpact,
            "On {table} it would {}. To accept that, set this tag: {consent}", list(losses);
        NoSingleTable { cluster: String, several: bool, public: bool, zone: String, tables: Vec<TableId> }
            => Ambiguous,
            "Cluster {cluster} has {} {} table for {zone}: {}. Choose one by giving its id in a {} \
             tag instead.",
            if *several { "more than one" } else { "no" },
            if *public { "public" } else { "private" },
            list(tables), Key::RouteTable;
        /// `known` has the clusters that do have tables here.
        NoSuchCluster { key: Key, cluster: String, known: Vec<String> }
            => if known.iter().any(|name| name.eq_ignore_ascii_case(cluster)) { BadTag } else { NoRoutesNeeded },
            "Tag {key} names cluster {cluster:?}, and no table in this VPC has its tag yet.{}",
            hint(cluster, known);
        UntaggedTables { key: Key, cluster: String, tables: Vec<TableId> } => Ambiguous,
            "Tag {key} names cluster {cluster:?}, and no table in this VPC has its tag. Its table \
             may be {}, but netmend does not guess. Put the table's id in {key}, or tag the table \
             kubernetes.io/cluster/{cluster}=shared.", list(tables);
        StackUnfinished { stack: String } => OwnerWouldRevert,
            "CloudFormation stack {stack} made it and may be about to give it a table, which would \
             fail if netmend had been first. If the stack's template gives it none, associate it \
             once yourself.";
        AzureWord { word: String } => BadTag,
            "{word} is for Azure. On AWS, {} takes a cluster's name.", Key::Associate;
        Borrowed => NotOwned,
            "Another account owns this VPC, and only it can change routing. Run netmend there.";
        SeveralNamed => SeveralClusters,
            "Tag netmend-associate names several clusters, and a subnet takes one table. Name one, \
             or tag the subnet's table netmend-mirror with them all.";
        BothTags => Ambiguous, "It has both netmend-associate and netmend-route-table. Remove one.";
    }
}

fn hint(cluster: &str, known: &[String]) -> String {
    let likely = name_suggestion(cluster, known.iter().map(String::as_str));
    if likely.is_empty() {
        " If the cluster does not tag its tables, give a table's id in place of its name."
            .to_owned()
    } else {
        likely
    }
}

const OWN_VPC: &str =
    "In a VPC that you create yourself and give to the cluster by id, nothing reverts it.";

evidence! {
    /// Subnets that share the table named in their `netmend-route-table` tag.
    Shared {
        OnIt { name: String, table: TableId } => Converged, "It is on {name} ({table}).";
        Elsewhere { name: String, table: TableId } => Ungrouped,
            "It asks for table {name} and is on {table}.";
        NeedsLabel { name: String } => Ungrouped,
            "The tool that owns its table would undo a new Name tag, so the name {name} goes in a \
             netmend-route-table tag.";
        NoSuchId { name: String } => BadTag,
            "Tag {} names {name}, which is not in this VPC.", Key::RouteTable;
        SameName { name: String, tables: Vec<TableId> } => Ambiguous,
            "Several tables are named {name} ({}). Rename all but one, or give an id in the tag.",
            list(tables);
        OtherLabel { table: TableId, label: String } => Ambiguous,
            "Its table {table} already carries the name {label}.";
        JustCreated { table: TableId } => Busy,
            "netmend has just created {table}, and AWS does not list it yet.";
        RoutedDifferently {
            name: String, winner: SubnetId, loser: SubnetId, losses: Vec<Loss>, consent: SetTag,
        } => RouteImpact,
            "The subnets that name {name} are routed differently: with the routes of {winner}, \
             {loser} would {}. To accept that, set this tag: {consent}", list(losses);
        CannotCarryOver { name: String, losses: Vec<Loss> } => RouteImpact,
            "On a new table {name} it would {}, which netmend cannot carry over. Create that table \
             yourself, or name an existing one.", list(losses);
        Kept { keeper: Keeper, table: TableId } => OwnerWouldRevert,
            "{keeper} would put its subnets back on {table} at its next update. {OWN_VPC}";
        CapaUnfinished { subnet: SubnetId } => Busy,
            "CAPA has not given {subnet} its route table yet.";
        CapaWouldLeak { table: TableId } => OwnerWouldRevert,
            "CAPA manages this VPC, and leaks a table on every retry while a subnet is on one \
             without its tag, such as {table}. {OWN_VPC}";
        CapaHasNoTable => OwnerWouldRevert,
            "CAPA manages this VPC, and none of these subnets is on a table of its that could be \
             kept. {OWN_VPC}";
        CapaMixedRoles => OwnerWouldRevert,
            "CAPA would rewrite the default route of a table that public and private subnets \
             share. {OWN_VPC}";
        CapaMixedZones { zones: Vec<String> } => OwnerWouldRevert,
            "CAPA would flip the default route of a shared private table between the NAT gateways \
             of {} on every reconcile, dropping connections. {OWN_VPC}", list(zones);
    }
}

phrases! {
    /// A tool that would put its subnets back on their table.
    Keeper {
        Stack { name: String } => "CloudFormation stack {name}";
        Kops => "kOps";
    }
}
