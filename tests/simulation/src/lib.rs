//! A seeded simulation of the real engine among other writers and faults. `docs/simulation.md` says
//! what it shows.

mod check;
mod driver;
mod hold;
mod lane;
mod plot;
pub mod properties;
pub mod scenarios;
mod stage;
mod survey;

pub use check::{Invariant, Violation};
pub use driver::{Outcome, ROUNDS, Trial};
pub use netmend_embedded::wire::finish;
pub use survey::Survey;
