//! The checker. It watches every call, knows what was true at every moment, and shares no code with
//! the planner.
//!
//! No API makes a read and a write one act, so a write is wrong only if the reason against it held
//! from the run's last read until the write: then the run saw it, or failed to look.

mod hindsight;
mod idle;
mod liveness;
pub mod oracle;
mod paths;
mod safety;
mod teardown;
mod warning;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use netmend_core::id::{Account, ResourceId, TableId};
use netmend_core::model::{Kind, Resource, Resources};
use netmend_core::policy::Policy;
use netmend_core::report::Report;
use netmend_core::route::Route;
use netmend_embedded::Estate;

use crate::hold::{Hold, Way};
pub use hindsight::Effect;
use hindsight::Performed;
use oracle::Oracle;
use teardown::Torn;
use warning::Mark;

/// What must hold. `docs/simulation.md` states each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Invariant {
    Unreferenced,
    Abandoned,
    Alerted,
    Once,
    Owned,
    Held,
    Grace,
    Idle,
    Warned,
    FreshRead,
    Limits,
    Enforced,
    Requested,
    NeverBare,
    Consent,
    Paths,
    Honest,
    ForeignRoute,
    Pruning,
    Recorded,
    Known,
    Told,
    Repairs,
    NoLeak,
    Progress,
    Convergence,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Violation(pub Invariant, pub String);

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}", self.0, self.1)
    }
}

/// The truth between two changes.
#[derive(Clone)]
pub struct Moment {
    pub at: Timestamp,
    pub estate: Arc<Estate>,
    /// The holds by policy and by command.
    pub holds: Vec<Hold>,
    /// Only its `[[tags]]` and `[[rules]]` count.
    pub policy: Arc<Policy>,
}

impl Moment {
    pub fn truth(&self) -> Oracle<'_> {
        Oracle(&self.estate, self)
    }
}

/// What a run, or one network's part of it, has had the chance to know, as indexes of moments.
#[derive(Default)]
pub struct View {
    run: usize,
    /// When the run got its policy.
    deployed: usize,
    started: usize,
    /// The time at which it started, which can be long after that moment began.
    start_time: Timestamp,
    /// The moment that the latest read of each resource showed.
    seen: BTreeMap<ResourceId, usize>,
    /// What it has read since it last wrote something else.
    fresh: BTreeSet<ResourceId>,
}

impl View {
    pub fn read(&mut self, moment: usize, found: &Resources) {
        // A stale answer may be older than everything read before it.
        self.seen
            .values_mut()
            .chain([&mut self.started])
            .for_each(|seen| *seen = moment.min(*seen));
        // These two have the id of the resource that they are about.
        let is_itself = |kind: &Kind| !matches!(kind, Kind::ZoneContents | Kind::Traffic);
        for (_, Resource { id, .. }) in found.iter().filter(|(kind, _)| is_itself(kind)) {
            self.seen.insert(id.clone(), moment);
            self.fresh.insert(id.clone());
        }
    }

    /// The view of a part of this run that starts now.
    pub fn part(&self, started: usize) -> Self {
        Self { run: self.run, deployed: self.deployed, started, ..Self::default() }
    }

    /// The earliest of the latest reads of these resources.
    fn since(&self, ids: impl IntoIterator<Item = ResourceId>) -> usize {
        ids.into_iter().filter_map(|id| self.seen.get(&id).copied()).min().unwrap_or(self.started)
    }
}

