//! A flow between many senders and many destinations, as few connections as can differ.

use std::collections::HashSet;
use std::rc::Rc;

use ipnet::IpNet;
use itertools::Itertools;
use prefix_trie::joint::JointPrefixSet;

use super::estate::Flows;
use super::host::{Device, Host};
use super::packet::{Packet, Target};
use super::trip::Trip;
use crate::id::{NetworkId, ResourceId};
use crate::model::{
    Acl, FilterRule, Management, Network, Nsg, PrefixList, SecurityGroup, Subnet, Table,
    TransitTable,
};
use crate::path::{Leg, PRIVATE, halves, same_version};
use crate::ports::Ports;
use crate::report::evidence::{Crossing, Fault, Obstacle, Passage};
use crate::route::is_one_address;

#[derive(Clone)]
pub struct Flow<'f> {
    pub senders: Vec<Host<'f>>,
    pub targets: Vec<Target<'f>>,
    /// Some port of each of these must get through.
    pub ports: Vec<Ports>,
    pub asker: Asker<'f>,
}

impl Flow<'_> {
    pub fn starts_in(&self, subnet: &Subnet) -> bool {
        self.senders.iter().any(|it| it.subnet.id == subnet.id)
    }
}

/// Who wants to know about a flow, which decides what counts as an answer.
#[derive(Clone)]
pub enum Asker<'f> {
    /// A person, for whom a firewall makes the flow unknown.
    Person,
    /// A cluster that needs it, with all of that cluster's interfaces. A firewall is taken to pass it.
    Cluster(Rc<HashSet<&'f ResourceId>>),
    /// The same for senders of which only the subnet is known, so that no filter can be asked.
    Subnet,
}

