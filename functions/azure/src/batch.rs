//! Reconciling together all the work that has arrived for a subscription.
//!
//! The host invokes `work` once for each message, many at once. Run apart, a burst of node events
//! would race to make the same write. A run that sweeps, waits or is slow lets the next one start, so
//! that no repair stands behind it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use netmend_core::id::{Provider, Scope};
use netmend_core::work::{Focus, Work};
use netmend_engine::{Engine, Options, Progress};
use tokio::sync::{mpsc, oneshot};

use crate::outbox::Outbox;

/// The host hands over a batch's messages almost together.
const GATHER: Duration = Duration::from_millis(25);
/// How long a run keeps the next from starting.
const ALONE_FOR: Duration = Duration::from_secs(2);
/// With a last slow write, a run must fit in `functionTimeout` in host.json.
const WRITE_FOR: Duration = Duration::from_mins(4);
const WAIT_FOR: Duration = Duration::from_mins(3);

/// Work, and where to say whether it was finished.
type Job = (Work, oneshot::Sender<bool>);

/// The channels hold no more than the host has invocations open.
pub struct Batches {
    engine: Engine,
    outbox: Arc<Outbox>,
    /// A subscription gets its lane with its first work, since management groups gain new ones.
    lanes: Mutex<HashMap<Scope, mpsc::UnboundedSender<Job>>>,
}

impl Batches {
    pub fn new(engine: &Engine, outbox: &Arc<Outbox>) -> Self {
        Self { engine: engine.clone(), outbox: outbox.clone(), lanes: Mutex::default() }
    }

    fn lane(&self, scope: &Scope) -> mpsc::UnboundedSender<Job> {
        let start = || {
            let (jobs, receiver) = mpsc::unbounded_channel();
            tokio::spawn(run_lane(self.engine.clone(), self.outbox.clone(), receiver));
            jobs
        };
        let mut lanes = self.lanes.lock().unwrap_or_else(PoisonError::into_inner);
        lanes.entry(scope.clone()).or_insert_with(start).clone()
    }

    /// Whether nothing is left to do, which is so for a subscription that has left the policy.
    pub async fn finish(&self, work: Work) -> bool {
        if work.scope.provider() != Provider::Azure || !self.engine.policy().may_cover(&work.scope)
        {
            return true;
        }
        let lane = self.lane(&work.scope);
        let (tell, finished) = oneshot::channel();
        lane.send((work, tell)).is_ok() && finished.await == Ok(true)
    }
}

async fn run_lane(engine: Engine, outbox: Arc<Outbox>, mut jobs: mpsc::UnboundedReceiver<Job>) {
    while let Some(first) = jobs.recv().await {
        tokio::time::sleep(GATHER).await;
        let batch: Vec<Job> =
            std::iter::once(first).chain(std::iter::from_fn(|| jobs.try_recv().ok())).collect();
        let sweeps = batch.iter().any(|(work, _)| work.focus == Focus::All);
        let (step_aside, mut stepped_aside) = mpsc::channel(1);
        let engine = engine.clone().with_progress(move |progress| {
            if matches!(progress, Progress::Waiting { .. }) {
                // Only the first wait is listened for.
                let _ = step_aside.try_send(());
            }
        });
        // A task of its own, so that a dropped connection cannot cut a write short.
        tokio::spawn(run(engine, outbox.clone(), batch));
        // The channel also closes when the run ends and drops its engine.
        let _ = tokio::time::timeout(
            if sweeps { Duration::ZERO } else { ALONE_FOR },
            stepped_aside.recv(),
        )
        .await;
    }
}

async fn run(engine: Engine, outbox: Arc<Outbox>, batch: Vec<Job>) {
    let (work, invocations): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    let deadline = Timestamp::now().checked_add(WRITE_FOR).ok();
    let run =
        engine.run(&work, &Options { deadline, patience: WAIT_FOR, ..Options::apply() }).await;
    outbox.add_metrics(&run.metrics);

    let mut carried = false;
    for (index, tell) in invocations.into_iter().enumerate() {
        let finished = !run.unfinished.contains(&index);
        carried |= tell.send(finished).is_ok() && finished;
    }
    if !carried {
        outbox.print();
    }
}
