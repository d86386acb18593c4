//! netmend's decisions: the model, the policy, the planner and the safety gate.
//!
//! Nothing here does I/O, reads a clock or knows an SDK.

pub mod finding;
pub mod id;
pub mod inventory;
pub mod model;
pub mod permissions;
pub mod policy;
pub mod route;
pub mod step;
pub mod text;
pub mod work;

/// For leaving default values out of files.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
