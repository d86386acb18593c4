//! Stand-ins for Azure Resource Manager, the Functions host and Blob Storage.

mod adapter;
mod arm;
mod azurite;
mod host;
mod loopback;

pub use adapter::DummyCredential;
pub use arm::*;
pub use azurite::Azurite;
pub use host::{Host, Invocation};
pub use loopback::{Call, Loopback, Reply};
