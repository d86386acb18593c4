//! What a flow meets besides routes: filters, gateways, load balancers and the machines at its ends.

use ipnet::IpNet;

use super::declare::phrases;
use crate::id::{NatId, NetworkId, ResourceId, SubnetId};
use crate::ports::Ports;
use crate::route::{Destination, addresses};
use crate::text::names;

phrases! {
    /// A filter. Each starts a sentence.
    Sieve {
        Groups { ids: Vec<ResourceId>, on: ResourceId } =>
            "Security group{} {} of {on}", if ids.len() == 1 { "" } else { "s" }, names(ids);
        Acl { id: ResourceId, on: SubnetId } => "Network ACL {id} of {on}";
        SubnetNsg { id: ResourceId, on: SubnetId } => "NSG {id:#} of subnet {on:#}";
        NicNsg { id: ResourceId, on: ResourceId } => "NSG {id:#} of NIC {on:#}";
        Admin { on: NetworkId } => "The security admin rules of {on:#}";
    }
}

fn way(inbound: bool) -> &'static str {
    if inbound { "inbound" } else { "outbound" }
}

/// A public address that is not known is written as the whole internet.
fn who(prefix: &IpNet) -> String {
    let is_any =
        prefix.prefix_len() == 0 || *prefix == crate::route::stand_in(prefix.addr().is_ipv6());
    if is_any { "the internet".to_owned() } else { addresses(prefix) }
}

phrases! {
    /// One hop of a flow.
    Crossing {
        Allowed { by: Sieve, inbound: bool, ports: Ports } => "{by}: {} rules allow {ports}.", way(*inbound);
        Within { subnet: SubnetId } => "It stays within subnet {subnet:#}.";
        Peered { peering: ResourceId, to: NetworkId } => "It crosses {peering} to {to}.";
        Transit { gateway: ResourceId, table: ResourceId, to: Destination, attachment: ResourceId, leads_to: ResourceId } =>
            "Transit gateway {gateway} uses {table}, which sends {to} by {attachment} to {leads_to}.";
        Public { source: IpNet } => "It leaves for the internet{}.",
            if source.prefix_len() == 0 { String::new() } else { format!(" as {}", addresses(source)) };
        Appliance { name: String } => "It passes through {name}.";
        Translated { name: String } => "{name} may send it on from an address of its own.";
        Balanced { name: String, target: IpNet, port: u16, healthy: bool } =>
            "Load balancer {name} sends it to port {port} of {}.{}", addresses(target),
            if *healthy { "" } else { " No target is healthy, so it uses them all." };
        Arrives { at: String } => "It arrives at {at}.";
    }
}

phrases! {
    /// Why netmend cannot tell whether a flow gets through.
    Blindness {
        Older { id: ResourceId } => "What was read says too little of {id:#}, as a snapshot from an older netmend does.";
        Rule { of: Sieve, rule: String, names: String } =>
            "{of}: {rule} names {names}, and netmend cannot tell whether that covers this flow.";
        ClientPorts { acl: ResourceId, allowed: Ports } =>
            "Network ACL {acl} lets replies through only to {allowed}, so the flow works only if the \
             client picks one of those as its own port.";
        Firewall { name: String } => "It passes through {name}, whose own rules netmend cannot see.";
        OneSided { name: String, by_reply: bool } =>
            "The two directions differ: only the {} through {name}. That works only if it keeps no \
             state{}.",
            if *by_reply { "replies pass" } else { "requests pass" },
            if *by_reply { "" } else { ", or sends them on from its own address" };
        Either { gateway: ResourceId, network: NetworkId } =>
            "Transit gateway {gateway} may enter {network} in any of several zones, and the flow gets \
             through in only some.";
        Resolver { to: IpNet } => "{} is one of the cloud's own services, which netmend does not follow.", addresses(to);
        Participant { network: NetworkId } =>
            "Another account owns {network}, and only that account sees every interface in it.";
        Backend { name: String, target: String } => "Load balancer {name} sends it to {target}, which netmend does not follow.";
        Indirect { name: String, to: IpNet } =>
            "Load balancer {name} is set to keep the client's address. AWS does not support that for {}, \
             which is behind a gateway or an appliance.", addresses(to);
        Unhealthy { name: String } =>
            "No target of load balancer {name} is healthy, though its health checks get through.";
        Ping { through: String } => "{through} may carry only TCP and UDP.";
        Mail => "The cloud blocks TCP 25 to the internet, unless it has made an exception for your account.";
        Overlay { cluster: String } =>
            "Those are pods of cluster {cluster}, which Azure reaches through Overlay and not by routes.";
        InternalPool { nic: ResourceId } =>
            "NIC {nic:#} is behind a load balancer that gives it no way out, which may take away its default one.";
        Ipv6Out { subnet: SubnetId } =>
            "netmend does not know whether the way out of subnet {subnet:#} has an IPv6 address.";
        Frontend { address: ResourceId } =>
            "That is the public address {address:#}, and netmend follows only one that is on an interface.";
    }
}

