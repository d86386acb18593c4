//! What an event asks for, on either cloud.

use crate::probe::Probe;
use crate::selection::Selection;
use netmend_core::text::{self, TextError};
use netmend_core::work::Work;
use serde_json::Value;

/// Lambda's largest payload. A single event of either cloud is at most 1 MB.
pub const MAX_EVENT_BYTES: usize = 6 << 20;

/// What one event asks for.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Work(Work),
    /// The schedule: everything that the policy names.
    Sweep,
    /// A person's request.
    Backfill(Selection),
    /// From `doctor --deployed`.
    Probe(Probe),
    /// Nothing, for this reason.
    Ignored(String),
}

#[derive(Debug, thiserror::Error)]
pub enum EventError {
    #[error("cannot read the event")]
    Text(#[from] TextError),
    #[error("the event is not JSON")]
    Json(#[from] serde_json::Error),
    #[error("the event is malformed: {0}")]
    Malformed(String),
}

/// Parses JSON as people and clouds save it. An array is its members.
pub fn documents(bytes: &[u8]) -> Result<Vec<Value>, EventError> {
    Ok(match serde_json::from_str(&text::decode(bytes, MAX_EVENT_BYTES)?)? {
        Value::Array(members) => members,
        document => vec![document],
    })
}
