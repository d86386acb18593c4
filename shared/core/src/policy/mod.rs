//! The policy file: what netmend may do, where, and how fast.

mod create_tags;
mod function;
mod pattern;
mod places;
mod rules;
mod shape;
mod unmatchable;

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use strum::VariantNames;

pub use self::function::{FunctionApp, FunctionArn};
pub use self::pattern::{Folded, Patterns};
pub use self::places::{Aws, Azure, Discovered, Organization};
pub use self::rules::{Match, Rule, Waits};
use crate::id::Target;
use crate::model::{Grace, Prices, Tags};
use crate::text::{self, TextError};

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
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    JsonSchema,
    strum::Display,
    strum::EnumIter,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Feature {
    /// Attach, restore and release cluster route tables.
    Associate,
    /// Put AWS subnets that name one route table on it.
    Group,
    /// Copy pod routes into other tables, and manage netmend's own tables on Azure.
    Mirror,
    /// Delete unused NAT gateways, route tables, private DNS zones and addresses.
    Cleanup,
    /// With `cleanup`: remove a gone cluster's own routes, associations, records and links, so that what they refer to can be deleted.
    Teardown,
}

impl Feature {
    /// All that `enforce` must list for this one to write.
    pub fn needs(self) -> impl Iterator<Item = Self> {
        (self == Self::Teardown).then_some(Self::Cleanup).into_iter().chain([self])
    }

    pub fn is_enforced_by(self, enforce: &BTreeSet<Self>) -> bool {
        self.needs().all(|needed| enforce.contains(&needed))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// How long to wait after another writer removed an association, so that its run can finish.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub settle: Duration,
    /// How long a resource must be unused, without a break, before deletion. `"0s"` acts at once.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub grace: Duration,
    /// The same for public addresses, which partners may have allow-listed.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub address_grace: Duration,
    /// How long a cluster must be gone and its network empty, without a break, before a teardown. `"0s"` acts at once.
    #[serde(with = "humantime_serde", skip_serializing_if = "is_usual_teardown_grace")]
    #[schemars(with = "String", extend("default" = "7days"))]
    pub teardown_grace: Duration,
    /// Deletions per account or subscription in one window. `over_limit` says what happens at the cap.
    pub max_deletes: usize,
    /// The same for changes of association. Putting back one that another writer removed does not count.
    pub max_changes: usize,
    /// Repairs of one association, or of one mirror's routes, in one window.
    pub max_repairs: usize,
    /// The period that the three caps count over. At `"0s"`, `max_repairs` still counts over an hour.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub window: Duration,
    /// `"stop"`: a run that would pass a cap makes none of the writes that count against it. `"drain"`: it makes as many as the cap allows, oldest first.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub over_limit: OverLimit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum OverLimit {
    #[default]
    Stop,
    Drain,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            settle: Duration::from_secs(30),
            grace: Duration::from_hours(24),
            address_grace: Duration::from_hours(30 * 24),
            teardown_grace: Duration::from_hours(7 * 24),
            max_deletes: 10,
            max_changes: 100,
            max_repairs: 3,
            window: Duration::from_hours(1),
            over_limit: OverLimit::Stop,
        }
    }
}

/// A snapshot's checksum covers its policy, and older ones do not have this limit.
fn is_usual_teardown_grace(grace: &Duration) -> bool {
    *grace == Limits::default().teardown_grace
}

impl Limits {
    pub fn of(&self, limit: Limit) -> usize {
        match limit {
            Limit::Deletes => self.max_deletes,
            Limit::Changes => self.max_changes,
        }
    }

    /// The period that repairs are counted over. With none, a fight would never be noticed.
    pub fn repair_window(&self) -> Duration {
        if self.window.is_zero() { Self::default().window } else { self.window }
    }

    pub fn grace(&self, grace: Grace) -> Duration {
        match grace {
            Grace::Usual => self.grace,
            Grace::Address => self.address_grace,
        }
    }
}

/// A cap on the writes of one account in one window.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    #[strum(to_string = "max_deletes")]
    Deletes,
    #[strum(to_string = "max_changes")]
    Changes,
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

impl<'de> Deserialize<'de> for Feature {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let word = String::deserialize(from)?;
        word.trim().parse().map_err(|_| D::Error::unknown_variant(&word, Self::VARIANTS))
    }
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
