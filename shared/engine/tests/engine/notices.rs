use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use netmend_core::report::{Piece, Reason};
use netmend_engine::Options;
use netmend_engine::notice::{Notice, Publisher};

use crate::lab::SECOND;
use crate::{ENFORCE, SPOKE, Site};

#[derive(Default)]
struct Inbox {
    heard: Mutex<Vec<Notice>>,
    down: AtomicBool,
}

#[async_trait]
impl Publisher for Inbox {
    fn name(&self) -> &'static str {
        "inbox"
    }

    async fn publish(&self, notices: &[Notice]) -> Vec<Notice> {
        if self.down.load(Ordering::Relaxed) {
            return notices.to_vec();
        }
        self.heard.lock().unwrap().extend_from_slice(notices);
        Vec::new()
    }
}

struct Listener(Site, Arc<Inbox>);

impl Listener {
    /// Whether a sweep, or else the run for the latest events, sends `broken`, and whether `status`
    /// then needs a person.
    async fn alerts(&self, sweeps: bool) -> (bool, bool) {
        let Self(site, inbox) = self;
        site.world.advance(60 * SECOND);
        let events = site.work();
        if sweeps {
            site.apply().await;
        } else {
            let _ = site.engine.run(&events, &Options::apply()).await;
        }
        let heard = std::mem::take(&mut *inbox.heard.lock().unwrap());
        let status = site.engine.status(&Default::default()).await.unwrap();
        (heard.iter().any(|it| it.finding.reason == Reason::NoPath), status.needs_a_person())
    }

    fn new(sketch: &str, policy: &str) -> Self {
        let (site, inbox) = (Site::new(sketch, policy), Arc::new(Inbox::default()));
        Self(Site { engine: site.engine.with_publisher(inbox.clone()), ..site }, inbox)
    }

    async fn news(&self) -> Vec<String> {
        let line = |notice: &Notice| format!("{} {}", notice.kind, notice.finding.reason);
        self.notices().await.iter().map(line).collect()
    }

    /// What three sweeps in a row have to say.
    async fn notices(&self) -> Vec<Notice> {
        for _ in 0..3 {
            self.0.apply().await;
        }
        std::mem::take(&mut self.1.heard.lock().unwrap())
    }
}

#[tokio::test]
async fn report_only_says_it_once_and_again_only_after_it_came_right() {
    let listener = Listener::new(SPOKE, "");
    let table = listener.0.table_of("nodes").unwrap();
    assert_eq!(listener.news().await, ["would-change missing-association"]);
    listener.0.other(&format!("attach gateway {table}"));
    assert_eq!(listener.news().await, [""; 0]);
    listener.0.other("detach gateway");
    assert_eq!(listener.news().await, ["would-change missing-association"]);
}

#[tokio::test]
async fn a_failed_read_is_told_once_for_each_outage() {
    let listener = Listener::new(SPOKE, ENFORCE);
    assert_eq!(listener.news().await, ["change missing-association"]);
    for _ in 0..2 {
        listener.0.other("fail-list nat");
        assert_eq!(listener.news().await, ["failure incomplete-read"]);
        listener.0.other("heal");
        assert_eq!(listener.news().await, [""; 0]);
    }
}

#[tokio::test]
async fn a_tripped_limit_is_one_notice_however_much_it_refuses() {
    let nats =
        ["a", "b", "c"].map(|name| format!("nat.{name} = {{ owner = 'capa shop' }}\n")).concat();
    let sketch =
        format!("[aws]\nvpc.v = {{ range = '10.0.0.0/16', tags.netmend-cleanup = 'nat' }}\n{nats}");
    let listener =
        Listener::new(&sketch, &format!("{ENFORCE}\nlimits = {{ grace = '0s', max_deletes = 2 }}"));
    assert_eq!(listener.news().await, ["breaker over-limit"]);
}

#[tokio::test]
async fn what_a_publisher_missed_reaches_it_later_and_once() {
    let listener = Listener::new(SPOKE, ENFORCE);
    listener.1.down.store(true, Ordering::Relaxed);
    assert_eq!(listener.news().await, [""; 0]);
    listener.1.down.store(false, Ordering::Relaxed);
    assert_eq!(listener.news().await, ["change missing-association"]);
}

