//! Whether the flows that a cluster needs still work. The oracle walks one packet at a time over the
//! embedded cloud's records, by the clouds' documentation, and calls none of netmend's logic.

mod aws;
mod azure;
mod packet;

use std::net::IpAddr;

use ipnet::IpNet;
use netmend_core::id::ResourceId;
use netmend_core::model::{Backend, Service};
use netmend_core::route::{Destination, Hop};
use netmend_embedded::Estate;

use packet::{Fate, Host, INTERNET, hosts, telling_ports};

#[derive(Debug, PartialEq)]
pub enum Truth {
    Sound,
    Broke {
        flow: String,
        /// Why netmend may call every flow that broke `unknown`, if it may.
        hidden: Option<&'static str>,
    },
}

struct Flow {
    from: Host,
    to: IpAddr,
    /// With none, any TCP port will do.
    port: Option<u16>,
    is_way_out: bool,
}

/// They are worked out once, from the healthy estate, so that no break can take a need away.
pub struct Needs {
    nodes: Vec<Host>,
    pods: Vec<(Host, IpNet)>,
    flows: Vec<Flow>,
}

impl Needs {
    /// `stated` has `nodes`, their interfaces; `way_out`, which lists `internet`, endpoints and
    /// prefix lists; and, if the cluster routes pods, `pods`, the prefix of each node.
    pub fn new(stated: &toml::Value, estate: &Estate) -> Self {
        let words = |key| stated[key].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        let host = |name: &str| Host::of(estate, &estate.find(name).unwrap());
        let pods = stated.get("pods").into_iter().flat_map(|it| it.as_table().unwrap());
        let pods = pods.map(|(node, it)| (host(node), it.as_str().unwrap().parse().unwrap()));
        let (nodes, pods) = (Vec::from_iter(words("nodes").map(host)), Vec::from_iter(pods));
        let outside = Vec::from_iter(words("way_out").flat_map(|it| addresses_of(estate, it)));
        let planes = estate.interfaces.values().filter(|it| it.control_plane_of.is_some());
        let planes = Vec::from_iter(planes.map(|it| Host::of(estate, &it.id)));
        let mut flows =
            [to_backends(estate), to_targets(estate)].into_iter().flatten().collect::<Vec<_>>();
        for node in &nodes {
            let way_out =
                |to: &IpAddr| Flow { is_way_out: true, ..Flow::new(node, *to, Some(443)) };
            flows.extend(outside.iter().map(way_out));
            let others = nodes.iter().filter(|it| it.subnet != node.subnet);
            flows.extend(others.map(|it| Flow::new(node, it.address, None)));
            let others = pods.iter().filter(|(owner, _)| owner != node);
            flows.extend(others.map(|(_, prefix)| Flow::new(node, one_of(prefix), None)));
            flows.extend(planes.iter().map(|it| Flow::new(node, it.address, Some(443))));
            flows.extend(planes.iter().map(|it| Flow::new(it, node.address, Some(10250))));
        }
        Self { nodes, pods, flows }
    }

    pub fn judge(&self, estate: &Estate) -> Truth {
        if let Some(flow) = blackhole(estate).or_else(|| self.missing_pod_route(estate)) {
            return Truth::Broke { flow, hidden: None };
        }
        let ports = telling_ports(estate);
        let fates = self.flows.iter().map(|it| (it, self.fate(estate, it, &ports)));
        let failed = Vec::from_iter(fates.filter(|(_, fate)| *fate != Fate::Works));
        let has_way_out =
            |node: &Host| !failed.iter().any(|(it, _)| it.is_way_out && it.from == *node);
        let seems_private = !self.nodes.iter().any(has_way_out) && !self.wants_a_way_out(estate);
        let each = failed.iter().map(|(flow, fate)| match fate {
            Fate::OneSided => (Some("only the request passes the firewall"), flow),
            _ if flow.is_way_out && seems_private => (Some("it may be private on purpose"), flow),
            _ => (None, flow),
        });
        let Some((hidden, flow)) = each.min_by_key(|it| it.0) else { return Truth::Sound };
        let port = flow.port.map_or("any port".into(), |it| it.to_string());
        Truth::Broke { flow: format!("{} to {} on {port}", flow.from.address, flow.to), hidden }
    }

    fn fate(&self, estate: &Estate, flow: &Flow, ports: &[u16]) -> Fate {
        let on = |port: &u16| match estate.nsgs.is_empty() && estate.nics.is_empty() {
            true => aws::Walker { estate, pods: &self.pods }.connect(&flow.from, flow.to, *port),
            false => azure::Walker { estate, pods: &self.pods }.connect(&flow.from, flow.to, *port),
        };
        match &flow.port {
            Some(port) => on(port),
            None => ports.iter().map(on).find(|it| *it != Fate::Dropped).unwrap_or(Fate::Dropped),
        }
    }

