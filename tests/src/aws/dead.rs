//! What a failed deletion leaves of a cluster, laid out and tagged as each tool does it.

use super::{Place, Tags};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Eksctl,
    Kops,
    Capa,
    OpenShift,
}

pub const TOOLS: [Tool; 4] = [Tool::Eksctl, Tool::Kops, Tool::Capa, Tool::OpenShift];

/// A network with no machine in it.
pub struct Dead {
    pub vpc: String,
    pub public_subnet: String,
    /// Private, in zones a and b.
    pub subnets: Vec<String>,
    pub tables: Vec<String>,
    pub nats: Vec<String>,
    pub addresses: Vec<String>,
    pub zone: String,
}

type Pairs = Vec<(String, String)>;

impl Tool {
    /// Only kOps names its clusters after a domain.
    pub fn cluster_name(self) -> String {
        let mark = if self == Self::Kops { '.' } else { '-' };
        format!("{self:?}{mark}ci").to_lowercase()
    }

    /// The tags of a resource with this role: `vpc`, `subnet`, `table`, `nat`, `group` or `zone`.
    fn tags(self, cluster: &str, role: &str) -> Pairs {
        let pair = |key: &str, value: &str| (key.to_owned(), value.to_owned());
        let common = |name: &str| pair(&format!("kubernetes.io/cluster/{name}"), "owned");
        let capa =
            pair(&format!("sigs.k8s.io/cluster-api-provider-aws/cluster/{cluster}"), "owned");
        match (self, role) {
            // EKS makes this group, and nothing of eksctl's is on it.
            (Self::Eksctl, "group") => vec![common(cluster), pair("aws:eks:cluster-name", cluster)],
            (Self::Eksctl, _) => vec![
                pair("alpha.eksctl.io/cluster-name", cluster),
                pair("eksctl.cluster.k8s.io/v1alpha1/cluster-name", cluster),
                pair("aws:cloudformation:stack-name", &format!("eksctl-{cluster}-cluster")),
            ],
            (Self::Kops, _) => vec![common(cluster), pair("KubernetesCluster", cluster)],
            // Its EKS cluster has another name, which only some resources carry.
            (Self::Capa, "subnet" | "table") => {
                vec![capa, common(&format!("default_{cluster}-cp"))]
            }
            (Self::Capa, "group") => vec![common(&format!("default_{cluster}-cp"))],
            (Self::Capa, _) => vec![capa],
            (Self::OpenShift, "zone") => vec![common(cluster)],
            (Self::OpenShift, _) => vec![capa, common(cluster)],
        }
    }
}

impl Place {
    /// Only its VPC has `vpc_tags`. A kOps cluster's name is that of its zone.
    pub fn dead_cluster(&self, tool: Tool, name: &str, vpc_tags: Tags) -> Dead {
        let tagged = |role: &str, make: &dyn Fn(Tags) -> String| {
            let tags = tool.tags(name, role);
            make(&tags.iter().map(|(key, value)| (&**key, &**value)).collect::<Vec<_>>())
        };
        let vpc = tagged("vpc", &|tags| self.vpc("10.0.0.0/16", &[tags, vpc_tags].concat()));
        let behind = |range: &str, zone, via: &str| {
            let subnet = tagged("subnet", &|tags| self.subnet(&vpc, range, zone, tags));
            let table = tagged("table", &|tags| self.table(&vpc, tags));
            self.route(&table, "0.0.0.0/0", via);
            self.associate(&subnet, &table);
            (subnet, table)
        };
        let (public_subnet, _) = behind("10.0.0.0/24", 'a', &self.internet_gateway(&vpc));
        tagged("group", &|tags| self.security_group(&vpc, "nodes", tags));

        // By default eksctl makes one gateway for all zones.
        let count = if tool == Tool::Eksctl { 1 } else { 2 };
        let addresses: Vec<_> =
            (0..count).map(|_| tagged("nat", &|tags| self.address(tags))).collect();
        let nat = |address: &String| tagged("nat", &|tags| self.nat(&public_subnet, address, tags));
        let nats: Vec<_> = addresses.iter().map(nat).collect();
        let private =
            [("10.0.1.0/24", 'a'), ("10.0.2.0/24", 'b')].into_iter().zip(nats.iter().cycle());
        let (subnets, tables) =
            private.map(|((range, zone), nat)| behind(range, zone, nat)).unzip();

        let domain =
            if tool == Tool::Kops { name.to_owned() } else { format!("{name}.example.com") };
        let zone = tagged("zone", &|tags| self.zone(&domain, &vpc, tags));
        let record = |host: &str, kind, value: &str| {
            self.record(&zone, &format!("{host}.{domain}"), kind, value)
        };
        let alias =
            |host: &str| self.alias(&zone, &format!("{host}.{domain}"), "lb.elb.example.com");
        match tool {
            Tool::OpenShift => ["api", "api-int", "*.apps"].into_iter().for_each(alias),
            Tool::Kops => {
                alias("api");
                ["api.internal", "kops-controller.internal"]
                    .into_iter()
                    .for_each(|it| record(it, "A", "10.0.1.9"));
            }
            // These make no records themselves, but external-dns does.
            Tool::Eksctl | Tool::Capa => {
                let marker = format!(
                    r#""heritage=external-dns,external-dns/owner={name},external-dns/resource=ingress/default/shop""#
                );
                alias("shop");
                ["shop", "cname-shop"].into_iter().for_each(|it| record(it, "TXT", &marker));
            }
        }
        Dead { vpc, public_subnet, subnets, tables, nats, addresses, zone }
    }
}
