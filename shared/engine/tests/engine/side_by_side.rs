//! Many networks and many functions at once, in simulated time.

use std::time::Duration;

use futures::future::{join, join_all};
use netmend_core::report::{Reason, Status};
use netmend_core::step::Step;
use netmend_engine::Options;
use netmend_engine::clock::Clock;
use netmend_engine::cloud::CloudError;
use netmend_engine::notice::NoticeKind;

use crate::lab::{Lab, SECOND, Twist, policy};
use crate::{SPOKE, spokes, vpcs};

fn roomy() -> String {
    policy("settle = '0s', max_changes = 1000")
}

fn within(lab: &Lab, time: Duration) -> Options {
    Options { deadline: Some(lab.now() + time), ..Options::apply() }
}

#[test]
fn slow_operations_overlap_and_all_finish() {
    let lab = Lab::new(&spokes(100), &roomy());
    lab.state().write_takes = 10 * SECOND;
    let start = lab.now();
    let run = lab.apply();
    assert_eq!((run.metrics.changes, run.left, run.unfinished), (100, 0, vec![]));
    assert_eq!(lab.since(start), 10 * SECOND);
}

#[test]
fn a_repair_goes_first_and_what_misses_the_deadline_is_handed_back() {
    let lab = Lab::new(&spokes(30), &roomy());
    let seen = lab.play(lab.sweeping(&Options { max_changes: Some(0), ..Options::apply() }));
    assert_eq!(seen.metrics.changes, 0);
    lab.site.other("detach nodes9");
    lab.state().spacing = SECOND;
    let start = lab.now();
    let run = lab.play(lab.sweeping(&within(&lab, 5 * SECOND)));

    let repaired = lab
        .state()
        .writes
        .iter()
        .find(|(_, step)| step.target() == lab.site.id("nodes9"))
        .unwrap()
        .0;
    assert_eq!((repaired, lab.since(start).as_secs()), (start + SECOND, 5));
    assert_eq!((run.metrics.changes + run.left, &run.unfinished[..]), (31, &[0][..]));
    assert!(
        run.left > 20 && run.report.findings.iter().all(|it| it.status != Some(Status::Planned))
    );
    assert_eq!(lab.apply().metrics.changes, run.left);
}

#[test]
fn a_network_that_stays_busy_holds_up_no_other() {
    let lab = Lab::new(&spokes(3), &roomy());
    lab.site.other("state spoke0 updating");
    let start = lab.now();
    let run = lab.apply();
    assert_eq!(lab.state().writes.iter().map(|(at, _)| *at).collect::<Vec<_>>(), [start, start]);
    assert!(lab.since(start) > 30 * SECOND && run.unfinished == [0] && run.left == 0);
}

#[test]
fn a_later_network_is_read_again_before_its_write() {
    for (change, reason) in [
        ("route rtb-v9-main 172.16.0.0/12 via tgw-corp", Reason::RouteImpact),
        ("tag vpc-v9 netmend-hold true", Reason::Held),
    ] {
        let lab = Lab::new(&vpcs(10), &roomy());
        lab.state().spacing = SECOND;
        lab.on_next_write(Twist::Then(change.into()));
        let run = lab.apply();
        let last = run.report.findings.iter().find(|it| it.resource == lab.site.id("subnet-a9"));
        assert_eq!((run.metrics.changes, last.unwrap().reason), (9, reason));
        assert_eq!(lab.site.table_of("subnet-a9"), None);
    }
}

/// A cluster whose table has this many pod routes, and three tables that mirror them.
fn mirrors(routes: usize) -> Lab {
    let routes: Vec<_> =
        (0..routes).map(|n| format!("100.{}.{}.0/24 via i-node", 96 + n / 256, n % 256)).collect();
    let sketch = format!(
        "[aws]\nvpc.k8s.range = '10.0.0.0/16'\ni.node.owner = 'kubernetes shop'\n\
         rtb.shop = {{ owner = 'kubernetes shop', routes = {routes:?} }}\n\
         subnet.nodes = {{ range = '10.0.1.0/24', table = 'rtb-shop' }}\n{}",
        ["a", "b", "c"].map(|name| format!("rtb.{name}.tags.netmend-mirror = 'shop'\n")).concat()
    );
    let lab = Lab::new(&sketch, &format!("{}\naws.route_quota = 500", roomy()));
    lab.site.other("quota 500");
    lab
}

fn copies(lab: &Lab) -> usize {
    let count = |(_, step): &(_, Step)| {
        if let Step::SetRoutes { changes, .. } = step { changes.len() } else { 0 }
    };
    lab.state().writes.iter().map(count).sum()
}

