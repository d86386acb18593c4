//! What a cluster's load balancers on AWS need: each target, on its port.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use itertools::Itertools;

use super::auditor::{Auditor, Site};
use super::need::Need;
use super::residents::Resident;
use crate::flow::{Asker, Host, Target};
use crate::id::Scope;
use crate::model::{Backend, Balancer, Subnet};
use crate::owner;
use crate::path::same_version;
use crate::ports::{Ports, TCP};
use crate::report::evidence::{Aim, Doubt};

impl<'f> Auditor<'f, '_> {
    /// A load balancer is a cluster's if it has that cluster's tag, or sends to its nodes or pods.
    pub(super) fn check_balancers(
        &mut self,
        scope: &'f Scope,
        subnets: &[&'f Subnet],
        clusters: &[Resident<'f>],
    ) {
        let all = subnets.iter().map(|it| self.flows.hosts_in(scope, it)).collect_vec();
        let hosts = || all.iter().flat_map(|it| &it.all);
        let fronts = hosts().filter_map(|it| Some((it.interface()?.balancer(scope)?, it.clone())));
        let fronts = BTreeMap::from_iter(fronts.into_group_map());
        let running = || hosts().filter(|it| self.flows.is_running(it));
        let by_machine =
            running().filter(|it| it.is_primary()).filter_map(|it| Some((it.machine()?, it)));
        let by_machine = by_machine.into_group_map();
        let find = |backend: &Backend| match backend {
            Backend::Instance(id) => by_machine.get(id)?.first().copied().cloned(),
            Backend::Address(ip) => all.iter().find_map(|it| it.at((*ip).into()).pop()),
            Backend::Other(_) => None,
        };
        for (id, own) in fronts.iter().filter(|_| !clusters.is_empty()) {
            let Some(first) = own.first() else { continue };
            let balancer = match self.facts.view.get::<Balancer>(first.account(), id) {
                Ok(found) => found,
                Err(why) => {
                    let at = Site::subnet(scope, first.subnet);
                    self.doubt(Site { resource: at.network, ..at }, &Doubt::Unread { why });
                    continue;
                }
            };
            let name = Balancer::parts(id).map_or(id.name(), |(_, name)| name);
            let tagged = balancer.iter().flat_map(|it| owner::memberships(&it.tags));
            let tagged = { tagged }
                .find_map(|name| clusters.iter().find(|it| it.name.eq_ignore_ascii_case(name)));
            let mut groups = HashMap::<_, (&Resident<'f>, Vec<Host<'f>>)>::new();
            for listener in balancer.iter().flat_map(|it| &it.listeners) {
                let members = || {
                    listener.pools.iter().flat_map(|it| it.members.iter().map(move |one| (it, one)))
                };
                let is_lost = |it: &Backend| !matches!(it, Backend::Other(_)) && find(it).is_none();
                if tagged.is_some()
                    && members().map(|it| is_lost(&it.1.target)).all_equal_value() == Ok(true)
                {
                    self.doubt(
                        Site::subnet(scope, first.subnet),
                        &Doubt::Targets { balancer: name.to_owned() },
                    );
                }
                for (pool, member) in members() {
                    let Some(host) = find(&member.target) else { continue };
                    let Some(cluster) = clusters.iter().find(|it| it.has(&host)).or(tagged) else {
                        continue;
                    };
                    // Such a target sees each client's own address. Only its health checks come from the balancer.
                    let port = match pool.keeps_source {
                        true => (TCP, member.health_port.unwrap_or(member.port)),
                        false => (listener.protocol, member.port),
                    };
                    let key = (&host.subnet.id, port, pool.crosses_zones, &cluster.name);
                    groups.entry(key).or_insert((cluster, Vec::new())).1.push(host);
                }
            }
            let mut askers = HashMap::new();
            for ((_, (protocol, port), crosses_zones, _), (cluster, hosts)) in
                groups.into_iter().sorted_by_key(|it| it.0)
            {
                let Some(Host { subnet, address, .. }) = hosts.first().cloned() else { continue };
                let reaches = |it: &&Host<'f>| {
                    (crosses_zones || it.subnet.zone == subnet.zone)
                        && same_version(&it.address, &address)
                };
                let (senders, ports) =
                    (own.iter().filter(reaches).cloned().collect_vec(), Ports::one(protocol, port));
                let aim = Aim::Named { name: format!("its targets here on {ports}") };
                let asker = askers.entry(&cluster.name).or_insert_with(|| {
                    let ids = cluster.own.iter().copied().chain(own.iter().filter_map(Host::id));
                    Asker::Cluster(Rc::new(ids.collect()))
                });
                let need = Need::of_subnet(
                    scope,
                    subnet,
                    aim,
                    hosts.into_iter().map(Target::host).collect(),
                );
                let need = need.by(&senders, asker).on([ports]);
                self.check(&Need { from: Some(format!("Load balancer {name}")), ..need });
            }
        }
    }
}
