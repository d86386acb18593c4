use std::time::Duration;

use netmend_core::id::Scope;
use netmend_core::policy::{Feature, MAX_POLICY_BYTES, Policy};

const POLICY: &str = r#"version = 1
enforce = [" Associate"]

[azure]
subscriptions = ["AB-1 "]

[limits]
address_grace = "45d"
"#;

fn error(text: &str) -> String {
    Policy::parse(text.as_bytes()).unwrap_err().to_string()
}

#[test]
fn it_reads_the_same_however_it_was_saved_or_typed() {
    let policy = Policy::parse(POLICY.as_bytes()).unwrap();
    assert_eq!(policy.enforce, [Feature::Associate].into());
    assert_eq!(policy.limits.address_grace, Duration::from_hours(45 * 24));
    assert!(policy.covers(&Scope::azure("ab-1")));
    for bytes in crate::as_windows_saves(POLICY) {
        assert_eq!(Policy::parse(&bytes).unwrap(), policy);
    }
}

#[test]
fn the_least_policy_allows_nothing_anywhere() {
    let policy = Policy::parse(b"version = 1").unwrap();
    assert!(policy.enforce.is_empty() && policy.ledger.is_none());
    assert!(!policy.covers(&Scope::azure("a")) && !policy.covers(&Scope::route53("1")));
}

#[test]
fn a_mistake_is_placed_and_named() {
    for (from, to, place, hint) in [
        ("address_grace", "adress_grace", "line 8, column 1", "Did you mean \"address_grace\"?"),
        ("[azure]", "[azur]", "line 4, column 2", "Did you mean \"azure\"?"),
        (" Associate", "asociate", "line 2", "Did you mean \"associate\"?"),
        ("version = 1", "version = 2", "line 1, column 11", "reads policy version 1, not 2"),
        ("AB-1 ", "a/../b", "line 5", "is not a subscription id"),
        ("45d", "45", "line 8", "duration"),
    ] {
        let error = error(&POLICY.replace(from, to));
        assert!(error.starts_with(place) && error.contains(hint), "{error}");
    }
}

#[test]
fn an_account_has_one_role() {
    let roles = r#"["arn:aws:iam::111111111111:role/a", "arn:aws:iam::111111111111:role/b"]"#;
    let error = error(&format!("version = 1\n[aws]\nregions = ['eu-west-3']\nroles = {roles}"));
    assert!(error.contains("account 111111111111 has more than one role"), "{error}");
}

#[test]
fn one_past_the_limit_is_refused() {
    assert!(error(&"#".repeat(MAX_POLICY_BYTES + 1)).contains("larger than the limit of 1024 KiB"));
}

#[test]
fn create_tags_are_tidied_and_cannot_speak_for_netmend_or_a_cluster() {
    let with = |tags: &str| format!("version = 1\ncreate_tags = {{ {tags} }}");
    let policy = Policy::parse(with("' Cost Center ' = 'a&b '").as_bytes()).unwrap();
    assert_eq!(policy.create_tags, [("Cost Center".into(), "a&b".into())].into());

    let many: String = (0..41).map(|n| format!("k{n} = '',")).collect();
    for (tags, cause) in [
        ("' NetMend-Cleanup' = 'route-table'", "consent"),
        ("NAME = 'x'", "names its tables"),
        ("'aws:cloudformation:stack-name' = 'x'", "AWS keeps"),
        ("'kubernetes.io/cluster/shop' = 'shared'", "a cluster's"),
        ("kubernetescluster = ''", "a cluster's"),
        ("'Kubernetes.io/kops/role' = 'public'", "a cluster's"),
        ("'${aws:username}' = 'x'", "IAM"),
        ("' ' = 'x'", "1 to 128"),
        (&format!("a = '{}'", "é".repeat(257)), "at most 256"),
        ("team = 'a', 'Team ' = 'b'", "twice"),
        (many.trim_end_matches(','), "at most 40"),
    ] {
        let error = error(&with(tags));
        assert!(error.starts_with("line 2") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_function_is_named_in_full() {
    let aws = |arn| format!("version = 1\naws = {{ regions = ['eu-west-3'], function = '{arn}' }}");
    let azure = |id| format!("version = 1\nazure = {{ subscriptions = ['a'], function = '{id}' }}");
    let arn = "arn:aws-cn:lambda:cn-north-1:123456789012:function:netmend";
    let app = "/subscriptions/a/resourceGroups/Ops/providers/Microsoft.Web/sites/netmend-1";
    for (text, written) in [(aws(arn), arn), (azure(app), app)] {
        let policy = serde_json::json!(Policy::parse(text.as_bytes()).unwrap());
        assert!(policy.to_string().contains(&format!(r#""function":"{written}""#)), "{policy}");
    }
    let elsewhere = "arn:aws:lambda:example.com/:123456789012:function:netmend";
    for text in [aws("netmend"), aws(elsewhere), aws(app), azure("netmend-1"), azure(arn)] {
        assert!(error(&text).starts_with("line 2"), "{text}");
    }
}

#[test]
fn the_digest_follows_what_it_says_and_not_its_layout() {
    let digest = |text: &str| Policy::parse(text.as_bytes()).unwrap().digest();
    assert_eq!(digest(POLICY), digest(&format!("# Ours\n{}", POLICY.replace("AB-1 ", "ab-1"))));
    assert_ne!(digest(POLICY), digest(&POLICY.replace("45d", "46d")));
}
