//! What `init` and `doctor` ask of AWS. Nothing here tries a write, not even with `DryRun`, which
//! some stand-ins for EC2 ignore: IAM's policy simulator says what would be allowed.

use std::collections::BTreeMap;

use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use itertools::Itertools;
use netmend_core::id::Account;
use netmend_core::permissions::AwsPolicy;
use netmend_core::text;
use netmend_engine::cloud::CloudError;
use object_store::CredentialProvider;
use object_store::aws::AwsAuthorizer;
use object_store::client::HttpService;
use roxmltree::{Document, Node};
use serde::Deserialize;
use url::form_urlencoded;

use crate::Aws;
use crate::error::{Failure, required_text};
use crate::session::Session;

/// What IAM makes of one action. When answers differ by resource, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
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
    ) -> Result<BTreeMap<String, Verdict>, String> {
        let (_, partition, _, _, account, name) =
            identity.arn.splitn(6, ':').collect_tuple().ok_or("the caller has no ARN")?;
        let iam = Iam { aws: self, session: &identity.session, partition };
        let principal = match name.split('/').collect_vec()[..] {
            // A session's ARN leaves out the role's path, which the simulator wants.
            ["assumed-role", role, _] => {
                let reply = iam.call("GetRole", vec![("RoleName".into(), role)]).await?;
                field(parse(&reply)?.root(), "Arn").ok_or("GetRole gave no ARN")?.to_owned()
            }
            _ => identity.arn.clone(),
        };
        let mut verdicts = BTreeMap::new();
        for Statement { action: actions, resource: patterns, condition } in statements(needed)? {
            if condition.is_some() {
                verdicts.extend(actions.into_iter().map(|action| (action, Verdict::Conditional)));
                continue;
            }
            for pattern in patterns {
                let resource = (pattern.replacen("arn:*:", &format!("arn:{partition}:"), 1))
                    .replacen(":*:*:", &format!(":{region}:{account}:"), 1)
                    .replacen("/*", "/netmend-doctor", 1);
                for (action, verdict) in iam.simulate(&principal, &actions, &resource).await? {
                    let best = verdicts.entry(action).or_insert(verdict);
                    *best = verdict.max(*best);
                }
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

/// Two read-only calls do not earn IAM's SDK its minutes of compiling.
struct Iam<'a> {
    aws: &'a Aws,
    session: &'a Session,
    partition: &'a str,
}

impl Iam<'_> {
    async fn simulate(
        &self,
        principal: &str,
        actions: &[String],
        resource: &str,
    ) -> Result<Vec<(String, Verdict)>, String> {
        let mut params =
            vec![("PolicySourceArn".into(), principal), ("ResourceArns.member.1".into(), resource)];
        params.extend(
            (1..).zip(actions).map(|(n, name)| (format!("ActionNames.member.{n}"), &**name)),
        );
        let reply = self.call("SimulatePrincipalPolicy", params).await?;
        let reply = parse(&reply)?;
        let results = reply.descendants().filter(|node| node.has_tag_name("EvaluationResults"));
        let results = results.flat_map(|list| list.children()).collect_vec();
        let verdict = |action: &String| {
            let result = results.iter().find(|r| field(**r, "EvalActionName") == Some(action));
            let result = *result.ok_or(format!("the simulator says nothing of {action}"))?;
            let lacks_context = result.children().any(|node| {
                node.has_tag_name("MissingContextValues") && node.first_element_child().is_some()
            });
            let verdict = match field(result, "EvalDecision") {
                Some("allowed") => Verdict::Allowed,
                _ if lacks_context => Verdict::Conditional,
                _ => Verdict::Denied,
            };
            Ok((action.clone(), verdict))
        };
        actions.iter().map(verdict).collect()
    }

    async fn call(&self, action: &str, params: Vec<(String, &str)>) -> Result<String, String> {
        let (endpoint, region) = match self.partition {
            "aws" => ("https://iam.amazonaws.com", "us-east-1"),
            "aws-cn" => ("https://iam.cn-north-1.amazonaws.com.cn", "cn-north-1"),
            "aws-us-gov" => ("https://iam.us-gov.amazonaws.com", "us-gov-west-1"),
            other => return Err(format!("IAM's address in partition {other} is not known")),
        };
        let own = std::env::var("AWS_ENDPOINT_URL_IAM").ok();
        let endpoint = own.as_deref().or(self.aws.config.endpoint_url()).unwrap_or(endpoint);
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("Action", action), ("Version", "2010-05-08")])
            .extend_pairs(params)
            .finish();
        let attempt = async {
            let mut request = http::Request::post(url::Url::parse(endpoint)?.as_str())
                .header("content-type", "application/x-www-form-urlencoded")
                .body(form.into())?;
            let keys = self.session.get_credential().await?;
            AwsAuthorizer::new(&keys, "iam", region).try_authorize(&mut request, None)?;
            let (head, body) = self.aws.http.call(request).await?.into_parts();
            let body = String::from_utf8(body.bytes().await?.into())?;
            Ok::<_, Box<dyn std::error::Error>>((head.status, body))
        };
        match attempt.await {
            Ok((status, body)) if status.is_success() => Ok(body),
            Ok((status, body)) => {
                let error = parse(&body).ok();
                let code = error.as_ref().and_then(|error| field(error.root(), "Code"));
                Err(format!("iam:{action}: {:.100}", code.unwrap_or(&format!("HTTP {status}"))))
            }
            Err(error) => Err(format!("iam:{action}: {}", text::chain(&*error))),
        }
    }
}

fn parse(reply: &str) -> Result<Document<'_>, String> {
    Document::parse(reply).map_err(|error| format!("IAM's reply is not XML: {error}"))
}

fn field<'a>(within: Node<'a, '_>, name: &str) -> Option<&'a str> {
    within.descendants().find(|node| node.has_tag_name(name))?.text()
}
