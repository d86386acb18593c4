//! A cluster that wakes while netmend is at work on its network.

use std::time::Duration;

use netmend_core::model::Kind;
use netmend_core::report::{NoticeKind, Reason, Report};
use netmend_core::step::Step;
use netmend_embedded::{Picture, Rig};
use netmend_engine::{Undo, UndoError};
use netmend_simulation::finish;

use crate::case::{
    AFTER, BEFORE, ENFORCED, GRACE, NOW, assert_stays, exists, intruded, play, sweep, sweep_with,
};

const VPC: &str = r#"
    [aws]
    vpc.home = { range = "10.0.0.0/16", owner = "capa dead", tags.netmend-cleanup = "nat address teardown" }
    subnet.public = { range = "10.0.0.0/24", owner = "capa dead" }
    subnet.a = { range = "10.0.1.0/24", table = "rtb-a", owner = "capa dead" }
    subnet.b = { range = "10.0.2.0/24", table = "rtb-b", owner = "capa dead" }
    rtb.a = { routes = ["0.0.0.0/0 via nat-a"], owner = "capa dead" }
    rtb.b = { routes = ["0.0.0.0/0 via nat-b"], owner = "capa dead" }
    rtb.guest = {}
    eipalloc.a = { owner = "capa dead" }
    nat.a = { subnet = "subnet-public", address = "eipalloc-a", owner = "capa dead", tags.Name = "a" }
    nat.b = { subnet = "subnet-public", owner = "capa dead", tags.Name = "b" }
"#;

const NODE: &str = r#"aws.i.node = { subnet = "subnet-a", owner = "capa dead" }"#;

const VNET: &str = r#"
    [azure]
    home = "k8s"
    group.k8s = {}
    vnet.home = { range = "10.1.0.0/16", owner = "capz dead" }
    subnet.a = { range = "10.1.1.0/24", nat = "gw", table = "routes" }
    nat.gw = { owner = "capz dead" }
    table.routes = { owner = "capz dead" }
    zone."dead.capz.io" = { owner = "capz dead", records = ["apiserver A"], links = ["home"] }
"#;

const ZONE: &str = "dead.capz.io";
const MACHINE: &str =
    r#"azure.machine.node = { group = "k8s", subnet = "a", owner = "capz dead" }"#;

fn deletes_a_gateway(step: &Step) -> bool {
    matches!(step, Step::Delete { kind: Kind::Nat, .. })
}

fn unlinks(step: &Step) -> bool {
    matches!(step, Step::Delete { kind: Kind::Link, .. })
}

/// The network, once a wait has ended.
fn due(network: &str, moves: &str) -> Rig {
    let rig = Rig::sketch(network, ENFORCED).unwrap();
    play(&rig, moves);
    assert_eq!(sweep(&rig).1, []);
    rig.world.advance(GRACE);
    rig
}

fn interrupted(report: &Report) -> Vec<&str> {
    let found = report.findings.iter().filter(|it| it.reason == Reason::Interrupted);
    found.map(|it| it.resource.name()).collect()
}

fn alerts(rig: &Rig) -> usize {
    rig.take_notices().iter().filter(|it| it.kind == NoticeKind::Breaker).count()
}

#[test]
fn nodes_that_start_between_two_gateways_interrupt_the_second_and_keep_the_first_ones_address() {
    let rig = due(VPC, "");
    let report = sweep_with(&intruded(&rig, (AFTER, deletes_a_gateway), NODE));
    assert_eq!((interrupted(&report), alerts(&rig)), (vec!["nat-b"], 1));
    assert!(!exists(&rig, "nat-a"));
    let message = assert_stays(&rig, "nat-b", Reason::Interrupted, "woken").message;
    assert!(message.contains("i-node") && message.contains("`netmend undo nat-a`"), "{message}");

    // Falling asleep again is no reason to carry on.
    play(&rig, "delete i-node");
    for _ in 0..20 {
        rig.world.advance(GRACE);
        assert_stays(&rig, "nat-b", Reason::Interrupted, "asleep again");
    }
    assert_stays(&rig, "eipalloc-a", Reason::Interrupted, "asleep again");
    for name in ["nat-b", "eipalloc-a"] {
        finish(rig.resume(name)).unwrap();
        assert_stays(&rig, name, Reason::GracePeriod, "resumed");
    }
    play(&rig, NODE);
    assert_stays(&rig, "nat-b", Reason::InUse, "that teardown is over");
}

