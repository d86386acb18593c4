//! One network's work: read, plan and write, and again until there is nothing left to do.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use netmend_core::id::Target;
use netmend_core::report::evidence::{Evidence, Note, Run, Teardown, Veto};
use netmend_core::report::{Decision, Halt, Reason, Status, Undo};
use netmend_core::step::Step;
use netmend_core::time::after;

use super::{Gathered, Reader};
use crate::engine::Progress;
use crate::ledger::LedgerError;

/// A plan older than this is made afresh before a further write.
pub const FRESH: Duration = Duration::from_secs(5);

/// Tries at one resource in one run. This only stops a live fight.
const MAX_TRIES: usize = 30;

/// The pauses in seconds between refusals of one and the same write, after which it has failed. EC2
/// can take seconds to know of a table that it has just made.
const REFUSAL_PAUSES: [u64; 4] = [0, 1, 2, 4];

const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// What a survey tells a worker.
#[derive(Default)]
pub struct Brief<'p> {
    /// Without this, it is the run's only worker and takes on whatever its work leads to.
    pub place: Option<&'p Target>,
    /// It has no repair to make.
    pub is_new_work: bool,
    /// A cap judges the run as a whole, and must not be passed network by network. So a worker
    /// spends one only on what the survey counted, and keeps to what the survey refused.
    pub counted: BTreeSet<Target>,
    pub over_limit: Vec<&'p Decision>,
}

#[derive(Default)]
pub struct Ended {
    /// Decisions that were applied, or that this run will not try again.
    pub finished: Vec<Decision>,
    /// The other decisions of the last plan.
    pub last: Vec<Decision>,
    pub delays: Vec<f64>,
    /// It has come across work for the next survey to count.
    pub found_more: bool,
}

pub struct Worker<'p, 'a> {
    pub(super) reader: &'p mut Reader<'a>,
    brief: Brief<'p>,
    /// No wait goes on past this.
    give_up: Timestamp,
    /// The steps of each try so far, and whether the cloud refused them or they were overtaken.
    tries: Vec<(Target, Option<Vec<Step>>)>,
    pub(super) overtaken: Vec<Step>,
    /// What the cloud has performed of the present try.
    pub(super) performed: Vec<Step>,
    /// The parts that were done of decisions that then had to be planned again.
    begun: BTreeMap<Target, Decision>,
    ended: Ended,
}

/// How a try at carrying out a decision has ended.
pub enum Written {
    Applied,
    /// The ledger or a read shows that the plan is out of date.
    Outdated,
    /// The cloud says that the precondition no longer holds.
    Changed(String),
    Busy(String),
    /// The run has put the decision off, and the cloud has not been asked.
    Left(Run),
    /// The run has tried to write the resource too often.
    Outrun,
    /// The cloud has said this often that it is busy.
    Stuck {
        times: usize,
        cause: String,
    },
    /// A last look gave another decision.
    Overruled(Box<dyn Evidence + Send + Sync>),
    Denied(String),
    Failed(String),
}

/// What a round of writing calls for next.
enum Next {
    /// Every write was made.
    Confirm,
    PlanAgain(Duration),
    Rest,
}

impl<'p, 'a> Worker<'p, 'a> {
    pub fn new(reader: &'p mut Reader<'a>, brief: Brief<'p>) -> Self {
        // Time spent in line is not time spent waiting for this network.
        let give_up = reader.shared.options.give_up(reader.shared.now());
        let (tries, overtaken, performed, begun, ended) = Default::default();
        Self { reader, brief, give_up, tries, overtaken, performed, begun, ended }
    }

    /// `gathered` is a plan to start from, if there is a fresh one.
    pub async fn work(mut self, gathered: Option<Gathered>) -> Ended {
        let last = self.converge(gathered).await;
        let mut last =
            last.unwrap_or_else(|error| self.reader.shared.no_ledger(&self.reader.work, &error));
        last.retain(|decision| decision.finding.status != Some(Status::Applied));
        self.ended.finished.extend(self.begun.into_values());
        Ended { last, ..self.ended }
    }

