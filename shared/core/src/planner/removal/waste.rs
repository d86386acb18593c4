//! Whether a resource is waste, whoever owns it. This only ever prices one, and deletes nothing.

use super::candidate::{Candidate, Usage};
use super::ownership::Owner;
use crate::facts::{ClusterState, Facts, Known, Tie};
use crate::model::{Kind, State};
use crate::report::Finding;
use crate::report::evidence::{Idle, Note, Owning};
use crate::work::Focus;

impl Candidate<'_> {
    /// What shows that nothing uses it.
    pub(super) fn idle<'f>(
        &self,
        facts: &Facts<'f>,
        usage: impl Fn(&Facts<'f>, &Owner) -> Known<Usage>,
    ) -> Known<Option<Idle>> {
        if self.referenced == Some(true) || self.resource.state != State::Ready {
            return Ok(None);
        }
        let name = facts.tie(self.scope, self.resource).map_or("", |tie| tie.cluster).to_owned();
        let owner =
            Owner { owning: Owning::NodeGroup { cluster: name.clone() }, name, maker: None };
        Ok(match self.or_named_by_a_cluster(facts, usage(facts, &owner)?)? {
            Usage::Unused(idle, _) => Some(idle),
            Usage::Used(_) | Usage::OnDoomed { .. } => None,
        })
    }

    /// Prices a refusal, and names the cluster, if what stays is idle or a gone cluster's. That
    /// takes reads which no event should pay for, and a failed one only leaves the price out.
    pub(super) fn appraise<'f>(
        &self,
        facts: &Facts<'f>,
        usage: impl Fn(&Facts<'f>, &Owner) -> Known<Usage>,
        finding: &mut Finding,
    ) {
        let Some(price) = self.price(facts).filter(|_| surveys(facts)) else {
            return;
        };
        let tie = facts.tie(self.scope, self.resource);
        let goes_with = tie.map(|tie| Note::GoesWith { cluster: tie.cluster.to_owned() });
        let notes = match self.idle(facts, usage) {
            Ok(Some(_)) => [Some(Note::Idle), goes_with],
            _ if tie.is_some_and(|tie| self.is_left_behind(facts, tie) == Ok(true)) => {
                [goes_with, Some(Note::NothingRuns)]
            }
            _ => return,
        };
        notes.iter().flatten().for_each(|note| finding.note(note));
        (finding.monthly_usd, finding.healthy) = (Some(price), false);
    }

    fn is_left_behind(&self, facts: &Facts<'_>, tie: Tie<'_>) -> Known<bool> {
        let networks = facts.networks_of(self.scope, self.kind, self.resource)?;
        Ok(facts.goes_with(self.scope, self.resource.id, tie, &networks)
            && facts.state_of(tie.cluster, self.scope, &networks)? == ClusterState::Gone)
    }
}

/// Whether the run looks at whole scopes or networks, and is no answer to an event.
pub(super) fn surveys(facts: &Facts<'_>) -> bool {
    facts.work.iter().any(|work| match work.focus {
        Focus::All => true,
        Focus::Resource { kind, .. } => kind == Kind::Network && work.trigger.is_none(),
        Focus::Tagged | Focus::Routing(_) => false,
    })
}