#[test]
fn it_is_noticed_long_afterwards_and_after_the_wait_has_ended_for_another_reason() {
    for obstacle in ["tag nat-b netmend-hold true", "route rtb-guest 10.9.0.0/16 via nat-b"] {
        let rig = due(VPC, "");
        let _ = sweep_with(&intruded(&rig, (AFTER, deletes_a_gateway), obstacle));
        rig.world.advance(GRACE);
        assert_eq!(interrupted(&sweep(&rig).0), [""; 0], "{obstacle}");
        play(&rig, NODE);
        assert_stays(&rig, "nat-b", Reason::Interrupted, obstacle);
    }
}

#[test]
fn a_deletion_that_was_refused_interrupts_nothing_else() {
    let rig = due(VPC, "tag nat-b netmend-hold true; deny nat-a by a lock");
    let _ = sweep(&rig);
    play(&rig, NODE);
    assert_eq!(interrupted(&sweep(&rig).0), ["nat-a"]);
}

#[test]
fn a_namesake_in_another_vpc_does_not_keep_an_address() {
    let rig = due(VPC, "");
    let _ = sweep(&rig);
    play(
        &rig,
        r#"aws.vpc.next = { range = "10.1.0.0/16" }; aws.i.next = { vpc = "vpc-next", owner = "capa dead" }"#,
    );
    for wait in [Duration::from_hours(1), 5 * GRACE] {
        rig.world.advance(wait);
        let _ = sweep(&rig);
    }
    assert!(!exists(&rig, "eipalloc-a") && alerts(&rig) == 0);
}

