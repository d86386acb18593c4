//! The keys of the policy file, and parsing it.

use super::places::{self, Aws, Azure, Discovered};
use super::{Errand, Feature, Limits, Rule, create_tags};
use crate::id::Target;
use crate::model::{Prices, Tags};
use crate::text::{self, TextError};
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeSet;
use std::ops::Range;

pub const MAX_POLICY_BYTES: usize = 1 << 20;

/// What netmend may do, and where.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// The format of this file. Always 1.
    #[serde(deserialize_with = "version")]
    #[schemars(range(min = 1, max = 1))]
    pub version: u32,
    /// Where netmend keeps its memory: a `file://`, `s3://` or `az://` URL, the same for the
    /// functions and the CLI. Without one, only reading works. `NETMEND_LEDGER` overrides it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ledger: Option<String>,
    /// The features that may write. The others decide and report.
    #[serde(default)]
    pub enforce: BTreeSet<Feature>,
    /// Without this table AWS is not touched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aws: Option<Aws>,
    /// Without this table Azure is not touched.
    #[serde(default, deserialize_with = "places::azure", skip_serializing_if = "Option::is_none")]
    pub azure: Option<Azure>,
    /// Waiting times, and caps on how much netmend writes.
    #[serde(default)]
    pub limits: Limits,
    /// US dollars a month, for estimating savings. The defaults are list prices.
    #[serde(default)]
    pub prices: Prices,
    /// Your own tags for the route tables that netmend creates, such as `{ team = "platform" }`.
    #[serde(
        default,
        deserialize_with = "create_tags::parse",
        skip_serializing_if = "Tags::is_empty"
    )]
    pub create_tags: Tags,
    /// Tags for resources that you cannot tag, or whose tags Terraform strips.
    #[serde(default)]
    pub tags: Vec<PolicyTags>,
    /// Tags, `enforce` and waiting times for whatever matches. Later rules win.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    #[serde(skip)]
    pub discovered: Discovered,
    #[serde(skip)]
    pub errand: Option<Errand>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyTags {
    /// An ARM id, an AWS id or an ARN. For a hold, also `/subscriptions/ID`, `aws/ACCOUNT`, `aws/ACCOUNT/REGION` or `cluster/NAME`.
    #[serde(deserialize_with = "resource")]
    #[schemars(with = "String")]
    pub resource: Target,
    /// `netmend-` tags. Each replaces the resource's own tag of that key, but cannot lift a hold.
    pub values: Tags,
}

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error(transparent)]
    Text(#[from] TextError),
    #[error("line {line}, column {column}: {message}")]
    Invalid { line: usize, column: usize, message: String },
}

impl Policy {
    pub fn parse(bytes: &[u8]) -> Result<Self, PolicyError> {
        let source = text::decode(bytes, MAX_POLICY_BYTES)?;
        let invalid = |span: Option<Range<usize>>, message: &str| {
            let before = span.and_then(|span| source.get(..span.start)).unwrap_or_default();
            PolicyError::Invalid {
                line: before.matches('\n').count() + 1,
                column: before.chars().rev().take_while(|c| *c != '\n').count() + 1,
                message: with_suggestion(message),
            }
        };
        let policy: Self =
            toml::from_str(&source).map_err(|it| invalid(it.span(), it.message()))?;
        match policy.faulty_rule(&source) {
            Some((span, problem)) => Err(invalid(span, &problem)),
            None => Ok(policy),
        }
    }

    /// The same for any two files that say the same, however they are laid out.
    pub fn digest(&self) -> String {
        text::digest(&serde_json::json!(self).to_string())
    }

    /// The tags of a new table: the user's, and these of netmend's own.
    pub fn tags_for_new_table(&self, own: impl IntoIterator<Item = (String, String)>) -> Tags {
        self.create_tags.clone().into_iter().chain(own).collect()
    }
}

/// Serde's "unknown field" and "unknown variant" messages quote the word and then the choices.
fn with_suggestion(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let hint = match quoted.next() {
        Some(typed) if message.starts_with("unknown ") => text::suggestion(typed, quoted),
        _ => String::new(),
    };
    let stop = if message.ends_with('?') { "" } else { "." };
    format!("{}{stop}{hint}", text::printable(message.trim_end()))
}

fn version<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
    match u32::deserialize(from)? {
        1 => Ok(1),
        other => Err(D::Error::custom(format!("this netmend reads policy version 1, not {other}"))),
    }
}

fn resource<'de, D: Deserializer<'de>>(from: D) -> Result<Target, D::Error> {
    Ok(Target::parse(&String::deserialize(from)?))
}
