//! Route 53 zones whose VPC netmend cannot find.

use netmend_core::report::Reason;
use netmend_core::views::clusters::Liveness;
use netmend_embedded::{Call, Rig};
use netmend_simulation::finish;

use crate::case::{ENFORCED, GRACE, NOW, assert_stays, exists, play, sweep};

/// A cluster runs in `vpc-far`, which is another account's. One of its zones is empty.
fn estate(settings: &str) -> Rig {
    let rig = Rig::sketch(
        r#"aws.vpc.home = { range = "10.0.0.0/16", owner = "openshift ci" }"#,
        settings,
    )
    .unwrap();
    for line in [
        r#"aws = { account = "222222222222", vpc.far = { range = "10.1.0.0/16", owner = "openshift ci" } }"#,
        r#"aws.i.node = { vpc = "vpc-far", owner = "openshift ci" }"#,
        r#"aws.zone.ZFULL = { name = "a.example.com", vpc = "vpc-far", owner = "openshift ci", records = ["api A"] }"#,
        r#"aws.zone.ZBOTH = { name = "b.example.com", vpc = "vpc-home vpc-far", owner = "openshift ci", records = ["api A"] }"#,
        r#"aws.zone.ZEMPTY = { name = "c.example.com", vpc = "vpc-far", owner = "openshift ci" }"#,
    ] {
        play(&rig, line);
    }
    rig
}

const ZONES: [&str; 3] = ["ZFULL", "ZBOTH", "ZEMPTY"];

fn ask(rig: &Rig, keywords: &str) {
    ZONES.iter().for_each(|zone| play(rig, &format!("tag {zone} netmend-cleanup {keywords}")));
}

#[track_caller]
fn assert_all_cross_scope(rig: &Rig, context: &str) {
    for zone in ZONES {
        let finding = assert_stays(rig, zone, Reason::CrossScope, context);
        assert_eq!(finding.monthly_usd, None, "{context}");
    }
}

#[test]
fn a_vpc_that_was_never_seen_is_not_taken_for_deleted() {
    let rig = estate(ENFORCED);
    play(&rig, "foreign 222222222222");
    ask(&rig, "dns teardown");
    for _ in 0..2 {
        assert_all_cross_scope(&rig, "in an account outside the policy");
        rig.world.advance(GRACE);
    }
    assert!(!sweep(&rig).0.has_failures());
    assert_eq!(rig.take_notices(), []);

    play(&rig, "heal; delete i-node; delete vpc-far");
    assert_all_cross_scope(&rig, "deleted unseen");
}

#[test]
fn the_audit_neither_calls_its_cluster_gone_nor_prices_it() {
    let rig = estate("");
    play(&rig, "foreign 222222222222; untag vpc-home kubernetes.io/cluster/ci; delete vpc-home");
    let audit = finish(rig.snapshot()).audit(&rig.policy);
    assert!(audit.entries.is_empty() && !audit.clusters.is_empty(), "{audit:#?}");
    for cluster in &audit.clusters {
        assert_eq!((cluster.state, cluster.monthly_usd), (Liveness::Unknown, 0.0));
        assert!(cluster.message.contains("orphan-dns"), "{}", cluster.message);
    }
}

#[test]
fn a_vpc_is_deleted_once_it_is_no_longer_where_the_ledger_saw_it() {
    let mut rig = estate("");
    ask(&rig, "dns teardown");
    assert_stays(&rig, "ZFULL", Reason::InUse, "alive");

    play(&rig, "foreign 222222222222");
    rig.policy = rig.world.policy(&format!("{ENFORCED}\n{NOW}")).unwrap();
    assert_all_cross_scope(&rig, "its account has left the policy");

    play(&rig, "heal; delete i-node; delete vpc-far");
    play(&rig, r#"aws = { account = "222222222222", vpc.next = { range = "10.1.0.0/16" } }"#);
    play(&rig, r#"aws = { account = "333333333333", vpc.third = { range = "10.3.0.0/16" } }"#);
    let (_, far) = (sweep(&rig), rig.world.id("vpc-far").unwrap());
    let asks_a_third = |call: &Call| {
        matches!(call, Call::Read { query, .. }
            if &*query.scope.account.id == "333333333333" && query.to_string().contains(far.name()))
    };
    assert!(!rig.world.calls().iter().any(asks_a_third));
    assert!(!ZONES.iter().any(|zone| exists(&rig, zone)));
}

#[test]
fn orphan_dns_counts_only_on_the_zone_or_in_its_entry() {
    let settings = format!("{ENFORCED}\n{NOW}");
    let mut rig = estate(&settings);
    play(&rig, "delete i-node; delete vpc-far; tag vpc-home netmend-cleanup orphan-dns teardown");
    ask(&rig, "dns teardown");
    assert_all_cross_scope(&rig, "on another of its VPCs");

    play(&rig, "tag ZFULL netmend-cleanup orphan-dns");
    assert_stays(&rig, "ZFULL", Reason::InUse, "its records need a teardown");

    play(&rig, "tag ZFULL netmend-cleanup orphan-dns teardown");
    let entry = "[[tags]]\nresource = 'ZEMPTY'\nvalues.netmend-cleanup = 'orphan-dns'";
    rig.policy = rig.world.policy(&format!("{settings}\n{entry}")).unwrap();
    let _ = sweep(&rig);
    assert_eq!(ZONES.map(|zone| exists(&rig, zone)), [false, true, false]);
}

#[test]
fn orphan_dns_does_not_outweigh_a_vpc_that_can_be_found() {
    let rig = estate(&format!("{ENFORCED}\n{NOW}"));
    play(&rig, "tag ZFULL netmend-cleanup orphan-dns teardown");
    assert_stays(&rig, "ZFULL", Reason::InUse, "alive");
}
