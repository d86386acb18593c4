//! A finding on its way from the planner, through the gate, to the engine.

use jiff::Timestamp;

use super::action::{Action, Repair};
use super::evidence::{Evidence, Proposal};
use super::finding::Finding;
use crate::id::{Scope, Target};
use crate::model::Kind;
use crate::policy::{Feature, Limit};
use crate::step::Step;
use crate::work::{Trigger, Work};

#[derive(Clone, Debug)]
pub struct Decision {
    pub scope: Scope,
    pub finding: Finding,
    pub action: Action,
    /// What a person could do. The gate judges it, and then ends the message with it.
    pub proposal: Option<Proposal>,
    pub halt: Option<Halt>,
    /// The indexes of the work that led here.
    pub work: Vec<usize>,
}

/// Why an action has stopped, where it will go on with no change to a tag or the policy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Halt {
    /// A hold in the ledger stops it, and no other hold does.
    HeldInLedger,
    /// Nothing stood in its way, but the run has ended without it.
    Left,
}

impl Decision {
    /// The network that it is about, or its resource if that is in none.
    pub fn place(&self) -> Target {
        self.finding.network.as_deref().map_or_else(|| self.finding.resource.clone(), Target::from)
    }

    /// The latest event among those that led to it.
    pub fn trigger<'w>(&self, work: &'w [Work]) -> Option<&'w Trigger> {
        self.work.iter().filter_map(|&n| work.get(n)?.trigger.as_ref()).max_by_key(|it| it.at)
    }

    pub fn new(scope: &Scope, about: impl Into<Target>, evidence: &dyn Evidence) -> Self {
        let mut finding = Finding::new(about, evidence);
        finding.scope = Some(scope.clone());
        finding.kind = finding.resource.id().and_then(|id| Kind::in_scope(scope, id));
        let (scope, action) = (scope.clone(), Action::Report);
        Self { scope, finding, action, proposal: None, halt: None, work: Vec::new() }
    }

    pub fn doing(mut self, action: Action, feature: Feature, steps: Vec<Step>) -> Self {
        (self.action, self.finding.feature, self.finding.steps) = (action, Some(feature), steps);
        self
    }

    /// Puts its steps off. `until` is when to look again.
    pub fn awaiting(mut self, until: Option<Timestamp>) -> Self {
        (self.finding.upcoming, self.finding.until) =
            (std::mem::take(&mut self.finding.steps), until);
        self
    }

    /// Leaves it to a later run.
    pub fn leave(&mut self, why: &dyn Evidence, now: Timestamp) {
        self.finding.overrule(why);
        (self.finding.until, self.halt) = (Some(now), Some(Halt::Left));
    }

    /// The cap that it counts against. A teardown counts as the deletion that it ends with.
    pub fn limit(&self) -> Option<Limit> {
        let restores =
            matches!(self.action, Action::Move { repair: Some(Repair::Known | Repair::Exact), .. });
        self.finding.steps.iter().rev().find_map(Step::limit).filter(|_| !restores)
    }

    /// Every write that is part of it: those made, those planned, and those that wait.
    pub fn writes(&self) -> impl Iterator<Item = &Step> {
        self.action.removed().iter().chain(&self.finding.steps).chain(&self.finding.upcoming)
    }

    /// Its place among a network's writes. Repairs go first, and what a teardown saves money on
    /// goes before the rest of that teardown.
    pub fn turn(&self) -> impl Ord + use<> {
        let is_free = self.action.is_teardown() && self.finding.monthly_usd.is_none();
        (self.action.repairs().is_none(), is_free || !self.action.after().is_empty())
    }
}
