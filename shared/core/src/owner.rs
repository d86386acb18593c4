//! Which cluster a resource belongs to, by the tags that cluster tools write.

use serde::Serialize;

use crate::model::{Machine, Resources, Tags, tag};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    #[strum(to_string = "AKS")]
    Aks,
    #[strum(to_string = "CAPA")]
    Capa,
    #[strum(to_string = "CAPZ")]
    Capz,
    #[strum(to_string = "eksctl")]
    Eksctl,
    #[strum(to_string = "kOps")]
    Kops,
    OpenShift,
    Gardener,
    /// The `kubernetes.io/cluster/` tag, which most tools write.
    Kubernetes,
    /// The Amazon VPC CNI, which tags the interfaces that it makes.
    #[strum(to_string = "VPC CNI")]
    #[serde(rename = "vpc-cni")]
    VpcCni,
    /// EKS Auto Mode and Karpenter, which write the same tag.
    #[strum(to_string = "EKS")]
    Eks,
    #[strum(to_string = "AWS Load Balancer Controller")]
    #[serde(rename = "load-balancer-controller")]
    LoadBalancerController,
    Cilium,
}

impl Tool {
    /// Whether it only adds to a cluster that another tool has built. It may have its own name for that
    /// cluster, and its tag says nothing of how the cluster's network or nodes were made.
    pub fn is_add_on(self) -> bool {
        matches!(self, Self::Eks | Self::LoadBalancerController | Self::Cilium)
    }
}

/// A tag which says that a resource is a cluster's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct OwnerTag<'a> {
    pub cluster: &'a str,
    pub tool: Tool,
    /// Otherwise the cluster only uses it.
    pub owned: bool,
    pub key: &'a str,
}

impl OwnerTag<'_> {
    /// Whether this is a tag by which the AWS cloud controller finds its route table.
    pub fn is_discovery(&self) -> bool {
        matches!(self.tool, Tool::Kubernetes | Tool::Kops)
    }

    /// The tool that made the resource. On AWS, Gardener writes only the common tag.
    pub fn maker(&self) -> Tool {
        if is_shoot(self.cluster) { Tool::Gardener } else { self.tool }
    }
}

/// Keys that end in the cluster's name.
const PREFIXES: [(&str, Tool); 5] = [
    ("sigs.k8s.io/cluster-api-provider-aws/cluster/", Tool::Capa),
    ("sigs.k8s.io_cluster-api-provider-azure_cluster_", Tool::Capz),
    ("kubernetes.io/cluster/", Tool::Kubernetes),
    ("kubernetes.io_cluster.", Tool::OpenShift),
    ("kubernetes.io-cluster-", Tool::Gardener),
];

/// Keys whose value is the cluster's name.
const KEYS: [(&str, Tool); 9] = [
    ("KubernetesCluster", Tool::Kops),
    ("alpha.eksctl.io/cluster-name", Tool::Eksctl),
    ("eksctl.cluster.k8s.io/v1alpha1/cluster-name", Tool::Eksctl),
    ("openshiftClusterID", Tool::OpenShift),
    ("cluster.k8s.amazonaws.com/name", Tool::VpcCni),
    ("eks:eks-cluster-name", Tool::Eks),
    ("elbv2.k8s.aws/cluster", Tool::LoadBalancerController),
    ("ingress.k8s.aws/cluster", Tool::LoadBalancerController),
    ("io.cilium/cluster-name", Tool::Cilium),
];

/// What Cilium calls every cluster that it has been given no name for.
const UNNAMED_BY_CILIUM: &str = "default";

/// Keys that put a machine in a cluster without saying who owns it.
const MEMBERSHIP: [&str; 3] =
    ["eks:cluster-name", "aws:eks:cluster-name", "aks-managed-cluster-name"];

/// kOps puts this on its tables, and puts its subnets back on them.
pub const KOPS_ROLE: &str = "kubernetes.io/kops/role";

/// Whether Gardener runs a cluster, which it calls a shoot.
pub fn is_shoot(cluster: &str) -> bool {
    cluster.to_lowercase().starts_with("shoot--")
}

/// The name of the CloudFormation stack that made a resource.
pub fn stack_of(tags: &Tags) -> Option<&str> {
    tag(tags, "aws:cloudformation:stack-name")
}

