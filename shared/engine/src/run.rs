//! A run: any mix of events, sweeps and backfills, reconciled account by account.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use netmend_core::id::{Account, Scope};
use netmend_core::inventory::Inventory;
use netmend_core::report::{Decision, Finding, Halt, Reason, Report, Status};
use netmend_core::text;
use netmend_core::work::{Focus, Work};
use serde::Serialize;
use tracing::Instrument;

use crate::discovery::Need;
use crate::engine::{Engine, Progress};
use crate::options::Options;
use crate::reconcile::reconcile;
use crate::side_by_side::a_few_at_a_time;
use crate::warning::Unwarned;

#[must_use]
pub struct Run {
    pub report: Report,
    /// The indexes of the work that failed or is still waiting, and is worth delivering again.
    pub unfinished: Vec<usize>,
    /// How many changes it could have made, but has left to a later run.
    pub left: usize,
    /// What was read, before any write.
    pub inventory: Inventory,
    pub metrics: Metrics,
    /// The deletions that its report is the first to warn of.
    pub warnings: Vec<Unwarned>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Metrics {
    pub changes: usize,
    pub refusals: usize,
    pub failures: usize,
    /// For each change that an event led to, how long after the event it was confirmed.
    pub event_to_fix_seconds: Vec<f64>,
    /// The scopes that it swept whole, with no failed read or write.
    pub sweeps_succeeded: usize,
    /// There was at least one.
    pub sweep_succeeded: bool,
}

/// Work, with the indexes of the run's own work that it stands for.
type Origins = (Work, Vec<usize>);

impl Engine {
    /// Reconciles all the work. Work that the policy does not cover is dropped.
    pub async fn run(&self, work: &[Work], options: &Options) -> Run {
        let (unfinished, left, inventory, metrics, warnings) = Default::default();
        let mut run =
            Run { report: Report::new(Vec::new()), unfinished, left, inventory, metrics, warnings };
        let mut failed = BTreeSet::new();
        let is_covered = |(_, work): &(usize, &Work)| {
            self.policy.may_cover(&work.scope) && self.clouds.contains_key(&work.scope.provider())
        };
        let covered = work.iter().enumerate().filter(is_covered);
        let mut pending = covered.map(|(n, work)| (work.clone(), vec![n])).collect_vec();
        let (mut reached, mut cut_short) = (BTreeSet::new(), BTreeSet::new());

        // A network in another subscription is reconciled after the cluster that it mirrors, and
        // refers on to nothing.
        while !pending.is_empty() {
            let accounts =
                self.by_account(std::mem::take(&mut pending), &mut run, &mut failed).await;
            let (done, total) = (&AtomicUsize::new(0), accounts.len());
            let each = accounts.iter().map(|(account, origins)| async move {
                let work = origins.iter().map(|(work, _)| work).collect_vec();
                let events =
                    text::list(work.iter().filter_map(|it| Some(&it.trigger.as_ref()?.id)));
                let span = tracing::info_span!("reconcile", %account, events = ?events);
                let reconciled = reconcile(self, account, &work, options).instrument(span).await;
                let done = done.fetch_add(1, Ordering::Relaxed) + 1;
                (self.progress)(Progress::Accounts { done, total });
                reconciled
            });
            let each = a_few_at_a_time(each.collect()).await;
            for (origins, reconciled) in accounts.values().zip(each) {
                let origins_of = |n: &usize| {
                    origins.get(*n).into_iter().flat_map(|(_, all)| all.iter().copied())
                };
                reached.extend(origins.iter().flat_map(|(_, all)| all.iter().copied()));
                run.warnings.extend(reconciled.decisions.iter().filter_map(Unwarned::of));
                for Decision { finding, work, action, halt, .. } in reconciled.decisions {
                    let is_left = halt == Some(Halt::Left);
                    run.left += usize::from(is_left || finding.reason == Reason::Stuck);
                    if is_left {
                        cut_short.extend(work.iter().flat_map(origins_of));
                    }
                    if finding.is_failure() {
                        failed.extend(work.iter().flat_map(origins_of));
                    }
                    if is_unfinished(&finding)
                        || (finding.reason == Reason::Stuck && action.repairs().is_some())
                    {
                        run.unfinished.extend(work.iter().flat_map(origins_of));
                    }
                    run.report.findings.push(finding);
                }
                for (n, referral) in reconciled.referrals {
                    pending.push((referral, origins_of(&n).collect()));
                }
                run.metrics.event_to_fix_seconds.extend(reconciled.delays);
                run.inventory.merge(reconciled.inventory);
            }
        }

        run.report = Report::new(std::mem::take(&mut run.report.findings));
        run.unfinished.sort_unstable();
        run.unfinished.dedup();
        let count =
            |keep: fn(&Finding) -> bool| run.report.findings.iter().filter(|f| keep(f)).count();
        run.metrics.changes = count(|finding| finding.status == Some(Status::Applied));
        run.metrics.refusals = count(Finding::is_refusal);
        run.metrics.failures = count(Finding::is_failure);
        let sweeps = |among: &BTreeSet<usize>| -> BTreeSet<_> {
            let work = among.iter().filter_map(|&n| work.get(n));
            work.filter(|work| work.focus == Focus::All).map(|work| &work.scope).collect()
        };
        let failed = sweeps(&failed);
        let succeeded = &sweeps(&reached) - &failed;
        run.metrics.sweeps_succeeded = succeeded.len();
        run.metrics.sweep_succeeded = !succeeded.is_empty();
        if options.write {
            let finished = &succeeded - &sweeps(&cut_short);
            self.record_sweeps(&finished, &failed, &run.report).await;
            // With no publisher, the log has had them.
            if self.publishers.is_empty()
                && !options.is_printed
                && let Err(error) = self.record_warnings(&run.warnings).await
            {
                tracing::warn!(error = ?text::chain(&error), "a warning will be given again");
            }
        }
        run
    }

