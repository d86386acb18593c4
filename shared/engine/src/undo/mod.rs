//! Taking back a resource's last change.

mod outcome;
mod plan;

use netmend_core::id::{ResourceId, Target};
use netmend_core::ledger::{Book, OpenWrite, PageId, record_undo};
use netmend_core::report::Reason;
use netmend_core::step::Step;
use netmend_core::text;

pub use self::outcome::{NotUndone, Undo, UndoError, Undone};
use crate::cloud::CloudError;
use crate::engine::Engine;
use crate::ledger::{Ending, Entry, LedgerError};
use crate::verify::NOT_SHOWN;

impl Engine {
    /// Carries out a [plan](Self::plan_undo) for a resource, as far as it can be. A person has
    /// asked for these very writes, so `enforce` and other holds do not stop them.
    pub async fn undo(
        &self,
        resource: &ResourceId,
        changes: &[(Entry, Step)],
    ) -> Result<Undone, UndoError> {
        self.check_clock(resource.provider())?;
        let mut undone = Undone::default();
        if changes.is_empty() {
            self.keep_undone(resource.into(), &mut undone).await?;
        }
        for (entry, step) in changes {
            if let Err(why) = self.revert(entry, step, &mut undone).await {
                let step = plan::rest_of(&entry.step, &undone.done).unwrap_or(entry.step.clone());
                undone.left.push(NotUndone { step, why });
            }
        }
        if let Err(error) = self.forget_what_is_in_place(resource).await {
            tracing::warn!("{}, so status may still show the teardown", text::chain(&error));
        }
        Ok(undone)
    }

    async fn keep_undone(&self, target: Target, undone: &mut Undone) -> Result<(), LedgerError> {
        if undone.held.is_none() {
            self.hold(Some(&target), None, "undone").await?;
            undone.held = Some(target);
        }
        Ok(())
    }

    /// A run that was killed leaves a removal listed that it never made, or that it had put back.
    async fn forget_what_is_in_place(&self, id: &ResourceId) -> Result<(), UndoError> {
        let Some((scope, cuts)) = self.cuts(id).await? else { return Ok(()) };
        let mut pages = self.ledger()?.pages(&scope.account);
        for removal in cuts {
            if self.is_in_place(&scope, &removal).await? {
                let (back, now) = (plan::opposite(&removal).unwrap_or(removal), self.clock.now());
                pages.load([PageId::of(id), PageId::about(&back.target())]).await?;
                let forget = |book: &mut Book| record_undo(book, &scope, &id.into(), &back, now);
                pages.update(&*self.clock, forget).await?;
            }
        }
        Ok(())
    }

    /// Holds the resource, and then takes back one change.
    async fn revert(
        &self,
        original: &Entry,
        step: &Step,
        undone: &mut Undone,
    ) -> Result<(), UndoError> {
        let (ledger, scope, subject) = (self.ledger()?, &original.scope, step.target());
        self.reverse(original).await?;
        let mut pages = ledger.pages(&scope.account);
        pages.load([&subject, &original.resource].map(PageId::about)).await?;
        self.keep_undone(original.held_by_undo(), undone).await?;
        let mut entry = Entry {
            at: self.clock.now(),
            by: self.actor.clone(),
            reason: None,
            message: format!("Undoes the change of {:.0}.", original.at),
            step: step.clone(),
            event: None,
            ending: Ending::Unknown,
            before: Default::default(),
            definition: None,
            ..original.clone()
        };
        let key = entry.key();
        let mark = OpenWrite::new(&entry.resource, step, entry.at);
        let open = |book: &mut Book| book.open_writes.insert(key.clone(), mark.clone());
        pages.update(&*self.clock, open).await?;
        ledger.record(&key, &entry).await?;
        let written = match self.send(scope, step, &text::digest(&key)).await {
            Ok(_) => match self.read_back(scope, step).await {
                Ok(true) => Ok(()),
                Ok(false) => Err(CloudError::Failed(NOT_SHOWN.to_owned())),
                Err(cause) => {
                    Err(CloudError::Failed(format!("it could not be read back: {cause}")))
                }
            },
            Err(refused) => Err(refused),
        };
        // An answer can be lost, and on AWS each route is a call of its own.
        let done = match &written {
            Ok(()) => Some(step.clone()),
            Err(error) if matches!(error, CloudError::Failed(_)) || step.is_many_calls() => {
                self.look(scope, step).await.ok().flatten()
            }
            Err(_) => None,
        };
        entry.ending = match (&done, &written) {
            (Some(_), _) | (None, Ok(())) => Ending::Applied,
            (None, Err(CloudError::Failed(_))) => Ending::Unknown,
            (None, Err(refusal)) => Ending::Failed(refusal.to_string()),
        };
        entry.step = done.clone().unwrap_or(entry.step);
        undone.done.extend(done.clone());
        let now = self.clock.now();
        let close = |book: &mut Book| {
            book.open_writes.retain(|marked, _| *marked != key || entry.ending == Ending::Unknown);
            if let Some(done) = &done {
                record_undo(book, scope, &original.resource, done, now);
            }
        };
        let noted = async {
            ledger.record_ending(&key, &entry).await?;
            pages.update(&*self.clock, close).await
        };
        // The mark stays, so the next sweep records it.
        if let Err(error) = noted.await {
            tracing::warn!(error = ?text::chain(&error), "could not record how a write ended");
        }
        match written {
            _ if done.as_ref() == Some(step) => Ok(()),
            Err(CloudError::Changed(_)) => Err(UndoError::ChangedSince(subject)),
            written => Ok(written?),
        }
    }
}

impl Entry {
    /// The stored reason is all that the history keeps of the action.
    pub(crate) fn is_teardown(&self) -> bool {
        self.reason == Some(Reason::Abandoned)
    }

    /// What undoing it holds: the resource that was being torn down, or else the one that was written.
    pub fn held_by_undo(&self) -> Target {
        if self.is_teardown() { self.resource.clone() } else { self.step.target() }
    }
}
