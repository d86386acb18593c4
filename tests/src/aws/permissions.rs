//! Whether IAM would have let the recorded calls through.

use netmend_core::permissions::AwsPolicy;
use netmend_core::policy::Policy;
use serde_json::json;
use wildmatch::WildMatch;

use super::xml::items;
use super::{Call, Proxy};

impl Proxy {
    /// Panics unless the permissions generated for `policy` allow every call ever made here.
    pub fn assert_permitted(&self, policy: &Policy, event_bus: Option<&str>) {
        let (own, member) = (AwsPolicy::new(policy, event_bus), AwsPolicy::member(policy));
        for call in self.every_call() {
            let allowed = is_allowed(if call.assumed { &member } else { &own }, &call);
            assert!(allowed, "not permitted: {} {} {:?}", call.action, call.path, call.params);
        }
    }
}

fn is_allowed(granted: &AwsPolicy, call: &Call) -> bool {
    let action = format!("{}:{}", call.service, call.action);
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
    (items(&json!(granted)["Statement"]).iter())
        .filter(|statement| items(&statement["Action"]).contains(&json!(action)))
        .flat_map(|statement| items(&statement["Resource"]))
        .any(|pattern| WildMatch::new(pattern.as_str().unwrap()).matches(&resource))
}
