//! What lives from one invocation to the next, and what it does with a set of events.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use lambda_runtime::{Context, Error};
use netmend_aws::{Aws, Bus};
use netmend_core::id::{Meaning, Provider};
use netmend_core::report::evidence::Run;
use netmend_core::report::{Finding, Report};
use netmend_core::work::{Focus, Work};
use netmend_engine::event::Request;
use netmend_engine::ledger::Ledger;
use netmend_engine::probe::Answer;
use netmend_engine::selection::Selection;
use netmend_engine::webhook::Webhook;
use netmend_engine::{Backfill, Engine, Options, setup};

use crate::metrics;

/// Kept free at the end of an invocation, for the last write, its read-back and the ledger.
const RESERVE: Duration = Duration::from_secs(45);
/// How long to wait for a busy resource, on top of `settle`.
const BUSY_WAIT: Duration = Duration::from_secs(60);

pub struct Function {
    aws: Arc<Aws>,
    engine: Engine,
    /// Without one, sweeps and backfills are done here rather than fanned out.
    bus: Option<Arc<Bus>>,
    pub selector_keys: Vec<String>,
}

pub struct Outcome {
    pub report: Report,
    /// The positions of the events that are worth delivering again.
    pub unfinished: BTreeSet<usize>,
    /// How much work was fanned out.
    pub queued: usize,
    /// One for each probe.
    pub answers: Vec<Answer>,
}

/// Whether a failure keeps every account from its sweep, so that it is worth trying again at once.
pub fn stops_a_cloud(finding: &Finding) -> bool {
    finding.is_failure() && matches!(finding.resource.meaning(), Meaning::Cloud(_))
}

impl Function {
    pub async fn from_env() -> Result<Self, Error> {
        let policy = setup::policy(None)?;
        if !policy.names(Provider::Aws) {
            return Err("the policy has no [aws] table, so this function would do nothing".into());
        }
        let aws = Arc::new(Aws::connect(&policy).await?);
        let ledger = setup::ledger_url(&policy)?;
        let actor = setup::actor("Lambda function", "AWS_LAMBDA_FUNCTION_NAME");
        let mut engine =
            Engine::new(policy).with_cloud(Provider::Aws, aws.clone()).with_actor(actor);
        if let Some(url) = ledger {
            let is_folder = url.scheme() == "file";
            engine = engine.with_ledger(if is_folder {
                Ledger::folder(&url)?
            } else {
                aws.ledger(&url)?
            });
        }
        let bus = setup::variable("NETMEND_EVENT_BUS").map(|name| Arc::new(aws.bus(&name)));
        if let Some(bus) = &bus {
            engine = engine.with_publisher(bus.clone());
        }
        if let Some(webhook) = Webhook::from_env(|arn| aws.secret(arn))? {
            engine = engine.with_publisher(Arc::new(webhook));
        }
        Ok(Self { selector_keys: engine.policy().selector_keys(), aws, engine, bus })
    }

    /// Does what all the events ask for in one run, so that those about one network coalesce.
    pub async fn serve(&self, events: &[&[Request]], context: &Context) -> Outcome {
        // A function's role is always in the function's own account.
        if let Some(account) = context.invoked_function_arn.split(':').nth(4) {
            self.aws.set_own_account(account);
        }
        let mut outcome = Outcome {
            report: Report::new(Vec::new()),
            unfinished: BTreeSet::new(),
            queued: 0,
            answers: Vec::new(),
        };
        let (work, askers): (Vec<_>, Vec<_>) =
            self.work_for(events, &mut outcome).await.into_iter().unzip();

        let answer = async {
            for request in events.iter().copied().flatten() {
                if let Request::Probe(probe) = request {
                    outcome.answers.push(self.engine.answer(probe).await);
                }
            }
        };
        // Side by side, so that a probe's reads hold up no repair.
        let options = self.options(context);
        let (mut run, ()) = tokio::join!(self.engine.run(&work, &options), answer);
        run.metrics.failures += outcome.report.findings.len();
        let swept = work.iter().any(|work| work.focus == Focus::All);
        metrics::emit(&context.env_config.function_name, &run.metrics, swept);
        outcome
            .unfinished
            .extend(run.unfinished.iter().filter_map(|&index| askers.get(index)).flatten());
        outcome.report.findings.extend(run.report.findings);
        outcome
    }

    /// The work to do here, each with the events that asked for it.
    async fn work_for(
        &self,
        events: &[&[Request]],
        outcome: &mut Outcome,
    ) -> Vec<(Work, Vec<usize>)> {
        let everything = Selection::default();
        let (mut here, mut backfills) = (Vec::new(), Vec::<(&Selection, Vec<usize>)>::new());
        for (index, requests) in events.iter().enumerate() {
            for request in *requests {
                let selection = match request {
                    Request::Work(work) => {
                        here.push((work.clone(), vec![index]));
                        continue;
                    }
                    Request::Probe(_) | Request::Ignored(_) => continue,
                    Request::Sweep => &everything,
                    Request::Backfill(selection) => selection,
                };
                // After an outage, many ticks of the schedule arrive together.
                match backfills.iter_mut().find(|(earlier, _)| *earlier == selection) {
                    Some((_, askers)) => askers.push(index),
                    None => backfills.push((selection, vec![index])),
                }
            }
        }
        for (selection, askers) in backfills {
            let Backfill { work, mut failures } = self.engine.backfill(selection).await;
            self.engine.record_listing(&failures).await;
            match &self.bus {
                None => here.extend(work.into_iter().map(|work| (work, askers.clone()))),
                Some(bus) => match bus.fan_out(&work).await {
                    Ok(()) => outcome.queued += work.len(),
                    Err(error) => failures.push(Finding::new(
                        Provider::Aws,
                        &Run::NotQueued { cause: error.to_string() },
                    )),
                },
            }
            for failure in failures {
                tracing::error!(resource = %failure.resource, "{}", failure.message);
                // One account that cannot be entered is no reason to sweep all the others again.
                if stops_a_cloud(&failure) {
                    outcome.unfinished.extend(&askers);
                }
                outcome.report.findings.push(failure);
            }
        }
        here
    }

    fn options(&self, context: &Context) -> Options {
        let end = context.deadline();
        let left = end.duration_since(std::time::SystemTime::now()).unwrap_or_default();
        Options {
            patience: self.engine.policy().longest_settle().saturating_add(BUSY_WAIT),
            deadline: Timestamp::try_from(end - RESERVE.min(left / 2)).ok(),
            ..Options::apply()
        }
    }
}
