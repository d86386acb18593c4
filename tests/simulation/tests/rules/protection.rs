//! A rule that keeps netmend away must not lapse when the estate shifts around it.

use netmend_core::report::Reason;
use netmend_embedded::Rig;
use netmend_engine::Options;
use netmend_simulation::finish;

use crate::{ESTATE, about, names, play, policy, sweep, written};

const ALL: &str = "match = {}, enforce = ['associate', 'mirror', 'cleanup', 'teardown'], \
    values = { netmend-cleanup = 'nat address dns', netmend-associate = '@nodes @app-gateway' }";
const PROTECTIONS: [&str; 2] = ["enforce = []", "values.netmend-hold = 'true'"];

/// The estate under a rule that asks for everything, and then each kind of protection.
fn protected(estate: &str, selector: &str) -> [Rig; 2] {
    PROTECTIONS.map(|how| {
        Rig::sketch(estate, &policy(&[ALL, &format!("match.{selector}, {how}")])).unwrap()
    })
}

#[test]
fn a_cluster_is_protected_under_each_of_its_names_in_events_and_failed_reads() {
    let estate = r#"[aws]
        vpc.home = { range = "10.0.0.0/16" }
        subnet.a = { range = "10.0.0.0/24", owner = "capa blue", tags."kubernetes.io/cluster/prod-eks" = "owned" }
        eipalloc.spare = { owner = "capa blue" }
        zone.ZBLUE = { name = "blue.example.com", owner = "capa blue" }"#;
    for rig in protected(estate, "clusters = 'prod-*'") {
        rig.world.take_events();
        play(&rig, "tag eipalloc-spare netmend-cleanup address; tag ZBLUE netmend-cleanup dns");
        let _ = finish(rig.deliver(&rig.world.take_events(), &Options::apply())).unwrap();
        assert_eq!((written(&rig), sweep(&rig).1), (names(""), names("")));
        play(&rig, "fail-list subnet");
        assert_eq!(sweep(&rig).1, names(""));
    }
    for rig in protected(estate, "clusters = 'green'") {
        assert_eq!(sweep(&rig).1, names("eipalloc-spare ZBLUE"));
    }
}

#[test]
fn a_second_cluster_ends_neither_protection_nor_a_repair_that_is_for_both() {
    let second = r#"azure.subnet.more = { vnet = "dev", range = "10.2.2.0/24" }; azure.aks.blog2 = { subnet = "more", pods = "10.245.0.0/16", nodes = 1 }"#;
    for rig in protected(ESTATE, "clusters = 'blog'") {
        play(&rig, second);
        assert!(!sweep(&rig).1.contains("gateway"));
    }
    let repair = ALL.replace("match = {}", "match.clusters = 'blog*'");
    let for_one = "match.clusters = 'blog2', enforce = ['cleanup']";
    let rig = Rig::sketch(ESTATE, &policy(&[&*repair, for_one])).unwrap();
    play(&rig, second);
    assert!(sweep(&rig).1.contains("gateway"));
}

#[test]
fn protection_by_network_outlasts_detachment_and_the_network() {
    let estate = r#"[aws]
        vpc.prod = { range = "10.0.0.0/16", tags.env = "prod" }
        zone.ZPROD = { name = "prod.example.com", owner = "kubernetes shop" }
        [azure]
        vnet.prod = { range = "10.1.0.0/16", tags.env = "prod" }
        subnet.a = { range = "10.1.1.0/24", nat = "egress" }
        nat.egress = { owner = "capz shop" }"#;
    for rig in protected(estate, "tags.env = 'prod'") {
        for change in ["", "delete vpc-prod; delete a", ""] {
            play(&rig, change);
            assert_eq!(sweep(&rig).1, names(""), "{change}");
        }
    }
    for rig in protected(estate, "tags.env = 'prod'") {
        for change in ["", "tag vpc-prod env dev; tag prod env dev"] {
            play(&rig, change);
            assert_eq!(sweep(&rig).1.contains("ZPROD"), !change.is_empty());
        }
        play(&rig, "delete a");
        assert_eq!(sweep(&rig).1, names("egress"));
    }
}

