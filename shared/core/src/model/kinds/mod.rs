//! A file for each kind of resource: its fields, and its [`Spec`](super::Spec).

pub mod address;
pub mod app_gateway;
pub mod cluster;
pub mod control_plane;
pub mod endpoint;
pub mod function;
pub mod group;
pub mod interface;
pub mod machine;
pub mod nat;
pub mod network;
pub mod profile;
pub mod scaling_group;
pub mod security_group;
pub mod subnet;
pub mod table;
pub mod task;
pub mod terminated;
pub mod traffic;
pub mod zone;
