//! Deleting what is tagged for cleanup, owned by a cluster, and unused for the whole grace period.
//!
//! Each kind's file says only what "unused" means for it. [`candidate`] decides the rest, once.

mod address;
mod candidate;
mod consent;
mod interface;
mod nat;
mod ownership;
mod recreated;
mod table;
mod teardown;
mod waste;
mod zone;

use super::Decisions;
use crate::facts::{Facts, Subject};
use crate::model::Kind;

pub fn plan(facts: &mut Facts<'_>, subject: &Subject) -> Decisions {
    match subject.kind {
        Kind::Nat => nat::plan(facts, subject),
        Kind::Table => table::plan(facts, subject),
        Kind::Address => address::plan(facts, subject),
        Kind::Interface => interface::plan(facts, subject),
        Kind::Zone => zone::plan(facts, subject),
        Kind::Network
        | Kind::Subnet
        | Kind::ZoneContents
        | Kind::Link
        | Kind::Group
        | Kind::Cluster
        | Kind::Machine
        | Kind::Gateway
        | Kind::ScalingGroup
        | Kind::SecurityGroup => Ok(Vec::new()),
    }
}
