//! No unattended deletion without a warning.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use netmend_core::id::{Provider, Target};
use netmend_core::report::{Finding, NoticeKind, Reason, Status};
use netmend_embedded::Rig;
use netmend_engine::clock::Clock;
use netmend_engine::notice::{Notice, Publisher};
use netmend_engine::selection::Selection;
use netmend_engine::{Engine, Options, Run};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);
const WEEK: Duration = Duration::from_hours(7 * 24);

const ENFORCED: &str = "enforce = ['cleanup', 'teardown']\nlimits.grace = '7d'";

const IDLE: &str = "[aws]
vpc.v = { range = '10.0.0.0/16', tags.netmend-cleanup = 'nat' }
nat.gw = { owner = 'kubernetes dead' }";

const ABANDONED: &str = "[aws]
vpc.v = { range = '10.0.0.0/16', owner = 'kubernetes dead', tags.netmend-cleanup = 'nat teardown' }
nat.gw = { owner = 'kubernetes dead' }
rtb.t = { owner = 'kubernetes dead', routes = ['0.0.0.0/0 via nat-gw'] }";

#[derive(Default)]
struct Chat {
    heard: Mutex<Vec<Notice>>,
    is_down: AtomicBool,
}

#[async_trait]
impl Publisher for Chat {
    fn name(&self) -> &'static str {
        "chat"
    }

    fn reaches_people(&self) -> bool {
        true
    }

    async fn publish(&self, notices: &[Notice]) -> Vec<Notice> {
        if self.is_down.load(Ordering::Relaxed) {
            return notices.to_vec();
        }
        self.heard.lock().unwrap().extend_from_slice(notices);
        Vec::new()
    }
}

/// A function with a bus and a webhook, and a gateway whose wait is a week.
struct Watch {
    rig: Rig,
    chat: Arc<Chat>,
}

/// The gateway goes by ordinary cleanup in one, and by teardown in the other.
fn both(policy: &str) -> [Watch; 2] {
    [IDLE, ABANDONED]
        .map(|it| Watch { rig: Rig::sketch(it, policy).unwrap(), chat: Arc::default() })
}

fn dates(notices: &[Notice]) -> Vec<Timestamp> {
    let warnings = notices.iter().filter(|it| it.kind == NoticeKind::Upcoming);
    warnings.map(|it| it.finding.until.unwrap()).collect()
}

async fn sweep(engine: &Engine, options: &Options) -> Run {
    engine.run(&engine.backfill(&Selection::default()).await.work, options).await
}

impl Watch {
    fn now(&self) -> Timestamp {
        self.rig.world.now()
    }

    fn function(&self) -> Engine {
        self.rig.engine().with_publisher(self.chat.clone())
    }

    fn command_line(&self) -> Engine {
        Engine::new(self.rig.policy.clone())
            .with_cloud(Provider::Aws, self.rig.world.cloud(Provider::Aws))
            .with_ledger(self.rig.ledger.clone())
            .with_clock(Arc::new(self.rig.world.clone()))
    }

    fn gateway(&self, run: &Run) -> Finding {
        let mut findings = run.report.findings.iter();
        findings.find(|it| it.resource.name() == "nat-gw").unwrap().clone()
    }

    /// What a sweep says of the gateway after some time.
    async fn after(&self, time: Duration) -> Finding {
        self.rig.world.advance(time);
        self.gateway(&sweep(&self.function(), &Options::apply()).await)
    }

    /// The dates in the warnings that the webhook has taken since the last time.
    fn heard(&self) -> Vec<Timestamp> {
        dates(&std::mem::take(&mut *self.chat.heard.lock().unwrap()))
    }

    async fn status(&self) -> Vec<Timestamp> {
        let status = self.function().status(&Selection::default()).await.unwrap();
        status.due.iter().map(|it| it.until).collect()
    }

