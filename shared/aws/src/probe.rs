//! What `init` and `doctor` ask of AWS. Nothing here tries a write, not even with `DryRun`, which
//! some stand-ins for EC2 ignore: IAM's policy simulator says what would be allowed.

use std::collections::BTreeMap;

use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_sdk_iam::types::{ContextEntry, ContextKeyTypeEnum, PolicyEvaluationDecisionType};
use itertools::Itertools;
use netmend_core::id::Account;
use netmend_core::permissions::AwsPolicy;
use netmend_engine::cloud::CloudError;
use serde::Deserialize;

use crate::Aws;
use crate::api::{Limits, WholeXml};
use crate::error::{Failure, required_text};
use crate::session::Session;

/// What IAM makes of one action. When answers differ by resource, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    Denied,
    /// It depends on conditions that only a real call would fill in.
    Conditional,
    Allowed,
}

/// Who acts in one account.
pub struct Identity {
    pub arn: String,
    session: Session,
}

/// The region of the environment or the profile, if either names one.
pub async fn home_region() -> Option<String> {
    let chain = RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new());
    Some(chain.or_else(ProfileFileRegionProvider::new()).region().await?.to_string())
}

impl Aws {
    pub async fn identity(&self, account: &Account) -> Result<Identity, CloudError> {
        const ACTION: &str = "GetCallerIdentity";
        let session = self.session(account).await?;
        let sts = aws_sdk_sts::Client::new(&session.configure(&self.config).build());
        let reply = Box::pin(sts.get_caller_identity().send()).await;
        let reply = reply.map_err(|error| Failure::new(ACTION, &error))?;
        let arn = required_text(reply.arn(), "it", "Arn").map_err(|why| why.in_reply_to(ACTION))?;
        Ok(Identity { arn: arn.into(), session })
    }

    /// Simulates each action of `needed` on a made-up resource in `region`. The identity needs
    /// `iam:SimulatePrincipalPolicy`, and as a role `iam:GetRole`.
    pub async fn simulate(
        &self,
        identity: &Identity,
        needed: &AwsPolicy,
        region: &str,
    ) -> Result<BTreeMap<String, Permission>, String> {
        let (_, partition, _, _, account, name) =
            identity.arn.splitn(6, ':').collect_tuple().ok_or("the caller has no ARN")?;
        let config = aws_sdk_iam::config::Builder::from(&self.at(&identity.session, self.home()));
        let client =
            aws_sdk_iam::Client::from_conf(config.interceptor(WholeXml::default()).build());
        let iam = Iam { client, limits: Limits::default(), partition };
        let principal = match name.split('/').collect_vec()[..] {
            // A session's ARN leaves out the role's path, which the simulator wants.
            ["assumed-role", role, _] => iam.role_arn(role).await?,
            _ => identity.arn.clone(),
        };
        let mut verdicts = BTreeMap::new();
        for Statement { action: actions, resource: patterns, condition } in statements(needed)? {
            if condition.is_some() {
                verdicts
                    .extend(actions.into_iter().map(|action| (action, Permission::Conditional)));
                continue;
            }
            for action in actions {
                let service = action.split(':').next();
                let is_its = |arn: &&String| *arn == "*" || arn.split(':').nth(2) == service;
                let mut best = Permission::Denied;
                for pattern in patterns.iter().filter(is_its) {
                    let resource = (pattern.replacen("arn:*:", &format!("arn:{partition}:"), 1))
                        .replacen(":*:*:", &format!(":{region}:{account}:"), 1)
                        .replacen("/*", "/netmend-doctor", 1);
                    best = best.max(iam.simulate(&principal, &action, &resource, region).await?);
                    if best == Permission::Allowed {
                        break;
                    }
                }
                verdicts.insert(action, best);
            }
        }
        Ok(verdicts)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Statement {
    action: Vec<String>,
    resource: Vec<String>,
    condition: Option<serde_json::Value>,
}

fn statements(policy: &AwsPolicy) -> Result<Vec<Statement>, String> {
    serde_json::to_value(policy)
        .and_then(|document| Vec::deserialize(&document["Statement"]))
        .map_err(|error| error.to_string())
}

struct Iam<'a> {
    client: aws_sdk_iam::Client,
    limits: Limits,
    partition: &'a str,
}

impl Iam<'_> {
    async fn role_arn(&self, name: &str) -> Result<String, String> {
        let call = self.client.get_role().role_name(name).send();
        let reply = self.limits.call("GetRole", Box::pin(call)).await.map_err(in_iam)?;
        let arn = reply.role.map(|role| role.arn).filter(|arn| !arn.is_empty());
        Ok(arn.ok_or("GetRole gave no ARN")?)
    }

    /// One action a call: IAM refuses a list of actions that it authorises differently.
    async fn simulate(
        &self,
        principal: &str,
        action: &str,
        resource: &str,
        region: &str,
    ) -> Result<Permission, String> {
        // Route 53 is called in one region of each partition, whichever region asks.
        let region = match (action.starts_with("route53:"), self.partition) {
            (true, "aws") => "us-east-1",
            (true, "aws-us-gov") => "us-gov-west-1",
            (true, "aws-cn") => "cn-northwest-1",
            _ => region,
        };
        // Without the region, a service control policy that locks regions denies everything.
        let context = (ContextEntry::builder().context_key_name("aws:RequestedRegion"))
            .context_key_type(ContextKeyTypeEnum::String)
            .context_key_values(region);
        let call = (self.client.simulate_principal_policy().policy_source_arn(principal))
            .action_names(action)
            .resource_arns(resource)
            .context_entries(context.build())
            .send();
        let reply =
            self.limits.call("SimulatePrincipalPolicy", Box::pin(call)).await.map_err(in_iam)?;
        let result = reply.evaluation_results().first();
        let result = result.ok_or_else(|| format!("the simulator says nothing of {action}"))?;
        let lacks_context = !result.missing_context_values().is_empty()
            || result
                .resource_specific_results()
                .iter()
                .any(|it| !it.missing_context_values().is_empty());
        match result.eval_decision {
            PolicyEvaluationDecisionType::Allowed => Ok(Permission::Allowed),
            _ if lacks_context => Ok(Permission::Conditional),
            PolicyEvaluationDecisionType::ExplicitDeny
            | PolicyEvaluationDecisionType::ImplicitDeny => Ok(Permission::Denied),
            _ => Err(format!("the simulator gives no decision on {action}")),
        }
    }
}

/// Names the action as a policy would.
fn in_iam(failure: Failure) -> String {
    format!("iam:{failure}")
}
