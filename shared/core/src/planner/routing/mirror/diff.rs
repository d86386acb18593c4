//! The difference between a mirror and its sources.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;

use crate::facts::pods::is_wider_than_any_node;
use crate::guard::Guard;
use crate::id::{Provider, SourceId, TableId};
use crate::ledger::{Copies, route_name};
use crate::model::Table;
use crate::report::evidence::Mirror;
use crate::route::{self, Destination, Hop, Route, RouteChange};

/// What one source wants in a mirror. Copies from a source that is not listed are left as they are.
pub struct RouteSource<'a> {
    pub id: SourceId,
    pub name: String,
    pub routes: Vec<&'a Route>,
    /// Its routes that would be pod routes, if their next hops were known to be its nodes.
    pub others: Vec<&'a Route>,
    /// Its node subnets, to recognise copies that the ledger has forgotten.
    pub nodes: Vec<IpNet>,
    /// Whether a route missing from `routes` is known to be gone.
    pub prunes: bool,
    pub leaving: bool,
    /// Whether a route that is identical to one of `routes` may become its copy.
    pub adopts: bool,
}

impl RouteSource<'_> {
    /// A source that is known to have no routes any more.
    pub fn ended(id: &SourceId, name: String) -> Self {
        let (routes, others, nodes) = Default::default();
        Self {
            id: id.clone(),
            name,
            routes,
            others,
            nodes,
            prunes: true,
            leaving: true,
            adopts: false,
        }
    }

    /// A source that is no longer asked for. Removing a tag leaves the network as it is, so its
    /// copies stay, but they give way to a source that needs their prefixes.
    pub fn dismissed(self) -> Self {
        Self { routes: Vec::new(), prunes: false, leaving: true, ..self }
    }

    /// A node may merely lack its tag, and pruning its route would cut its pods off.
    fn doubts(&self, copy: &Route) -> bool {
        self.others.iter().any(|route| route.same_path(copy) && !is_wider_than_any_node(route))
    }

    /// Whether a copy came from this source.
    pub fn wrote(&self, copies: &Copies, copy: &Route) -> bool {
        match (copies.at(&copy.to), &copy.via) {
            (Some((source, _)), _) => *source == self.id,
            (None, Hop::Ip(hop)) => self.nodes.iter().any(|range| range.contains(hop)),
            (None, _) => false,
        }
    }
}

/// One change to a mirror.
struct Write {
    change: RouteChange,
    source: SourceId,
    /// It puts back a copy that another writer removed or changed.
    repairs: bool,
    /// It removes the route of a source that is leaving.
    releases: bool,
}

#[derive(Default)]
pub struct Diff {
    writes: Vec<Write>,
    /// Somebody else's routes at destinations that a source needs.
    conflicts: Vec<Route>,
    /// The destinations that a source loses to another, by the names of the loser and the winner.
    taken: BTreeMap<(String, String), Vec<Destination>>,
    /// Copies of what no longer passes for a pod route, though the source still has it.
    doubted: Vec<Route>,
    /// Copies that are right as they are, but for a source other than the one that the ledger has.
    pub inherited: Vec<(Destination, SourceId)>,
}

/// The routes that each source has in the mirror, or is about to have, under the source's name.
#[derive(Default)]
struct Occupied<'r>(BTreeMap<&'r SourceId, (&'r str, Vec<&'r Route>)>);

impl<'r> Occupied<'r> {
    fn add(&mut self, source: &'r SourceId, name: &'r str, route: &'r Route) {
        self.0.entry(source).or_insert((name, Vec::new())).1.push(route);
    }

    /// Another source's route that shares addresses with `wanted`.
    fn rival(&self, source: &SourceId, wanted: &Route) -> Option<(&'r str, &'r Route)> {
        let overlaps = |route: &&&Route| {
            route::overlap(route.to.prefix().as_slice(), wanted.to.prefix().as_slice()).is_some()
        };
        let mut others = self.0.iter().filter(|(other, _)| **other != source);
        others.find_map(|(_, (name, routes))| Some((*name, *routes.iter().find(overlaps)?)))
    }
}

