//! Recording how sweeps go, and reading the ledger to say how things stand.

use std::collections::BTreeSet;

use itertools::Itertools;
use netmend_core::id::{Meaning, Provider, Scope};
use netmend_core::ledger::{Access, Sweeps};
use netmend_core::policy::OverLimit;
use netmend_core::report::{Finding, NoticeKind, Reason, Report};
use netmend_core::text;
use netmend_core::views::status::{Records, Standing};

use crate::engine::Engine;
use crate::ledger::{Entry, LedgerError};
use crate::selection::Selection;
use crate::side_by_side::{a_few_at_a_time, lock};

impl Engine {
    /// It calls no cloud. A part of the ledger that cannot be read does not hide the rest.
    pub async fn status(&self, selection: &Selection) -> Result<Standing, LedgerError> {
        let ledger = self.ledger()?;
        let (accounts, scopes) = futures::try_join!(ledger.accounts(), ledger.swept_scopes())?;
        let (holds, books, sweeps, history) = futures::join!(
            ledger.holds(),
            a_few_at_a_time(accounts.iter().map(|account| ledger.book(account)).collect()),
            a_few_at_a_time(scopes.iter().map(|scope| ledger.sweeps(scope)).collect()),
            ledger.deletions(),
        );
        let mut failures = Vec::new();
        let history = read(&mut failures, [history]).concat();
        let records = Records {
            holds: read(&mut failures, [holds]).pop().unwrap_or_default().value,
            books: read(&mut failures, books),
            sweeps: read(&mut failures, sweeps).into_iter().map(|it| it.value).collect(),
            deleted: history.iter().filter_map(Entry::deleted).collect(),
            failures,
        };
        Ok(Standing::of(records, &self.policy, |scope| selection.includes(scope), self.clock.now()))
    }

    /// Records what a [backfill](Self::backfill) has shown by listing the scopes: which have left,
    /// and which cannot be swept.
    pub async fn record_listing(&self, failures: &[Finding]) {
        let is_listed = |provider: Provider| {
            let answers = lock(&self.answers);
            let was_asked = if self.policy.has_members(provider) {
                answers.at.contains_key(&provider.into())
            } else {
                provider == Provider::Aws && !answers.found.home.is_empty()
            };
            was_asked
                && !failures.iter().any(|it| *it.resource.meaning() == Meaning::Cloud(provider))
        };
        let has_news = !failures.is_empty() || self.clouds.keys().copied().any(is_listed);
        let Some(ledger) = self.ledger.as_ref().filter(|_| has_news) else { return };
        let (known, policy) =
            (ledger.swept_scopes().await.unwrap_or_default(), self.informed_policy());
        let is_absent = |scope: &&Scope| {
            is_listed(scope.provider())
                && self.policy.may_cover(scope)
                && Access::to(scope, &policy) == Access::Left
        };
        let absent = known.iter().filter(is_absent);
        let record = |sweeps: &mut Sweeps| sweeps.record_absence(&policy, self.actor.as_deref());
        let each = absent.map(|it| self.change_sweeps(it, record));
        a_few_at_a_time(each.collect()).await;

        let mut unswept = Vec::new();
        for failure in failures {
            let is_hit = |scope: &&Scope| {
                let wider =
                    [Meaning::Cloud(scope.provider()), Meaning::Account(scope.account.clone())];
                wider.contains(failure.resource.meaning())
            };
            let scopes = known.iter().filter(is_hit).chain(&failure.scope).unique();
            unswept.extend(scopes.map(|it| Finding { scope: Some(it.clone()), ..failure.clone() }));
        }
        let report = Report::new(unswept);
        let failed = report.findings.iter().flat_map(|it| &it.scope).collect();
        self.record_sweeps(&BTreeSet::new(), &failed, &report).await;
    }

    /// Records a run's sweeps, and any limit or broken path that it has met elsewhere.
    pub(crate) async fn record_sweeps(
        &self,
        succeeded: &BTreeSet<&Scope>,
        failed: &BTreeSet<&Scope>,
        report: &Report,
    ) {
        // A backlog that drains needs nobody.
        let drains = self.policy.limits.over_limit == OverLimit::Drain;
        let needs_a_person = |it: &&Finding| {
            (it.is_failure() || it.alarm().is_some()) && !(drains && it.reason == Reason::OverLimit)
        };
        let trouble =
            report.findings.iter().filter(needs_a_person).into_group_map_by(|it| it.scope.as_ref());
        // The book shows the other breakers, and a failure outside a sweep is tried again.
        let lasts = |it: &&&Finding| {
            it.reason == Reason::OverLimit || it.reason.alarm() == Some(NoticeKind::Broken)
        };
        let troubled = trouble.iter().filter(|(_, all)| all.iter().any(|it| lasts(&it)));
        let troubled = troubled.filter_map(|(scope, _)| scope.as_ref());
        let (now, policy) = (self.clock.now(), self.informed_policy());
        let record = async |scope| {
            let has_failed = failed.contains(scope);
            // Signing in can also fail during the run, and that failure is in no scope.
            let nowhere = trouble.get(&None).filter(|_| has_failed);
            let own = nowhere.into_iter().chain(trouble.get(&Some(scope))).cloned().concat();
            // After a failure to list the accounts, nothing new is known of how one is reached.
            let access = Some(Access::to(scope, &policy)).filter(|it| *it != Access::Left);
            let change = |sweeps: &mut Sweeps| {
                sweeps.access = access.unwrap_or(sweeps.access);
                if has_failed || succeeded.contains(scope) {
                    sweeps.record(has_failed, &own, self.actor.as_deref(), now);
                } else {
                    own.iter().filter(lasts).for_each(|it| sweeps.record_meanwhile(it));
                }
            };
            self.change_sweeps(scope, change).await;
        };
        let scopes = succeeded.iter().chain(failed).chain(troubled).copied().sorted().dedup();
        let each: Vec<_> = scopes.map(&record).collect();
        a_few_at_a_time(each).await;
    }

    /// Without the change `status` shows an older sweep, and soon an overdue one. That errs on the
    /// safe side, so a failure here does not fail the run.
    async fn change_sweeps(&self, scope: &Scope, change: impl Fn(&mut Sweeps) + Send + Sync) {
        let Some(ledger) = &self.ledger else { return };
        let change = |sweeps: &mut Sweeps| {
            sweeps.scope = Some(scope.clone());
            change(sweeps);
        };
        let changed = async {
            ledger.update(&*self.clock, &mut ledger.sweeps_to_write(scope).await?, change).await
        };
        if let Err(error) = changed.await {
            tracing::warn!(error = ?text::chain(&error), "could not record a sweep");
        }
    }
}

fn read<T>(
    failures: &mut Vec<String>,
    results: impl IntoIterator<Item = Result<T, LedgerError>>,
) -> Vec<T> {
    let (values, errors): (Vec<_>, Vec<LedgerError>) = results.into_iter().partition_result();
    failures.extend(errors.iter().map(|error| text::chain(error)));
    values
}
