//! Findings, and every sentence in them.

mod command;
mod decision;
pub mod evidence;
mod finding;
mod notice;
mod offer;
mod reason;

pub use self::command::{Command, Resume, SetTag, Undo, WayOut};
pub use self::decision::{Decision, Intent};
pub use self::finding::{Finding, Report, Status};
pub use self::notice::{Notice, NoticeKind};
pub use self::offer::{Offer, Offers, Piece, pieces};
pub use self::reason::{Outcome, Reason};