    /// Each node subnet's table must send each node's prefix to that node.
    fn missing_pod_route(&self, estate: &Estate) -> Option<String> {
        let mut pairs =
            self.nodes.iter().flat_map(|it| self.pods.iter().map(move |pods| (it, pods)));
        let lacking = pairs.find(|(node, (owner, prefix))| {
            let mut routes =
                packet::table(estate, &node.subnet).into_iter().flat_map(|it| &it.routes);
            !routes.any(|it| it.to == Destination::Prefix(*prefix) && owner.is_hop(&it.via))
        });
        lacking.map(|(node, (_, prefix))| format!("the route of {:#} for {prefix}", node.subnet))
    }

    /// The signs besides another subnet's way out: an outbound type, or an unrouted NAT gateway.
    fn wants_a_way_out(&self, estate: &Estate) -> bool {
        let home = estate.network_of(&self.nodes[0].subnet);
        let routes = || {
            estate
                .subnets
                .keys()
                .filter_map(|it| packet::table(estate, it))
                .flat_map(|it| &it.routes)
        };
        let mut beside =
            estate.nats.values().filter(|it| it.network.as_ref().is_none_or(|it| Some(it) == home));
        !estate.clusters.is_empty()
            || beside.any(|nat| {
                nat.users.is_empty() && !routes().any(|it| it.via == Hop::Nat(nat.id.clone()))
            })
    }
}

impl Flow {
    fn new(from: &Host, to: IpAddr, port: Option<u16>) -> Self {
        Self { from: from.clone(), to, port, is_way_out: false }
    }
}

fn one_of(prefix: &IpNet) -> IpAddr {
    prefix.hosts().nth(6).unwrap()
}

/// An endpoint's name resolves to each of its interfaces.
fn addresses_of(estate: &Estate, name: &str) -> Vec<IpAddr> {
    if name == "internet" {
        return vec![INTERNET];
    }
    match estate.prefix_lists.get(&estate.find(name).unwrap()) {
        Some(list) => list.prefixes.iter().map(one_of).collect(),
        None => hosts(estate, &Service::Endpoint(name.into())).map(|it| it.address).collect(),
    }
}

fn to_backends(estate: &Estate) -> Vec<Flow> {
    let each = estate.gateways.values().flat_map(|gateway| {
        let subnet = gateway.subnet.clone().unwrap().0;
        let address = one_of(&estate.subnets[&subnet].ranges[0]);
        let from = Host { address, subnet, interface: None };
        gateway
            .ports
            .iter()
            .map(move |(to, port)| Flow::new(&from, to.parse().unwrap(), Some(*port)))
    });
    each.collect()
}

/// A health check comes from the load balancer's own address, even if it keeps its clients'.
fn to_targets(estate: &Estate) -> Vec<Flow> {
    let zone = |subnet: &ResourceId| &estate.subnets[subnet].zone;
    let mut flows = Vec::new();
    for balancer in estate.balancers.values() {
        let (_, name) = balancer.id.as_str().split_once(":loadbalancer/").unwrap();
        let service = Service::LoadBalancer(name.into());
        let pools = balancer.listeners.iter().flat_map(|it| &it.pools);
        for (pool, member) in pools.flat_map(|pool| pool.members.iter().map(move |it| (pool, it))) {
            let is_target = |it: &&netmend_core::model::Interface| match &member.target {
                Backend::Instance(id) => it.users.contains(id),
                Backend::Address(address) => packet::holds(it.wiring.as_ref().unwrap(), *address),
                Backend::Other(other) => panic!("the oracle cannot follow {other}"),
            };
            let target = Host::of(estate, &estate.interfaces.values().find(is_target).unwrap().id);
            let to = if let Backend::Address(it) = member.target { it } else { target.address };
            let senders = hosts(estate, &service)
                .filter(|it| pool.crosses_zones || zone(&it.subnet) == zone(&target.subnet));
            flows.extend(senders.map(|it| Flow::new(&it, to, Some(member.port))));
        }
    }
    flows
}

/// A route whose target is gone is a break in any table that a subnet uses.
fn blackhole(estate: &Estate) -> Option<String> {
    let mut used = estate.subnets.keys().filter_map(|it| packet::table(estate, it));
    let table = used.find(|table| table.routes.iter().any(|it| it.blackhole))?;
    Some(format!("a route of {}, which is a blackhole", table.id))
}
