//! AWS events: CloudTrail calls, tag changes, the schedule, netmend's own work and backfills.

mod cloudtrail;
mod ids;
mod sqs;
mod tag_change;

use jiff::Timestamp;
use netmend_core::id::Provider;
use netmend_core::text;
use netmend_core::work::{Focus, Trigger, Work};
use serde::Deserialize;
use serde_json::Value;

pub use cloudtrail::{APP_NAME, CALLS, Call};
pub use sqs::{Batch, Message};
pub use tag_change::{TAG_PREFIXES, tagged_types};

use super::{EventError, Request};
use crate::probe::Probe;
use crate::selection::Selection;

/// The `source` of the events that netmend sends.
pub const SOURCE: &str = "netmend";
/// The `detail-type` of a [`Work`] that one invocation hands to another.
pub const WORK: &str = "netmend work";
pub const API_CALL: &str = "AWS API Call via CloudTrail";
pub const TAG_CHANGE: &str = "Tag Change on Resource";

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

/// The id that logs name an event by, or nothing if it has none.
pub fn id(event: &Value) -> String {
    event["id"].as_str().or(event["eventID"].as_str()).map(excerpt).unwrap_or_default()
}

fn single(event: &Value, keys: &[String]) -> Result<Vec<Request>, EventError> {
    if event.get("backfill").is_some() {
        return backfill(event);
    }
    if Probe::is_in(event) {
        return probe(event);
    }
    if event.get("eventName").is_some() {
        return cloudtrail::decode(event, &Origin::of_record(event), keys);
    }
    let (Some(source), Some(kind)) = (event["source"].as_str(), event["detail-type"].as_str())
    else {
        return Err(malformed(
            r#"it is not an EventBridge event, an SQS batch or a request such as {"backfill": {}}"#,
        ));
    };
    match (source, kind) {
        ("aws.events" | "aws.scheduler", "Scheduled Event") => Ok(vec![Request::Sweep]),
        ("aws.tag", TAG_CHANGE) => tag_change::decode(event, keys),
        (SOURCE, WORK) if Probe::is_in(&event["detail"]) => probe(&event["detail"]),
        (SOURCE, WORK) => work(&event["detail"]),
        // Only AWS can send an event whose source starts with `aws.`.
        (_, API_CALL) if CALLS.iter().any(|call| call.source == source) => {
            cloudtrail::decode(&event["detail"], &Origin::of_envelope(event), keys)
        }
        _ => ignored(format!("netmend does not act on {} from {}", excerpt(kind), excerpt(source))),
    }
}

fn backfill(event: &Value) -> Result<Vec<Request>, EventError> {
    /// A key such as `dry_run` must be refused, not overlooked.
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Manual {
        backfill: Selection,
    }
    let manual = Manual::deserialize(event).map_err(|error| unreadable("backfill", &error))?;
    Ok(vec![Request::Backfill(manual.backfill)])
}

fn probe(message: &Value) -> Result<Vec<Request>, EventError> {
    let probe = Probe::deserialize(message).map_err(|error| unreadable("probe", &error))?;
    Ok(vec![Request::Probe(probe)])
}

fn work(detail: &Value) -> Result<Vec<Request>, EventError> {
    let Work { scope, focus, .. } =
        Work::deserialize(detail).map_err(|error| unreadable("work", &error))?;
    if scope.provider() != Provider::Aws {
        return Err(malformed("the work is not for AWS"));
    }
    ids::scope(&scope.account.id, scope.region.as_deref())?;
    if let Focus::Resource { kind, id } = &focus {
        ids::focus(*kind, id.as_str())?;
    }
    // Anyone who may put events on the bus can send this one, so it may say where to look but not
    // what happened there.
    Ok(vec![Request::Work(Work { scope, focus, trigger: None })])
}

/// Where and when an event happened.
struct Origin<'a> {
    id: String,
    account: &'a Value,
    region: &'a Value,
    time: &'a Value,
}

impl<'a> Origin<'a> {
    fn of_envelope(event: &'a Value) -> Self {
        Self::read(event, ["account", "region", "time"])
    }

    fn of_record(record: &'a Value) -> Self {
        Self::read(record, ["recipientAccountId", "awsRegion", "eventTime"])
    }

    fn read(event: &'a Value, keys: [&str; 3]) -> Self {
        let [account, region, time] = keys.map(|key| &event[key]);
        Self { id: id(event), account, region, time }
    }

    fn trigger(&self) -> Trigger {
        Trigger {
            id: self.id.clone(),
            at: Timestamp::deserialize(self.time).ok(),
            ..Trigger::default()
        }
    }

    /// Route 53's events are logged in one region, but its zones are in none.
    fn work(&self, route53: bool, focus: Focus, trigger: Trigger) -> Result<Request, EventError> {
        let account = self.account.as_str().ok_or_else(|| malformed("it names no account"))?;
        let region = self.region.as_str().ok_or_else(|| malformed("it names no region"))?;
        let scope = ids::scope(account, (!route53).then_some(region))?;
        Ok(Request::Work(Work { scope, focus, trigger: Some(trigger) }))
    }
}

/// The members of a JSON list. CloudTrail writes some one-item lists as the item alone.
fn members(list: &Value) -> &[Value] {
    match list {
        Value::Array(members) => members,
        Value::Null => &[],
        member => std::slice::from_ref(member),
    }
}

/// An event's text, made fit for a log line or the ledger.
fn excerpt(text: &str) -> String {
    text::printable(&text[..text.floor_char_boundary(256)]).into_owned()
}

fn ignored(reason: impl Into<String>) -> Result<Vec<Request>, EventError> {
    Ok(vec![Request::Ignored(reason.into())])
}

fn malformed(cause: impl Into<String>) -> EventError {
    EventError::Malformed(cause.into())
}

fn unreadable(what: &str, error: &serde_json::Error) -> EventError {
    malformed(format!("cannot read the {what} request: {}", excerpt(&error.to_string())))
}
