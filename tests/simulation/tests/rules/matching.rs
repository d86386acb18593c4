//! What each selector fits, and who wins.

use std::time::Duration;

use netmend_core::report::{Reason, Status};
use netmend_embedded::Rig;
use netmend_engine::Options;
use netmend_simulation::finish;

use crate::{ESTATE, about, names, play, policy, sweep, written};

const CLEAN: &str = "values.netmend-cleanup = 'nat dns', enforce = ['cleanup']";
const REPAIR: &str = "values.netmend-associate = '@nodes @app-gateway', enforce = ['associate']";

fn with(rules: &[impl AsRef<str>]) -> Rig {
    Rig::sketch(ESTATE, &policy(rules)).unwrap()
}

#[test]
fn each_selector_fits_what_it_names_and_no_more() {
    for (selectors, deleted) in [
        ("", "nat-ci nat-prod ZCI ZBOTH ci-gw prod-gw"),
        ("accounts = '111111111111'", "nat-ci nat-prod ZCI ZBOTH"),
        ("accounts = '2*'", ""),
        ("regions = '*'", "nat-ci nat-prod ZCI ZBOTH"),
        ("regions = ['us-*']", ""),
        ("subscriptions = '*'", "ci-gw prod-gw"),
        ("resource_groups = ' RG-c? '", "ci-gw"),
        ("resource_groups = '*'", "ci-gw prod-gw"),
        ("networks = 'ci-NET'", "nat-ci ZCI"),
        ("networks = ['vpc-prod', 'vpc-ci']", "nat-ci nat-prod ZCI ZBOTH"),
        ("networks = 'ci'", ""),
        ("clusters = 'ci-*'", "nat-ci ZCI ci-gw"),
        ("clusters = 'ci'", ""),
        ("tags.ENV = 'CI'", "nat-ci ZCI ci-gw"),
        ("tags.env = ['qa', 'prod']", "nat-prod prod-gw"),
        ("tags = { env = 'prod', team = '*' }", "nat-prod"),
        ("tags.env = 'ci', clusters = 'shop'", ""),
    ] {
        let (report, writes) = sweep(&with(&[format!("match = {{ {selectors} }}, {CLEAN}")]));
        assert_eq!(writes, names(deleted), "{selectors}");
        assert!(!report.has_failures(), "{selectors}: {report:#?}");
    }
}

#[test]
fn a_vnet_is_matched_by_its_only_cluster() {
    let rule = [format!("match.clusters = 'blog', {REPAIR}")];
    assert_eq!(sweep(&with(&rule)).1, names("gateway"));

    let rig = with(&rule);
    play(&rig, "tag dev sigs.k8s.io_cluster-api-provider-azure_cluster_shop shared");
    assert_eq!(sweep(&rig).1, names(""));
}

#[test]
fn a_rule_that_fits_only_a_network_or_a_group_is_not_inherited() {
    let rig = with(&[
        format!("match.clusters = 'shop', {CLEAN}"),
        "match = {}, enforce = ['cleanup']".into(),
    ]);
    play(&rig, "tag rg-ci sigs.k8s.io_cluster-api-provider-azure_cluster_shop owned");
    play(
        &rig,
        r#"aws.nat.guest = { vpc = "vpc-prod", subnet = "subnet-prod", owner = "kubernetes guest" }"#,
    );
    assert_eq!(sweep(&rig).1, names("nat-prod prod-gw"));
}

#[test]
fn later_rules_win_key_by_key_then_tags_and_then_entries() {
    let all = format!("match = {{}}, {CLEAN}");
    let others = "nat-ci ZCI ci-gw";
    for later in [
        "enforce = []",
        "values.netmend-cleanup = ''",
        "limits.grace = '1h'",
        "values.netmend-hold = 'true'",
    ] {
        let prod = format!("match.tags.env = 'prod', {later}");
        assert_eq!(sweep(&with(&[&all, &prod])).1, names(others), "{later}");
    }
    let earlier = "match.tags.env = 'prod', enforce = [], values.netmend-cleanup = ''".to_owned();
    assert_eq!(sweep(&with(&[&earlier, &all])).1.len(), 6);

    let entry = "tags = [{ resource = 'nat-ci', values.netmend-cleanup = 'nat' }]";
    let rig = Rig::sketch(ESTATE, &format!("{}\n{entry}", policy(&[all]))).unwrap();
    play(&rig, "tag nat-ci netmend-cleanup dns; tag nat-prod netmend-cleanup dns");
    let writes = sweep(&rig).1;
    assert!(writes.contains("nat-ci") && !writes.contains("nat-prod"), "{writes:?}");
}

