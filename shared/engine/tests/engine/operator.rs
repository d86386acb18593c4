use std::time::Duration;

use netmend_core::report::{Reason, Status};
use netmend_core::sealed::Sealed;
use netmend_core::snapshot::Snapshot;
use netmend_embedded::Rig;
use netmend_engine::Reach;
use netmend_engine::clock::Clock;
use netmend_engine::selection::Selection;
use netmend_engine::{Options, Undo, UndoError};

use crate::{ENFORCE, SPOKE, Site};

async fn undo(site: &Site, name: &str) -> Result<(), UndoError> {
    match site.engine.plan_undo(&site.id(name)).await? {
        Undo::Revert { changes, .. } => {
            let mut undone = site.engine.undo(&site.id(name), &changes).await?;
            undone.left.pop().map_or(Ok(()), |left| Err(left.why))
        }
        Undo::Deleted { .. } => panic!("{name} was not deleted"),
    }
}

#[tokio::test]
async fn a_clock_that_is_behind_the_last_sweep_is_noticed_without_the_cloud() {
    let network = "aws.vpc.home = { range = '10.0.0.0/16' }";
    let [function, mut laptop] = [(); 2].map(|()| Rig::sketch(network, "").unwrap());
    laptop.ledger = function.ledger.clone();
    function.world.advance(Duration::from_hours(24));
    assert!(!function.backfill(&Options::apply()).await.has_failures());
    assert!(laptop.engine().check_clock_by_sweeps().await.is_err());
    laptop.world.advance(Duration::from_hours(48));
    assert!(laptop.engine().check_clock_by_sweeps().await.is_ok());
}

#[tokio::test]
async fn an_undone_change_is_not_redone_until_resume() {
    let site = Site::new(SPOKE, ENFORCE);
    site.apply().await;
    undo(&site, "gateway").await.unwrap();
    assert!(site.apply().await.contains(&Reason::Held));
    assert_eq!(site.table_of("gateway"), None);
    assert!(matches!(undo(&site, "gateway").await, Err(UndoError::AlreadyUndone(_))));

    assert!(
        site.engine
            .resume(Some(&(&site.id("gateway")).into()), Reach::HoldAndBreakers)
            .await
            .unwrap()
            .changed
    );
    site.apply().await;
    assert_eq!(site.table_of("gateway"), site.table_of("nodes"));
}

#[tokio::test]
async fn undo_leaves_what_somebody_has_changed_since() {
    let site = Site::new(SPOKE, ENFORCE);
    site.apply().await;
    site.other("attach gateway other");
    assert!(matches!(undo(&site, "gateway").await, Err(UndoError::ChangedSince(_))));
    assert!(matches!(undo(&site, "nodes").await, Err(UndoError::NoHistory(_))));
    assert_eq!(site.table_of("gateway").as_deref(), Some("other"));
}

#[tokio::test]
async fn a_hold_ends_by_itself_and_outlasts_resuming_everything() {
    let site = Site::new(SPOKE, ENFORCE);
    let until = site.world.now() + Duration::from_hours(1);
    site.engine.hold(Some(&(&site.id("spoke")).into()), Some(until), "").await.unwrap();
    site.engine.resume(None, Reach::HoldAndBreakers).await.unwrap();
    assert_eq!(site.apply().await, [Reason::Held, Reason::Held]);
    site.world.advance(Duration::from_hours(1));
    assert!(site.apply().await.contains(&Reason::MissingAssociation));
}

#[tokio::test]
async fn a_shorter_hold_does_not_end_a_standing_one() {
    for (name, shorter_first) in
        [(None, false), (None, true), (Some("spoke"), false), (Some("spoke"), true)]
    {
        let site = Site::new(SPOKE, ENFORCE);
        let target = name.map(|name| (&site.id(name)).into());
        let mut holds = [(None, "incident"), (Some(site.world.now() + Duration::from_secs(2)), "")];
        holds.rotate_left(shorter_first.into());
        for (until, note) in holds {
            site.engine.hold(target.as_ref(), until, note).await.unwrap();
        }
        site.world.advance(Duration::from_hours(1));
        assert_eq!(site.apply().await, [Reason::Held, Reason::Held]);
        assert_eq!(site.table_of("gateway"), None);

        site.engine.resume(target.as_ref(), Reach::HoldOnly).await.unwrap();
        assert!(site.apply().await.contains(&Reason::MissingAssociation));
    }
}

#[tokio::test]
async fn an_approved_plan_does_not_grow() {
    let site = Site::new(SPOKE, ENFORCE);
    let findings = site.sweep(&Options::plan()).await.report.findings;
    let approved = Some(findings.into_iter().flat_map(|finding| finding.steps).collect());
    site.other("detach nodes");
    let run = site.sweep(&Options { approved, ..Options::apply() }).await;
    let statuses: Vec<_> = run.report.findings.iter().map(|finding| finding.status).collect();
    assert_eq!(statuses, [Some(Status::Applied), Some(Status::NotApproved)]);
    assert_eq!(site.table_of("nodes"), None);
}

#[tokio::test]
async fn no_write_starts_after_the_deadline() {
    let site = Site::new(SPOKE, ENFORCE);
    let run = site.sweep(&Options { deadline: Some(site.world.now()), ..Options::apply() }).await;
    assert_eq!((site.cost().1, run.unfinished), (0, vec![0]));
}

#[tokio::test]
async fn a_snapshot_plans_as_the_cloud_does() {
    let site = Site::new(SPOKE, ENFORCE);
    let bytes = site.engine.snapshot(&Selection::default()).await.to_bytes();
    let snapshot = Snapshot::parse(&bytes).unwrap();
    let live = site.sweep(&Options::plan()).await.report;
    assert!(live.findings.iter().any(|it| it.is_still_needed()));
    assert_eq!(snapshot.plan(site.engine.policy()), live);
}

#[tokio::test]
async fn a_deleted_resource_still_answers_to_its_name() {
    let sketch = "[aws]
        vpc.v = { range = '10.0.0.0/16', tags.netmend-cleanup = 'nat' }
        nat.a = { owner = 'capa shop', tags.Name = 'Old-NAT' }";
    let site = Site::new(sketch, &format!("{ENFORCE}\nlimits.grace = '0s'"));
    assert_eq!(site.apply().await, [Reason::Unused]);
    let id = site.engine.resolve("old-nat", &Selection::default()).await.unwrap();
    assert!(matches!(site.engine.plan_undo(&id).await.unwrap(), Undo::Deleted { .. }));
}
