//! Listing waste, so that nothing is counted twice.

use std::collections::HashMap;

use super::auditor::Auditor;
use super::result::{Audit, Entry, Topic};
use crate::facts::Fixture;
use crate::id::ResourceId;
use crate::report::Decision;
use crate::report::evidence::Leftover;
use crate::text::cents;

/// Where among an audit's entries each wasted resource of one scope is.
pub(super) struct Listed(HashMap<ResourceId, usize>);

impl Listed {
    /// Those of the entries from `start` on.
    pub fn since(audit: &Audit, start: usize) -> Self {
        let entries = audit.entries.iter().enumerate().skip(start);
        Self(entries.filter_map(|(at, it)| Some((it.finding.resource.id()?.clone(), at))).collect())
    }

    pub fn has(&self, id: &ResourceId) -> bool {
        self.0.contains_key(id)
    }

    pub fn entry<'e>(&self, audit: &'e mut Audit, id: &ResourceId) -> Option<&'e mut Entry> {
        audit.entries.get_mut(*self.0.get(id)?)
    }
}

impl Auditor<'_, '_> {
    /// Prices something, unless it has an entry. It gets no command, since no tag makes it safe to delete.
    pub(super) fn list(
        &mut self,
        listed: &mut Listed,
        (topic, cluster): (Topic, Option<usize>),
        fixture: &Fixture,
        why: &Leftover,
    ) {
        if listed.has(&fixture.id) {
            return;
        }
        let price = Some(fixture.price(&self.facts.policy.prices));
        let mut decision = Decision::new(&fixture.scope, &fixture.id, why);
        let finding = &mut decision.finding;
        (finding.kind, finding.monthly_usd) = (fixture.kind(), price);
        finding.network.clone_from(&fixture.network);
        listed.0.insert(fixture.id.clone(), self.audit.entries.len());
        self.charge(cluster, price);
        self.push(topic, decision, cluster);
    }

    /// Adds to what a cluster wastes.
    pub(super) fn charge(&mut self, cluster: Option<usize>, price: Option<f64>) {
        if let Some(cluster) = cluster.and_then(|index| self.audit.clusters.get_mut(index)) {
            cluster.monthly_usd = cents(cluster.monthly_usd + price.unwrap_or_default());
        }
    }
}
