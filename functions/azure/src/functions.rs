//! The functions. Only `work` reconciles; `event`, `sweep` and `backfill` queue for it.

use std::sync::Arc;

use netmend_core::id::Provider;
use netmend_core::text;
use netmend_core::work::Work;
use netmend_engine::event::{Request, azure};
use netmend_engine::probe::Probe;
use netmend_engine::selection::Selection;
use netmend_engine::{Backfill, Engine, Metrics};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use warp::http::StatusCode;

use crate::batch::Batches;
use crate::outbox::Outbox;
use crate::server::{Failure, Reply};

pub struct Functions {
    engine: Engine,
    batches: Batches,
    outbox: Arc<Outbox>,
}

/// The host makes a message of each member of an array.
fn queue(work: &[impl Serialize], logs: Vec<String>) -> Reply {
    let messages: Value = work.iter().map(|work| json!(work).to_string()).collect();
    Reply { outputs: (!work.is_empty()).then_some(("work", messages)).into_iter().collect(), logs }
}

impl Functions {
    pub fn new(engine: Engine, outbox: Arc<Outbox>) -> Self {
        Self { batches: Batches::new(&engine, &outbox), engine, outbox }
    }

    /// Event Grid waits only 30 seconds, so this calls nothing. It never fails either: a malformed
    /// event would come again, and hold back the others meanwhile.
    pub fn event(&self, event: &Value) -> Reply {
        let (mut wanted, mut logs) = (Vec::new(), Vec::new());
        for request in
            azure::decode(event).unwrap_or_else(|e| vec![Request::Ignored(text::chain(&e))])
        {
            match request {
                Request::Work(work) if self.engine.policy().may_cover(&work.scope) => {
                    wanted.push(json!(work))
                }
                Request::Probe(probe) => wanted.push(json!(probe)),
                Request::Ignored(why) => logs.push(format!("ignored: {why}")),
                _ => logs.push("ignored: the policy does not name its subscription".into()),
            }
        }
        queue(&wanted, logs)
    }

    pub async fn sweep(&self) -> Reply {
        let selection = Selection { cloud: Some(Provider::Azure), ..Selection::default() };
        let Backfill { work, failures } = self.engine.backfill(&selection).await;
        self.engine.record_listing(&failures).await;
        if failures.is_empty() {
            return queue(&work, Vec::new());
        }
        for failure in &failures {
            tracing::error!(resource = %failure.resource, "{}", failure.message);
        }
        self.outbox.add_metrics(&Metrics { failures: failures.len(), ..Metrics::default() });
        queue(&work, self.outbox.take())
    }

    /// The body is a [`Selection`]; an empty one selects everything.
    pub async fn backfill(&self, request: &Value) -> Reply {
        let body = match azure::unquoted(&request["Body"]).into_owned() {
            Value::Null => Ok(Selection::default()),
            Value::String(text) if text.trim().is_empty() => Ok(Selection::default()),
            Value::String(text) => serde_json::from_str(text.trim_start_matches('\u{feff}')),
            body => serde_json::from_value(body),
        };
        let (reply, status, answer) = match body {
            Err(error) => (Reply::default(), 400, json!({ "error": error.to_string() })),
            Ok(mut selection) => {
                let azure = *selection.cloud.get_or_insert(Provider::Azure) == Provider::Azure;
                let found = self.engine.backfill(&selection).await;
                if !azure || (found.work.is_empty() && found.failures.is_empty()) {
                    let error = "the selection matches nothing in the policy's subscriptions";
                    (Reply::default(), 404, json!({ "error": error }))
                } else {
                    let status = if found.failures.is_empty() { 202 } else { 502 };
                    let answer = json!({ "queued": found.work.len(), "failures": found.failures });
                    (queue(&found.work, Vec::new()), status, answer)
                }
            }
        };
        reply.responding(status, &answer)
    }

    /// Answers a probe with no queue in between, so that `doctor` can tell which of them is broken.
    pub async fn probe(&self, request: &Value) -> Reply {
        let (status, answer) = match Probe::deserialize(&*azure::unquoted(&request["Body"])) {
            Ok(probe) => (200, json!({ "probe": self.engine.answer(&probe).await })),
            Err(error) => (400, json!({ "error": error.to_string() })),
        };
        Reply::default().responding(status, &answer)
    }

    /// Fails when the work is unfinished, so that the queue delivers it again.
    pub async fn work(&self, message: &Value) -> Result<Reply, Failure> {
        let message = azure::unquoted(message);
        let malformed = |error: serde_json::Error| {
            Failure(StatusCode::BAD_REQUEST, format!("the message is not netmend's work: {error}"))
        };
        if Probe::is_in(&message) {
            self.engine.answer(&Probe::deserialize(&*message).map_err(malformed)?).await;
            return Ok(Reply::default());
        }
        let work = Work::deserialize(&*message).map_err(malformed)?;
        let scope = work.scope.clone();
        if self.batches.finish(work).await {
            Ok(Reply { logs: self.outbox.take(), ..Reply::default() })
        } else {
            Err(Failure(StatusCode::SERVICE_UNAVAILABLE, format!("work in {scope} is unfinished")))
        }
    }
}
