//! AWS events: CloudTrail calls, tag changes, the schedule, netmend's own work and backfills.

mod cloudtrail;
mod ids;
mod origin;
mod single;
mod sqs;
mod tag_change;
mod text;

use serde_json::Value;

pub use cloudtrail::{APP_NAME, CALLS, Call};
use single::single;
pub use single::{API_CALL, SOURCE, TAG_CHANGE, WORK};
pub use sqs::{Batch, Message};
pub use tag_change::{TAG_PREFIXES, tagged_types};
pub use text::id;

use super::{EventError, Request};

/// What an event asks for: always at least one request, if only [`Request::Ignored`].
///
/// Besides EventBridge's envelope it takes what an operator may have to hand: a bare CloudTrail
/// record, an SQS batch, and the record that Lambda writes for a failed invocation.
///
/// `keys` are the policy's [selector keys](netmend_core::policy::Policy::selector_keys), whose changes
/// matter too.
pub fn decode(event: &Value, keys: &[String]) -> Result<Vec<Request>, EventError> {
    let event = event.get("requestPayload").unwrap_or(event);
    let Some(batch) = Batch::of(event, keys)? else { return single(event, keys) };
    let requests: Result<Vec<_>, _> = batch.messages.into_iter().map(|m| m.requests).collect();
    Ok(requests?.concat())
}
