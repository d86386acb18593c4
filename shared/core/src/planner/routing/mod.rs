//! Which table each subnet should have, and which routes each mirror.

pub mod aws;
pub mod azure;
mod drift;
mod impact;
mod mirror;
pub mod verify;
