//! Finding out how the writes ended that an earlier run lost sight of.

use std::time::Duration;

use itertools::Itertools;
use netmend_core::ledger::{Attempt, Book, IN_FLIGHT, OpenWrite, Spend, record_undo};
use netmend_core::policy::{Feature, Limit};
use netmend_core::report::evidence::{Note, Run};
use netmend_core::report::{Action, Decision, Notice, Removal, Status};
use netmend_core::time::within;

use super::Reader;
use crate::ledger::{Ending, Entry, LedgerError};

/// How long events leave a write to the run that is making it. A sweep looks at once.
const UNDER_WAY: Duration = Duration::from_mins(1);

impl Reader<'_> {
    /// Settles what it can on the loaded pages, and returns whether that changed the book.
    pub(super) async fn close_lost_writes(&mut self) -> Result<bool, LedgerError> {
        let (shared, mut any) = (self.shared, false);
        let is_due = |mark: &OpenWrite| {
            mark.lost || shared.sweeps || !within(UNDER_WAY, mark.at, shared.now())
        };
        let marks = self.pages.iter().flat_map(|pages| &pages.book().open_writes);
        let due = marks.filter(|(_, it)| is_due(it)).map(|(key, it)| (it.at, key.clone()));
        // The latest first, so that what the cloud shows is credited to the last try.
        for (_, key) in due.sorted().rev() {
            // An ending can touch pages that the plan did not need, such as a tombstone's.
            self.pages()?.load_all().await?;
            if let Some(mark) = self.pages()?.book().open_writes.get(&key).cloned() {
                any |= self.close_lost_write(&key, &mark).await?;
            }
        }
        Ok(any)
    }

    async fn close_lost_write(&mut self, key: &str, mark: &OpenWrite) -> Result<bool, LedgerError> {
        let (shared, engine) = (self.shared, self.shared.engine);
        let (ledger, now) = (engine.ledger()?, shared.now());
        // Until then, the write may yet be sent, or may not show yet.
        let overdue = !within(IN_FLIGHT, mark.at, now);
        let mut entry = match ledger.entry(key).await {
            Ok(None) | Err(LedgerError::Format { .. }) if overdue => None,
            Ok(None) | Err(LedgerError::Format { .. }) => return Ok(false),
            found => found?,
        };

        let mut note = None;
        if let Some(entry) = entry.as_mut().filter(|entry| entry.ending == Ending::Unknown) {
            // The policy may no longer name its scope, and the look may fail. It then stays unknown.
            if !shared.policy.covers(&entry.scope) {
                return Ok(false);
            }
            let (scope, step) = (&entry.scope, &entry.step);
            let seen = if mark.superseded { Ok(None) } else { engine.look(scope, step).await };
            (entry.ending, note) = match seen {
                Ok(None) if mark.superseded && (overdue || mark.lost) => {
                    let cause = "its answer was lost, and a later try made the change";
                    (Ending::Failed(cause.to_owned()), None)
                }
                Ok(Some(done)) if overdue || mark.lost || !done.is_less_than(&entry.step) => {
                    entry.step = done;
                    (Ending::Applied, Some(Note::FoundDone))
                }
                Ok(None) if overdue => {
                    (Ending::Failed(Note::NotFoundDone.to_string()), Some(Note::NotFoundDone))
                }
                Ok(_) | Err(_) => return Ok(false),
            };
            if !ledger.close(key, entry).await? {
                return Ok(false);
            }
        }

        let performed = entry.as_ref().is_some_and(|entry| entry.ending.is_performed());
        let decision = entry.as_ref().and_then(|entry| decision_of(entry, mark, note.as_ref()));
        let event = entry.as_ref().and_then(|entry| entry.event.as_deref());
        let news = decision.as_ref().filter(|_| performed || note.is_some());
        let notice = news.and_then(|it| Notice::about(&it.finding, event, now));
        let close = |book: &mut Book| {
            let unmarked = book.open_writes.remove(key).is_some();
            // Only a look made just now shows how things stand. An old success may have been undone.
            if let Some(decision) = decision.as_ref().filter(|_| unmarked && performed) {
                book.supersede(mark);
                let attempt = Attempt { id: "", decision, policy: &shared.policy };
                let steps = decision.finding.steps.iter();
                let still_true = steps.filter(|step| note.is_some() || step.is_delete());
                still_true.for_each(|step| attempt.confirm(book, step));
            }
            let undo = entry.as_ref().filter(|entry| entry.reason.is_none());
            if let Some(undo) = undo.filter(|_| unmarked && performed) {
                record_undo(book, &undo.scope, &undo.resource, &undo.step, now);
            }
            (unmarked, shared.post.enqueue(book, notice.as_ref().filter(|_| unmarked), now))
        };
        let (unmarked, letters) =
            self.pages()?.update(&*engine.clock, close).await?.pop().unwrap_or_default();
        shared.post.send(letters);
        crate::notice::log(notice.iter().filter(|_| unmarked));
        // Changes are only counted, and a run that was killed may not have got as far as counting.
        let is_its_own = |spend: &&Spend| mark.lost || spend.limit == Limit::Deletes;
        let unspent = mark.spend.as_ref().filter(|_| unmarked && !performed);
        if let Some(spend) = unspent.filter(is_its_own) {
            ledger.refund(&*engine.clock, shared.account, spend).await?;
        }
        Ok(true)
    }
}

/// The decision behind an entry, as far as the ledger has it.
fn decision_of(entry: &Entry, mark: &OpenWrite, note: Option<&Note>) -> Option<Decision> {
    let stored = Run::Stored { reason: entry.reason?, message: entry.message.clone() };
    let mut decision = Decision::new(&entry.scope, entry.resource.clone(), &stored);
    if entry.step.is_delete() {
        decision.action = Action::Remove(Removal { role: mark.role.clone(), ..Removal::default() });
    }
    let finding = &mut decision.finding;
    (finding.network, finding.steps) = (entry.network.clone(), vec![entry.step.clone()]);
    finding.feature = entry.is_teardown().then_some(Feature::Teardown);
    finding.status =
        Some(if entry.ending.is_performed() { Status::Applied } else { Status::Failed });
    finding.name = entry.resource.id().and_then(|id| entry.names.get(id)).cloned();
    note.into_iter().for_each(|note| finding.note(note));
    Some(decision)
}
