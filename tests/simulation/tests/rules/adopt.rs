//! A network that Terraform built around an EKS cluster, which is gone.

use std::time::Duration;

use netmend_core::report::Reason;
use netmend_embedded::Rig;
use netmend_engine::Options;
use netmend_simulation::finish;

use crate::{about, names, play, policy, sweep};

const NETWORK: &str = r#"
    [aws]
    vpc.ci = { range = "10.0.0.0/16", tags.Name = "ci-17" }
    vpc.far = { range = "10.1.0.0/16" }
    subnet.public = { vpc = "vpc-ci", range = "10.0.0.0/24", owner = "kubernetes ci-17 shared" }
    subnet.private = { vpc = "vpc-ci", range = "10.0.1.0/24", table = "rtb-private", owner = "kubernetes ci-17 shared" }
    rtb.private = { vpc = "vpc-ci", routes = ["0.0.0.0/0 via nat-gw"] }
    eipalloc.gw = {}
    eipalloc.loose = {}
    nat.gw = { vpc = "vpc-ci", subnet = "subnet-public", address = "eipalloc-gw" }
    sg.nodes = { vpc = "vpc-ci", owner = "kubernetes ci-17" }
"#;

const RULE: &str = "match.clusters = 'ci-*', values.netmend-cleanup = 'nat address route-table teardown', \
                    enforce = ['cleanup', 'teardown'], adopt = true";

fn with(rules: &[&str]) -> Rig {
    Rig::sketch(NETWORK, &policy(rules)).unwrap()
}

#[test]
fn the_gateway_its_address_and_its_table_go() {
    for rule in [RULE.to_owned(), RULE.replace("clusters", "networks")] {
        let rig = with(&[&rule]);
        let options = Options { patience: Duration::from_mins(3), ..Options::apply() };
        let report = finish(rig.backfill(&options));
        assert!(about(&report, "nat-gw").message.contains(r#"rule "r0" adopts it"#), "{report:#?}");
        rig.world.advance(Duration::from_mins(5));
        let estate = rig.world.estate();
        let is_left = |name| estate.find(name).is_ok();
        assert_eq!(
            ["nat-gw", "eipalloc-gw", "rtb-private", "eipalloc-loose"].map(is_left),
            [false, false, false, true]
        );
    }
}

#[test]
fn any_one_doubt_keeps_all_of_it_even_when_it_is_unused() {
    for doubt in [
        r#"aws.i.node = { vpc = "vpc-ci", owner = "kubernetes ci-17" }"#,
        r#"aws.i.far = { vpc = "vpc-far", owner = "kubernetes ci-17" }"#,
        r#"aws.i.jump = { vpc = "vpc-ci" }"#,
        r#"aws.eni.db = { vpc = "vpc-ci", managed = true }"#,
        r#"aws.asg.zero = { subnets = ["subnet-private"] }"#,
        r#"aws.sg.function = { vpc = "vpc-ci" }"#,
        r#"aws.rtb.other = { vpc = "vpc-ci", owner = "kubernetes ci-18 shared" }"#,
        "tag subnet-public kubernetes.io/cluster/ci-18 shared",
        "untag subnet-public kubernetes.io/cluster/ci-17; untag subnet-private kubernetes.io/cluster/ci-17",
        "tag vpc-ci netmend-hold true",
        "fail-list machine",
        "fail-list security-group",
        "fail-list subnet",
    ] {
        for unused in ["", "unroute rtb-private 0.0.0.0/0; detach subnet-private"] {
            let rig = with(&[&RULE.replace("clusters", "networks")]);
            play(&rig, unused);
            play(&rig, doubt);
            assert_eq!(sweep(&rig).1, names(""), "{doubt}; {unused}");
        }
    }
}

#[test]
fn a_shared_tag_on_the_resource_wins() {
    let rig = with(&[&RULE.replace(" route-table", "")]);
    play(&rig, "tag nat-gw kubernetes.io/cluster/ci-17 shared");
    let (report, writes) = sweep(&rig);
    assert_eq!((about(&report, "nat-gw").reason, writes), (Reason::NotOwned, names("")));
    play(&rig, "delete nat-gw");
    rig.world.advance(Duration::from_mins(5));
    assert_eq!(sweep(&rig).1, names(""));

    let rig = with(&[RULE]);
    play(&rig, "tag rtb-private kubernetes.io/cluster/ci-17 shared");
    assert_eq!(sweep(&rig).1, names(""));
}

#[test]
fn nothing_is_adopted_unless_the_last_word_is_yes() {
    assert_eq!(sweep(&with(&[&RULE.replace(", adopt = true", "")])).1, names(""));
    assert_eq!(sweep(&with(&[RULE, "match = {}, adopt = false"])).1, names(""));
}

#[test]
fn a_cluster_that_comes_back_restarts_the_wait() {
    let rig = with(&[&format!("{RULE}, limits = {{ teardown_grace = '2h', grace = '2h' }}")]);
    for change in
        ["", r#"aws.i.node = { vpc = "vpc-ci", owner = "kubernetes ci-17" }"#, "delete i-node", ""]
    {
        play(&rig, change);
        assert_eq!(sweep(&rig).1, names(""), "{change}");
        rig.world.advance(Duration::from_hours(1));
    }
    assert!(sweep(&rig).1.contains("nat-gw"));
}
