//! The same small estate on either cloud: a subnet that lacks its cluster's table, and an unused NAT
//! gateway that is tagged for cleanup. All of it is synthetic.

use std::ops::Deref;

use netmend_tests::aws::{self, Moto, REGION, events};
use netmend_tests::azure::{Arm, Capz, SUBSCRIPTION, Spoke, subnet};
use serde_json::{Value, json};

use crate::shell::{Shell, finding};

pub struct Site {
    shell: Shell,
    pub peer: Peer,
    pub cloud: &'static str,
    pub network: String,
    pub subnet: String,
    /// A name that only the subnet has.
    pub subnet_name: &'static str,
    pub table: String,
    pub nat: String,
}

pub enum Peer {
    Aws(Moto, aws::Cluster),
    Azure(Arm, Spoke, Capz),
}

pub fn aws_section() -> String {
    format!("[aws]\nregions = [\"{REGION}\"]\n")
}

pub fn azure_section() -> String {
    format!("[azure]\nsubscriptions = [\"{SUBSCRIPTION}\"]\n")
}

pub const ENFORCE: &str = r#"enforce = ["associate", "cleanup"]"#;

/// A shell with a policy that enforces, does not wait, and keeps its ledger in `ledger/`.
pub fn with_policy(env: impl IntoIterator<Item = (&'static str, String)>, clouds: &str) -> Shell {
    let shell = Shell::new(env);
    let ledger = url::Url::from_file_path(shell.path("ledger")).unwrap();
    let limits = "[limits]\nsettle = \"0s\"\ngrace = \"0s\"\n";
    let policy = format!("version = 1\nledger = \"{ledger}\"\n{ENFORCE}\n{clouds}{limits}");
    shell.write("netmend.toml", policy);
    shell
}

impl Site {
    pub fn aws() -> Self {
        let moto = Moto::start();
        let cluster = moto.cluster("shop", &[("Name", "prod")]);
        let tags = [("Name", "ingress"), ("netmend-associate", "shop")];
        let subnet = moto.subnet(&cluster.vpc, "10.0.100.0/24", 'b', &tags);
        let tags = [("kubernetes.io/cluster/shop", "owned"), ("netmend-cleanup", "nat")];
        Self {
            shell: with_policy(moto.env(), &aws_section()),
            cloud: "aws",
            network: cluster.vpc.clone(),
            subnet,
            subnet_name: "ingress",
            table: cluster.tables[1].clone(),
            nat: moto.nat(&cluster.public_subnet, &moto.address(&[]), &tags),
            peer: Peer::Aws(moto, cluster),
        }
    }

    pub fn azure() -> Self {
        let arm = Arm::start();
        arm.serve_probes();
        let (spoke, capz) = (arm.spoke(1), arm.capz("shop"));
        arm.tag(&capz.nat, "netmend-cleanup", "nat");
        Self {
            shell: with_policy(arm.env(), &azure_section()),
            cloud: "azure",
            network: spoke.vnet.clone(),
            subnet: spoke.gateway_subnet.clone(),
            subnet_name: "gateway",
            table: spoke.aks.table.clone(),
            nat: capz.nat.clone(),
            peer: Peer::Azure(arm, spoke, capz),
        }
    }

    pub fn moto(&self) -> &Moto {
        let Peer::Aws(moto, _) = &self.peer else { panic!("this is Azure") };
        moto
    }

    pub fn arm(&self) -> &Arm {
        let Peer::Azure(arm, ..) = &self.peer else { panic!("this is AWS") };
        arm
    }

    pub fn table_of(&self, subnet: &str) -> Option<String> {
        match &self.peer {
            Peer::Aws(moto, _) => moto.table_of(subnet),
            Peer::Azure(arm, ..) => arm.table_of(subnet),
        }
    }

    pub fn is_mended(&self) -> bool {
        self.table_of(&self.subnet).is_some_and(|table| table.eq_ignore_ascii_case(&self.table))
    }

    pub fn has_nat(&self) -> bool {
        match &self.peer {
            Peer::Aws(moto, _) => moto.exists(&self.nat),
            Peer::Azure(arm, ..) => arm.exists(&self.nat),
        }
    }

    /// The writes tried since the last call.
    pub fn take_writes(&self) -> Vec<String> {
        match &self.peer {
            Peer::Aws(moto, _) => {
                let writes = moto.proxy.writes();
                moto.proxy.forget_calls();
                writes
            }
            Peer::Azure(arm, ..) => arm.take_writes(),
        }
    }

    #[track_caller]
    pub fn assert_untouched(&self) {
        assert_eq!(self.take_writes(), [""; 0]);
    }

    /// Somebody starts to use the NAT gateway.
    pub fn use_nat(&self) {
        match &self.peer {
            Peer::Aws(moto, cluster) => moto.route(&cluster.tables[0], "192.0.2.0/24", &self.nat),
            Peer::Azure(arm, _, capz) => {
                let nodes = subnet(&capz.vnet, "nodes");
                arm.set_property(&nodes, "natGateway", json!({ "id": self.nat }));
            }
        }
    }

    /// Somebody tags another network. Returns its subnet that wants a table.
    pub fn add_network(&self) -> String {
        match &self.peer {
            Peer::Aws(moto, _) => {
                let vpc = moto.cluster("late", &[]).vpc;
                moto.subnet(&vpc, "10.0.100.0/24", 'a', &[("netmend-associate", "late")])
            }
            Peer::Azure(arm, ..) => arm.spoke(2).gateway_subnet,
        }
    }

    pub fn detach_subnet(&self) {
        match &self.peer {
            Peer::Aws(moto, _) => drop(moto.disassociate(&self.subnet)),
            Peer::Azure(arm, ..) => arm.attach(&self.subnet, None),
        }
    }

    /// Somebody keeps taking the table away, until the breaker trips.
    pub fn contest(&self) {
        self.edit("netmend.toml", "[limits]", "[limits]\nmax_repairs = 1");
        for _ in 0..2 {
            self.ok("apply --yes");
            self.detach_subnet();
        }
        assert_eq!(finding(&self.json("apply --yes"), &self.subnet)["reason"], "contested");
    }

    /// Somebody puts the subnet on a table of theirs, which is returned.
    pub fn move_subnet(&self) -> String {
        match &self.peer {
            Peer::Aws(moto, cluster) => {
                let table = moto.table(&cluster.vpc, &[]);
                moto.disassociate(&self.subnet);
                moto.associate(&self.subnet, &table);
                table
            }
            Peer::Azure(arm, spoke, _) => {
                let table = arm.table(&spoke.group, "theirs");
                arm.attach(&self.subnet, Some(&table));
                table
            }
        }
    }

    /// An event that points at the subnet's network.
    pub fn event(&self) -> Value {
        match &self.peer {
            Peer::Aws(..) => events::create_tags(&self.subnet, "netmend-associate", "shop"),
            Peer::Azure(arm, ..) => {
                arm.raise(&self.table, "Write", "Success");
                arm.take_events().pop().unwrap()
            }
        }
    }

    /// The credentials lose the right to read NAT gateways.
    pub fn hide_nats(&self) {
        match &self.peer {
            Peer::Aws(moto, _) => {
                moto.proxy.fail("DescribeNatGateways", 403, "UnauthorizedOperation")
            }
            Peer::Azure(arm, ..) => {
                arm.set(|arm| arm.revoked.push("Microsoft.Network/natGateways/read".into()));
            }
        }
    }

    /// The credentials lose the right to change a subnet's table.
    pub fn deny_associating(&self) {
        match &self.peer {
            Peer::Aws(moto, _) => {
                moto.proxy.fail("AssociateRouteTable", 403, "UnauthorizedOperation")
            }
            Peer::Azure(arm, ..) => {
                arm.set(|arm| arm.revoked.push("Microsoft.Network/routeTables/join/action".into()));
            }
        }
    }
}

impl Deref for Site {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.shell
    }
}

/// The last part of an id.
pub fn name(id: &str) -> &str {
    id.rsplit('/').next().unwrap()
}
