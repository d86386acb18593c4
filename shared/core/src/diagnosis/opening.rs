//! The rule that would let a flow through the filter that stops it, and nothing else.
//!
//! An NSG's rule names both ends. One of AWS's names only the far end, and opens everything that is
//! behind the filter, so it is offered only if all of that is part of the flow, or of the cluster that
//! needs the flow.

use std::collections::HashSet;

use ipnet::IpNet;
use itertools::Itertools;
use prefix_trie::joint::JointPrefixSet;

use crate::flow::{Asker, Denial, Flow, Flows, Host, INTERNET};
use crate::id::{ResourceId, Scope};
use crate::model::{Access, Acl, FilterRule, How, Kind, Nsg, Party};
use crate::path::same_version;
use crate::ports::{ICMP, ICMP_V6, has_ports};
use crate::report::evidence::{Aim, Proposal, Remedy, Sieve};
use crate::report::{Command, NewRule};
use crate::route::addresses;
use crate::text;

/// A security group takes 60 rules in each direction, and an ACL 20.
const MOST_PREFIXES: usize = 20;

pub struct Opening<'o, 'f, 'a> {
    pub flows: &'o Flows<'f, 'a>,
    pub flow: &'o Flow<'f>,
    pub aim: &'o Aim,
    pub denial: &'o Denial<'f>,
}

impl<'f> Opening<'_, 'f, '_> {
    pub fn propose(&self) -> Option<Proposal> {
        let Denial { by, host, .. } = self.denial;
        if self.is_for_any_port() && self.cluster().is_none() {
            return Some(Proposal::new(Remedy::NamePort, []));
        }
        let (rule, scope) = (self.rule()?, host.scope);
        let (filter, commands) = match by {
            Sieve::Groups { ids, .. } => {
                let own = ids.iter().find(|id| self.stranger_in(id).is_none()).or(ids.first())?;
                (own, self.for_group(own, &rule))
            }
            Sieve::Acl { id, .. } => (id, self.for_acl(self.flows.acl_of(host).ok()?, &rule)),
            Sieve::SubnetNsg { id, .. } | Sieve::NicNsg { id, .. } => {
                (id, self.for_nsg(self.flows.estate.get(scope, id).ok()??, &rule))
            }
            Sieve::Admin { .. } => {
                let what =
                    "Ask whoever runs the Virtual Network Manager for a rule that allows it first";
                return Some(Proposal::new(Remedy::Other { what }, []));
            }
        };
        let side = |word, parties: &[Party]| match parties {
            [] => String::new(),
            parties => format!(" {word} {}", text::list(parties)),
        };
        let rule = format!(
            "an {} rule in {filter:#} that allows {}{}{}",
            if rule.inbound { "inbound" } else { "outbound" },
            if rule.protocol.is_some() {
                self.denial.ports.to_string()
            } else {
                "all traffic".to_owned()
            },
            side("from", &rule.sources),
            side("to", &rule.destinations),
        );
        let indirect =
            "the rule would serve everything that comes by the same gateway or load balancer";
        Some(
            match commands
                .and_then(|it| self.denial.is_direct.then_some(it).ok_or(indirect.to_owned()))
            {
                Ok(new) => Proposal::new(
                    Remedy::Allow { rule },
                    new.into_iter().map(|it| Command::Allow(it.into())),
                ),
                Err(more) => Proposal::new(Remedy::OpensMore { rule, more }, []),
            },
        )
    }

    fn is_for_any_port(&self) -> bool {
        self.flow.ports.iter().any(|it| it.only().is_none())
    }

