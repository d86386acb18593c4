//! The book as a plan sees it, and the notes that the plan makes for it.
//!
//! A note cannot be read until the stage that made it has ended. So no rule can leave word for
//! another, and the order of the rules within a stage decides nothing.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::book::{Book, Made, Tombstone};
use super::page::PageId;
use super::resource::ResourceState;
use super::section::{IN_FLIGHT, Section, TOMBSTONE_LIFE};
use crate::id::{ResourceId, Scope};
use crate::time::within;

pub struct Memory<'a> {
    book: &'a Book,
    /// The pages that `book` has, unless it has them all.
    loaded: Option<&'a BTreeSet<PageId>>,
    /// The other pages that were asked about. A plan that met one is thrown away.
    missing: RefCell<BTreeSet<PageId>>,
    /// The states that earlier stages have changed.
    earlier: BTreeMap<ResourceId, ResourceState>,
    notes: RefCell<Observations>,
}

/// What a plan would have the book remember and forget. Each entry names the value that the plan
/// saw, so that another function's later change is not overwritten.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observations {
    edits: BTreeMap<ResourceId, Edit>,
    stale_tombstones: BTreeMap<String, Tombstone>,
    stale_made: BTreeMap<String, Made>,
    /// The window, and the time at which a sweep looked.
    caps_expire: Option<(Duration, Timestamp)>,
}

#[derive(Clone, Debug, PartialEq)]
struct Edit {
    scope: Scope,
    before: ResourceState,
    after: ResourceState,
}

impl<'a> Memory<'a> {
    pub fn new(book: &'a Book, loaded: Option<&'a BTreeSet<PageId>>) -> Self {
        let (missing, earlier, notes) = Default::default();
        Self { book, loaded, missing, earlier, notes }
    }

    fn page(&self, page: impl FnOnce() -> PageId) -> &'a Book {
        if let Some(loaded) = self.loaded {
            self.missing.borrow_mut().extend(Some(page()).filter(|page| !loaded.contains(page)));
        }
        self.book
    }

    pub fn take_missing(&self) -> BTreeSet<PageId> {
        self.missing.take()
    }

    pub fn of(&self, id: &ResourceId) -> &ResourceState {
        self.earlier.get(id).unwrap_or_else(|| self.page(|| PageId::of(id)).state(id))
    }

    /// Ends a stage of the plan, so that the next one reads what it has noted.
    pub(crate) fn end_stage(&mut self) {
        let edits = self.notes.get_mut().edits.iter();
        self.earlier = edits.map(|(id, edit)| (id.clone(), edit.after.clone())).collect();
    }

    fn noted(&self, id: &ResourceId) -> ResourceState {
        let stored = || self.page(|| PageId::of(id)).state(id);
        self.notes.borrow().edits.get(id).map_or_else(stored, |edit| &edit.after).clone()
    }

    pub fn made(&self, key: &str) -> Option<&'a Made> {
        self.page(|| PageId::of_made(key)).made.get(key)
    }

    /// The tables that netmend has made for the VNet whose keys start so.
    pub fn made_under(&self, prefix: &str) -> impl Iterator<Item = &'a Made> {
        let from = self.page(|| PageId::of_made(prefix)).made.range(prefix.to_owned()..);
        from.take_while(move |(key, _)| key.starts_with(prefix)).map(|(_, made)| made)
    }

    pub fn tombstone(&self, role: &str) -> Option<&'a Tombstone> {
        self.page(|| PageId::of_role(role)).tombstones.get(role)
    }

    /// A book that has at least what the account has spent.
    pub fn caps(&self) -> &'a Book {
        self.page(PageId::caps)
    }

    /// Lists a VNet on the pages of what it remembers of `id`, which is it or one of its subnets.
    /// An event does that only for news. A sweep makes up for any that a crash has lost.
    pub fn watch(&self, scope: &Scope, vnet: &ResourceId, id: &ResourceId) {
        let watched = self.noted(id).watched();
        if self.loaded.is_none() || watched != self.book.state(id).watched() {
            for id in watched.iter().filter(|id| id.azure_scope().as_ref() == Some(scope)) {
                self.observe(scope, id, |state| state.watchers.networks.extend([vnet.clone()]));
            }
        }
    }

    pub fn observe(&self, scope: &Scope, id: &ResourceId, change: impl FnOnce(&mut ResourceState)) {
        let (mut after, before) = (self.noted(id), self.book.state(id));
        after.change(scope, change);
        let edits = &mut self.notes.borrow_mut().edits;
        if after == *before {
            edits.remove(id);
        } else {
            edits.insert(id.clone(), Edit { scope: scope.clone(), before: before.clone(), after });
        }
    }

    /// Forgets a scope's resources that are gone, and what has grown old about the others.
    pub fn expire_resources(
        &self,
        scope: &Scope,
        is_gone: impl Fn(&ResourceId) -> bool,
        window: Duration,
        now: Timestamp,
    ) {
        let in_scope =
            self.book.resources.iter().filter(|(_, it)| it.scope.as_ref() == Some(scope));
        for (id, stored) in in_scope {
            self.observe(scope, id, |state| {
                if is_gone(id) && !stored.writes.in_flight(now) {
                    *state = ResourceState::default();
                } else {
                    state.expire(now, window);
                    state.watchers.networks.retain(|vnet| !is_gone(vnet));
                }
            });
        }
    }

    /// Forgets old deletions, those that never happened, and writes from before the window.
    pub fn expire_writes(
        &self,
        still_exists: impl Fn(&Tombstone) -> bool,
        window: Duration,
        now: Timestamp,
    ) {
        let stale = self.book.tombstones.iter().filter(|(_, tombstone)| {
            let overdue = !tombstone.done && !within(IN_FLIGHT, tombstone.at, now);
            !within(TOMBSTONE_LIFE, tombstone.at, now) || (overdue && still_exists(tombstone))
        });
        let mut notes = self.notes.borrow_mut();
        notes.stale_tombstones = stale.map(|(k, v)| (k.clone(), v.clone())).collect();
        notes.caps_expire = Some((window, now));
    }

    /// Forgets the tables that netmend made and that somebody else has deleted.
    pub fn expire_made(&self, is_gone: impl Fn(&str, &Made) -> bool, now: Timestamp) {
        let stale = (self.book.made.iter())
            .filter(|(key, made)| !within(IN_FLIGHT, made.at, now) && is_gone(key, made));
        self.notes.borrow_mut().stale_made = stale.map(|(k, v)| (k.clone(), v.clone())).collect();
    }

    pub fn into_observations(self) -> Observations {
        self.notes.into_inner()
    }
}

impl Observations {
    pub fn merge_into(&self, book: &mut Book) {
        for (id, Edit { scope, before, after }) in &self.edits {
            book.change(scope, id, |state| state.merge(before, after));
            if before.warned.warning.is_some() && book.state(id).warned.warning.is_none() {
                book.queued.retain(|it| it.warns_of() != Some(id));
            }
        }
        book.tombstones.retain(|role, it| self.stale_tombstones.get(role) != Some(it));
        book.made.retain(|key, made| self.stale_made.get(key) != Some(made));
        if let Some((window, now)) = self.caps_expire {
            book.expire_caps(window, now);
        }
    }
}
