//! Where and when an event happened.

use super::ids;
use super::text::{id, malformed};
use crate::event::{EventError, Request};
use jiff::Timestamp;
use netmend_core::work::{Focus, Trigger, Work};
use serde::Deserialize;
use serde_json::Value;

pub struct Origin<'a> {
    pub id: String,
    pub account: &'a Value,
    pub region: &'a Value,
    pub time: &'a Value,
}

impl<'a> Origin<'a> {
    pub fn of_envelope(event: &'a Value) -> Self {
        Self::read(event, ["account", "region", "time"])
    }

    pub fn of_record(record: &'a Value) -> Self {
        Self::read(record, ["recipientAccountId", "awsRegion", "eventTime"])
    }

    fn read(event: &'a Value, keys: [&str; 3]) -> Self {
        let [account, region, time] = keys.map(|key| &event[key]);
        Self { id: id(event), account, region, time }
    }

    pub fn trigger(&self) -> Trigger {
        Trigger {
            id: self.id.clone(),
            at: Timestamp::deserialize(self.time).ok(),
            ..Trigger::default()
        }
    }

    /// Route 53's events are logged in one region, but its zones are in none.
    pub fn work(
        &self,
        route53: bool,
        focus: Focus,
        trigger: Trigger,
    ) -> Result<Request, EventError> {
        let account = self.account.as_str().ok_or_else(|| malformed("it names no account"))?;
        let region = self.region.as_str().ok_or_else(|| malformed("it names no region"))?;
        let scope = ids::scope(account, (!route53).then_some(region))?;
        Ok(Request::Work(Work { scope, focus, trigger: Some(trigger) }))
    }
}
