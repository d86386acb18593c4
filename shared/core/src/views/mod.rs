//! The questions that people ask of an estate.

pub mod associations;
pub mod audit;
pub mod explain;
pub mod status;
pub mod trace;
