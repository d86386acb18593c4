//! What an Application Gateway needs: each backend, on its port.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use itertools::Itertools;

use super::auditor::{Auditor, Site};
use super::need::{Need, any_port};
use super::vicinity::{Vicinity, routed_pods};
use crate::diagnosis::Breakage;
use crate::facts::azure::Source;
use crate::flow::{Asker, Flows, Target};
use crate::id::{ResourceId, Scope};
use crate::model::{AppGateway, Nic, Subnet};
use crate::path::{End, Pods, Verdict};
use crate::ports::{Ports, TCP};
use crate::report::evidence::{Aim, Arrival, Broken, Doubt, Proposal, Remedy};
use crate::route::{covers, overlap};
use crate::tags::Key;

/// A gateway, and the backends to which it sends on the same ports.
struct Backends<'f> {
    scope: &'f Scope,
    subnet: &'f Subnet,
    ports: Vec<Ports>,
    addresses: Vec<IpNet>,
}

impl<'f> Backends<'f> {
    fn need(&self, aim: Aim, targets: Vec<Target<'f>>) -> Need<'f> {
        let need = Need::of_subnet(self.scope, self.subnet, aim, targets);
        let senders = Flows::range_of(self.scope, self.subnet);
        need.by(&senders, &Asker::Cluster(Default::default())).on(self.ports.clone())
    }

    /// The flow to those that have a pod route, and the others.
    fn to_pods(&self, pods: &Pods<'f>) -> (Need<'f>, Vec<IpNet>) {
        let all = Target::pods(pods, None);
        let each = self.addresses.iter().map(|&address| {
            let whole = all.iter().find(|it| it.address.contains(&address)).ok_or(address)?;
            Ok(Target { address, is_part: false, ..whole.clone() })
        });
        let (targets, unrouted) = each.partition_result::<_, _, _, IpNet>();
        (self.need(pods.aim(), targets), unrouted)
    }

    fn site(&self) -> Site<'f> {
        Site::subnet(self.scope, self.subnet)
    }
}

fn pod_space(source: &Source<'_>) -> Vec<IpNet> {
    match source.cluster {
        Some(aks) if !source.needs_routes() => aks.pod_ranges.clone(),
        Some(_) | None => source.pod_space(),
    }
}