#[test]
fn a_finding_names_the_rule_that_keeps_it_from_writing() {
    let rules = [format!("match = {{}}, {CLEAN}"), "match.tags.env = 'prod', enforce = []".into()];
    let (report, _) = sweep(&with(&rules));
    for name in ["nat-prod", "ZBOTH"] {
        let kept = about(&report, name);
        assert_eq!((kept.status, kept.rule.as_deref()), (Some(Status::ReportOnly), Some("r1")));
        assert!(
            kept.message.contains(r#"enforce list of rule "r1" has cleanup"#),
            "{}",
            kept.message
        );
    }
}

#[test]
fn a_rules_waits_are_only_for_what_it_matches() {
    let rules = [
        format!("match = {{}}, {CLEAN}, limits.grace = '2h'"),
        "match.clusters = 'ci-*', limits.grace = '1h'".into(),
    ];
    let rig = with(&rules);
    for deleted in ["", "nat-ci ZCI ci-gw", "nat-prod prod-gw ZBOTH"] {
        assert_eq!(sweep(&rig).1, names(deleted));
        rig.world.advance(Duration::from_hours(1));
    }
}

#[test]
fn a_table_that_a_rule_sets_apart_keeps_its_route() {
    let tear = "match.clusters = 'ci-*', values.netmend-cleanup = 'nat teardown', enforce = ['cleanup', 'teardown']";
    for (first, is_kept) in
        [("match.tags.keep = '*', enforce = []", true), ("match = {}, enforce = []", false)]
    {
        let rig = with(&[first, tear]);
        play(
            &rig,
            r#"aws.rtb.private = { vpc = "vpc-ci", routes = ["0.0.0.0/0 via nat-ci"], owner = "kubernetes ci-1", tags.keep = "yes" }"#,
        );
        // The later rule fits the table too, and so wins there.
        assert!(sweep(&rig).1.contains("rtb-private"), "{first}");

        let only_gateway = tear.replace("clusters = 'ci-*'", "tags.role = 'nat'");
        let rig = with(&[first, &only_gateway]);
        play(
            &rig,
            r#"aws.rtb.private = { vpc = "vpc-ci", routes = ["0.0.0.0/0 via nat-ci"], owner = "kubernetes ci-1", tags.keep = "yes" }; tag nat-ci role nat"#,
        );
        assert_eq!(sweep(&rig).1.is_empty(), is_kept, "{first}");
    }
}

#[test]
fn what_netmend_takes_out_of_a_vnet_keeps_that_vnets_rule() {
    let rule = "match.networks = 'old', values.netmend-cleanup = 'nat dns teardown', enforce = ['cleanup', 'teardown']";
    let estate = r#"[azure]
        vnet.old = { range = "10.1.0.0/16", owner = "capz old" }
        subnet.a = { range = "10.1.1.0/24", nat = "egress" }
        nat.egress = { owner = "capz old" }
        zone."old.capz.io" = { owner = "capz old", records = ["apiserver A"], links = ["old"] }"#;
    let rig = Rig::sketch(estate, &policy(&[rule])).unwrap();
    let (report, _) = sweep(&rig);
    assert!(
        rig.world.estate().nats.is_empty() && rig.world.estate().zones.is_empty(),
        "{report:#?}"
    );
}

#[test]
fn an_event_about_an_untagged_network_is_acted_on_at_once() {
    let aws =
        "match.tags.role = 'ingress', values.netmend-associate = 'shop', enforce = ['associate']";
    let rig = with(&[aws.to_owned(), format!("match.tags.stage = 'dev', {REPAIR}")]);
    play(&rig, r#"aws.rtb.shop = { vpc = "vpc-prod", owner = "kubernetes shop" }"#);
    play(&rig, r#"aws.subnet.ingress = { vpc = "vpc-prod", range = "10.1.9.0/24" }"#);
    rig.world.take_events();
    for (change, mended) in [
        ("tag subnet-ingress colour blue", ""),
        ("tag subnet-ingress Role ingress", "subnet-ingress"),
        ("detach subnet-ingress", "subnet-ingress"),
        ("tag dev colour blue", "gateway"),
        ("detach gateway", "gateway"),
    ] {
        play(&rig, change);
        let _ = finish(rig.deliver(&rig.world.take_events(), &Options::apply())).unwrap();
        assert_eq!(written(&rig), names(mended), "{change}");
        rig.world.take_events();
    }
}

#[test]
fn a_match_that_cannot_be_decided_is_a_failure_and_not_silence() {
    let rig = with(&[format!("match.clusters = 'blog', {REPAIR}")]);
    play(&rig, "fail-list cluster");
    let (report, writes) = sweep(&rig);
    assert_eq!((about(&report, "dev").reason, writes), (Reason::IncompleteRead, names("")));
}

#[test]
fn explain_names_the_rule_behind_each_value() {
    let rules = [
        format!("match = {{}}, {CLEAN}"),
        "match.clusters = 'ci-*', values.netmend-cleanup = 'nat', limits.grace = '1h'".into(),
    ];
    let rig = with(&rules);
    let snapshot = finish(rig.snapshot());
    let explanation = snapshot.explain(&rig.policy, snapshot.find("nat-ci").unwrap());
    let [tag] = &explanation.tags[..] else { panic!("{explanation:#?}") };
    assert_eq!((&*tag.value, tag.rule.as_deref()), ("nat", Some("r1")));
    let sets: Vec<_> = explanation.rules.iter().map(|it| it.sets.join(", ")).collect();
    assert_eq!(sets, ["enforce = [cleanup]", "grace = 1h"]);
}

#[test]
fn what_matches_nothing_is_named() {
    let entries = "tags = [{ resource = 'nat-ci', values = {} }, { resource = 'nat-0123456789abcdef0', values = {} }, \
                   { resource = 'cluster/blog', values = {} }, { resource = 'cluster/bolg', values = {} }]";
    let rules =
        policy(&["match.clusters = 'ci-*'", "match.clusters = 'ci'", "match.networks = 'dev'"]);
    let rig = Rig::sketch(ESTATE, &format!("{rules}\n{entries}")).unwrap();
    assert_eq!(
        rig.policy.unmatched(&finish(rig.snapshot()).inventory),
        [
            r#"Rule "r1" matches nothing."#,
            r#"The [[tags]] entry for "nat-0123456789abcdef0" matches nothing."#,
            r#"The [[tags]] entry for "cluster/bolg" matches nothing."#,
        ]
    );
}
