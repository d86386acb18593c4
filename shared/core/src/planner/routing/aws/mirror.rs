//! A table that asks for copies of a cluster's pod routes.

use std::collections::BTreeSet;

use super::cluster::{is_being_deleted, no_such_cluster};
use crate::facts::pods::are_twins;
use crate::facts::{Facts, Known, Subject, Vpc, all};
use crate::id::{Origin, SourceId};
use crate::model::Table;
use crate::owner::{self, OwnerTag};
use crate::planner::common::Decisions;
use crate::planner::routing::mirror::{self, RouteSource};
use crate::report::evidence::{Evidence, Mirror};
use crate::report::{Decision, Purpose, Reason};
use crate::route::{self, Route};
use crate::tags::Key;

/// A table that a cloud controller may be writing to, with its pod routes.
type Written<'a> = (&'a Table, Vec<&'a Route>);

pub fn plan<'a>(
    facts: &Facts<'a>,
    subject: &Subject,
    vpc: &Vpc<'a>,
    table: &'a Table,
) -> Decisions {
    let words = facts.settings(&vpc.scope, &table.id.0, &table.tags).mirror;
    if words.is_empty() {
        return Ok(Vec::new());
    }
    let decide = |evidence: &dyn Evidence| Decision::new(&vpc.scope, &table.id.0, evidence);
    let copies = &facts.memory.of(&table.id).copies;
    let is_copied = |source: &Table| copies.has_source(&SourceId::table(&source.id));

    let (mut decisions, mut found) = (Vec::new(), Vec::new());
    // The tables that the words stand for, and those of the words that have one source.
    let (mut named, mut settled) = (BTreeSet::new(), BTreeSet::new());
    for word in words {
        let tables = vpc.named(facts, &word).tables;
        named.extend(tables.iter().map(|table| &table.id));
        match &sources_among(facts, vpc, &tables, is_copied)?[..] {
            _ if tables.is_empty() => {
                decisions.push(decide(&no_such_cluster(facts, vpc, Key::Mirror, &word)?))
            }
            [] => decisions.push(decide(&Mirror::NoPodRoutes { cluster: word })),
            [(source, _)] if source.id == table.id => {
                return Ok(vec![decide(&Mirror::IsTheSource { cluster: word })]);
            }
            [source] => {
                settled.extend(tables.iter().map(|table| &table.id));
                found.push((word, source.clone()));
            }
            several => {
                let tables = several.iter().map(|(table, _)| table.id.clone()).collect();
                decisions.push(decide(&Mirror::SeveralSources { cluster: word, tables }));
            }
        }
    }
    if let Some(other) = owner::owner_tags(&table.tags).find(OwnerTag::is_discovery)
        && !named.contains(&table.id)
        && !vpc.pod_routes(facts, table)?.is_empty()
    {
        return Ok(vec![decide(&Mirror::IsAnothersSource { cluster: other.cluster.to_owned() })]);
    }

    // Whichever is copied now goes first, and so keeps working.
    found.sort_by_key(|(_, (source, _))| !is_copied(source));
    let mut sources = Vec::<RouteSource<'_>>::new();
    for (name, (source, routes)) in found {
        let id = SourceId::table(&source.id);
        let leaving = is_being_deleted(facts, subject, vpc, source)?;
        let routes = if leaving { Vec::new() } else { routes };
        let is_new = !is_copied(source);
        let is_twin = |other: &[&Route]| is_new && !routes.is_empty() && are_twins(other, &routes);
        if sources.iter().any(|other| other.id == id || is_twin(&other.routes)) {
            continue;
        }
        if is_new && let Some(rival) = sources.iter().find(|it| overlap(&it.routes, &routes)) {
            let rival = rival.name.clone();
            decisions.push(decide(&Mirror::Overlapping { cluster: name, rival }));
        } else if leaving {
            sources.push(RouteSource::ended(&id, name));
        } else {
            let others = vpc.routes_to_machines(facts, source)?.others;
            let nodes = Vec::new();
            let adopts = !may_be_a_source(facts, vpc, table, source);
            sources.push(RouteSource {
                id,
                name,
                routes,
                others,
                nodes,
                prunes: true,
                leaving,
                adopts,
            });
        }
    }
    let former: Vec<_> =
        copies.sources().filter(|id| sources.iter().all(|source| source.id != **id)).collect();
    for id in former {
        let Origin::Table(former) = id.origin() else { continue };
        if facts.view.get_surely::<Table>(&vpc.scope, &former)?.is_none() {
            sources.push(RouteSource::ended(id, format!("deleted table {former}")));
        } else if settled.contains(&former) {
            sources.push(RouteSource::ended(id, former.to_string()));
        } else if !named.contains(&former) {
            sources.push(RouteSource::ended(id, former.to_string()).dismissed());
        }
    }

    let kept = mirror::keep(facts, subject, &table.id, table, &sources, Purpose::Request);
    if !kept.is_empty() {
        decisions.retain(|decision| decision.finding.reason != Reason::NoRoutesNeeded);
    }
    decisions.extend(kept);
    Ok(decisions)
}

/// Whether the routes in a mirror of `source` may be originals. A cloud controller finds its table by
/// a tag, and a table that another one mirrors must go on having routes of its own.
fn may_be_a_source<'a>(facts: &Facts<'a>, vpc: &Vpc<'a>, table: &Table, source: &Table) -> bool {
    let mirrors_it = |other: &&Table| {
        facts.settings(&vpc.scope, &other.id.0, &other.tags).mirror.iter().any(|word| {
            let named = vpc.named(facts, word);
            (named.directly || other.id == source.id)
                && named.tables.iter().any(|it| it.id == table.id)
        })
    };
    let has_routes = table
        .routes
        .iter()
        .any(|it| it.via.is_machine() && !facts.memory.of(&table.id).copies.includes(it));
    owner::owner_tags(&table.tags).any(|tag| tag.is_discovery())
        || (has_routes && vpc.tables.iter().any(mirrors_it))
}

/// Tools tag every table of a cluster alike, so the pod routes tell which is the source. Once those
/// are all gone, the ledger does.
fn sources_among<'a>(
    facts: &Facts<'a>,
    vpc: &Vpc<'a>,
    tables: &[&'a Table],
    is_copied: impl Fn(&Table) -> bool,
) -> Known<Vec<Written<'a>>> {
    let mut candidates =
        all(tables.iter().map(|&table| Ok((table, vpc.pod_routes(facts, table)?))))?;
    candidates.sort_by_key(|(table, _)| !is_copied(table));

    let by_preference: [&dyn Fn(&Written<'a>) -> bool; 4] = [
        &|(table, routes)| !routes.is_empty() && !vpc.is_mirror(facts, table),
        &|(table, _)| is_copied(table),
        &|(_, routes)| !routes.is_empty(),
        &|_| tables.len() == 1,
    ];
    let best = by_preference.into_iter().find(|keep| candidates.iter().any(keep));
    candidates.retain(|candidate| best.is_some_and(|keep| keep(candidate)));

    // Gardener writes the same routes to each zone's table. Those are one source.
    let mut distinct = Vec::<Written<'a>>::new();
    for candidate in candidates {
        if !distinct.iter().any(|(_, routes)| are_twins(routes, &candidate.1)) {
            distinct.push(candidate);
        }
    }
    Ok(distinct)
}

fn overlap(a: &[&Route], b: &[&Route]) -> bool {
    let prefixes =
        |routes: &[&Route]| routes.iter().filter_map(|route| route.to.prefix()).collect::<Vec<_>>();
    route::overlap(&prefixes(a), &prefixes(b)).is_some()
}
