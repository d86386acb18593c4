//! AWS events: CloudTrail calls, tag changes, the schedule, netmend's own work and backfills.

mod cloudtrail;
mod fields;
mod tag_change;

use itertools::Itertools;
use netmend_core::id::Provider;
use netmend_core::work::{Focus, Work};
use serde::Deserialize;
use serde_json::Value;

pub use self::cloudtrail::{APP_NAME, CALLS, Call};
pub use self::fields::id;
use self::fields::{IN_ENVELOPE, IN_RECORD, Origin, excerpt, ignored, malformed, parse};
pub use self::tag_change::{TAG_PREFIXES, tagged_types};
use super::{EventError, Request, documents};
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

/// One event, of whichever sort.
fn single(event: &Value, keys: &[String]) -> Result<Vec<Request>, EventError> {
    if event.get("backfill").is_some() {
        return backfill(event);
    }
    let probe = |message| Ok(vec![Request::Probe(parse("probe", message)?)]);
    if Probe::is_in(event) {
        return probe(event);
    }
    if event.get("eventName").is_some() {
        return cloudtrail::decode(event, &Origin::read(event, IN_RECORD), keys);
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
            cloudtrail::decode(&event["detail"], &Origin::read(event, IN_ENVELOPE), keys)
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
    Ok(vec![Request::Backfill(parse::<Manual>("backfill", event)?.backfill)])
}

fn work(detail: &Value) -> Result<Vec<Request>, EventError> {
    let Work { scope, focus, .. } = parse("work", detail)?;
    if scope.provider() != Provider::Aws {
        return Err(malformed("the work is not for AWS"));
    }
    fields::scope(&scope.account.id, scope.region.as_deref())?;
    if let Focus::Resource { kind, id } = &focus {
        fields::focus(*kind, id.as_str())?;
    }
    // Anyone who may put events on the bus can send this one, so it may say where to look but not
    // what happened there.
    Ok(vec![Request::Work(Work { scope, focus, trigger: None })])
}

/// An SQS batch, whose messages succeed or fail one by one.
#[derive(Debug)]
pub struct Batch {
    pub messages: Vec<Message>,
    /// From a FIFO queue: once a message fails, all after it must be handed back too.
    pub ordered: bool,
}

#[derive(Debug)]
pub struct Message {
    /// What `batchItemFailures` calls it.
    pub id: String,
    /// The id of the event in its body, if that could be read.
    pub event_id: String,
    pub requests: Result<Vec<Request>, EventError>,
}

impl Batch {
    /// `None` if the event is not a batch. An unreadable body spoils only its own message, but
    /// without every message's id no failure could be reported, so then the whole batch fails.
    pub fn of(event: &Value, keys: &[String]) -> Result<Option<Self>, EventError> {
        let Some(records) = event.get("Records") else { return Ok(None) };
        let records = (records.as_array())
            .filter(|records| !records.is_empty())
            .filter(|records| records.iter().all(|record| record["eventSource"] == "aws:sqs"))
            .ok_or_else(|| malformed("`Records` is not a list of SQS messages"))?;
        let from_fifo = |record: &Value| {
            record["eventSourceARN"].as_str().is_some_and(|q| q.ends_with(".fifo"))
        };
        Ok(Some(Self {
            messages: records.iter().map(|record| Message::read(record, keys)).try_collect()?,
            ordered: records.iter().any(from_fifo),
        }))
    }
}

impl Message {
    fn read(record: &Value, keys: &[String]) -> Result<Self, EventError> {
        let message_id = (record["messageId"].as_str().filter(|id| !id.is_empty()))
            .ok_or_else(|| malformed("an SQS message has no messageId"))?;
        let events = (record["body"].as_str())
            .ok_or_else(|| malformed("the SQS message has no body"))
            .and_then(|body| documents(body.as_bytes()));
        Ok(Self {
            id: message_id.to_owned(),
            event_id: events.iter().flatten().next().map(id).unwrap_or_default(),
            requests: events.and_then(|events| match &events[..] {
                [] => Err(malformed("the SQS message holds no event")),
                events => events.iter().map(|event| single(event, keys)).flatten_ok().collect(),
            }),
        })
    }
}