/// The cluster for which EKS itself made a resource.
pub fn eks_cluster(tags: &Tags) -> Option<&str> {
    tag(tags, "aws:eks:cluster-name")
}

/// The clusters that a machine or an interface is part of.
pub fn memberships(tags: &Tags) -> impl Iterator<Item = &str> {
    let members = MEMBERSHIP.iter().filter_map(|key| tag(tags, key));
    owner_tags(tags).map(|tag| tag.cluster).chain(members)
}

/// Whether nothing but a `shared` tag makes a machine part of a cluster.
pub fn is_only_shared(tags: &Tags) -> bool {
    MEMBERSHIP.iter().all(|key| tag(tags, key).is_none()) && owner_tags(tags).all(|it| !it.owned)
}

/// The name of every AKS cluster, and of every cluster whose tag anything has.
pub fn cluster_names(all: &Resources) -> impl Iterator<Item = &str> {
    let tagged = all.iter().flat_map(|(_, it)| memberships(it.tags));
    all.clusters.iter().map(|it| it.id.name()).chain(tagged)
}

/// CAPA and kOps give a bastion its cluster's tags, but it runs no pods.
pub fn is_bastion(tags: &Tags) -> bool {
    let role = tag(tags, "sigs.k8s.io/cluster-api-provider-aws/role");
    role.is_some_and(|role| role.eq_ignore_ascii_case("bastion"))
        || tag(tags, "k8s.io/role/bastion").is_some()
}

/// Whether a machine would be a running node, if it has a cluster's tag.
pub fn runs_pods(machine: &Machine) -> bool {
    !machine.stopped && !is_bastion(&machine.tags)
}

pub fn owner_tags(tags: &Tags) -> impl Iterator<Item = OwnerTag<'_>> {
    written_tags(tags).map(|mark| {
        // CAPA before 2.6 wrote `shared` beside its own `owned` on the subnets that it made.
        let is_capas =
            |it: OwnerTag<'_>| it.tool == Tool::Capa && it.owned && it.cluster == mark.cluster;
        let owned =
            mark.owned || (mark.tool == Tool::Kubernetes && written_tags(tags).any(is_capas));
        OwnerTag { owned, ..mark }
    })
}

/// Each tag as it reads by itself.
fn written_tags(tags: &Tags) -> impl Iterator<Item = OwnerTag<'_>> {
    tags.iter().filter_map(|(key, value)| {
        let (key, value) = (key.trim(), value.trim());
        let by_prefix = PREFIXES.iter().find_map(|&(prefix, tool)| {
            let (head, cluster) = key.split_at_checked(prefix.len())?;
            // Gardener used to write 1. Any value that is not known to mean "owned" does not.
            let owned = value.eq_ignore_ascii_case("owned") || value == "1";
            head.eq_ignore_ascii_case(prefix).then_some(OwnerTag { cluster, tool, owned, key })
        });
        let by_key = || {
            let &(_, tool) = KEYS.iter().find(|(known, _)| key.eq_ignore_ascii_case(known))?;
            let is_named = tool != Tool::Cilium || value != UNNAMED_BY_CILIUM;
            is_named.then_some(OwnerTag { cluster: value, tool, owned: true, key })
        };
        by_prefix.or_else(by_key).filter(|tag| !tag.cluster.is_empty())
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ownership<'a> {
    Nobody,
    /// One `shared` outweighs any number of `owned`.
    Shared(OwnerTag<'a>),
    Owned(OwnerTag<'a>),
}

pub fn ownership(tags: &Tags) -> Ownership<'_> {
    match owner_tags(tags).min_by_key(|tag| (tag.owned, tag.tool)) {
        None => Ownership::Nobody,
        Some(tag) if tag.owned => Ownership::Owned(tag),
        Some(tag) => Ownership::Shared(tag),
    }
}

/// The cluster that owns a resource, if none only shares it.
pub fn owner(tags: &Tags) -> Option<OwnerTag<'_>> {
    if let Ownership::Owned(tag) = ownership(tags) { Some(tag) } else { None }
}

pub fn is_owned_by(tags: &Tags, tool: Tool) -> bool {
    owner_tags(tags).any(|tag| tag.tool == tool && tag.owned)
}