    /// Sorts work by account, leaving out accounts that the credentials and the policy do not
    /// reach.
    async fn by_account(
        &self,
        work: Vec<Origins>,
        run: &mut Run,
        failed: &mut BTreeSet<usize>,
    ) -> BTreeMap<Account, Vec<Origins>> {
        let mut accounts = BTreeMap::<_, Vec<_>>::new();
        for origins in work {
            accounts.entry(origins.0.scope.account.clone()).or_default().push(origins);
        }
        let mut give_up = |failure: Box<Finding>, work: Vec<Origins>| {
            let origins = work.into_iter().flat_map(|(_, origins)| origins).collect_vec();
            run.unfinished.extend(&origins);
            failed.extend(origins);
            run.report.findings.push(*failure);
        };
        for provider in accounts.keys().map(|account| account.provider).collect::<BTreeSet<_>>() {
            let scopes = accounts.values().flat_map(|work| scopes(work)).collect_vec();
            match self.accounts(provider, Need::For(&scopes)).await {
                Ok(reached) => {
                    accounts.retain(|it, _| it.provider != provider || reached.contains(it))
                }
                Err(failure) => {
                    let lost = accounts.extract_if(.., |it, _| it.provider == provider);
                    give_up(failure, lost.flat_map(|(_, work)| work).collect());
                }
            }
        }
        let each = accounts.iter().map(|(account, work)| async move {
            (account.clone(), self.find_regions(account, Need::For(&scopes(work))).await)
        });
        for (account, found) in a_few_at_a_time(each.collect()).await {
            if let Err(failure) = found {
                give_up(failure, accounts.remove(&account).unwrap_or_default());
            }
        }
        let policy = self.informed_policy();
        accounts.values_mut().for_each(|all| all.retain(|(work, _)| policy.covers(&work.scope)));
        accounts.retain(|_, work| !work.is_empty());
        accounts
    }
}

fn scopes(work: &[Origins]) -> Vec<&Scope> {
    work.iter().map(|(work, _)| &work.scope).collect()
}

/// A denied write is finished: delivering it again would only be denied again.
fn is_unfinished(finding: &Finding) -> bool {
    match finding.reason {
        Reason::Settling | Reason::Busy => finding.until.is_some(),
        Reason::Denied => false,
        _ => finding.is_failure(),
    }
}
