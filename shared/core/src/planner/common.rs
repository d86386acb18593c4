//! What routing and removal have in common.

use std::collections::BTreeMap;

use crate::facts::{Facts, Known, Subject};
use crate::id::{ResourceId, Scope, TableId};
use crate::model::Table;
use crate::report::evidence::Tagging;
use crate::report::{Decision, Reason};
use crate::tags::Settings;

pub type Decisions = Known<Vec<Decision>>;

/// The tables that a subnet or a cluster is waiting for, each with who is. Removal must leave them.
pub type Wanted = BTreeMap<TableId, ResourceId>;

pub fn ids_of(tables: &[&Table]) -> Vec<TableId> {
    tables.iter().map(|table| table.id.clone()).collect()
}

pub fn bad_tags(scope: &Scope, id: &ResourceId, settings: &Settings) -> Vec<Decision> {
    let problems = settings.problems.iter().cloned();
    problems.map(|problem| Decision::new(scope, id, &Tagging::Own { problem })).collect()
}

/// A subject's decisions, with the failure that has kept any from being made.
pub fn conclude(facts: &Facts<'_>, subject: &Subject, decisions: Decisions) -> Vec<Decision> {
    let Subject { scope, id, work, .. } = subject;
    let mut decisions =
        decisions.unwrap_or_else(|unknown| vec![Decision::new(scope, id, &unknown)]);
    // A rule that cannot be told may ask for something, so silence would not mean that all is well.
    if let Some(unknown) = facts.effective(scope, id).unknown.clone()
        && !unknown.is_beyond_policy()
        && !decisions.iter().any(|it| it.finding.resource == *id && it.finding.is_failure())
    {
        decisions
            .retain(|it| it.finding.resource != *id || it.finding.reason == Reason::Interrupted);
        decisions.push(Decision::new(scope, id, &unknown));
    }
    decisions.iter_mut().for_each(|decision| decision.work.clone_from(work));
    decisions
}
