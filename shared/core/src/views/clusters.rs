//! A cluster and its state, as people are shown them.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::facts::{Billed, Clearance, ClusterState, Facts, Sighting};
use crate::id::{ResourceId, Scope};
use crate::owner::Tool;
use crate::report::evidence::{Blocker, Life, Remains};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Liveness {
    Alive,
    Leaving,
    Dormant,
    Gone,
    /// Nothing of it runs but load balancers with no live target.
    #[serde(rename = "probably-gone")]
    #[strum(to_string = "probably gone")]
    ProbablyGone,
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
    life: String,
}

impl FoundCluster {
    pub(super) fn new(facts: &Facts<'_>, sighting: &Sighting<'_>) -> Self {
        let Sighting { cluster, tool, scope, state, unproven, idle_balancers, stranded } = sighting;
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
        let balancers = idle_balancers.iter().filter(|it| it.what == Billed::Balancer);
        let machines: Vec<_> = stranded.iter().flatten().map(|it| it.id.clone()).collect();
        let (state, life) = if sighting.is_probably_gone() {
            let remains = Remains::Balancers { ids: balancers.map(|it| it.id.clone()).collect() };
            let gap = unproven.iter().map(|why| format!(" {}", why.cause()));
            (Liveness::ProbablyGone, [remains.to_string()].into_iter().chain(gap).collect())
        } else if machines.is_empty() {
            (state, life.to_string())
        } else {
            (state, Remains::Machines { ids: machines }.to_string())
        };
        let mut found = Self {
            name: cluster.name.to_owned(),
            tool: *tool,
            scope: scope.clone(),
            networks: cluster.networks.iter().map(|(_, id)| id.0.clone()).collect(),
            state,
            message: life.clone(),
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

    /// Clusters of one name in different networks are not the same.
    pub(super) fn is(&self, Sighting { cluster, scope, .. }: &Sighting<'_>) -> bool {
        let networks: BTreeSet<_> = cluster.networks.iter().map(|(_, id)| &id.0).collect();
        self.name == cluster.name && self.scope == *scope && self.networks.iter().eq(networks)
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