fn names(sources: &[&Source<'_>]) -> Vec<String> {
    sources.iter().map(|it| it.name.clone()).collect()
}

impl<'f, 'a> Auditor<'f, 'a> {
    /// Returns the clusters for whose pods a gateway is still waiting, since it sends nowhere yet.
    pub(super) fn check_gateways<'v>(
        &mut self,
        scope: &'f Scope,
        subnet: &'f Subnet,
        near: &Vicinity<'v, 'a>,
    ) -> Vec<&'v Source<'a>> {
        let gateways = match self.facts.view.in_subnet::<AppGateway>(scope, subnet) {
            Ok(gateways) => gateways,
            Err(why) => {
                self.doubt(Site::subnet(scope, subnet), &Doubt::Unread { why });
                return Vec::new();
            }
        };
        gateways.iter().for_each(|it| self.check_gateway(scope, subnet, it, near));
        let is_only_delegated = gateways.is_empty() && subnet.occupied == Some(false);
        if is_only_delegated || gateways.iter().any(|it| !it.backends.is_empty()) {
            return Vec::new();
        }
        let recorded = gateways.iter().flat_map(|it| near.behind(it)).collect_vec();
        if recorded.is_empty() { near.served() } else { recorded }
    }

    fn check_gateway(
        &mut self,
        scope: &'f Scope,
        subnet: &'f Subnet,
        gateway: &AppGateway,
        near: &Vicinity<'_, 'a>,
    ) {
        let (recorded, named) = (near.behind(gateway), near.called(&near.settings.clusters));
        let others = near.all().filter(|it| it.cluster.is_none_or(|it| it.gateway.is_none()));
        let ranks = [recorded, named, others.collect(), near.all().collect()];
        let ranks = ranks.map(|all| all.into_iter().map(|it| (it, pod_space(it))).collect_vec());
        let (paths, ports) =
            (self.flows.paths(scope), gateway.ports.iter().cloned().into_group_map());

        let mut groups = BTreeMap::<_, (Vec<&Source<'a>>, Vec<IpNet>)>::new();
        for backend in &gateway.backends {
            let own = ports.get(backend).into_iter().flatten().copied().sorted().collect_vec();
            // No rule sends to a backend that has no port.
            if own.is_empty() && !ports.is_empty() {
                continue;
            }
            let Some(address) = self.address_of(scope, backend) else {
                let at = Site::subnet(scope, subnet);
                self.doubt(at, &Doubt::Backend { gateway: gateway.id.clone() });
                continue;
            };
            let fitting = ranks.iter().map(|all| {
                all.iter().filter(|(_, space)| covers(space, address)).map(|it| it.0).collect_vec()
            });
            let best = fitting.enumerate().find(|(_, all)| !all.is_empty());
            // An address that a subnet has is no pod's.
            let is_a_subnets = || {
                let trace = paths.to_addresses(subnet, address);
                matches!(trace.end, End::Reachable(Arrival::Subnet { .. }))
            };
            let (rank, clusters) = best.filter(|_| !is_a_subnets()).unwrap_or_default();
            let key = (clusters.iter().map(|it| it.id.clone()).collect_vec(), rank < 2, own);
            groups.entry(key).or_insert((clusters, Vec::new())).1.push(address);
        }
        for ((_, is_recorded, ports), (clusters, addresses)) in groups {
            let mut ports = ports.into_iter().dedup().map(|it| Ports::one(TCP, it)).collect_vec();
            ports.extend(ports.is_empty().then(any_port));
            let backends = Backends { scope, subnet, ports, addresses };
            match clusters[..] {
                [] => {
                    let targets = backends.addresses.iter().copied().map(Target::address).collect();
                    let aim =
                        Aim::Named { name: format!("the backends of gateway {:#}", gateway.id) };
                    self.check(&backends.need(aim, targets));
                }
                [source] => self.check_backends(&backends, source, near),
                _ => self.report_rivals(&backends, &clusters, is_recorded),
            }
        }
    }

    /// A backend is an address, a NIC's configuration, or a host name, which netmend does not resolve.
    fn address_of(&self, scope: &Scope, backend: &str) -> Option<IpNet> {
        let nic = || {
            let (id, _) = backend.rsplit_once('/')?.0.rsplit_once('/')?;
            let nic = self.facts.view.get::<Nic>(scope, &ResourceId::new(id)).ok()??;
            nic.wiring.addresses.first().map(|it| it.private)
        };
        backend.trim().parse::<IpAddr>().ok().map(IpNet::from).or_else(nic)
    }

    fn check_backends(
        &mut self,
        backends: &Backends<'f>,
        source: &Source<'a>,
        near: &Vicinity<'_, 'a>,
    ) {
        let (Backends { scope, subnet, addresses, .. }, at) = (backends, backends.site());
        if source.cluster.is_some_and(|it| it.stopped) {
            return;
        }
        let Some(pods) = routed_pods(source) else {
            // Overlay takes it from the nodes' subnets to the pods, by rules of Azure's own.
            let ranges = source.nodes.iter().flat_map(|it| &it.ranges).copied();
            let aim = Aim::Pods { cluster: source.name.clone() };
            let need = Need::of_subnet(scope, subnet, aim, ranges.map(Target::address).collect());
            if let Some(mut trip) = self.follow(&need) {
                trip.is_delegated = true;
                self.report(&need, &trip);
            }
            return;
        };
        if pods.table.is_none() {
            self.count(at, false);
            return self.doubt(at, &Doubt::WhichTable { cluster: pods.cluster });
        }
        let paths = self.flows.paths(scope);
        let takes_them = |rival: &Pods<'a>| {
            let mut prefixes = rival.routes.iter().filter_map(|it| it.to.prefix());
            prefixes.any(|it| overlap(&[it], addresses).is_some())
                && paths.has_any_of(subnet, rival)
        };
        if !paths.has_any_of(subnet, &pods)
            && let Some(rival) =
                near.all().find(|it| routed_pods(it).is_some_and(|it| takes_them(&it)))
        {
            return self.report_usurper(backends, (source, &pods), rival, near);
        }
        let (need, unrouted) = backends.to_pods(&pods);
        self.check(&need);
        if let Some(&address) = unrouted.first() {
            let what = Broken::UnroutedBackend { address, cluster: pods.cluster.clone() };
            self.count(at, false);
            self.broken(
                at,
                None,
                Breakage { what, fix: Some(Proposal::new(Remedy::SeeController, [])) },
            );
        }
    }

    /// The subnet's table sends the backends' addresses to another cluster, which has the same pod range.
    fn report_usurper(
        &mut self,
        backends: &Backends<'f>,
        (source, pods): (&Source<'a>, &Pods<'a>),
        rival: &Source<'a>,
        near: &Vicinity<'_, 'a>,
    ) {
        let (Backends { scope, subnet, .. }, at) = (backends, backends.site());
        let gateways = self.facts.view.in_subnet::<AppGateway>(scope, subnet).unwrap_or_default();
        if gateways.iter().flat_map(|it| near.behind(it)).any(|it| it.id == rival.id) {
            return self.report_rivals(backends, &[source, rival], true);
        }
        let what = Broken::OthersPods { aim: pods.aim(), rival: rival.name.clone() };
        let fix = Some(self.flows.paths(scope).tags_for(subnet, pods));
        self.count(at, false);
        self.broken(at, Some((subnet, Some(pods))), Breakage { what, fix });
        // No gateway here sends to the other cluster, so its routes may give way.
        for repair in self.audit.entries.last_mut().into_iter().flat_map(|it| &mut it.repair) {
            repair.clusters.retain(|it| !rival.answers_to(it));
            for tag in repair.tags.iter_mut().filter(|it| it.key == Key::Clusters) {
                tag.value = tag.value.split(' ').filter(|it| !rival.answers_to(it)).join(" ");
            }
        }
    }

    /// Several clusters have the backends' addresses. If they are all the gateway's, one of them must lose.
    fn report_rivals(
        &mut self,
        backends: &Backends<'f>,
        clusters: &[&Source<'a>],
        are_all_its: bool,
    ) {
        let (Backends { scope, subnet, addresses, .. }, at) = (backends, backends.site());
        let Some(&address) = addresses.first() else { return };
        let paths = self.flows.paths(scope);
        let may_reach = |source: &&Source<'a>| {
            routed_pods(source).is_none_or(|pods| {
                let (need, unrouted) = backends.to_pods(&pods);
                let is_open =
                    self.flows.follow(&need.flow).is_some_and(|it| it.verdict() != Verdict::Broken);
                // A route to another cluster's node would pass for one to an appliance.
                let is_others = clusters
                    .iter()
                    .filter_map(|it| routed_pods(it))
                    .any(|it| paths.has_any_of(subnet, &it));
                unrouted.is_empty() && is_open && (paths.has_any_of(subnet, &pods) || !is_others)
            })
        };
        let is_lost = !clusters.iter().any(may_reach);
        let clusters = names(clusters);
        self.count(at, false);
        let (what, remedy) = if are_all_its {
            (Broken::SameRange { address, clusters }, Remedy::Renumber)
        } else if is_lost {
            (Broken::WhosePods { address, clusters }, Remedy::NameCluster)
        } else {
            return self.doubt(at, &Doubt::WhosePods { address, clusters });
        };
        self.broken(at, None, Breakage { what, fix: Some(Proposal::new(remedy, [])) });
    }
}
