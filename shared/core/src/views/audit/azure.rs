//! What must work in a VNet.

use itertools::Itertools;

use super::auditor::{Auditor, Site};
use super::need::Need;
use super::residents::{Post, Resident, residents};
use super::vicinity::{Living, Vicinity, routed_pods};
use crate::diagnosis::{Breakage, unrouted_on_azure};
use crate::facts::azure::{Routing, Source};
use crate::facts::{Changes, Known};
use crate::id::Scope;
use crate::model::{Network, State, Subnet};
use crate::report::evidence::{Broken, Doubt, Unknown};
use crate::route::is_one_address;

impl<'f, 'a> Auditor<'f, 'a> {
    pub(super) fn examine_vnets(&mut self, scope: &'f Scope) {
        let (facts, living) = (self.facts, Living::new(self.facts, scope));
        let index = living.index();
        for network in facts.view.found::<Network>(scope) {
            self.advised = self.advised.take().map(Changes::only_to_filters);
            let at = Site { scope, network: &network.id, resource: &network.id };
            let peers = network.peerings.iter().filter_map(|peering| living.of(&peering.remote));
            let unread = peers.filter_map(|it| it.as_ref().err());
            for why in unread.filter(|it| !matches!(it, Unknown::Outside { .. })) {
                self.doubt(at, &Doubt::Unread { why: why.clone() });
            }
            let Some(local) = living.of(&network.id) else { continue };
            let examined = local.as_ref().map_err(Clone::clone).and_then(|local| {
                let settings = facts.settings(scope, &network.id.0, &network.tags);
                let near = Vicinity::new((&living, &index), network, local, settings);
                let routed = local.iter().filter(|it| it.needs_routes()).collect_vec();
                let found = self.examine_vnet(scope, network, &near);
                self.hint_at_vnet(at, &near.settings, &routed);
                found
            });
            examined.unwrap_or_else(|why| self.doubt(at, &Doubt::Unread { why }));
        }
    }

    fn check_pod_routes(&mut self, cluster: &Resident<'f>, source: &Source<'a>) {
        let (Some(pods), Some(first)) = (routed_pods(source), cluster.posts.first()) else {
            return;
        };
        if source.table.is_none() && cluster.aks.is_some_and(|it| it.state == State::Ready) {
            for Post { scope, subnet, .. } in &cluster.posts {
                let (at, cluster) = (Site::subnet(scope, subnet), cluster.name.clone());
                self.count(at, false);
                match subnet.table {
                    Some(_) => self.doubt(at, &Doubt::WhichTable { cluster }),
                    None => self.broken(
                        at,
                        None,
                        Breakage { what: Broken::NoTable { cluster }, fix: None },
                    ),
                }
            }
            return;
        }
        self.check_pods(cluster, &pods);
        let nodes = cluster.posts.iter().flat_map(|it| &it.nodes);
        let running =
            nodes.filter(|it| it.nic().is_some() && it.is_primary() && is_one_address(&it.address));
        let addresses = running.map(|it| it.address.addr()).collect_vec();
        let at = Site::subnet(first.scope, first.subnet);
        self.count(at, false);
        if let Some(broken) =
            unrouted_on_azure(source, Some(&addresses[..]).filter(|it| !it.is_empty()))
        {
            self.broken(at, None, broken);
        }
    }

    fn examine_vnet(
        &mut self,
        scope: &'f Scope,
        network: &'a Network,
        near: &Vicinity<'_, 'a>,
    ) -> Known<()> {
        let subnets = self.facts.view.in_network::<Subnet>(scope, &network.id)?;
        for cluster in &residents(&self.flows, scope, &subnets, near.local)? {
            // A cluster that is moving to Overlay takes its table away from its own nodes.
            let source = near.local.iter().find(|it| {
                it.name.eq_ignore_ascii_case(&cluster.name) && it.routing == Routing::Routed
            });
            // Its table comes first, since that may also have its way out.
            source.into_iter().for_each(|source| self.check_pod_routes(cluster, source));
            self.check_ways_out(cluster, &[]);
            self.check_nodes(cluster);
            self.check_probes(cluster);
        }
        // A stopped cluster has no flows, but needs its gateway when it starts.
        for source in near.local {
            let Some(aks) = source.cluster.filter(|it| it.stopped && it.needs_a_gateway()) else {
                continue;
            };
            let bare = source.nodes.iter().filter(|it| it.nat.is_none());
            let spare = bare.flat_map(|it| self.flows.paths(scope).spare_gateways(it, Some(aks)));
            self.audit.needed.extend(spare.map(|it| it.id.0.clone()));
        }
        for subnet in subnets {
            let is_named = |word: &String| word.eq_ignore_ascii_case(subnet.id.name());
            let asked = if near.local.iter().any(|it| it.has_nodes_in(subnet) && it.needs_routes())
            {
                Vec::new()
            } else if subnet.app_gateway {
                self.check_gateways(scope, subnet, near)
            } else if subnet.is_reserved() {
                near.called(&self.facts.asked_for(scope, subnet))
            } else if near.settings.associate.iter().any(is_named) {
                near.served()
            } else {
                Vec::new()
            };
            for pods in asked.into_iter().filter_map(routed_pods) {
                self.check(&Need::to_pods(scope, subnet, &pods));
            }
        }
        Ok(())
    }
}
