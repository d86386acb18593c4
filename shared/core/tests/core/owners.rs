use netmend_core::owner::{Ownership, ownership};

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
        &[("KubernetesCluster", "shop"), ("kubernetes.io/cluster/shop", "shared")],
    ] {
        assert_eq!(owner(tags), None, "{tags:?}");
    }
}
