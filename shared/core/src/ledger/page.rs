//! The pages that a book is stored in, so that reading and writing it costs what the work does.
//!
//! A page is itself a [`Book`], with only the entries that belong on it. Which page that is follows
//! from an entry's key alone, so finding one never takes a cloud call.

use std::collections::BTreeMap;
use std::fmt;

use super::book::Book;
use crate::id::{NetworkId, ResourceId, Target};
use crate::text;

/// How much of a `netmend-made` value is the same for all the tables of one VNet.
const MADE_PREFIX: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PageId(String);

impl PageId {
    /// The one page that a whole account shares: what has been spent of its caps.
    pub fn caps() -> Self {
        Self("caps".to_owned())
    }

    /// A VNet and its subnets share a page. Everything else has its own.
    pub fn of(id: &ResourceId) -> Self {
        Self(text::digest(id.top_level().as_ref().unwrap_or(id).key()))
    }

    pub fn about(target: &Target) -> Self {
        target.id().map_or_else(|| Self(text::digest(target.key())), Self::of)
    }

    pub(super) fn of_made(key: &str) -> Self {
        Self(text::digest(&format!("made {}", key.chars().take(MADE_PREFIX).collect::<String>())))
    }

    pub(super) fn of_role(role: &str) -> Self {
        Self(text::digest(&format!("role {role}")))
    }

    /// The page that is stored under this name.
    pub fn named(name: &str) -> Self {
        Self(name.to_owned())
    }
}

impl fmt::Display for PageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Book {
    /// The pages that have anything on them.
    pub fn into_pages(self) -> BTreeMap<PageId, Book> {
        let Book {
            resources,
            made,
            tombstones,
            spent,
            notified,
            outbox,
            moves,
            open_writes,
            queued,
        } = self;
        let mut pages = BTreeMap::<_, Book>::new();
        for (id, state) in resources {
            pages.entry(PageId::of(&id)).or_default().resources.insert(id, state);
        }
        for (key, table) in made {
            pages.entry(PageId::of_made(&key)).or_default().made.insert(key, table);
        }
        for (role, tombstone) in tombstones {
            pages.entry(PageId::of_role(&role)).or_default().tombstones.insert(role, tombstone);
        }
        for (target, told) in notified {
            pages.entry(PageId::about(&target)).or_default().notified.insert(target, told);
        }
        for (key, write) in open_writes {
            pages.entry(PageId::about(&write.resource)).or_default().open_writes.insert(key, write);
        }
        for waiting in outbox {
            let page = PageId::about(&waiting.1.finding.resource);
            pages.entry(page).or_default().outbox.push(waiting);
        }
        for waiting in queued {
            let page = PageId::about(&waiting.notice.finding.resource);
            pages.entry(page).or_default().queued.push(waiting);
        }
        if !(spent.is_empty() && moves.is_empty()) {
            pages.insert(PageId::caps(), Book { spent, moves, ..Book::default() });
        }
        pages
    }

    pub fn from_pages(pages: impl IntoIterator<Item = Book>) -> Self {
        let mut book = Self::default();
        for Book {
            resources,
            made,
            tombstones,
            spent,
            notified,
            outbox,
            moves,
            open_writes,
            queued,
        } in pages
        {
            book.resources.extend(resources);
            book.made.extend(made);
            book.tombstones.extend(tombstones);
            book.spent.extend(spent);
            book.notified.extend(notified);
            book.outbox.extend(outbox);
            book.moves.extend(moves);
            book.open_writes.extend(open_writes);
            book.queued.extend(queued);
        }
        book
    }

    /// Adds to a version 1 book what later versions expect of it. It changes no other.
    pub fn upgrade(&mut self) {
        for (publisher, notice) in std::mem::take(&mut self.outbox) {
            self.enqueue(&publisher, notice, None);
        }
        let watches = self.resources.iter().filter_map(|(id, state)| {
            Some((state.scope.clone()?, id.top_level()?, state.watched()))
        });
        for (scope, vnet, watched) in watches.collect::<Vec<_>>() {
            for id in watched.iter().filter(|id| id.azure_scope().as_ref() == Some(&scope)) {
                self.change(&scope, id, |state| state.watchers.networks.extend([vnet.clone()]));
            }
        }
    }
}

/// How the `netmend-made` values of a VNet's own tables start.
pub fn made_prefix(network: &NetworkId) -> String {
    text::digest(network.key()).chars().take(MADE_PREFIX).collect()
}
