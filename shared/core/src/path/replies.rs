//! The way to a cluster's pods, and the way that their replies take.

use ipnet::IpNet;

use super::paths::Paths;
use super::pods::Pods;
use super::routes::same_version;
use super::trace::{End, Leg, Trace};
use super::walk::Goal;
use crate::facts::Known;
use crate::id::ResourceId;
use crate::model::{Machine, Subnet};
use crate::report::evidence::{Arrival, Passage, Unseen};
use crate::route::Hop;

impl<'f> Paths<'f, '_> {
    /// Every pod route of an IP version that the subnet has.
    pub fn to_pods(&self, from: &Subnet, pods: &Pods<'_>) -> Trace {
        let prefixes = pods.routes.iter().filter_map(|route| Some((route.to.prefix()?, *route)));
        let usable = prefixes.filter(|(to, _)| from.ranges.iter().any(|it| same_version(it, to)));
        let (mut replied, mut senders) = (Vec::new(), None);
        let traces = usable.filter_map(|(to, route)| {
            let mut trace = self.follow(from, to, Goal::Node(pods, route), &[]);
            let End::Reachable(_) = trace.end else { return Some(trace) };
            let back = match senders.get_or_insert_with(|| self.subnets(pods.home)) {
                Ok(subnets) => self.subnet_of(&route.via, subnets),
                Err(why) => Err(why.clone()),
            };
            // All the nodes of a subnet reply the same way.
            let way = (back.as_ref().ok().copied().flatten().map(|it| &it.id), to.addr().is_ipv4());
            if replied.contains(&way) {
                return None;
            }
            replied.push(way);
            let node = route.via.clone();
            let back = match back {
                Ok(Some(nodes)) => self.reply(nodes, &trace, from, to),
                Ok(None) => Unseen::NodeSubnet { node: node.clone() }.into(),
                Err(why) => why.into(),
            };
            let (at, passage) = (pods.home.id.0.clone(), Passage::Node { node, pods: to });
            trace.legs.push(Leg { at, reply: false, passage });
            trace.legs.extend(back.legs);
            trace.end = match back.end {
                End::Reachable(_) => End::Reachable(Arrival::Replied),
                end @ (End::Broken(_) | End::Unknown(_)) => end,
            };
            Some(trace)
        });
        let none = || Unseen::NoPodRoutes { cluster: pods.cluster.clone() }.into();
        Trace::worst(traces).unwrap_or_else(none)
    }

    /// Whether the subnet's table has any of these pod routes, which shows whom it is meant for.
    pub fn has_any_of(&self, from: &Subnet, pods: &Pods<'_>) -> bool {
        let mut routes = self.table_of(from).ok().flatten().into_iter().flat_map(|it| &it.routes);
        routes.any(|route| pods.routes.iter().any(|own| own.same_path(route)))
    }

    /// A reply goes to the sender, or to the NAT gateway that took the sender's place.
    fn reply(&self, nodes: &Subnet, outbound: &Trace, from: &Subnet, pods: IpNet) -> Trace {
        let last = outbound.legs.iter().rfind(|leg| matches!(leg.passage, Passage::Table { .. }));
        let sender = last.and_then(|leg| self.estate.get::<Subnet>(self.scope, &leg.at).ok()?);
        let ranges = sender.unwrap_or(from).ranges.iter().filter(|it| same_version(it, &pods));
        let traces = ranges.map(|range| self.follow(nodes, range.trunc(), Goal::Reply, &[]));
        Trace::worst(traces).unwrap_or_else(|| End::Reachable(Arrival::Replied).into())
    }

    fn subnet_of(&self, node: &Hop, subnets: &[&'f Subnet]) -> Known<Option<&'f Subnet>> {
        if let Hop::Ip(ip) = node {
            return Ok(subnets.iter().copied().find(|it| it.ranges.iter().any(|r| r.contains(ip))));
        }
        let (Hop::Instance { id: Some(id), .. }, Some(any)) = (node, subnets.first()) else {
            return Ok(None);
        };
        let machines = self.estate.in_network::<Machine>(self.scope, &any.network)?;
        let id = ResourceId::new(id);
        let own = machines.iter().find(|it| it.id == id).and_then(|it| it.subnet.as_ref());
        Ok(subnets.iter().copied().find(|subnet| Some(&subnet.id) == own))
    }
}
