//! The Terraform modules and the packages.

// A test that cannot set itself up should stop there.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod aws;
mod azure;
mod azure_scripts;
mod landing_zone;
mod package;
mod patterns;
mod permanent;
mod policy;
mod rules;
mod stack_set;
mod terraform;
mod upgrade;
