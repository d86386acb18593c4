//! Whether something was used during its wait, in a way that the cloud could still show afterwards.

use jiff::Timestamp;
use netmend_core::id::{Provider, ResourceId};

use super::oracle::Oracle;
use super::{Checker, View};

impl Checker {
    /// One of these gateways has carried traffic since a wait `began`, and did so before the worker looked.
    pub(super) fn traffic(
        &self,
        view: &View,
        began: Timestamp,
        gateways: impl Fn(Oracle) -> Vec<ResourceId>,
    ) -> Option<String> {
        let busy = self.throughout(view.started, |truth| {
            let mut gateways = gateways(truth);
            gateways.retain(|id| truth.0.traffic.get(id).is_some_and(|it| it.last > began));
            gateways
        });
        busy.map(|gateway| format!("{gateway:#} carried traffic during the wait"))
    }

    /// A node has ended since a teardown's wait `began`, and EC2 still lists it. With a live cluster of
    /// the same name, it may have been that one's.
    pub(super) fn late_node(
        &self,
        view: &View,
        began: Timestamp,
        id: &ResourceId,
    ) -> Option<String> {
        if id.provider() != Provider::Aws || self.ever(view.started, |it| it.has_a_live_name(id)) {
            return None;
        }
        let earlier = self.history.iter().rfind(|moment| moment.at <= began)?;
        let node = self.throughout(view.started, |truth| {
            let mut nodes = truth.terminated_nodes();
            nodes.retain(|id| !earlier.estate.terminated.contains_key(id));
            nodes
        });
        node.map(|node| format!("node {node} ran during the wait"))
    }
}
