//! One account's book, of which a run loads only the pages that it needs.
//!
//! `books/CLOUD/ACCOUNT.json` is the book's cover. In version 1 it was the whole book. It is now
//! empty, and is there so that a version 1 function finds a newer format and stops.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{OptionFuture, try_join};
use netmend_core::id::Account;
use netmend_core::ledger::{Book, PageId};
use netmend_core::sealed::Sealed;

use super::documents::{ATTEMPTS, back_off};
use super::{Expect, Ledger, Result, Version};
use crate::clock::Clock;
use crate::side_by_side::at_a_time;

/// Calls to the store at a time.
const AT_ONCE: usize = 32;

/// Pages as the store has them, if it does.
type Fetched = Vec<(PageId, Option<(Book, Version)>)>;

/// What the cover says.
#[derive(Clone, Debug, Default, PartialEq)]
enum Cover {
    #[default]
    Unread,
    /// It is absent, or has the whole book: version 1, or a migration that has not finished.
    Unpaged,
    Empty,
}

#[derive(Clone)]
pub struct Pages {
    ledger: Ledger,
    account: Account,
    cover: Cover,
    /// The loaded pages, as one.
    book: Book,
    loaded: BTreeSet<PageId>,
    versions: BTreeMap<PageId, Version>,
    /// Every page is loaded, so one that is not there is empty.
    complete: bool,
}

impl Ledger {
    /// An account's book, with nothing loaded yet.
    pub fn pages(&self, account: &Account) -> Pages {
        let (cover, book, loaded, versions, complete) = Default::default();
        let (ledger, account) = (self.clone(), account.clone());
        Pages { ledger, account, cover, book, loaded, versions, complete }
    }

    /// The accounts that have a book. Its pages count even if somebody has deleted its cover.
    pub async fn accounts(&self) -> Result<Vec<Account>> {
        let (covers, pages) = try_join(self.list("books"), self.list("pages")).await?;
        let covered =
            covers.iter().filter_map(|it| it.key.strip_prefix("books/")?.strip_suffix(".json"));
        let paged =
            pages.iter().filter_map(|it| Some(it.key.strip_prefix("pages/")?.rsplit_once('/')?.0));
        let names: BTreeSet<_> = covered.chain(paged).collect();
        Ok(names.into_iter().filter_map(|name| Account::try_from(name.to_owned()).ok()).collect())
    }
}

impl Pages {
    pub fn book(&self) -> &Book {
        &self.book
    }

    pub fn into_book(self) -> Book {
        self.book
    }

    /// The pages that [`book`](Self::book) has, unless it has them all.
    pub fn loaded(&self) -> Option<&BTreeSet<PageId>> {
        (!self.complete).then_some(&self.loaded)
    }

    /// The same book with nothing loaded, for a fresh look.
    pub fn unloaded(&self) -> Self {
        // Once a book is in pages it stays so.
        let cover = if self.cover == Cover::Empty { Cover::Empty } else { Cover::Unread };
        Self { cover, ..self.ledger.pages(&self.account) }
    }

    fn cover_key(&self) -> String {
        format!("books/{}.json", self.account)
    }

    fn folder(&self) -> String {
        format!("pages/{}", self.account)
    }

    pub(super) fn key(account: &Account, page: &PageId) -> String {
        format!("pages/{account}/{page}.json")
    }

    /// Loads those of these pages that are not loaded yet.
    pub async fn load(&mut self, pages: impl IntoIterator<Item = PageId>) -> Result<()> {
        let is_new = |page: &PageId| !self.complete && !self.loaded.contains(page);
        let wanted = pages.into_iter().filter(is_new).collect();
        let cover_key = self.cover_key();
        let is_unread = self.cover == Cover::Unread;
        let cover = is_unread.then(|| self.ledger.get_with_format::<Book>(&cover_key));
        let cover = async { OptionFuture::from(cover).await.transpose() };
        let (cover, fetched) = try_join(cover, self.fetch(wanted)).await?;
        match cover {
            None => {}
            Some(None) => self.cover = Cover::Unpaged,
            Some(Some((book, _, Book::VERSION))) if book == Book::default() => {
                self.cover = Cover::Empty
            }
            Some(Some((mut book, ..))) => {
                book.upgrade();
                (self.cover, self.book, self.complete) = (Cover::Unpaged, book, true);
                return Ok(());
            }
        }
        self.take_in(fetched);
        Ok(())
    }

    pub async fn load_all(&mut self) -> Result<()> {
        // The cover comes first: pages that were listed before a migration ended are not the book.
        self.load([]).await?;
        if !self.complete {
            let mut stored = self.ledger.list(&self.folder()).await?;
            // No store deletes conditionally, so an emptied page stays. Its size gives it away.
            let empty = Book::default().to_bytes().len() as u64;
            stored.retain(|found| found.bytes != empty);
            self.load(stored.iter().filter_map(|found| page_of(&found.key))).await?;
            self.complete = true;
        }
        Ok(())
    }

    async fn fetch(&self, pages: BTreeSet<PageId>) -> Result<Fetched> {
        let get = |page: PageId| async move {
            let found = self.ledger.get(&Self::key(&self.account, &page)).await?;
            Ok((page, found))
        };
        at_a_time(AT_ONCE, pages.into_iter().map(get).collect()).await.into_iter().collect()
    }

    /// Adds pages, in place of what was known of them.
    fn take_in(&mut self, fetched: Fetched) {
        if fetched.is_empty() {
            return;
        }
        let mut pages = std::mem::take(&mut self.book).into_pages();
        for (page, found) in fetched {
            let (book, version) = found.unzip();
            pages.insert(page.clone(), book.unwrap_or_default());
            self.versions.remove(&page);
            self.versions.extend(version.map(|version| (page.clone(), version)));
            self.loaded.insert(page);
        }
        self.book = Book::from_pages(pages.into_values());
    }

