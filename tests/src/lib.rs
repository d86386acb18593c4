//! Test peers: loopback servers that stand in for the clouds, and the programs under test.

// A test that cannot set itself up should stop there.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod aws;
pub mod azure;
pub mod process;
