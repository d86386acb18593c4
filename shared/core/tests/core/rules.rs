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
        (r#""nat""#, r#""nat Orphan-DNS""#, 10, "cannot give orphan-dns"),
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

const GUID: &str = "0000aaaa-0000-0000-0000-00000000000a";

/// A hold whose selectors start on line 6. `GUID` and `VNET` in them stand for ids.
fn holding(selectors: &str) -> Result<Policy, String> {
    let vnet =
        "/subscriptions/GUID/resourceGroups/rg/providers/Microsoft.Network/virtualNetworks/hub";
    let selectors = selectors.replace("VNET", vnet).replace("GUID", GUID);
    let rule = "[[rules]]\nname = 'keep'\nvalues.netmend-hold = 'true'\n[rules.match]";
    Policy::parse(format!("version = 1\n{rule}\n{selectors}").as_bytes())
        .map_err(|it| it.to_string())
}

#[test]
fn a_rule_that_can_never_match_is_refused_with_its_line() {
    for (selectors, line) in [
        ("accounts = '111111111111'\nsubscriptions = 'GUID'", 7),
        ("resource_groups = '*'\nregions = '*'", 6),
        ("accounts = '1111111111111*'", 6),
        ("accounts = 'aws/111111111111'", 6),
        ("accounts = 'arn:aws:iam::111111111111:root'", 6),
        ("regions = 'eu-west-3a'", 6),
        ("regions = [\n'eu-west-1',\n'EU-WEST-3A',\n]", 8),
        ("regions = 'eu-west-1?'", 6),
        ("regions = '*-3a'", 6),
        ("regions = 'euw3-az1'", 6),
        ("regions = 'us-west-2-lax-1'", 6),
        ("regions = 'eu-west'", 6),
        ("regions = 'westeurope'", 6),
        ("regions = 'west*'", 6),
        ("regions = 'aws/111111111111/eu-west-3'", 6),
        ("subscriptions = 'Production'", 6),
        ("subscriptions = 'prod*'", 6),
        ("subscriptions = '/subscriptions/GUID'", 6),
        ("subscriptions = '111111111111'", 6),
        ("resource_groups = '/subscriptions/GUID/resourceGroups/rg'", 6),
        ("resource_groups = '*/rg'", 6),
        ("resource_groups = 'rg-a rg-b'", 6),
        ("networks = 'arn:aws:ec2:eu-west-3:111111111111:vpc/vpc-0123456789abcdef0'", 6),
        ("networks = 'ARN:aws:ec2:*'", 6),
        ("networks = '*:vpc/vpc-0123456789abcdef0'", 6),
        ("networks = 'cluster/prod'", 6),
        ("networks = 'aws/111111111111/eu-west-3'", 6),
        ("networks = 'subnet-0123456789abcdef0'", 6),
        ("networks = 'VNET/subnets/nodes'", 6),
        ("networks = 'VNET/'", 6),
        ("networks = '/subscriptions/GUID/resourceGroups/rg'", 6),
        ("networks = '/subscriptions/Production/*'", 6),
        ("accounts = '*'\nnetworks = 'VNET'", 7),
        ("subscriptions = '*'\nnetworks = 'vpc-0123456789abcdef0'", 7),
        ("resource_groups = 'rg'\nnetworks = 'rg/hub'", 7),
        ("clusters = 'cluster/prod'", 6),
        ("clusters = ['ci-*', 'arn:aws:eks:eu-west-3:111111111111:cluster/prod']", 6),
        ("clusters = '*/managedClusters/prod'", 6),
        ("clusters = 'blue green'", 6),
        ("clusters = 'vpc-0123456789abcdef0'", 6),
        ("subscriptions = '*'\ntags = { 'kubernetes.io/cluster/prod' = '*' }", 7),
    ] {
        let error = holding(selectors).expect_err(selectors);
        assert!(
            error.starts_with(&format!("line {line},")) && error.contains("can never match"),
            "{selectors}: {error}"
        );
    }
}

#[test]
fn a_rule_that_can_match_is_accepted() {
    for selectors in [
        "accounts = ['*', '0*', '*9', '????????????', '111111111111*']\nregions = '*'",
        "regions = ['EU-West-3', 'eu-*', '*-1', 'eu-west-?', 'eu-west-3*', '*west*', '??-*']",
        "regions = ['us-gov-west-1', 'cn-northwest-1', 'us-isob-east-1', 'eusc-de-east-1']",
        "regions = 'ap-southeast-12'\n[aws]\nregions = ['ap-southeast-12']",
        "subscriptions = ['GUID', '0000AAAA-*', '*a', '*']\nresource_groups = '*'",
        "resource_groups = ['MC_rg_aks_westeurope', 'rg.(old)', 'réseau-?']",
        "networks = ['vpc-0123456789abcdef0', 'vpc-01234567', 'vpc-*', 'VNET', 'hub']",
        "networks = ['eksctl-prod-cluster/VPC', 'Shared services: prod', 'aws/prod', 'arnold']",
        "networks = ['subnet-router', 'nat-20300115', 'eu-west-3a', 'cluster-prod']",
        "accounts = '*'\nnetworks = ['*/VPC', 'vpc-0123456789abcdef0']",
        "subscriptions = '*'\nnetworks = ['VNET', '/subscriptions/GUID/*', '*/hub', 'vpc-peer']",
        "networks = '*/resourceGroups/rg-*/providers/*'",
        "clusters = ['prod.k8s.example.com', 'shoot--a--b', 'default_capa', 'eu-west-3a', 'vpc-1a2b3c4d']",
        "tags = { 'kubernetes.io/cluster/prod' = '*', stack = 'arn:aws:cloudformation:*' }",
        "subscriptions = '*'\ntags = { 'kubernetes.io_cluster.prod' = 'cluster/prod' }",
        // One list of rules may be given to the deployments in both clouds.
        "subscriptions = 'GUID'\n[aws]\nregions = ['eu-west-3']",
    ] {
        assert_eq!(holding(selectors).err(), None, "{selectors}");
    }
}

#[test]
fn a_stored_policy_with_a_rule_that_can_never_match_still_opens() {
    let mut stored = serde_json::json!(holding("regions = 'eu-west-3'").unwrap());
    stored["rules"][0]["match"] =
        serde_json::json!({ "regions": ["eu-west-3a"], "subscriptions": ["prod"] });
    let opened: Policy = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(serde_json::json!(opened), stored);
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
