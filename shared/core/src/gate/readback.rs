//! The reads around a write: the last look before it, and the one that shows it to be done. No write
//! counts as applied without that.

use crate::guard::Guard;
use crate::id::{NetworkId, Provider, ResourceId, Scope, TableRef};
use crate::inventory::Query;
use crate::model::{InUse, Kind, RecordSet, Resources, State, Subnet, Table, ZoneContents, tag};
use crate::step::Step;
use crate::tags::Key;

/// There is none for a table that has no id yet.
pub fn query(scope: &Scope, step: &Step) -> Option<Query> {
    let by_id = |kind: Kind, id: &ResourceId| Query::showing(scope, kind, id);
    Some(match step {
        Step::SetTable { subnet, .. } if subnet.provider() == Provider::Azure => {
            by_id(Kind::Subnet, subnet)
        }
        // AWS lists associations on the table.
        Step::SetTable { before, after: None, .. } => by_id(Kind::Table, before.as_ref()?),
        Step::SetTable { after: Some(table), .. }
        | Step::CreateTable { table, .. }
        | Step::SetRoutes { table, .. } => by_id(Kind::Table, table.id()?),
        Step::NameTable { table, .. } => by_id(Kind::Table, table),
        Step::Delete { kind, id, .. } => by_id(*kind, id),
        Step::SetNat { subnet, .. } => by_id(Kind::Subnet, subnet),
        Step::SetRecords { zone, .. } => by_id(Kind::ZoneContents, zone),
        Step::CreateLink { id, .. } => by_id(Kind::Link, id),
    })
}

/// `seen` is the complete answer to [`query`], sorted as [`Resources::merge`] leaves it.
pub fn is_done(step: &Step, seen: &Resources) -> bool {
    let table = |table: &TableRef| seen.get::<Table>(table.id()?);
    match step {
        Step::SetTable { subnet, after, .. } if subnet.provider() == Provider::Azure => seen
            .get::<Subnet>(subnet)
            .is_some_and(|found| found.table.as_ref().map(TableRef::from) == *after),
        Step::SetTable { subnet, after: Some(after), .. } => {
            table(after).is_some_and(|it| it.association_with(subnet).is_some())
        }
        Step::SetTable { subnet, after: None, .. } => {
            seen.tables.iter().all(|it| it.association_with(subnet).is_none())
        }
        Step::CreateTable { table: id, routes, .. } => table(id).is_some_and(|it| {
            routes.iter().all(|route| it.routes.iter().any(|found| found.same_path(route)))
        }),
        Step::SetRoutes { table: id, changes } => {
            table(id).is_some_and(|it| changes.iter().all(|change| change.is_done_in(&it.routes)))
        }
        Step::NameTable { table, name } => seen
            .get::<Table>(table)
            .is_some_and(|it| tag(&it.tags, &Key::RouteTable.to_string()) == Some(name)),
        Step::SetNat { subnet, after, .. } => {
            seen.get::<Subnet>(subnet).is_some_and(|it| it.nat == *after)
        }
        Step::SetRecords { zone, before, after } => {
            seen.get::<ZoneContents>(zone).is_some_and(|it| {
                let has =
                    |record: &RecordSet| it.records.iter().any(|found| found.same_key(record));
                after.iter().all(has) && !before.iter().any(has)
            })
        }
        Step::CreateLink { id, .. } => seen.find(Kind::Link, id).is_some(),
        // Its controller may already have made another of the same name.
        Step::Delete { kind, id, uid, .. } => seen
            .find(*kind, id)
            .is_none_or(|left| left.state == State::Deleting || left.uid != uid.as_ref()),
    }
}

/// As much of a step as `seen` shows to be done. On AWS each route is a call of its own, so a step
/// can stop half way. On either cloud, a later write can have undone a part of it.
pub fn done_part(step: &Step, seen: &Resources) -> Option<Step> {
    match step {
        // Its routes follow its cluster's nodes from the start, so only its tags show it.
        Step::CreateTable { table, tags, .. } => {
            let made = &seen.get::<Table>(table.id()?)?.tags;
            tags.iter().all(|(key, value)| made.get(key) == Some(value)).then(|| step.clone())
        }
        Step::SetRoutes { table, changes } => {
            let routes = &seen.get::<Table>(table.id()?)?.routes;
            let changes: Vec<_> =
                changes.iter().filter(|change| change.is_done_in(routes)).cloned().collect();
            (!changes.is_empty()).then(|| Step::SetRoutes { table: table.clone(), changes })
        }
        Step::SetTable { .. }
        | Step::NameTable { .. }
        | Step::SetNat { .. }
        | Step::SetRecords { .. }
        | Step::CreateLink { .. }
        | Step::Delete { .. } => is_done(step, seen).then(|| step.clone()),
    }
}

/// The read to make straight before a deletion that the cloud would let through while the resource
/// is in use.
pub fn last_look(scope: &Scope, step: &Step, vpc: Option<&NetworkId>) -> Option<Query> {
    let Step::Delete { kind, id, .. } = step else { return None };
    match kind.spec().deletion(scope.provider())?.in_use {
        InUse::LastLook(list) => Some(Query::related(scope, list, id, vpc)),
        InUse::Refused => None,
    }
}

/// Whether the answer to [`last_look`] shows a use of the resource, or a record that was not `saved`.
pub fn shows_use(id: &ResourceId, seen: &Resources, saved: &Resources) -> bool {
    let saved = saved.zone_contents.iter().flat_map(|it| &it.records);
    let mut records = seen.zone_contents.iter().flat_map(|it| &it.records);
    (seen.edges().any(|edge| edge.used == *id) && Guard::RoutesToANat.is_on())
        || records.any(|found| !saved.clone().any(|it| it.same_key(found)))
}
