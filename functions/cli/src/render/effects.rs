//! What a report does to each resource, for the pictures to show.

use std::collections::HashMap;

use netmend_core::id::{ResourceId, TableRef, Target};
use netmend_core::report::{Finding, Report};
use netmend_core::step::Step;

use super::diagram::Line;
use super::standing::Standing;
use super::view::Mark;

/// A subnet's table or gateway, before and after.
#[derive(Clone)]
pub struct Move {
    pub before: Option<Target>,
    pub after: Option<Target>,
    pub is_real: bool,
}

impl Move {
    pub fn stay(on: Option<Target>) -> Self {
        Self { before: on.clone(), after: on, is_real: true }
    }

    /// A move that is not made leaves the present line as it is.
    pub fn lines(&self) -> impl Iterator<Item = (&Target, Option<Line>)> {
        let lines = match (self.before == self.after, self.is_real) {
            (true, _) => [None, None],
            (false, true) => [Some(Line::Old), Some(Line::New)],
            (false, false) => [None, Some(Line::Proposed)],
        };
        let ends = [&self.before, &self.after].into_iter().zip(lines);
        ends.filter_map(|(end, line)| Some((end.as_ref()?, line)))
    }
}

#[derive(Default)]
pub struct Effects<'a> {
    /// Where each resource stands, and what is done to it.
    pub marks: HashMap<Target, (Standing, Mark)>,
    pub table_moves: HashMap<&'a ResourceId, Move>,
    pub nat_moves: HashMap<&'a ResourceId, Move>,
}

impl<'a> Effects<'a> {
    pub fn of(report: &'a Report) -> Self {
        let mut effects = Self::default();
        for finding in report.findings.iter().filter(|it| Mark::of(it) != Mark::Ok) {
            effects.note(finding);
        }
        effects
    }

    pub fn is_written(&self, id: &ResourceId) -> bool {
        self.marks.get(&id.into()).is_some_and(|(standing, _)| standing.is_write())
    }

    fn note(&mut self, finding: &'a Finding) {
        let mut mark = |id, part| {
            let new = (Standing::of_part(finding, part), part);
            self.marks.entry(id).and_modify(|old| *old = new.min(*old)).or_insert(new);
        };
        mark(finding.resource.clone(), Mark::of(finding));
        let is_real = Standing::of(finding).is_real();
        let mut created = Vec::new();
        for step in finding.steps.iter().chain(&finding.upcoming).filter(|_| !finding.is_failure())
        {
            let part = match step {
                Step::SetTable { subnet, before, after, .. } => {
                    let before = before.as_deref().map(Target::from);
                    let after = after.as_ref().map(TableRef::target);
                    self.table_moves.insert(&subnet.0, Move { before, after, is_real });
                    Mark::Change
                }
                Step::SetNat { subnet, before, after } => {
                    let [before, after] = [before, after].map(|it| it.as_deref().map(Target::from));
                    self.nat_moves.insert(&subnet.0, Move { before, after, is_real });
                    Mark::Change
                }
                Step::CreateTable { .. } => {
                    created.push(step.target());
                    Mark::Add
                }
                Step::Delete { .. } => Mark::Delete,
                Step::SetRoutes { .. } if created.contains(&step.target()) => Mark::Add,
                Step::SetRoutes { .. }
                | Step::NameTable { .. }
                | Step::SetRecords { .. }
                | Step::CreateLink { .. } => Mark::Change,
            };
            mark(step.target(), part);
        }
    }
}
