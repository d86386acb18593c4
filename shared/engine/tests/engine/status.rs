//! When `status` needs a person.

use std::sync::Arc;

use async_trait::async_trait;
use netmend_core::ledger::PERSON;
use netmend_core::report::Reason;
use netmend_core::views::status::Standing;
use netmend_engine::notice::{Notice, Publisher};
use netmend_engine::{Engine, Options};

use crate::lab::{HOUR, SECOND};
use crate::{ENFORCE, SPOKE, Site};

async fn status(site: &Site) -> Standing {
    site.engine.status(&Default::default()).await.unwrap()
}

async fn sweep(engine: Engine) {
    let work = engine.backfill(&Default::default()).await.work;
    assert!(!engine.run(&work, &Options::apply()).await.report.has_failures());
}

#[tokio::test]
async fn a_function_can_be_overdue_and_a_person_can_neither_be_nor_hide_that() {
    let site = Site::new(SPOKE, ENFORCE);
    let by = |actor: &str| site.engine.clone().with_actor(format!("{actor} alice"));
    assert!(status(&site).await.needs_a_person());
    sweep(by(PERSON)).await;
    site.world.advance(100 * HOUR);
    assert!(!status(&site).await.needs_a_person());

    sweep(by("function app")).await;
    site.world.advance(HOUR - SECOND);
    assert!(!status(&site).await.needs_a_person());
    site.world.advance(SECOND);
    for _ in 0..3 {
        assert!(status(&site).await.needs_a_person());
        sweep(by(PERSON)).await;
    }
    sweep(by("function app")).await;
    assert!(!status(&site).await.needs_a_person());
}

/// It takes every notice, or none.
struct Hook(bool);

#[async_trait]
impl Publisher for Hook {
    fn name(&self) -> &'static str {
        "webhook"
    }

    async fn publish(&self, notices: &[Notice]) -> Vec<Notice> {
        if self.0 { Vec::new() } else { notices.to_vec() }
    }
}

#[tokio::test]
async fn a_refused_notice_needs_a_person_until_it_is_delivered() {
    let site = Site::new(SPOKE, ENFORCE);
    sweep(site.engine.clone().with_publisher(Arc::new(Hook(false)))).await;
    let refused = status(&site).await;
    let [only] = &refused.undelivered[..] else { panic!("{refused:?}") };
    assert!(
        refused.needs_a_person() && only.to == "webhook" && only.resource == site.id("gateway")
    );
    sweep(site.engine.clone().with_publisher(Arc::new(Hook(true)))).await;
    assert!(!status(&site).await.needs_a_person());
}

#[tokio::test]
async fn a_path_that_an_event_shows_broken_needs_a_person_before_the_next_sweep() {
    let sketch = "[aws]
        vpc.v = { range = '10.0.0.0/16' }
        nat.a = {}
        i.node = { owner = 'kubernetes shop' }
        rtb.shop = { owner = 'kubernetes shop', routes = ['0.0.0.0/0 via nat-a'] }
        subnet.edge = { range = '10.0.2.0/24', table = 'rtb-shop', tags.netmend-associate = 'shop' }";
    let site = Site::new(sketch, ENFORCE);
    site.apply().await;
    assert!(!status(&site).await.needs_a_person());
    site.other("delete nat-a");
    site.world.advance(600 * SECOND);
    let _ = site.engine.run(&site.work(), &Options::apply()).await;
    let broken = status(&site).await;
    assert!(
        broken.needs_a_person() && broken.problems[0].reason == Reason::Blackhole,
        "{broken:?}"
    );
    site.other("unroute rtb-shop 0.0.0.0/0");
    site.apply().await;
    assert_eq!(status(&site).await.problems, []);
}

#[tokio::test]
async fn a_breaker_goes_with_its_resource() {
    let site = Site::new(&crate::vpcs(1), ENFORCE);
    for _ in 0..5 {
        site.apply().await;
        site.other("detach subnet-a0");
    }
    assert!(site.apply().await.contains(&Reason::Contested));
    assert_eq!(status(&site).await.breakers.len(), 1);
    site.other("delete subnet-a0");
    site.world.advance(HOUR);
    site.apply().await;
    assert_eq!(status(&site).await.breakers, []);
}
