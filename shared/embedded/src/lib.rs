//! An in-memory AWS and Azure with the other writers in them, for the demo, scenarios and tests.
//!
//! It is written from the clouds' documented behaviour and shares no rule with the planner. Where a
//! cloud would let a harmful call through, so does this one.
//!
//! ```
//! # use netmend_embedded::World;
//! let world = World::sketch(
//!     r#"
//!     [azure]
//!     vnet.spoke = { range = "10.1.0.0/16", tags.netmend-associate = "@nodes" }
//!     subnet.nodes = { range = "10.1.0.0/24" }
//!     aks.shop = { subnet = "nodes", pods = "10.244.0.0/16", nodes = 2 }
//!     "#,
//! )?;
//! world.perform("terraform", "detach nodes")?;
//! assert_eq!(world.estate().table_of(&world.id("nodes")?), None);
//! assert_eq!(world.take_events().len(), 1);
//! # Ok::<(), netmend_embedded::Mistake>(())
//! ```

mod aks;
mod api;
mod capi;
mod command;
mod estate;
mod events;
mod expectation;
mod picture;
mod rig;
mod scenario;
mod sketch;
mod target;
#[cfg(test)]
mod tests;
mod transcript;
pub mod wire;
mod world;

pub use estate::Estate;
pub use events::Event;
pub use picture::{Line, Picture};
pub use rig::Rig;
pub use scenario::{Scenario, stories, tour};
pub use sketch::Sketch;
pub use target::EVERYTHING;
pub use transcript::{Scene, Transcript, Trigger};
pub use world::{Call, Fault, World};

use netmend_engine::cloud::CloudError;
use netmend_engine::ledger::LedgerError;

/// A sketch, command or scenario that cannot be carried out as written.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(pub String);

impl From<CloudError> for Mistake {
    fn from(error: CloudError) -> Self {
        Self(format!("the cloud refuses: {error}"))
    }
}

impl From<LedgerError> for Mistake {
    fn from(error: LedgerError) -> Self {
        Self(netmend_core::text::chain(&error))
    }
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        Self(error.to_string())
    }
}

fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(text: &str) -> Result<T, Mistake> {
    text.parse().map_err(|error| Mistake(format!("cannot read {text:?}: {error}")))
}