#[tokio::test]
async fn a_notice_says_where_what_by_what_name_at_what_cost_and_what_to_do() {
    let sketch = "[aws]\nvpc.v = { range = '10.0.0.0/16', tags.netmend-cleanup = 'nat' }\n\
                  nat.a = { owner = 'kubernetes shop', tags.Name = 'egress-a' }";
    for (grace, command) in [("1d", "netmend hold nat-a"), ("0s", "netmend undo nat-a")] {
        let listener = Listener::new(sketch, &format!("{ENFORCE}\nlimits.grace = '{grace}'"));
        let notices = listener.notices().await;
        let [Piece::Prose(prose), Piece::Command(offer)] = &notices[0].pieces()[..] else {
            panic!("{notices:#?}")
        };
        let scope = notices[0].finding.scope.as_ref().unwrap().to_string();
        for part in ["NAT gateway egress-a (nat-a)", "in VPC vpc-v", &scope, "$32.85 a month"] {
            assert!(prose.contains(part), "no {part} in {prose}");
        }
        assert_eq!(offer.command, command);
    }
}

#[tokio::test]
async fn what_is_simply_in_use_does_not_feed_the_refusals_metric_but_a_hold_does() {
    let site = Site::new(
        "[aws]\nvpc.v = { range = '10.0.0.0/16', tags.netmend-cleanup = 'nat route-table' }\n\
         nat.a = {}\n\
         rtb.t = { owner = 'kubernetes shop', routes = ['0.0.0.0/0 via nat-a'] }\n\
         subnet.s = { range = '10.0.0.0/24', table = 'rtb-t' }\n\
         nat.b = { owner = 'kubernetes shop', tags.netmend-hold = 'true' }",
        ENFORCE,
    );
    let run = site.sweep(&Options::apply()).await;
    let healthy = run.report.findings.iter().filter(|it| it.healthy).count();
    assert_eq!((healthy, run.metrics.refusals), (3, 1), "{:#?}", run.report);
}

const QUIET: (bool, bool) = (false, false);

#[tokio::test]
async fn a_missing_pod_route_alerts_only_if_the_next_sweep_misses_it_too() {
    for is_found_by_sweep in [false, true] {
        let listener = Listener::new(SPOKE, ENFORCE);
        assert_eq!(listener.alerts(true).await, QUIET);
        // One that has come right in between does not count towards the next.
        for _ in 0..2 {
            listener.0.other("unroute shop/table 10.244.1.0/24");
            assert_eq!(listener.alerts(is_found_by_sweep).await, QUIET);
            listener.0.other("scale shop 2");
            assert_eq!(listener.alerts(false).await, QUIET);
        }
        listener.0.other("unroute shop/table 10.244.1.0/24");
        assert_eq!(listener.alerts(is_found_by_sweep).await, QUIET);
        listener.0.other("unroute shop/table 10.244.0.0/24");
        assert_eq!(listener.alerts(false).await, QUIET);
        assert_eq!(listener.alerts(true).await, (true, true));
        assert_eq!(listener.alerts(true).await, (false, true));
        listener.0.other("scale shop 2");
        assert_eq!(listener.alerts(true).await, QUIET);
    }
}

#[tokio::test]
async fn another_new_instance_at_each_sweep_alerts_nobody() {
    let sketch = r#"
        [aws]
        vpc.k8s.range = "10.0.0.0/16"
        i.a.owner = "kubernetes shop"
        i.b.owner = "kubernetes shop"
        rtb.shop = { owner = "kubernetes shop", routes = ["100.96.0.0/24 via i-a"] }
        subnet.a = { range = "10.0.0.0/24", table = "rtb-shop", tags.netmend-associate = "shop" }
    "#;
    let listener = Listener::new(sketch, ENFORCE);
    assert_eq!(listener.alerts(true).await, QUIET);
    listener.0.other("route rtb-shop 100.96.0.0/24 via i-b");
    assert_eq!(listener.alerts(true).await, QUIET);
    assert_eq!(listener.alerts(true).await, (true, true));
}
