//! What commit 1fbd2b0 stored about a synthetic estate. The files are frozen: every later release
//! must open them whole, and act on them.
//!
//! The snapshot is the estate too, as of 2026-01-12. Each cloud has these clusters' networks:
//!
//! | Cluster | State |
//! |---|---|
//! | `waiting` | Its gateway's teardown is due on 2026-01-16. |
//! | `half` | References to its gateway, table and zone have gone. The run died during the gateway's teardown. |
//! | `due` | The saved plan tears down its gateway, and then releases the address. |
//! | `shop` on AWS, `store` on Azure | It is alive, with a mirror and a held subnet. |

use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use netmend_core::gate::Terms;
use netmend_core::id::{ResourceId, Target};
use netmend_core::report::{Finding, Reason, Status};
use netmend_core::sealed::Sealed;
use netmend_core::snapshot::{SavedPlan, Snapshot};
use netmend_core::step::Step;
use netmend_core::work::Work;
use netmend_embedded::{Call, Picture, Rig, World};
use netmend_engine::clock::Clock;
use netmend_engine::event::{Request, aws};
use netmend_engine::selection::Selection;
use netmend_engine::{Options, Undo};
use serde_json::{Value, json};

use crate::frozen;

const HALF_DONE: [&str; 5] = ["nat-half", "rtb-half", "ZHALF", "half-gateway", "half.example.net"];
const DUE: [&str; 4] = ["nat-due", "eipalloc-due", "due-gateway", "due-address"];
const WAITING: [&str; 2] = ["nat-waiting", "waiting-gateway"];

fn file(name: &str) -> Vec<u8> {
    frozen::files("synthetic-v2").remove(name).unwrap()
}

fn snapshot() -> Snapshot {
    Snapshot::parse(&file("snapshot.json")).unwrap()
}

fn saved_plan() -> SavedPlan {
    SavedPlan::parse(&file("plan.json")).unwrap()
}

async fn installation() -> Rig {
    let snapshot = snapshot();
    let scopes = snapshot.scopes.iter().map(|it| (it.clone(), snapshot.resources(it).clone()));
    let mut rig = Rig::new(World::new(scopes.collect(), snapshot.taken), snapshot.policy.clone());
    rig.ledger = frozen::ledger("synthetic-v2/ledger").await;
    rig
}

/// Patient enough for AWS to delete a gateway, and with room for every deletion.
fn thorough() -> Options {
    Options { patience: Duration::from_mins(3), max_deletes: Some(20), ..Options::apply() }
}

async fn sweep(rig: &Rig) -> Vec<Finding> {
    let report = rig.backfill(&thorough()).await;
    assert!(!report.has_failures(), "{report:#?}");
    report.findings
}

/// Those that are still there, once AWS has finished what it is deleting.
fn left<'a>(rig: &Rig, names: &[&'a str]) -> Vec<&'a str> {
    rig.world.advance(Duration::from_mins(5));
    names.iter().copied().filter(|name| rig.world.estate().find(name).is_ok()).collect()
}

fn writes(rig: &Rig) -> Vec<Step> {
    let write = |call| if let Call::Write { step, .. } = call { Some(step) } else { None };
    rig.world.take_calls().into_iter().filter_map(write).collect()
}

fn finding<'a>(rig: &Rig, findings: &'a [Finding], name: &str) -> &'a Finding {
    findings.iter().find(|it| rig.world.is_about(it, name)).expect(name)
}

fn advance_to(rig: &Rig, time: &str) {
    let time: Timestamp = time.parse().unwrap();
    rig.world.advance(time.duration_since(rig.world.now()).try_into().unwrap());
}

#[tokio::test]
async fn its_ledger_opens_whole() {
    let rig = installation().await;
    let books = rig.ledger.books().await.unwrap();
    assert_eq!(books, snapshot().books.into_values().collect_vec());
    assert_eq!(books.iter().map(|book| book.open_writes.len()).collect_vec(), [1, 1]);
    assert_eq!(rig.ledger.history(None, 100).await.unwrap().len(), 15);
    assert_eq!(
        rig.ledger.orders(Timestamp::UNIX_EPOCH, |_| true, 100, &Err).await.unwrap().len(),
        4
    );

    let status = rig.engine().status(&Selection::default()).await.unwrap();
    assert_eq!(status.failures, [""; 0]);
    assert_eq!((status.sweeps.len(), status.deleted), (3, 2));
    let notes = status.holds.iter().map(|hold| &*hold.note).sorted().collect_vec();
    assert_eq!(notes, ["incident", "migration"]);
    for name in WAITING {
        let due = status.due.iter().find(|it| it.resource.name() == name).expect(name);
        assert_eq!(due.until.to_string(), "2026-01-16T09:00:00Z");
    }
}

