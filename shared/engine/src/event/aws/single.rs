//! One event, of whichever sort.

use super::cloudtrail::{self, CALLS};
use super::origin::Origin;
use super::text::{excerpt, ignored, malformed, unreadable};
use super::{ids, tag_change};
use crate::event::{EventError, Request};
use crate::probe::Probe;
use crate::selection::Selection;
use netmend_core::id::Provider;
use netmend_core::work::{Focus, Work};
use serde::Deserialize;
use serde_json::Value;

/// The `source` of the events that netmend sends.
pub const SOURCE: &str = "netmend";
/// The `detail-type` of a [`Work`] that one invocation hands to another.
pub const WORK: &str = "netmend work";
pub const API_CALL: &str = "AWS API Call via CloudTrail";
pub const TAG_CHANGE: &str = "Tag Change on Resource";

pub fn single(event: &Value, keys: &[String]) -> Result<Vec<Request>, EventError> {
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
