//! Reading an event's fields, and saying what is wrong with them. The ids in them go on to become
//! filters, host names and ledger keys, so each is checked.

use jiff::Timestamp;
use netmend_core::id::{Account, Provider, ResourceId, Scope};
use netmend_core::model::Kind;
use netmend_core::text;
use netmend_core::work::{Focus, Trigger, Work};
use serde::Deserialize;
use serde_json::Value;

use crate::event::{EventError, Request};

pub type Result<T> = std::result::Result<T, EventError>;

/// The keys of the account, the region and the time.
pub const IN_ENVELOPE: [&str; 3] = ["account", "region", "time"];
pub const IN_RECORD: [&str; 3] = ["recipientAccountId", "awsRegion", "eventTime"];

/// Where and when an event happened.
pub struct Origin<'a> {
    pub id: String,
    pub account: &'a Value,
    pub region: &'a Value,
    pub time: &'a Value,
}

impl<'a> Origin<'a> {
    pub fn read(event: &'a Value, keys: [&str; 3]) -> Self {
        let [account, region, time] = keys.map(|key| &event[key]);
        Self { id: id(event), account, region, time }
    }

    pub fn trigger(&self) -> Trigger {
        let at = Timestamp::deserialize(self.time).ok();
        Trigger { id: self.id.clone(), at, ..Trigger::default() }
    }

    /// Route 53's events are logged in one region, but its zones are in none.
    pub fn work(&self, route53: bool, focus: Focus, trigger: Trigger) -> Result<Request> {
        let account = self.account.as_str().ok_or_else(|| malformed("it names no account"))?;
        let region = self.region.as_str().ok_or_else(|| malformed("it names no region"))?;
        let scope = scope(account, (!route53).then_some(region))?;
        Ok(Request::Work(Work { scope, focus, trigger: Some(trigger) }))
    }
}

/// Without a region, the account's Route 53.
pub fn scope(account: &str, region: Option<&str>) -> Result<Scope> {
    if !Account::new(Provider::Aws, account).is_well_formed() {
        return Err(invalid(account, "an account id"));
    }
    match region {
        None => Ok(Scope::route53(account)),
        Some(region) if is_word(region) => Ok(Scope::aws(account, region)),
        Some(region) => Err(invalid(region, "a region")),
    }
}

/// Takes a bare id, an ARN or `/hostedzone/ID`.
pub fn focus(kind: Kind, text: &str) -> Result<Focus> {
    let id = ResourceId::parse(text);
    // A zone's id has no prefix to tell it by.
    let expected = (kind != Kind::Zone).then_some(kind);
    if is_word(id.as_str()) && Kind::of(&id) == expected {
        Ok(Focus::Resource { kind, id })
    } else {
        Err(invalid(text, &format!("the id of a {kind}")))
    }
}

fn is_word(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
}

fn invalid(text: &str, what: &str) -> EventError {
    malformed(format!("`{}` is not {what}", excerpt(text)))
}

/// The id that logs name an event by, or nothing if it has none.
pub fn id(event: &Value) -> String {
    event["id"].as_str().or(event["eventID"].as_str()).map(excerpt).unwrap_or_default()
}

/// The members of a JSON list. CloudTrail writes some one-item lists as the item alone.
pub fn members(list: &Value) -> &[Value] {
    match list {
        Value::Array(members) => members,
        Value::Null => &[],
        member => std::slice::from_ref(member),
    }
}

/// An event's text, made fit for a log line or the ledger.
pub fn excerpt(text: &str) -> String {
    text::printable(&text[..text.floor_char_boundary(256)]).into_owned()
}

pub fn ignored(reason: impl Into<String>) -> Result<Vec<Request>> {
    Ok(vec![Request::Ignored(reason.into())])
}

pub fn malformed(cause: impl Into<String>) -> EventError {
    EventError::Malformed(cause.into())
}

pub fn parse<'a, T: Deserialize<'a>>(what: &str, request: &'a Value) -> Result<T> {
    T::deserialize(request).map_err(|error| {
        malformed(format!("cannot read the {what} request: {}", excerpt(&error.to_string())))
    })
}