    async fn converge(
        &mut self,
        mut fresh: Option<Gathered>,
    ) -> Result<Vec<Decision>, LedgerError> {
        let (shared, give_up, place) = (self.reader.shared, self.give_up, self.brief.place);
        let mut pause = Duration::from_secs(1);
        loop {
            let mut gathered = match fresh.take() {
                Some(gathered) => gathered,
                None => self.reader.gather().await?,
            };
            // A failed read may be the reason why the place itself has no decision.
            gathered.decisions.retain(|it| {
                it.finding.is_failure() || place.is_none_or(|place| it.place() == *place)
            });
            let next = self.write_round(&mut gathered).await;
            self.reader.save(&mut gathered).await?;

            let wait = |Decision { finding, .. }: &Decision| {
                let until = shared.wait_for(finding, give_up)?;
                let is_busy = finding.reason == Reason::Busy;
                Some(if is_busy { until.max(after(shared.now(), pause)) } else { until })
            };
            let waits = gathered.decisions.iter().filter_map(wait).filter(|it| *it <= give_up);
            let until = match (next, waits.min()) {
                // The run's next survey shows the result.
                (Next::Confirm, None) if place.is_some() => return Ok(gathered.decisions),
                (Next::Confirm, _) => continue,
                (Next::PlanAgain(pause), _) => after(shared.now(), pause),
                (Next::Rest, Some(until)) => {
                    (shared.engine.progress)(Progress::Waiting { until });
                    pause = (pause * 2).min(LONGEST_PAUSE);
                    until
                }
                (Next::Rest, None) => return Ok(self.rest(gathered.decisions)),
            };
            shared.sleep_until(until).await;
            // Past the deadline, one more plan says what is left.
            if let Some(work) = self.reader.work.first().filter(|_| place.is_some()) {
                shared.admit(&work.scope, !self.brief.is_new_work).await;
            }
        }
    }

    /// Writes that are still busy at the end are given up, so that no later survey starts on them.
    fn rest(&mut self, decisions: Vec<Decision>) -> Vec<Decision> {
        let was_tried = |it: &Decision| {
            it.finding.reason == Reason::Busy
                && it.halt != Some(Halt::Left)
                && self.tries.iter().any(|(tried, _)| *tried == it.finding.resource)
        };
        let (busy, others): (Vec<_>, _) = decisions.into_iter().partition(was_tried);
        self.ended.finished.extend(busy);
        others
    }

    fn has_given_up_on(&self, resource: &Target) -> bool {
        let mut failed =
            self.ended.finished.iter().filter(|done| done.finding.status != Some(Status::Applied));
        self.reader.given_up.contains(resource)
            || failed.any(|done| done.finding.resource == *resource)
    }

    /// Carries out what the gate passed.
    async fn write_round(&mut self, gathered: &mut Gathered) -> Next {
        let shared = self.reader.shared;
        let mut decisions = std::mem::take(&mut gathered.decisions);
        let mut planned: Vec<_> =
            decisions.iter_mut().filter(|it| it.finding.status == Some(Status::Planned)).collect();
        planned.sort_by_key(|decision| decision.turn());
        // Steps in one network can depend on each other, so one surprise there stops the rest.
        let (mut next, mut stopped) = (Next::Rest, Vec::new());
        for decision in planned {
            let (resource, place) = (decision.finding.resource.clone(), decision.place());
            if self.has_given_up_on(&resource) {
                continue;
            }
            if self.brief.place.is_some()
                && decision.limit().is_some()
                && !self.brief.counted.contains(&resource)
            {
                match self.brief.over_limit.iter().find(|it| it.finding.resource == resource) {
                    Some(refused) => decision.clone_from(refused),
                    None => self.ended.found_more = true,
                }
                continue;
            }
            // A deletion is decided again from nothing, so it rests on no other step.
            let is_linked = !decision.finding.deletes();
            let stays =
                decision.action.after().iter().find(|id| self.has_given_up_on(&(*id).into()));
            let written = if let Some(gateway) = stays.cloned() {
                Written::Overruled(Box::new(Teardown::KeptForGateway { gateway }))
            } else if shared.out_of_time() {
                Written::Left(Run::OutOfTime)
            } else if is_linked && stopped.contains(&place) {
                Written::Left(Run::Queued)
            } else if !matches!(next, Next::Rest) && shared.now() > after(gathered.at, FRESH) {
                Written::Outdated
            } else if self.tries.iter().filter(|(tried, _)| *tried == resource).count() >= MAX_TRIES
            {
                Written::Outrun
            } else {
                let written = self.carry_out(gathered, decision).await;
                let refused =
                    matches!(written, Written::Changed(_)).then(|| decision.finding.steps.clone());
                self.tries.push((resource, refused));
                written
            };
            if is_linked && !matches!(written, Written::Applied) {
                stopped.push(place);
            }
            next = match (self.conclude(decision, written), next) {
                (Next::Rest, next) | (Next::Confirm, next @ Next::PlanAgain(_)) => next,
                (next, _) => next,
            };
        }
        gathered.decisions = decisions;
        next
    }

