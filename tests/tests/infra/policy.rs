//! What the modules render from their variables, without a provider.

use std::time::Duration;

use itertools::Itertools;
use netmend_core::permissions::AwsPolicy;
use netmend_core::policy::{Feature, Limits, OverLimit, Policy};
use serde_json::{Value, json};

use crate::terraform::{Terraform, json_in, policy_in};

pub const FEATURES: [Feature; 5] =
    [Feature::Associate, Feature::Group, Feature::Mirror, Feature::Cleanup, Feature::Teardown];

pub fn given(settings: &Value) -> Terraform {
    let terraform = Terraform::init(".", &[("main.tf", include_str!("fixtures/policy.tf"))]);
    terraform.set(&json!({ "settings": settings }));
    terraform
}

#[test]
fn every_limit_and_any_text_in_a_tag_reach_netmend_unchanged() {
    let text = "a \"b\" \\ <c> & é 🙂 ${d} %{e}\n\u{7f}enforce = [\"cleanup\"]";
    let limits = json!({
        "settle": "2m", "grace": "72h", "address_grace": "60d", "teardown_grace": "3d", "window": "1800s",
        "max_deletes": 0, "max_changes": "007", "max_repairs": 123_456_789, "over_limit": "drain",
    });
    let tags =
        json!({ "subnet-1": { "netmend-route-table": text }, "vpc-1": { "netmend-hold": true } });
    let prices = json!({ "as_of": text, "nat": 40, "address": "03.50", "zone": 1e-7 });
    let terraform = given(&json!({
        "limits": limits, "tags": tags, "route_quota": 50, "prices": prices,
        "create_tags": { "a.b \"c\" = [d]": text, "empty": "" },
    }));
    terraform.apply();

    let policy = policy_in(&terraform.output("toml"));
    let expected = Limits {
        settle: Duration::from_mins(2),
        grace: Duration::from_hours(72),
        address_grace: Duration::from_hours(60 * 24),
        teardown_grace: Duration::from_hours(3 * 24),
        window: Duration::from_mins(30),
        max_deletes: 0,
        max_changes: 7,
        max_repairs: 123_456_789,
        over_limit: OverLimit::Drain,
    };
    assert_eq!(policy.limits, expected);
    assert_eq!(
        json!(policy.prices),
        json!({ "as_of": text, "nat": 40.0, "address": 3.5, "zone": 1e-7 })
    );
    assert_eq!(json!(policy.create_tags), json!({ "a.b \"c\" = [d]": text, "empty": "" }));
    assert_eq!(policy.aws.unwrap().route_quota, 50);
    assert!(policy.enforce.is_empty());
    assert_eq!(
        json!(policy.tags),
        json!([
            { "resource": "subnet-1", "values": { "netmend-route-table": text } },
            { "resource": "vpc-1", "values": { "netmend-hold": "true" } },
        ])
    );
}

#[test]
fn a_mistake_stops_the_plan_rather_than_the_function() {
    for (settings, message) in [
        (json!({ "enforce": ["clean-up"] }), "enforce takes associate"),
        (json!({ "limits": { "max_delete": 1 } }), "limits takes settle"),
        (json!({ "limits": { "grace": 24 } }), "limits takes settle"),
        (json!({ "limits": { "max_deletes": -1 } }), "limits takes settle"),
        (json!({ "limits": { "over_limit": "go" } }), "limits takes settle"),
        (json!({ "limits": { "settle": "121s" } }), "at most 2m"),
        (json!({ "route_quota": 1.5 }), "whole number"),
        (json!({ "prices": { "gateway": 1 } }), "prices takes nat"),
        (json!({ "prices": { "nat": "inf" } }), "prices takes nat"),
        (json!({ "prices": { "nat": "$32" } }), "prices takes nat"),
    ] {
        let refusal = given(&settings).refusal();
        assert!(refusal.contains(message), "{settings}: {refusal}");
    }
}

#[test]
fn every_enforce_list_gets_the_iam_policy_that_netmend_prints() {
    let lists = FEATURES.into_iter().powerset().collect_vec();
    // Out of order until their spaces are dropped, and with what JSON and a pattern would escape.
    let create_tags = json!({ " z": "", "Team": "", "a \"b\" \\1 <c> é": "", "/d/": "" });
    let terraform = given(&json!({ "lists": lists, "create_tags": create_tags }));
    terraform.apply();

    let (mut policy, granted) =
        (policy_in(&terraform.output("toml")), terraform.output("permissions"));
    for (list, granted) in lists.into_iter().zip_eq(granted.as_array().unwrap()) {
        policy.enforce = list.into_iter().collect();
        assert_eq!(json_in(granted), json!(AwsPolicy::member(&policy)), "{:?}", policy.enforce);
    }
}

#[test]
fn the_plan_refuses_just_the_create_tags_that_netmend_refuses() {
    let keys = [
        "team",
        "Names",
        "my-netmend-tag",
        "kubernetes.io/role/elb",
        "kubernetes.io/cluster/",
        " ",
        " name ",
        "Netmend-Hold",
        "AWS:team",
        "${aws:username}",
        "a*",
        "a?",
        "Kubernetes.io/cluster/blue",
        "kubernetes.io_cluster.blue",
        "kubernetes.io-cluster-blue",
        "sigs.k8s.io/cluster-api-provider-aws/cluster/blue",
        "sigs.k8s.io_cluster-api-provider-azure_cluster_blue",
        " KubernetesCluster",
        "Kubernetes.io/kops/role",
        "alpha.eksctl.io/cluster-name",
        "eksctl.cluster.k8s.io/v1alpha1/cluster-name",
        "openshiftClusterID",
        "cluster.k8s.amazonaws.com/name",
        "eks:cluster-name",
        "aks-managed-cluster-name",
    ];
    let many = |count| Value::from_iter((0..count).map(|n| (format!("key-{n}"), "v")));
    let cases = keys.map(|key| json!({ key: "v" })).into_iter().chain([
        many(40),
        many(41),
        json!({ "team": "a", "Team ": "b" }),
        json!({ "é".repeat(128): "é".repeat(256) }),
        json!({ "k".repeat(129): "v" }),
        json!({ "k": "v".repeat(257) }),
    ]);

    let (terraform, mut accepted) = (given(&json!({})), 0);
    for tags in cases {
        let policy =
            json!({ "version": 1, "aws": { "regions": ["eu-west-3"] }, "create_tags": tags });
        terraform.set(&json!({ "settings": { "create_tags": tags } }));
        if Policy::parse(toml::to_string(&policy).unwrap().as_bytes()).is_ok() {
            terraform.run(&["plan"]);
            accepted += 1;
        } else {
            assert!(terraform.refusal().contains("create_tags"), "{tags}");
        }
    }
    assert_eq!(accepted, 7);
}

#[test]
fn tables_with_nothing_in_them_are_left_out() {
    let terraform = given(&json!({}));
    terraform.apply();
    let policy: toml::Table = terraform.output("toml").as_str().unwrap().parse().unwrap();
    assert!(!policy.contains_key("create_tags") && !policy.contains_key("prices"), "{policy}");
}
