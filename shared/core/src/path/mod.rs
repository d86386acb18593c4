//! Where a packet goes. Only routing is followed: security groups, ACLs and firewall rules are not.
//!
//! What cannot be seen ends a path as unknown. That is never guessed at, and never an alarm.

mod compare;
mod harm;
mod paths;
mod pods;
mod replies;
mod routes;
mod trace;
mod walk;

pub use self::compare::Damage;
pub use self::harm::{damage, harm, upstream};
pub use self::paths::Paths;
pub use self::pods::Pods;
pub use self::trace::{End, Leg, Trace, Verdict};