#[tokio::test]
async fn what_it_deleted_still_has_its_saved_definition() {
    let rig = installation().await;
    let history = rig.ledger.history(None, 100).await.unwrap();
    for (name, part) in [("rtb-spare", "igw-live"), ("spare-gateway", "netmend-cleanup")] {
        let mut ids = history.iter().filter_map(|entry| entry.resource.id());
        let undo = rig.engine().plan_undo(ids.find(|id| id.name() == name).unwrap()).await;
        let Ok(Undo::Deleted { entry, .. }) = undo else { panic!("{name}: {undo:?}") };
        assert!(entry.definition.unwrap().to_string().contains(part), "{name}");
    }
}

#[tokio::test]
async fn a_teardowns_wait_ends_on_its_original_date() {
    let rig = installation().await;
    sweep(&rig).await;
    advance_to(&rig, "2026-01-16T08:30:00Z");
    let findings = sweep(&rig).await;
    for name in WAITING {
        let Finding { reason, until, .. } = finding(&rig, &findings, name);
        assert_eq!((*reason, *until), (Reason::GracePeriod, "2026-01-16T09:00:00Z".parse().ok()));
    }
    assert_eq!(left(&rig, &WAITING), WAITING);

    advance_to(&rig, "2026-01-16T09:00:00Z");
    sweep(&rig).await;
    assert_eq!(left(&rig, &WAITING), [""; 0]);
}

/// Its ledger does not show whether a notice was true when it was sent, or was only counted.
#[tokio::test]
async fn what_it_was_about_to_delete_is_announced_a_day_ahead() {
    let rig = installation().await;
    advance_to(&rig, "2026-01-16T08:30:00Z");
    sweep(&rig).await;
    let notices = rig.take_notices();
    for name in WAITING {
        let warning = notices.iter().find(|it| it.warns_of().is_some_and(|id| id.name() == name));
        assert_eq!(warning.expect(name).finding.until, "2026-01-17T08:30:00Z".parse().ok());
    }
    for (time, expected) in [("2026-01-17T08:20:00Z", &WAITING[..]), ("2026-01-17T08:31:00Z", &[])]
    {
        advance_to(&rig, time);
        sweep(&rig).await;
        assert_eq!(left(&rig, &WAITING), expected);
    }
}

#[tokio::test]
async fn a_half_done_teardown_is_finished_with_no_new_wait() {
    let rig = installation().await;
    for _ in 0..2 {
        sweep(&rig).await;
        rig.world.advance(Duration::from_mins(10));
    }
    assert_eq!(left(&rig, &HALF_DONE), [""; 0]);
    // No tag names the addresses, and the other gateways are not due.
    let kept = [["eipalloc-half", "half-address"], WAITING].concat();
    assert_eq!(left(&rig, &kept), kept);
    assert!(rig.ledger.books().await.unwrap().iter().all(|book| book.open_writes.is_empty()));
}

#[tokio::test]
async fn a_half_done_teardown_can_be_undone() {
    let rig = installation().await;
    let engine = rig.engine();
    for name in HALF_DONE {
        let undo = engine.plan_undo(&rig.world.id(name).unwrap()).await;
        let Ok(Undo::Revert { changes, skipped }) = undo else { panic!("{name}: {undo:?}") };
        assert!(skipped.is_empty() && !changes.is_empty(), "{name}: {skipped:?}");
        let undone = engine.undo(&rig.world.id(name).unwrap(), &changes).await.unwrap();
        assert!(undone.left.is_empty(), "{name}: {undone:?}");
    }
    sweep(&rig).await;
    let picture = Picture::of(&rig.world.estate());
    for (name, restored) in [
        ("rtb-half", "0.0.0.0/0 via nat-half"),
        ("subnet-half-private", "on rtb-half"),
        ("ZHALF", "api A, api-int A"),
        ("half-gateway", "half-a"),
        ("half.example.net", "linked to half-vnet"),
    ] {
        let line = picture.0.iter().find(|line| line.name == name).expect(name);
        assert!(line.detail.contains(restored), "{line}");
    }
    assert_eq!(left(&rig, &HALF_DONE), HALF_DONE);
}

#[tokio::test]
async fn a_half_done_teardown_stops_if_its_cluster_has_woken() {
    let rig = installation().await;
    let nodes = "aws.i.woken = { vpc = 'vpc-half', owner = 'openshift half' }\n\
                 azure.machine.woken = { subnet = 'half-a', owner = 'openshift half' }";
    rig.world.add("installer", &toml::from_str(nodes).unwrap()).unwrap();
    let report = rig.backfill(&thorough()).await;
    for name in ["nat-half", "ZHALF", "half-gateway"] {
        assert_eq!(finding(&rig, &report.findings, name).reason, Reason::Interrupted, "{name}");
    }
    assert_eq!(left(&rig, &HALF_DONE), HALF_DONE);
}

#[tokio::test]
async fn a_mirrors_copies_are_still_netmends_and_no_other_route_is() {
    let rig = installation().await;
    let books = rig.ledger.books().await.unwrap();
    for book in &books {
        assert_eq!(book.resources.values().flat_map(|it| it.copies.sources()).count(), 1);
    }
    let mirror = rig.world.estate().table_of(&rig.world.id("gateway").unwrap()).unwrap().clone();
    for command in ["unroute rtb-shop 100.96.0.0/24", "scale store 1"] {
        rig.world.perform("cloud-controller", command).unwrap();
    }
    sweep(&rig).await;
    let routes = |table: &ResourceId| {
        let estate = rig.world.estate();
        estate.tables[table].routes.iter().map(|route| route.to.to_string()).sorted().join(" ")
    };
    assert_eq!(routes(&ResourceId::new("rtb-edge")), "10.0.0.0/16 100.96.1.0/24 192.168.0.0/24");
    assert_eq!(routes(&mirror), "10.244.0.0/24");
}

