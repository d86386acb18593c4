//! Finding the events in a file, as the clouds' consoles, command lines and exports wrap them.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::MultiGzDecoder;
use netmend_core::text;
use netmend_core::work::Work;
use netmend_engine::event::{EventError, MAX_EVENT_BYTES, Request, aws, azure};
use serde::Deserialize;
use serde_json::Value;

use super::activity_log;
use crate::files;

const GZIP: [u8; 2] = [0x1f, 0x8b];

/// Keys that hold a list of events, or one as text. In order, they are from a CloudTrail log file,
/// `aws cloudtrail lookup-events`, `aws sqs receive-message`, a diagnostic setting, and ARM's API.
const WRAPPERS: [&str; 7] =
    ["Records", "Events", "CloudTrailEvent", "Messages", "Body", "records", "value"];

/// JSON's parser limits nesting, but starts afresh inside each quoted document.
const MOST_WRAPPERS: usize = 16;

/// Decodes the whole file before any of it is acted on.
pub fn requests(path: &Path, selector_keys: &[String]) -> Result<Vec<Request>> {
    let mut bytes = files::read(path, MAX_EVENT_BYTES)?;
    if bytes.starts_with(&GZIP) {
        let (packed, limit) = (std::mem::take(&mut bytes), MAX_EVENT_BYTES as u64 + 1);
        let unpacked = MultiGzDecoder::new(&packed[..]).take(limit).read_to_end(&mut bytes);
        unpacked.context("it is gzipped, and damaged")?;
    }
    let source = text::decode(&bytes, MAX_EVENT_BYTES).map_err(EventError::from)?;
    let mut events = Vec::new();
    // An export to storage has a document on each line.
    for document in serde_json::Deserializer::from_str(&source).into_iter() {
        unwrap(&document.map_err(EventError::Json)?, 0, &mut events)?;
    }
    ensure!(!events.is_empty(), "it holds no event");
    let mut requests = Vec::new();
    for (number, event) in (1..).zip(&events) {
        requests.extend(match events.len() {
            1 => decode(event, selector_keys)?,
            all => {
                decode(event, selector_keys).with_context(|| format!("event {number} of {all}"))?
            }
        });
    }
    Ok(requests)
}

fn unwrap(document: &Value, depth: usize, events: &mut Vec<Value>) -> Result<()> {
    ensure!(depth <= MOST_WRAPPERS, "its events are wrapped more than {MOST_WRAPPERS} deep");
    let document = azure::unquoted(document);
    // Lambda's batch is the function's own to decode.
    let is_batch = document["Records"][0]["eventSource"] == "aws:sqs";
    if let Some(members) = document.as_array() {
        members.iter().try_for_each(|member| unwrap(member, depth + 1, events))
    } else if let Some(inner) =
        WRAPPERS.iter().find_map(|key| document.get(key).filter(|_| !is_batch))
    {
        unwrap(inner, depth + 1, events)
    } else {
        events.push(queue_message(&document).unwrap_or_else(|| document.into_owned()));
        Ok(())
    }
}

/// What a message holds, as `az storage message peek` prints it.
fn queue_message(message: &Value) -> Option<Value> {
    message.get("dequeueCount")?;
    serde_json::from_slice(&BASE64_STANDARD.decode(message["content"].as_str()?).ok()?).ok()
}

fn decode(event: &Value, selector_keys: &[String]) -> Result<Vec<Request>, EventError> {
    let has = |key: &str| event.get(key).is_some();
    if has("scope") && has("focus") {
        Ok(vec![Request::Work(Work::deserialize(event)?)])
    } else if has("operationName") {
        activity_log::decode(event)
    } else if (has("eventType") || has("specversion")) && !has("eventName") {
        azure::decode(event)
    } else {
        aws::decode(event, selector_keys)
    }
}
