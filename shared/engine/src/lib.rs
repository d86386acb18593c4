//! netmend's one reconcile path: event to scope, then read, plan, gate, record and write.

mod backfill;
mod backlog;
pub mod clock;
pub mod cloud;
mod discovery;
mod engine;
pub mod event;
pub mod ledger;
pub mod notice;
mod operator;
mod options;
pub mod probe;
mod publisher;
mod reconcile;
mod run;
pub mod selection;
pub mod setup;
mod side_by_side;
mod snapshot;
mod status;
mod undo;
mod verify;
mod warning;
#[cfg(feature = "webhook")]
pub mod webhook;

pub use self::backfill::Backfill;
pub use self::engine::{Engine, Progress};
pub use self::operator::{Reach, Resumed, Unholdable};
pub use self::options::Options;
pub use self::run::{Metrics, Run};
pub use self::undo::{NotUndone, Undo, UndoError, Undone};
