//! What a cluster's load balancers on Azure need: that their health probes get to each node.

use std::collections::BTreeMap;

use super::auditor::{Auditor, Site};
use super::residents::{Post, Resident};
use crate::diagnosis::Breakage;
use crate::model::{Machine, Probe};
use crate::path::Verdict;
use crate::report::evidence::{Aim, Broken, Doubt, Proposal, Remedy};

const ADVICE: &str =
    "Allow the tag AzureLoadBalancer in on that port, ahead of the rule that denies it";

impl<'f> Auditor<'f, '_> {
    /// The balanced traffic keeps its clients' addresses, and only a person knows which of those are wanted.
    pub(super) fn check_probes(&mut self, cluster: &Resident<'f>) {
        for Post { scope, subnet, nodes } in &cluster.posts {
            let mut probed = BTreeMap::<_, Vec<_>>::new();
            for node in nodes {
                for pool in node.nic().iter().flat_map(|it| &it.pools) {
                    let balancer = pool
                        .top_level()
                        .and_then(|id| self.facts.view.found_one::<Machine>(scope, &id));
                    let Some(Machine { id, probes, .. }) = balancer else { continue };
                    for Probe { port, .. } in probes.iter().filter(|it| it.pool == *pool) {
                        probed.entry((id, *port)).or_default().push(node);
                    }
                }
            }
            let at = Site::subnet(scope, subnet);
            for ((balancer, port), nodes) in probed {
                let Some(trip) = self.flows.probe(&nodes, port) else { continue };
                self.count(at, false);
                let from = format!("The health probe of load balancer {balancer:#}");
                let aim = Aim::Named { name: format!("the nodes here on TCP {port}") };
                match (trip.verdict(), trip.fault, trip.doubt) {
                    (Verdict::Broken, Some(fault), _) => {
                        let fix = Some(Proposal::new(Remedy::Other { what: ADVICE }, []));
                        self.broken(
                            at,
                            None,
                            Breakage { what: Broken::Unreached { from, aim, fault }, fix },
                        );
                    }
                    (Verdict::Unknown, _, Some(why)) => {
                        self.doubt(at, &Doubt::Path { from, aim, why })
                    }
                    _ => {}
                }
            }
        }
    }
}