    async fn hold(&self, on: &str, time: Duration) {
        let (target, until) = (Target::parse(on), self.now() + time);
        self.function().hold(Some(&target), Some(until), "").await.unwrap();
    }

    /// The next sweep warns, once, and the gateway goes a day later and no sooner.
    async fn assert_warns_a_day_ahead(&self) {
        let (due, finding) = (self.now() + DAY, self.after(Duration::ZERO).await);
        assert_eq!((finding.reason, finding.until), (Reason::GracePeriod, Some(due)));
        assert!(finding.message.contains(&format!("after {due:.0}")), "{}", finding.message);
        assert_eq!((self.heard(), self.status().await), (vec![due], vec![due]));
        assert_eq!(self.after(DAY - SECOND).await.until, Some(due));
        assert_eq!((self.heard(), self.status().await), (vec![], vec![due]));
        assert_eq!(self.after(SECOND).await.status, Some(Status::Applied));
    }
}

#[tokio::test]
async fn a_hold_that_ends_is_followed_by_a_warning_and_then_a_day() {
    for watch in both(ENFORCED) {
        watch.hold("vpc-v", 2 * WEEK).await;
        for time in [Duration::ZERO, WEEK] {
            assert_eq!(watch.after(time).await.reason, Reason::Held);
        }
        watch.rig.world.advance(WEEK);
        assert_eq!((watch.heard(), watch.status().await), (vec![], vec![watch.now() + DAY]));
        watch.assert_warns_a_day_ahead().await;
    }
}

#[tokio::test]
async fn a_hold_that_ends_early_in_the_wait_gives_a_new_warning_and_costs_no_time() {
    for watch in both(ENFORCED) {
        let due = watch.after(Duration::ZERO).await.until.unwrap();
        watch.hold("nat-gw", DAY).await;
        watch.after(HOUR).await;
        watch.after(DAY - HOUR).await;
        assert_eq!(watch.heard(), [due, due]);
        assert_eq!(watch.after(WEEK - DAY).await.status, Some(Status::Applied));
    }
}

#[tokio::test]
async fn a_hold_voids_the_warning_even_if_no_run_saw_it_in_force() {
    for way in ["vpc-v", "cluster/dead", "lifted", "tag"] {
        for watch in both(ENFORCED) {
            watch.after(Duration::ZERO).await;
            watch.heard();
            match way {
                "lifted" => watch.rig.hold("nat-gw").await.unwrap(),
                "tag" => {
                    let tag = format!("tag vpc-v netmend-hold {}", watch.now() + DAY);
                    watch.rig.world.perform("operator", &tag).unwrap();
                }
                on => watch.hold(on, DAY).await,
            }
            watch.rig.world.advance(WEEK);
            watch.rig.resume("nat-gw").await.unwrap();
            watch.assert_warns_a_day_ahead().await;
        }
    }
}

#[tokio::test]
async fn a_tag_that_held_it_for_one_sweep_voids_the_warning() {
    for watch in both(ENFORCED) {
        watch.after(Duration::ZERO).await;
        watch.heard();
        watch.rig.world.perform("operator", "tag nat-gw netmend-hold true").unwrap();
        assert_eq!(watch.after(WEEK).await.reason, Reason::Held);
        watch.rig.world.perform("operator", "untag nat-gw netmend-hold").unwrap();
        watch.assert_warns_a_day_ahead().await;
    }
}

#[tokio::test]
async fn neither_a_hold_on_something_else_nor_a_limit_voids_it() {
    for watch in both(ENFORCED) {
        watch.after(Duration::ZERO).await;
        watch.hold("vpc-0a1b2c3d", DAY).await;
        watch.rig.world.advance(WEEK);
        let capped = Options { max_deletes: Some(0), ..Options::apply() };
        let refused = watch.gateway(&sweep(&watch.function(), &capped).await);
        assert_eq!(refused.reason, Reason::OverLimit);
        assert_eq!(watch.after(Duration::ZERO).await.status, Some(Status::Applied));
    }
}

