//! A step as lines of before and after.

use itertools::Itertools;
use netmend_core::id::{Provider, TableRef, Target};
use netmend_core::route::{Route, RouteChange};
use netmend_core::step::Step;
use netmend_core::text::count;

use super::names::Names;
use super::view::Mark;

/// How many routes of one step are listed before the rest are folded.
const ROUTES_SHOWN: usize = 5;

/// One line of a before-and-after listing.
pub struct Edit {
    /// Empty on the line that stands for folded ones.
    pub mark: Option<Mark>,
    pub text: String,
}

/// The lines of one step, marked as following a wait.
pub fn later(mut lines: Vec<Edit>) -> Vec<Edit> {
    if let Some(step) = lines.first_mut() {
        *step = Edit { mark: Some(Mark::Wait), text: format!("later: {}", step.text) };
    }
    lines
}

/// `about` is the resource that the lines above have named.
pub fn of_step(step: &Step, about: &Target, names: &Names, verbose: bool) -> Vec<Edit> {
    let name = names.full(step.target());
    let of = if step.target() == *about { String::new() } else { format!(" of {name}") };
    let mut routes = Vec::new();
    let (mark, text) = match step {
        Step::SetTable { subnet, before, after, .. } => {
            let none = if subnet.provider() == Provider::Aws { "(main table)" } else { "(none)" };
            let [before, after] =
                [before.as_deref().map(Target::from), after.as_ref().map(TableRef::target)]
                    .map(|table| table.map_or(none.into(), |table| names.full(table)));
            (Mark::Change, format!("route table{of}: {before} -> {after}"))
        }
        Step::CreateTable { routes: first, .. } => {
            routes.extend(first.iter().map(added));
            (Mark::Add, format!("create route table {name}"))
        }
        Step::SetRoutes { changes, .. } => {
            routes.extend(changes.iter().filter_map(route_edit));
            (Mark::Change, format!("{}{of}:", count(changes.len(), "route")))
        }
        Step::NameTable { name, .. } => {
            (Mark::Add, format!("tag{of}: netmend-route-table = {name}"))
        }
        Step::Delete { kind, .. } => (Mark::Delete, format!("delete {kind} {name}")),
        Step::SetNat { before, after, .. } => {
            let [before, after] =
                [before, after].map(|nat| nat.as_ref().map_or("(none)", |it| it.name()));
            (Mark::Change, format!("NAT gateway{of}: {before} -> {after}"))
        }
        Step::SetRecords { before, after, .. } => {
            let line = |mark| move |record| Edit { mark: Some(mark), text: format!("  {record}") };
            routes.extend(
                before.iter().map(line(Mark::Delete)).chain(after.iter().map(line(Mark::Add))),
            );
            (Mark::Change, format!("{}{of}:", count(routes.len(), "record")))
        }
        Step::CreateLink { network, .. } => {
            (Mark::Add, format!("create zone link {name} to {network:#}"))
        }
    };
    // Removals come first, so that folding hides them last.
    routes.sort_by_key(|edit| edit.mark);
    if !verbose && routes.len() > ROUTES_SHOWN + 1 {
        let hidden = routes.split_off(ROUTES_SHOWN);
        routes.push(folded(&hidden));
    }
    routes.insert(0, Edit { mark: Some(mark), text });
    routes
}

fn folded(hidden: &[Edit]) -> Edit {
    let mut kinds = hidden.iter().map(|edit| edit.mark).dedup_with_count().map(|kind| match kind {
        (number, Some(Mark::Add)) => format!("{number} more added"),
        (number, Some(Mark::Delete)) => format!("{number} more removed"),
        (number, _) => format!("{number} more re-pointed"),
    });
    Edit { mark: None, text: format!("  ... {} (--verbose lists them)", kinds.join(", ")) }
}

fn added(route: &Route) -> Edit {
    Edit { mark: Some(Mark::Add), text: format!("  {route}") }
}

fn route_edit(change: &RouteChange) -> Option<Edit> {
    let (mark, text) = match (&change.before, &change.after) {
        (Some(before), Some(after)) => (Mark::Change, format!("  {before} -> {}", after.via)),
        (Some(before), None) => (Mark::Delete, format!("  {before}")),
        (None, after) => return after.as_ref().map(added),
    };
    Some(Edit { mark: Some(mark), text })
}
