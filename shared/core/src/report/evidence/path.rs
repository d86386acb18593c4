//! Where a packet goes, how its journey ends, and what would mend it.

use ipnet::IpNet;

use super::declare::{evidence, phrases};
use super::flow::{Blindness, Crossing, Obstacle};
use super::read::Unknown;
use crate::id::{NatId, NetworkId, ResourceId, SubnetId, TableId};
use crate::report::command::{Resume, SetTag};
use crate::route::{Hop, Route, addresses};
use crate::text::{list, names};

phrases! {
    /// What a path should lead to.
    Aim {
        Pods { cluster: String } => "the pods of cluster {cluster}";
        Nodes { cluster: String, subnet: SubnetId } => "the nodes of cluster {cluster} in subnet {subnet:#}";
        Internet => "the internet";
        Named { name: String } => "{name}";
        Addresses { prefix: IpNet } => "{}", addresses(prefix);
    }
}

phrases! {
    /// One hop of a path.
    Passage {
        Table { subnet: SubnetId, table: TableId, route: Route } =>
            "Subnet {subnet:#} uses {table:#}, which has {route}.";
        System { subnet: SubnetId, prefix: IpNet, next: String } =>
            "Subnet {subnet:#} uses the system route {prefix} via {next}.";
        NoMatch { subnet: SubnetId, table: TableId } =>
            "Subnet {subnet:#} uses {table:#}, in which no route matches.";
        Peering { from: NetworkId, to: NetworkId } => "It comes to the peering from {from:#} to {to:#}.";
        Nat { nat: NatId } => "It comes to NAT gateway {nat:#}.";
        Node { node: Hop, pods: IpNet } => "It arrives at node {node}, which has the pods {pods}.";
        Flow { what: Crossing } => "{what}";
    }
}

phrases! {
    /// How routing delivers a packet.
    Arrival {
        Subnet { subnet: SubnetId } => "It arrives in subnet {subnet:#}.";
        Internet => "It leaves for the internet.";
        Node { node: Hop } => "It arrives at node {node}.";
        /// Only a flow is followed further.
        Hop { hop: Hop } => "It comes to {hop}.";
        Replied => "Each pod route leads to its node, and the replies come back.";
    }
}

phrases! {
    /// What a packet enters that netmend cannot see into.
    Unseen {
        Appliance { hop: Hop } => "It goes to {hop}, an appliance whose own routes netmend cannot see.";
        Gateway { hop: Hop } => "It goes to {hop}, and netmend cannot see beyond that.";
        Learned { network: NetworkId } =>
            "VNet {network:#} may learn routes from a gateway or a Route Server, and netmend cannot \
             see those.";
        Meshed { network: NetworkId } =>
            "VNet {network:#} is in a Virtual Network Manager mesh, which may carry it.";
        Flow { why: Blindness } => "{why}";
        Named { route: Route } =>
            "The table also has {route}, and netmend cannot see which addresses that covers.";
        PrivateNat { nat: NatId } =>
            "NAT gateway {nat:#} shows no public address or no subnet, so netmend cannot follow it.";
        Forwarding { network: NetworkId } =>
            "What was read does not say whether {network:#} accepts forwarded traffic.";
        NodeSubnet { node: Hop } =>
            "What was read does not say which subnet {node} is in, so its replies cannot be followed.";
        NoPodRoutes { cluster: String } =>
            "Cluster {cluster} has no pod routes of this subnet's IP version. If its pods have \
             addresses of the network itself, trace to one of those.";
        Unread { why: Box<Unknown> } => "{}", why.cause();
    }
}

phrases! {
    /// Where a packet is dropped or misdelivered.
    Fault {
        Blackhole { table: TableId, route: Route } =>
            "{table:#} has {route}, and that target is gone or stopped.";
        NoRoute { table: TableId, to: IpNet } => "{table:#} has no route for {}.", addresses(to);
        NoDefault { table: TableId } => "{table:#} has no default route.";
        Dropped { table: TableId, route: Route } => "{table:#} has {route}, which drops the traffic.";
        Unrouted { subnet: SubnetId, to: IpNet } =>
            "Subnet {subnet:#} has no route for {}, and Azure drops such private addresses.",
            addresses(to);
        ToInternet { subnet: SubnetId, to: IpNet } =>
            "Subnet {subnet:#} sends {} to the internet, where it cannot be delivered.", addresses(to);
        Vacant { network: NetworkId, to: IpNet } =>
            "{} stays in {network:#}, where no subnet has it.", addresses(to);
        NotToANode { network: NetworkId, to: IpNet } =>
            "{to} is delivered as an address of {network:#}, and not to its node.";
        WrongNode { table: TableId, route: Route, node: Hop } =>
            "{table:#} has {route}, but those pods are on {node}.";
        NoNextHop { table: TableId, route: Route } =>
            "{table:#} has {route}, and neither this VNet nor a connected peer has that address.";
        PeeringDown { here: NetworkId, there: NetworkId } =>
            "{here:#} and {there:#} are not peered in both directions.";
        NotSynced { here: NetworkId, there: NetworkId, node: Hop } =>
            "The peering of {here:#} with {there:#} does not have the address of node {node}.";
        OtherVersion { subnet: SubnetId, to: IpNet } =>
            "Subnet {subnet:#} has no addresses of the same IP version as {}.", addresses(to);
        NotForwarded { network: NetworkId, remote: NetworkId } =>
            "The peering of {network:#} with {remote:#} does not allow forwarded traffic, so it \
             drops what pods and appliances send.";
        LeftOut { subnet: SubnetId, here: NetworkId, there: NetworkId } =>
            "The peering of {here:#} with {there:#} is for some subnets only, and leaves {subnet:#} out.";
        PeersShunned { table: TableId, there: NetworkId } =>
            "{table:#} turns the routes to peers off, and has none of its own to {there:#}.";
        Flow { why: Obstacle } => "{why}";
        Loop { nat: NatId } => "NAT gateway {nat:#} is routed back to itself.";
    }
}

