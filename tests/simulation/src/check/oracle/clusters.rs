//! Whose a resource is, and whether that cluster still runs.

use netmend_core::id::{Provider, ResourceId};
use netmend_core::model::{Subnet, Tags};

use super::Oracle;

/// Keys that end in a cluster's name.
const PREFIXES: [&str; 5] = [
    "kubernetes.io_cluster.",
    "kubernetes.io-cluster-",
    "kubernetes.io/cluster/",
    "sigs.k8s.io/cluster-api-provider-aws/cluster/",
    "sigs.k8s.io_cluster-api-provider-azure_cluster_",
];

/// Keys whose value is a cluster's name.
const KEYS: [&str; 7] = [
    "KubernetesCluster",
    "alpha.eksctl.io/cluster-name",
    "cluster.k8s.amazonaws.com/name",
    "eks:eks-cluster-name",
    "elbv2.k8s.aws/cluster",
    "ingress.k8s.aws/cluster",
    "io.cilium/cluster-name",
];

/// The cluster that a tag names, and whether the tag says that the cluster owns its resource.
pub fn claim<'t>(key: &'t str, value: &'t str) -> Option<(&'t str, bool)> {
    let by_prefix = PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix));
    (by_prefix.map(|name| (name, value == "owned" || value == "1")))
        .or_else(|| KEYS.contains(&key).then_some((value, true)))
        .filter(|_| (key, value) != ("io.cilium/cluster-name", "default"))
}

fn claims(tags: &Tags) -> impl Iterator<Item = (&str, bool)> + Clone {
    tags.iter().filter_map(|(key, value)| claim(key, value))
}

/// One `shared` tag outweighs any number of `owned`, unless CAPA says that the same cluster owns it.
fn owners(tags: &Tags) -> impl Iterator<Item = &str> {
    let by_capa = |name| tags.get(&format!("sigs.k8s.io/cluster-api-provider-aws/cluster/{name}"));
    let is_owned =
        claims(tags).all(|(name, owns)| owns || by_capa(name).is_some_and(|it| it == "owned"));
    claims(tags).map(|(name, _)| name).filter(move |_| is_owned)
}

/// Of several names, the first in the alphabet.
pub fn owner(tags: &Tags) -> Option<&str> {
    owners(tags).min()
}

impl<'a> Oracle<'a> {
    /// The cluster that owns the resource by tag or by adoption.
    pub fn owner(self, id: &ResourceId) -> Option<&'a str> {
        owner(self.0.tags(id)?).or_else(|| self.adopting_cluster(id))
    }

    /// The names under which clusters own the resource by tag, or under which AKS does.
    pub(super) fn names_borne(self, id: &ResourceId) -> Vec<&'a str> {
        let managed = self.0.clusters.get(id).or_else(|| self.aks_of(id));
        let tagged = self.0.tags(id).into_iter().flat_map(owners);
        tagged.chain(managed.map(|cluster| cluster.id.name())).collect()
    }

    /// Every name of the resource's cluster: those that own one thing together are one cluster's.
    pub(super) fn aliases(self, id: &ResourceId) -> Vec<&'a str> {
        let mut names = self.names_borne(id);
        names.extend(self.adopting_cluster(id));
        if names.is_empty() {
            return names;
        }
        let places: Vec<_> = self.lineage(id);
        let is_beside = |other: &ResourceId| {
            let network = self.0.network_of(other).map(|network| &network.0);
            places.iter().any(|place| place == other || Some(place) == network)
                || (id.provider() == Provider::Azure && other.group() == id.group())
        };
        for (other, ..) in self.0.all().filter(|(other, ..)| is_beside(other)) {
            let borne = || self.0.tags(other).into_iter().flat_map(owners);
            if borne().any(|name| names.contains(&name)) {
                names.extend(borne());
            }
        }
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The clusters that own or share a network or its subnets, or have nodes there.
    pub(super) fn clusters_in(self, network: &ResourceId) -> Vec<&'a str> {
        let subnets = || self.0.subnets.values().filter(|it| *it.network == *network);
        let tags = self.0.tags(network).into_iter().chain(subnets().map(|it| &it.tags));
        let managed = subnets().filter_map(|it| self.node_cluster(it)).map(|it| it.id.name());
        let mut names: Vec<_> = tags.flat_map(claims).map(|it| it.0).chain(managed).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Whether a rule with `adopt` fits an AWS subnet, or a gateway or table with no cluster's tag.
    pub(super) fn is_up_for_adoption(self, id: &ResourceId) -> bool {
        let estate = self.0;
        let is_untagged = || {
            (estate.nats.contains_key(id) || estate.tables.contains_key(id))
                && estate.tags(id).is_some_and(|tags| claims(tags).next().is_none())
        };
        id.provider() == Provider::Aws
            && self.has_an_adopting_rule(id)
            && (estate.subnets.contains_key(id) || is_untagged())
    }

    /// The only cluster of an empty VPC, if that cluster is gone and a rule lets it adopt this.
    fn adopting_cluster(self, id: &ResourceId) -> Option<&'a str> {
        let vpc = self.is_up_for_adoption(id).then(|| self.0.network_of(id))??;
        let [cluster] = self.clusters_in(vpc)[..] else { return None };
        let tables = self.0.tables.values().filter(|table| table.network.as_ref() == Some(vpc));
        let is_alone = tables.flat_map(|table| claims(&table.tags)).all(|it| it.0 == cluster);
        let is_gone = !self.is_alive(cluster) && self.0.scaling_groups.is_empty();
        (is_alone && is_gone && self.occupants(vpc).is_empty()).then_some(cluster)
    }

    /// Whether a cluster of this name runs anywhere at all.
    pub fn is_alive(self, cluster: &str) -> bool {
        self.0.machines.values().any(|machine| owners(&machine.tags).any(|name| name == cluster))
            || self.0.clusters.values().any(|managed| managed.id.name() == cluster)
    }

    /// Whether a cluster with any name of the resource's cluster runs anywhere at all.
    pub fn has_a_live_name(self, id: &ResourceId) -> bool {
        self.aliases(id).into_iter().any(|name| self.is_alive(name))
    }

    /// Whether anything runs in a network.
    pub fn is_inhabited(self, network: &ResourceId) -> bool {
        let is_in = |id: &ResourceId| self.0.network_of(id).is_some_and(|it| it.0 == *network);
        self.0.machines.keys().any(is_in)
            || self.0.interfaces.values().any(|it| !it.available && is_in(&it.id))
            || self.0.subnets_of(network).any(|subnet| subnet.occupied == Some(true))
    }

    /// Whether a subnet is a gone cluster's own or adopted, with nothing in it that needs a path.
    pub(super) fn is_deserted(self, subnet: &Subnet) -> bool {
        match subnet.id.provider() {
            Provider::Aws => {
                self.owner(&subnet.id).is_some() && !self.has_a_sign_of_life(&subnet.network)
            }
            Provider::Azure => {
                self.owner(&subnet.network).is_some()
                    && subnet.occupied != Some(true)
                    && !self.has_a_live_name(&subnet.network)
            }
        }
    }

    /// What a cloud service leaves in a VPC, such as a leaked load balancer, is no such sign.
    pub fn has_a_sign_of_life(self, vpc: &ResourceId) -> bool {
        let is_in = |id: &ResourceId| self.0.network_of(id).is_some_and(|it| it.0 == *vpc);
        self.0.machines.keys().any(is_in)
            || self.0.interfaces.values().any(|it| it.control_plane_of.is_some() && is_in(&it.id))
    }
}
