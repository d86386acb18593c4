//! A cluster and its state, as people are shown them.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::facts::{Clearance, ClusterState, Facts, Sighting};
use crate::id::{ResourceId, Scope};
use crate::owner::Tool;
use crate::report::evidence::{Blocker, Life};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Liveness {
    Alive,
    Leaving,
    Dormant,
    Gone,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FoundCluster {
    pub name: String,
    pub tool: Tool,
    pub scope: Scope,
    pub networks: BTreeSet<ResourceId>,
    pub state: Liveness,
    /// The evidence for its state. If it is gone, also what would block its teardown.
    pub message: String,
    /// What it wastes: all that it left if it is gone, and otherwise what of it is idle.
    pub monthly_usd: f64,
    /// What else may be using what it left.
    #[serde(skip)]
    pub blockers: Vec<Blocker>,
    #[serde(skip)]
    life: Life,
}

impl FoundCluster {
    pub(super) fn new(
        facts: &Facts<'_>,
        Sighting { cluster, tool, scope, state, unproven }: &Sighting<'_>,
    ) -> Self {
        let (state, life) = match state.clone() {
            Ok(ClusterState::Alive(sign)) => (Liveness::Alive, Life::Alive { sign }),
            Ok(ClusterState::Leaving(_)) => (Liveness::Leaving, Life::Leaving),
            Ok(ClusterState::Dormant(Some(group))) => (Liveness::Dormant, Life::Scales { group }),
            Ok(ClusterState::Dormant(None)) => (Liveness::Dormant, Life::Hibernates),
            Ok(ClusterState::Unsure(sign)) => (Liveness::Unknown, Life::Unsure { sign }),
            Ok(ClusterState::Gone(Some(sign))) => (Liveness::Gone, Life::Earlier { sign }),
            Ok(ClusterState::Gone(None)) => (Liveness::Gone, Life::Gone),
            Err(why) => (Liveness::Unknown, Life::Unread { why }),
        };
        let life = match unproven.clone() {
            Some(why) => Life::Unproven { life: Box::new(life), why },
            None => life,
        };
        let mut found = Self {
            name: cluster.name.to_owned(),
            tool: *tool,
            scope: scope.clone(),
            networks: cluster.networks.iter().map(|(_, id)| id.0.clone()).collect(),
            state,
            message: life.to_string(),
            monthly_usd: 0.0,
            blockers: Vec::new(),
            life,
        };
        if state == Liveness::Gone {
            // The message names whatever can be seen. No advice rests on it.
            let mut seen = Clearance::default();
            facts.occupants(cluster, &None, &mut seen).ok();
            found.block(seen.blockers);
        }
        found
    }

    pub(super) fn block(&mut self, blockers: impl IntoIterator<Item = Blocker>) {
        for blocker in blockers {
            if !self.blockers.contains(&blocker) {
                self.blockers.push(blocker);
            }
        }
        if !self.blockers.is_empty() {
            self.message = format!("{} {}", self.life, Blocker::sentences(&self.blockers));
        }
    }
}