phrases! {
    /// What stops a flow, other than the routes of a subnet.
    Obstacle {
        Denied { by: Sieve, rule: Option<String>, inbound: bool, ports: Ports, from: IpNet, to: IpNet, note: String } =>
            "{by}: {} {ports} from {} to {}.{note}",
            match rule {
                Some(rule) => format!("{} {rule} denies", way(*inbound)),
                None => format!("no {} rule allows", way(*inbound)),
            }, who(from), who(to);
        NoInterface { subnet: SubnetId, to: IpNet } =>
            "No interface in {subnet} has {}, and no pod route leads there.", addresses(to);
        Stopped { name: String } => "{name} is stopped.";
        Detached { id: ResourceId } => "{id:#} is attached to nothing.";
        NoNode { node: String, pods: IpNet } => "The route for {} leads to {node}, which no node has.", addresses(pods);
        Blocked { subnet: SubnetId } => "VPC Block Public Access keeps {subnet} from the internet.";
        Mute { name: String, ports: Ports } => "{name} does not answer {ports} on its own address.";
        OnlyAnswers { name: String } => "{name} is a private endpoint, which opens no connections.";
        Elsewhere { to: IpNet, subnet: SubnetId, meant: SubnetId } =>
            "{} is delivered in {subnet:#}, and not in {meant:#}, where that address is meant.", addresses(to);
        NoPublicAddress { sender: String } => "{sender} has no public address, which an internet gateway needs.";
        BareGateway { nat: NatId } => "NAT gateway {nat:#} has no public address, which the internet needs.";
        NoWayOut { subnet: SubnetId } =>
            "Subnet {subnet:#} is private, and has no NAT gateway. The sender has no public address and no outbound rule.";
        OutboundType { cluster: String, kind: String, subnet: SubnetId } =>
            "Cluster {cluster} has the outbound type {kind}, so no load balancer gives its nodes a way \
             out. Subnet {subnet:#} has no NAT gateway and no route to a firewall.";
        Unguarded { nic: ResourceId } =>
            "Neither NIC {nic:#} nor its subnet has an NSG, so its public address lets nothing in.";
        SourceCheck { machine: String, interface: ResourceId } =>
            "The source and destination check of {machine} is on, so {interface} drops what is not for its own addresses.";
        NoForwarding { nic: ResourceId } =>
            "IP forwarding is off on NIC {nic:#}, so it drops what is not for its own addresses.";
        Unsupported { through: String, ports: Ports } => "{through} does not carry {ports}.";
        RepliesOnly { name: String } =>
            "Only the replies pass through {name}, which drops those of a connection that it has not seen.";
        Astray { client: IpNet } => "The replies to {} do not go back the way that leads to it.", addresses(client);
        Inactive { hop: String, network: NetworkId } => "{hop} is not an active connection of {network}.";
        NotInPeer { peering: ResourceId, network: NetworkId, to: IpNet } =>
            "{peering} leads only to the addresses of {network}, and {} is not one.", who(to);
        Foreign { hop: String, network: NetworkId, source: IpNet } =>
            "{hop} carries only what comes from the addresses of {network}, and {} is not one.", who(source);
        Zone { attachment: ResourceId, zone: String } =>
            "Attachment {attachment} has no subnet in {zone}, so nothing there reaches its transit gateway.";
        NoTransitTable { attachment: ResourceId } => "Attachment {attachment} is associated with no route table.";
        NoTransitRoute { table: ResourceId, to: IpNet } => "{table} has no route for {}.", who(to);
        TransitBlackhole { table: ResourceId, to: Destination } => "{table} has a blackhole for {to}.";
        Circle { at: String } => "It is routed in a circle, back to {at}.";
        NoListener { name: String, ports: Ports } => "Load balancer {name} has no listener for {ports}.";
        NoTarget { name: String, port: u16, zone: String } =>
            "The listener of load balancer {name} on port {port} has no target that it can use from {zone}.";
        Hairpin { name: String, client: IpNet } =>
            "Load balancer {name} keeps the client's address, and can send the flow back to {} itself.", addresses(client);
    }
}
