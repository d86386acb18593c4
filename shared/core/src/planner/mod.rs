//! What would be right. A rule proposes steps, and the gate alone decides whether they may run.

mod removal;
pub mod routing;

use crate::facts::{Facts, Known, Subject};
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::model::Kind;
use crate::report::evidence::{Tagging, Unknown};
use crate::report::{Decision, Reason};
use crate::step::Step;
use crate::tags::Settings;
use crate::work::Focus;

type Decisions = Known<Vec<Decision>>;

pub fn decide(facts: &mut Facts<'_>, subject: &Subject) -> Vec<Decision> {
    let Subject { scope, kind, id, work } = subject;
    let is_network = *kind == Kind::Network;
    let decisions = match scope.provider() {
        Provider::Aws if is_network => routing::aws::plan(facts, subject),
        Provider::Azure if is_network => routing::azure::plan(facts, subject),
        Provider::Aws | Provider::Azure => removal::plan(facts, subject),
    };
    let mut decisions =
        decisions.unwrap_or_else(|unknown| vec![Decision::new(scope, id, &unknown)]);
    // A rule that cannot be told may ask for something, so silence would not mean that all is well.
    if let Some(unknown) = facts.ruling(scope, id).unknown.clone()
        && !matches!(unknown, Unknown::Outside { .. })
        && !decisions.iter().any(|it| it.finding.resource == *id && it.finding.is_failure())
    {
        decisions
            .retain(|it| it.finding.resource != *id || it.finding.reason == Reason::Interrupted);
        decisions.push(Decision::new(scope, id, &unknown));
    }
    for decision in &mut decisions {
        decision.work.clone_from(work);
        if is_network {
            decision.finding.network = Some(NetworkId(id.clone()));
        }
        for step in &decision.finding.steps {
            if let Step::SetTable { subnet, after: Some(table), .. } = step {
                facts.wanted.extend(table.id().map(|table| (table.clone(), subnet.0.clone())));
            }
        }
    }
    decisions
}

/// A sweep reports the policy's `[[tags]]` entries that cannot do what they say.
pub fn check_policy(facts: &Facts<'_>) -> Vec<Decision> {
    let Some((index, sweep)) =
        facts.work.iter().enumerate().find(|(_, work)| work.focus == Focus::All)
    else {
        return Vec::new();
    };
    // One that cannot be checked is reported with each deletion that it stops.
    let entries = facts.stray_entries(&sweep.scope.account).into_iter().flatten();
    let report = |entry: crate::facts::StrayEntry<'_>| {
        let mut decision = Decision::new(&sweep.scope, entry.resource.clone(), &entry.why);
        (decision.finding.scope, decision.finding.kind, decision.work) = (None, None, vec![index]);
        decision
    };
    entries.map(report).collect()
}

fn bad_tags(scope: &Scope, id: &ResourceId, settings: &Settings) -> Vec<Decision> {
    let problems = settings.problems.iter().cloned();
    problems.map(|problem| Decision::new(scope, id, &Tagging::Own { problem })).collect()
}
