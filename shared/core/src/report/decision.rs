//! A finding on its way from a rule, through the gate, to the engine.

use super::evidence::Evidence;
use super::finding::Finding;
use crate::id::{ResourceId, Scope, SourceId, TableId, Target};
use crate::model::Kind;
use crate::policy::{Feature, Limit};
use crate::route::Route;
use crate::step::Step;
use jiff::Timestamp;

#[derive(Clone, Debug)]
pub struct Decision {
    pub scope: Scope,
    pub finding: Finding,
    pub intent: Intent,
    /// The indexes of the work that led here.
    pub work: Vec<usize>,
}

/// What the ledger must record about a decision, beyond its steps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Intent {
    /// The subnet or table that this repairs, if another writer undid it.
    pub repairs: Option<ResourceId>,
    /// It puts back an association that is known to have been there, which no cap stops.
    pub restores: bool,
    /// What it puts back is the very table that the subnet had.
    pub same_table: bool,
    /// The subnet is an AKS cluster's own, which needs its pod routes whatever they cost it.
    pub serves_nodes: bool,
    /// It keeps a mirror current. A table's first copies do not count as that.
    pub follows_nodes: bool,
    /// The table that routes are copied into, and each copy with its source.
    pub copies: Option<(TableId, Vec<(SourceId, Route)>)>,
    /// The key of the tombstone that its deletion leaves.
    pub role: Option<String>,
    /// The references that its teardown has already removed.
    pub removed: Vec<Step>,
    /// The NAT gateway that must go before this address can.
    pub follows: Option<ResourceId>,
    /// When that address is to go. The finding's `until` is only when to look again.
    pub due: Option<Timestamp>,
    /// A hold in the ledger stops it, and none in a tag or the policy does.
    pub held_by_command: bool,
    /// Nothing stood in its way, but the run has ended without it.
    pub is_left: bool,
}

impl Decision {
    pub fn new(scope: &Scope, about: impl Into<Target>, evidence: &dyn Evidence) -> Self {
        let mut finding = Finding::new(about, evidence);
        finding.scope = Some(scope.clone());
        finding.kind = finding.resource.id().and_then(|id| Kind::in_scope(scope, id));
        Self { scope: scope.clone(), finding, intent: Intent::default(), work: Vec::new() }
    }

    /// Leaves it to a later run.
    pub fn leave(&mut self, why: &dyn Evidence, now: Timestamp) {
        self.finding.overrule(why);
        (self.finding.until, self.intent.is_left) = (Some(now), true);
    }

    /// The cap that it counts against. A teardown counts as the deletion that it ends with.
    pub fn limit(&self) -> Option<Limit> {
        self.finding.steps.iter().rev().find_map(Step::limit).filter(|_| !self.intent.restores)
    }

    /// Every write that is part of it: those made, those planned, and those that wait.
    pub fn writes(&self) -> impl Iterator<Item = &Step> {
        self.intent.removed.iter().chain(&self.finding.steps).chain(&self.finding.upcoming)
    }

    /// Makes it a deletion that will take these steps after a wait.
    pub fn awaiting(mut self, feature: Feature, steps: Vec<Step>, due: Option<Timestamp>) -> Self {
        (self.finding.feature, self.finding.upcoming, self.finding.until) =
            (Some(feature), steps, due);
        self
    }

    pub fn with_steps(mut self, feature: Feature, steps: Vec<Step>) -> Self {
        self.finding.feature = Some(feature);
        self.finding.steps = steps;
        self
    }
}
