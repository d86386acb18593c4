//! Lambda's side of an invocation: what came in, and how to say what should come again.

use std::error::Error;

use lambda_runtime::{Context, Diagnostic, LambdaEvent};
use netmend_core::report::{Finding, Reason};
use netmend_core::text;
use netmend_engine::event::Request;
use netmend_engine::event::aws::{self, Batch};
use serde_json::{Value, json};

use crate::function::{self, Function};

pub async fn handle(function: &Function, event: LambdaEvent<Value>) -> Result<Value, Diagnostic> {
    let LambdaEvent { payload, context } = event;
    let malformed = |error| diagnostic("MalformedEvent", &error);
    if let Some(batch) = Batch::of(&payload, &function.selector_keys).map_err(malformed)? {
        // A batch can be megabytes, and the function has 128.
        drop(payload);
        return Ok(queued(function, batch, &context).await);
    }
    let requests = aws::decode(&payload, &function.selector_keys).map_err(malformed)?;
    log(&aws::id(&payload), &requests);
    direct(function, &requests, &context).await
}

async fn queued(function: &Function, batch: Batch, context: &Context) -> Value {
    let Batch { messages, ordered } = batch;
    let mut events = Vec::<&[Request]>::new();
    for message in &messages {
        match &message.requests {
            Ok(requests) => {
                log(&message.event_id, requests);
                events.push(requests);
            }
            Err(error) => {
                let (event, sqs_message) = (&message.event_id, &message.id);
                tracing::error!(event, sqs_message, "{}", text::chain(error));
                if ordered {
                    break;
                }
                events.push(&[]);
            }
        }
    }
    let unfinished = function.serve(&events, context).await.unfinished;
    let mut blocked = false;
    let failures = messages.iter().enumerate().filter(|(index, message)| {
        let failed = message.requests.is_err() || unfinished.contains(index);
        blocked |= ordered && failed;
        failed || blocked
    });
    let failures: Value =
        failures.map(|(_, message)| json!({"itemIdentifier": message.id})).collect();
    json!({"batchItemFailures": failures})
}

/// Failing is what makes Lambda deliver an event again. A person, though, wants the report, and
/// so does a sweep that got through some of its accounts: the next one is its retry.
async fn direct(
    function: &Function,
    requests: &[Request],
    context: &Context,
) -> Result<Value, Diagnostic> {
    let outcome = function.serve(&[requests], context).await;
    let findings = &outcome.report.findings;
    let retry = |request: &Request| match request {
        Request::Work(_) => true,
        Request::Sweep => findings.iter().any(function::stops_a_cloud),
        Request::Backfill(_) | Request::Probe(_) | Request::Ignored(_) => false,
    };
    if !outcome.unfinished.is_empty() && requests.iter().any(retry) {
        let is_open =
            |it: &&Finding| it.is_failure() || matches!(it.reason, Reason::Settling | Reason::Busy);
        let causes =
            findings.iter().filter(is_open).map(|it| format!("{}: {}", it.resource, it.message));
        return Err(Diagnostic {
            error_type: "Unfinished".into(),
            error_message: text::list(causes),
        });
    }
    let mut reply = json!(outcome.report);
    if outcome.queued > 0 {
        reply["queued"] = outcome.queued.into();
    }
    if let Some(answer) = outcome.answers.first() {
        reply["probe"] = json!(answer);
    }
    Ok(reply)
}

fn log(event: &str, requests: &[Request]) {
    for request in requests {
        match request {
            Request::Work(work) => {
                tracing::info!(event, scope = %work.scope, focus = %json!(work.focus), "received")
            }
            Request::Sweep => tracing::info!(event, "received the schedule"),
            Request::Backfill(_) => tracing::info!(event, "received a backfill"),
            Request::Probe(_) => tracing::info!(event, "received a probe"),
            Request::Ignored(reason) => tracing::info!(event, reason, "ignored"),
        }
    }
}

pub fn diagnostic(kind: &str, error: &(dyn Error + 'static)) -> Diagnostic {
    Diagnostic { error_type: kind.into(), error_message: text::chain(error) }
}
