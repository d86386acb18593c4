//! One seed: a storm of writers, events and faults, then a calm in which netmend must finish.

mod holds;
mod others;
mod teardown;

use std::collections::{BTreeMap, BTreeSet};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use fastrand::Rng;
use netmend_core::model::State;
use netmend_core::report::{Reason, Report};
use netmend_core::work::Work;
use netmend_embedded::wire::Wire;
use netmend_embedded::{Event, Mistake, Picture, Rig, World};
use netmend_engine::clock::Clock;
use netmend_engine::ledger::{Bucket, Ledger, Store};
use netmend_engine::selection::Selection;
use netmend_engine::{Engine, Options};
use object_store::memory::InMemory;

use crate::check::{Checker, Invariant, Violation};
use crate::finish;
use crate::hold::Hold;
use crate::lane::Lane;
use crate::plot::{Plot, plot};
use crate::properties::Situation;
use crate::stage::{Luck, Run, Stage, lock};

/// Once faults stop, netmend is done within this many sweeps, a grace period apart. The longest
/// chain is a table that routes to a NAT gateway that holds an address: each is seen unused in
/// one sweep and deleted in the next, and a last sweep finds nothing to do.
pub const ROUNDS: usize = 7;

/// Longer than either grace period and the limits' window.
const ROUND: Duration = Duration::from_mins(61);
const TICK: Duration = Duration::from_millis(100);

/// A run that takes this many turns will never end.
const STUCK: usize = 100_000;

/// The most functions that run at once.
const CROWD: u8 = 8;

const EVERYTHING: &str = r#""associate", "group", "mirror", "cleanup", "teardown""#;

#[derive(Clone, Copy, Debug, Default)]
pub struct Trial {
    pub seed: u64,
    /// Also crash at this crash point, counted from 1.
    pub crash_at: Option<usize>,
    pub traced: bool,
}

pub struct Outcome {
    pub violations: Vec<Violation>,
    /// How often each fault and each kind of write happened.
    pub tally: BTreeMap<&'static str, usize>,
    /// How many crash points the storm passed.
    pub points: usize,
    /// How many sweeps the calm took.
    pub rounds: usize,
    pub trace: Vec<String>,
}

/// A function invocation in progress.
struct Worker {
    run: usize,
    sweeps: bool,
    future: Pin<Box<dyn Future<Output = Report>>>,
}

struct Driver {
    rng: Rng,
    plot: Plot,
    /// The operator's view, with no faults.
    rig: Rig,
    store: Arc<dyn Store>,
    /// What `store` keeps its files in.
    memory: Arc<InMemory>,
    stage: Arc<Mutex<Stage>>,
    workers: Vec<Worker>,
    started: usize,
    queue: Vec<Event>,
    /// The policy's features and limits, as TOML.
    settings: String,
    holds: Vec<Hold>,
    options: Options,
}

