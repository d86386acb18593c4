//! What goes into the book before a write and after it.
//!
//! There are no locks. Two functions may record and attempt the same write; the cloud's
//! precondition lets one through. What the book guarantees is that nothing is written which it does
//! not know about.

use jiff::Timestamp;

use super::book::{Book, Made, Tombstone};
use super::resource::ResourceState;
use super::section::{IN_FLIGHT, Section};
use super::sections::{Busy, Denial};
use super::teardown::TornDown;
use crate::id::{NetworkId, ResourceId, Scope, TableId, TableRef, Target};
use crate::model::Kind;
use crate::policy::Policy;
use crate::report::{Copying, Decision};
use crate::step::Step;
use crate::tags::Key;
use crate::text;
use crate::time::within;

/// One try at carrying out a decision.
pub struct Attempt<'a> {
    pub id: &'a str,
    pub decision: &'a Decision,
    pub policy: &'a Policy,
}

/// The `netmend-made` value of the table that a step creates.
fn made_key(step: &Step) -> Option<&String> {
    let Step::CreateTable { tags, .. } = step else { return None };
    tags.get(&Key::Made.to_string())
}

impl Attempt<'_> {
    /// Changes the state of a resource, unless it is a table that has no id yet.
    fn change(
        &self,
        book: &mut Book,
        id: Option<&ResourceId>,
        change: impl FnOnce(&mut ResourceState),
    ) {
        if let Some(id) = id {
            book.change(&self.decision.scope, id, change);
        }
    }

    /// Changes the state of the resource that the decision is about.
    fn change_own(&self, book: &mut Book, change: impl FnOnce(&mut ResourceState)) {
        self.change(book, self.decision.finding.resource.id(), change);
    }

    /// Records the decision. `planned` is the book that the decision was made on, with its
    /// observations taken in.
    /// Returns false if another function has been at the resource since.
    pub fn claim(&self, book: &mut Book, planned: &Book, now: Timestamp) -> bool {
        let Decision { finding, action, .. } = self.decision;
        let mut ids = finding.resource.id().into_iter().chain(action.repairs());
        let mut made_keys = finding.steps.iter().filter_map(made_key);
        // Two decisions can be about one mirror, and the second must see what the first has copied.
        let mut mirrors = action.copying().into_iter().map(|it| &it.table);
        if ids.any(|id| book.state(id) != planned.state(id))
            || mirrors.any(|id| book.state(id).copies != planned.state(id).copies)
            || made_keys.any(|key| book.made.get(key) != planned.made.get(key))
        {
            return false;
        }
        let window = self.policy.limits.repair_window();
        self.change(book, action.repairs(), |state| state.repairs.count(window, now));
        if let Some(Copying { table, routes }) = action.copying() {
            self.change(book, Some(table), |state| {
                state.writes.claimed = Some(now);
                state.copies.intend(routes, now);
            });
        }
        if let Some(removal) = self.removal() {
            self.change_own(book, |state| {
                state.writes.claimed = Some(now);
                state.teardown.claim(removal, now, !action.is_teardown());
            });
        }
        // A teardown is claimed a step at a time, so one that stops half way leaves no tombstone.
        for step in finding.steps.iter().take(self.removal().map_or(usize::MAX, |_| 1)) {
            self.claim_step(book, step, now);
        }
        true
    }

    /// The reference that is removed next, unless only the deletion is left.
    fn removal(&self) -> Option<&Step> {
        let finding = &self.decision.finding;
        let [next, _, ..] = &finding.steps[..] else { return None };
        self.decision.action.removal().map(|_| next)
    }

    fn claim_step(&self, book: &mut Book, step: &Step, now: Timestamp) {
        let Decision { finding, action, .. } = self.decision;
        match step {
            Step::SetTable { subnet, after, .. } => self.change(book, Some(subnet), |state| {
                state.writes.claimed = Some(now);
                match after {
                    Some(table) => drop(state.association.attached.insert(table.clone(), now)),
                    // Its absence will be netmend's doing, not something to repair.
                    None => state.association.last_table = None,
                }
            }),
            Step::SetRoutes { changes, .. } => {
                self.change(book, step.target().id(), |it| it.copies.intend_removals(changes, now));
            }
            Step::CreateTable { table, .. } => {
                if let Some(key) = made_key(step) {
                    let fresh = Made::new(now, table.id().cloned());
                    let made = book.made.entry(key.clone()).or_insert(fresh.clone());
                    // An unanswered creation keeps its time, and so its idempotency token.
                    if made.table.is_some() || !within(IN_FLIGHT, made.at, now) {
                        *made = fresh;
                    }
                }
            }
            Step::Delete { kind, id, uid, .. } => {
                self.change_own(book, |state| state.writes.claimed = Some(now));
                self.change(book, self.vpc_of(*kind).map(|it| &it.0), |state| {
                    state.gateways.deleted_nats.insert(id.clone(), now);
                });
                let left =
                    action.removal().filter(|_| finding.resource == *id).map(|it| &it.noted_on);
                for (scope, left) in left.into_iter().flatten() {
                    let torn = TornDown { scope: self.decision.scope.clone(), at: now };
                    book.change(scope, left, |it| {
                        drop(it.teardown.torn_down.insert(id.clone(), torn))
                    });
                }
                if let Some(role) = action.role().filter(|_| finding.resource == *id) {
                    let (id, uid) = (id.clone(), uid.clone());
                    let tombstone = Tombstone { at: now, id, uid, done: false };
                    book.tombstones.insert(role.clone(), tombstone);
                }
            }
            Step::NameTable { .. }
            | Step::SetNat { .. }
            | Step::SetRecords { .. }
            | Step::CreateLink { .. } => {}
        }
    }

    /// The VPC of what is deleted, if that is a NAT gateway on AWS.
    fn vpc_of(&self, deleted: Kind) -> Option<&NetworkId> {
        self.decision.finding.network.as_ref().filter(|_| deleted == Kind::Nat)
    }

    /// The idempotency token of a claimed step.
    pub fn token(&self, book: &Book, step: &Step) -> String {
        match made_key(step).and_then(|key| book.made.get_key_value(key)) {
            Some((key, made)) => text::digest(&format!("{key} {}", made.at)),
            None => self.id.to_owned(),
        }
    }

    /// Records that a step was written and read back.
    pub fn confirm(&self, book: &mut Book, step: &Step) {
        let action = &self.decision.action;
        self.change_own(book, |state| {
            state.writes.denied.take_if(|denial| denial.aim == step.aim());
            state.writes.busy = None;
            state.teardown.confirm(step);
        });
        match step {
            Step::SetTable { subnet, after, .. } => {
                mark_filled(book, after.as_ref());
                self.change(book, Some(subnet), |state| {
                    state.association.last_table = after.as_ref().and_then(TableRef::id).cloned();
                    state.association.last_set = state.association.last_table.clone();
                    state.association.attached.retain(|table, _| Some(table) == after.as_ref());
                    state.association.waiting = None;
                    state.repairs.drift = None;
                });
            }
            Step::SetRoutes { table, .. } => {
                mark_filled(book, Some(table));
                self.change(book, step.target().id(), |state| {
                    state.repairs.drift = None;
                    for (source, copy) in action.copying().iter().flat_map(|it| &it.routes) {
                        state.copies.hand_over(&copy.to, source);
                    }
                });
            }
            Step::CreateTable { table, .. } => {
                if let Some(made) = made_key(step).and_then(|key| book.made.get_mut(key)) {
                    made.table = table.id().cloned();
                }
            }
            Step::Delete { kind, id, .. } => {
                // All that is left to know of it is that it has only just gone, and from where.
                self.change(book, Some(id), |state| {
                    let claimed = state.writes.claimed;
                    *state = ResourceState::default();
                    state.writes.claimed = claimed;
                    state.gateways.was_in = self.vpc_of(*kind).cloned();
                });
                book.made.retain(|_, made| made.table.as_deref() != Some(id));
                book.queued.retain(|it| it.warns_of() != Some(id));
                if let Some(tombstone) = action.role().and_then(|r| book.tombstones.get_mut(r)) {
                    tombstone.done |= tombstone.id == *id;
                }
            }
            Step::NameTable { .. }
            | Step::SetNat { .. }
            | Step::SetRecords { .. }
            | Step::CreateLink { .. } => {}
        }
    }

    /// Records the id that the cloud gave a new table. The next step attaches that table, which
    /// must be known as netmend's doing even if this function dies then.
    pub fn rename(&self, book: &mut Book, new: &TableRef, id: &TableId) {
        self.change_own(book, |state| {
            if let Some(at) = state.association.attached.remove(new) {
                state.association.attached.insert(id.into(), at);
            }
        });
    }

    /// Records that a write was undone before it could be read back. Making it again is one more
    /// repair, or a fast enough rival would be fought for ever.
    pub fn overtaken(&self, book: &mut Book) {
        self.change(book, self.decision.action.repairs(), |state| state.repairs.drift = None);
    }

    /// Records that the cloud has answered a write as busy.
    pub fn busy(&self, book: &mut Book, step: &Step, cause: &str, now: Timestamp) {
        let answer = Denial { at: now, aim: step.aim(), cause: cause.to_owned() };
        self.change_own(book, |state| {
            let before = state.writes.busy.take().filter(|busy| busy.answer.aim == answer.aim);
            let times = before.map_or(1, |busy| busy.times + 1);
            state.writes.busy = Some(Busy { answer, times });
        });
    }

    /// Records why the cloud would refuse or rewrite it again.
    pub fn deny(&self, book: &mut Book, step: &Step, cause: &str, now: Timestamp) {
        let denial = Denial { at: now, aim: step.aim(), cause: cause.to_owned() };
        self.change_own(book, |state| state.writes.denied = Some(denial));
        book.tombstones.retain(|role, t| t.done || Some(role) != self.decision.action.role());
    }
}

