//! Holds, whether given by tag, in the policy or by command.

use std::collections::HashMap;

use jiff::Timestamp;

use super::lineage::{Lineage, Parents};
use crate::facts::{Facts, Holder, Known, all};
use crate::guard::Guard;
use crate::id::{Account, Meaning, ResourceId, Scope, Target};
use crate::ledger::Hold;
use crate::model::NO_TAGS;
use crate::report::evidence::{Invalid, Veto};
use crate::report::{Command, Decision, Halt, Reason};
use crate::step::Step;
use crate::tags::Key;

/// The holds that are in force.
pub struct Holding<'f, 'a> {
    facts: &'f Facts<'a>,
    everything: Option<&'a Hold>,
    commands: HashMap<&'a Meaning, (&'a Target, &'a Hold)>,
    parents: Parents<'f, 'a>,
}

impl<'f, 'a> Holding<'f, 'a> {
    pub fn new(facts: &'f Facts<'a>) -> Self {
        let in_force = |hold: &&Hold| hold.in_force(facts.now) && Guard::HoldCommand.is_on();
        let everything = facts.holds.and_then(|it| it.everything.as_ref()).filter(in_force);
        let commands: HashMap<_, _> = (facts.holds.iter().flat_map(|it| &it.targets))
            .filter(|(target, hold)| in_force(hold) && *target.meaning() != Meaning::Nothing)
            .map(|(target, hold)| (target.meaning(), (target, hold)))
            .collect();
        let by_name = facts.has_holds_by_name(facts.now);
        Self { facts, everything, commands, parents: Parents::new(facts, by_name) }
    }

    /// Why a hold, or the chance of one, stops a decision.
    pub fn stops(&mut self, decision: &Decision) -> Known<Option<(Veto, Option<Halt>)>> {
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
            return Ok(None);
        }
        // A finding in its grace period promises a deletion, so it must be one that could happen.
        let will_write = !finding.steps.is_empty() || !finding.upcoming.is_empty();
        // Under a hold on everything, only the list of deletions that are due needs the other holds.
        let lineage = match (will_write, self.everything) {
            (_, Some(_)) if decision.action.removal().is_none() => Lineage::default(),
            (true, _) => self.parents.of_decision(decision),
            (false, _) => self.parents.of_place(decision),
        };
        if let Some(veto) = self.held(&lineage) {
            let in_ledger = lineage.holders.iter().all(|it| by_tag(self.facts, it).is_none());
            return Ok(Some((veto, in_ledger.then_some(Halt::HeldInLedger))));
        }
        let steps: Vec<_> = finding.steps.iter().chain(&finding.upcoming).collect();
        Ok(self.doubt(&decision.scope, &steps, lineage)?.map(|veto| (veto, None)))
    }

    /// Whether a hold that is still on record may have covered a decision since `then`.
    pub fn has_held(&mut self, decision: &Decision, then: Timestamp) -> bool {
        let commands = || self.facts.holds.iter().flat_map(|it| it.in_force(then)).map(|it| it.0);
        let by_name = commands().flatten().any(|on| matches!(on.meaning(), Meaning::Cluster(_)));
        let Lineage { holders, unknown } = match by_name {
            true => Parents::new(self.facts, by_name).of_decision(decision),
            false => self.parents.of_decision(decision),
        };
        let covers = |on: &Target| holders.iter().any(|it| it.target.means_the_same_as(on));
        !unknown.is_empty()
            || commands().any(|on| on.is_none_or(covers))
            || holders.iter().any(|it| it.settings.hold(then).is_some())
    }

    /// Whether what could be read shows a hold on a resource.
    pub fn is_seen_held(&mut self, scope: &Scope, id: &ResourceId) -> bool {
        let lineage = self.parents.of_writes(scope, &[], std::slice::from_ref(id));
        self.held(&lineage).is_some()
    }

    /// Whether a hold, or the chance of one, covers some steps or a change to one of these resources.
    pub fn covers(
        &mut self,
        scope: &Scope,
        steps: &[&Step],
        changed: &[ResourceId],
    ) -> Known<bool> {
        let lineage = self.parents.of_writes(scope, steps, changed);
        Ok(self.facts.holds.is_none()
            || self.held(&lineage).is_some()
            || self.doubt(scope, steps, lineage)?.is_some())
    }

    fn held(&self, lineage: &Lineage) -> Option<Veto> {
        let by_command = |holder: &Holder| {
            let &(on, Hold { until, note, .. }) = self.commands.get(holder.target.meaning())?;
            let lift = Command::Lift(Some(on.clone()));
            Some(Veto::HeldByCommand { on: on.clone(), until: *until, note: note.clone(), lift })
        };
        let all_held = self.everything.map(|Hold { until, note, .. }| Veto::AllHeld {
            until: *until,
            note: note.clone(),
            lift: Command::Lift(None),
        });
        all_held.or_else(|| {
            lineage.holders.iter().find_map(|it| by_command(it).or_else(|| by_tag(self.facts, it)))
        })
    }

    /// A slip in a hold's key must not cost the resource, and no slip may cost a deletion.
    fn doubt(&self, scope: &Scope, steps: &[&Step], lineage: Lineage) -> Known<Option<Veto>> {
        let deletes = steps.iter().any(|step| step.is_delete());
        for holder in lineage.holders.iter().filter(|_| !steps.is_empty()) {
            let any_slip = holder.settings.problems.first().filter(|_| deletes);
            if let Some(problem) = holder.settings.problem_with(Key::Hold).or(any_slip).cloned() {
                return Ok(Some(Veto::Misspelt { on: holder.target.clone(), problem }));
            }
        }
        match lineage.unknown.into_iter().next() {
            Some(unknown) => Err(unknown),
            None if deletes => unplaced_hold(self.facts, &scope.account),
            None => Ok(None),
        }
    }
}

fn by_tag(facts: &Facts<'_>, Holder { target, settings, held_by, .. }: &Holder) -> Option<Veto> {
    let on = target.clone();
    let Some(value) = settings.hold(facts.now).filter(|_| Guard::HoldTags.is_on()) else {
        return held_by.clone().map(|rule| Veto::HeldByRule { on, rule });
    };
    Some(match facts.view.tagged(on.clone(), &NO_TAGS).hold(facts.now) {
        Some(value) => Veto::HeldByPolicy { on, value: value.to_owned() },
        None => Veto::HeldByTag { on, value: value.to_owned() },
    })
}

/// Nobody can tell what a hold on a pattern or a name was meant for, so it stops every deletion.
fn unplaced_hold(facts: &Facts<'_>, account: &Account) -> Known<Option<Veto>> {
    let mut entries = all(facts.invalid_entries(account))?.into_iter();
    let hold = entries.find(|entry| entry.why == Invalid::NoResource { holds: true });
    Ok(hold.map(|entry| Veto::UnplacedHold { resource: entry.resource.clone() }))
}
