//! Where netmend looks: the places that the policy names, and those that it has found from them.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::{FunctionApp, FunctionArn};
use crate::id::{Account, Provider};
use crate::is_default;

const ALL_REGIONS: &str = "*";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Aws {
    /// The regions to look at, in every account. `["*"]` is each account's enabled regions.
    #[serde(deserialize_with = "regions")]
    pub regions: Vec<String>,
    /// A role ARN for each account beyond that of the credentials.
    #[serde(default, deserialize_with = "roles")]
    pub roles: Vec<String>,
    /// Also look at the active accounts of your AWS organisation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub organization: Option<Organization>,
    /// Your quota of non-propagated routes per table, for each of IPv4 and IPv6.
    #[serde(default = "quota::<500>")]
    pub route_quota: usize,
    /// The ARN of the deployed function, for `doctor --deployed`. The Terraform module sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub function: Option<FunctionArn>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Organization {
    /// The name of the role to assume in each account, with its path if it has one.
    #[serde(deserialize_with = "role_name")]
    pub role: String,
    /// The ids of organisational units. Units below them count too. Without any, the whole organisation counts.
    #[serde(default, deserialize_with = "units")]
    pub units: Vec<String>,
    /// The ids of accounts that netmend never looks at.
    #[serde(default, deserialize_with = "account_ids")]
    pub exclude: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Azure {
    /// The ids of the subscriptions to look at. Needed unless there are management groups.
    #[serde(default, deserialize_with = "subscriptions")]
    pub subscriptions: Vec<String>,
    /// The ids of management groups. Every subscription below them is looked at too.
    #[serde(default, deserialize_with = "management_groups", skip_serializing_if = "is_default")]
    pub management_groups: Vec<String>,
    /// Your quota of routes per table.
    #[serde(default = "quota::<400>")]
    pub route_quota: usize,
    /// The resource id of the deployed function app, for `doctor --deployed`. The Terraform module sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub function: Option<FunctionApp>,
}

/// What the clouds have said that the policy's organisation, management groups and `*` come to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Discovered {
    pub members: BTreeSet<Account>,
    pub regions: BTreeMap<Account, Vec<String>>,
    /// The AWS accounts that the credentials reach without an organisation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub home: BTreeSet<Account>,
}

impl Aws {
    pub fn has_all_regions(&self) -> bool {
        self.regions == [ALL_REGIONS]
    }

    /// The regions that it names one by one.
    pub fn named_regions(&self) -> &[String] {
        if self.has_all_regions() { &[] } else { &self.regions }
    }

    /// The role to assume in an account, if the policy names one.
    pub fn role_for(&self, account: &Account) -> Option<&str> {
        self.roles.iter().map(String::as_str).find(|role| role_account(role) == Some(&account.id))
    }

    pub fn role_accounts(&self) -> impl Iterator<Item = Account> {
        self.roles.iter().filter_map(|role| Some(Account::new(Provider::Aws, role_account(role)?)))
    }

    pub fn excludes(&self, account: &Account) -> bool {
        self.organization.iter().flat_map(|it| &it.exclude).any(|id| **id == *account.id)
    }
}

pub(super) fn azure<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Azure>, D::Error> {
    let azure = Azure::deserialize(from)?;
    if azure.subscriptions.is_empty() && azure.management_groups.is_empty() {
        let problem =
            "`subscriptions` needs a subscription id, unless there are `management_groups`";
        return Err(D::Error::custom(problem));
    }
    Ok(Some(azure))
}

fn quota<const ROUTES: usize>() -> usize {
    ROUTES
}

/// These become parts of host names, URLs and ledger keys.
fn names<'de, D: Deserializer<'de>>(
    from: D,
    what: &str,
    is_valid: impl Fn(&str) -> bool,
) -> Result<Vec<String>, D::Error> {
    let typed = Vec::<String>::deserialize(from)?;
    let names: Vec<_> = typed.iter().map(|name| name.trim().to_lowercase()).unique().collect();
    match names.iter().find(|name| !is_valid(name)) {
        Some(name) => Err(D::Error::custom(format!("{name:?} is not {what}"))),
        None => Ok(names),
    }
}

fn is_made_of(name: &str, marks: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

fn regions<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let what = "a region such as eu-west-3";
    match names(from, what, |name| name == ALL_REGIONS || is_made_of(name, "-"))? {
        none if none.is_empty() => Err(D::Error::custom(format!("the list needs {what}"))),
        all if all.len() > 1 && all.iter().any(|name| name == ALL_REGIONS) => {
            Err(D::Error::custom("\"*\" is every region, so it stands alone"))
        }
        all => Ok(all),
    }
}

fn subscriptions<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    names(from, "a subscription id", |name| is_made_of(name, "-"))
}

fn management_groups<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    names(from, "a management group's id", |name| is_made_of(name, "-_.()") && !name.ends_with('.'))
}

fn units<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    names(from, "a unit's id, such as ou-ab12-cdef3456", |name| {
        is_made_of(name, "-") && (name.starts_with("ou-") || name.starts_with("r-"))
    })
}

fn account_ids<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    names(from, "an account id, which has 12 digits", |id| {
        Account::new(Provider::Aws, id).is_well_formed()
    })
}

fn role_name<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let typed = String::deserialize(from)?;
    let name = typed.trim().trim_start_matches('/');
    if name.split('/').all(|part| is_made_of(part, "+=,.@_-")) {
        Ok(name.to_owned())
    } else {
        Err(D::Error::custom(format!("{typed:?} is not a role's name, such as netmend-member")))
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