#[test]
fn the_deadline_applies_inside_a_step() {
    let lab = mirrors(350);
    lab.state().write_takes = 3 * SECOND;
    let start = lab.now();
    let run = lab.play(lab.sweeping(&within(&lab, 10 * SECOND)));
    assert_eq!((lab.since(start), copies(&lab), run.unfinished), (12 * SECOND, 40, vec![0]));
    let history = lab.play(lab.ledger().history(None, 10)).unwrap();
    assert!(
        matches!(&history[..], [only] if matches!(&only.step, Step::SetRoutes { changes, .. } if changes.len() == 40))
    );

    assert!(lab.apply().unfinished.is_empty());
    assert_eq!(copies(&lab), 3 * 350);
}

#[test]
fn a_hold_applies_inside_a_step() {
    let lab = mirrors(350);
    lab.state().write_takes = 3 * SECOND;
    let hold = async {
        lab.sleep(4 * SECOND).await;
        lab.engine().hold(None, None, "").await.unwrap();
    };
    let (run, ()) = lab.play(join(lab.sweeping(&Options::apply()), hold));
    assert_eq!(copies(&lab), 20);
    assert!(run.report.findings.iter().any(|it| it.reason == Reason::Held));
}

#[test]
fn a_prefix_that_comes_back_before_the_read_back_is_no_denial() {
    let sketch = SPOKE.replace("nodes = 2", r#"nodes = 2, routes = ["0.0.0.0/0 via 10.0.0.4"]"#);
    let lab = Lab::new(&sketch, &roomy());
    assert_eq!(lab.apply().metrics.changes, 1);
    let mirror = lab.site.table_of("gateway").unwrap();
    lab.site.other("scale shop 1");
    lab.on_next_write(Twist::Then(format!("route {mirror} 10.244.1.0/24 via 10.1.0.77")));
    assert!(!lab.apply().report.has_failures());

    lab.site.other(&format!("unroute {mirror} 10.244.1.0/24"));
    lab.site.other("scale shop 3");
    let run = lab.play(lab.engine().run(&lab.site.work(), &Options::apply()));
    assert_eq!((run.metrics.changes, run.metrics.failures), (1, 0));
}

#[test]
fn a_rival_that_is_faster_than_the_read_back_is_not_fought_for_ever() {
    let lab = Lab::new(&vpcs(1), &roomy());
    assert_eq!(lab.apply().metrics.changes, 1);
    lab.site.other("detach subnet-a0");
    lab.on_write(|_| Twist::Then("detach subnet-a0".into()));
    let reasons = [(); 3]
        .map(|()| lab.apply().report.findings.iter().any(|it| it.reason == Reason::Contested));
    assert_eq!((reasons[2], lab.state().writes.len()), (true, 1 + 3));
}

#[test]
fn nodes_that_join_under_five_functions_raise_no_alarm() {
    let lab = mirrors(1);
    assert_eq!(lab.apply().metrics.changes, 3);
    lab.state().call_takes = Duration::from_millis(60);
    lab.state().write_takes = Duration::from_millis(200);
    let function = async |number: u32| {
        for node in 0..12 {
            lab.sleep(Duration::from_millis(130) * number).await;
            lab.site
                .other(&format!("route rtb-shop 100.97.{}.0/24 via i-node", number * 12 + node));
            let _ = lab.engine().run(&lab.site.work(), &Options::apply()).await;
        }
    };
    lab.play(join_all((0..5).map(function)));
    let trouble: Vec<_> =
        lab.state().notices.iter().filter(|it| it.kind != NoticeKind::Change).cloned().collect();
    assert_eq!((trouble, copies(&lab)), (vec![], 3 * 61));
}

#[test]
fn twenty_processes_share_one_distant_ledger() {
    let lab = Lab::new(&vpcs(20), &roomy());
    lab.state().call_takes = Duration::from_millis(60);
    let events = (0..20).map(|n| {
        lab.site.other(&format!("tag subnet-a{n} netmend-hold false"));
        lab.site.work()
    });
    let runs = lab
        .play(join_all(events.map(async |work| lab.engine().run(&work, &Options::apply()).await)));
    assert!(runs.iter().all(|run| (run.metrics.changes, run.metrics.failures) == (1, 0)));
}

#[test]
fn a_table_that_is_unknown_for_seconds_is_waited_for() {
    let lab = Lab::new(&vpcs(1), &roomy());
    let (world, known) = (lab.site.world.clone(), lab.now() + 3 * SECOND);
    let unknown = || Twist::Refuse(CloudError::Changed("InvalidRouteTableID.NotFound".into()));
    lab.on_write(move |_| if world.now() < known { unknown() } else { Twist::None });
    let run = lab.apply();
    assert_eq!((run.metrics.changes, run.metrics.failures), (1, 0));
}

#[test]
fn a_slow_publisher_delays_no_write() {
    let lab = Lab::new(&spokes(10), &roomy());
    lab.state().spacing = SECOND;
    lab.state().notices_take = 60 * SECOND;
    let start = lab.now();
    assert_eq!(lab.apply().metrics.changes, 10);
    let state = lab.state();
    assert_eq!((state.writes[9].0, state.notices.len()), (start + 10 * SECOND, 10));
}
