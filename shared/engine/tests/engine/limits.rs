//! The caps and the `stuck` breaker, with networks side by side.

use std::time::Duration;

use futures::future::join_all;
use netmend_core::report::Reason;
use netmend_engine::clock::Clock;
use netmend_engine::cloud::CloudError;
use netmend_engine::{Options, Run};

use crate::lab::{HOUR, Lab, SECOND, Twist, policy};
use crate::{SPOKE, repeated, spokes, vpcs};

fn count(run: &Run, reason: Reason) -> usize {
    run.report.findings.iter().filter(|it| it.reason == reason).count()
}

#[test]
fn drain_gets_past_an_oldest_that_cannot_go() {
    let mut kept = Vec::new();
    for fault in ["busy old0", "deny old0 locked"] {
        let nats =
            repeated(4, "nat.old# = { owner = 'capz old#', tags.netmend-cleanup = 'nat' }\n");
        let lab = Lab::new(
            &format!("[azure]\n{nats}"),
            &policy("grace = '0s', max_deletes = 1, over_limit = 'drain'"),
        );
        lab.site.other(fault);
        for _ in 0..12 {
            let _ = lab.apply();
            lab.site.world.advance(HOUR + 60 * SECOND);
        }
        kept.push(lab.state().writes.len());
    }
    assert_eq!(kept, [3, 3]);
}

#[test]
fn stop_is_not_passed_by_an_event_that_names_no_subnet() {
    let sketch = vpcs(30)
        + "\nvpc.x.range = '10.9.0.0/16'\nrtb.x = { vpc = 'vpc-x' }\nsubnet.x = { vpc = 'vpc-x', range = '10.9.0.0/24', table = 'rtb-x' }\n";
    let lab = Lab::new(&sketch, &policy("max_changes = 10"));
    let run = lab.apply();
    assert_eq!((run.metrics.changes, count(&run, Reason::OverLimit)), (0, 30));
    lab.site.work();
    lab.site.other("detach subnet-x");
    let run = lab.events();
    assert_eq!(run.metrics.changes, 0);
}

#[test]
fn stop_is_not_passed_by_vnets_that_were_updating() {
    let lab = Lab::new(&spokes(8), &policy("max_changes = 3"));
    for n in 0..8 {
        lab.site.other(&format!("state spoke{n} updating"));
        lab.site.other(&format!("after 5s state spoke{n} ready"));
    }
    let run = lab.apply();
    assert_eq!(run.metrics.changes, 0);
}

#[test]
fn stop_is_not_passed_by_deletions_that_the_survey_did_not_look_at() {
    let enis = repeated(
        2,
        "eni.a# = { vpc = 'vpc-v#', available = true, owner = 'vpc-cni gone', tags.netmend-cleanup = 'interface' }\neni.b# = { vpc = 'vpc-v#', available = true, owner = 'vpc-cni gone', tags.netmend-cleanup = 'interface' }\n",
    );
    let lab = Lab::new(&(vpcs(2) + &enis), &policy("max_deletes = 3, grace = '0s', settle = '0s'"));
    let _ = lab.apply();
    lab.site.work();
    lab.site.other("detach subnet-a0");
    lab.site.other("detach subnet-a1");
    let _ = lab.events();
    assert!(!lab.state().writes.iter().any(|(_, step)| step.is_delete()));
}

#[test]
fn functions_that_wait_together_do_not_make_a_repair_stuck() {
    let lab = Lab::new(SPOKE, &policy("settle = '0s'"));
    let _ = lab.apply();
    lab.site.work();
    lab.site.other("detach nodes");
    let work = lab.site.work();
    let (world, free) = (lab.site.world.clone(), lab.now() + 15 * SECOND);
    lab.on_write(move |_| {
        if world.now() < free {
            Twist::Refuse(CloudError::Busy("409 AnotherOperationInProgress".into()))
        } else {
            Twist::None
        }
    });
    lab.state().call_takes = Duration::from_millis(30);
    let _ = lab.play(join_all((0..4).map(async |n| {
        lab.sleep(Duration::from_millis(200) * n).await;
        lab.engine().run(&work, &Options::apply()).await
    })));
    lab.site.world.advance(600 * SECOND);
    let _ = lab.play(lab.engine().run(&work, &Options::apply()));
    assert!(lab.site.table_of("nodes").is_some());
}

#[test]
fn an_answer_that_may_be_a_denial_is_one_once_it_has_lasted() {
    let sketch =
        "[aws]\neipalloc.old = { owner = 'kubernetes old', tags.netmend-cleanup = 'address' }";
    let lab = Lab::new(sketch, &policy("address_grace = '0s'"));
    let (refused, refusals) = std::sync::mpsc::channel();
    lab.on_write(move |_| {
        refused.send(()).unwrap();
        Twist::Refuse(CloudError::BusyOrDenied("AuthFailure".into()))
    });
    let patient = Options { patience: HOUR, ..Options::apply() };
    for tries in [10, 1] {
        let run = lab.play(lab.sweeping(&patient));
        assert_eq!(count(&run, Reason::Denied), 1, "{:#?}", run.report);
        assert_eq!(refusals.try_iter().count(), tries);
        lab.site.world.advance(HOUR);
    }
    lab.on_write(|_| Twist::None);
    assert_eq!(count(&lab.apply(), Reason::Unused), 1);
}

#[test]
fn an_old_stuck_does_not_refuse_a_new_outage() {
    let lab = Lab::new(SPOKE, &policy("settle = '0s'"));
    let _ = lab.apply();
    lab.site.other("detach nodes");
    lab.site.other("busy nodes");
    let _ = lab.apply();
    let _ = lab.apply();
    lab.site.other("heal");
    lab.site.other("attach nodes shop/table");
    let _ = lab.apply();
    lab.site.world.advance(5 * HOUR);
    let _ = lab.apply();
    lab.site.work();
    lab.site.other("detach nodes");
    let _ = lab.events();
    assert!(lab.site.table_of("nodes").is_some());
}

#[test]
fn a_hold_is_seen_by_a_queued_deletion_and_by_other_networks() {
    let nats = repeated(6, "nat.old# = { owner = 'capz old#', tags.netmend-cleanup = 'nat' }\n");
    let lab = Lab::new(&format!("[azure]\n{nats}"), &policy("grace = '0s'"));
    lab.state().spacing = 2 * SECOND;
    let hold = async {
        lab.sleep(5 * SECOND).await;
        lab.engine().hold(None, None, "").await.unwrap();
    };
    let (run, ()) = lab.play(futures::future::join(lab.sweeping(&Options::apply()), hold));
    assert_eq!((run.metrics.changes, count(&run, Reason::Held)), (2, 4));
}
