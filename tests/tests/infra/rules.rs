//! The `rules` and `report_only` variables, without a provider.

use itertools::Itertools;
use netmend_core::id::{Account, Provider};
use netmend_core::permissions::AwsPolicy;
use netmend_core::policy::{Policy, PolicyError};
use serde_json::{Value, json};

use crate::policy::given;
use crate::terraform::{json_in, policy_in};

/// What netmend makes of the same rules, written without Terraform.
fn parse(rules: &Value) -> Result<Policy, PolicyError> {
    Policy::parse(toml::to_string(&json!({ "version": 1, "rules": rules })).unwrap().as_bytes())
}

#[test]
fn every_key_and_any_text_in_a_rule_reach_netmend_unchanged() {
    let (text, pattern) = ("a \"b\" \\ <c> & é 🙂 ${d} %{e} ]] #", "\"é\" <a> %b 'c' #?*");
    let rules = json!([
        {
            "name": text,
            "match": {
                "accounts": ["012345678901", "2*"], "regions": ["eu-*"], "networks": [pattern],
                "clusters": ["ci-*"], "tags": { text: pattern, "a.b": ["c", "d"] },
            },
            "values": { "netmend-cleanup": "nat, teardown", "netmend-hold": format!("{text}\n\u{7f}") },
            "enforce": ["teardown", "cleanup"],
            "limits": { "settle": "90s", "grace": "1h", "address_grace": "2d", "teardown_grace": "0s" },
            "adopt": true,
        },
        { "name": "azure", "match": { "subscriptions": ["a*"], "resource_groups": ["b"] }, "adopt": false },
        { "name": "absent", "match": {} },
        { "name": "empty", "match": {}, "enforce": [] },
    ]);
    // A variable with optional attributes gives null for those that are left out.
    let mut typed = rules.clone();
    typed[2] = json!({
        "name": "absent", "match": { "accounts": null, "tags": null },
        "values": null, "enforce": null, "limits": null, "adopt": null,
    });
    let terraform = given(&json!({ "rules": typed }));
    terraform.apply();
    assert_eq!(policy_in(&terraform.output("toml")).rules, parse(&rules).unwrap().rules);
    assert_eq!(terraform.output("settle_seconds"), 90);
}

#[test]
fn the_plan_refuses_the_rules_that_netmend_refuses() {
    let matching = |selectors| json!([{ "name": "a", "match": selectors }]);
    let with = |key: &str, value| json!([{ "name": "a", "match": {}, key: value }]);
    let terraform = given(&json!({}));
    for (rules, message) in [
        (with("enforced", json!([])), "Each rule takes name"),
        (with("name", json!("a\nb")), "a name of its own"),
        (json!([{ "name": "a", "match": {} }, { "name": "A", "match": {} }]), "a name of its own"),
        (json!([{ "name": "a" }]), "needs a match"),
        (matching(json!({ "cluster": ["a"] })), "needs a match"),
        (matching(json!({ "clusters": [] })), "one or more quoted patterns"),
        (matching(json!({ "accounts": [111_111_111_111_u64] })), "one or more quoted patterns"),
        (matching(json!({ "accounts": ["prod"] })), "ids of 12 digits"),
        (matching(json!({ "clusters": ["ci-.*"] })), "not a regular expression"),
        (matching(json!({ "tags": { "env": ["a", "${b}"] } })), "not a regular expression"),
        (matching(json!({ "tags": { "env*": "a" } })), "A key has no wildcards"),
        (with("values", json!({ "netmend-made": "a" })), "does not know"),
        (with("values", json!({ "netmend-cleanup": "natdns" })), "does not know"),
        (with("values", json!({ "netmend-cleanup": "nat Orphan-DNS" })), "cannot give orphan-dns"),
        (with("values", json!({ "netmend-associate": "blue @node" })), "does not know"),
        (with("enforce", json!(["clean-up"])), "enforce is a list"),
        (with("limits", json!({ "max_deletes": 1 })), "limits takes only"),
        (with("adopt", json!(true)), "must match on clusters or networks"),
    ] {
        assert!(parse(&rules).is_err(), "{rules}");
        terraform.set(&json!({ "settings": { "rules": rules } }));
        let refusal = terraform.refusal();
        assert!(refusal.contains(message), "{rules}: {refusal}");
    }
    terraform.set(&json!({ "settings": { "rules": with("limits", json!({ "settle": "3m" })) } }));
    assert!(terraform.refusal().contains("at most 2m"));
}

#[test]
fn the_plan_accepts_every_word_that_netmend_does() {
    use netmend_core::tags::Keyword;
    let keywords =
        Keyword::all().filter(|(it, _)| *it != Keyword::OrphanDns).map(|(_, word)| word).join(" ");
    let values = json!({
        "netmend-allow-route-change": "TRUE", "netmend-associate": "blue, @nodes @app-gateway",
        "Netmend-Cleanup": keywords, "netmend-clusters": "a b", "netmend-hold": "",
        "netmend-mirror": "a,b", "netmend-prefer": "mirror", "netmend-route-table": " a ",
    });
    let rules = json!([{ "name": "a", "match": {}, "values": values }]);
    let plan = given(&json!({ "rules": rules })).plan();
    assert_eq!(policy_in(plan.output("toml")).rules, parse(&rules).unwrap().rules);
}

#[test]
fn each_account_gets_what_netmend_prints_for_it() {
    let accounts = ["111111111111", "222222222222", "233333333333", "444444444444", "555555555555"];
    let rules = json!([
        { "name": "replaced", "match": { "regions": ["eu-*"], "accounts": ["2*"] }, "enforce": ["group"] },
        { "name": "replaces", "match": { "accounts": ["2?2*", accounts[3]] }, "enforce": ["cleanup"] },
        { "name": "teardown alone", "match": { "clusters": ["ci-*"] }, "enforce": ["teardown"] },
        { "name": "adds", "match": { "accounts": [accounts[3]], "tags": { "a": "b" } }, "enforce": ["mirror"] },
        { "name": "adopts", "match": { "accounts": [accounts[4]], "networks": ["a"] }, "adopt": true },
        { "name": "no list", "match": { "accounts": [accounts[4]] } },
        { "name": "azure", "match": { "resource_groups": ["*"] }, "enforce": ["cleanup", "teardown"] },
    ]);
    let terraform = given(&json!({}));
    for report_only in [false, true] {
        terraform.set(&json!({ "settings": {
            "enforce": ["associate"], "lists": [if report_only { json!([]) } else { json!(["associate"]) }],
            "rules": rules, "accounts": accounts, "report_only": report_only,
        } }));
        let plan = terraform.plan();
        let policy = policy_in(plan.output("toml"));
        assert_eq!(policy.only_reports(), report_only);
        let granted = plan.output("permissions").as_array().unwrap();
        for (id, granted) in accounts.into_iter().zip_eq(granted) {
            let printed = AwsPolicy::member(&policy.within(&Account::new(Provider::Aws, id)));
            assert_eq!(json_in(granted), json!(printed), "{id}");
        }
        assert_eq!(granted.iter().all_unique(), !report_only);
    }
}
