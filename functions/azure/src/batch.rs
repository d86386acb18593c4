//! One reconcile at a time for each subscription, over all the work that has arrived meanwhile.
//!
//! The host invokes `work` once for each message, many at once. Run apart, a burst of node events
//! would race to make the same write.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use netmend_core::id::Scope;
use netmend_core::work::Work;
use netmend_engine::{Engine, Options};
use tokio::sync::{mpsc, oneshot};

use crate::outbox::Outbox;

/// The host hands over a batch's messages almost together.
const GATHER: Duration = Duration::from_millis(25);
/// An invocation may wait for one run and then take part in the next. With a last slow write each,
/// both must fit in `functionTimeout` in host.json.
const WRITE_FOR: Duration = Duration::from_mins(4);
const WAIT_FOR: Duration = Duration::from_mins(3);

/// Work, and where to say whether it was finished.
type Job = (Work, oneshot::Sender<bool>);

/// The channels hold no more than the host has invocations open.
pub struct Batches(HashMap<Scope, mpsc::UnboundedSender<Job>>);

impl Batches {
    pub fn start(engine: &Arc<Engine>, outbox: &Arc<Outbox>) -> Self {
        let lane = |subscription| {
            let (jobs, receiver) = mpsc::unbounded_channel();
            // A task of its own, so that a dropped connection cannot cut a write short.
            tokio::spawn(run(engine.clone(), outbox.clone(), receiver));
            (Scope::azure(subscription), jobs)
        };
        Self(engine.policy().subscriptions().map(lane).collect())
    }

    /// Whether nothing is left to do, which is so for a subscription that has left the policy.
    pub async fn finish(&self, work: Work) -> bool {
        let Some(lane) = self.0.get(&work.scope) else { return true };
        let (tell, finished) = oneshot::channel();
        lane.send((work, tell)).is_ok() && finished.await == Ok(true)
    }
}

async fn run(engine: Arc<Engine>, outbox: Arc<Outbox>, mut jobs: mpsc::UnboundedReceiver<Job>) {
    while let Some(first) = jobs.recv().await {
        tokio::time::sleep(GATHER).await;
        let others = std::iter::from_fn(|| jobs.try_recv().ok());
        let (work, waiting): (Vec<_>, Vec<_>) = std::iter::once(first).chain(others).unzip();
        let deadline = Timestamp::now().checked_add(WRITE_FOR).ok();
        let options = Options { deadline, patience: WAIT_FOR, ..Options::apply() };
        let run = engine.run(&work, &options).await;
        outbox.add_metrics(&run.metrics);

        let mut carried = false;
        for (index, tell) in waiting.into_iter().enumerate() {
            let finished = !run.unfinished.contains(&index);
            carried |= tell.send(finished).is_ok() && finished;
        }
        if !carried {
            outbox.print();
        }
    }
}
