//! What a trace to a cluster's pods means for an audit, on either cloud.

use super::auditor::{Auditor, Site};
use crate::diagnosis::Breakage;
use crate::model::Subnet;
use crate::path::{End, Paths, Pods, Trace};
use crate::report::evidence::{Broken, Doubt, Passage, Unseen};

impl Auditor<'_, '_> {
    pub(super) fn report_pods(
        &mut self,
        paths: &Paths<'_, '_>,
        at: Site<'_>,
        subnet: &Subnet,
        (pods, trace): (&Pods<'_>, &Trace),
    ) {
        let aim = pods.aim();
        match &trace.end {
            End::Broken(fault) => {
                let (fault, has_table) = (fault.clone(), paths.has_own_table(subnet));
                let what = if trace.lacks_pod_routes() {
                    Broken::NoPodRoutes { aim, fault, has_table }
                } else {
                    Broken::Path { aim, fault }
                };
                self.broken(at, Breakage { what, fix: paths.fix(subnet, Some(pods), trace) });
            }
            End::Unknown(Unseen::NoPodRoutes { .. }) | End::Reachable(_) => {}
            End::Unknown(Unseen::Unread { why }) => {
                self.doubt(at, &Doubt::Unread { why: *why.clone() });
            }
            End::Unknown(why) if !has_the_pod_route(pods, trace) => {
                self.doubt(at, &Doubt::NoPodRoutes { aim, why: why.clone() });
            }
            // With the pod routes in place, a firewall on the way back is the usual case.
            End::Unknown(_) => {}
        }
    }
}

fn has_the_pod_route(pods: &Pods<'_>, trace: &Trace) -> bool {
    matches!(trace.legs.first().map(|leg| &leg.passage), Some(Passage::Table { route, .. })
        if pods.routes.iter().any(|own| own.same_path(route)))
}
