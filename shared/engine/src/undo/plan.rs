//! Finding what an undo would write, and checking that against the cloud.

use std::collections::btree_map::Entry as Slot;
use std::collections::{BTreeMap, BTreeSet};

use futures::future::OptionFuture;
use netmend_core::gate::readback;
use netmend_core::id::{Provider, ResourceId, Scope, TableRef};
use netmend_core::inventory::{Filter, Query};
use netmend_core::ledger::{PageId, ResourceState};
use netmend_core::model::{Kind, Resources, State};
use netmend_core::route::{Hop, RouteChange};
use netmend_core::step::Step;

use super::outcome::{NotUndone, Undo, UndoError};
use crate::cloud::CloudError;
use crate::engine::Engine;
use crate::ledger::{Ending, Entry};
use crate::selection::Selection;
use crate::verify;

/// How far back a resource's history is read.
const LOOK_BACK: usize = 100;

impl Engine {
    /// Finds the last change and checks that it still stands. It writes nothing.
    pub async fn plan_undo(&self, resource: &ResourceId) -> Result<Undo, UndoError> {
        if let Some((scope, cuts)) = self.cuts(resource).await? {
            return self.plan_restoring(&scope, resource, cuts).await;
        }
        let entry = self.last_change(resource).await?;
        if let Step::Delete { kind, .. } = entry.step {
            return Ok(Undo::Deleted { entry: Box::new(entry), lost: lost(kind) });
        }
        if !self.policy.may_cover(&entry.scope) {
            return Err(UndoError::OutOfScope(entry.scope.to_string()));
        }
        let step = self.reverse(&entry).await?;
        Ok(Undo::Revert { changes: vec![(entry, step)], skipped: Vec::new() })
    }

    /// The last change, less what has been undone of it.
    async fn last_change(&self, resource: &ResourceId) -> Result<Entry, UndoError> {
        let undoable = |entry: &Entry| {
            !matches!(entry.step, Step::CreateTable { .. } | Step::NameTable { .. })
                && entry.step.target() == *resource
        };
        let history = self.ledger()?.whole_history(resource, LOOK_BACK).await?;
        let mut undone = Vec::new();
        for mut entry in history.into_iter().filter(undoable) {
            // Its run was cut short, before or after the call. Only the cloud can say which.
            if entry.ending == Ending::Unknown
                && self.policy.may_cover(&entry.scope)
                && let Some(done) = self.look(&entry.scope, &entry.step).await?
            {
                (entry.step, entry.ending) = (done, Ending::Applied);
            }
            if entry.ending != Ending::Applied {
                continue;
            } else if entry.reason.is_none() {
                undone.push(entry.step);
                continue;
            }
            match rest_of(&entry.step, &undone) {
                Some(step) => return Ok(Entry { step, ..entry }),
                None => break,
            }
        }
        let error = if undone.is_empty() { UndoError::NoHistory } else { UndoError::AlreadyUndone };
        Err(error(resource.clone()))
    }

    /// What a teardown has set out to remove from around a resource that is still there, the last
    /// first.
    pub(super) async fn cuts(
        &self,
        id: &ResourceId,
    ) -> Result<Option<(Scope, Vec<Step>)>, UndoError> {
        let ledger = self.ledger()?;
        for account in ledger.accounts().await?.iter().filter(|it| it.provider == id.provider()) {
            let mut pages = ledger.pages(account);
            pages.load([PageId::of(id)]).await?;
            let ResourceState { scope, teardown, .. } = pages.book().state(id);
            let Some(scope) = scope.as_ref().filter(|_| !teardown.cuts.is_empty()) else {
                continue;
            };
            if !self.policy.may_cover(scope) {
                return Err(UndoError::OutOfScope(scope.to_string()));
            }
            let Some(kind) = Kind::in_scope(scope, id) else { continue };
            if is_there(&self.whole(&Query::id(scope, kind, id)).await?, kind, id) {
                let steps = teardown.cuts.iter().rev().map(|it| it.step.clone());
                return Ok(Some((scope.clone(), steps.collect())));
            }
        }
        Ok(None)
    }

