//! The record of each `netmend hold` and `netmend resume`.

use jiff::Timestamp;
use netmend_core::id::Target;
use netmend_core::is_default;
use netmend_core::sealed::Sealed;
use serde::{Deserialize, Serialize};

use super::history::{OnDamage, is_since, new_name, newest};
use super::{Expect, Ledger, LedgerError, Result};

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
    pub async fn record_order(&self, order: &Order) -> Result<()> {
        let key = format!("{FOLDER}/{}.json", new_name(order.at));
        self.put(&key, order, Expect::Anything).await.map(drop)
    }

    /// The latest that are wanted, newest first.
    pub async fn orders(
        &self,
        since: Timestamp,
        is_wanted: impl Fn(&Order) -> bool,
        limit: usize,
        on_damage: OnDamage<'_>,
    ) -> Result<Vec<Order>> {
        let mut stored = self.list(FOLDER).await?;
        stored.retain(|found| is_since(since, &found.key));
        let is_wanted = &is_wanted;
        let read = |key: String| async move {
            match self.get(&key).await {
                Err(error @ LedgerError::Format { .. }) => on_damage(error).map(|()| None),
                read => Ok(read?.map(|(order, _)| order).filter(is_wanted)),
            }
        };
        newest(stored, limit, read).await
    }
}