    /// Writes how a decision has ended into its finding.
    fn conclude(&mut self, decision: &mut Decision, written: Written) -> Next {
        let (performed, now) = (std::mem::take(&mut self.performed), self.reader.shared.now());
        let is_half_done = decision.action.is_teardown()
            && !(performed.is_empty() && decision.action.removed().is_empty())
            && matches!(written, Written::Denied(_) | Written::Failed(_) | Written::Changed(_));
        if !performed.is_empty() && matches!(written, Written::Outdated | Written::Left(_)) {
            let mut part = decision.clone();
            (part.finding.steps, part.finding.status) = (Vec::new(), Some(Status::Applied));
            let begun = self.begun.entry(part.finding.resource.clone()).or_insert(part);
            begun.finding.steps.extend(performed);
        }
        // An outage is worth waiting out, however often the cloud has said that it is busy.
        let keeps_trying =
            decision.action.repairs().is_some() && after(now, 2 * LONGEST_PAUSE) <= self.give_up;
        let finding = &mut decision.finding;
        match written {
            Written::Applied => {
                let begun = self.begun.remove(&finding.resource);
                finding.steps.splice(..0, begun.into_iter().flat_map(|it| it.finding.steps));
                finding.status = Some(Status::Applied);
            }
            Written::Outdated => return Next::PlanAgain(Duration::ZERO),
            Written::Left(why) => {
                decision.leave(&why, now);
                return Next::Rest;
            }
            Written::Stuck { cause, .. } if keeps_trying => {
                return self.conclude(decision, Written::Busy(cause));
            }
            Written::Changed(cause) => {
                // A write that differs from the last was refused for a race, and is no sign of trouble.
                let refused = self.tries.iter().filter_map(|(_, refused)| refused.as_ref());
                let refusals = refused.filter(|steps| **steps == finding.steps).count();
                if let Some(&pause) = REFUSAL_PAUSES.get(refusals.saturating_sub(1)) {
                    return Next::PlanAgain(Duration::from_secs(pause));
                }
                finding.note(&Note::KeepsRefusing { cause });
                finding.status = Some(Status::Failed);
            }
            Written::Busy(cause) => {
                finding.overrule(&Run::CloudBusy { cause });
                finding.until = Some(now);
                return Next::Rest;
            }
            Written::Outrun => decision.leave(&Run::Outrun, now),
            Written::Stuck { times, cause } => finding.overrule(&Veto::AlwaysBusy { times, cause }),
            Written::Overruled(why) => finding.overrule(&*why),
            Written::Denied(cause) => {
                finding.overrule(&Run::Refused { cause });
                finding.status = Some(Status::Failed);
            }
            Written::Failed(cause) => {
                finding.note(&Note::WriteFailed { cause });
                finding.status = Some(Status::Failed);
            }
        }
        if let Some(id) = decision.finding.resource.id().filter(|_| is_half_done) {
            decision.finding.note(&Note::HalfDone { undo: Undo(id.clone()) });
        }
        let applied = decision.finding.status == Some(Status::Applied);
        let since =
            decision.trigger(&self.reader.work).and_then(|trigger| trigger.at).filter(|_| applied);
        self.ended.delays.extend(since.map(|at| now.duration_since(at).as_secs_f64().max(0.0)));
        self.ended.finished.push(decision.clone());
        if applied { Next::Confirm } else { Next::PlanAgain(Duration::ZERO) }
    }
}