#[tokio::test]
async fn its_holds_stand_until_they_were_to_end() {
    let rig = installation().await;
    rig.world.perform("terraform", "detach nodes").unwrap();
    let attached = || {
        ["subnet-held", "nodes"]
            .map(|name| rig.world.estate().table_of(&rig.world.id(name).unwrap()).is_some())
    };
    for (time, expected) in
        [("2026-01-14T08:30:00Z", [false, false]), ("2026-01-14T09:30:00Z", [false, true])]
    {
        advance_to(&rig, time);
        sweep(&rig).await;
        assert_eq!(attached(), expected, "{time}");
    }
    rig.resume("subnet-held").await.unwrap();
    sweep(&rig).await;
    assert_eq!(attached(), [true, true]);
}

/// The steps that its `apply FILE` took a finding to offer.
fn offered(finding: &Finding) -> Vec<Step> {
    let steps = if finding.reason == Reason::Busy { &finding.upcoming } else { &finding.steps };
    steps.clone()
}

#[tokio::test]
async fn its_saved_plan_applies_with_each_gateways_address_and_nothing_more() {
    let (rig, SavedPlan { work, findings, .. }) = (installation().await, saved_plan());
    let approved = findings.iter().flat_map(offered).collect_vec();
    // By now the other gateways are due too, but the plan only said that they would be.
    advance_to(&rig, "2026-01-17T09:00:00Z");
    let options = Options { approved: Some(approved.clone()), ..thorough() };
    let report = rig.engine().run(&work, &options).await.report;
    assert!(!report.has_failures(), "{report:#?}");

    let written = writes(&rig);
    assert_eq!(written.len(), approved.len(), "{written:#?}");
    assert_eq!(left(&rig, &DUE), [""; 0]);
    assert_eq!(left(&rig, &HALF_DONE), ["rtb-half"]);
    assert_eq!(left(&rig, &WAITING), WAITING);
}

#[test]
fn its_snapshot_lacks_only_proof_to_give_every_change_of_the_plan_that_it_saved() {
    let (mut snapshot, saved) = (snapshot(), saved_plan());
    let unproven = snapshot.plan(&snapshot.policy);
    assert!(unproven.has_failures(), "{unproven:#?}");
    assert!(unproven.findings.iter().all(|it| it.reason != Reason::Abandoned), "{unproven:#?}");

    let Snapshot { policy, inventory, scopes, taken, .. } = &mut snapshot;
    for query in Snapshot::proof_wanted(policy, inventory, &scopes.iter().collect_vec(), *taken) {
        inventory.record(query, Ok(Default::default()));
    }
    let terms = Terms { is_for_review: true, ..Terms::default() };
    let report = snapshot.plan_with(&snapshot.policy, &saved.work, terms);
    assert!(!report.has_failures(), "{report:#?}");
    let planned = |findings: &[Finding]| -> Vec<(Target, Vec<Step>)> {
        let planned = findings.iter().filter(|it| it.status == Some(Status::Planned));
        planned.map(|it| (it.resource.clone(), it.steps.clone())).collect()
    };
    let (then, now) = (planned(&saved.findings), planned(&report.findings));
    assert_eq!(then.len(), 6);
    assert!(then.iter().all(|change| now.contains(change)), "{now:#?}");
}

fn messages(name: &str) -> Vec<Value> {
    let lines = String::from_utf8(file(name)).unwrap();
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

#[tokio::test]
async fn each_message_that_it_queued_opens_whole_and_is_acted_on() {
    let on_aws = messages("queued-aws.jsonl").into_iter().map(|event| {
        let requests = aws::decode(&event, &[]).unwrap();
        let [Request::Work(work)] = &requests[..] else { panic!("{requests:?}") };
        (work.clone(), event["detail"].clone())
    });
    let on_azure = (messages("queued-azure.jsonl").into_iter())
        .map(|message| (serde_json::from_value::<Work>(message.clone()).unwrap(), message));
    let changed = ["nat-half", "ZHALF", "nat-due", "gateway", "due-gateway", "half-gateway"];
    for ((work, stored), name) in on_aws.chain(on_azure).zip_eq(changed) {
        assert_eq!(json!(work), stored);
        let rig = installation().await;
        rig.world.perform("terraform", "detach gateway").unwrap();
        let report = rig.engine().run(&[work], &thorough()).await.report;
        let finding = finding(&rig, &report.findings, name);
        let is_due = DUE.contains(&name);
        let acted =
            if is_due { finding.is_warning() } else { finding.status == Some(Status::Applied) };
        assert!(acted, "{finding:#?}");
    }
}
