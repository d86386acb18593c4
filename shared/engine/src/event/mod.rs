//! From a cloud's event to the place to look.

pub mod aws;
pub mod azure;
mod request;

pub use self::request::{EventError, MAX_EVENT_BYTES, Request, documents};