impl Trial {
    pub fn seed(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    /// The seed's estate once others have been at it, for the properties to try.
    pub fn situation(self) -> Result<Situation, Mistake> {
        let mut driver = self.open()?;
        for _ in 0..driver.rng.u8(..12) {
            driver.disturb()?;
        }
        let past = driver.stage().checker.history.clone();
        Ok(Situation::new(format!("seed {}", self.seed), &driver.rig, &driver.memory, past))
    }

    fn open(self) -> Result<Driver, Mistake> {
        Lane::start_following();
        let mut driver = Driver::new(self)?;
        driver.plot.openings.clone().iter().for_each(|opening| driver.act(opening));
        if driver.plot.seen_before {
            driver.first_sweep()?;
        }
        Ok(driver)
    }

    pub fn run(self) -> Result<Outcome, Mistake> {
        let mut driver = self.open()?;
        driver.storm()?;
        let points = driver.stage().points;
        let rounds = driver.calm()?;
        let history = finish(driver.rig.ledger.history(None, usize::MAX))?;
        let stage = &mut *driver.stage();
        stage.checker.look_back(&history, &stage.delivered, &stage.troubled);
        Ok(Outcome {
            violations: std::mem::take(&mut stage.checker.violations),
            tally: std::mem::take(&mut stage.tally),
            points,
            rounds,
            trace: stage.trace.take().unwrap_or_default(),
        })
    }
}

impl Driver {
    fn new(trial: Trial) -> Result<Self, Mistake> {
        let mut rng = Rng::with_seed(trial.seed);
        let plot = plot(&mut rng);
        let world = World::sketch(&plot.sketch)?;
        let enforce = match rng.u8(..10) {
            0 => r#""associate""#,
            1 => r#""group", "mirror", "cleanup""#,
            _ => EVERYTHING,
        };
        // A script is about a wait, and must not be cut short by a limit or a fault.
        let is_scripted = !plot.script.is_empty();
        let settings = format!(
            "enforce = [{enforce}]\nlimits = {{ settle = '{}s', grace = '{}m', address_grace = '25m', \
             teardown_grace = '{}m', max_deletes = {}, max_changes = {}, max_repairs = {} }}",
            rng.u8(..2) * 30,
            rng.u8(..3).min(u8::from(!plot.has_no_grace)) * 15,
            if is_scripted { 20 } else { rng.u8(..2) * 10 },
            if is_scripted { 6 } else { rng.usize(1..=6) },
            rng.usize(2..=12),
            rng.usize(1..=3),
        );
        let policy = world.policy(&format!("{settings}\n{}", plot.settings))?;
        let outside = plot.outside.as_deref().map(|scope| world.target(scope)).transpose()?;
        let memory = Arc::new(InMemory::new());
        let store = Arc::new(Bucket(memory.clone()));
        let mut stage = Stage {
            checker: Checker::new(policy.clone(), outside, world.now(), world.estate()),
            world: world.clone(),
            rng: rng.fork(),
            fault_rate: if is_scripted { 0 } else { [0, 20, 50, 120][rng.usize(..4)] },
            points: 0,
            crash_at: trial.crash_at,
            runs: BTreeMap::new(),
            troubled: BTreeSet::new(),
            webhook_is_down: false,
            delivered: Vec::new(),
            tally: plot.twists.iter().map(|twist| (*twist, 1)).collect(),
            trace: trial.traced.then(Vec::new),
        };
        // The waits here are short, so a warning lasts as long as its wait, and would hide a fault in that.
        let is_for_review = rng.u8(..3) == 0;
        stage.checker.is_attended = is_for_review;
        stage.count(if is_for_review { "attended seeds" } else { "unattended seeds" });
        stage.note(|| {
            format!("seed {}\n{settings}\n{}\n{}", trial.seed, plot.settings, plot.sketch)
        });
        let mut rig = Rig::new(world, policy);
        rig.ledger = Ledger::new(store.clone());
        Ok(Self {
            rng,
            plot,
            rig,
            store,
            memory,
            stage: Arc::new(Mutex::new(stage)),
            workers: Vec::new(),
            started: 0,
            queue: Vec::new(),
            settings,
            holds: Vec::new(),
            options: Options {
                patience: Duration::from_mins(1),
                is_for_review,
                ..Options::apply()
            },
        })
    }

    fn stage(&self) -> MutexGuard<'_, Stage> {
        lock(&self.stage)
    }

    /// A sweep before the storm, which meets no fault and passes no crash point.
    fn first_sweep(&mut self) -> Result<(), Mistake> {
        let fault_rate = std::mem::take(&mut self.stage().fault_rate);
        let crash_at = self.stage().crash_at.take();
        let _ = self.alone(None)?;
        let stage = &mut *self.stage();
        (stage.fault_rate, stage.crash_at, stage.points) = (fault_rate, crash_at, 0);
        Ok(())
    }

