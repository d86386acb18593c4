//! What a cluster's nodes need of each other, of their pods and of their control plane.

use itertools::Itertools;

use super::auditor::Auditor;
use super::need::Need;
use super::residents::Resident;
use crate::flow::{Host, Target};
use crate::path::Pods;
use crate::ports::{Ports, TCP};
use crate::report::evidence::Aim;

const API_SERVER: u16 = 443;
const KUBELET: u16 = 10250;

/// Over IPv4, if any of them has that.
pub fn targets<'f>(hosts: &[Host<'f>]) -> Vec<Target<'f>> {
    let is_ipv4 = |it: &Host<'f>| it.address.addr().is_ipv4();
    let has_ipv4 = hosts.iter().any(is_ipv4);
    hosts.iter().filter(|it| is_ipv4(it) == has_ipv4).cloned().map(Target::host).collect()
}

impl<'f> Auditor<'f, '_> {
    pub(super) fn check_pods(&mut self, cluster: &Resident<'f>, pods: &Pods<'f>) {
        for post in &cluster.posts {
            self.check(&cluster.need(post, pods.aim(), Target::pods(pods, None)));
        }
    }

    pub(super) fn check_nodes(&mut self, cluster: &Resident<'f>) {
        for (from, to) in cluster.posts.iter().cartesian_product(&cluster.posts) {
            if from.subnet.id != to.subnet.id {
                let aim =
                    Aim::Nodes { cluster: cluster.name.clone(), subnet: to.subnet.id.clone() };
                self.check(&cluster.need(from, aim, targets(&to.nodes)));
            }
        }
        let plane = format!("control plane of cluster {}", cluster.name);
        for post in cluster.posts.iter().filter(|_| !cluster.control_plane.is_empty()) {
            let aim = Aim::Named { name: format!("the {plane}") };
            let up = cluster.need(post, aim, targets(&cluster.control_plane));
            self.check(&up.on([Ports::one(TCP, API_SERVER)]));

            let aim = Aim::Named { name: "the nodes here".to_owned() };
            let down = cluster.need(post, aim, targets(&post.nodes));
            let down =
                down.by(&cluster.control_plane, &cluster.asker()).on([Ports::one(TCP, KUBELET)]);
            self.check(&Need { from: Some(format!("The {plane}")), ..down });
        }
    }
}
