//! `netmend fix`: from what a person names to the errand that the planner is given.

mod deletions;
mod target;

use std::time::Duration;

use itertools::Itertools;

use self::target::Aimed;
pub use self::target::FixError;
use super::audit::{Audit, Entry, Topic, Unsure, add_repair};
use crate::policy::{Errand, Policy};
pub use crate::report::FixRequest;
use crate::report::{Command, Finding};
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
    /// What may be broken there.
    pub unknown: Vec<Unsure>,
    /// The audit's commands for the targets' waste, unless `--delete` was given.
    pub deletions: Vec<FixRequest>,
}

impl Snapshot {
    /// `audit` is this snapshot's, and may have been narrowed by the flags in `filters`.
    pub fn prepare(
        &self,
        policy: &Policy,
        audit: &Audit,
        request: &FixRequest,
        filters: &str,
    ) -> Result<Prepared, FixError> {
        if request.delete && request.targets.is_empty() {
            return Err(FixError::NothingNamed);
        }
        let targets: Vec<_> =
            request.targets.iter().map(|it| Aimed::find(self, audit, it)).try_collect()?;
        let mut errand = Errand {
            quiet: if request.now { Duration::ZERO } else { QUIET },
            typed: format!("{request}{filters}"),
            filters: filters.to_owned(),
            ..Errand::default()
        };
        let is_meant = |it: &&Entry| {
            targets.is_empty() || targets.iter().any(|target| target.covers(audit, it))
        };
        let (mut work, mut repairs, mut left) = (Vec::new(), Vec::<Entry>::new(), Vec::new());
        for entry in audit.about(Topic::Broken).filter(is_meant) {
            if let Some(place) = add_repair(&mut errand, entry) {
                let names = |id: &&_| {
                    targets.iter().any(|it| it.covers(audit, entry) && it.names(audit, id))
                };
                errand.opens.extend(entry.finding.resource.id().filter(names).cloned());
                work.push(place);
                repairs.push(entry.clone());
            }
            let is_with_another = entry.repair.is_none()
                && entry.is_mended_above()
                && repairs.iter().any(|it| it.finding.network == entry.finding.network);
            left.extend((entry.needs_a_person() && !is_with_another).then(|| entry.to_left()));
        }
        for target in targets.iter().filter(|_| request.delete) {
            match self.deletions(policy, audit, target, request, &mut errand) {
                Ok((places, kept)) => {
                    work.extend(places);
                    left.extend(kept);
                }
                Err(refusal) => left.push(*refusal),
            }
        }
        let waste = audit.about(Topic::LeftBehind).chain(audit.about(Topic::Idle));
        let waste = waste.filter(|it| !request.delete && !targets.is_empty() && is_meant(it));
        let commands = waste.flat_map(|it| &it.fix).flat_map(|it| &it.commands);
        let deletions = commands
            .filter_map(
                |it| if let Command::Fix(request) = it { Some(request.clone()) } else { None },
            )
            .unique_by(ToString::to_string)
            .collect();
        let is_there = |Unsure { resource, network, .. }: &&Unsure| {
            targets.is_empty()
                || targets.iter().any(|it| it.includes(audit, Some(resource), Some(network)))
        };
        let unknown = audit.unknown.iter().filter(is_there).cloned().collect();
        let work =
            work.into_iter().unique_by(|it| (it.scope.clone(), it.focus.id().cloned())).collect();
        Ok(Prepared { policy: policy.on_errand(errand), work, repairs, left, unknown, deletions })
    }
}
