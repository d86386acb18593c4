use netmend_core::id::{Account, Provider, Scope};
use netmend_core::policy::Policy;

const POLICY: &str = r#"version = 1

[[rules]]
name = "first"
match = {}

[[rules]]
name = "ci"
match = { accounts = "111111111111", clusters = ["ci-*"], tags = { env = "ci" } }
values = { netmend-cleanup = "nat" }
limits = { grace = "1h" }
adopt = true

[aws]
regions = ["*"]
organization = { role = "netmend", units = ["ou-ab12-cdef3456"], exclude = ["333333333333"] }

[azure]
management_groups = ["platform"]
"#;

#[test]
fn a_mistake_in_a_rule_or_a_place_has_its_line() {
    for (from, to, line, words) in [
        ("match = {}\n", "", 3, "missing field `match`"),
        ("clusters =", "cluster =", 9, "Did you mean \"clusters\"?"),
        (r#""first""#, r#"" CI""#, 8, "already named"),
        (r#""first""#, r#"" ""#, 4, "one line of text"),
        ("ci-*", "", 9, "cannot be empty"),
        ("ci-*", "ci-[0-9]", 9, "only wildcards are"),
        ("ci-*", "^ci", 9, "only wildcards are"),
        ("ci-*", "!prod", 9, "only wildcards are"),
        ("ci-*", "ci-.*", 9, "regular expression"),
        ("ci-*", "ci, qa", 9, "as a list"),
        ("ci-*", &"*a".repeat(300), 9, "at most 512"),
        (r#"["ci-*"]"#, "[]", 9, "matches nothing"),
        (r#""111111111111""#, "111111111111", 9, "in quotes"),
        ("111111111111", "prod", 9, "12 digits"),
        ("111111111111", "11111111111", 9, "12 digits"),
        ("env =", r#""env*" ="#, 9, "not a tag's key"),
        (r#"clusters = ["ci-*"], "#, "", 8, "`clusters` or `networks`"),
        (r#""nat""#, r#""nta""#, 10, "not one of"),
        ("netmend-cleanup", "netmend-hodl", 10, "netmend-hold"),
        ("netmend-cleanup", "cleanup", 10, "not a netmend tag"),
        ("netmend-cleanup", "netmend-made", 10, "only netmend"),
        (r#"grace = "1h""#, "max_deletes = 5", 11, "unknown field `max_deletes`"),
        (r#"["*"]"#, r#"["*", "eu-west-3"]"#, 15, "stands alone"),
        (r#"["*"]"#, r#"["eu-*"]"#, 15, "not a region"),
        (r#""netmend","#, r#""arn:aws:iam::111111111111:role/netmend","#, 16, "role's name"),
        ("ou-ab12-cdef3456", "Workloads", 16, "unit's id"),
        ("333333333333", "3333-3333-3333", 16, "12 digits"),
        ("platform", "../subscriptions", 19, "management group's id"),
        (r#"["platform"]"#, "[]", 18, "needs a subscription id"),
    ] {
        let error = Policy::parse(POLICY.replace(from, to).as_bytes()).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("line {line},")) && error.contains(words),
            "{to}: {error}"
        );
    }
}

#[test]
fn too_many_rules_are_refused() {
    let rules: String =
        (0..=1000).map(|n| format!("[[rules]]\nname = 'r{n}'\nmatch = {{}}\n")).collect();
    let error = Policy::parse(format!("version = 1\n{rules}").as_bytes()).unwrap_err();
    assert!(error.to_string().contains("at most 1000 rules"), "{error}");
}

#[test]
fn it_reads_the_same_however_it_was_saved_and_survives_a_snapshot() {
    let policy = Policy::parse(POLICY.as_bytes()).unwrap();
    for bytes in crate::as_windows_saves(POLICY) {
        assert_eq!(Policy::parse(&bytes).unwrap(), policy);
    }
    assert_eq!(serde_json::from_value::<Policy>(serde_json::json!(policy)).unwrap(), policy);
}

#[test]
fn an_excluded_account_is_not_covered_even_if_it_was_found() {
    let mut policy = Policy::parse(POLICY.as_bytes()).unwrap();
    let [kept, excluded] =
        ["222222222222", "333333333333"].map(|id| Account::new(Provider::Aws, id));
    for account in [&kept, &excluded] {
        policy.discovered.members.insert(account.clone());
        policy.discovered.regions.insert(account.clone(), vec!["eu-west-3".to_owned()]);
    }
    assert_eq!(policy.role_accounts().collect::<Vec<_>>(), std::slice::from_ref(&kept));
    assert_eq!((policy.scopes_of(&kept).len(), policy.scopes_of(&excluded).len()), (2, 0));
    assert!(!policy.covers(&Scope::aws(&kept.id, "us-east-1")));
}
