use netmend_core::owner::{Ownership, owner_tags, ownership};

use crate::tag_map;

fn owner(pairs: &[(&str, &str)]) -> Option<String> {
    match ownership(&tag_map(pairs)) {
        Ownership::Owned(claim) => Some(format!("{} {}", claim.tool, claim.cluster)),
        Ownership::Shared(_) | Ownership::Nobody => None,
    }
}

#[test]
fn each_tool_is_known_by_its_tag() {
    for (key, value, expected) in [
        ("sigs.k8s.io/cluster-api-provider-aws/cluster/Shop", "owned", "CAPA Shop"),
        ("SIGS.K8S.IO_cluster-api-provider-azure_cluster_shop", " Owned", "CAPZ shop"),
        ("kubernetes.io/cluster/shoot--a--b", "1", "Kubernetes shoot--a--b"),
        ("KubernetesCluster", "shop.example.com", "kOps shop.example.com"),
        ("alpha.eksctl.io/cluster-name", "shop", "eksctl shop"),
        ("openshiftClusterID", "shop", "OpenShift shop"),
        ("kubernetes.io_cluster.shop-x7k2p", "owned", "OpenShift shop-x7k2p"),
        ("kubernetes.io-cluster-shoot--a--b", "1", "Gardener shoot--a--b"),
        ("eks:eks-cluster-name", "default", "EKS default"),
        ("elbv2.k8s.aws/cluster", "shop", "AWS Load Balancer Controller shop"),
        ("ingress.k8s.aws/cluster", "shop", "AWS Load Balancer Controller shop"),
        ("io.cilium/cluster-name", "shop", "Cilium shop"),
    ] {
        assert_eq!(owner(&[(key, value)]).as_deref(), Some(expected));
    }
}

#[test]
fn nothing_else_is_ownership() {
    let capa = ("sigs.k8s.io/cluster-api-provider-aws/cluster/shop", "owned");
    for tags in [
        &[("kubernetes.io/cluster/shop", "shared")][..],
        &[("kubernetes.io/cluster/shop", "")],
        &[("kubernetes.io/cluster/shop", "true")],
        &[("kubernetes.io/cluster/", "owned")],
        &[("KubernetesCluster", "")],
        &[("Name", "shop-nat"), ("netmend-cleanup", "nat"), ("netmend-made", "x")],
        &[capa, ("kubernetes.io/cluster/other", "shared")],
        &[capa, ("kubernetes.io/cluster/Shop", "shared")],
        &[capa, ("kubernetes.io/cluster/shop", "shared"), ("kubernetes.io/cluster/b", "shared")],
        &[(capa.0, "shared"), ("kubernetes.io/cluster/shop", "shared")],
        &[(capa.0, "shared"), ("kubernetes.io/cluster/shop", "owned")],
        &[("eks:eks-cluster-name", "shop"), ("kubernetes.io/cluster/shop", "shared")],
        &[("io.cilium/cluster-name", "default"), ("io.cilium/cilium-managed", "true")],
        &[("KubernetesCluster", "shop"), ("kubernetes.io/cluster/shop", "shared")],
    ] {
        assert_eq!(owner(tags), None, "{tags:?}");
    }
}

#[test]
fn capa_owns_what_it_also_calls_shared() {
    let capa = ("sigs.k8s.io/cluster-api-provider-aws/cluster/shop", "owned");
    let both = [capa, ("kubernetes.io/cluster/shop", "shared")];
    assert_eq!(owner(&both).as_deref(), Some("CAPA shop"));
}

#[test]
fn an_add_ons_tag_outranks_no_other_and_is_not_for_discovery() {
    for key in ["eks:eks-cluster-name", "elbv2.k8s.aws/cluster", "io.cilium/cluster-name"] {
        let both = [(key, "a"), ("kubernetes.io/cluster/shop", "owned")];
        assert_eq!(owner(&both).as_deref(), Some("Kubernetes shop"));
        assert!(!owner_tags(&tag_map(&[(key, "shop")])).any(|tag| tag.is_discovery()));
    }
}
