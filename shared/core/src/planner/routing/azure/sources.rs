//! What the rules for nodes and for siblings both ask of a cluster.

use crate::facts::Facts;
use crate::facts::azure::{Routing, Source, Vnet};
use crate::facts::pods::ranges_of;
use crate::guard::Guard;
use crate::id::{ResourceId, TableId};
use crate::model::{State, Subnet, Table};
use crate::planner::common::ids_of;
use crate::planner::routing::mirror::RouteSource;
use crate::report::evidence::{Evidence, NeedsNothing, Subnets};
use crate::report::{Decision, SetTag};
use crate::step::Step;
use crate::tags::Key;

pub fn decide(vnet: &Vnet<'_, '_>, about: &ResourceId, evidence: &dyn Evidence) -> Decision {
    Decision::new(vnet.scope(), about, evidence)
}

pub fn set_table(subnet: &Subnet, after: Option<&TableId>) -> Step {
    let (subnet, before) = (subnet.id.clone(), subnet.table.clone());
    Step::SetTable { subnet, before, after: after.map(Into::into), association: None }
}

/// Whether somebody's table has agreed to copies of a cluster's pod routes.
pub fn consents(facts: &Facts<'_>, table: &Table, source: &Source<'_>) -> bool {
    let Some(scope) = table.id.azure_scope() else { return false };
    let words = facts.settings(&scope, &table.id.0, &table.tags).mirror;
    words.iter().any(|word| source.answers_to(word)) || Guard::MirrorTag.is_off()
}

/// What a cluster wants in a mirror.
pub fn routes_of<'a>(source: &Source<'a>) -> RouteSource<'a> {
    let stopped = source.cluster.is_some_and(|cluster| cluster.stopped);
    let leaving = !source.needs_routes() || (stopped && Guard::PruneOnlyWhatIsGone.is_off());
    // Its table may lack routes for a while that its pods will need again.
    let paused = source.routing == Routing::Migrating || stopped;
    RouteSource {
        id: source.id.clone(),
        name: source.name.clone(),
        routes: if leaving { Vec::new() } else { source.pod_routes() },
        others: Vec::new(),
        nodes: ranges_of(&source.nodes),
        prunes: leaving || (!paused && source.table.is_some()),
        leaving,
        // The decision tables keep every cluster's own table from being a mirror.
        adopts: true,
    }
}

/// The sources of a mirror: those served now, those that have left, and those no longer asked for.
/// One that is only refused for now is left out, so its copies stay as they are.
pub fn mirror_sources<'a>(
    serving: &[&Source<'a>],
    all: &[&Source<'a>],
    allowed: impl Fn(&Source<'a>) -> bool,
) -> Vec<RouteSource<'a>> {
    let others = all.iter().filter(|source| serving.iter().all(|served| served.id != source.id));
    let others = others.filter_map(|source| {
        if source.served && allowed(source) {
            (!source.needs_routes()).then(|| routes_of(source))
        } else {
            Some(routes_of(source).dismissed())
        }
    });
    serving.iter().map(|source| routes_of(source)).chain(others).collect()
}

pub fn names(sources: &[&Source<'_>]) -> Vec<String> {
    sources.iter().map(|source| source.name.clone()).collect()
}

/// The refusal to replace somebody's table.
pub fn foreign_table(vnet: &Vnet<'_, '_>, table: &TableId, sources: &[&Source<'_>]) -> Subnets {
    let clusters = names(sources).join(" ");
    let consent = SetTag::new(vnet.scope(), table, Key::Mirror, &clusters);
    Subnets::HasAnothers { table: table.clone(), clusters, consent }
}

pub fn why_no_table(source: &Source<'_>) -> Subnets {
    let cluster = source.name.clone();
    let changing =
        source.cluster.is_some_and(|it| matches!(it.state, State::Creating | State::Updating));
    match (&source.own[..], &source.disputed[..]) {
        ([], _) if changing => Subnets::ClusterChanging { cluster },
        ([], []) => Subnets::NoKnownTable { cluster },
        (own, []) => Subnets::SeveralOwnTables { cluster, tables: ids_of(own) },
        (_, disputed) => Subnets::SeveralBroughtTables { cluster, tables: ids_of(disputed) },
    }
}

pub fn why_no_need(source: &Source<'_>) -> NeedsNothing {
    let cluster = source.name.clone();
    match source.routing {
        Routing::Leaving => NeedsNothing::Leaving { cluster },
        Routing::Gone => NeedsNothing::Gone { cluster },
        Routing::Migrating => NeedsNothing::Migrating { cluster },
        Routing::NotRouted | Routing::Routed => NeedsNothing::NotRouted { cluster },
    }
}
