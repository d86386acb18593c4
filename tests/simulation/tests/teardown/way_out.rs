//! An AWS gateway that no route leads to, though something needs it.

use std::time::Duration;

use netmend_core::model::Kind;
use netmend_core::report::{NoticeKind, Reason};
use netmend_core::step::Step;
use netmend_embedded::Rig;

use crate::case::{
    BEFORE, ENFORCED, GRACE, NOW, assert_stays, exists, intruded, play, sweep, sweep_with,
};

const NETWORK: &str = r#"
    [aws]
    vpc.home = { range = "10.0.0.0/16", routes = ["0.0.0.0/0 via igw-home"], tags.netmend-cleanup = "nat" }
    subnet.public = { range = "10.0.0.0/24" }
    subnet.pods = { range = "10.0.1.0/24", table = "rtb-private" }
    subnet.plane = { range = "10.0.2.0/24", table = "rtb-private" }
    rtb.private = {}
    nat.gw = { subnet = "subnet-public", owner = "eksctl shop" }
"#;

const PLANE: &str = r#"aws.eni.plane = { subnet = "subnet-plane", managed = true, description = "Amazon EKS shop" }"#;
const POD: &str = r#"aws.eni.pod = { subnet = "subnet-pods", managed = true }"#;
const NODE: &str = r#"aws.i.node = { subnet = "subnet-public", owner = "eks shop" }"#;

fn estate(moves: &[&str]) -> Rig {
    let rig = Rig::sketch(NETWORK, &format!("{ENFORCED}\n{NOW}")).unwrap();
    play(&rig, &moves.join("; "));
    rig
}

#[test]
fn a_fargate_cluster_that_has_lost_its_routes_keeps_its_gateway() {
    let its_subnet = "tag subnet-pods kubernetes.io/cluster/shop shared";
    for (moves, cut_off) in [
        (&[PLANE, POD][..], "subnet-pods"),
        (&[PLANE], "subnet-plane"),
        (&[PLANE, POD, NODE, its_subnet], "subnet-pods"),
    ] {
        let rig = estate(moves);
        assert_stays(&rig, cut_off, Reason::NoEgress, &moves.join("; "));
        assert_stays(&rig, "nat-gw", Reason::InUse, &moves.join("; "));
        let broken = rig.take_notices().into_iter().filter(|it| it.kind == NoticeKind::Broken);
        assert_eq!(broken.count(), 1);
    }
}

#[test]
fn a_control_plane_a_database_or_a_balancer_in_a_closed_subnet_needs_no_gateway() {
    let balancer = r#"aws.eni.lb = { subnet = "subnet-pods", managed = true, description = "ELB a1", owner = "eks shop" }"#;
    for moves in [&[PLANE, NODE][..], &[PLANE, NODE, POD], &[POD], &[balancer]] {
        let rig = estate(moves);
        assert!(sweep(&rig).0.findings.iter().all(|it| it.reason != Reason::NoEgress));
        assert!(!exists(&rig, "nat-gw"), "{moves:?}");
    }
}

#[test]
fn a_route_that_slips_in_before_the_deletion_is_reported_until_it_is_mended() {
    let rig = estate(&[]);
    let deletes = |step: &Step| matches!(step, Step::Delete { kind: Kind::Nat, .. });
    let report =
        sweep_with(&intruded(&rig, (BEFORE, deletes), "route rtb-private 0.0.0.0/0 via nat-gw"));
    assert!(report.findings.iter().any(|it| it.reason == Reason::Blackhole), "{report:#?}");
    let broken = || rig.take_notices().into_iter().filter(|it| it.kind == NoticeKind::Broken);
    assert_eq!(
        broken().map(|it| it.finding.resource.to_string()).collect::<Vec<_>>(),
        ["rtb-private"]
    );

    for wait in [Duration::from_hours(1), GRACE] {
        rig.world.advance(wait);
        assert_stays(&rig, "rtb-private", Reason::Blackhole, "later");
    }
    assert_eq!(broken().count(), 0);
    play(&rig, "unroute rtb-private 0.0.0.0/0");
    assert_eq!(sweep(&rig).0.findings, []);
}
