//! Whether people were warned of a deletion. It goes by what the webhook took, and never by the ledger.

use std::time::Duration;

use jiff::Timestamp;
use netmend_core::id::ResourceId;
use netmend_core::report::{Notice, NoticeKind};
use netmend_core::step::Step;

use super::safety::unless;
use super::{Checker, View};
use crate::hold::Way;

const DAY: Duration = Duration::from_hours(24);

/// Something that happened to the deletion of a resource.
pub struct Mark {
    of: ResourceId,
    at: Timestamp,
    /// The moment by which it was over.
    moment: usize,
}

impl Checker {
    /// The webhook has taken a notice. One that promises what the policy does not allow is no warning.
    pub fn heard(&mut self, at: Timestamp, Notice { kind, finding, .. }: &Notice) {
        let Some((id, feature)) = finding.resource.id().zip(finding.feature) else { return };
        if *kind == NoticeKind::Upcoming && self.enforces_in(self.now().truth(), id, feature) {
            self.warnings.push(Mark { of: id.clone(), at, moment: self.present() });
        }
    }

    /// A sweep has ended that met no fault, so it must have noticed what was held throughout.
    pub(super) fn swept_for_holds(&mut self, view: &View) {
        let estate = self.now().estate.clone();
        for (id, _, kind) in estate.all() {
            let deletion = Step::Delete { kind, id: id.clone(), uid: None, etag: None };
            if self.warnings.iter().any(|it| it.of == *id)
                && self.hold(view, view.started, &deletion, id).is_some()
            {
                let (at, moment) = (view.start_time, self.present());
                self.seen_held.push(Mark { of: id.clone(), at, moment });
            }
        }
    }

    /// What is wrong with the warning of a step that begins the deletion of `id`. `needed` is when a
    /// sweep last saw a reason to keep it.
    pub(super) fn warning(
        &self,
        view: &View,
        at: Timestamp,
        (id, step): (&ResourceId, &Step),
        wait: Duration,
        needed: Option<&Timestamp>,
    ) -> Option<String> {
        let family = self.now().truth().affected(step, id);
        let is_void = |warning: &Mark| {
            let sweeps =
                self.seen_held.iter().filter(|it| it.of == *id && it.moment < view.started);
            // The ledger has every hold by command, whether or not a run saw it in force.
            let since = self.history[..view.started].iter().skip(warning.moment);
            let mut holds = since.flat_map(|moment| &moment.holds);
            sweeps.map(|it| &it.at).chain(needed).any(|seen| warning.at < *seen)
                || holds.any(|hold| hold.way == Way::Command && family.is_under(hold))
        };
        let mut warnings = self.warnings.iter().filter(|it| it.of == *id);
        let is_warned = warnings.any(|it| it.at <= at - wait.min(DAY) && !is_void(it));
        unless(is_warned || wait.is_zero() || self.is_attended, "nobody was warned in time")
    }
}
