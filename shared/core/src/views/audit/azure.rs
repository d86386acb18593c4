//! What must work in a VNet.

use itertools::Itertools;

use super::auditor::{Auditor, Site};
use super::need::Need;
use super::residents::residents;
use super::vicinity::{Living, Vicinity, routed_pods};
use crate::facts::Known;
use crate::facts::azure::Routing;
use crate::id::Scope;
use crate::model::{Network, Subnet};
use crate::report::evidence::{Doubt, Unknown};

impl<'f, 'a> Auditor<'f, 'a> {
    pub(super) fn examine_vnets(&mut self, scope: &'f Scope) {
        let (facts, living) = (self.facts, Living::new(self.facts, scope));
        let index = living.index();
        for network in facts.view.found::<Network>(scope) {
            self.advised = None;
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
            source.and_then(routed_pods).iter().for_each(|pods| self.check_pods(cluster, pods));
            self.check_ways_out(cluster, &[]);
            self.check_nodes(cluster);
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
