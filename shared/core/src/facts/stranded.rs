//! Machines that have outlived their EKS cluster. Karpenter's do, since no scaling group ends them.

use super::base::Facts;
use super::view::Known;
use crate::id::{Provider, Scope};
use crate::model::{ControlPlane, Interface, Machine, Tags, tag};
use crate::owner::{self, Tool};

/// The keys whose value is the name of a machine's EKS cluster.
const EKS_KEYS: [&str; 3] = ["eks:eks-cluster-name", "eks:cluster-name", "aws:eks:cluster-name"];

/// Karpenter writes EKS's tag in any cluster, so a machine like this shows that EKS never had it.
fn is_self_managed(tags: &Tags) -> bool {
    let role = tag(tags, "sigs.k8s.io/cluster-api-provider-aws/role");
    role.is_some_and(|it| it.eq_ignore_ascii_case("control-plane"))
        || ["k8s.io/role/control-plane", "k8s.io/role/master"]
            .iter()
            .any(|it| tag(tags, it).is_some())
        || owner::is_owned_by(tags, Tool::Kops)
}

impl<'a> Facts<'a> {
    /// Whether machines say that they are nodes of an EKS cluster that no longer exists.
    pub fn has_lost_control_plane(&self, scope: &Scope, cluster_name: &str) -> Known<bool> {
        Ok(!self.stranded_machines(scope, cluster_name)?.is_empty())
    }

    /// Those machines. EKS's list is asked for only if no interface shows the control plane.
    pub(super) fn stranded_machines(&self, scope: &Scope, name: &str) -> Known<Vec<&'a Machine>> {
        if scope.provider() != Provider::Aws || scope.is_route53() {
            return Ok(Vec::new());
        }
        let (view, names) = (&self.view, &[name].into());
        let is_it = |other: &str| other.eq_ignore_ascii_case(name);
        view.list::<Machine>(scope)?;
        let mut machines = view.seen_members::<Machine>(scope, names);
        if machines.iter().any(|it| is_self_managed(&it.tags)) {
            return Ok(Vec::new());
        }
        machines.retain(|it| EKS_KEYS.iter().filter_map(|key| tag(&it.tags, key)).any(is_it));
        if machines.is_empty() {
            return Ok(machines);
        }
        view.list::<Interface>(scope)?;
        let interfaces = view.seen_members::<Interface>(scope, names);
        if interfaces.iter().filter_map(|it| it.control_plane_of.as_deref()).any(is_it) {
            return Ok(Vec::new());
        }
        view.list::<ControlPlane>(scope)?;
        let is_listed = !view.seen_members::<ControlPlane>(scope, names).is_empty();
        Ok(if is_listed { Vec::new() } else { machines })
    }
}
