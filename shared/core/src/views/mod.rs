//! The questions that people ask of an estate. Each asks the facts, and none asks another.

pub mod associations;
pub mod audit;
pub mod clusters;
pub mod explain;
pub mod fix;
pub mod status;
pub mod trace;
