//! What has outlived the thing that it served: a cluster's load balancers and machines, and peerings.

use super::auditor::{Auditor, Site};
use super::listed::Listed;
use super::result::Topic;
use crate::facts::{Billed, Roster};
use crate::id::Scope;
use crate::model::{Kind, Network};
use crate::report::Decision;
use crate::report::evidence::{Leftover, MayBeLeft, Unknown};

impl Auditor<'_, '_> {
    /// `first` is where the roster's clusters start in the audit's list.
    pub(super) fn find_remnants(
        &mut self,
        (roster, first): (&Roster<'_>, usize),
        scope: &Scope,
        listed: &mut Listed,
    ) {
        for (it, index) in roster.clusters.iter().zip(first..) {
            let cluster = || it.cluster.name.to_owned();
            for fixture in it.idle_balancers.iter().filter(|it| it.scope == *scope) {
                let why = if fixture.what == Billed::Balancer {
                    Leftover::Balancer { cluster: cluster() }
                } else {
                    Leftover::OfProbablyGone { cluster: cluster() }
                };
                self.list(listed, (Topic::LeftBehind, Some(index)), fixture, &why);
            }
            if it.scope != *scope {
                continue;
            }
            for machine in it.stranded.iter().flatten() {
                let why = Leftover::Machine { cluster: cluster() };
                let mut decision = Decision::new(scope, &machine.id, &why);
                decision.finding.kind = Some(Kind::Machine);
                decision.finding.network.clone_from(&machine.network);
                self.push(Topic::LeftBehind, decision, Some(index));
            }
            if let (Err(why @ Unknown::NotAllowed { .. }), Some((_, network))) =
                (&it.stranded, it.cluster.networks.first())
            {
                let why = MayBeLeft::Machines { cluster: cluster(), why: why.clone() };
                self.doubt(Site { scope, network, resource: network }, &why);
            }
        }
        self.find_dead_peerings(scope);
    }

    /// A peering that is still connected shows that its VNet exists, whatever a role's list lacks.
    fn find_dead_peerings(&mut self, scope: &Scope) {
        let view = &self.facts.view;
        for network in view.found::<Network>(scope) {
            for peering in network.peerings.iter().filter(|it| !it.connected) {
                if view.get_surely::<Network>(scope, &peering.remote) == Ok(None) {
                    let at =
                        Site { scope, network: &network.id, resource: &peering.id(&network.id) };
                    let why = Leftover::Peering { remote: peering.remote.clone() };
                    self.add(Topic::Idle, at, &why, None);
                }
            }
        }
    }
}
