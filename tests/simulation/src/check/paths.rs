//! Whether a write broke a path, and whether a report hid a broken one.

use netmend_core::report::{Reason, Report};
use netmend_core::step::Step;

use super::oracle::Oracle;
use super::{Checker, Invariant, View};

impl Checker {
    /// What a step takes from something that stays, and would have all along. A hold may be the
    /// policy's, which a run knows only as it was at the start.
    pub(super) fn harm(&self, view: &View, step: &Step) -> Option<String> {
        let harm = |truth: Oracle| {
            let after = truth.after(step);
            after.map(|it| truth.harm_of(step, &it, |test| self.ever(0, test))).unwrap_or_default()
        };
        harm(self.now().truth()).into_iter().find_map(|one| {
            let from = if one.is_held { view.started.min(view.deployed) } else { view.started };
            (!self.ever(from, |truth| !harm(truth).contains(&one))).then(|| one.to_string())
        })
    }

    /// A run has ended with this report.
    pub fn reported(&mut self, view: &View, report: &Report) {
        let converged = report.findings.iter().filter(|it| it.reason == Reason::Converged);
        for id in converged.filter_map(|finding| finding.resource.id()) {
            let broken = self.throughout(view.started, |truth| {
                truth.0.subnets.get(id).map(|subnet| truth.breakage(subnet)).unwrap_or_default()
            });
            if let Some(how) = broken {
                self.fail(Invariant::Honest, format!("{} is converged, but {how}", id.name()));
            }
        }
    }
}