    async fn plan_restoring(
        &self,
        scope: &Scope,
        id: &ResourceId,
        cuts: Vec<Step>,
    ) -> Result<Undo, UndoError> {
        let (mut changes, mut skipped) = (Vec::new(), Vec::new());
        // The table may have lost its gateway since, and somebody may have given the subnet another.
        let moves = cuts.iter().any(|it| matches!(it, Step::SetTable { .. }));
        let only = Selection::of(scope);
        let estate = OptionFuture::from(moves.then(|| self.snapshot(&only))).await;
        for removal in cuts {
            let Some(subject) = removal.target().id().cloned() else { continue };
            if self.is_in_place(scope, &removal).await? {
                continue;
            }
            let is_it = |entry: &Entry| {
                entry.resource == *id && entry.reason.is_some() && entry.step.overlaps(&removal)
            };
            let history = self.ledger()?.whole_history(&subject, LOOK_BACK).await?;
            let Some(entry) = history.into_iter().find(is_it) else {
                skipped.push(NotUndone { step: removal, why: UndoError::NoHistory(subject) });
                continue;
            };
            match self.reverse(&entry).await {
                Ok(step) => match estate.as_ref().and_then(|it| it.cut_off_by(scope, &step)) {
                    Some(subnet) => {
                        skipped.push(NotUndone { step: removal, why: UndoError::Harms(subnet) })
                    }
                    None => changes.push((entry, step)),
                },
                Err(why) if why.is_refusal() => skipped.push(NotUndone { step: removal, why }),
                Err(error) => return Err(error),
            }
        }
        Ok(Undo::Revert { changes, skipped })
    }

    /// Whether a reference is there after all: its removal was never sent, or it has been put back.
    pub(super) async fn is_in_place(
        &self,
        scope: &Scope,
        removal: &Step,
    ) -> Result<bool, CloudError> {
        Ok(match opposite(removal) {
            Some(back) => self.look(scope, &back).await?.as_ref() == Some(&back),
            None => self.look(scope, removal).await?.is_none(),
        })
    }

    /// The opposite step, if the entry's result is still in place and what it would refer to exists.
    pub(super) async fn reverse(&self, entry: &Entry) -> Result<Step, UndoError> {
        let Entry { scope, step, network, before: saved, .. } = entry;
        let query = match (step, network) {
            // Only the whole VPC shows that a subnet is on no table.
            (Step::SetTable { .. }, Some(vpc)) if scope.provider() == Provider::Aws => {
                Query::new(scope, Kind::Table, Filter::Network(vpc.clone()))
            }
            _ => verify::query(scope, step)?,
        };
        let (seen, mut back) = (self.whole(&query).await?, opposite(step));
        let mut stands = readback::is_done(step, &seen);
        if let Some(Step::SetTable { subnet, before, association, .. }) = &mut back
            && scope.provider() == Provider::Aws
        {
            let found =
                seen.tables.iter().find_map(|it| Some((&it.id, it.association_with(subnet)?)));
            stands = found.map(|(table, _)| table) == before.as_ref();
            *association = found.and_then(|(_, association)| association.id.clone());
        }
        if let Step::Delete { id, .. } = step {
            let mut links = saved.zone_contents.iter().flat_map(|zone| &zone.links);
            back = links.find(|link| link.id.as_ref() == Some(id)).map(|link| Step::CreateLink {
                id: id.clone(),
                network: link.network.clone(),
                registers: link.registers,
                tags: link.tags.clone(),
            });
        }
        let back = back.filter(|_| stands).ok_or_else(|| UndoError::ChangedSince(step.target()))?;
        self.check_needs(entry, &back).await?;
        Ok(back)
    }

