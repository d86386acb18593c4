//! SQS batches, whose messages succeed or fail one by one.

use itertools::Itertools;
use serde_json::Value;

use super::single::single;
use super::text::malformed;
use crate::event::{EventError, Request, documents};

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
        let id = (record["messageId"].as_str().filter(|id| !id.is_empty()))
            .ok_or_else(|| malformed("an SQS message has no messageId"))?;
        let events = (record["body"].as_str())
            .ok_or_else(|| malformed("the SQS message has no body"))
            .and_then(|body| documents(body.as_bytes()));
        Ok(Self {
            id: id.to_owned(),
            event_id: events.iter().flatten().next().map(super::id).unwrap_or_default(),
            requests: events.and_then(|events| match &events[..] {
                [] => Err(malformed("the SQS message holds no event")),
                events => events.iter().map(|event| single(event, keys)).flatten_ok().collect(),
            }),
        })
    }
}
