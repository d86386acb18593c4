//! A whole network at once: what a plan promises, and what a run then does.

use std::time::Duration;

use netmend_core::report::{Finding, Reason};
use netmend_core::snapshot::Snapshot;
use netmend_embedded::Rig;
use netmend_engine::Options;
use netmend_engine::clock::Clock;
use netmend_simulation::finish;

use crate::case::{ENFORCED, GRACE, NOW, play, sweep};
use crate::{aws, azure};

fn estate(keywords: &str, settings: &str) -> Rig {
    let rig =
        Rig::sketch(&[aws::NETWORK, azure::NETWORK].concat(), &format!("{ENFORCED}\n{settings}"))
            .unwrap();
    play(
        &rig,
        &format!("tag vpc-home netmend-cleanup {keywords}; tag k8s netmend-cleanup {keywords}"),
    );
    rig
}

/// The gateways, zones and addresses that are left.
fn left(rig: &Rig) -> [usize; 3] {
    rig.world.advance(Duration::from_mins(5));
    let estate = rig.world.estate();
    [estate.nats.len(), estate.zones.len(), estate.addresses.len()]
}

fn promised(rig: &Rig) -> Vec<Finding> {
    let mut findings = finish(rig.backfill(&Options::plan())).findings;
    findings.retain(|it| it.deletes() || !it.upcoming.is_empty());
    findings
}

#[test]
fn addresses_stay_unless_they_are_named() {
    let rig = estate("nat route-table dns teardown", NOW);
    let _ = sweep(&rig);
    let _ = sweep(&rig);
    assert_eq!(left(&rig), [0, 0, 2]);
}

#[test]
fn the_first_plan_shows_every_deletion_that_is_coming() {
    let rig = estate("nat route-table dns address teardown", "");
    let promised = promised(&rig);
    assert_eq!(promised.len(), 8, "{promised:#?}");
    assert!(promised.iter().all(|it| it.reason == Reason::GracePeriod));

    for (wait, expected) in [
        (Duration::ZERO, [2, 2, 2]),
        (GRACE, [0, 0, 2]),
        (GRACE, [0, 0, 2]),
        (5 * GRACE, [0, 0, 0]),
    ] {
        rig.world.advance(wait);
        let _ = sweep(&rig);
        assert_eq!(left(&rig), expected);
    }
}

#[test]
fn an_address_is_not_promised_while_its_gateway_is_held() {
    let rig = estate("nat address teardown", "");
    play(&rig, "tag rtb-private netmend-hold true; tag home netmend-hold true");
    assert_eq!(promised(&rig), []);
}

#[test]
fn with_no_waits_one_run_clears_everything() {
    let rig = estate("nat route-table dns address teardown", NOW);
    let options = Options { patience: Duration::from_mins(3), ..Options::apply() };
    assert!(!finish(rig.backfill(&options)).has_failures());
    assert_eq!(left(&rig), [0, 0, 0]);
}

#[test]
fn an_event_is_enough_to_start_the_wait_and_to_end_it() {
    let rig = estate("nat teardown", "");
    for expected in [2, 0] {
        assert!(
            !finish(rig.deliver(&rig.world.take_events(), &Options::apply()))
                .unwrap()
                .has_failures()
        );
        assert_eq!(left(&rig)[0], expected);
        rig.world.advance(GRACE);
        play(&rig, "route rtb-guest 10.9.0.0/16 via igw-home; tag k8s team search");
    }
}

#[test]
fn a_zone_goes_once_its_network_has_been_deleted() {
    let rig = estate("", NOW);
    play(&rig, "tag ZHOME netmend-cleanup orphan-dns teardown; delete vpc-home");
    play(&rig, "tag k8s netmend-cleanup dns teardown; delete a; delete b; delete home");
    let _ = sweep(&rig);
    assert_eq!(left(&rig), [2, 0, 2]);
}

#[test]
fn a_large_zone_goes_in_several_calls_even_among_many_zones() {
    let rig = estate("dns teardown", NOW);
    for n in 0..60 {
        // Route 53 lists by name, so all these markers come before the records that they mark.
        play(&rig, &format!("record ZHOME cname-web{n} TXT of dead"));
        play(
            &rig,
            &format!("aws.zone.ZOTHER{n} = {{ name = 'n{n}.example.com', vpc = 'vpc-corp' }}"),
        );
    }
    (0..60).for_each(|n| play(&rig, &format!("record ZHOME web{n} CNAME")));
    let _ = sweep(&rig);
    assert_eq!(left(&rig), [2, 60, 2]);
}

