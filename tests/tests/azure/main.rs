//! The Azure adapter against loopback servers, and `netmend-azure` under the host stand-in.

#![allow(clippy::unwrap_used, clippy::panic)]

mod client;
mod function;
mod recordings;
mod server;
