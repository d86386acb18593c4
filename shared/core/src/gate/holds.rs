//! Holds, whether given by tag, in the policy or by command.

use std::cell::OnceCell;
use std::collections::HashMap;

use crate::facts::{Facts, Holder, Known, Lineage, Parents, StrayEntry, all};
use crate::guard::Guard;
use crate::id::{Account, Meaning};
use crate::ledger::{Hold, Holds};
use crate::model::Tags;
use crate::report::evidence::{Evidence, Stray, Unknown, Veto};
use crate::report::{Command, Decision, Finding, Reason};
use crate::tags::Key;

pub struct Stop {
    pub why: Box<dyn Evidence>,
    /// See [`Intent::held_by_command`](crate::report::Intent::held_by_command).
    pub by_command: bool,
}

impl From<Veto> for Stop {
    fn from(veto: Veto) -> Self {
        Self { why: Box::new(veto), by_command: false }
    }
}

impl From<Unknown> for Stop {
    fn from(unknown: Unknown) -> Self {
        Self { why: unknown.into_stop(), by_command: false }
    }
}

/// For each decision, why a hold or the chance of one stops it.
pub fn check(facts: &Facts<'_>, holds: &Holds, decisions: &[Decision]) -> Vec<Option<Stop>> {
    let in_force = |hold: &&Hold| hold.in_force(facts.now) && Guard::HoldCommand.is_on();
    let everything = holds.everything.as_ref().filter(in_force);
    let commands: HashMap<_, _> = (holds.targets.iter())
        .filter(|(target, hold)| in_force(hold) && *target.meaning() != Meaning::Nothing)
        .map(|(target, hold)| (target.meaning(), (target, hold)))
        .collect();
    let in_policy = facts.policy.tags.iter().map(|entry| entry.resource.meaning());
    let by_name =
        commands.keys().copied().chain(in_policy).any(|it| matches!(it, Meaning::Cluster(_)));
    let (mut parents, stray) = (Parents::new(facts, by_name), OnceCell::new());

    let stop = |decision: &Decision| -> Option<Stop> {
        let finding = &decision.finding;
        // These say what is wrong with a tag, a read or a route, and a hold should not hide that.
        let only_reports = matches!(
            finding.reason,
            Reason::NotRequested
                | Reason::BadTag
                | Reason::IncompleteRead
                | Reason::NoPath
                | Reason::Blackhole
                | Reason::NoEgress
                | Reason::Interrupted
        );
        if only_reports && finding.steps.is_empty() {
            return None;
        }
        // A finding in its grace period promises a deletion, so it must be one that could happen.
        let will_write = !finding.steps.is_empty() || !finding.upcoming.is_empty();
        let Lineage { holders, unknown, .. } =
            if will_write { parents.of_writes(decision) } else { parents.of_place(decision) };

        let by_command = |holder: &Holder| {
            let &(on, Hold { until, note, .. }) = commands.get(holder.target.meaning())?;
            let lift = Command::Lift(Some(on.clone()));
            Some(Veto::HeldByCommand { on: on.clone(), until: *until, note: note.clone(), lift })
        };
        let all_held = everything.map(|Hold { until, note, .. }| Veto::AllHeld {
            until: *until,
            note: note.clone(),
            lift: Command::Lift(None),
        });
        let held = || holders.iter().find_map(|it| by_command(it).or_else(|| by_tag(facts, it)));
        if let Some(veto) = all_held.or_else(held) {
            let by_command = holders.iter().all(|holder| by_tag(facts, holder).is_none());
            return Some(Stop { why: Box::new(veto), by_command });
        }
        if let Some(veto) = holders.iter().find_map(|holder| misspelt(holder, finding)) {
            return Some(veto.into());
        }
        if let Some(unknown) = unknown.into_iter().next() {
            return Some(unknown.into());
        }
        if !finding.deletes() {
            return None;
        }
        match stray.get_or_init(|| stray_hold(facts, &decision.scope.account)).clone() {
            Ok(veto) => veto.map(Stop::from),
            Err(unknown) => Some(unknown.into()),
        }
    };
    decisions.iter().map(stop).collect()
}

fn by_tag(facts: &Facts<'_>, Holder { target, settings, held_by, .. }: &Holder) -> Option<Veto> {
    let on = target.clone();
    let Some(value) = settings.hold(facts.now).filter(|_| Guard::HoldTags.is_on()) else {
        return held_by.clone().map(|rule| Veto::HeldByRule { on, rule });
    };
    Some(match facts.view.tagged(on.clone(), &Tags::new()).hold(facts.now) {
        Some(value) => Veto::HeldByPolicy { on, value: value.to_owned() },
        None => Veto::HeldByTag { on, value: value.to_owned() },
    })
}

/// A slip in a hold's key must not cost the resource, and no slip may cost a deletion.
fn misspelt(Holder { target, settings, .. }: &Holder, finding: &Finding) -> Option<Veto> {
    let any = settings.problems.first().filter(|_| finding.deletes());
    let problem = settings.problem_with(Key::Hold).or(any).filter(|_| !finding.steps.is_empty())?;
    Some(Veto::Misspelt { on: target.clone(), problem: problem.clone() })
}

/// Nobody can tell what a hold on a pattern or a name was meant for, so it stops every deletion.
fn stray_hold(facts: &Facts<'_>, account: &Account) -> Known<Option<Veto>> {
    let holds = |entry: &&StrayEntry<'_>| entry.why == Stray::NoResource { holds: true };
    let entries = all(facts.stray_entries(account))?;
    Ok(entries.iter().find(holds).map(|entry| Veto::StrayHold { resource: entry.resource.clone() }))
}
