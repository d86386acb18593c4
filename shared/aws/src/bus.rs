//! netmend's own events on EventBridge.

use std::sync::OnceLock;
use std::time::Duration;

use aws_config::{Region, SdkConfig};
use aws_sdk_eventbridge::Client;
use aws_sdk_eventbridge::types::PutEventsRequestEntry as Entry;
use futures::{StreamExt, stream};
use itertools::Itertools;
use netmend_core::text;
use netmend_core::work::Work;
use netmend_engine::cloud::CloudError;
use netmend_engine::event::aws::{SOURCE, WORK};
use serde::Serialize;

use crate::Aws;
use crate::api::Limits;
use crate::error::Malformed;

const ACTION: &str = "PutEvents";
const BATCH: usize = 10;
const ATTEMPTS: u32 = 4;

/// An event bus. AWS accepts events for a bus that does not exist, and drops them.
pub struct Bus {
    name: String,
    config: SdkConfig,
    client: OnceLock<Client>,
    limits: Limits,
}

impl Aws {
    /// Takes a name in the default region, or an ARN.
    pub fn bus(&self, name: &str) -> Bus {
        let mut config = self.own.configure(&self.config);
        if let Some(region) = name.split(':').nth(3) {
            config = config.region(Region::new(region.to_owned()));
        }
        let (client, limits) = Default::default();
        Bus { name: name.into(), config: config.build(), client, limits }
    }
}

impl Bus {
    /// Hands each piece of work to an invocation of its own. On failure some may have been sent.
    pub async fn fan_out(&self, work: &[Work]) -> Result<(), CloudError> {
        self.send(work.iter().map(|work| self.entry(WORK, work)).try_collect()?).await
    }

    fn entry(&self, detail_type: &str, detail: &impl Serialize) -> Result<Entry, CloudError> {
        let detail = serde_json::to_string(detail)
            .map_err(|error| CloudError::Failed(format!("{ACTION}: {error}")))?;
        let entry = Entry::builder().event_bus_name(&self.name).source(SOURCE);
        Ok(entry.detail_type(detail_type).detail(detail).build())
    }

    /// One batch's failure does not stop the others.
    async fn send(&self, entries: Vec<Entry>) -> Result<(), CloudError> {
        let batches = entries.chunks(BATCH).map(|batch| self.put(batch.to_vec())).collect_vec();
        let results: Vec<_> = stream::iter(batches).buffer_unordered(4).collect().await;
        results.into_iter().collect()
    }

    /// An entry's failure comes back with HTTP 200, so the SDK neither reports nor retries it.
    async fn put(&self, mut entries: Vec<Entry>) -> Result<(), CloudError> {
        let client = self.client.get_or_init(|| Client::new(&self.config));
        let mut lost = Vec::new();
        for attempt in 1..=ATTEMPTS {
            let call = client.put_events().set_entries(Some(entries.clone())).send();
            let reply = self.limits.call(ACTION, Box::pin(call)).await?;
            let failed =
                reply.entries().iter().filter(|result| result.error_code.is_some()).count();
            if reply.entries().len() != entries.len()
                || usize::try_from(reply.failed_entry_count) != Ok(failed)
            {
                return Err(
                    Malformed("it does not account for every entry".into()).in_reply_to(ACTION)
                );
            }
            let mut again = Vec::new();
            for (entry, result) in entries.into_iter().zip(reply.entries()) {
                match result.error_code() {
                    None => {}
                    Some("InternalFailure" | "InternalException" | "ThrottlingException")
                        if attempt < ATTEMPTS =>
                    {
                        again.push(entry);
                    }
                    Some(code) => {
                        lost.push(format!(
                            "{code}: {}",
                            result.error_message().unwrap_or_default()
                        ));
                    }
                }
            }
            entries = again;
            if entries.is_empty() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(50 << attempt)).await;
        }
        lost.first().map_or(Ok(()), |cause| {
            let (count, cause) = (text::count(lost.len(), "event"), text::printable(cause));
            Err(CloudError::Failed(format!("{ACTION}: {count} not sent: {cause}")))
        })
    }
}