    /// The interfaces of the cluster that needs the flow.
    fn cluster(&self) -> Option<&HashSet<&'f ResourceId>> {
        if let Asker::Cluster(own) = &self.flow.asker { Some(own) } else { None }
    }

    /// How a rule names some ends of a cluster's flow, so that it covers the nodes that are yet to start.
    fn lasting<'h>(&self, hosts: impl Iterator<Item = Option<&'h Host<'f>>>) -> Option<Vec<Party>>
    where
        'f: 'h,
    {
        let (own, hosts) = (self.cluster()?, hosts.collect::<Option<Vec<_>>>()?);
        let is_common = |id: &&ResourceId| {
            let mut members = self.flows.members(id).into_iter().flat_map(|it| it.values());
            hosts
                .iter()
                .all(|it| it.groups().contains(id) && it.account() == self.denial.host.account())
                && members.all(|ids| ids.iter().all(|id| own.contains(id)))
        };
        if let Sieve::Groups { .. } = self.denial.by {
            return Some(vec![Party::Group(
                hosts.first()?.groups().iter().find(is_common)?.clone(),
            )]);
        }
        let ranges = hosts.iter().flat_map(|it| &it.subnet.ranges).unique();
        let ranges = ranges.filter(|it| same_version(it, &self.denial.to));
        hosts
            .iter()
            .all(|it| it.id().is_none_or(|id| own.contains(id)))
            .then(|| ranges.copied().map(Party::Prefix).collect())
    }

    fn is_at_destination(&self) -> bool {
        self.denial.inbound != self.denial.is_reply
    }

    fn rule(&self) -> Option<FilterRule> {
        let Denial { host, inbound, ports, source, to, is_reply, is_direct, .. } = self.denial;
        let (protocol, range) = ports.ranges().next()?;
        let parties = |prefixes: Vec<IpNet>| {
            let same = prefixes.into_iter().filter(|it| same_version(it, to));
            IpNet::aggregate(&same.collect()).into_iter().map(Party::Prefix).collect_vec()
        };
        let senders = (self.lasting(self.flow.senders.iter().map(Some)))
            .unwrap_or_else(|| parties(self.flow.senders.iter().map(|it| it.address).collect()));
        let aks = self.flow.targets.iter().find_map(|it| it.pods.as_ref()?.0.aks);
        let targets = match (self.aim, aks) {
            (Aim::Internet, _) if host.is_on_aws() => {
                parties(IpNet::new(to.addr(), 0).iter().map(IpNet::trunc).collect())
            }
            (Aim::Internet, _) => vec![Party::Tag(INTERNET.to_owned())],
            // The nodes that the cluster has yet to start need it too.
            (Aim::Pods { .. }, Some(aks)) if !aks.pod_ranges.is_empty() => {
                parties(aks.pod_ranges.clone())
            }
            _ => (self.lasting(self.flow.targets.iter().map(|it| it.host.as_ref())))
                .unwrap_or_else(|| {
                    parties(self.flow.targets.iter().map(|it| it.address).collect())
                }),
        };
        let (mut sources, mut destinations) = match (is_direct, is_reply) {
            (false, _) => (vec![Party::Prefix(*source)], vec![Party::Prefix(*to)]),
            (true, false) => (senders, targets),
            (true, true) => (targets, senders),
        };
        if host.is_on_aws() {
            if *inbound { &mut destinations } else { &mut sources }.clear();
        }
        let wide = FilterRule { sources, destinations, ..FilterRule::new(*inbound, Access::Allow) };
        // A cluster's nodes and pods talk to each other on any port.
        if self.is_for_any_port() {
            return Some(wide);
        }
        let (first, last) = range.into_inner();
        let (protocol, ports) = match protocol {
            ICMP if host.is_on_aws() && to.addr().is_ipv6() => {
                (ICMP_V6, Some(if *is_reply { (129, 129) } else { (128, 128) }))
            }
            _ => (
                protocol,
                (has_ports(protocol) || (protocol == ICMP && host.is_on_aws()))
                    .then_some((first, last)),
            ),
        };
        Some(FilterRule { protocol: Some(protocol), ports: ports.into_iter().collect(), ..wide })
    }

    /// The addresses of the flow's ends on the filter's side.
    fn ends(&self) -> JointPrefixSet<IpNet> {
        match self.is_at_destination() {
            true => self.flow.targets.iter().map(|it| it.address.trunc()).collect(),
            false => self.flow.senders.iter().map(|it| it.address.trunc()).collect(),
        }
    }

    /// The first of these that a rule for the flow would open too, in words. What routes lead to an
    /// interface is behind its filters as well.
    fn stranger<'i>(
        &self,
        behind: impl IntoIterator<Item = (Option<&'i ResourceId>, IpNet)>,
    ) -> Option<String> {
        let (ends, view, scope) = (self.ends(), &self.flows.facts.view, self.denial.host.scope);
        behind.into_iter().filter(|(_, it)| same_version(it, &self.denial.to)).find_map(
            |(id, address)| {
                let name = || id.map_or(String::new(), |id| format!(" of {id}"));
                let is_routed_to =
                    |id: &ResourceId| view.edges(scope, id).iter().any(|it| it.how == How::Routes);
                match ends.get_lpm(&address) {
                    _ if id.zip(self.cluster()).is_some_and(|(id, own)| own.contains(id)) => None,
                    None => Some(format!("{}{}", addresses(&address), name())),
                    Some(_) => id
                        .filter(|id| is_routed_to(id))
                        .map(|id| format!("what is routed through {id}")),
                }
            },
        )
    }

    fn stranger_in(&self, group: &ResourceId) -> Option<String> {
        let members = self.flows.members(group).into_iter().flatten();
        self.stranger(
            members.flat_map(|(address, ids)| ids.iter().map(move |id| (Some(*id), address))),
        )
    }

    fn is_narrow(&self, rule: &FilterRule) -> Result<(), String> {
        let is_needed = self.cluster().is_some() && !rule.inbound;
        match rule.prefixes().count() {
            1 if is_needed => Ok(()),
            _ if *self.aim == Aim::Internet && rule.prefixes().any(|it| it.prefix_len() == 0) => {
                Err("the rule would cover private addresses too".to_owned())
            }
            count if count > MOST_PREFIXES => Err(format!("it would take {count} rules")),
            _ => Ok(()),
        }
    }

    fn new_rule(
        &self,
        scope: &Scope,
        kind: Kind,
        filter: &ResourceId,
        rule: FilterRule,
    ) -> NewRule {
        let guards = vec![self.denial.host.subnet.id.0.clone()];
        NewRule { scope: scope.clone(), kind, filter: filter.clone(), rule, guards }
    }

    fn for_group(&self, id: &ResourceId, rule: &FilterRule) -> Result<Vec<NewRule>, String> {
        if let Some(other) = self.stranger_in(id) {
            return Err(format!("the rule would also serve {other}, which is beyond this flow"));
        }
        self.is_narrow(rule)?;
        let mut new =
            self.new_rule(self.denial.host.account(), Kind::SecurityGroup, id, rule.clone());
        new.guards.extend(
            self.flows
                .members(id)
                .into_iter()
                .flat_map(|it| it.values())
                .flatten()
                .unique()
                .copied()
                .cloned(),
        );
        Ok(vec![new])
    }

    fn for_acl(&self, acl: &Acl, rule: &FilterRule) -> Result<Vec<NewRule>, String> {
        let scope = self.denial.host.scope;
        if self.denial.is_reply && rule.protocol.is_some_and(has_ports) {
            return Err("an ACL cannot tell replies from other packets to those ports".to_owned());
        }
        for id in &acl.subnets {
            let (scope, subnet) = self.flows.subnet(scope, id).map_err(|why| why.cause())?;
            let hosts = &self.flows.hosts_in(scope, subnet).all;
            // A gateway or a load balancer passes on other people's flows.
            let passes_on = hosts.iter().find(|it| it.service().is_some() || it.wiring().is_none());
            let is_apart =
                || !subnet.ranges.iter().any(|it| self.ends().children(it).next().is_some());
            let other = (self.stranger(hosts.iter().map(|it| (it.id(), it.address))))
                .or(passes_on.map(Host::name))
                .or(is_apart().then(|| id.to_string()));
            if let Some(other) = other {
                return Err(format!(
                    "the rule would also serve {other}, which is beyond this flow"
                ));
            }
        }
        self.is_narrow(rule)?;
        let mut numbers = self.free_priorities(&acl.rules, 1..=32766);
        let each = rule.prefixes().map(|prefix| {
            let one =
                |side: &[Party]| side.first().map(|_| Party::Prefix(prefix)).into_iter().collect();
            let (sources, destinations) = (one(&rule.sources), one(&rule.destinations));
            let rule = FilterRule {
                priority: numbers.next().ok_or(NO_ROOM)?,
                sources,
                destinations,
                ..rule.clone()
            };
            let guards = acl.subnets.iter().map(|it| it.0.clone()).collect();
            Ok(NewRule { guards, ..self.new_rule(scope, Kind::Acl, &acl.id, rule) })
        });
        each.collect()
    }

    fn for_nsg(&self, nsg: &Nsg, rule: &FilterRule) -> Result<Vec<NewRule>, String> {
        if rule.protocol.is_some_and(|it| NewRule::azure_protocol(it).is_none()) {
            return Err("a rule for that protocol would have to allow all".to_owned());
        }
        let name = |priority| {
            Some(format!("allow-{}-{priority}", if rule.inbound { "in" } else { "out" }))
        };
        // The command would replace a rule of the same name.
        let is_taken = |name: Option<String>| {
            nsg.rules.iter().any(|it| it.name.as_ref().map(|it| it.to_lowercase()) == name)
        };
        let priority = self
            .free_priorities(&nsg.rules, 100..=4096)
            .find(|it| !is_taken(name(*it)))
            .ok_or(NO_ROOM)?;
        let rule = FilterRule { priority, name: name(priority), ..rule.clone() };
        Ok(vec![self.new_rule(self.denial.host.scope, Kind::Nsg, &nsg.id, rule)])
    }

    /// The numbers that come before the rule that denies, or just after the last rule. The highest is first.
    fn free_priorities(
        &self,
        rules: &[FilterRule],
        all: std::ops::RangeInclusive<u32>,
    ) -> impl Iterator<Item = u32> {
        let used = rules
            .iter()
            .filter(|it| it.inbound == self.denial.inbound)
            .map(|it| it.priority)
            .collect_vec();
        let after_last = used.iter().max().unwrap_or(all.start()).saturating_add(101);
        let before = self.denial.priority.map_or(after_last, |it| it.min(after_last));
        all.rev().filter(move |it| *it < before && !used.contains(it))
    }
}

const NO_ROOM: &str = "no number is free before the rule that denies it";