pub struct Checker {
    pub policy: Policy,
    /// A scope that the policy leaves out.
    outside: Option<Hold>,
    pub history: Vec<Moment>,
    pub violations: Vec<Violation>,
    /// The associations that netmend made, and the routes that it wrote.
    attached: BTreeMap<ResourceId, TableId>,
    written: Vec<(ResourceId, Route)>,
    /// What counts against the limits.
    deletions: Vec<(Timestamp, Account, ResourceId)>,
    moves: Vec<(Timestamp, Account, ResourceId)>,
    performed: Vec<Performed>,
    /// How often the operator has run `netmend resume`.
    pub resumes: usize,
    /// Deletions that netmend may have recorded, whether or not they happened.
    attempts: BTreeSet<ResourceId>,
    /// When an undisturbed sweep last saw each resource in use.
    seen_in_use: BTreeMap<ResourceId, Timestamp>,
    /// The same for something that stood in the way of its teardown.
    seen_blocked: BTreeMap<ResourceId, Timestamp>,
    torn: Vec<Torn>,
    /// The runs that were denied a gateway's metrics. Ordinary cleanup then does without them.
    pub without_metrics: BTreeSet<usize>,
    /// The warnings that the webhook has taken, and the undisturbed sweeps that found one of those held.
    warnings: Vec<Mark>,
    seen_held: Vec<Mark>,
    /// An operator confirms each deletion.
    pub is_attended: bool,
    /// When a clean sweep last saw that nothing stood in the way of each resource's teardown.
    seen_clear: BTreeMap<ResourceId, Timestamp>,
    /// What was waiting when a teardown deleted something else, with that write's place among the performed.
    left_waiting: BTreeMap<ResourceId, usize>,
    /// When a run last met a fault or crashed.
    pub last_trouble: Timestamp,
    /// No other run is under way beside the one that writes.
    pub is_alone: bool,
}

impl Checker {
    pub fn new(
        policy: Policy,
        outside: Option<String>,
        at: Timestamp,
        estate: Arc<Estate>,
    ) -> Self {
        let first = Moment { at, estate, holds: Vec::new(), policy: Arc::new(policy.clone()) };
        Self {
            policy,
            outside: outside.map(|on| Hold::new(on, Way::Outside)),
            history: vec![first],
            violations: Vec::new(),
            attached: BTreeMap::new(),
            written: Vec::new(),
            deletions: Vec::new(),
            moves: Vec::new(),
            performed: Vec::new(),
            resumes: 0,
            attempts: BTreeSet::new(),
            seen_in_use: BTreeMap::new(),
            seen_blocked: BTreeMap::new(),
            torn: Vec::new(),
            without_metrics: BTreeSet::new(),
            warnings: Vec::new(),
            seen_held: Vec::new(),
            is_attended: false,
            seen_clear: BTreeMap::new(),
            left_waiting: BTreeMap::new(),
            last_trouble: Timestamp::MIN,
            is_alone: true,
        }
    }

    /// The index of the present moment.
    pub fn present(&self) -> usize {
        self.history.len() - 1
    }

    fn now(&self) -> &Moment {
        &self.history[self.present()]
    }

    pub fn view(&self, run: usize, start_time: Timestamp) -> View {
        View {
            run,
            start_time,
            deployed: self.present(),
            started: self.present(),
            ..View::default()
        }
    }

    pub fn observe(&mut self, at: Timestamp, estate: Arc<Estate>) {
        let last = &self.history[self.present()];
        if !Arc::ptr_eq(&last.estate, &estate) {
            self.history.push(Moment { at, estate, ..last.clone() });
        }
    }

    pub fn set_holds(&mut self, at: Timestamp, holds: Vec<Hold>) {
        self.history.push(Moment { at, holds, ..self.now().clone() });
    }

    /// A sweep has ended that met no fault, so it must have noticed what was in use throughout.
    pub fn swept(&mut self, view: &View, report: &Report) {
        self.swept_for_teardown(view, report);
        self.swept_for_holds(view);
        let start = &self.history[view.started];
        for (id, ..) in start.estate.all() {
            if self.throughout(view.started, |truth| truth.references(id)).is_some() {
                self.seen_in_use.insert(id.clone(), start.at);
            }
        }
    }

    pub fn fail(&mut self, invariant: Invariant, evidence: String) {
        self.violations.push(Violation(invariant, evidence));
    }

    /// A reason that has held at every moment since `from`.
    fn throughout<T: PartialEq>(
        &self,
        from: usize,
        reasons: impl Fn(Oracle) -> Vec<T>,
    ) -> Option<T> {
        self.lasting(from, |moment| reasons(moment.truth()))
    }

    fn lasting<T: PartialEq>(&self, from: usize, reasons: impl Fn(&Moment) -> Vec<T>) -> Option<T> {
        let mut moments = self.history[from..].iter().map(reasons);
        let mut lasting = moments.next()?;
        moments.for_each(|later| lasting.retain(|reason| later.contains(reason)));
        lasting.into_iter().next()
    }

    fn ever(&self, from: usize, test: impl Fn(Oracle) -> bool) -> bool {
        self.history[from..].iter().any(|moment| test(moment.truth()))
    }
}
