//! What must work in a VPC.

use itertools::Itertools;

use super::auditor::{Auditor, Site};
use super::need::Need;
use super::residents::{Resident, residents};
use crate::diagnosis;
use crate::facts::pods::is_wider_than_any_node;
use crate::facts::{Changes, Known, Vpc};
use crate::id::Scope;
use crate::model::{Network, Table};
use crate::path::{Paths, Pods};
use crate::report::evidence::Doubt;
use crate::route::Route;

impl<'f, 'a> Auditor<'f, 'a> {
    pub(super) fn examine_vpcs(&mut self, scope: &'f Scope) {
        let facts = self.facts;
        for network in facts.view.found::<Network>(scope) {
            self.advised = self.advised.take().map(Changes::only_to_filters);
            // A shared VPC is audited in its owner's account, where its gateways and tags can be seen.
            if network.borrowed && facts.view.lender_of(scope, &network.id) != Ok(None) {
                continue;
            }
            let examined = facts.vpc(scope, network).and_then(|vpc| {
                let found = self.examine_vpc(scope, &vpc);
                found.and(if network.borrowed { Ok(()) } else { self.hint_at_vpc(&vpc) })
            });
            if let Err(why) = examined {
                let at = Site { scope, network: &network.id, resource: &network.id };
                self.doubt(at, &Doubt::Unread { why });
            }
        }
    }

    fn examine_vpc(&mut self, scope: &'f Scope, vpc: &Vpc<'a>) -> Known<()> {
        let (facts, paths) = (self.facts, Paths::new(self.facts, scope));
        let in_use = vpc.subnets.iter().filter_map(|subnet| vpc.table_of(&subnet.id).ok());
        for table in in_use.unique_by(|table| &table.id) {
            if let Some(broken) = diagnosis::dead_route(&paths, vpc, table)? {
                self.broken(
                    Site { scope, network: &vpc.network.id, resource: &table.id },
                    None,
                    broken,
                );
            }
        }
        let clusters = residents(&self.flows, scope, &vpc.subnets, &[])?;
        let cut_off =
            if vpc.network.borrowed { Vec::new() } else { diagnosis::without_egress(&paths, vpc)? };
        for cluster in &clusters {
            self.check_ways_out(cluster, &cut_off);
            self.check_pods(cluster, &Pods::on_aws(facts, vpc, &cluster.name)?);
            let unrouted = diagnosis::unrouted_on_aws(facts, vpc, &cluster.name)?;
            if let Some((post, broken)) = cluster.posts.first().zip(unrouted) {
                self.broken(Site::subnet(scope, post.subnet), None, broken);
            }
            self.check_nodes(cluster);
            for post in &cluster.posts {
                self.doubt_dead_machine(
                    Site::subnet(scope, post.subnet),
                    vpc.table_of(&post.subnet.id)?,
                );
            }
        }
        self.check_balancers(scope, &vpc.subnets, &clusters);

        // These may have nodes that show only as interfaces, or that are yet to start.
        for (id, broken) in cut_off {
            let subnet = vpc.subnets.iter().find(|it| it.id == *id);
            let is_new = |it: &Resident<'f>| it.posts.iter().all(|it| it.subnet.id != *id);
            // A default route that is dead has been reported with its table.
            let has_route = vpc.table_of(id)?.routes.iter().any(|route| route.to.is_ipv4_default());
            if let Some(subnet) = subnet.filter(|_| !has_route && clusters.iter().all(is_new)) {
                self.audit.needed.extend(
                    facts
                        .unrouted_gateways(scope, &vpc.network.id)?
                        .iter()
                        .map(|it| it.id.0.clone()),
                );
                self.broken(Site::subnet(scope, subnet), Some((subnet, None)), broken);
            }
        }
        for &subnet in &vpc.subnets {
            let has_nodes = |it: &Resident<'f>| it.posts.iter().any(|it| it.subnet.id == subnet.id);
            for word in facts.settings(scope, &subnet.id.0, &subnet.tags).associate {
                if !clusters.iter().any(|it| has_nodes(it) && it.name.eq_ignore_ascii_case(&word)) {
                    self.check(&Need::to_pods(scope, subnet, &Pods::on_aws(facts, vpc, &word)?));
                    let dead_end = diagnosis::dead_end(&paths, subnet)?;
                    if let Some(broken) =
                        dead_end.filter(|it| !it.is_blackhole() && !clusters.iter().any(has_nodes))
                    {
                        self.broken(Site::subnet(scope, subnet), Some((subnet, None)), broken);
                    }
                }
            }
        }
        Ok(())
    }

    /// Where no pod is routed, a dead machine was more likely a VPN or a firewall than a node.
    fn doubt_dead_machine(&mut self, at: Site<'_>, table: &Table) {
        let is_unexplained = |route: &&Route| {
            route.blackhole && route.via.is_machine() && !is_wider_than_any_node(route)
        };
        if let Some(route) = table.routes.iter().find(is_unexplained)
            && !table.routes.iter().any(|route| route.via.is_machine() && !route.blackhole)
        {
            self.doubt(at, &Doubt::DeadMachine { table: table.id.clone(), route: route.clone() });
        }
    }
}