#[tokio::test]
async fn what_is_only_reported_is_not_announced_until_it_is_enforced() {
    for was_enforced in [false, true] {
        for mut watch in both(ENFORCED) {
            if was_enforced {
                watch.after(Duration::ZERO).await;
                watch.heard();
            }
            let reporting = watch.rig.world.policy("limits.grace = '7d'").unwrap();
            let enforcing = std::mem::replace(&mut watch.rig.policy, reporting);
            assert!(watch.after(Duration::ZERO).await.unenforced);
            assert_eq!(watch.after(WEEK).await.status, Some(Status::ReportOnly));
            assert_eq!(watch.heard(), []);
            watch.rig.policy = enforcing;
            watch.assert_warns_a_day_ahead().await;
        }
    }
}

#[tokio::test]
async fn nothing_goes_until_a_day_after_the_webhook_has_taken_its_warning() {
    for watch in both(ENFORCED) {
        watch.chat.is_down.store(true, Ordering::Relaxed);
        let first = watch.now() + WEEK;
        for _ in 0..20 {
            assert_eq!(watch.after(Duration::ZERO).await.reason, Reason::GracePeriod);
            watch.rig.world.advance(DAY);
        }
        assert_eq!(watch.status().await, [watch.now() + DAY]);
        assert_eq!(dates(&watch.rig.take_notices()), [first], "the bus gets it once");
        watch.chat.is_down.store(false, Ordering::Relaxed);
        watch.assert_warns_a_day_ahead().await;
    }
}

#[tokio::test]
async fn a_warning_that_is_void_before_it_is_delivered_is_not_sent() {
    for watch in both(ENFORCED) {
        watch.chat.is_down.store(true, Ordering::Relaxed);
        watch.after(Duration::ZERO).await;
        watch.hold("nat-gw", WEEK).await;
        watch.chat.is_down.store(false, Ordering::Relaxed);
        watch.after(HOUR).await;
        watch.after(HOUR).await;
        assert_eq!(watch.heard(), []);
        assert!(watch.rig.ledger.books().await.unwrap().iter().all(|it| it.queued.is_empty()));
    }
}

#[tokio::test]
async fn other_notices_never_push_a_warning_out_of_the_queue() {
    let [watch, _] = both(ENFORCED);
    watch.chat.is_down.store(true, Ordering::Relaxed);
    watch.after(Duration::ZERO).await;
    let mut book = watch.rig.ledger.books().await.unwrap().remove(0);
    let warning = book.queued[0].notice.clone();
    for _ in 0..30 {
        book.enqueue("chat", Notice { kind: NoticeKind::Failure, ..warning.clone() }, None);
    }
    assert_eq!((book.queued.len(), &book.queued[0].notice), (11, &warning));
}

#[tokio::test]
async fn a_printed_warning_counts_for_the_command_line_but_not_for_the_webhook() {
    let printing = Options { is_printed: true, ..Options::apply() };
    for watch in both(ENFORCED) {
        let engine = watch.command_line();
        // This report never reaches anybody.
        let _ = sweep(&engine, &printing).await;
        watch.rig.world.advance(WEEK);
        let run = sweep(&engine, &printing).await;
        assert_eq!(watch.gateway(&run).until, Some(watch.now() + DAY));
        engine.record_warnings(&run.warnings).await.unwrap();

        watch.rig.world.advance(DAY);
        let plan = sweep(&engine, &Options::plan()).await;
        assert_eq!(watch.gateway(&plan).status, Some(Status::Planned));
        watch.assert_warns_a_day_ahead().await;
    }
}

