//! What all the networks of one account's run share.

use crate::engine::Engine;
use crate::ledger::LedgerError;
use crate::notice::Post;
use crate::options::Options;
use crate::side_by_side::lock;
use jiff::Timestamp;
use netmend_core::id::{Account, Scope};
use netmend_core::policy::Policy;
use netmend_core::report::evidence::Run;
use netmend_core::report::{Decision, Finding, Reason};
use netmend_core::step::Step;
use netmend_core::text;
use netmend_core::work::{Focus, Work};
use std::borrow::Cow;
use std::sync::MutexGuard;
use std::time::Duration;
use tokio::sync::Mutex;

pub(crate) struct Shared<'a> {
    pub engine: &'a Engine,
    pub account: &'a Account,
    pub(super) options: &'a Options,
    pub(super) policy: Cow<'a, Policy>,
    /// The approved steps, with new tables given their ids as they are created.
    approved: std::sync::Mutex<Option<Vec<Step>>>,
    /// The run has a sweep in it.
    pub(super) sweeps: bool,
    /// No wait that a survey finds goes on past this.
    pub(super) give_up: Timestamp,
    /// Networks start in the order that they join a line. Repairs have their own.
    lines: [Mutex<()>; 2],
    pub(super) post: Post,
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
        let (lines, post) = Default::default();
        let sweeps = work.iter().any(|work| work.focus == Focus::All);
        let approved = options.approved.clone().into();
        Self { engine, account, options, policy, approved, sweeps, give_up, lines, post }
    }

    pub(super) fn now(&self) -> Timestamp {
        self.engine.clock.now()
    }

    pub(super) fn approved(&self) -> MutexGuard<'_, Option<Vec<Step>>> {
        lock(&self.approved)
    }

    pub(super) fn out_of_time(&self) -> bool {
        self.options.deadline.is_some_and(|deadline| self.now() >= deadline)
    }

    /// When to look at a finding again, if that is before `give_up`.
    pub(super) fn wait_for(&self, finding: &Finding, give_up: Timestamp) -> Option<Timestamp> {
        // Without a ledger, a wait would start again at every look.
        let waits = matches!(finding.reason, Reason::Settling | Reason::Busy)
            && self.engine.ledger.is_some();
        finding.until.filter(|until| waits && *until <= give_up)
    }

    pub(super) async fn sleep_until(&self, until: Timestamp) {
        if let Ok(wait) = Duration::try_from(until.duration_since(self.now()))
            && !wait.is_zero()
        {
            self.engine.clock.sleep(wait).await;
        }
    }

    /// Waits until the cloud has room for one more network. False once the deadline has passed.
    pub(super) async fn admit(&self, scope: &Scope, is_repair: bool) -> bool {
        let [new_work, repairs] = &self.lines;
        let _first_in_line = if is_repair { repairs } else { new_work }.lock().await;
        if !self.out_of_time()
            && let Ok(cloud) = self.engine.cloud(scope.provider())
        {
            cloud.room(scope).await;
        }
        !self.out_of_time()
    }

    /// The finding of work that the ledger has stopped.
    pub(super) fn no_ledger(&self, work: &[Work], error: &LedgerError) -> Vec<Decision> {
        let cause = text::chain(error);
        let evidence = match error {
            LedgerError::Clock(_) => Run::WrongClock { cause },
            _ => Run::NoLedger { cause },
        };
        let failure = |first: &Work| Decision {
            work: (0..work.len()).collect(),
            ..Decision::new(&first.scope, self.account, &evidence)
        };
        work.first().map(failure).into_iter().collect()
    }
}
