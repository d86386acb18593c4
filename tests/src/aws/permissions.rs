//! Whether IAM would have let the recorded calls through.

use netmend_core::permissions::AwsPolicy;
use netmend_core::policy::{Feature, Policy};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::xml::items;
use super::{ACCOUNT, Call, Proxy, REGION};

impl Proxy {
    /// Panics unless the permissions generated for `policy` allow every call ever made here.
    pub fn assert_permitted(&self, policy: &Policy, event_bus: Option<&str>) {
        let (own, member) = (AwsPolicy::new(policy, event_bus), AwsPolicy::member(policy));
        let (own, member) = (Granted::by(&own), Granted::by(&member));
        // A role that deletes nothing is refused the proof of a deletion, and does without it.
        let is_needed =
            |call: &Call| policy.enforce.contains(&Feature::Cleanup) || !call.is_proof();
        for call in self.every_call().into_iter().filter(is_needed) {
            let allowed = is_allowed(if call.assumed { &member } else { &own }, &call);
            assert!(allowed, "not permitted: {} {} {:?}", call.action, call.path, call.params);
        }
    }
}

fn is_allowed(granted: &Granted, call: &Call) -> bool {
    let action = call.permission();
    let is_tag_key = |name: &str| name.contains("Tag.") && name.ends_with(".Key");
    let keys: Vec<_> =
        call.params.iter().filter(|(name, _)| is_tag_key(name)).map(|(_, key)| &**key).collect();
    let resource = match &*action {
        "ec2:CreateTags" => return granted.allows_tagging(call.param("ResourceId.1"), &keys),
        // The grant is for deletions only.
        "route53:ChangeResourceRecordSets" => {
            let mut changes = str::from_utf8(&call.body).unwrap().split("<Action>").skip(1);
            return granted.allows(&action, &[]) && changes.all(|it| it.starts_with("DELETE<"));
        }
        "sts:AssumeRole" => call.param("RoleArn").to_owned(),
        "events:PutEvents" => {
            call.json()["Entries"][0]["EventBusName"].as_str().unwrap().to_owned()
        }
        // A bulk deletion names its objects in its body.
        _ if call.service == "s3" && !call.params.contains_key("delete") => {
            format!("arn:aws:s3:::{}", call.path.trim_matches('/'))
        }
        _ => return granted.allows(&action, &keys),
    };
    granted.statements(&action).any(|statement| covers(statement, &resource))
}

/// A policy document, read as IAM would read the few kinds of statement that netmend writes.
pub struct Granted(Value);

impl Granted {
    pub fn by(policy: &AwsPolicy) -> Self {
        Self(json!(policy))
    }

    /// Whether a call such as `ec2:CreateRouteTable` is allowed, with the keys of the tags that it
    /// sets. For `ec2:CreateTags`, use [`allows_tagging`](Self::allows_tagging).
    pub fn allows(&self, action: &str, tag_keys: &[&str]) -> bool {
        // IAM lets anybody ask who they are.
        let granted = action == "sts:GetCallerIdentity" || self.statements(action).next().is_some();
        granted
            && (tag_keys.is_empty()
                || self.tagging(tag_keys, action.strip_prefix("ec2:")).next().is_some())
    }

    /// Whether `ec2:CreateTags` may put these keys on the existing resource with this id.
    pub fn allows_tagging(&self, id: &str, tag_keys: &[&str]) -> bool {
        let prefix = id.split('-').next().unwrap();
        let kind = if prefix == "rtb" { "route-table" } else { prefix };
        let arn = format!("arn:aws:ec2:{REGION}:{ACCOUNT}:{kind}/{id}");
        self.tagging(tag_keys, None).any(|statement| covers(statement, &arn))
    }

    /// The statements that let these keys be set, during this creation or outside any.
    fn tagging(&self, keys: &[&str], creation: Option<&str>) -> impl Iterator<Item = &Value> {
        self.statements("ec2:CreateTags").filter(move |statement| {
            let condition = &statement["Condition"];
            let during = condition["StringEquals"]["ec2:CreateAction"].as_str();
            let listed = condition["ForAllValues:StringEquals"]["aws:TagKeys"].as_array();
            during.is_none_or(|during| Some(during) == creation)
                && listed.is_none_or(|listed| keys.iter().all(|key| listed.contains(&json!(key))))
        })
    }

    fn statements(&self, action: &str) -> impl Iterator<Item = &Value> {
        (items(&self.0["Statement"]).iter())
            .filter(move |statement| items(&statement["Action"]).contains(&json!(action)))
    }
}

fn covers(statement: &Value, arn: &str) -> bool {
    (items(&statement["Resource"]).iter())
        .any(|pattern| WildMatch::new(pattern.as_str().unwrap()).matches(arn))
}