#[test]
fn a_table_that_a_report_only_vnet_shares_is_not_written() {
    let dev =
        "match.tags.stage = 'dev', values.netmend-associate = '@app-gateway', enforce = ['mirror']";
    let table = r#"azure.table.both = { tags.netmend-mirror = "blog" }; attach gateway both"#;
    let other = r#"azure.vnet.live = { group = "rg-prod", range = "10.3.0.0/16" }; azure.subnet.web = { vnet = "live", range = "10.3.0.0/24", table = "both" }"#;
    for (moves, writes) in [("", "both"), (other, "")] {
        let rig = Rig::sketch(ESTATE, &policy(&[dev])).unwrap();
        play(&rig, table);
        play(&rig, moves);
        assert_eq!(sweep(&rig).1, names(writes));
    }
}

#[test]
fn a_report_only_subnet_keeps_its_route_to_a_gateway() {
    let tear = "match.clusters = 'ci-1', values.netmend-cleanup = 'nat teardown', enforce = ['cleanup', 'teardown']";
    let rig = Rig::sketch(ESTATE, &policy(&[tear, "match.tags.keep = '*', enforce = []"])).unwrap();
    play(
        &rig,
        r#"aws.rtb.private = { vpc = "vpc-ci", routes = ["0.0.0.0/0 via nat-ci"], owner = "kubernetes ci-1" }"#,
    );
    play(&rig, "attach subnet-ci rtb-private; tag subnet-ci keep yes");
    let (report, writes) = sweep(&rig);
    assert_eq!((about(&report, "nat-ci").rule.as_deref(), writes), (Some("r1"), names("")));
}

#[test]
fn a_mirror_is_emptied_and_detached_once_the_cluster_that_its_rule_names_has_gone() {
    let rule = "match.clusters = 'blog', enforce = ['associate', 'mirror'], \
                values = { netmend-associate = '@app-gateway', netmend-prefer = 'mirror' }";
    let rig = Rig::sketch(ESTATE, &policy(&[rule])).unwrap();
    let (_, made) = sweep(&rig);
    assert!(made.contains("gateway") && made.len() == 2, "{made:?}");
    play(&rig, "delete blog");
    assert_eq!(sweep(&rig).1, made);
    assert_eq!(rig.world.estate().table_of(&rig.world.id("gateway").unwrap()), None);
}

#[test]
fn a_value_for_azure_alone_does_not_cancel_one_for_aws() {
    let aws = "match.networks = 'vpc-prod', values.netmend-associate = 'shop'";
    let rig = Rig::sketch(ESTATE, &policy(&[aws, ALL])).unwrap();
    play(&rig, r#"aws.rtb.shop = { vpc = "vpc-prod", owner = "kubernetes shop" }"#);
    assert!(sweep(&rig).1.contains("subnet-prod"));
}

#[test]
fn a_zone_whose_vpc_may_be_outside_the_organisation_is_not_torn_down() {
    let estate = r#"[aws]
        vpc.far = { range = "10.0.0.0/16" }
        zone.ZFAR = { name = "far.example.com", owner = "openshift far", records = ["api A"], tags.netmend-cleanup = "dns teardown" }"#;
    let mut rig =
        Rig::sketch(estate, &policy(&["match = {}, enforce = ['cleanup', 'teardown']"])).unwrap();
    play(&rig, "delete vpc-far");
    let snapshot = finish(rig.snapshot());
    for exclude in ["[]", "['333333333333']"] {
        let organization =
            toml::from_str(&format!("role = 'netmend'\nexclude = {exclude}")).unwrap();
        rig.policy.aws.as_mut().unwrap().organization = Some(organization);
        assert_eq!(about(&snapshot.plan(&rig.policy), "ZFAR").reason, Reason::CrossScope);
    }
}
