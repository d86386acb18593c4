//! A VPC that one account owns and another runs a cluster in.

use netmend_core::report::Reason;
use netmend_core::views::clusters::Liveness;
use netmend_embedded::Rig;
use netmend_simulation::finish;

use crate::case::{ENFORCED, NOW, assert_stays, exists, play, sweep};

const OWNER: &str = r#"
    [aws]
    vpc.home = { range = "10.0.0.0/16", shared_with = ["222222222222"], owner = "openshift ci", tags.env = "prod" }
    subnet.public = { range = "10.0.0.0/24", owner = "openshift ci" }
    subnet.a = { range = "10.0.1.0/24", table = "rtb-private", owner = "openshift ci" }
    rtb.private = { routes = ["0.0.0.0/0 via nat-gw"], owner = "openshift ci" }
    nat.gw = { subnet = "subnet-public", owner = "openshift ci" }
"#;

const NODE: &str =
    r#"aws.i.node = { account = "222222222222", subnet = "subnet-a", owner = "openshift ci" }"#;
const LEAK: &str = r#"aws.eni.leak = { account = "222222222222", subnet = "subnet-a", available = true, owner = "vpc-cni ci" }"#;
const ZONE: &str = r#"aws = { account = "222222222222", zone.ZCI = { name = "ci.example.com", owner = "openshift ci" } }"#;

fn estate(moves: &str, rules: &str) -> Rig {
    let rig = Rig::sketch(OWNER, &format!("{ENFORCED}\n{NOW}\n{rules}")).unwrap();
    play(&rig, moves);
    rig
}

#[test]
fn to_the_owner_a_participants_cluster_is_unknown_and_wastes_nothing() {
    for occupant in [NODE, LEAK] {
        let rig = estate(&format!("{occupant}; foreign 222222222222"), "");
        let audit = finish(rig.snapshot()).audit(&rig.policy);
        let [cluster] = &audit.clusters[..] else { panic!("{audit:#?}") };
        assert_eq!((cluster.state, cluster.monthly_usd), (Liveness::Unknown, 0.0));
        assert!(audit.entries.iter().all(|it| it.finding.monthly_usd.is_none()), "{audit:#?}");

        play(&rig, "tag vpc-home netmend-cleanup nat route-table interface teardown");
        let kept = assert_stays(&rig, "nat-gw", Reason::InUse, occupant);
        assert!(kept.message.contains("account 222222222222") && kept.monthly_usd.is_none());
    }
}

#[test]
fn the_owner_keeps_the_gateway_that_a_participants_node_has_lost() {
    let rig = estate(&format!("{NODE}; foreign 222222222222; unroute rtb-private 0.0.0.0/0"), "");
    play(&rig, "tag vpc-home netmend-cleanup nat");
    assert_stays(&rig, "subnet-a", Reason::NoEgress, "no default route");
}

#[test]
fn the_owners_holds_and_protecting_rules_cover_what_a_participant_has_there() {
    let rule = |selector| format!("[[rules]]\nname = 'keep'\nmatch.{selector}\nenforce = []");
    let asks = "tag ZCI netmend-cleanup dns; tag eni-leak netmend-cleanup interface";
    let both = format!("{ZONE}; {LEAK}; {asks}");

    let rig = estate(&format!("{both}; tag vpc-home netmend-hold true"), "");
    for name in ["ZCI", "eni-leak"] {
        assert_stays(&rig, name, Reason::Held, "by the VPC's tag");
    }
    play(
        &rig,
        "untag ZCI netmend-cleanup; untag vpc-home netmend-hold; tag subnet-a netmend-hold true",
    );
    assert_stays(&rig, "eni-leak", Reason::Held, "by the subnet's tag");

    for selector in ["accounts = '111111111111'", "tags.env = 'prod'"] {
        let rig = estate(&both, &rule(selector));
        assert!(assert_stays(&rig, "ZCI", Reason::Unused, selector).is_report_only());
        assert!(assert_stays(&rig, "eni-leak", Reason::Unused, selector).is_report_only());
    }
}

#[test]
fn the_owners_tags_ask_for_a_participants_zone_and_interface() {
    let rig = estate(&format!("{ZONE}; {LEAK}; tag vpc-home netmend-cleanup dns interface"), "");
    assert!(!sweep(&rig).0.has_failures());
    assert!(!exists(&rig, "ZCI") && !exists(&rig, "eni-leak"));
}

#[test]
fn without_the_owner_a_participant_cleans_up_its_interface_and_nothing_else() {
    let rig = estate(&format!("{ZONE}; {LEAK}; foreign 111111111111"), "");
    play(&rig, "tag ZCI netmend-cleanup orphan-dns; tag eni-leak netmend-cleanup interface");
    assert!(!sweep(&rig).0.has_failures());
    assert!(!exists(&rig, "eni-leak"));
    assert_stays(&rig, "ZCI", Reason::CrossScope, "its VPC's holds cannot be seen");
}

#[test]
fn a_participants_scaling_group_keeps_its_zone() {
    let rig =
        estate(&format!("{ZONE}; record ZCI api A; tag ZCI netmend-cleanup dns teardown"), "");
    play(&rig, r#"aws = { account = "222222222222", asg.pool = { subnets = ["subnet-a"] } }"#);
    assert!(assert_stays(&rig, "ZCI", Reason::InUse, "asleep").message.contains("asg-pool"));
    play(&rig, "delete asg-pool");
    let _ = sweep(&rig);
    assert!(!exists(&rig, "ZCI"));
}
