//! No code: only a manifest.
//!
//! Cargo picks a dependency's features from the packages being built, so `cargo test -p X` and
//! `cargo test --workspace` would each compile their own copy of the SDKs, at ten minutes a copy.
//! Both adapters depend on this crate, which asks for every feature that any member needs of the
//! crates beneath the SDKs. If a new dependency makes an SDK recompile, add its feature here.
