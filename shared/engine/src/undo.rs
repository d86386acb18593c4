//! Taking back a resource's last change.

use netmend_core::gate::readback;
use netmend_core::id::{Provider, ResourceId, TableRef, Target};
use netmend_core::inventory::{Filter, Query};
use netmend_core::ledger::{Book, OpenWrite, PageId, ResourceState, record_undo};
use netmend_core::model::{Kind, State};
use netmend_core::report::Reason;
use netmend_core::route::RouteChange;
use netmend_core::step::Step;
use netmend_core::text;
use serde::Serialize;

use crate::cloud::CloudError;
use crate::engine::Engine;
use crate::ledger::{Ending, Entry, LedgerError};
use crate::verify::{self, NOT_SHOWN};

/// What undoing a resource's last change would come to.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "undo", rename_all = "kebab-case")]
pub enum Undo {
    /// The last change, or each one that an unfinished teardown has made, with its opposite.
    Revert {
        changes: Vec<(Entry, Step)>,
        /// What that teardown removed from a table, subnet or zone that has since changed or gone.
        skipped: Vec<Entry>,
    },
    /// The entry has the saved definition.
    Deleted { entry: Box<Entry>, lost: &'static str },
}

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("the ledger has no change of association, routes or records, and no deletion, of {0}")]
    NoHistory(ResourceId),
    #[error("the last change of {0} has already been undone")]
    AlreadyUndone(ResourceId),
    #[error("somebody has changed {0} since netmend did, so it is left as it is")]
    ChangedSince(Target),
    #[error("the policy does not name {0}")]
    OutOfScope(String),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error(transparent)]
    Cloud(#[from] CloudError),
}

impl Engine {
    /// Finds the last change and checks that it still stands. It writes nothing.
    pub async fn plan_undo(&self, resource: &ResourceId) -> Result<Undo, UndoError> {
        let (mut changes, mut skipped) = (Vec::new(), Vec::new());
        for entry in self.removed_references(resource).await? {
            match self.reverse(&entry).await? {
                Some(step) => changes.push((entry, step)),
                None => skipped.push(entry),
            }
        }
        if !changes.is_empty() {
            return Ok(Undo::Revert { changes, skipped });
        }
        let undoable = |entry: &Entry| {
            !matches!(entry.step, Step::CreateTable { .. } | Step::NameTable { .. })
                && entry.step.target() == *resource
        };
        let (history, mut last) = (self.ledger()?.whole_history(resource, 100).await?, None);
        for mut entry in history.into_iter().filter(undoable) {
            // Its run was cut short, before or after the call. Only the cloud can say which.
            if entry.ending == Ending::Unknown
                && self.policy.may_cover(&entry.scope)
                && let Some(done) = self.look(&entry.scope, &entry.step).await?
            {
                (entry.step, entry.ending) = (done, Ending::Applied);
            }
            if entry.ending == Ending::Applied {
                last = Some(entry);
                break;
            }
        }
        let entry = last.ok_or_else(|| UndoError::NoHistory(resource.clone()))?;
        if let Step::Delete { kind, .. } = entry.step {
            return Ok(Undo::Deleted { entry: Box::new(entry), lost: lost(kind) });
        }
        if entry.reason.is_none() {
            return Err(UndoError::AlreadyUndone(resource.clone()));
        }
        if !self.policy.may_cover(&entry.scope) {
            return Err(UndoError::OutOfScope(entry.scope.to_string()));
        }
        let step =
            self.reverse(&entry).await?.ok_or_else(|| UndoError::ChangedSince(resource.into()))?;
        Ok(Undo::Revert { changes: vec![(entry, step)], skipped })
    }

    /// What a teardown has removed from around a resource that is still there.
    async fn removed_references(&self, id: &ResourceId) -> Result<Vec<Entry>, UndoError> {
        let (ledger, mut entries) = (self.ledger()?, Vec::new());
        for account in ledger.accounts().await?.iter().filter(|it| it.provider == id.provider()) {
            let mut pages = ledger.pages(account);
            pages.load([PageId::of(id)]).await?;
            let ResourceState { scope, teardown, .. } = pages.book().state(id);
            let Some(scope) = scope.as_ref().filter(|_| !teardown.removals.is_empty()) else {
                continue;
            };
            if !self.policy.may_cover(scope) {
                return Err(UndoError::OutOfScope(scope.to_string()));
            }
            let Some(kind) = Kind::in_scope(scope, id) else { continue };
            let seen = self.whole(&Query::id(scope, kind, id)).await?;
            if seen.find(kind, id).is_none_or(|it| it.state == State::Deleting) {
                continue;
            }
            for removal in teardown.removals.iter().rev() {
                let Some(subject) = removal.step.target().id().cloned() else { continue };
                let is_it = |entry: &Entry| {
                    entry.resource == *id
                        && entry.reason.is_some()
                        && entry.step.overlaps(&removal.step)
                };
                entries.extend(ledger.whole_history(&subject, 100).await?.into_iter().find(is_it));
            }
        }
        Ok(entries)
    }