    /// Applies `change` to the latest version of each page that it changes, and returns what each
    /// application gave.
    ///
    /// Each page is saved by itself. If somebody else got to one first, `change` is applied again
    /// with that page brought up to date, and only that page is saved. So a crash can leave a change
    /// on some of its pages and not on others, and no caller may depend on more.
    pub async fn update<R>(
        &mut self,
        clock: &dyn Clock,
        change: impl Fn(&mut Book) -> R + Send,
    ) -> Result<Vec<R>> {
        let mut results = Vec::new();
        let (mut base, mut saved) = (self.book.clone(), BTreeSet::new());
        for attempt in 0.. {
            let mut changed = base.clone();
            results.push(change(&mut changed));
            if changed == base {
                break;
            }
            if self.cover != Cover::Empty {
                Box::pin(self.make_paged(clock)).await?;
                if self.book != base {
                    base = self.book.clone();
                    continue;
                }
            }
            let (mut before, mut after) = (base.into_pages(), changed.into_pages());
            let pages: BTreeSet<_> = before.keys().chain(after.keys()).cloned().collect();
            let to_save = pages.into_iter().filter_map(|page| {
                let book = after.remove(&page).unwrap_or_default();
                let differs = before.get(&page).map_or(book != Book::default(), |old| *old != book);
                (differs && !saved.contains(&page)).then_some((page, book))
            });
            let (written, lost) = self.save(to_save.collect(), attempt < ATTEMPTS).await?;
            if lost.is_empty() {
                break;
            }
            saved.extend(written);
            back_off(clock, attempt).await;
            let fetched = self.fetch(lost).await?;
            for (page, found) in &fetched {
                before.insert(page.clone(), found.clone().unzip().0.unwrap_or_default());
            }
            self.take_in(fetched);
            base = Book::from_pages(before.into_values());
        }
        Ok(results)
    }

    /// Returns the pages that were written, and those that somebody else has written first.
    async fn save(
        &mut self,
        pages: Vec<(PageId, Book)>,
        may_retry: bool,
    ) -> Result<(Vec<PageId>, BTreeSet<PageId>)> {
        let this = &*self;
        let put = |(page, book): (PageId, Book)| async move {
            let expect = this.versions.get(&page).map_or(Expect::Absent, Expect::Version);
            let version = this.ledger.put(&Self::key(&this.account, &page), &book, expect).await;
            (page, book, version)
        };
        let (mut written, mut lost, mut failure) = (Vec::new(), BTreeSet::new(), None);
        for (page, book, version) in at_a_time(AT_ONCE, pages.into_iter().map(put).collect()).await
        {
            match version {
                Ok(version) => written.push((page, Some((book, version)))),
                Err(error) if error.is_conflict() && may_retry => lost.extend([page]),
                Err(error) => failure = Some(error),
            }
        }
        let ids = written.iter().map(|(page, _)| page.clone()).collect();
        self.take_in(written);
        failure.map_or(Ok((ids, lost)), Err)
    }

    /// Brings the book to version 2, which must come before any page is changed. Each step can be
    /// repeated, by any number of functions at once.
    ///
    /// 1. The cover is saved again as version 2. From then on, version 1 functions stop.
    /// 2. Its entries are copied to pages. A page that is already there is left.
    /// 3. The cover is emptied. From then on, the pages are the book.
    pub async fn make_paged(&mut self, clock: &dyn Clock) -> Result<()> {
        let (key, ledger) = (self.cover_key(), self.ledger.clone());
        let (empty, mut attempt) = (Book::default(), 0);
        while self.cover != Cover::Empty {
            let emptied = match ledger.get_with_format::<Book>(&key).await? {
                None => ledger.put(&key, &empty, Expect::Absent).await.map(|_| true),
                Some((book, _, Book::VERSION)) if book == empty => Ok(true),
                Some((book, version, Book::VERSION)) => {
                    self.copy_to_pages(book).await?;
                    ledger.put(&key, &empty, Expect::Version(&version)).await.map(|_| true)
                }
                Some((mut book, version, _)) => {
                    book.upgrade();
                    ledger.put(&key, &book, Expect::Version(&version)).await.map(|_| false)
                }
            };
            match emptied {
                Ok(true) => self.cover = Cover::Empty,
                Ok(false) => {}
                Err(error) if error.is_conflict() && attempt < ATTEMPTS => {
                    back_off(clock, attempt).await;
                    attempt += 1;
                }
                Err(error) => return Err(error),
            }
        }
        // What came from the cover has no versions. Others may have changed those pages by now.
        if self.versions.is_empty() && self.book != Book::default() {
            *self = self.unloaded();
            self.load_all().await?;
        }
        Ok(())
    }

    async fn copy_to_pages(&self, book: Book) -> Result<()> {
        let put = |(page, book): (PageId, Book)| async move {
            match self.ledger.put(&Self::key(&self.account, &page), &book, Expect::Absent).await {
                Err(error) if error.is_conflict() => Ok(()),
                written => written.map(drop),
            }
        };
        let stored = self.ledger.list(&self.folder()).await?;
        let there: BTreeSet<_> = stored.iter().filter_map(|it| page_of(&it.key)).collect();
        let pages = book.into_pages().into_iter().filter(|(page, _)| !there.contains(page));
        at_a_time(AT_ONCE, pages.map(put).collect()).await.into_iter().collect()
    }
}

fn page_of(key: &str) -> Option<PageId> {
    Some(PageId::named(key.rsplit('/').next()?.strip_suffix(".json")?))
}
