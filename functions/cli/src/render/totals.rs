//! A report in numbers.

use itertools::Itertools;
use netmend_core::policy::Policy;
use netmend_core::report::{Report, Status};
use netmend_core::text::cents;
use serde::Serialize;

use super::view::Mark;

/// Findings counted. Each is in exactly one of the counts from `to_change` to `ok`.
#[derive(Debug, Default, Serialize)]
pub struct Totals {
    pub to_change: usize,
    pub to_delete: usize,
    pub changed: usize,
    pub deleted: usize,
    pub waiting: usize,
    pub refused: usize,
    pub failed: usize,
    pub ok: usize,
    /// The part of `refused` that is only in use, as it should be. People see it among `ok`.
    pub healthy: usize,
    /// What the deletions save, in US dollars a month.
    pub monthly_saving_usd: f64,
    /// The part of that which is only reported, and so is not saved yet.
    pub monthly_report_only_usd: f64,
    /// What the unused resources that stay, for now or for good, cost.
    pub monthly_idle_usd: f64,
    /// The part of that which goes once its wait is over.
    pub monthly_upcoming_usd: f64,
    /// The part of that which will only be reported.
    pub monthly_upcoming_report_only_usd: f64,
}

/// In US dollars a month. Each deletion is in one of these.
pub struct Savings {
    pub now: f64,
    pub later: f64,
    pub if_enforced: f64,
}

impl Totals {
    pub fn of(report: &Report) -> Self {
        let mut totals = Self::default();
        for finding in &report.findings {
            let mark = Mark::of(finding);
            totals.healthy += usize::from(finding.healthy);
            *match (mark, finding.status == Some(Status::Applied)) {
                _ if finding.healthy => &mut totals.refused,
                (Mark::Failed, _) => &mut totals.failed,
                (Mark::Delete, true) => &mut totals.deleted,
                (Mark::Delete, false) => &mut totals.to_delete,
                (Mark::Change | Mark::Add, true) => &mut totals.changed,
                (Mark::Change | Mark::Add, false) => &mut totals.to_change,
                (Mark::Wait, _) => &mut totals.waiting,
                (Mark::Refuse, _) => &mut totals.refused,
                (Mark::Ok, _) => &mut totals.ok,
            } += 1;
            let sum = match mark {
                Mark::Delete if finding.status != Some(Status::NotApproved) => {
                    &mut totals.monthly_saving_usd
                }
                _ => &mut totals.monthly_idle_usd,
            };
            let add = |sum: f64| cents(sum + finding.monthly_usd.unwrap_or(0.0));
            *sum = add(*sum);
            if mark == Mark::Delete && finding.status == Some(Status::ReportOnly) {
                totals.monthly_report_only_usd = add(totals.monthly_report_only_usd);
            }
            if !finding.upcoming.is_empty() {
                totals.monthly_upcoming_usd = add(totals.monthly_upcoming_usd);
                if finding.is_report_only() {
                    totals.monthly_upcoming_report_only_usd =
                        add(totals.monthly_upcoming_report_only_usd);
                }
            }
        }
        totals
    }

    /// The counts that are not zero, in words.
    fn parts(&self) -> impl Iterator<Item = (usize, &'static str)> {
        [
            (self.changed, "changed"),
            (self.deleted, "deleted"),
            (self.to_change, "to change"),
            (self.to_delete, "to delete"),
            (self.waiting, "waiting"),
            (self.refused - self.healthy, "refused"),
            (self.failed, "failed"),
            (self.ok + self.healthy, "ok"),
        ]
        .into_iter()
        .filter(|(number, _)| *number > 0)
    }

    /// A run that failed in part must not pass for one that went well.
    pub fn headline(&self) -> &'static str {
        match (self.changed + self.deleted, self.to_change + self.to_delete, self.failed) {
            (1.., _, 0) => "Applied",
            (1.., _, 1..) => "Applied, with failures",
            (0, 1.., 0) => "Plan",
            (0, 1.., 1..) => "Plan, with failures",
            (0, 0, 0) => "No changes",
            (0, 0, 1..) => "Incomplete",
        }
    }

    pub fn savings(&self) -> Savings {
        Savings {
            now: cents(self.monthly_saving_usd - self.monthly_report_only_usd),
            later: cents(self.monthly_upcoming_usd - self.monthly_upcoming_report_only_usd),
            if_enforced: cents(
                self.monthly_report_only_usd + self.monthly_upcoming_report_only_usd,
            ),
        }
    }

    /// `1 to change, 2 refused.`
    pub fn sentence(&self, policy: &Policy) -> String {
        let parts = self.parts().map(|(number, what)| format!("{number} {what}")).join(", ");
        match (parts.is_empty(), &policy.errand) {
            (false, _) => parts + ".",
            (true, None) => "no netmend- tag asks for anything here.".into(),
            (true, Some(_)) => "netmend can mend nothing here.".into(),
        }
    }
}
