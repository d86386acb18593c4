//! Fail each read in turn. No verdict gets better, nothing more is written or advised, and the
//! failure is reported.

use std::collections::BTreeSet;

use netmend_core::inventory::Query;
use netmend_core::path::Verdict;
use netmend_core::report::{Finding, Outcome, Status};
use netmend_embedded::{Call, Fault, Rig};
use netmend_engine::Options;

use super::question::{Answer, Question};
use super::shell::changes_something;
use super::{Effort, Found, Situation};
use crate::check::Effect;
use crate::finish;

/// How many traces and explanations meet each failed read in a quick check.
const SAMPLE: usize = 2;

/// `turn` varies the sample.
pub fn check(situation: &Situation, effort: Effort, turn: usize) -> Found {
    let mut found = Found::new();
    let mut compare = |query: &Query, asked: &str, whole: &Answer, failed: &Answer| {
        let cause = format!("{asked} cannot read {query}");
        found.extend(faults(whole, failed).into_iter().map(|fault| (cause.clone(), fault)));
    };
    let failing = |query: &Query| {
        let rig = situation.rig();
        let query = query.clone();
        rig.world.inject(Fault::Page { kind: query.kind, query: Some(query), page: 1, spare: 0 });
        rig
    };

    let plan = |rig: &Rig| Answer::from(finish(rig.backfill(&Options::plan())));
    let rig = situation.rig();
    let whole = plan(&rig);
    for query in reads(&rig) {
        compare(&query, "plan", &whole, &plan(&failing(&query)));
    }

    let snapshot = finish(rig.snapshot());
    let audit = Question::Audit.put_to(&snapshot);
    let questions = Question::all_about(&rig.world.estate());
    let mut answers: Vec<_> = questions.iter().map(|_| None).collect();
    let each = if effort == Effort::Quick { SAMPLE.min(questions.len()) } else { questions.len() };
    let mut turns = fastrand::Rng::with_seed(turn as u64);
    for query in reads(&rig) {
        let gapped = finish(failing(&query).snapshot());
        compare(&query, "audit", &audit, &Question::Audit.put_to(&gapped));
        for index in turns.choose_multiple(0..questions.len(), each) {
            let question = &questions[index];
            let whole = answers[index].get_or_insert_with(|| question.put_to(&snapshot));
            compare(&query, &question.to_string(), whole, &question.put_to(&gapped));
        }
    }
    found
}

/// The reads that have been made since the last time.
fn reads(rig: &Rig) -> BTreeSet<Query> {
    let query = |call| match call {
        Call::Read { query, .. } => Some(query),
        Call::Write { .. } => None,
    };
    rig.world.take_calls().into_iter().filter_map(query).collect()
}

/// What is wrong with the answer that a failed read gives, beside the one that whole reads give.
fn faults(whole: &Answer, failed: &Answer) -> Vec<String> {
    let mut faults = Vec::new();
    let proposes = |it: &Finding| it.outcome == Outcome::Change || !it.upcoming.is_empty();
    let is_planned = |it: &&Finding| it.status == Some(Status::Planned);
    let planned = whole.findings.iter().filter(is_planned).flat_map(|it| &it.steps);
    let planned: Vec<_> = planned.flat_map(Effect::of).collect();
    for finding in &failed.findings {
        let before = || whole.findings.iter().filter(|it| it.resource == finding.resource);
        let is_better = finding.outcome == Outcome::Ok
            && before().next().is_some()
            && before().all(|it| it.outcome != Outcome::Ok);
        if is_better || (proposes(finding) && !before().any(proposes)) {
            let was: Vec<_> = before().map(|it| it.reason.to_string()).collect();
            let (name, reason) = (finding.resource.name(), finding.reason);
            faults.push(format!("{name} becomes {reason}, from [{}]", was.join(", ")));
        }
        let steps = finding.steps.iter().filter(|_| is_planned(&finding));
        let more = steps.filter(|step| Effect::of(step).iter().any(|it| !planned.contains(it)));
        faults.extend(more.map(|step| format!("one more write is planned: {step}")));
    }
    let gone = failed.gone.iter().filter(|cluster| !whole.gone.contains(cluster));
    faults.extend(gone.map(|cluster| format!("cluster {cluster} becomes gone")));
    let more = failed.commands.iter().flatten().filter(|offer| {
        // Of two holds on one resource, a message names whichever it has found first.
        changes_something(offer)
            && !offer.command.starts_with("netmend resume --hold-only")
            && !whole.commands.iter().flatten().any(|it| it == *offer)
    });
    faults.extend(more.map(|offer| format!("one more command is advised: {}", offer.command)));

    match (whole.verdict, failed.verdict) {
        // A trace that does not depend on the read is still whole.
        (Some(before), Some(after)) if before == after => {}
        (_, Some(after @ (Verdict::Reachable | Verdict::Broken))) => {
            faults.push(format!("the verdict becomes {after}"));
        }
        _ if failed.is_incomplete => {}
        _ => faults.push("the failure is not reported".into()),
    }
    faults
}
