//! netmend's memory of one account or subscription: the part of the ledger that decisions read.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::notified::{Notified, Queued};
use super::open_write::{OpenWrite, Spend};
use super::resource::ResourceState;
use super::section::{Section, stored};
use crate::id::{ResourceId, Scope, TableId, Target};
use crate::model::{Kind, model};
use crate::report::Notice;
use crate::sealed::Sealed;

/// The notices about one resource that wait for one publisher, beside a warning. Any more are only
/// counted.
const KEPT: usize = 10;

stored! {
    Book {
        #[serde(rename = "records")]
        resources: BTreeMap<ResourceId, ResourceState>,
        /// Tables that netmend set out to create, by the value of their `netmend-made` tag.
        made: BTreeMap<String, Made>,
        /// What was deleted, by cluster and role.
        tombstones: BTreeMap<String, Tombstone>,
        /// The deletions that count against this window's limit, and version 1's changes.
        spent: Vec<Spend>,
        /// What people have already been told, so that a sweep does not repeat it.
        #[serde(rename = "told")]
        notified: BTreeMap<Target, Notified>,
        /// Version 1's form of `queued`.
        outbox: Vec<(String, Notice)>,
        /// The association changes that count against this window's limit.
        moves: Vec<Moves>,
        /// The writes that nobody has seen the end of, by the key of their history entry.
        #[serde(rename = "unsettled")]
        open_writes: BTreeMap<String, OpenWrite>,
        queued: Vec<Queued>,
    }
}

model! {
    Made {
        at: Timestamp,
        /// Empty until AWS has chosen the id.
        table: Option<TableId>;
        /// It has had its first routes. From then on they are the user's.
        filled: bool,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tombstone {
    pub at: Timestamp,
    pub id: ResourceId,
    pub uid: Option<String>,
    /// The deletion was read back.
    pub done: bool,
}

/// A count of association changes. A list of them would grow with every write of a backfill, and
/// be written again each time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moves {
    pub(super) first: Timestamp,
    pub(super) last: Timestamp,
    pub(super) count: usize,
}

impl Book {
    pub fn state(&self, id: &ResourceId) -> &ResourceState {
        self.resources.get(id).unwrap_or(ResourceState::empty())
    }

    pub fn change(
        &mut self,
        scope: &Scope,
        id: &ResourceId,
        change: impl FnOnce(&mut ResourceState),
    ) {
        let mut state = self.resources.remove(id).unwrap_or_default();
        state.change(scope, change);
        if state != *ResourceState::empty() {
            self.resources.insert(id.clone(), state);
        }
    }

    /// Records that the write with this mark was performed.
    pub fn supersede(&mut self, done: &OpenWrite) {
        for mark in self.open_writes.values_mut() {
            mark.superseded |= mark.step == done.step && mark.at <= done.at;
        }
    }

    /// Returns the notice as it was queued.
    pub fn enqueue(
        &mut self,
        publisher: &str,
        mut notice: Notice,
        taken: Option<Timestamp>,
    ) -> Notice {
        let resource = notice.finding.resource.clone();
        let is_alike =
            |it: &Queued| it.publisher == publisher && it.notice.finding.resource == resource;
        let is_other = |it: &Queued| is_alike(it) && it.warns_of().is_none();
        if notice.warns_of().is_some() {
            // It has the date that now holds.
            self.queued.retain(|it| !is_alike(it) || is_other(it));
        } else if self.queued.iter().filter(|it| is_other(it)).count() >= KEPT
            && let Some(oldest) = self.queued.iter().position(is_other)
        {
            notice.left_out += self.queued.remove(oldest).notice.left_out + 1;
        }
        self.queued.push(Queued { publisher: publisher.to_owned(), notice: notice.clone(), taken });
        notice
    }

    /// Resets the `contested`, `denied` and `stuck` breakers, and no others.
    pub(crate) fn forget_setbacks(&mut self) {
        for state in self.resources.values_mut() {
            state.repairs.resume();
            state.writes.resume();
        }
    }

    /// Resets the breakers of one resource, or of all, and the mark on a leaving cluster. What the
    /// window has spent stays spent. Returns the resources that must be named to be resumed.
    pub fn resume(&mut self, resource: Option<&ResourceId>) -> Vec<ResourceId> {
        let is_named = |id: &ResourceId| {
            resource.is_none_or(|named| named == id || Some(named) == id.top_level().as_ref())
        };
        // An Azure mirror's breaker is on the table, but is reported on the subnet.
        let mirror = resource.and_then(|subnet| self.state(subnet).association.last_table.clone());
        let mut kept = Vec::new();
        for (id, state) in &mut self.resources {
            state.served.resume_cluster(is_named);
            if !is_named(id) && mirror.as_deref() != Some(id) {
                continue;
            }
            // Resuming one of these allows a second deletion, or forgets what `undo` needs.
            let ResourceState { cleanup, teardown, .. } = &*state;
            let needs_naming =
                teardown.interrupted || teardown.returned || cleanup.recreated.is_some();
            if needs_naming && resource != Some(id) {
                kept.push(id.clone());
                continue;
            }
            if resource == Some(id) && Kind::of(id) == Some(Kind::Network) {
                state.teardown.torn_down.clear();
            }
            if let Some(role) = &state.cleanup.recreated {
                self.tombstones.remove(role);
            }
            state.resume();
            self.notified.remove(&id.into());
        }
        kept
    }
}

impl Sealed for Book {
    const FORMAT: &'static str = "ledger book";
    /// Version 1 kept a whole book in one file. Its functions must stop when they meet pages.
    const VERSION: u32 = 2;
    const MAX_BYTES: usize = 64 << 20;
}
