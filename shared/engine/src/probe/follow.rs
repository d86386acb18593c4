//! Sending a probe through a deployment, and finding the stage that loses it.
//!
//! A lost message leaves no trace. So further probes are put in ever further from the ledger, and
//! the first that does not arrive shows the stage.

use std::time::Duration;

use async_trait::async_trait;
use netmend_core::text;
use netmend_core::time::after;

use super::mark::{Answer, Mark, Probe, READ_FOR};
use crate::cloud::CloudError;
use crate::engine::Engine;

const POLL: Duration = Duration::from_millis(500);

const LOST_ON_BUS: &str = "One put straight on the queue did. Check that the bus exists, that its \
    rule is enabled, and that the rule may write to the queue and use its key.";
const LOST_IN_QUEUE: &str = "The worker answers when it is called, so nothing is taking messages \
    off the queue, or they wait behind others. Check its trigger and the queue's length.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    /// AWS: the event bus, with its rule for the queue.
    Bus,
    /// Azure: the function that Event Grid calls.
    EventFunction,
    Queue,
    Worker,
    Ledger,
}

/// Why a probe left no mark.
#[derive(Debug, PartialEq)]
pub struct Stopped {
    /// `None` if the caller's credentials are not enough to tell.
    pub stage: Option<Stage>,
    pub cause: String,
}

impl Stopped {
    pub fn at(stage: Stage, cause: impl ToString) -> Self {
        Self { stage: Some(stage), cause: cause.to_string() }
    }

    /// A refusal is about the caller, and says nothing of the stage.
    pub fn by(error: &CloudError, stage: Stage) -> Self {
        match error {
            CloudError::Denied(cause) => {
                Self { stage: None, cause: format!("Your credentials were refused: {cause}") }
            }
            _ => Self::at(stage, error),
        }
    }
}

/// A deployed function, and the ways into it.
#[async_trait]
pub trait Deployment: Sync {
    /// In the order that an event passes them.
    fn stages(&self) -> [Stage; 4];

    /// Puts a probe in where events come in.
    async fn send(&self, probe: &Probe) -> Result<(), Stopped>;

    /// Puts one straight on the queue. `None` if the way in already shows whether it got that far.
    async fn enqueue(&self, probe: &Probe) -> Option<Result<(), Stopped>>;

    /// Hands one straight to the program.
    async fn call(&self, probe: &Probe) -> Result<Answer, Stopped>;
}

impl Engine {
    /// `patience` is how long a probe may take to arrive.
    pub async fn follow_probe(
        &self,
        deployment: &dyn Deployment,
        patience: Duration,
    ) -> Result<Mark, Stopped> {
        let probe = Probe::new(true);
        // First, so that a ledger which cannot be read is not waited for.
        self.await_mark(&probe, Duration::ZERO, |_| true).await?;
        match deployment.send(&probe).await {
            // A program that cannot start is refused in the same way.
            Err(refused) if refused.stage == Some(Stage::Queue) => {
                return Err(self.try_worker(deployment).await.err().unwrap_or(refused));
            }
            sent => sent?,
        }
        if self.await_mark(&probe, patience, |_| true).await?.is_none() {
            let stopped = self.diagnose(deployment, patience).await;
            // It may only have been behind other work.
            self.await_mark(&probe, Duration::ZERO, |_| true).await?.ok_or(stopped)?;
        }
        // The mark is written twice. The second waits for the reads.
        let mark =
            self.await_mark(&probe, READ_FOR + patience, |mark| mark.reach.is_some()).await?;
        let cause = "It took the probe, and never finished its reads. Its log may say why.";
        mark.ok_or(Stopped::at(Stage::Worker, cause))
    }

    async fn diagnose(&self, deployment: &dyn Deployment, patience: Duration) -> Stopped {
        let lost = format!("The probe did not arrive within {}.", text::duration(patience));
        let found = async {
            self.try_worker(deployment).await?;
            let probe = Probe::new(false);
            let queued = deployment.enqueue(&probe).await.transpose()?;
            let arrived =
                queued.is_some() && self.await_mark(&probe, patience, |_| true).await?.is_some();
            Ok(if arrived {
                Stopped::at(Stage::Bus, LOST_ON_BUS)
            } else {
                Stopped::at(Stage::Queue, LOST_IN_QUEUE)
            })
        };
        let Stopped { stage, cause } = found.await.unwrap_or_else(|stopped| stopped);
        Stopped { stage, cause: format!("{lost} {cause}") }
    }

    async fn try_worker(&self, deployment: &dyn Deployment) -> Result<(), Stopped> {
        let probe = Probe::new(false);
        if let Some(cause) = deployment.call(&probe).await?.unmarked {
            return Err(Stopped::at(Stage::Ledger, format!("The worker says: {cause}")));
        }
        let elsewhere = "The worker writes to another ledger than this policy's.";
        let mark = self.await_mark(&probe, Duration::ZERO, |_| true).await?;
        mark.map(drop).ok_or(Stopped::at(Stage::Ledger, elsewhere))
    }

    async fn await_mark(
        &self,
        probe: &Probe,
        patience: Duration,
        is_enough: fn(&Mark) -> bool,
    ) -> Result<Option<Mark>, Stopped> {
        let end = after(self.clock.now(), patience);
        loop {
            let mark = async { self.ledger()?.get(&probe.key()).await }.await.map_err(|error| {
                let cause =
                    format!("The probe's mark cannot be looked for: {}", text::chain(&error));
                Stopped { stage: None, cause }
            })?;
            let mark = mark.map(|(mark, _)| mark).filter(is_enough);
            if mark.is_some() || self.clock.now() >= end {
                return Ok(mark);
            }
            self.clock.sleep(POLL).await;
        }
    }
}
