//! The least access that a policy needs.
//!
//! The grants are data, in `infra/permissions.json`, which the Terraform modules read too.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::id::Provider;
use crate::policy::{Feature, Policy, Rule};

#[cfg(test)]
mod tests;

/// The built-in role that an `az://` ledger needs, assigned on its container.
///
/// It is kept out of [`AzureRole`], which is assigned on whole subscriptions and would then open
/// every blob in them.
pub const AZURE_LEDGER_ROLE: &str = "Storage Blob Data Contributor";

#[derive(Deserialize)]
struct Grants {
    aws: Vec<Grant<Statement<Resource>>>,
    azure: Vec<Grant<Vec<String>>>,
}

#[derive(Deserialize)]
struct Grant<T> {
    #[serde(rename = "for")]
    needs: Vec<Needed>,
    #[serde(default)]
    only_flows: bool,
    #[serde(alias = "statement", alias = "actions")]
    access: T,
}

/// What in a policy calls for a grant.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Needed {
    Adopt,
    AllRegions,
    ManagementGroups,
    #[serde(untagged)]
    Feature(Feature),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Resource {
    Arns(Vec<String>),
    Supplied(Placeholder),
}

/// Stands for ARNs that only the identity that runs netmend has access to.
#[derive(Deserialize)]
enum Placeholder {
    #[serde(rename = "$ledger_bucket")]
    LedgerBucket,
    #[serde(rename = "$ledger_objects")]
    LedgerObjects,
    #[serde(rename = "$roles")]
    Roles,
    #[serde(rename = "$organization")]
    Organization,
    #[serde(rename = "$organization_role")]
    OrganizationRole,
    #[serde(rename = "$event_bus")]
    EventBus,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Statement<R = Vec<String>> {
    sid: String,
    effect: String,
    action: Vec<String>,
    resource: R,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    condition: Value,
}

#[expect(clippy::expect_used, reason = "the file is compiled in, and the tests parse it")]
fn grants() -> Grants {
    serde_json::from_str(include_str!("../../../../infra/permissions.json"))
        .expect("infra/permissions.json is well formed")
}

fn needed<T>(grants: Vec<Grant<T>>, policy: &Policy, cloud: Provider) -> impl Iterator<Item = T> {
    let features = policy.features(cloud);
    let adopts = move |rule: &Rule| rule.adopt == Some(true) && rule.selectors.reaches_cloud(cloud);
    let has = move |need: &Needed| match need {
        Needed::Feature(feature) => features.contains(feature),
        Needed::Adopt => policy.rules.iter().any(adopts),
        Needed::AllRegions => policy.has_all_regions(),
        Needed::ManagementGroups => policy.has_members(Provider::Azure),
    };
    (grants.into_iter())
        .filter(move |grant| grant.needs.is_empty() || grant.needs.iter().any(&has))
        .map(|grant| grant.access)
}

/// The actions that only flows need under a policy. Everything else works without them.
pub fn only_for_flows(policy: &Policy) -> BTreeSet<String> {
    let actions = |only_flows: bool| -> BTreeSet<String> {
        let Grants { mut aws, mut azure } = grants();
        aws.retain(|it| it.only_flows == only_flows);
        azure.retain(|it| it.only_flows == only_flows);
        let aws = needed(aws, policy, Provider::Aws).map(|it| it.action);
        aws.chain(needed(azure, policy, Provider::Azure)).flatten().collect()
    };
    &actions(true) - &actions(false)
}

/// An IAM policy. It serialises as the policy document.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct AwsPolicy {
    version: &'static str,
    statement: Vec<Statement>,
}

impl AwsPolicy {
    /// For the identity that runs netmend: the networks, an `s3://` ledger, the policy's roles, and
    /// the function's event bus if its ARN is given.
    pub fn new(policy: &Policy, event_bus: Option<&str>) -> Self {
        let ledger = policy.ledger.as_deref().and_then(s3_location);
        let organization = policy.aws.as_ref().and_then(|aws| aws.organization.as_ref());
        Self::with(policy, |placeholder| match placeholder {
            Placeholder::Organization => organization.iter().map(|_| "*".to_owned()).collect(),
            Placeholder::OrganizationRole => {
                organization.iter().map(|it| format!("arn:*:iam::*:role/{}", it.role)).collect()
            }
            Placeholder::LedgerBucket => {
                ledger.iter().map(|(bucket, _)| format!("arn:*:s3:::{bucket}")).collect()
            }
            Placeholder::LedgerObjects => {
                ledger.iter().map(|(_, folder)| format!("arn:*:s3:::{folder}/*")).collect()
            }
            Placeholder::Roles => policy.aws.iter().flat_map(|aws| aws.roles.clone()).collect(),
            Placeholder::EventBus => event_bus.into_iter().map(str::to_owned).collect(),
        })
    }

    /// For each role that the policy names: the networks only.
    pub fn member(policy: &Policy) -> Self {
        Self::with(policy, |_| Vec::new())
    }

    fn with(policy: &Policy, supply: impl Fn(Placeholder) -> Vec<String>) -> Self {
        let fill = |Statement { sid, effect, action, resource, condition }| {
            let resource = match resource {
                Resource::Arns(arns) => arns,
                Resource::Supplied(placeholder) => supply(placeholder),
            };
            let condition = with_create_tags(condition, policy);
            Statement { sid, effect, action, resource, condition }
        };
        let statements = needed(grants().aws, policy, Provider::Aws).map(fill);
        let statement = statements.filter(|it| !it.resource.is_empty()).collect();
        Self { version: "2012-10-17", statement }
    }
}

fn with_create_tags(mut condition: Value, policy: &Policy) -> Value {
    if let Some(Value::Array(keys)) =
        condition.pointer_mut("/ForAllValues:StringEquals/aws:TagKeys")
        && keys.pop_if(|last| last == "$create_tags").is_some()
    {
        keys.extend(policy.create_tags.keys().map(|key| json!(key)));
    }
    condition
}

/// The bucket of an `s3://` URL, and the bucket with its prefix.
fn s3_location(url: &str) -> Option<(&str, &str)> {
    let (scheme, folder) = url.trim().split('?').next()?.trim_end_matches('/').split_once("://")?;
    scheme.eq_ignore_ascii_case("s3").then_some((folder.split('/').next()?, folder))
}

/// A custom role. It serialises as the input of `az role definition create`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct AzureRole {
    name: &'static str,
    is_custom: bool,
    description: &'static str,
    actions: BTreeSet<String>,
    assignable_scopes: Vec<String>,
}

impl AzureRole {
    /// To be assigned on each subscription: a node group does not exist before its cluster.
    pub fn new(policy: &Policy) -> Self {
        let groups = policy.azure.iter().flat_map(|azure| &azure.management_groups);
        let groups =
            groups.map(|id| format!("/providers/Microsoft.Management/managementGroups/{id}"));
        let subscriptions = policy.subscriptions().map(|id| format!("/subscriptions/{id}"));
        Self {
            name: "netmend",
            is_custom: true,
            description: "What netmend needs for the features that its policy enforces.",
            actions: needed(grants().azure, policy, Provider::Azure).flatten().collect(),
            assignable_scopes: subscriptions.chain(groups).collect(),
        }
    }

    pub fn actions(&self) -> BTreeSet<&str> {
        self.actions.iter().map(String::as_str).collect()
    }
}