fn mark_filled(book: &mut Book, table: Option<&TableRef>) {
    if let Some(table) = table.and_then(TableRef::id) {
        book.made.values_mut().for_each(|made| made.filled |= made.table.as_ref() == Some(table));
    }
}

/// Records a step by which an operator took an earlier one back, so that it is not mistaken for
/// another writer's doing. `about` is the resource of the finding that made the change.
pub fn record_undo(book: &mut Book, scope: &Scope, about: &Target, step: &Step, now: Timestamp) {
    if let Some(id) = about.id() {
        book.change(scope, id, |state| {
            let had_begun = !state.teardown.cuts.is_empty();
            state.teardown.undo(step);
            // With every reference back, what stopped the teardown needs nobody any more.
            if had_begun && state.teardown.cuts.is_empty() {
                state.teardown.returned = false;
                state.writes.resume();
            }
        });
    }
    let subject = step.target();
    let Some(id) = subject.id() else { return };
    book.change(scope, id, |state| match step {
        Step::SetTable { after, .. } => {
            state.association.last_table = after.as_ref().and_then(TableRef::id).cloned();
            state.association.attached.clear();
            state.association.last_set = None;
            state.repairs.drift = None;
        }
        Step::SetRoutes { changes, .. } => {
            state.writes.claimed = Some(now);
            state.copies.undo(changes, now);
        }
        Step::CreateTable { .. } | Step::NameTable { .. } | Step::Delete { .. } => {}
        Step::SetNat { .. } | Step::SetRecords { .. } | Step::CreateLink { .. } => {}
    });
}
