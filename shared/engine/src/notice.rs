//! Telling people: at least once, soon, and never at the cost of a repair.
//!
//! A notice is stored in the book by the same write that records its news. A courier for each
//! publisher delivers it while the run goes on, and then takes it out of the book. What a crash or
//! a refusal leaves there, a later run delivers.

use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use netmend_core::id::Account;
use netmend_core::ledger::{Audience, Book, PageId, Queued, deduplicate};
use netmend_core::report::Decision;
pub use netmend_core::report::{Notice, NoticeKind};
use netmend_core::text;
use netmend_core::time::within;
use netmend_core::work::{Focus, Work};
use tokio::sync::mpsc;

use crate::engine::Engine;
use crate::ledger::{LedgerError, Pages};
pub use crate::publisher::Publisher;

/// How long events leave a notice to the run that has taken it. A sweep takes it at once.
const UNDER_WAY: Duration = Duration::from_mins(1);

/// A notice for the publisher of this name.
pub(crate) type Letter = (&'static str, Notice);

/// Where a run hands in its notices.
#[derive(Default)]
pub(crate) struct Post(Vec<(&'static str, mpsc::UnboundedSender<Notice>)>);

impl Post {
    /// The couriers must be awaited beside the run. They end once the post is dropped.
    pub fn open<'a>(
        engine: &'a Engine,
        account: &'a Account,
    ) -> (Self, impl Future<Output = ()> + 'a) {
        let (mut post, mut couriers) = (Self::default(), Vec::new());
        for publisher in &engine.publishers {
            let (sender, receiver) = mpsc::unbounded_channel();
            post.0.push((publisher.name(), sender));
            couriers.push(courier(engine, account, &**publisher, receiver));
        }
        (post, async { drop(futures::future::join_all(couriers).await) })
    }

    /// Stores a notice for every publisher. [`send`](Self::send) the result once the book is saved.
    pub fn enqueue(&self, book: &mut Book, notice: Option<&Notice>, now: Timestamp) -> Vec<Letter> {
        let store = |name| Some((name, book.enqueue(name, notice?.clone(), Some(now))));
        self.names().filter_map(store).collect()
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|(name, _)| *name)
    }

    pub fn send(&self, letters: impl IntoIterator<Item = Letter>) {
        for (to, notice) in letters {
            if let Some((_, courier)) = self.0.iter().find(|(name, _)| *name == to) {
                // A courier outlives the post.
                let _ = courier.send(notice);
            }
        }
    }

    /// Tells what a run has found that people have not heard yet. Its changes have been told as they
    /// were made.
    pub async fn tell(
        &self,
        engine: &Engine,
        pages: Option<&mut Pages>,
        work: &[Work],
        decisions: &[Decision],
    ) {
        let now = engine.clock.now();
        let notice = |it: &Decision| {
            Notice::about(&it.finding, it.trigger(work).map(|trigger| trigger.id.as_str()), now)
        };
        let notices = decisions.iter().filter_map(notice);
        let notices = notices.filter(|it| it.kind != NoticeKind::Change).collect_vec();
        // Marking something as told when nobody was listening would keep the functions from telling it.
        let Some(warner) = engine.warner() else { return log(&notices) };
        let (warnings, others): (Vec<_>, Vec<_>) =
            notices.iter().cloned().partition(|it| it.warns_of().is_some());
        let sweeps = work.iter().any(|work| work.focus == Focus::All);
        let findings: Vec<_> = decisions.iter().map(|decision| &decision.finding).collect();
        let named = work.iter().filter_map(|work| work.focus.id()).map(PageId::of);
        let found = findings.iter().map(|finding| PageId::about(&finding.resource));
        let (wanted, work) = (found.chain(named).collect_vec(), work.iter().collect_vec());
        // Gives the notices that are news, and the letters that this run is to deliver.
        let take = |book: &mut Book| {
            let mut news = deduplicate(&mut book.notified, &work, &findings, &others);
            let mut letters = Vec::new();
            for warning in &warnings {
                match audience(book, warning, warner, sweeps) {
                    Audience::Nobody => {}
                    Audience::Warner => {
                        letters.push((warner, book.enqueue(warner, warning.clone(), Some(now))));
                    }
                    Audience::Everybody => news.push(warning.clone()),
                }
            }
            letters.extend(news.iter().flat_map(|it| self.enqueue(book, Some(it), now)));
            (news, letters)
        };
        let stored = async {
            let pages = pages?;
            pages.load(wanted).await.ok()?;
            pages.update(&*engine.clock, take).await.ok()?.pop()
        };
        let stored = stored.await;
        // Without the ledger, saying it twice is better than not at all.
        let for_all = |it: &Notice| self.names().map(|name| (name, it.clone())).collect_vec();
        let (news, letters) =
            stored.unwrap_or_else(|| (notices.clone(), notices.iter().flat_map(for_all).collect()));
        log(&news);
        self.send(letters);
    }

    /// Hands the couriers what earlier runs left on these pages. A warning that its deletion waits
    /// for has a later date by now, so [`tell`](Self::tell) sends that afresh.
    pub fn resend(&self, engine: &Engine, book: &Book, sweeps: bool) {
        let is_owed = |it: &Queued| {
            engine.warner() == Some(&it.publisher)
                && it.warns_of().is_some_and(|id| book.state(id).warned.is_owed(&it.publisher))
        };
        let now = engine.clock.now();
        let left = book.queued.iter().filter(|it| is_left(it, sweeps, now) && !is_owed(it));
        for Queued { publisher, notice, .. } in left {
            self.send(self.names().filter(|it| it == publisher).map(|it| (it, notice.clone())));
        }
    }
}

fn is_left(queued: &Queued, sweeps: bool, now: Timestamp) -> bool {
    sweeps || queued.taken.is_none_or(|at| !within(UNDER_WAY, at, now))
}

/// Notes an `upcoming` notice in the book, and says who is to get it.
fn audience(book: &mut Book, notice: &Notice, warner: &str, sweeps: bool) -> Audience {
    let (Notice { finding, at, .. }, mut audience) = (notice, Audience::Nobody);
    let is_under_way = |it: &Queued| {
        it.publisher == warner && it.warns_of() == notice.warns_of() && !is_left(it, sweeps, *at)
    };
    if let (Some(scope), Some(id), Some(until)) = (&finding.scope, notice.warns_of(), finding.until)
        && !book.queued.iter().any(is_under_way)
    {
        book.change(scope, id, |state| audience = state.warned.announce(until, warner, *at));
    }
    audience
}

/// Delivers whatever has come in since its last delivery, so a slow publisher gets larger batches.
/// After a refusal it waits for the end of the run, and then tries once more.
async fn courier(
    engine: &Engine,
    account: &Account,
    publisher: &dyn Publisher,
    mut inbox: mpsc::UnboundedReceiver<Notice>,
) {
    let (mut waiting, mut refused) = (Vec::new(), false);
    loop {
        let is_open = inbox.recv_many(&mut waiting, usize::MAX).await > 0;
        if is_open && refused {
            continue;
        }
        if waiting.is_empty() {
            return;
        }
        let batch = std::mem::take(&mut waiting);
        waiting = publisher.publish(&batch).await;
        refused = !waiting.is_empty();
        let (now, is_warner) = (engine.clock.now(), engine.warner() == Some(publisher.name()));
        let strike_off = |book: &mut Book| {
            for notice in batch.iter().filter(|it| is_warner && !waiting.contains(it)) {
                if let Some((scope, id)) = notice.finding.scope.as_ref().zip(notice.warns_of()) {
                    book.change(scope, id, |it| {
                        it.warned.deliver(publisher.name(), notice.at, now)
                    });
                }
            }
            let is_among = |it: &Queued, all: &[Notice]| {
                it.publisher == publisher.name() && all.contains(&it.notice)
            };
            book.queued.retain(|it| !is_among(it, &batch) || is_among(it, &waiting));
            let refused = book.queued.iter_mut().filter(|it| is_among(it, &waiting));
            refused.for_each(|it| it.taken = None);
        };
        let noted = async {
            let mut pages = engine.ledger()?.pages(account);
            pages.load(batch.iter().map(|notice| PageId::about(&notice.finding.resource))).await?;
            pages.update(&*engine.clock, strike_off).await
        };
        if let Err(error) = noted.await
            && !matches!(error, LedgerError::Missing)
        {
            tracing::warn!(error = ?text::chain(&error), "a notice may be delivered again");
        }
        if !is_open {
            return;
        }
    }
}

pub(crate) fn log<'n>(notices: impl IntoIterator<Item = &'n Notice>) {
    for notice in notices {
        let event = notice.event.as_deref();
        tracing::info!(kind = %notice.kind, event, "{}", notice.summary());
    }
}
