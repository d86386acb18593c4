//! Decisions of several steps, and networks with several decisions.

use std::time::Duration;

use netmend_engine::Options;
use netmend_engine::clock::Clock;
use netmend_engine::cloud::CloudError;

use crate::lab::{Lab, SECOND, Twist, policy};
use crate::{repeated, spokes, vpcs};

/// Two subnets that ask for one named table, which must first get this many routes.
fn group(routes: usize) -> Lab {
    let routes: Vec<_> = (0..routes).map(|n| format!("172.20.{n}.0/24 via tgw-corp")).collect();
    let sketch = format!(
        "[aws]\nvpc.k8s = {{ range = '10.0.0.0/16', routes = {routes:?} }}\n\
         subnet.a = {{ range = '10.0.1.0/24', tags.netmend-route-table = 'private' }}\n\
         subnet.b = {{ range = '10.0.2.0/24', tags.netmend-route-table = 'private' }}"
    );
    Lab::new(&sketch, &policy("settle = '0s'"))
}

#[test]
fn the_last_step_rests_on_a_fresh_read() {
    for (change, moves) in [
        ("route rtb-k8s-main 192.168.0.0/16 via tgw-corp", false),
        ("tag vpc-k8s netmend-hold true", false),
        ("tag vpc-k8s team a", true),
    ] {
        let lab = group(40);
        lab.state().write_takes = 3 * SECOND;
        lab.on_next_write(Twist::Then(change.into()));
        let run = lab.apply();
        assert_eq!(lab.site.table_of("subnet-a").is_some(), moves, "{change}");
        // The report has the steps from before the new plan too.
        assert!(
            run.report
                .findings
                .iter()
                .flat_map(|it| &it.steps)
                .any(|step| step.to_string().starts_with("create")),
            "{change}"
        );
    }
}

#[test]
fn no_step_starts_after_the_deadline() {
    let lab = group(5);
    lab.state().write_takes = 10 * SECOND;
    let run = lab.play(
        lab.sweeping(&Options { deadline: Some(lab.now() + 5 * SECOND), ..Options::apply() }),
    );
    assert_eq!((lab.state().writes.len(), run.left), (1, 2));
}

#[test]
fn a_busy_deletion_holds_up_no_other_in_its_network() {
    let sketch = "[aws]\nvpc.v = { range = '10.0.0.0/16', tags.netmend-cleanup = 'route-table' }\n"
        .to_owned()
        + &repeated(5, "rtb.t# = { owner = 'capa old#' }\n");
    let lab = Lab::new(&sketch, &policy("grace = '0s'"));
    lab.site.other("busy rtb-t0");
    assert_eq!(lab.apply().metrics.changes, 4);
}

#[test]
fn vnets_that_share_a_mirror_take_turns() {
    let names = repeated(12, "c# ");
    let vnets = repeated(
        12,
        "vnet.v# = { range = '10.#.0.0/16', tags.netmend-associate = '@nodes' }\n\
        subnet.n# = { vnet = 'v#', range = '10.#.0.0/24' }\n\
        aks.c# = { subnet = 'n#', pods = '100.#.0.0/16', nodes = 2 }\n",
    );
    let lab = Lab::new(
        &format!("[azure]\ntable.corp.tags.netmend-mirror = '{names}'\n{vnets}"),
        &policy("settle = '0s'"),
    );
    assert!(!lab.apply().report.has_failures());
    (0..12).for_each(|n| lab.site.other(&format!("attach n{n} corp")));
    lab.state().call_takes = Duration::from_millis(60);
    lab.state().write_takes = 3 * SECOND;
    lab.site.cost();
    let run = lab.apply();
    assert_eq!((run.metrics.changes, run.left, lab.site.cost().1), (12, 0, 12));
}

#[test]
fn a_saved_plan_with_a_new_table_is_finished() {
    for patience in [45, 0] {
        let lab = group(3);
        let plan = lab.play(lab.sweeping(&Options::plan()));
        let steps = plan.report.findings.iter().flat_map(|it| it.steps.clone()).collect();
        let (b, mut once) = (lab.site.id("subnet-b"), true);
        lab.on_write(move |step| {
            if step.target() == b && std::mem::take(&mut once) {
                Twist::Refuse(CloudError::Busy("busy".into()))
            } else {
                Twist::None
            }
        });
        let run = lab.play(lab.sweeping(&Options {
            approved: Some(steps),
            patience: patience * SECOND,
            ..Options::apply()
        }));
        assert!(
            lab.site.table_of("subnet-b").is_some() || run.left > 0 || !run.unfinished.is_empty()
        );
    }
}

#[test]
fn findings_of_a_place_survive_its_worker() {
    let sketch = vpcs(2)
        + "eipalloc.e = { owner = 'capa old', tags.netmend-cleanup = 'address' }\nnat.n = { vpc = 'vpc-v0', owner = 'capa old', address = 'eipalloc-e' }\nsubnet.bad = { vpc = 'vpc-v0', range = '10.0.9.0/24', tags.netmend-asociate = 'x' }\n";
    let lab = Lab::new(&sketch, &policy("settle = '0s'"));
    let _ = lab.apply();
    lab.site.other("delete nat-n");
    lab.site.other("detach subnet-a0");
    lab.site.world.advance(900 * SECOND);
    lab.site.other("deny subnet-a0 scp");
    let plan = lab.play(lab.sweeping(&Options::plan()));
    let run = lab.apply();
    assert_eq!(plan.report.findings.len(), run.report.findings.len());
}

#[test]
fn a_cluster_that_goes_after_the_survey_is_not_served() {
    let lab = Lab::new(&spokes(3), &policy("settle = '0s'"));
    lab.state().spacing = SECOND;
    lab.on_next_write(Twist::Then("delete shop2".into()));
    let _ = lab.apply();
    assert_eq!(lab.site.table_of("gateway2"), None);
}
