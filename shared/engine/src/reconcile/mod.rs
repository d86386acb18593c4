//! One account's reconcile: a survey of all the work, and then each network that needs something,
//! by itself and side by side with the others.

mod attempt;
mod delete;
mod gather;
mod last_look;
mod lost_writes;
mod network;
mod perform;
mod places;
mod survey;

use std::borrow::Cow;
use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use netmend_core::id::{Account, Scope};
use netmend_core::inventory::Inventory;
use netmend_core::policy::Policy;
use netmend_core::report::evidence::Run;
use netmend_core::report::{Decision, Finding, Outcome, Reason, Status};
use netmend_core::step::Step;
use netmend_core::text;
use netmend_core::work::{Focus, Trigger, Work};
use tokio::sync::Mutex;

pub(crate) use self::gather::{Gathered, Reader};
use crate::engine::Engine;
use crate::ledger::LedgerError;
use crate::notice::Post;
use crate::run::Options;

#[derive(Default)]
pub struct Reconciled {
    pub decisions: Vec<Decision>,
    pub referrals: Vec<(usize, Work)>,
    pub inventory: Inventory,
    /// Seconds from event to confirmed change.
    pub delays: Vec<f64>,
}

/// What all the networks of one account's run share.
pub(crate) struct Shared<'a> {
    pub engine: &'a Engine,
    pub account: &'a Account,
    options: &'a Options,
    policy: Cow<'a, Policy>,
    /// The approved steps, with new tables given their ids as they are created.
    approved: std::sync::Mutex<Option<Vec<Step>>>,
    /// The run has a sweep in it.
    sweeps: bool,
    /// No wait that a survey finds goes on past this.
    give_up: Timestamp,
    /// Networks start in the order that they join a line. Repairs have their own.
    new_work: Mutex<()>,
    repairs: Mutex<()>,
    post: Post,
}

impl<'a> Shared<'a> {
    pub fn new(
        engine: &'a Engine,
        account: &'a Account,
        work: &[&Work],
        options: &'a Options,
    ) -> Self {
        let mut policy = engine.informed_policy();
        if let Some(max_deletes) = options.max_deletes {
            policy.to_mut().limits.max_deletes = max_deletes;
        }
        if let Some(max_changes) = options.max_changes {
            policy.to_mut().limits.max_changes = max_changes;
        }
        let give_up = options.give_up(engine.clock.now());
        let (new_work, repairs, post) = Default::default();
        let sweeps = work.iter().any(|work| work.focus == Focus::All);
        let approved = options.approved.clone().into();
        Self {
            engine,
            account,
            options,
            policy,
            approved,
            sweeps,
            give_up,
            new_work,
            repairs,
            post,
        }
    }

    fn now(&self) -> Timestamp {
        self.engine.clock.now()
    }

    fn approved(&self) -> MutexGuard<'_, Option<Vec<Step>>> {
        self.approved.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn out_of_time(&self) -> bool {
        self.options.deadline.is_some_and(|deadline| self.now() >= deadline)
    }

    /// When to look at a finding again, if that is before `give_up`.
    fn wait_for(&self, finding: &Finding, give_up: Timestamp) -> Option<Timestamp> {
        // Without a ledger, a wait would start again at every look.
        let waits = matches!(finding.reason, Reason::Settling | Reason::Busy)
            && self.engine.ledger.is_some();
        finding.until.filter(|until| waits && *until <= give_up)
    }

    async fn sleep_until(&self, until: Timestamp) {
        if let Ok(wait) = Duration::try_from(until.duration_since(self.now()))
            && !wait.is_zero()
        {
            self.engine.clock.sleep(wait).await;
        }
    }

    /// Waits until the cloud has room for one more network. False once the deadline has passed.
    async fn admit(&self, scope: &Scope, is_repair: bool) -> bool {
        let _first_in_line = if is_repair { &self.repairs } else { &self.new_work }.lock().await;
        if let Some(cloud) =
            self.engine.clouds.get(&scope.provider()).filter(|_| !self.out_of_time())
        {
            cloud.room(scope).await;
        }
        !self.out_of_time()
    }

    /// The finding of work that the ledger has stopped.
    fn no_ledger(&self, work: &[Work], error: &LedgerError) -> Vec<Decision> {
        let evidence = Run::NoLedger { cause: text::chain(error) };
        let failure = |first: &Work| Decision {
            work: (0..work.len()).collect(),
            ..Decision::new(&first.scope, self.account, &evidence)
        };
        work.first().map(failure).into_iter().collect()
    }
}

pub async fn reconcile(
    engine: &Engine,
    account: &Account,
    work: &[&Work],
    options: &Options,
) -> Reconciled {
    let mut shared = Shared::new(engine, account, work, options);
    let couriers;
    (shared.post, couriers) = Post::open(engine, account);
    let run = async move {
        let work: Vec<_> = work.iter().copied().cloned().collect();
        let mut survey = Reader::new(&shared, work.clone());
        let mut reconciled = Reconciled::default();
        let last = survey::converge(&mut survey, &mut reconciled).await;
        let mut last = last.unwrap_or_else(|error| shared.no_ledger(&work, &error));
        last.retain(|decision| !is_covered(decision, &reconciled.decisions));
        for decision in
            last.iter_mut().filter(|it| options.write && it.finding.status == Some(Status::Planned))
        {
            decision.leave(
                if shared.out_of_time() { &Run::OutOfTime } else { &Run::Outrun },
                shared.now(),
            );
        }
        reconciled.decisions.extend(last);
        if options.write {
            shared.post.tell(engine, survey.pages.as_mut(), &work, &reconciled.decisions).await;
        }
        reconciled
    };
    // Notices go out while the run goes on. The couriers end when it has, and they have caught up.
    futures::join!(run, couriers).0
}

/// Whether the run has already reported on a decision's resource. After a change, a second finding
/// that the resource is now converged, or is being deleted, would add nothing.
fn is_covered(decision: &Decision, finished: &[Decision]) -> bool {
    finished.iter().any(|done| {
        done.finding.resource == decision.finding.resource
            && (decision.finding.outcome == Outcome::Ok
                || done.finding.status != Some(Status::Applied)
                || done.action.removal().is_some())
    })
}

/// The latest event among those that led to a decision.
pub fn trigger_of<'w>(work: &'w [Work], decision: &Decision) -> Option<&'w Trigger> {
    decision
        .work
        .iter()
        .filter_map(|&n| work.get(n)?.trigger.as_ref())
        .max_by_key(|trigger| trigger.at)
}