    /// Bursts of activity, with idle minutes between them.
    fn storm(&mut self) -> Result<(), Mistake> {
        let mut script = std::mem::take(&mut self.plot.script).into_iter();
        for _ in 0..self.rng.u8(3..=5) {
            script.next().iter().for_each(|next| self.act(next));
            let is_down = self.rng.u8(..6) == 0;
            self.stage().webhook_is_down = is_down;
            for _ in 0..self.rng.u8(..3) {
                self.disturb()?;
            }
            // A crowd is what a burst of events makes when each wakes a function of its own.
            let crowded = self.rng.u8(..12) == 0 || self.plot.always_crowded;
            let (mut invocations, at_once) =
                if crowded { (self.rng.u8(3..=CROWD), CROWD) } else { (self.rng.u8(1..=3), 2) };
            let mut disturbances = self.rng.u8(..4);
            while invocations > 0 || !self.workers.is_empty() {
                let room = self.workers.is_empty()
                    || (self.workers.len() < usize::from(at_once)
                        && (crowded || self.rng.u8(..3) == 0));
                if invocations > 0 && room {
                    invocations -= 1;
                    self.invoke(if crowded { 1 } else { usize::MAX })?;
                } else if disturbances > 0 && self.rng.u8(..16) == 0 {
                    disturbances -= 1;
                    self.disturb()?;
                } else {
                    self.turn()?;
                }
            }
            let idle = Duration::from_mins([0, 2, 9, 16, 26][self.rng.usize(..5)]);
            self.advance(idle);
        }
        Ok(())
    }

    /// Returns the number of sweeps until one had nothing to do or to wait for.
    fn calm(&mut self) -> Result<usize, Mistake> {
        // The operator enforces everything and lifts limits and holds. Others finish their work.
        let limits = &self.rig.policy.limits;
        self.settings = format!(
            "enforce = [{EVERYTHING}]\nlimits = {{ grace = '{}s', address_grace = '25m', \
             teardown_grace = '{}s', max_deletes = 100 }}",
            limits.grace.as_secs(),
            limits.teardown_grace.as_secs()
        );
        self.deploy()?;
        {
            let stage = &mut *self.stage();
            (stage.fault_rate, stage.crash_at, stage.webhook_is_down) = (0, None, false);
            stage.note(|| "the storm ends".into());
        }
        self.lift_all_holds()?;
        self.advance(ROUND);
        for ending in self.plot.endings.clone() {
            self.act(&ending);
        }
        for round in 1..=ROUNDS {
            self.advance(ROUND);
            let (report, wrote) = self.alone(None)?;
            let mut unfinished = wrote | self.finish_clusters()?;
            for finding in &report.findings {
                if finding.reason == Reason::Contested {
                    self.resume(&finding.resource.to_string())?;
                }
                unfinished |= self.attend_to(finding)?;
                unfinished |= matches!(
                    finding.reason,
                    Reason::Contested | Reason::GracePeriod | Reason::Settling
                );
            }
            if !unfinished {
                self.advance(Duration::from_hours(48));
                let (_, wrote) = self.alone(None)?;
                let picture = Picture::of(&self.rig.world.estate());
                let stage = &mut *self.stage();
                stage.note(|| picture.0.iter().map(|line| format!("\n  {line}")).collect());
                if wrote {
                    stage
                        .checker
                        .fail(Invariant::Convergence, "it wrote after it had settled".into());
                }
                stage.checker.settled();
                return Ok(round);
            }
        }
        self.stage().checker.fail(Invariant::Convergence, format!("not done in {ROUNDS} sweeps"));
        Ok(ROUNDS)
    }

    /// AKS tries again to finish each deletion and each move to Overlay. A blocked deletion shows
    /// only in its events, so they are delivered. Returns whether there was any.
    fn finish_clusters(&mut self) -> Result<bool, Mistake> {
        let before = self.rig.world.estate();
        self.rig.world.take_events();
        for cluster in before.clusters.values().filter(|cluster| cluster.state != State::Ready) {
            let verb = if cluster.kubenet { "delete" } else { "finish-overlay" };
            self.act(&("aks", format!("{verb} {}", cluster.id.name())));
        }
        let work = Event::work(&self.rig.world.take_events())?;
        Ok(!work.is_empty() && self.alone(Some(work)).map(|_| true)?)
    }

    /// One run, with no other. Returns its report and whether it wrote.
    fn alone(&mut self, work: Option<Vec<Work>>) -> Result<(Report, bool), Mistake> {
        self.rig.world.take_calls();
        self.start(work);
        loop {
            if let Some(report) = self.turn()? {
                return Ok((report, !self.rig.world.take_calls().is_empty()));
            }
        }
    }

