//! The delays, faults and crashes that the seed deals to each run, and the checker's ear on its calls.

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
use fastrand::Rng;
use jiff::Timestamp;
use netmend_core::id::{Provider, Scope};
use netmend_core::inventory::Query;
use netmend_core::model::Kind;
use netmend_core::sealed::Sealed;
use netmend_core::step::Step;
use netmend_embedded::World;
use netmend_embedded::wire::{CrashPoint, Fetched, Listed, Meddler, Operation, Saved, Written};
use netmend_engine::clock::Clock;
use netmend_engine::cloud::CloudError;
use netmend_engine::ledger::{Entry, StoreError};
use netmend_engine::notice::Notice;

use crate::check::{Checker, View};
use crate::lane::Lane;

/// How far behind a stale read may be.
const LAG: Duration = Duration::from_secs(5);

/// What the driver and all runs share.
pub struct Stage {
    pub world: World,
    pub rng: Rng,
    pub checker: Checker,
    /// Calls in a thousand that go wrong.
    pub fault_rate: u16,
    /// Crash points passed so far: one before and one after each write to a cloud, the ledger or the webhook.
    pub points: usize,
    pub crash_at: Option<usize>,
    pub runs: BTreeMap<usize, Run>,
    /// The runs that have met a fault or crashed.
    pub troubled: BTreeSet<usize>,
    /// The webhook takes nothing at all.
    pub webhook_is_down: bool,
    pub delivered: Vec<Notice>,
    pub tally: BTreeMap<&'static str, usize>,
    pub trace: Option<Vec<String>>,
}

#[derive(Default)]
pub struct Run {
    pub view: View,
    pub lanes: BTreeMap<Lane, View>,
    pub crashed: bool,
    /// When it can next go on, as of its last turn.
    pub wakes: Option<Timestamp>,
    /// The steps that it has put in the ledger's history.
    pub recorded: Vec<Step>,
}

impl Run {
    fn lane(&mut self, present: usize) -> &mut View {
        self.lanes.entry(Lane::current()).or_insert_with(|| self.view.part(present))
    }
}

