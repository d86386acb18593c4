//! What is broken in a VPC, and which tags would help.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::auditor::{Auditor, Site};
use super::result::Topic;
use crate::diagnosis;
use crate::facts::pods::is_wider_than_any_node;
use crate::facts::{Facts, Known, Vpc};
use crate::id::{ResourceId, Scope};
use crate::model::{Machine, Network, Subnet};
use crate::owner;
use crate::path::{Paths, Pods};
use crate::report::Command;
use crate::report::evidence::{Advice, Doubt, Proposal, Remedy};
use crate::route::Route;
use crate::tags::Key;

fn place<'p>(vpc: &'p Vpc<'_>, resource: &'p ResourceId) -> Site<'p> {
    Site { scope: &vpc.scope, network: &vpc.network.id, resource }
}

impl<'a> Auditor<'_, 'a> {
    pub(super) fn examine_vpcs(&mut self, scope: &Scope) {
        let (facts, networks) = (self.facts, self.facts.view.found::<Network>(scope));
        // Another account's VPC is audited there, where its gateways and tags can be seen.
        for network in networks.iter().filter(|network| !network.borrowed) {
            let examined = facts.vpc(scope, network).and_then(|vpc| {
                let found = self.find_breakage(&vpc);
                found.and(self.advise(&vpc))
            });
            if let Err(why) = examined {
                let at = Site { scope, network: &network.id, resource: &network.id };
                self.doubt(at, &Doubt::Unread { why });
            }
        }
    }

    fn find_breakage(&mut self, vpc: &Vpc<'a>) -> Known<()> {
        let facts = self.facts;
        let paths = Paths::new(facts, &vpc.scope);
        let in_use = vpc.subnets.iter().filter_map(|subnet| vpc.table_of(&subnet.id).ok());
        for table in in_use.unique_by(|table| &table.id) {
            if let Some(broken) = diagnosis::dead_route(&paths, vpc, table)? {
                self.broken(place(vpc, &table.id), broken);
            }
        }
        for (subnet, broken) in diagnosis::without_egress(&paths, vpc)? {
            // A default route that is dead has been reported with its table.
            if !vpc.table_of(subnet)?.routes.iter().any(|route| route.to.is_ipv4_default()) {
                self.broken(place(vpc, subnet), broken);
            }
        }
        let mut known = BTreeMap::new();
        for (subnet, clusters) in clusters_by_subnet(facts, vpc)? {
            let at = place(vpc, &subnet.id);
            // A dead route in the gateway's own subnet has been reported with that table.
            let dead_end = diagnosis::dead_end(&paths, subnet)?.filter(|it| !it.is_blackhole());
            dead_end.into_iter().for_each(|broken| self.broken(at, broken));
            // Where no pod is routed, a dead machine was more likely a VPN or a firewall than a node.
            let table = vpc.table_of(&subnet.id)?;
            let is_unexplained = |route: &&Route| {
                route.blackhole && route.via.is_machine() && !is_wider_than_any_node(route)
            };
            if let Some(route) = table.routes.iter().find(is_unexplained)
                && !table.routes.iter().any(|route| route.via.is_machine() && !route.blackhole)
            {
                let doubt = Doubt::DeadMachine { table: table.id.clone(), route: route.clone() };
                self.doubt(at, &doubt);
            }
            for cluster in clusters {
                let pods = match known.entry(cluster.clone()) {
                    Entry::Occupied(pods) => pods.into_mut(),
                    Entry::Vacant(slot) => slot.insert(Pods::on_aws(facts, vpc, &cluster)?),
                };
                self.report_pods(&paths, at, subnet, (pods, &paths.to_pods(subnet, pods)));
            }
        }
        Ok(())
    }

    fn advise(&mut self, vpc: &Vpc<'a>) -> Known<()> {
        let facts = self.facts;
        let mut suggest = |id: &ResourceId, advice: Advice, key, cluster| {
            let fix = Proposal::new(Remedy::SetUpTag, [Command::tag(&vpc.scope, id, key, cluster)]);
            self.add(Topic::Advice, place(vpc, id), &advice, Some(fix));
        };
        let owners = vpc.tables.iter().flat_map(|table| owner::owner_tags(&table.tags));
        let Some(cluster) = owners.min_by_key(|tag| tag.tool).map(|tag| tag.cluster) else {
            return Ok(());
        };
        if facts.view.running_in(&vpc.scope, &vpc.network.id)?.is_none() {
            return Ok(());
        }
        for subnet in vpc.subnets.iter().filter(|subnet| vpc.association(&subnet.id).is_none()) {
            let settings = facts.settings(&vpc.scope, &subnet.id.0, &subnet.tags);
            if settings.associate.is_empty() && settings.route_table.is_none() {
                let advice = Advice::OnMainTable { cluster: cluster.to_owned() };
                suggest(&subnet.id, advice, Key::Associate, cluster);
            }
        }
        let (mut source, mut lacking) = (None, Vec::new());
        for &table in &vpc.tables {
            if !vpc.pod_routes(facts, table)?.is_empty() {
                source = source.or(owner::owner_tags(&table.tags).next());
            } else if !table.associations.is_empty()
                && facts.settings(&vpc.scope, &table.id.0, &table.tags).mirror.is_empty()
            {
                lacking.push(table);
            }
        }
        for (table, source) in lacking.into_iter().cartesian_product(source) {
            let advice = Advice::LacksPodRoutes { cluster: source.cluster.to_owned() };
            suggest(&table.id, advice, Key::Mirror, source.cluster);
        }
        Ok(())
    }
}

/// The subnets that have a cluster's nodes or ask for its table, each with those clusters.
fn clusters_by_subnet<'a>(
    facts: &Facts<'a>,
    vpc: &Vpc<'a>,
) -> Known<Vec<(&'a Subnet, BTreeSet<String>)>> {
    let mut machines = facts.view.in_network::<Machine>(&vpc.scope, &vpc.network.id)?;
    machines.retain(|machine| !owner::is_bastion(&machine.tags));
    let by_subnet = machines.into_iter().into_group_map_by(|machine| machine.subnet.as_ref());
    let one_name = |name| facts.view.aliases(&vpc.scope, name).first().copied().unwrap_or(name);
    let each = vpc.subnets.iter().map(|&subnet| {
        let nodes = by_subnet.get(&Some(&subnet.id)).into_iter().flatten();
        let named = nodes.flat_map(|node| owner::memberships(&node.tags)).map(one_name);
        let asked = facts.settings(&vpc.scope, &subnet.id.0, &subnet.tags).associate;
        (subnet, named.map(str::to_owned).chain(asked).collect::<BTreeSet<_>>())
    });
    Ok(each.filter(|(_, clusters)| !clusters.is_empty()).collect())
}