    /// Starts a function on the schedule or on up to `most` events. Events are lost, repeated, left
    /// for later and taken in any order.
    fn invoke(&mut self, most: usize) -> Result<(), Mistake> {
        self.queue.extend(self.rig.world.take_events());
        self.rng.shuffle(&mut self.queue);
        let mut batch = Vec::new();
        for event in self.queue.split_off(self.queue.len().saturating_sub(most)) {
            let fate = ["events lost", "events repeated", "events late"].get(self.rng.usize(..8));
            let fate = fate.copied().unwrap_or("events on time");
            self.stage().count(fate);
            self.queue
                .extend(matches!(fate, "events repeated" | "events late").then(|| event.clone()));
            batch.extend(matches!(fate, "events repeated" | "events on time").then_some(event));
        }
        let work = Event::work(&batch)?;
        let sweeps = work.is_empty() || self.rng.u8(..3) == 0;
        self.start((!sweeps).then_some(work));
        Ok(())
    }

    fn start(&mut self, work: Option<Vec<Work>>) {
        self.started += 1;
        let (run, sweeps, options) = (self.started, work.is_none(), self.options.clone());
        let luck = Luck { stage: self.stage.clone(), run };
        let wire = Wire::new(&self.rig.world, luck.clone());
        let engine = (wire.connect(Engine::new(self.rig.policy.clone()), self.store.clone()))
            .with_publisher(wire)
            .with_clock(Arc::new(luck));
        let mut stage = lock(&self.stage);
        let view = stage.checker.view(run, self.rig.world.now());
        stage.runs.insert(run, Run { view, ..Run::default() });
        stage.count(if self.workers.is_empty() { "runs" } else { "runs beside another" });
        if self.workers.len() + 1 == usize::from(CROWD) {
            stage.count("times with eight functions at once");
        }
        stage.note(|| match &work {
            None => format!("run {run} starts a sweep"),
            Some(work) => format!(
                "run {run} starts on {:?}",
                work.iter().map(|w| &w.focus).collect::<Vec<_>>()
            ),
        });
        let future = Box::pin(async move {
            let work = match work {
                Some(work) => work,
                None => engine.backfill(&Selection::default()).await.work,
            };
            engine.run(&work, &options).await.report
        });
        self.workers.push(Worker { run, sweeps, future });
    }

    /// Lets one worker take one step. Returns its report if that was its last.
    fn turn(&mut self) -> Result<Option<Report>, Mistake> {
        let now = self.rig.world.now();
        let wakes =
            self.workers.iter().map(|worker| self.stage().run(worker.run).wakes).min().flatten();
        self.advance(
            wakes.and_then(|at| at.duration_since(now).try_into().ok()).unwrap_or(TICK).max(TICK),
        );

        if self.stage().checker.has_torn_one_down()
            && let Some(wakes) = self.plot.half_way.take()
        {
            self.act(&wakes);
        }

        let index = self.rng.usize(..self.workers.len());
        let Worker { run, sweeps, ref mut future } = self.workers[index];
        lock(&self.stage).run(run).wakes = None;
        let poll = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let mut stage = lock(&self.stage);
        stage.count("turns");
        if stage.tally["turns"] > STUCK {
            return Err(Mistake(format!("run {run} never ends")));
        }
        let report = match poll {
            Poll::Ready(report) => Some(report),
            Poll::Pending if stage.run(run).crashed => None,
            Poll::Pending => return Ok(None),
        };
        let Run { view, .. } = stage.runs.remove(&run).unwrap_or_default();
        match &report {
            Some(report) => {
                for f in &report.findings {
                    stage.note(|| {
                        format!(
                            "run {run} reports {} {} {:?}: {}",
                            f.reason,
                            f.resource.name(),
                            f.status,
                            f.message
                        )
                    });
                }
                stage.checker.reported(&view, report);
                if sweeps && !stage.troubled.contains(&run) {
                    stage.checker.swept(&view, report);
                }
            }
            None => {
                stage.trouble(run);
                stage.count("crashes");
                stage.note(|| format!("run {run} CRASHES"));
            }
        }
        drop(stage);
        self.workers.remove(index);
        Ok(report)
    }

    fn advance(&mut self, time: Duration) {
        self.rig.world.advance(time);
        self.expire_holds();
        self.stage().observe();
    }
}
