//! `netmend fix`: from what a person names to the errand that the planner is given.

mod deletions;
mod target;

use std::time::Duration;

use itertools::Itertools;

use self::target::Aimed;
pub use self::target::FixError;
use super::audit::{Audit, Entry, Topic, add_repair};
use crate::policy::{Errand, Policy};
use crate::report::Finding;
pub use crate::report::FixRequest;
use crate::snapshot::Snapshot;
use crate::work::Work;

/// A network that is younger, or that has carried traffic since, may be about to be used.
const QUIET: Duration = Duration::from_hours(24);

/// All that `apply` needs to carry out a request.
pub struct Prepared {
    pub policy: Policy,
    pub work: Vec<Work>,
    /// The entries that the planner is asked to mend.
    pub repairs: Vec<Entry>,
    /// What else is broken there, and each target that is not to be deleted.
    pub left: Vec<Finding>,
    /// The targets have waste, and `--delete` was not given.
    pub has_waste: bool,
}

impl Snapshot {
    /// `audit` is this snapshot's, and may have been narrowed to some networks.
    pub fn prepare(
        &self,
        policy: &Policy,
        audit: &Audit,
        request: &FixRequest,
    ) -> Result<Prepared, FixError> {
        if request.delete && request.targets.is_empty() {
            return Err(FixError::NothingNamed);
        }
        let targets: Vec<_> =
            request.targets.iter().map(|it| Aimed::find(self, audit, it)).try_collect()?;
        let mut errand = Errand {
            opens_ways_out: !targets.is_empty(),
            deletes: request.delete,
            quiet: if request.now { Duration::ZERO } else { QUIET },
            typed: request.to_string(),
            ..Errand::default()
        };
        let is_meant =
            |it: &&Entry| targets.is_empty() || targets.iter().any(|target| target.covers(it));
        let (mut work, mut repairs, mut left) = (Vec::new(), Vec::<Entry>::new(), Vec::new());
        for entry in audit.about(Topic::Broken).filter(is_meant) {
            if let Some(place) = add_repair(&mut errand, entry) {
                work.push(place);
                repairs.push(entry.clone());
            }
            let is_with_another = entry.repair.is_none()
                && entry.is_mended_above()
                && repairs.iter().any(|it| it.finding.network == entry.finding.network);
            left.extend((entry.needs_a_person() && !is_with_another).then(|| entry.to_left()));
        }
        for target in targets.iter().filter(|_| request.delete) {
            match self.deletions(policy, target, request, &mut errand) {
                Ok(places) => work.extend(places),
                Err(refusal) => left.push(*refusal),
            }
        }
        let waste = audit.about(Topic::LeftBehind).chain(audit.about(Topic::Idle));
        let has_waste =
            !request.delete && !targets.is_empty() && waste.filter(is_meant).count() > 0;
        let work =
            work.into_iter().unique_by(|it| (it.scope.clone(), it.focus.id().cloned())).collect();
        Ok(Prepared { policy: policy.on_errand(errand), work, repairs, left, has_waste })
    }
}
