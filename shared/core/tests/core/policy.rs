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
        ("address_grace", "adress_grace", "line 8, column 1", "Did you mean `address_grace`?"),
        ("[azure]", "[azur]", "line 4, column 2", "Did you mean `azure`?"),
        (" Associate", "asociate", "line 2", "Did you mean `associate`?"),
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