    /// The opposite step, if the entry's result is still in place.
    async fn reverse(&self, entry: &Entry) -> Result<Option<Step>, CloudError> {
        let Entry { scope, step, network, before: saved, .. } = entry;
        let query = match (step, network) {
            // Only the whole VPC shows that a subnet is on no table.
            (Step::SetTable { .. }, Some(vpc)) if scope.provider() == Provider::Aws => {
                Query::new(scope, Kind::Table, Filter::Network(vpc.clone()))
            }
            _ => verify::query(scope, step)?,
        };
        let seen = self.whole(&query).await?;
        Ok(match step {
            Step::SetTable { subnet, before, after, .. } => {
                let mut tables = seen.tables.iter();
                let found = tables.find_map(|it| Some((&it.id, it.association_with(subnet)?)));
                let stands = match scope.provider() {
                    Provider::Aws => found.map(|(table, _)| TableRef::from(table)) == *after,
                    Provider::Azure => readback::is_done(step, &seen),
                };
                stands.then(|| Step::SetTable {
                    subnet: subnet.clone(),
                    before: after.as_ref().and_then(TableRef::id).cloned(),
                    after: before.as_ref().map(TableRef::from),
                    association: found.and_then(|(_, association)| association.id.clone()),
                })
            }
            _ if !readback::is_done(step, &seen) => None,
            Step::SetRoutes { table, changes } => {
                let changes = changes.iter().rev().map(RouteChange::reversed).collect();
                Some(Step::SetRoutes { table: table.clone(), changes })
            }
            Step::SetNat { subnet, before, after } => {
                let (before, after) = (after.clone(), before.clone());
                Some(Step::SetNat { subnet: subnet.clone(), before, after })
            }
            Step::SetRecords { zone, before, after } => {
                let (before, after) = (after.clone(), before.clone());
                Some(Step::SetRecords { zone: zone.clone(), before, after })
            }
            Step::Delete { id, .. } => {
                let mut links = saved.zone_contents.iter().flat_map(|zone| &zone.links);
                links.find(|link| link.id.as_ref() == Some(id)).map(|link| Step::CreateLink {
                    id: id.clone(),
                    network: link.network.clone(),
                    registers: link.registers,
                    tags: link.tags.clone(),
                })
            }
            Step::CreateTable { .. } | Step::NameTable { .. } | Step::CreateLink { .. } => None,
        })
    }

    /// Holds the resource, so that the next event does not redo the change, and then reverts it.
    /// A person has asked for this one write, so `enforce` and other holds do not stop it.
    pub async fn undo(&self, original: &Entry, step: &Step) -> Result<(), UndoError> {
        let (ledger, scope, subject) = (self.ledger()?, &original.scope, step.target());
        if self.reverse(original).await?.is_none() {
            return Err(UndoError::ChangedSince(subject.clone()));
        }
        let mut pages = ledger.pages(&scope.account);
        pages.load([&subject, &original.resource].map(PageId::about)).await?;
        self.hold(Some(&original.held_by_undo()), None, "undone").await?;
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
        entry.ending = match &written {
            Ok(()) => Ending::Applied,
            Err(CloudError::Failed(_)) => Ending::Unknown,
            Err(refusal) => Ending::Failed(refusal.to_string()),
        };
        ledger.record_ending(&key, &entry).await?;
        let now = self.clock.now();
        let close = |book: &mut Book| {
            book.open_writes.retain(|marked, _| *marked != key || entry.ending == Ending::Unknown);
            if written.is_ok() {
                record_undo(book, scope, &original.resource, step, now);
            }
        };
        pages.update(&*self.clock, close).await?;
        match written {
            Err(CloudError::Changed(_)) => Err(UndoError::ChangedSince(subject.clone())),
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

/// A link is deleted only with its zone, so it loses what that does.
fn lost(kind: Kind) -> &'static str {
    let whole = if kind == Kind::Link { Kind::Zone } else { kind };
    whole.spec().cleanup().map_or("", |cleanup| cleanup.lost)
}