impl<'f> Flows<'f, '_> {
    /// Every prefix that a route or a rule names. They treat alike the addresses that have the same
    /// longest match among these.
    fn prefixes(&self) -> &JointPrefixSet<IpNet> {
        self.lookups
            .prefixes
            .get_or_init(|| self.named_prefixes().iter().map(IpNet::trunc).collect())
    }

    fn named_prefixes(&self) -> Vec<IpNet> {
        let mut all = PRIVATE.to_vec();
        for (_, it) in self.everywhere::<Network>() {
            all.extend(it.ranges.iter().chain(it.peerings.iter().flat_map(|it| &it.ranges)));
        }
        all.extend(self.everywhere::<Subnet>().flat_map(|(_, it)| &it.ranges));
        all.extend(self.everywhere::<PrefixList>().flat_map(|(_, it)| &it.prefixes));
        let tables = self.everywhere::<Table>().map(|(_, it)| it).chain(self.estate.edited());
        let transit =
            self.everywhere::<TransitTable>().flat_map(|(_, it)| &it.routes).map(|it| &it.to);
        all.extend(
            tables
                .flat_map(|it| &it.routes)
                .map(|it| &it.to)
                .chain(transit)
                .filter_map(|it| it.prefix()),
        );
        let rules =
            (self.everywhere::<SecurityGroup>().flat_map(|(_, it)| it.rules.iter().flatten()))
                .chain(self.everywhere::<Acl>().flat_map(|(_, it)| &it.rules))
                .chain(self.everywhere::<Nsg>().flat_map(|(_, it)| &it.rules))
                .chain(self.everywhere::<Management>().flat_map(|(_, it)| &it.rules));
        all.extend(rules.flat_map(FilterRule::prefixes));
        all
    }

    fn split(&self, range: IpNet) -> Vec<IpNet> {
        match !is_one_address(&range) && self.prefixes().children(&range).any(|it| it != range) {
            true => halves(range).flat_map(|half| self.split(half)).collect(),
            false => vec![range],
        }
    }

    /// The parts of a target that can differ. In a subnet where it has running machines, it stands for those.
    fn parts_of(&self, target: &Target<'f>, home: &NetworkId) -> Vec<IpNet> {
        let (whole, mut parts) = (target.address, self.split(target.address));
        if parts.len() == 1 || target.pods.is_some() {
            return parts;
        }
        let subnets = self.everywhere::<Subnet>().filter(|(_, it)| {
            it.ranges.iter().any(|range| range.contains(&whole) || whole.contains(range))
        });
        let (own, others): (Vec<_>, Vec<_>) = subnets.partition(|(_, it)| it.network == *home);
        parts.retain(|&part| {
            let has_it = |(_, it): &&(_, &Subnet)| it.contains(part) && !it.ranges.contains(&part);
            // Other networks may share a range, and then any of them may be meant.
            let subnets = if own.iter().any(|(_, it)| it.contains(part)) { &own } else { &others };
            let mut subnets = subnets.iter().filter(has_it).peekable();
            let is_idle = |&(scope, subnet): &(&'f _, &'f _)| {
                let has_any = |to| !self.machines_at(scope, subnet, to).is_empty();
                !has_any(part) && has_any(whole)
            };
            subnets.peek().is_none() || !subnets.all(is_idle)
        });
        parts
    }

    /// The senders, in groups that every route and rule treats alike.
    fn classes(&self, senders: &[Host<'f>]) -> Vec<Vec<Host<'f>>> {
        let parts = senders.iter().flat_map(|it| match it.device {
            // It is somewhere in its range, which no rule for a part of that decides.
            Device::Unread(_) => vec![it.clone()],
            Device::None | Device::Interface(..) | Device::Nic(_) | Device::Nat(_) => {
                self.split(it.address).into_iter().map(|part| it.at(part)).collect()
            }
        });
        let classes = parts.into_group_map_by(|it| {
            let class = |address: IpNet| {
                (senders.len() > 1 || it.id().is_none()).then(|| self.prefixes().get_lpm(&address))
            };
            let nic = it.nic().map(|nic| (&nic.nsg, &nic.pools, nic.id.group()));
            (
                &it.subnet.id,
                it.address.addr().is_ipv4(),
                class(it.address),
                it.public.map(class),
                it.groups(),
                nic,
            )
        });
        classes.into_values().sorted_by_key(|class| class.first().map(|it| it.address)).collect()
    }

    /// The targets, with only two of the hosts that every route and rule treats alike.
    fn unlike(&self, targets: &[Target<'f>]) -> Vec<Target<'f>> {
        let hosts = targets.iter().filter_map(|it| it.host.clone()).collect_vec();
        let few = self.classes(&hosts).into_iter().flat_map(|it| it.into_iter().take(2));
        let others = targets.iter().filter(|it| it.host.is_none()).cloned();
        few.map(|it| Target { is_part: !is_one_address(&it.address), ..Target::host(it) })
            .chain(others)
            .collect()
    }

    /// The way of the worst of a flow's connections, with the ports that get through for all. There is
    /// none if the flow has no sender or no destination.
    pub fn follow(&self, flow: &Flow<'f>) -> Option<Trip<'f>> {
        let home = &flow.senders.first()?.subnet.network;
        let is_persons = matches!(flow.asker, Asker::Person);
        let few = (!is_persons).then(|| self.unlike(&flow.targets));
        let targets = few.as_ref().unwrap_or(&flow.targets).iter().flat_map(|target| {
            self.parts_of(target, home)
                .into_iter()
                .map(|address| Target { address, ..target.clone() })
        });
        let (classes, targets) = (self.classes(&flow.senders), targets.collect_vec());
        let has_version = |(class, target): &(&Vec<Host<'f>>, &Target<'f>)| {
            class.iter().take(1).any(|it| same_version(&it.address, &target.address))
        };
        let mut pairs =
            classes.iter().cartesian_product(&targets).filter(has_version).collect_vec();
        if pairs.is_empty() {
            pairs.push((classes.first()?, targets.first()?));
        }
        let each = flow.ports.iter().filter_map(|ports| {
            let trips = pairs.iter().flat_map(|(class, target)| {
                // Two are enough, since only one can be the destination itself.
                class.iter().take(2).map(move |sender| {
                    let packet = Packet { alike: class, ..Packet::new(sender, target, Vec::new()) };
                    let start = Trip {
                        trusts_firewalls: !is_persons,
                        skips_filters: matches!(flow.asker, Asker::Subnet),
                        ..Trip::new(ports)
                    };
                    (*target, start.then(|trip| self.connect(trip, &packet)))
                })
            });
            let (vacant, others): (Vec<_>, Vec<_>) =
                trips.partition(|(target, it)| is_vacant(target, it) || is_withdrawn(target, it));
            Trip::all(if others.is_empty() { vacant } else { others }.into_iter().map(|(_, it)| it))
        });
        let each = each.collect_vec();
        let (open, sure) = each
            .iter()
            .map(|it| (it.open.clone(), it.sure.clone()))
            .unzip::<_, _, Vec<_>, Vec<_>>();
        let is_delegated = each.iter().any(|it| it.is_delegated);
        let worst = each.into_iter().min_by_key(|it| (!it.open.is_empty(), !it.sure.is_empty()))?;
        Some(match worst.sure.is_empty() {
            true => worst,
            false => {
                let (open, sure) = (open.into_iter().collect(), sure.into_iter().collect());
                Trip { open, sure, is_delegated, ..worst }
            }
        })
    }
}

/// A wide prefix always has addresses that no subnet has, and a dead node's pods went with it.
fn is_vacant(target: &Target<'_>, trip: &Trip<'_>) -> bool {
    target.is_part
        && matches!(
            trip.fault,
            Some(Fault::Vacant { .. } | Fault::Flow { why: Obstacle::NoNode { .. } })
        )
        && !trip.legs.iter().any(|leg| leg.reply)
}

/// AWS takes a zone with no healthy target out of a load balancer's name, unless no zone has one.
fn is_withdrawn(target: &Target<'_>, trip: &Trip<'_>) -> bool {
    let is_unhealthy = |leg: &Leg| {
        matches!(leg.passage, Passage::Flow { what: Crossing::Balanced { healthy: false, .. } })
    };
    target.host.as_ref().is_some_and(Host::is_a_balancers)
        && (matches!(trip.fault, Some(Fault::Flow { why: Obstacle::NoTarget { .. } }))
            || trip.legs.iter().any(is_unhealthy))
}