    /// A cloud may take a route to what it has just deleted, and then drop the traffic.
    async fn check_needs(&self, entry: &Entry, step: &Step) -> Result<(), UndoError> {
        let query = |(kind, id): &(Kind, ResourceId)| match kind {
            Kind::Machine => {
                let filter = entry.network.clone().map_or(Filter::All, Filter::Network);
                Query::new(&entry.scope, *kind, filter)
            }
            _ => Query::id(id.azure_scope().as_ref().unwrap_or(&entry.scope), *kind, id),
        };
        let mut answers = BTreeMap::new();
        for need in needs(step) {
            let seen = match answers.entry(query(&need)) {
                Slot::Occupied(known) => known.into_mut(),
                Slot::Vacant(new) => {
                    let seen = self.whole(new.key()).await?;
                    new.insert(seen)
                }
            };
            let (kind, id) = need;
            if !is_there(seen, kind, &id) {
                return Err(UndoError::Gone { kind, id });
            }
        }
        Ok(())
    }
}

fn is_there(seen: &Resources, kind: Kind, id: &ResourceId) -> bool {
    seen.find(kind, id).is_some_and(|it| it.state != State::Deleting)
}

/// The step with its old and new values swapped. A deletion has none.
pub(super) fn opposite(step: &Step) -> Option<Step> {
    Some(match step.clone() {
        Step::SetTable { subnet, before, after, .. } => Step::SetTable {
            subnet,
            before: after.as_ref().and_then(TableRef::id).cloned(),
            after: before.as_ref().map(TableRef::from),
            association: None,
        },
        Step::SetRoutes { table, changes } => Step::SetRoutes {
            table,
            changes: changes.iter().rev().map(RouteChange::reversed).collect(),
        },
        Step::SetNat { subnet, before, after } => {
            Step::SetNat { subnet, before: after, after: before }
        }
        Step::SetRecords { zone, before, after } => {
            Step::SetRecords { zone, before: after, after: before }
        }
        Step::Delete { .. } | Step::CreateTable { .. } => return None,
        Step::NameTable { .. } | Step::CreateLink { .. } => return None,
    })
}

/// What is left of a step once these have undone it, or some of its routes.
pub(super) fn rest_of(step: &Step, undone: &[Step]) -> Option<Step> {
    let Step::SetRoutes { table, changes } = step else {
        return (!undone.iter().any(|it| it.overlaps(step))).then(|| step.clone());
    };
    let only = |changes| Step::SetRoutes { table: table.clone(), changes };
    let is_left = |change: &&RouteChange| {
        let one = only(vec![(*change).clone()]);
        !undone.iter().any(|it| it.overlaps(&one))
    };
    let left: Vec<_> = changes.iter().filter(is_left).cloned().collect();
    (!left.is_empty()).then(|| only(left))
}

/// The resources that a step makes its target refer to.
fn needs(step: &Step) -> BTreeSet<(Kind, ResourceId)> {
    let target = |change: &RouteChange| match &change.after.as_ref()?.via {
        Hop::Nat(nat) => Some((Kind::Nat, nat.0.clone())),
        Hop::Instance { id: Some(id), .. } => Some((Kind::Machine, ResourceId::new(id))),
        Hop::Instance { interface, .. } => {
            Some((Kind::Interface, ResourceId::new(interface.as_ref()?)))
        }
        Hop::Local | Hop::Ip(_) | Hop::Internet(_) | Hop::Endpoint(_) | Hop::Other(_) => None,
    };
    let one = match step {
        Step::SetRoutes { changes, .. } => return changes.iter().filter_map(target).collect(),
        Step::SetTable { after, .. } => {
            after.as_ref().and_then(TableRef::id).map(|table| (Kind::Table, &table.0))
        }
        Step::SetNat { after, .. } => after.as_ref().map(|nat| (Kind::Nat, &nat.0)),
        Step::CreateLink { network, .. } => Some((Kind::Network, &network.0)),
        Step::SetRecords { .. } | Step::Delete { .. } => None,
        Step::CreateTable { .. } | Step::NameTable { .. } => None,
    };
    one.map(|(kind, id)| (kind, id.clone())).into_iter().collect()
}

/// A link is deleted only with its zone, so it loses what that does.
fn lost(kind: Kind) -> &'static str {
    let whole = if kind == Kind::Link { Kind::Zone } else { kind };
    whole.spec().cleanup().map_or("", |cleanup| cleanup.lost)
}
