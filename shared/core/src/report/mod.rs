//! Findings, and every sentence in them.

mod action;
mod command;
mod decision;
pub mod evidence;
mod finding;
mod new_rule;
mod notice;
mod offer;
mod reason;

pub use self::action::{Action, Copying, Purpose, Removal, Repair};
pub use self::command::{Command, FixRequest, Resume, SetTag, Undo};
pub use self::decision::{Decision, Halt};
pub use self::finding::{Finding, Report, Status};
pub use self::new_rule::NewRule;
pub use self::notice::Notice;
pub use self::offer::{Offer, Offers, Piece, pieces};
pub use self::reason::{NoticeKind, Outcome, Reason};