evidence! {
    /// A path that does not work now.
    Broken {
        Path { aim: Aim, fault: Fault } => match (fault, aim) {
                (Fault::Blackhole { .. }, _) => Blackhole,
                (_, Aim::Internet) => NoEgress,
                (_, Aim::Pods { .. } | Aim::Nodes { .. } | Aim::Addresses { .. } | Aim::Named { .. }) => NoPath,
            },
            "It cannot reach {aim}. {fault}";
        Unreached { from: String, aim: Aim, fault: Fault } => NoPath, "{from} cannot reach {aim}. {fault}";
        NoEndpointRoute { table: TableId, endpoint: ResourceId } => NoEgress,
            "It has no way out, and so gets its images' layers through endpoint {endpoint}. {table} has no route to that.";
        NoTable { cluster: String } => MissingAssociation,
            "It has nodes of kubenet cluster {cluster} and no route table, so their pods cannot reach each \
             other. netmend cannot tell which table the cluster writes to. Associate it with that one.";
        UnroutedBackend { address: IpNet, cluster: String } => NoPath,
            "Its gateway sends to {}, for which the table of cluster {cluster} has no pod route.", addresses(address);
        OthersPods { aim: Aim, rival: String } => PodRangeOverlap,
            "It cannot reach {aim}. Cluster {rival} has the same pod range, and its table sends those addresses there.";
        SameRange { address: IpNet, clusters: Vec<String> } => PodRangeOverlap,
            "Its gateway serves clusters {}, whose pod ranges overlap. One table cannot send {} to both.",
            list(clusters), addresses(address);
        WhosePods { address: IpNet, clusters: Vec<String> } => Ambiguous,
            "It cannot reach its gateway's backend {}. That may be a pod of any of {}, whose pod ranges \
             overlap, and Azure does not record which.", addresses(address), list(clusters);
        /// An audit files it under the change that would mend it.
        NoPodRoutes { aim: Aim, fault: Fault, has_table: bool }
            => if *has_table { MissingRoute } else { MissingAssociation },
            "It cannot reach {aim}. {fault}";
        DeadRoute { table: TableId, route: Route, subnets: Vec<SubnetId> } => Blackhole,
            "{table:#} has {route}, and that target is gone or stopped. {}",
            if subnets.is_empty() {
                "That traffic is dropped.".to_owned()
            } else {
                format!("That traffic from {} is dropped.", names(subnets))
            };
        NoEgress { node: String, table: TableId, main: bool, nats: Vec<NatId> } => NoEgress,
            "{} {node} is in it, and it is on {}{table}, which has no default route for IPv4. No \
             subnet is routed to {}, which netmend therefore keeps.",
            if node.starts_with("eni-") { "Interface" } else { "Node" },
            if *main { "the main table " } else { "" }, names(nats);
        LostGateway { node: String, table: TableId, deleted: Vec<ResourceId>, resume: Resume } => NoEgress,
            "{node} is in it, and it is on {table}, which has no default route for IPv4. netmend \
             tore down {} when the VPC was empty. If it needs no way out, run `{resume}`.",
            names(deleted);
        Unrouted { nodes: super::unrouted::Unrouted } => NoPath, "{nodes}";
    }
}

evidence! {
    /// What a change, or a table that a subnet has, does to its other traffic.
    Harm {
        Breaks { subnet: SubnetId, to: IpNet, fault: Fault, consent: SetTag } => RouteImpact,
            "Subnet {subnet:#} reaches {} now, and would not after this change. {fault} To accept \
             that, set this tag: {consent}", addresses(to);
        WouldTake { subnet: SubnetId, route: Route, peer: NetworkId, consent: SetTag }
            => PodRangeOverlap,
            "The route {route} would take addresses of the peered VNet {peer:#} away from subnet \
             {subnet:#}. Give the cluster another pod range. Or, to accept that, set this tag: {consent}";
        Takes { route: Route, peer: NetworkId, consent: SetTag } => PodRangeOverlap,
            "It reaches the pods, but the route {route} takes addresses of the peered VNet {peer:#} \
             away from it. Give the cluster another pod range. Or, to accept that, set this tag: {consent}";
    }
}

impl From<Unknown> for Unseen {
    fn from(why: Unknown) -> Self {
        Self::Unread { why: Box::new(why) }
    }
}
