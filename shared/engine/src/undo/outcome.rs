//! What an undo would do, what it did, and why it could not.

use netmend_core::id::{ResourceId, SubnetId, Target};
use netmend_core::model::Kind;
use netmend_core::step::Step;

use crate::clock::WrongClock;
use crate::cloud::CloudError;
use crate::ledger::{Entry, LedgerError};

/// What undoing a resource's last change would come to.
#[derive(Debug)]
pub enum Undo {
    /// The last change, or each one that an unfinished teardown has made, with its opposite.
    Revert {
        changes: Vec<(Entry, Step)>,
        /// What that teardown removed, and cannot be put back.
        skipped: Vec<NotUndone>,
    },
    /// The entry has the saved definition.
    Deleted { entry: Box<Entry>, lost: &'static str },
}

/// A step of netmend's that still stands, or may.
#[derive(Debug)]
pub struct NotUndone {
    pub step: Step,
    pub why: UndoError,
}

/// What came of an undo.
#[derive(Debug, Default)]
pub struct Undone {
    /// The steps that were written and read back.
    pub done: Vec<Step>,
    pub left: Vec<NotUndone>,
    /// What is now held, so that the next event does not redo the change.
    pub held: Option<Target>,
}

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("the ledger has no change of association, routes or records, and no deletion, of {0}")]
    NoHistory(ResourceId),
    #[error("the last change of {0} has already been undone")]
    AlreadyUndone(ResourceId),
    #[error("somebody has changed {0} since netmend did, so it is left as it is")]
    ChangedSince(Target),
    #[error("{kind} {id:#} has been deleted, so nothing may lead to it again")]
    Gone { kind: Kind, id: ResourceId },
    #[error("it would take a path that works from {0:#}. Give the table its routes first")]
    Harms(SubnetId),
    #[error("the policy does not name {0}")]
    OutOfScope(String),
    #[error(transparent)]
    Clock(#[from] WrongClock),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error(transparent)]
    Cloud(#[from] CloudError),
}

impl UndoError {
    /// Whether the change is past undoing, though nothing has failed.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::AlreadyUndone(_) | Self::ChangedSince(_) | Self::Gone { .. } | Self::Harms(_)
        )
    }
}