#[tokio::test]
async fn approval_stands_in_for_the_warning_but_not_for_the_wait() {
    let review = Options { is_for_review: true, ..Options::plan() };
    for watch in both(ENFORCED) {
        let engine = watch.command_line();
        let approving = |steps| Options { approved: Some(steps), ..Options::apply() };
        watch.hold("nat-gw", HOUR).await;
        watch.after(Duration::ZERO).await;
        watch.rig.world.advance(WEEK - SECOND);
        assert_eq!(watch.gateway(&sweep(&engine, &review).await).reason, Reason::GracePeriod);

        watch.rig.world.advance(SECOND);
        let other = watch.gateway(&sweep(&engine, &approving(Vec::new())).await);
        assert_eq!(other.until, Some(watch.now() + DAY));
        let steps = watch.gateway(&sweep(&engine, &review).await).steps;
        let approved = watch.gateway(&sweep(&engine, &approving(steps)).await);
        assert_eq!(approved.status, Some(Status::Applied));
    }
}

#[tokio::test]
async fn a_short_wait_has_a_warning_as_short_and_no_wait_has_none() {
    let policy = |wait| {
        format!(
            "enforce = ['cleanup', 'teardown']\nlimits = {{ grace = '{wait}', teardown_grace = '{wait}' }}"
        )
    };
    for watch in both(&policy("1h")) {
        watch.hold("nat-gw", DAY).await;
        watch.after(Duration::ZERO).await;
        assert_eq!(watch.after(DAY).await.until, Some(watch.now() + HOUR));
        assert_eq!(watch.after(HOUR).await.status, Some(Status::Applied));
    }
    for watch in both(&policy("0s")) {
        watch.chat.is_down.store(true, Ordering::Relaxed);
        assert_eq!(watch.after(Duration::ZERO).await.status, Some(Status::Applied));
    }
}

#[tokio::test]
async fn a_teardown_that_has_begun_is_warned_of_again_when_its_hold_ends() {
    let [_, watch] = both(ENFORCED);
    watch.after(Duration::ZERO).await;
    watch.rig.world.perform("operator", "deny nat-gw by a lock").unwrap();
    assert_eq!(watch.after(WEEK).await.reason, Reason::Denied);
    watch.hold("nat-gw", DAY).await;
    watch.rig.world.perform("operator", "heal").unwrap();
    assert_eq!(watch.after(HOUR).await.reason, Reason::Held);
    assert_eq!(watch.after(DAY).await.reason, Reason::GracePeriod);
    assert_eq!(watch.after(DAY).await.status, Some(Status::Applied));
}

#[tokio::test]
async fn a_teardown_that_has_begun_is_warned_of_again_when_a_tag_stops_holding_it() {
    let [_, watch] = both(ENFORCED);
    watch.after(Duration::ZERO).await;
    let perform = |command| watch.rig.world.perform("operator", command).unwrap();
    perform("deny nat-gw by a lock");
    assert_eq!(watch.after(WEEK).await.reason, Reason::Denied);
    perform("tag nat-gw netmend-hold true");
    assert_eq!(watch.after(HOUR).await.reason, Reason::Held);
    perform("heal");
    perform("untag nat-gw netmend-hold");
    assert_eq!(watch.after(DAY).await.reason, Reason::GracePeriod);
    assert_eq!(watch.after(DAY).await.status, Some(Status::Applied));
}

#[tokio::test]
async fn whatever_stops_a_deletion_voids_its_warning_even_while_a_read_fails() {
    for (stop, fault) in [("netmend-hold", "fail-list traffic"), ("netmend-hodl", "heal")] {
        let [_, watch] = both(ENFORCED);
        watch.after(Duration::ZERO).await;
        let perform = |command: &str| watch.rig.world.perform("operator", command).unwrap();
        perform(&format!("tag vpc-v {stop} true"));
        perform(fault);
        assert!(!watch.after(DAY).await.is_warning(), "{stop}");
        perform("heal");
        perform(&format!("untag vpc-v {stop}"));
        assert_eq!(watch.after(2 * WEEK).await.reason, Reason::GracePeriod, "{stop}");
    }
}