#[test]
fn a_gateway_is_not_unused_because_teardown_has_deleted_its_table() {
    let rig = due(
        VPC,
        "tag vpc-home netmend-cleanup nat; tag rtb-b netmend-cleanup route-table teardown",
    );
    let _ = sweep(&rig);
    assert!(!exists(&rig, "rtb-b"));
    play(&rig, r#"aws.eni.pod = { subnet = "subnet-b" }"#);
    for _ in 0..2 {
        assert_stays(&rig, "nat-b", Reason::Interrupted, "woken");
        rig.world.advance(GRACE);
    }
}

#[test]
fn on_azure_a_machine_that_starts_after_the_gateway_has_gone_interrupts_the_table() {
    let rig = due(VNET, "tag k8s netmend-cleanup nat route-table teardown");
    let report = sweep_with(&intruded(&rig, (AFTER, deletes_a_gateway), MACHINE));
    assert_eq!((interrupted(&report), alerts(&rig)), (vec!["routes"], 1));
}

#[test]
fn a_zone_is_not_unused_because_netmend_has_unlinked_it() {
    for (keywords, limits) in
        [("dns", ""), ("dns teardown", ""), ("dns teardown", NOW), ("linked-dns", "")]
    {
        let context = &format!("{keywords} {limits}");
        let mut rig = due(VNET, &format!("tag k8s netmend-cleanup {keywords}"));
        rig.policy = rig.world.policy(&format!("{ENFORCED}\n{limits}")).unwrap();
        let whole = Picture::of(&rig.world.estate());
        let report = sweep_with(&intruded(&rig, (AFTER, unlinks), MACHINE));
        assert_eq!((interrupted(&report), alerts(&rig)), (vec![ZONE], 1), "{context}");
        let audit = finish(rig.snapshot()).audit(&rig.policy);
        assert!(audit.entries.iter().all(|it| it.finding.monthly_usd.is_none()), "{audit:#?}");

        play(&rig, "delete node");
        rig.world.advance(GRACE);
        assert_stays(&rig, ZONE, Reason::Interrupted, context);
        let (engine, id) = (rig.engine(), rig.world.id(ZONE).unwrap());
        let Undo::Revert { changes, .. } = finish(engine.plan_undo(&id)).unwrap() else {
            panic!("{context}")
        };
        assert!(finish(engine.undo(&id, &changes)).unwrap().left.is_empty(), "{context}");
        assert_eq!(Picture::of(&rig.world.estate()).0, whole.0, "{context}");
        assert_stays(&rig, ZONE, Reason::Held, context);
    }
}

#[test]
fn what_came_and_went_after_the_first_gateway_interrupts_the_second() {
    let node = format!("{NODE}; delete i-node");
    for (moves, later) in [("carry nat-b", 0), ("carry nat-b", 30), (&node, 30)] {
        let rig = due(VPC, "");
        let _ =
            sweep_with(&intruded(&rig, (AFTER, deletes_a_gateway), "tag nat-b netmend-hold true"));
        rig.world.advance(Duration::from_hours(1));
        play(&rig, moves);
        rig.world.advance(Duration::from_mins(later));
        assert_stays(&rig, "nat-b", Reason::Interrupted, &format!("{moves}, {later} minutes ago"));
    }
}

#[test]
fn what_is_only_set_up_to_run_keeps_what_a_teardown_has_freed() {
    let frees_a_gateway =
        "tag vpc-home netmend-cleanup nat; tag rtb-b netmend-cleanup route-table teardown";
    for (tags, freed) in [("", "eipalloc-a"), (frees_a_gateway, "nat-b")] {
        for kind in ["eks.dead", "function.report", "task.web"] {
            let rig = due(VPC, tags);
            let _ = sweep(&rig);
            play(&rig, &format!("aws.{kind} = {{ subnets = ['subnet-b'] }}"));
            for _ in 0..6 {
                rig.world.advance(GRACE);
                assert_stays(&rig, freed, Reason::Interrupted, kind);
            }
        }
    }
}

#[test]
fn a_node_that_starts_as_the_last_gateway_goes_is_reported_until_a_person_accepts_that() {
    let rig = due(VPC, "unroute rtb-b 0.0.0.0/0; delete nat-b");
    let _ = sweep_with(&intruded(&rig, (BEFORE, deletes_a_gateway), NODE));
    rig.world.advance(GRACE);
    let message = assert_stays(&rig, "subnet-a", Reason::NoEgress, "woken").message;
    assert!(message.contains("tore down nat-a"), "{message}");
    assert!(rig.take_notices().iter().any(|it| it.kind == NoticeKind::Broken));
    finish(rig.resume("vpc-home")).unwrap();
    assert!(sweep(&rig).0.findings.iter().all(|it| it.reason != Reason::NoEgress));
}

#[test]
fn a_gateway_keeps_its_own_wait_when_a_teardown_takes_its_table() {
    let rig = due(VPC, "tag vpc-home netmend-cleanup route-table teardown");
    play(&rig, "tag vpc-home netmend-cleanup nat route-table teardown");
    for _ in 0..7 {
        let _ = sweep(&rig);
        assert!(exists(&rig, "nat-a") && !exists(&rig, "rtb-a"));
        rig.world.advance(GRACE / 7);
    }
    let _ = sweep(&rig);
    assert!(!exists(&rig, "nat-a"));
}

#[test]
fn on_azure_a_gateways_traffic_keeps_the_rest_once_it_is_detached_too() {
    let rig = due(VNET, "tag k8s netmend-cleanup nat route-table dns teardown");
    play(&rig, "carry gw; detach-nat a");
    assert_eq!(sweep(&rig).1, []);
}

#[test]
fn undo_does_not_put_a_subnet_back_on_a_table_that_has_lost_its_way_out() {
    let rig = due(VPC, "tag vpc-home netmend-cleanup nat route-table teardown");
    let detaches =
        |step: &Step| matches!(step, Step::SetTable { subnet, .. } if subnet.name() == "subnet-a");
    let _ = sweep_with(&intruded(&rig, (AFTER, detaches), NODE));
    play(&rig, "route rtb-home-main 0.0.0.0/0 via igw-home");
    let undo = finish(rig.engine().plan_undo(&rig.world.id("rtb-a").unwrap())).unwrap();
    let Undo::Revert { changes, skipped } = undo else { panic!("{undo:?}") };
    assert!(changes.is_empty() && matches!(skipped[0].why, UndoError::Harms(_)), "{skipped:?}");
}