#[test]
fn a_role_that_cannot_see_security_groups_fails_only_where_teardown_is_enforced() {
    for (enforce, fails) in [("enforce = ['cleanup']", false), (ENFORCED, true)] {
        let mut rig = estate("nat teardown", "");
        rig.policy = rig.world.policy(enforce).unwrap();
        play(&rig, "deny-list security-group");
        let (report, _) = sweep(&rig);
        assert_eq!(report.has_failures(), fails);
        assert!(report.findings.iter().any(|it| it.message.contains("security group list")));
    }
}

#[test]
fn what_comes_after_a_gateway_that_cannot_be_deleted_does_not_keep_the_run_waiting() {
    let rig = estate("nat route-table address teardown", NOW);
    play(&rig, "aws.rtb.public = { vpc = 'vpc-home', owner = 'kubernetes dead' }");
    play(&rig, "attach subnet-public rtb-public; deny nat-gw by a lock");
    let options = Options { patience: Duration::from_hours(1), ..Options::apply() };
    let start = rig.world.now();
    let report = finish(rig.backfill(&options));
    assert!(report.has_failures() && rig.world.estate().find("rtb-public").is_ok());
    assert!(rig.world.now() < start + Duration::from_mins(1), "{report:#?}");
}

/// The number that an over-limit run prints, and how many deletions a run with that cap then makes.
fn with_the_printed_cap(build: impl Fn(&str) -> Rig, waits: &str) -> (usize, usize) {
    let capped = |cap: usize| build(&format!("limits = {{ {waits}, max_deletes = {cap} }}"));
    let findings = sweep(&capped(1)).0.findings;
    let over = findings.iter().find(|it| it.reason == Reason::OverLimit).unwrap();
    let (_, rest) = over.message.split_once("--max-deletes ").unwrap();
    let printed = rest.split('`').next().unwrap().parse().unwrap();

    let options = Options { patience: Duration::from_mins(3), ..Options::apply() };
    let findings = finish(capped(printed).backfill(&options)).findings;
    assert!(findings.iter().all(|it| it.reason != Reason::OverLimit), "{findings:#?}");
    (printed, findings.iter().filter(|it| it.deletes()).count())
}

#[test]
fn the_printed_cap_is_enough_for_a_teardown_and_no_more() {
    let waits = "grace = '0s', teardown_grace = '0s', address_grace = ";
    for (keywords, address_grace, expected) in [
        ("nat route-table dns address teardown", "'0s'", 4),
        ("nat route-table dns address teardown", "'1h'", 3),
        ("nat route-table dns teardown", "'0s'", 3),
    ] {
        let build = |limits: &str| {
            let rig = Rig::sketch(aws::NETWORK, &format!("{ENFORCED}\n{limits}")).unwrap();
            play(&rig, &format!("tag vpc-home netmend-cleanup {keywords}"));
            rig
        };
        let found = with_the_printed_cap(build, &format!("{waits}{address_grace}"));
        assert_eq!(found, (expected, expected), "{keywords} {address_grace}");
    }
}

#[test]
fn the_printed_cap_is_enough_for_what_ordinary_cleanup_frees() {
    let sketch = r#"
        [azure]
        group.net.tags.netmend-cleanup = "nat address"
        address.ip-a = { owner = "capz old" }
        address.ip-b = { owner = "capz old" }
        address.nobodys = {}
        nat.a = { owner = "capz old", address = "ip-a" }
        nat.b = { owner = "capz old", address = "ip-b" }
        nat.c = { owner = "capz old", address = "nobodys" }
    "#;
    let build = |limits: &str| Rig::sketch(sketch, &format!("{ENFORCED}\n{limits}")).unwrap();
    assert_eq!(with_the_printed_cap(build, "grace = '0s', address_grace = '0s'"), (5, 5));
}

#[test]
fn a_weighted_record_is_offered_for_deletion_only_with_its_policy() {
    let rig = estate("dns teardown", NOW);
    play(&rig, "record ZHOME www A weighted");
    let mut snapshot = finish(rig.snapshot());
    let advice = |snapshot: &Snapshot| {
        let findings = snapshot.plan(&snapshot.policy).findings;
        findings.into_iter().find(|it| it.message.contains("Record A www")).unwrap().message
    };
    assert!(advice(&snapshot).contains(r#""SetIdentifier":"one""#), "{}", advice(&snapshot));

    // Older snapshots have only the mark that there is a policy.
    let zones = snapshot.inventory.scopes.values_mut().flat_map(|it| &mut it.zone_contents);
    zones.flat_map(|it| &mut it.records).for_each(|it| it.data = Default::default());
    assert!(!advice(&snapshot).contains("change-resource-record-sets"));
}
