//! This machine's clock against the cloud's.

use std::sync::Arc;

use jiff::SignedDuration;
use netmend_core::report::Reason;
use netmend_embedded::World;
use netmend_engine::clock::{Clock, CloudClock};
use netmend_engine::{Engine, Options, Undo, UndoError};

use crate::{ENFORCE, SPOKE, Site};

const IDLE: &str = "[aws]
    vpc.v = { range = '10.0.0.0/16', tags.netmend-cleanup = 'nat' }
    nat.a = { owner = 'capa shop' }";

fn ahead(site: &Site, minutes: i64) -> Engine {
    let now = site.world.now() + SignedDuration::from_mins(minutes);
    site.engine.clone().with_clock(Arc::new(World::new(Default::default(), now)))
}

#[tokio::test]
async fn a_wrong_clock_neither_starts_a_wait_nor_ends_one() {
    for (minutes, has_started) in
        [(8 * 24 * 60, true), (-8 * 24 * 60, false), (6, true), (-6, false)]
    {
        let site = Site::new(IDLE, &format!("{ENFORCE}\nlimits.grace = '7d'"));
        let work = site.engine.backfill(&Default::default()).await.work;
        if has_started {
            assert_eq!(site.apply().await, [Reason::GracePeriod]);
        }
        let states = async || {
            let books = site.engine.ledger().unwrap().books().await.unwrap();
            books.into_iter().flat_map(|book| book.resources).collect::<Vec<_>>()
        };
        let before = states().await;
        let run = ahead(&site, minutes).run(&work, &Options::apply()).await;
        let [only] = &run.report.findings[..] else { panic!("{:?}", run.report) };
        assert!(only.is_failure() && only.message.contains("clock"), "{only}");
        assert_eq!((site.cost().1, states().await), (0, before));
        assert_eq!(site.apply().await, [Reason::GracePeriod]);
    }
}

#[tokio::test]
async fn a_clock_that_is_a_little_out_writes_and_any_clock_plans() {
    let site = Site::new(SPOKE, ENFORCE);
    let work = site.engine.backfill(&Default::default()).await.work;
    assert!(!ahead(&site, 600).run(&work, &Options::plan()).await.report.has_failures());
    assert_eq!(ahead(&site, 4).run(&work, &Options::apply()).await.metrics.changes, 1);

    let (late, id) = (ahead(&site, 600), site.id("gateway"));
    let Ok(Undo::Revert { changes, .. }) = late.plan_undo(&id).await else { panic!() };
    assert!(matches!(late.undo(&id, &changes).await, Err(UndoError::Clock(_))));
    assert_eq!(site.table_of("gateway"), site.table_of("nodes"));
}

#[test]
fn only_a_date_that_can_be_read_sets_the_clouds_clock() {
    let clock = CloudClock::default();
    assert_eq!(clock.now(), None);
    for date in [Some("Mon, 05 Jan 2026 09:00:00 GMT"), Some("soon"), None] {
        clock.note(date);
        assert!(clock.now().unwrap().to_string().starts_with("2026-01-05T09:0"), "{date:?}");
    }
}
