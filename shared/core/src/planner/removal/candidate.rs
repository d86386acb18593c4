//! A resource that removal considers, and what can be said of it.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::facts::{Effective, Facts, Item, Known, Look};
use crate::id::ResourceId;
use crate::ledger::ResourceState;
use crate::model::{self, Kind, State};
use crate::report::evidence::{Evidence, Note};
use crate::report::{Decision, Finding, Reason, Removal};
use crate::work::Focus;

/// The removals that have been decided so far, whether they are due or waiting.
pub type Going = BTreeMap<ResourceId, Removal>;

pub struct Candidate<'c, 'a> {
    pub facts: &'c Facts<'a>,
    pub item: Item<'c>,
    pub spec: model::Cleanup,
    /// The subnet or cluster that is waiting for it.
    pub wanted_by: Option<&'c ResourceId>,
    pub going: &'c Going,
}

impl<'c, 'a> Candidate<'c, 'a> {
    pub fn id(&self) -> &'c ResourceId {
        self.item.resource.id
    }

    pub fn effective(&self) -> Rc<Effective<'a>> {
        self.facts.effective(self.item.scope, self.id())
    }

    pub fn stored(&self) -> &'c ResourceState {
        self.facts.memory.of(self.id())
    }

    pub fn note(&self, change: impl FnOnce(&mut ResourceState)) {
        self.facts.memory.observe(self.item.scope, self.id(), change);
    }

    /// An operation on it, such as its controller's resync, is no use but stops a deletion.
    pub fn is_steady(&self) -> bool {
        matches!(self.item.resource.state, State::Ready | State::Failed)
    }

    pub fn decide(&self, evidence: &dyn Evidence) -> Decision {
        let mut decision = Decision::new(self.item.scope, self.id(), evidence);
        decision.finding.network = self.item.resource.network.cloned();
        decision.finding.healthy = decision.finding.reason == Reason::InUse;
        decision
    }

    pub fn price(&self) -> Option<f64> {
        self.item.kind.price(&self.facts.policy.prices)
    }

    /// The same for something that is waste.
    pub fn priced(&self, evidence: &dyn Evidence) -> Decision {
        let mut decision = self.decide(evidence);
        decision.finding.monthly_usd = self.price();
        decision
    }

    /// The decision to keep it. Whoever owns it, something that is in use needs nobody's attention.
    pub fn keep(&self, evidence: &dyn Evidence) -> Decision {
        let mut decision = self.decide(evidence);
        decision.finding.healthy |= self.facts.seen_use(self.item).is_some();
        // A failed read only leaves the price out, and the plan reports the failure.
        self.appraise(&mut decision.finding).ok();
        decision
    }

    /// Prices what stays, and names its cluster, if it is idle or a gone cluster's.
    fn appraise(&self, finding: &mut Finding) -> Known<()> {
        let (facts, item) = (self.facts, self.item);
        // A public zone is never waste.
        let Some(price) = self.price().filter(|_| self.surveys() && !facts.is_public_zone(item))
        else {
            return Ok(());
        };
        let tie = facts.tie(item)?;
        let goes_with = tie.map(|tie| Note::GoesWith { cluster: tie.cluster.to_owned() });
        let is_gone =
            |name| Ok(facts.state_of(&facts.cluster_of(item, name)?, Look::Running)?.is_gone());
        let notes = match tie {
            _ if facts.idle(item)?.is_some() => [Some(Note::Idle), goes_with],
            Some(tie) if is_gone(tie.cluster)? && facts.goes_with(item, tie)? => {
                [goes_with, Some(Note::NothingRuns)]
            }
            Some(_) | None => return Ok(()),
        };
        notes.iter().flatten().for_each(|note| finding.note(note));
        (finding.monthly_usd, finding.healthy) = (Some(price), false);
        Ok(())
    }

    /// Whether the run looks at whole scopes or networks. No event should pay for reads that only price.
    pub fn surveys(&self) -> bool {
        self.facts.work.iter().any(|work| match work.focus {
            Focus::All => true,
            Focus::Resource { kind, .. } => kind == Kind::Network && work.trigger.is_none(),
            Focus::Tagged | Focus::Routing(_) => false,
        })
    }
}
