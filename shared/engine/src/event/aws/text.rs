//! Reading an event's text, and saying what is wrong with it.

use crate::event::{EventError, Request};
use netmend_core::text;
use serde_json::Value;

/// The id that logs name an event by, or nothing if it has none.
pub fn id(event: &Value) -> String {
    event["id"].as_str().or(event["eventID"].as_str()).map(excerpt).unwrap_or_default()
}

/// The members of a JSON list. CloudTrail writes some one-item lists as the item alone.
pub fn members(list: &Value) -> &[Value] {
    match list {
        Value::Array(members) => members,
        Value::Null => &[],
        member => std::slice::from_ref(member),
    }
}

/// An event's text, made fit for a log line or the ledger.
pub fn excerpt(text: &str) -> String {
    text::printable(&text[..text.floor_char_boundary(256)]).into_owned()
}

pub fn ignored(reason: impl Into<String>) -> Result<Vec<Request>, EventError> {
    Ok(vec![Request::Ignored(reason.into())])
}

pub fn malformed(cause: impl Into<String>) -> EventError {
    EventError::Malformed(cause.into())
}

pub fn unreadable(what: &str, error: &serde_json::Error) -> EventError {
    malformed(format!("cannot read the {what} request: {}", excerpt(&error.to_string())))
}