impl Stage {
    pub fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{} {}", self.world.now().strftime("%d %T%.1f"), line()));
        }
    }

    pub fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    pub fn observe(&mut self) {
        self.checker.observe(self.world.now(), self.world.estate());
    }

    pub fn run(&mut self, run: usize) -> &mut Run {
        self.runs.entry(run).or_default()
    }

    pub fn trouble(&mut self, run: usize) {
        self.troubled.insert(run);
        self.checker.last_trouble = self.world.now();
    }

    /// One of these faults, or mostly none.
    fn fault(&mut self, run: usize, faults: &[&'static str]) -> Option<&'static str> {
        // Writes are few, so they go wrong more often.
        let odds = if faults[0].starts_with("write") { 300 } else { 1000 };
        let fault = (self.rng.u16(..odds) < self.fault_rate).then(|| self.rng.choice(faults))??;
        self.trouble(run);
        self.count(fault);
        self.note(|| format!("run {run} meets: {fault}"));
        Some(fault)
    }

    fn read(&mut self, run: usize, query: &Query) -> Listed {
        let mut moment = self.checker.present();
        match self.fault(
            run,
            &["read 403", "read 429", "read 5xx on a later page", "stale read", "stale read"],
        ) {
            Some("stale read") => {
                let then = self.world.now() - LAG;
                let oldest = self.checker.history.iter().rposition(|moment| moment.at <= then);
                moment = self.rng.usize(oldest.unwrap_or(0)..=moment);
            }
            Some(fault @ "read 403") => {
                self.checker.without_metrics.extend((query.kind == Kind::Traffic).then_some(run));
                return Err(CloudError::Denied(fault.into()));
            }
            Some(fault) => return Err(CloudError::Failed(fault.into())),
            None => {}
        }
        let listing = self.checker.history[moment].estate.answer(query)?;
        let present = self.checker.present();
        self.run(run).lane(present).read(moment, &listing.resources);
        self.run(run).view.read(moment, &listing.resources);
        self.note(|| format!("run {run} reads {query}"));
        Ok(listing)
    }

    fn write(
        &mut self,
        run: usize,
        scope: &Scope,
        step: &Step,
        write: impl FnOnce(&Step) -> Written,
    ) -> Written {
        let recorded = self.run(run).recorded.contains(step);
        self.checker.attempted(step, recorded);
        let faults = [
            "write 403",
            "write 409",
            "write 412",
            "write 429",
            "write 5xx",
            "time-out after the write",
            "time-out after the write",
        ];
        let fault = self.fault(run, &faults);
        let mut step = step.clone();
        match fault {
            None => {}
            Some("time-out after the write") => {
                // On AWS each route is a call of its own.
                if let (Provider::Aws, Step::SetRoutes { changes, .. }) =
                    (scope.provider(), &mut step)
                {
                    changes.truncate(self.rng.usize(1..=changes.len().max(1)));
                }
            }
            Some(fault @ "write 403") => return Err(CloudError::Denied(fault.into())),
            Some(fault @ "write 409") => return Err(CloudError::Busy(fault.into())),
            Some(fault @ "write 429") => return Err(CloudError::Throttled(fault.into())),
            Some(fault @ "write 412") => return Err(CloudError::Changed(fault.into())),
            Some(fault) => return Err(CloudError::Failed(fault.into())),
        }
        let result = write(&step);
        self.note(|| format!("run {run} WRITES {step}: {:?}", result.as_ref().map(|_| ())));
        if result.is_ok() {
            self.count(if step.is_delete() { "deletions" } else { "other writes" });
            self.checker.is_alone = self.runs.len() == 1;
            let view = self.runs.entry(run).or_default().lane(self.checker.present());
            self.checker.accepted(view, self.world.now(), &scope.account, &step);
        }
        self.observe();
        fault.map_or(result, |fault| Err(CloudError::Failed(fault.into())))
    }
}

/// What befalls one run.
#[derive(Clone)]
pub struct Luck {
    pub stage: Arc<Mutex<Stage>>,
    pub run: usize,
}

pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Luck {
    fn stage(&self) -> MutexGuard<'_, Stage> {
        lock(&self.stage)
    }

    /// Hands control back to the driver until `ready`. A crashed run never goes on.
    async fn until(&self, mut ready: impl FnMut(&mut Stage) -> bool) {
        poll_fn(|context| {
            let stage = &mut *self.stage();
            if !stage.run(self.run).crashed && ready(stage) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }
}

#[async_trait]
impl Clock for Luck {
    fn now(&self) -> Timestamp {
        self.stage().world.now()
    }

    async fn sleep(&self, duration: Duration) {
        let end = self.now() + duration;
        self.until(|stage| {
            // Several parts of a run may sleep at once, and the earliest says when it wakes.
            let wakes = &mut stage.run(self.run).wakes;
            *wakes = Some(wakes.map_or(end, |other| other.min(end)));
            stage.world.now() >= end
        })
        .await;
    }

    fn jitter(&self, longest: Duration) -> Duration {
        longest.mul_f64(self.stage().rng.f64())
    }
}

#[async_trait]
impl Meddler for Luck {
    /// The network's delay, in which anything may happen. It also reorders concurrent calls.
    async fn delay(&self, operation: Operation) {
        if matches!(operation, Operation::Room | Operation::List) {
            return;
        }
        let mut turns = self.stage().rng.u8(1..=2);
        self.until(|stage| {
            stage.run(self.run).wakes = Some(stage.world.now());
            turns.checked_sub(1).map(|left| turns = left).is_none()
        })
        .await;
    }

    fn kills(&self, _: CrashPoint) -> bool {
        let stage = &mut *self.stage();
        stage.points += 1;
        let unlucky = stage.rng.u16(..4000) < stage.fault_rate;
        let crashes = unlucky || stage.crash_at == Some(stage.points);
        stage.run(self.run).crashed |= crashes;
        crashes
    }

    /// A read may be stale, so the checker's history answers it.
    fn read(&self, query: &Query, _: impl FnOnce() -> Listed) -> Listed {
        self.stage().read(self.run, query)
    }

    fn write(&self, scope: &Scope, step: &Step, write: impl FnOnce(&Step) -> Written) -> Written {
        self.stage().write(self.run, scope, step, write)
    }

    fn get(&self, _: &str, get: impl FnOnce() -> Fetched) -> Fetched {
        let fault = self.stage().fault(self.run, &["ledger read fails"]);
        fault.map_or_else(get, |fault| Err(StoreError::Failed(fault.into())))
    }

    fn put(&self, key: &str, bytes: &[u8], put: impl FnOnce() -> Saved) -> Saved {
        let (stage, run) = (&mut *self.stage(), self.run);
        let fault = stage.fault(run, &["ledger write fails", "ledger write times out"]);
        if let Some(fault @ "ledger write fails") = fault {
            return Err(StoreError::Failed(fault.into()));
        }
        let entry = key.starts_with("history/").then(|| Entry::parse(bytes).ok()).flatten();
        let result = put();
        match entry {
            Some(entry) => stage.run(run).recorded.extend(result.is_ok().then_some(entry.step)),
            None => stage.note(|| {
                format!("run {run} saves {}", result.as_ref().map_or("nothing: conflict", |_| key))
            }),
        }
        fault.map_or(result, |fault| Err(StoreError::Failed(fault.into())))
    }

    fn publish(&self, notices: &[Notice]) -> Vec<Notice> {
        let stage = &mut *self.stage();
        if stage.webhook_is_down {
            stage.count("deliveries in a webhook's outage");
            return notices.to_vec();
        }
        let fault = stage.fault(self.run, &["write to the webhook 429"]);
        let taken = fault.map_or(notices.len(), |_| stage.rng.usize(..notices.len().max(1)));
        for notice in &notices[..taken] {
            stage.note(|| format!("the webhook takes: {}", notice.summary()));
            stage.checker.heard(stage.world.now(), notice);
        }
        stage.delivered.extend_from_slice(&notices[..taken]);
        notices[taken..].to_vec()
    }
}
