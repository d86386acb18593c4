//! Writing one step, and reading it back.

use std::time::Duration;

use netmend_core::id::{Kind, Provider, Scope};
use netmend_core::inventory::Query;
use netmend_core::model::{Resources, State};
use netmend_core::step::Step;
use netmend_core::tags::{self, Key};

use crate::cloud::CloudError;
use crate::engine::{Engine, Progress};

/// The pauses before each look, in milliseconds. EC2's reads lag its writes; ARM's rarely do.
const AWS_LOOKS: &[u64] = &[0, 200, 500, 1000, 2000, 4000];
const AZURE_LOOKS: &[u64] = &[0, 200, 800];

impl Engine {
    /// A created table's id is put into `step`.
    pub(crate) async fn send(
        &self,
        scope: &Scope,
        step: &mut Step,
        token: &str,
    ) -> Result<(), CloudError> {
        (self.progress)(Progress::Writing(step));
        let created = self.cloud(scope.provider())?.write(scope, step, token).await?;
        if let (Step::CreateTable { table, .. }, Some(real)) = (&mut *step, created) {
            *table = real;
        }
        Ok(())
    }

    /// Succeeds only once a read shows a step that was sent to be done.
    pub(crate) async fn read_back(&self, scope: &Scope, step: &Step) -> Result<(), CloudError> {
        let query = query(scope, step);
        let mut unread = None;
        for &pause in if scope.provider() == Provider::Aws { AWS_LOOKS } else { AZURE_LOOKS } {
            if pause > 0 {
                self.clock.sleep(Duration::from_millis(pause)).await;
            }
            match self.read(&query).await {
                Ok(listing) if !listing.unreadable.is_empty() => {
                    unread = listing.unreadable.into_values().next()
                }
                Ok(listing) if is_done(step, &listing.resources) => return Ok(()),
                Ok(_) => unread = None,
                Err(error) => unread = Some(error.to_string()),
            }
        }
        Err(match unread {
            Some(cause) => CloudError::Failed(format!(
                "the cloud accepted it, but it could not be read back: {cause}"
            )),
            None if scope.provider() == Provider::Azure && !step.is_delete() => {
                CloudError::Denied(format!(
                    "ARM accepted \"{step}\", but a read shows something else. An Azure Policy \
                     with a modify effect may have rewritten it, or another writer undone it at \
                     once."
                ))
            }
            None => {
                CloudError::Failed("the cloud accepted it, but a read does not show it".to_owned())
            }
        })
    }
}

/// The read that shows whether a step is done.
pub fn query(scope: &Scope, step: &Step) -> Query {
    let subject = step.subject();
    let parent = subject.top_level();
    match (step, &parent) {
        (Step::SetTable { .. }, Some(vnet)) => Query::id(scope, Kind::Network, vnet),
        (Step::SetTable { before, after, .. }, None) => {
            Query::id(scope, Kind::Table, after.as_deref().or(before.as_deref()).unwrap_or(subject))
        }
        (Step::Delete { kind: Kind::Link, .. }, Some(zone)) => {
            Query::id(scope, Kind::ZoneContents, zone)
        }
        (Step::Delete { kind, .. }, _) => Query::id(scope, *kind, subject),
        _ => Query::id(scope, Kind::Table, subject),
    }
}

pub fn is_done(step: &Step, seen: &Resources) -> bool {
    let table = seen.tables.first();
    match step {
        Step::SetTable { subnet, after, .. } if subnet.provider() == Provider::Azure => {
            seen.subnets.iter().any(|found| found.id == *subnet && found.table == *after)
        }
        Step::SetTable { subnet, after, .. } => {
            table.is_some_and(|table| table.association_with(subnet).is_some()) == after.is_some()
        }
        Step::CreateTable { routes, .. } => table.is_some_and(|table| {
            routes.iter().all(|route| table.routes.iter().any(|found| found.same_path(route)))
        }),
        Step::SetRoutes { changes, .. } => {
            table.is_some_and(|table| changes.iter().all(|change| change.is_done_in(&table.routes)))
        }
        Step::NameTable { name, .. } => table.is_some_and(|table| {
            tags::value(&table.tags, &Key::RouteTable.to_string()) == Some(name)
        }),
        Step::Delete { kind: Kind::Link, id, .. } => seen
            .zone_contents
            .iter()
            .flat_map(|zone| &zone.links)
            .all(|link| link.id.as_ref() != Some(id)),
        Step::Delete { uid, .. } => {
            // Its controller may already have made another of the same name.
            let mut left = (seen.tables.iter().map(|table| (table.state, &table.uid)))
                .chain(seen.nats.iter().map(|nat| (nat.state, &nat.uid)))
                .chain(seen.addresses.iter().map(|address| (address.state, &address.uid)))
                .chain(seen.zones.iter().map(|zone| (zone.state, &zone.uid)));
            left.all(|(state, found)| state == State::Deleting || found != uid)
        }
    }
}
