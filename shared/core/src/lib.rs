//! netmend's decisions: the model, the policy, the planner and the safety gate.
//!
//! Nothing here does I/O, reads a clock or knows an SDK.

pub mod book;
pub mod claim;
pub mod explain;
pub mod finding;
pub mod id;
pub mod inventory;
pub mod model;
pub mod notice;
pub mod owner;
pub mod permissions;
pub mod plan;
pub mod policy;
pub mod route;
pub mod sealed;
pub mod snapshot;
pub mod step;
pub mod survey;
pub mod tags;
pub mod text;
pub mod view;
pub mod work;

/// For leaving default values out of files.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
