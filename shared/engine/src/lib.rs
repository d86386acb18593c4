//! netmend's one reconcile path: event to scope, then read, plan, gate, record and write.

pub mod clock;
pub mod cloud;
pub mod embedded;
pub mod event;
pub mod selection;