impl Diff {
    pub fn new(copies: &Copies, table: &Table, sources: &[RouteSource<'_>]) -> Self {
        let editable = || table.routes.iter().filter(|route| !route.propagated);
        let mut unclaimed: BTreeMap<_, _> = editable().map(|route| (&route.to, route)).collect();
        let author = |copy: &Route| sources.iter().find(|source| source.wrote(copies, copy));
        let wants: BTreeMap<_, _> = sources
            .iter()
            .flat_map(|source| source.routes.iter().map(|route| ((&source.id, &route.to), *route)))
            .collect();

        // A copy that stays keeps its addresses, so that what works today goes on working.
        let (mut diff, mut occupied) = (Self::default(), Occupied::default());
        let mut staying = BTreeSet::new();
        for copy in editable().filter(|route| copies.includes(route)) {
            let needs_it = |source: &&RouteSource<'_>| {
                wants.get(&(&source.id, &copy.to)).is_some_and(|it| it.same_path(copy))
            };
            // After a write that may or may not have landed, the next hop says whose it is.
            let user = author(copy).filter(needs_it).or_else(|| sources.iter().find(needs_it));
            let recorded = copies.at(&copy.to).map(|(source, _)| source);
            if let Some(user) = user.filter(|user| recorded.is_some_and(|by| *by != user.id)) {
                diff.inherited.push((copy.to.clone(), user.id.clone()));
            }
            let holder = match user.or_else(|| author(copy)) {
                Some(source) if source.leaving => None,
                Some(source) if source.doubts(copy) => {
                    diff.doubted.push(copy.clone());
                    Some((&source.id, source.name.as_str()))
                }
                Some(it) if it.prunes && !wants.contains_key(&(&it.id, &copy.to)) => None,
                Some(source) => Some((&source.id, source.name.as_str())),
                None => recorded.map(|source| (source, source.name())),
            };
            if let Some((source, name)) = holder {
                occupied.add(source, name, copy);
                staying.insert(&copy.to);
            }
        }

        for source in sources {
            for &wanted in &source.routes {
                let before = unclaimed.get(&wanted.to).copied();
                let recorded = copies.at(&wanted.to);
                if before.is_some_and(|route| route.same_path(wanted)) {
                    // It is there already.
                } else if let Some((rival, theirs)) = occupied.rival(&source.id, wanted) {
                    if !theirs.same_path(wanted) {
                        let names = (source.name.clone(), rival.to_owned());
                        diff.taken.entry(names).or_default().push(wanted.to.clone());
                    }
                    continue;
                } else if let Some(foreign) = before.filter(|route| !copies.includes(route)) {
                    diff.conflicts.push(foreign.clone());
                } else {
                    let repairs = recorded.is_some_and(|(_, it)| {
                        it.pending.is_none() && it.via.same_target(&wanted.via)
                    });
                    let after = Some(copy_of(wanted, table, before));
                    let change = RouteChange { before: before.cloned(), after };
                    let source = source.id.clone();
                    diff.writes.push(Write { change, source, repairs, releases: false });
                }
                unclaimed.remove(&wanted.to);
                occupied.add(&source.id, &source.name, wanted);
            }
        }

        unclaimed.retain(|to, route| copies.includes(route) && !staying.contains(to));
        for copy in unclaimed.into_values() {
            let pruning = author(copy).filter(|it| it.prunes && Guard::MirrorsFollowNodes.is_on());
            if let Some(RouteSource { id, leaving, .. }) = pruning {
                let change = RouteChange { before: Some(copy.clone()), after: None };
                let (source, releases) = (id.clone(), *leaving);
                diff.writes.push(Write { change, source, repairs: false, releases });
            }
        }
        // Removals first, so that a table at its quota has room for the additions.
        diff.writes.sort_by_key(|write| write.change.after.is_some());
        diff
    }

    /// Gives up the additions if the result would not fit, and says so. The other changes make no
    /// table larger, and go on. AWS counts each address family apart.
    pub fn fit(&mut self, table: &Table, quota: usize) -> Option<Mirror> {
        let apart = table.id.provider() == Provider::Aws;
        let family = |route: &Route| apart && matches!(route.to.prefix(), Some(IpNet::V6(_)));
        let result = self.result(table);
        let mut refused = None;
        for ipv6 in [false, true] {
            let needed =
                result.iter().filter(|route| !route.propagated && family(route) == ipv6).count();
            let adds = |Write { change, .. }: &Write| {
                change.before.is_none()
                    && change.after.as_ref().is_some_and(|route| family(route) == ipv6)
            };
            if needed > quota && self.writes.iter().any(adds) {
                self.writes.retain(|write| !adds(write));
                refused = Some(Mirror::Full { table: table.id.clone(), needed, quota });
            }
        }
        refused
    }

    /// What keeps the mirror from being simply right.
    pub fn obstacles(&self, table: &TableId) -> impl Iterator<Item = Mirror> {
        let any = |routes: &[Route]| (!routes.is_empty()).then(|| (table.clone(), routes.to_vec()));
        let in_the_way =
            any(&self.conflicts).map(|(table, routes)| Mirror::InTheWay { table, routes });
        let doubted = any(&self.doubted).map(|(table, routes)| Mirror::Doubted { table, routes });
        let taken = self.taken.clone().into_iter().map(|((cluster, rival), prefixes)| {
            Mirror::Taken { table: table.clone(), cluster, prefixes, rival }
        });
        in_the_way.into_iter().chain(taken).chain(doubted)
    }

    /// The table's routes once the changes are made.
    pub fn result(&self, table: &Table) -> Vec<Route> {
        route::changed(&table.routes, &self.changes())
    }

    pub fn changes(&self) -> Vec<RouteChange> {
        self.writes.iter().map(|write| write.change.clone()).collect()
    }

    /// The new and re-pointed routes, with their sources.
    pub fn copies(&self) -> Vec<(SourceId, Route)> {
        let copy = |write: &Write| Some((write.source.clone(), write.change.after.clone()?));
        self.writes.iter().filter_map(copy).collect()
    }

    pub fn repairs(&self) -> bool {
        self.writes.iter().any(|write| write.repairs)
    }

    pub fn only_releases(&self) -> bool {
        self.writes.iter().all(|write| write.releases)
    }
}

fn copy_of(wanted: &Route, table: &Table, before: Option<&Route>) -> Route {
    let name = || before.and_then(|it| it.name.clone()).unwrap_or_else(|| route_name(&wanted.to));
    let name = (table.id.provider() == Provider::Azure).then(name);
    Route { name, ..Route::new(wanted.to.clone(), wanted.via.clone()) }
}
