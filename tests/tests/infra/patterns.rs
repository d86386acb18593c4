//! The deployed EventBridge patterns, against the real decoder.

use itertools::{Itertools, iproduct};
use netmend_engine::event::Request;
use netmend_engine::event::aws::{CALLS, TAG_CHANGE, TAG_PREFIXES, decode, tagged_types};
use netmend_tests::aws::{Moto, events};
use serde_json::{Value, json};

use crate::aws::organisation;
use crate::terraform::json_in;

/// EventBridge's matching, as far as the patterns use it. moto's does not look inside lists of objects.
pub fn matches(pattern: &Value, value: Option<&Value>) -> bool {
    match (pattern, value) {
        (_, Some(Value::Array(items))) => items.iter().any(|item| matches(pattern, Some(item))),
        (Value::Object(fields), _) => fields.iter().all(|(key, pattern)| match &**key {
            "$or" => pattern.as_array().unwrap().iter().any(|branch| matches(branch, value)),
            _ => matches(pattern, value.and_then(|value| value.get(key))),
        }),
        _ => pattern.as_array().unwrap().iter().any(|choice| leaf_matches(choice, value)),
    }
}

fn leaf_matches(choice: &Value, value: Option<&Value>) -> bool {
    let text = value.and_then(Value::as_str).unwrap_or_default();
    if let Some(exists) = choice["exists"].as_bool() {
        exists == value.is_some()
    } else if let Some(start) = choice["prefix"].as_str() {
        text.starts_with(start)
    } else if let Some(start) = choice["prefix"]["equals-ignore-case"].as_str() {
        text.to_lowercase().starts_with(&start.to_lowercase())
    } else {
        assert!(choice.is_string(), "the matcher does not know {choice}");
        value == Some(choice)
    }
}

/// Synthetic: every call and tag change that the decoder knows and some that it does not, each
/// with every kind of resource, key and failure.
fn candidates() -> Vec<Value> {
    let others = [
        ("ec2", "RunInstances"),
        ("ec2", "DescribeRouteTables"),
        ("ec2", "CreateNetworkInterface"),
        ("route53", "CreateHealthCheck"),
        ("route53", "CreateRoute"),
        ("redshift", "DeleteTags"),
        ("appmesh", "CreateRoute"),
    ];
    let calls = CALLS.iter().map(|call| (call.source.trim_start_matches("aws."), call.name));
    let keys = (TAG_PREFIXES.iter())
        .flat_map(|start| [format!("{start}x"), start.to_uppercase(), format!(" {start}x ")])
        .chain(["Name", "team", "not-netmend-hold"].map(String::from))
        .collect_vec();
    let ids = ["vpc-1", "subnet-1", "rtb-1", "nat-1", "eipalloc-1", "i-1", "vol-1", "vpce-1"];
    let errors = [None, Some("Client.DependencyViolation"), Some("Client.UnauthorizedOperation")];

    let mut all = Vec::new();
    for ((service, name), error) in iproduct!(calls.chain(others), errors) {
        let resources = |id| json!({ "items": [{ "resourceId": "sg-1" }, { "resourceId": id }] });
        let tags = |key| json!([{ "key": "team" }, { "key": key }]);
        let requests = match name {
            "CreateTags" | "DeleteTags" => iproduct!(ids, &keys)
                .map(|(id, key)| json!({ "resourcesSet": resources(id), "tagSet": { "items": tags(key) } }))
                .chain([json!({ "resourcesSet": resources("rtb-1"), "tagSet": {} })])
                .collect(),
            "ChangeTagsForResource" => iproduct!(["hostedzone", "healthcheck"], &keys)
                .flat_map(|(kind, key)| {
                    [("addTags", tags(key)), ("removeTagKeys", json!(["team", key]))]
                        .map(|(verb, tags)| json!({ "resourceType": kind, "resourceId": "Z1", verb: tags }))
                })
                .collect(),
            _ => vec![json!({ "routeTableId": "rtb-1" })],
        };
        all.extend(requests.into_iter().map(|request| {
            let mut event = events::call(service, name, request);
            if let Some(code) = error {
                event["detail"]["errorCode"] = code.into();
            }
            event
        }));
    }

    let kinds = tagged_types().map(|(service, kind, _)| (service, kind));
    let others = [("ec2", "instance"), ("route53", "healthcheck"), ("s3", "vpc")];
    for ((service, kind), key) in iproduct!(kinds.chain(others), &keys) {
        let detail =
            json!({ "service": service, "resource-type": kind, "changed-tag-keys": ["team", key] });
        let mut event = events::envelope("aws.tag", TAG_CHANGE, detail);
        let start = match kind {
            "route-table" => "rtb",
            "natgateway" => "nat",
            "elastic-ip" => "eipalloc",
            "network-interface" => "eni",
            other => other,
        };
        event["resources"] = json!([format!("arn:aws:{service}:::{kind}/{start}-1")]);
        all.push(event);
    }
    all
}

#[test]
fn the_rules_pass_what_netmend_acts_on_and_drop_the_rest() {
    let moto = Moto::alone();
    let plan = organisation(&moto).plan();
    let rules = plan.all("module.netmend.module.forward.aws_cloudwatch_event_rule");
    assert_eq!(rules, plan.all("module.member.module.forward.aws_cloudwatch_event_rule"));
    // EventBridge's default quota.
    assert!(rules.iter().all(|rule| rule["event_pattern"].as_str().unwrap().len() <= 2048));
    let rules = rules.iter().map(|r| (&r["region"], json_in(&r["event_pattern"]))).collect_vec();
    let queued = json_in(
        &plan.one(r#"module.netmend.aws_cloudwatch_event_rule.queue["events"]"#)["event_pattern"],
    );

    let mut verdicts = Vec::new();
    for event in candidates() {
        let acted_on = decode(&event, &[]).unwrap().iter().any(|r| matches!(r, Request::Work(_)));
        let passed_in = (rules.iter().filter(|(_, pattern)| matches(pattern, Some(&event))))
            .map(|(region, _)| region.as_str().unwrap())
            .collect_vec();
        let route53 = event["source"] == "aws.route53" || event["detail"]["service"] == "route53";
        let expected: &[&str] = match (acted_on, route53) {
            (true, true) => &["us-east-1"],
            (true, false) => &["eu-west-1", "eu-west-3"],
            // No pattern can tell removing other tags from removing all of them.
            (false, _)
                if event["detail"]["eventName"] == "DeleteTags" && is_network_untagging(&event) =>
            {
                continue;
            }
            (false, _) => &[],
        };
        assert_eq!(passed_in, expected, "{event}");
        assert!(!acted_on || matches(&queued, Some(&event)), "{event}");
        verdicts.push(acted_on);
    }
    let counts = verdicts.into_iter().counts();
    assert!(counts[&true] > 300 && counts[&false] > 300, "{counts:?}");
}

/// Whether netmend would act on this `DeleteTags` if it named no tags.
fn is_network_untagging(event: &Value) -> bool {
    let mut event = event.clone();
    event["detail"]["requestParameters"]["tagSet"] = json!({});
    matches!(decode(&event, &[]).unwrap()[0], Request::Work(_))
}
