//! Recording how sweeps go, and reading the ledger to say how things stand.

use std::collections::BTreeSet;

use itertools::Itertools;
use netmend_core::id::{Meaning, Scope};
use netmend_core::ledger::Sweeps;
use netmend_core::policy::OverLimit;
use netmend_core::report::{Finding, Reason, Report};
use netmend_core::text;
use netmend_core::views::status::{Records, Standing};

use crate::engine::Engine;
use crate::ledger::{Entry, LedgerError};
use crate::selection::Selection;
use crate::side_by_side::a_few_at_a_time;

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

    /// Records the sweeps that could not start, because a cloud or an account could not be listed.
    pub async fn record_unlisted(&self, failures: &[Finding]) {
        let Some(ledger) = self.ledger.as_ref().filter(|_| !failures.is_empty()) else { return };
        let known = ledger.swept_scopes().await.unwrap_or_default();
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

    /// Records a run's sweeps, and any limit that it has met elsewhere. Without the record `status`
    /// shows an older sweep, which errs on the safe side, so a failure here does not fail the run.
    pub(crate) async fn record_sweeps(
        &self,
        succeeded: &BTreeSet<&Scope>,
        failed: &BTreeSet<&Scope>,
        report: &Report,
    ) {
        let Some(ledger) = &self.ledger else { return };
        // A backlog that drains needs nobody.
        let drains = self.policy.limits.over_limit == OverLimit::Drain;
        let needs_a_person = |it: &&Finding| {
            (it.is_failure() || it.reason.alarm().is_some())
                && !(drains && it.reason == Reason::OverLimit)
        };
        let trouble =
            report.findings.iter().filter(needs_a_person).into_group_map_by(|it| it.scope.as_ref());
        let limit_in =
            |scope| trouble.get(&Some(scope))?.iter().find(|it| it.reason == Reason::OverLimit);
        let limited = trouble.keys().flatten().filter(|scope| limit_in(**scope).is_some());
        let now = self.clock.now();
        let record = async |scope| {
            let has_failed = failed.contains(scope);
            // Signing in can also fail during the run, and that failure is in no scope.
            let nowhere = trouble.get(&None).filter(|_| has_failed);
            let own = nowhere.into_iter().chain(trouble.get(&Some(scope))).cloned().concat();
            let change = |sweeps: &mut Sweeps| {
                sweeps.scope = Some(scope.clone());
                if has_failed || succeeded.contains(scope) {
                    sweeps.record(has_failed, &own, self.actor.as_deref(), now);
                } else if let Some(finding) = limit_in(scope) {
                    sweeps.record_limit(finding);
                }
            };
            ledger.update(&*self.clock, &mut ledger.sweeps_to_write(scope).await?, change).await
        };
        let scopes = succeeded.iter().chain(failed).chain(limited).copied().sorted().dedup();
        let each: Vec<_> = scopes.map(&record).collect();
        for error in a_few_at_a_time(each).await.into_iter().filter_map(Result::err) {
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
