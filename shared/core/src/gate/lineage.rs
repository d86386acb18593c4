//! Everything whose hold covers a write. The planner never names a hold: which ones apply follows
//! from what the steps touch.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::rc::Rc;

use itertools::Itertools;

use crate::facts::{Facts, Holder, Known, Node, all, home};
use crate::guard::Guard;
use crate::id::{Meaning, ResourceId, Scope, SourceId, Target};
use crate::model::{How, Kind};
use crate::path::upstream;
use crate::report::Decision;
use crate::report::evidence::Unknown;
use crate::step::Step;

/// Some resources and all their parents, nearest first.
#[derive(Default)]
pub struct Lineage {
    pub holders: Vec<Rc<Holder>>,
    /// What could not be read on the way. A hold may be hiding behind each.
    pub unknown: Vec<Unknown>,
}

/// Finds lineages. Many decisions share parents, so each is looked at once.
pub struct Parents<'f, 'a> {
    facts: &'f Facts<'a>,
    holders: HashMap<(Scope, Meaning), Rc<Holder>>,
    /// Some cluster is held by name, so it matters which clusters there are and what they are called.
    by_name: bool,
}

impl<'f, 'a> Parents<'f, 'a> {
    pub fn new(facts: &'f Facts<'a>, by_name: bool) -> Self {
        Self { facts, holders: HashMap::new(), by_name }
    }

    /// Everything whose hold covers a decision's writes.
    pub fn of_decision(&mut self, decision: &Decision) -> Lineage {
        let (facts, Decision { scope, finding, action, .. }) = (self.facts, decision);
        let mut start = subjects_of(decision);
        start.extend(self.touched(scope, &decision.writes().collect_vec()));
        // Holding a gateway would be of little use if the way to it were torn down.
        for id in finding.resource.id().into_iter().filter(|_| action.is_teardown()) {
            let routes = facts.view.edges(scope, id).into_iter().filter(|it| it.how == How::Routes);
            let gateways = routes.filter(|it| Kind::of(&it.used) == Some(Kind::Nat));
            start.extend(gateways.map(|it| Ok((scope.clone(), Target::from(&it.used)))));
        }
        let sources = sources_of(facts, decision).into_iter();
        start.extend(sources.flat_map(|it| facts.cluster_behind(scope, it)));
        self.walk(start, true)
    }

    /// Everything whose hold covers some steps, or a change to one of these resources.
    pub fn of_writes(&mut self, scope: &Scope, steps: &[&Step], changed: &[ResourceId]) -> Lineage {
        let mut start = self.touched(scope, steps);
        for id in changed {
            start.extend(self.facts.senders_in(scope, id, self.by_name));
        }
        self.walk(start, true)
    }

    /// The places that a decision's resource is in. That is enough to say `held` of something that
    /// needs no write, and costs almost no reads.
    pub fn of_place(&mut self, decision: &Decision) -> Lineage {
        self.walk(subjects_of(decision), false)
    }

    /// What the steps write, what they delete with it, and whatever's packets they send another way.
    fn touched(&self, scope: &Scope, steps: &[&Step]) -> Vec<Known<Node>> {
        let facts = self.facts;
        let written = steps.iter().flat_map(|step| step.touches());
        let mut nodes = written.map(|it| Ok((scope.clone(), it))).collect_vec();
        let senders = |id: &ResourceId| facts.senders_in(scope, id, self.by_name);
        let direct =
            all(steps.iter().map(|step| facts.view.rerouted_by(scope, step))).map(|it| it.concat());
        for subnets in [direct, upstream(facts, scope, steps)] {
            match subnets {
                Ok(ids) => nodes.extend(ids.iter().unique().flat_map(senders)),
                Err(unknown) => nodes.push(Err(unknown)),
            }
        }
        let deleted = steps.iter().filter(|step| step.is_delete()).map(|step| step.target());
        nodes.extend(deleted.flat_map(|it| it.id().map(|id| facts.stakes_in(scope, id))).flatten());
        nodes
    }

    fn walk(&mut self, start: Vec<Known<Node>>, is_for_a_write: bool) -> Lineage {
        let (facts, mut lineage, mut visited) = (self.facts, Lineage::default(), HashSet::new());
        let (mut queue, mut scopes) = (VecDeque::from(start), BTreeSet::new());
        while let Some(next) = queue.pop_front() {
            let Ok((scope, target)) = next else {
                lineage.unknown.extend(next.err());
                continue;
            };
            let scope = target.id().map_or(scope.clone(), |id| home(&scope, id));
            let key = (scope.clone(), target.meaning().clone());
            if !visited.insert(key.clone()) {
                continue;
            }
            let holder =
                self.holders.entry(key).or_insert_with(|| Rc::new(facts.holder(&scope, &target)));
            lineage.unknown.extend(holder.unknown.clone());
            lineage.holders.push(Rc::clone(holder));
            if let Some(id) = target.id().filter(|_| Guard::HoldParents.is_on()) {
                queue.extend(facts.parents_by_id(&scope, id));
                if is_for_a_write {
                    queue.extend(facts.other_parents(&scope, id));
                }
            }
            scopes.insert((scope, self.by_name && matches!(target.meaning(), Meaning::Cluster(_))));
        }
        // A hold or a rule may protect a cluster under another of its names.
        for (scope, by_name) in scopes.into_iter().filter(|_| is_for_a_write) {
            lineage.unknown.extend(facts.need_names(&scope, by_name).err());
        }
        lineage
    }
}

fn subjects_of(Decision { scope, finding, .. }: &Decision) -> Vec<Known<Node>> {
    let network = finding.network.as_deref().map(Target::from);
    let subjects = [finding.resource.clone()].into_iter().chain(network);
    subjects.map(|it| Ok((scope.clone(), it))).collect()
}

/// The sources whose routes a decision copies, or whose table it touches. Nothing on a table that
/// somebody brought to AKS says whose it is, so the network's list of clusters must.
fn sources_of<'d>(facts: &'d Facts<'_>, decision: &'d Decision) -> BTreeSet<&'d SourceId> {
    let Decision { finding, action, .. } = decision;
    let copied = action.copying().into_iter().flat_map(|it| &it.routes).map(|(source, _)| source);
    let touched = finding.steps.iter().flat_map(Step::touches).collect_vec();
    let known =
        finding.network.iter().flat_map(|network| &facts.memory.of(network).served.clusters);
    let brought = known.filter(|(_, known)| {
        touched.iter().any(|it| it.id().is_some() && it.id() == known.table.as_deref())
    });
    copied.chain(brought.map(|(source, _)| source)).collect()
}
