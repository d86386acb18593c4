//! The policy file: what netmend may do, where, and how fast.

mod create_tags;
mod function;

use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use strum::VariantNames;

pub use self::function::{FunctionApp, FunctionArn};
use crate::id::{Account, Meaning, Provider, Scope, Target};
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Aws {
    /// The regions to look at, in every account.
    #[serde(deserialize_with = "regions")]
    pub regions: Vec<String>,
    /// A role ARN for each account beyond that of the credentials.
    #[serde(default, deserialize_with = "roles")]
    pub roles: Vec<String>,
    /// Your quota of non-propagated routes per table, for each of IPv4 and IPv6.
    #[serde(default = "quota::<500>")]
    pub route_quota: usize,
    /// The ARN of the deployed function, for `doctor --deployed`. The Terraform module sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub function: Option<FunctionArn>,
}

impl Aws {
    /// The role to assume in an account, if the policy names one.
    pub fn role_for(&self, account: &Account) -> Option<&str> {
        self.roles.iter().map(String::as_str).find(|role| role_account(role) == Some(&account.id))
    }

    pub fn role_accounts(&self) -> impl Iterator<Item = Account> {
        self.roles.iter().filter_map(|role| Some(Account::new(Provider::Aws, role_account(role)?)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Azure {
    /// The ids of the subscriptions to look at.
    #[serde(deserialize_with = "subscriptions")]
    pub subscriptions: Vec<String>,
    /// Your quota of routes per table.
    #[serde(default = "quota::<400>")]
    pub route_quota: usize,
    /// The resource id of the deployed function app, for `doctor --deployed`. The Terraform module sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub function: Option<FunctionApp>,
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
        toml::from_str(&source).map_err(|error| {
            let before = error.span().and_then(|span| source.get(..span.start)).unwrap_or_default();
            PolicyError::Invalid {
                line: before.matches('\n').count() + 1,
                column: before.chars().rev().take_while(|c| *c != '\n').count() + 1,
                message: with_suggestion(error.message()),
            }
        })
    }

    /// The same for any two files that say the same, however they are laid out.
    pub fn digest(&self) -> String {
        text::digest(&serde_json::json!(self).to_string())
    }

    /// The tags of a new table: the user's, and these of netmend's own.
    pub fn tags_for_new_table(&self, own: impl IntoIterator<Item = (String, String)>) -> Tags {
        self.create_tags.clone().into_iter().chain(own).collect()
    }

    pub fn enforces(&self, feature: Feature) -> bool {
        feature.needs().all(|needed| self.enforce.contains(&needed))
    }

    pub fn names(&self, provider: Provider) -> bool {
        match provider {
            Provider::Aws => self.aws.is_some(),
            Provider::Azure => self.azure.is_some(),
        }
    }

    /// Whether the scope in a target can exist. People put a subscription's name where its id
    /// belongs, and a zone where a region does.
    pub fn could_mean(&self, target: &Target) -> bool {
        let scope = match target.meaning() {
            Meaning::Resource(id) => id.azure_scope(),
            Meaning::Account(account) => Some(Scope { account: account.clone(), region: None }),
            Meaning::Region(scope) => Some(scope.clone()),
            Meaning::Cloud(_) | Meaning::Cluster(_) | Meaning::Nothing => None,
        };
        scope.is_none_or(|scope| {
            scope.is_well_formed() || (scope.provider() == Provider::Azure && self.covers(&scope))
        })
    }

    /// Whether the policy names the region or subscription. Which AWS accounts can be reached is
    /// known only once there are credentials.
    pub fn covers(&self, scope: &Scope) -> bool {
        self.scopes_of(&scope.account).contains(scope)
    }

    /// The scopes that a sweep of the account reads.
    pub fn scopes_of(&self, account: &Account) -> Vec<Scope> {
        match (account.provider, &self.aws) {
            (Provider::Aws, Some(aws)) => (aws.regions.iter())
                .map(|region| Scope::aws(&account.id, region))
                .chain([Scope::route53(&account.id)])
                .collect(),
            (Provider::Aws, None) => Vec::new(),
            (Provider::Azure, _) => {
                (self.subscriptions()).filter(|id| **id == *account.id).map(Scope::azure).collect()
            }
        }
    }

    pub fn subscriptions(&self) -> impl Iterator<Item = &str> {
        self.azure.iter().flat_map(|azure| &azure.subscriptions).map(String::as_str)
    }

    pub fn route_quota(&self, provider: Provider) -> usize {
        match provider {
            Provider::Aws => self.aws.as_ref().map_or(0, |aws| aws.route_quota),
            Provider::Azure => self.azure.as_ref().map_or(0, |azure| azure.route_quota),
        }
    }
}

/// Serde's "unknown field" and "unknown variant" messages quote the word and then the choices.
fn with_suggestion(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let hint = match quoted.next() {
        Some(typed) if message.starts_with("unknown ") => text::suggestion(typed, quoted),
        _ => String::new(),
    };
    format!("{}.{hint}", text::printable(message.trim_end()))
}

impl<'de> Deserialize<'de> for Feature {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let word = String::deserialize(from)?;
        word.trim().parse().map_err(|_| D::Error::unknown_variant(&word, Self::VARIANTS))
    }
}

fn quota<const ROUTES: usize>() -> usize {
    ROUTES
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

fn regions<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    names(from, "a region such as eu-west-3")
}

fn subscriptions<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    names(from, "a subscription id")
}

/// These become parts of host names, URLs and ledger keys.
fn names<'de, D: Deserializer<'de>>(from: D, what: &str) -> Result<Vec<String>, D::Error> {
    let typed = Vec::<String>::deserialize(from)?;
    let names: Vec<_> = typed.iter().map(|name| name.trim().to_lowercase()).unique().collect();
    let valid = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    match names.iter().find(|name| !valid(name)) {
        Some(name) => Err(D::Error::custom(format!("{name:?} is not {what}"))),
        None if names.is_empty() => Err(D::Error::custom(format!("the list needs {what}"))),
        None => Ok(names),
    }
}

fn roles<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let typed = Vec::<String>::deserialize(from)?;
    let roles: Vec<_> = typed.iter().map(|role| role.trim().to_owned()).unique().collect();
    if let Some(role) = roles.iter().find(|role| role_account(role).is_none()) {
        let expected = "arn:aws:iam::123456789012:role/netmend";
        return Err(D::Error::custom(format!("{role:?} is not a role ARN such as {expected}")));
    }
    match roles.iter().filter_map(|role| role_account(role)).duplicates().next() {
        Some(account) => Err(D::Error::custom(format!("account {account} has more than one role"))),
        None => Ok(roles.clone()),
    }
}

fn role_account(arn: &str) -> Option<&str> {
    let (prefix, _, service, _, account, name) = arn.splitn(6, ':').collect_tuple()?;
    let numeric = account.len() == 12 && account.bytes().all(|b| b.is_ascii_digit());
    (prefix == "arn" && service == "iam" && numeric && name.starts_with("role/")).then_some(account)
}
