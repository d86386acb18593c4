//! Live clusters, and what a failed deletion leaves of one, laid out and tagged as each tool does it.

use super::{Place, Tags};

/// A live cluster in `10.0.0.0/16`, with a private subnet, table and NAT gateway in zones a and b.
/// `10.0.100.0/24` and above are free.
pub struct Cluster {
    pub vpc: String,
    pub gateway: String,
    pub public_subnet: String,
    pub subnets: [String; 2],
    pub tables: [String; 2],
    pub nats: [String; 2],
    /// In zone a.
    pub node: String,
}

/// A network with no machine in it.
pub struct Dead {
    pub vpc: String,
    pub public_subnet: String,
    /// Private, in zones a and b.
    pub subnets: [String; 2],
    pub tables: [String; 2],
    pub nats: Vec<String>,
    pub addresses: Vec<String>,
    pub zone: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Eksctl,
    Kops,
    Capa,
    OpenShift,
}

pub const TOOLS: [Tool; 4] = [Tool::Eksctl, Tool::Kops, Tool::Capa, Tool::OpenShift];

impl Tool {
    /// Only kOps names its clusters after a domain.
    pub fn cluster_name(self) -> String {
        let mark = if self == Self::Kops { '.' } else { '-' };
        format!("{self:?}{mark}ci").to_lowercase()
    }

    /// The owners of its subnets and tables, of its VPC and gateways, of its security group, and of
    /// its zone.
    fn owners(self, cluster: &str) -> [String; 4] {
        let owners = match self {
            // EKS makes the group, and nothing of eksctl's is on it.
            Self::Eksctl => ["eksctl #", "eksctl #", "eks #", "eksctl #"],
            Self::Kops => ["kubernetes #, legacy #"; 4],
            // Its EKS cluster has another name, which only some resources carry.
            Self::Capa => {
                ["capa #, kubernetes default_#-cp", "capa #", "kubernetes default_#-cp", "capa #"]
            }
            Self::OpenShift => {
                ["capa #, openshift #", "capa #, openshift #", "capa #, openshift #", "openshift #"]
            }
        };
        owners.map(|owner| owner.replace('#', cluster))
    }

    fn records(self, cluster: &str) -> String {
        match self {
            Self::OpenShift => "'api A alias', 'api-int A alias', '*.apps A alias'".into(),
            Self::Kops => "'api A alias', 'api.internal A', 'kops-controller.internal A'".into(),
            // These make no records themselves, but external-dns does.
            Self::Eksctl | Self::Capa => {
                format!("'shop A alias', 'shop TXT of {cluster}', 'cname-shop TXT of {cluster}'")
            }
        }
    }
}

const ZONES: [&str; 2] = ["a", "b"];

/// A public subnet with these NAT gateways in it, and a private subnet and table in each zone.
fn layout(routing: &str, gateways: &str, nats: &[&str]) -> String {
    let mut sketch = format!(
        "subnet.public = {{ range = '10.0.0.0/24', table = 'rtb-public', owner = '{routing}' }}
         rtb.public = {{ routes = ['0.0.0.0/0 via igw-main'], owner = '{routing}' }}\n"
    );
    for ((n, zone), nat) in (1..).zip(ZONES).zip(nats.iter().cycle()) {
        sketch += &format!(
            "subnet.{zone} = {{ range = '10.0.{n}.0/24', zone = '{zone}', table = 'rtb-{zone}', owner = '{routing}' }}
             rtb.{zone} = {{ routes = ['0.0.0.0/0 via nat-{nat}'], owner = '{routing}' }}\n"
        );
    }
    for nat in nats {
        sketch += &format!(
            "nat.{nat} = {{ subnet = 'subnet-public', address = 'eipalloc-{nat}', owner = '{gateways}' }}
             eipalloc.{nat}.owner = '{gateways}'\n"
        );
    }
    sketch
}

impl Place {
    /// Its resources are tagged `kubernetes.io/cluster/NAME=owned`. The VPC has `vpc_tags` only.
    pub fn cluster(&self, name: &str, vpc_tags: Tags) -> Cluster {
        let owner = &format!("kubernetes {name}");
        let ids = self.sketch(&format!(
            "vpc.main.range = '10.0.0.0/16'
             i.node = {{ subnet = 'subnet-a', owner = '{owner}' }}
             {}",
            layout(owner, owner, &ZONES)
        ));
        self.tag(&ids["vpc-main"], vpc_tags);
        let [vpc, gateway, public_subnet, node] =
            ["vpc-main", "igw-main", "subnet-public", "i-node"].map(|name| ids.of(name));
        let [subnets, tables, nats] = ["subnet", "rtb", "nat"]
            .map(|kind| ZONES.map(|zone| ids.of(&format!("{kind}-{zone}"))));
        Cluster { vpc, gateway, public_subnet, subnets, tables, nats, node }
    }

    /// Only its VPC has `vpc_tags`. A kOps cluster's name is that of its zone.
    pub fn dead_cluster(&self, tool: Tool, name: &str, vpc_tags: Tags) -> Dead {
        let [routing, gateways, group, zone] = tool.owners(name);
        // By default eksctl makes one gateway for all zones.
        let nats = if tool == Tool::Eksctl { &ZONES[..1] } else { &ZONES };
        let domain = if tool == Tool::Kops { name.into() } else { format!("{name}.example.com") };
        let ids = self.sketch(&format!(
            "vpc.main = {{ range = '10.0.0.0/16', owner = '{gateways}' }}
             sg.nodes.owner = '{group}'
             zone.ZONE = {{ name = '{domain}', records = [{}], owner = '{zone}' }}
             {}",
            tool.records(name),
            layout(&routing, &gateways, nats)
        ));
        self.tag(&ids["vpc-main"], vpc_tags);
        let [vpc, public_subnet, zone] = ["vpc-main", "subnet-public", "ZONE"].map(|it| ids.of(it));
        let id = |kind: &str, zone: &str| ids.of(&format!("{kind}-{zone}"));
        let [subnets, tables] = ["subnet", "rtb"].map(|kind| ZONES.map(|zone| id(kind, zone)));
        let [nats, addresses] =
            ["nat", "eipalloc"].map(|kind| nats.iter().map(|zone| id(kind, zone)).collect());
        Dead { vpc, public_subnet, subnets, tables, nats, addresses, zone }
    }
}
