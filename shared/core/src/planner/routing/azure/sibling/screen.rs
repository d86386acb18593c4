//! Which of the clusters that need routes a sibling subnet can serve.

use super::Situation;
use crate::facts::azure::{Routing, Source};
use crate::model::Table;
use crate::planner::routing::azure::sources::{consents, routes_of, why_no_table};
use crate::report::Decision;
use crate::report::evidence::{Sibling, Subnets};
use crate::route::overlap;

impl<'a> Situation<'a, '_> {
    /// Fills in `serving`, and returns a refusal for each cluster that needs routes and is not in
    /// it. Whichever works now keeps working.
    pub(super) fn screen(&mut self) -> Vec<Decision> {
        let (mut refusals, mut reachable) = (Vec::new(), Vec::new());
        let wanted = self.sources.iter().filter(|it| it.served && it.needs_routes());
        for &source in wanted.collect::<Vec<_>>() {
            let incumbent = self.is_incumbent(source);
            if let Some(no_path) = self.no_path(source) {
                refusals.push(self.decide(&no_path));
            } else if incumbent
                && self.current.is_none()
                && source.is_left_detached(self.vnet.facts)
            {
                refusals.push(self.decide(&Subnets::LeftDetached { cluster: source.name.clone() }));
            } else {
                reachable.push((source, incumbent));
            }
        }
        for &(source, incumbent) in &reachable {
            let mut rivals =
                reachable.iter().map(|(other, _)| *other).filter(|other| other.id != source.id);
            let clash =
                rivals.find_map(|rival| clash(source, rival)).or_else(|| self.hijack(source));
            // A migrating cluster's table goes before its pods stop needing the copies.
            let has_routes =
                source.table.is_some() || (incumbent && source.routing == Routing::Migrating);
            match clash.filter(|_| !incumbent) {
                Some(clash) => refusals.push(self.decide(&clash)),
                None if !has_routes => refusals.push(self.decide(&why_no_table(source))),
                None => self.serving.push(source),
            }
        }
        refusals
    }

    /// Whether the subnet reaches this cluster's pods now, or did until its table was removed.
    fn is_incumbent(&self, source: &Source<'a>) -> bool {
        let last = self.vnet.facts.memory.of(&self.subnet.id).association.last_table.as_ref();
        let Some(table) = self.subnet.table.as_ref().or(last) else { return false };
        let (copies, author) = (&self.vnet.facts.memory.of(table).copies, routes_of(source));
        let mut routes = self.current.iter().flat_map(|table| &table.routes);
        let is_by_hand = |table: &Table| {
            let pods = source.pod_routes();
            consents(self.vnet.facts, table, source)
                && table.routes.iter().any(|route| pods.iter().any(|it| it.same_path(route)))
        };
        source.uses(table)
            || copies.has_source(&source.id)
            || routes.any(|route| copies.includes(route) && author.wrote(copies, route))
            || self.current.is_some_and(is_by_hand)
    }

    fn no_path(&self, source: &Source<'_>) -> Option<Sibling> {
        let (here, cluster) = (self.vnet.network, source.name.clone());
        let Some(home) = source.home else { return Some(Sibling::HomeNotFound { cluster }) };
        let connected = home.id == here.id || here.is_peered_with(home);
        let (home, here) = (home.id.clone(), here.id.clone());
        (!connected).then_some(Sibling::NotPeered { cluster, home, here })
    }

    /// Pod routes for addresses of this VNet would take its own traffic away.
    fn hijack(&self, source: &Source<'_>) -> Option<Sibling> {
        let remote = source.home.is_some_and(|home| home.id != self.vnet.network.id);
        let range = overlap(&source.pod_space(), &self.vnet.network.ranges).filter(|_| remote)?;
        Some(Sibling::OverlapsVnet { cluster: source.name.clone(), range })
    }
}

/// Why one table cannot serve `source` as well as `other`.
fn clash(source: &Source<'_>, other: &Source<'_>) -> Option<Sibling> {
    let (cluster, rival) = (source.name.clone(), other.name.clone());
    if let Some(range) = overlap(&source.pod_space(), &other.pod_space()) {
        return Some(Sibling::OverlapsRival { cluster, range, rival });
    }
    let shared = source.nodes.iter().find(|subnet| other.has_nodes_in(subnet))?;
    Some(Sibling::SharesNodeSubnet { cluster, rival, subnet: shared.id.clone() })
}
