//! Checks on the ids that events carry, which go on to become filters, host names and ledger keys.

use netmend_core::id::{Account, Provider, ResourceId, Scope};
use netmend_core::model::Kind;
use netmend_core::work::Focus;

use super::text::{excerpt, malformed};
use crate::event::EventError;

/// Without a region, the account's Route 53.
pub fn scope(account: &str, region: Option<&str>) -> Result<Scope, EventError> {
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
pub fn focus(kind: Kind, text: &str) -> Result<Focus, EventError> {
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
