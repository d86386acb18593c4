//! A probe: a message that travels the way that events do, and only leaves a mark in the ledger.

mod follow;
mod mark;

pub use self::follow::{Deployment, Stage, Stopped};
pub use self::mark::{Answer, Mark, Probe, Reach, Reading};
