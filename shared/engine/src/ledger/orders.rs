//! The record of each `netmend hold` and `netmend resume`.

use jiff::Timestamp;
use netmend_core::id::Target;
use netmend_core::is_default;
use netmend_core::sealed::Sealed;
use serde::{Deserialize, Serialize};

use super::history::{is_since, leave_out, new_name};
use super::{Expect, Ledger, LedgerError};

const FOLDER: &str = "orders";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    pub at: Timestamp,
    pub action: Action,
    /// Empty for everything.
    pub resource: Option<Target>,
    pub by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Hold,
    Resume,
    ResumeHoldOnly,
}

impl Sealed for Order {
    const FORMAT: &'static str = "record of a hold";
    const MAX_BYTES: usize = 8 << 20;
}

impl Ledger {
    pub async fn record_order(&self, order: &Order) -> Result<(), LedgerError> {
        let key = format!("{FOLDER}/{}.json", new_name(order.at));
        self.put(&key, order, Expect::Anything).await.map(drop)
    }

    /// The latest that are wanted, newest first.
    pub async fn orders(
        &self,
        since: Timestamp,
        is_wanted: impl Fn(&Order) -> bool,
        limit: usize,
    ) -> Result<Vec<Order>, LedgerError> {
        let mut stored = self.list(FOLDER).await?;
        stored.retain(|found| is_since(since, &found.key));
        stored.sort_by(|a, b| b.key.cmp(&a.key));
        let mut orders = Vec::new();
        for some in stored.chunks(limit.clamp(1, 16)) {
            for read in futures::future::join_all(some.iter().map(|it| self.get(&it.key))).await {
                match read {
                    Err(error @ LedgerError::Format { .. }) => leave_out(error)?,
                    read => orders.extend(read?.map(|(order, _)| order).filter(&is_wanted)),
                }
            }
            if orders.len() >= limit {
                break;
            }
        }
        orders.truncate(limit);
        Ok(orders)
    }
}
