//! What is true of an estate: what uses what, its clusters, their pod routes, and what is asked for.
//!
//! Each fact has one definition, here, and rests on reads that are known to be complete. Nothing
//! outside this module can reach the inventory.

mod adoption;
pub mod azure;
mod base;
mod census;
mod expiry;
mod find;
mod fixture;
mod graph;
mod homes;
mod hubs;
mod index;
mod invalid_entries;
mod no_egress;
mod parents;
pub mod pods;
mod proof;
mod roster;
mod settings;
mod stranded;
mod subjects;
mod targets;
mod teardown;
mod ties;
mod untagged;
mod usage;
mod vacancy;
mod view;
mod vpc;
mod what_if;

pub use self::base::Facts;
pub use self::census::{ClusterState, Identity, Look};
pub use self::find::{FindError, Located};
pub use self::fixture::{Billed, Fixture};
pub use self::graph::Item;
pub use self::invalid_entries::InvalidEntry;
pub use self::parents::{Holder, Node};
pub use self::proof::if_allowed;
pub use self::roster::{Roster, Sighting};
pub use self::settings::Effective;
pub use self::subjects::{Resolved, Subject};
pub use self::teardown::Clearance;
pub use self::ties::Tie;
pub use self::usage::{Claimant, Usage};
pub use self::vacancy::Vacancy;
pub use self::view::{Known, View, all, home, read_ahead};
pub use self::vpc::{Named, Vpc};
pub use self::what_if::{Changes, WhatIf};
