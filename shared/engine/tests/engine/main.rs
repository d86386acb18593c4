//! The engine on the embedded cloud: what it reads, records and tells.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod clock;
mod cost;
mod events;
mod frozen;
mod lab;
mod ledger;
mod limits;
mod long_work;
mod lost_writes;
mod memory;
mod migration;
mod notices;
mod operator;
mod side_by_side;
mod status;
mod undo;
mod version_2;
mod warnings;

use netmend_core::id::ResourceId;
use netmend_core::report::Reason;
use netmend_core::work::Work;
use netmend_embedded::{Call, Event, Rig, World};
use netmend_engine::selection::Selection;
use netmend_engine::{Engine, Options, Run};

const ENFORCE: &str = r#"enforce = ["associate", "group", "mirror", "cleanup"]"#;

const SPOKE: &str = r#"
[azure]
vnet.spoke = { range = "10.1.0.0/16", tags.netmend-associate = "@nodes @app-gateway" }
subnet.nodes = { range = "10.1.0.0/24" }
subnet.gateway = { range = "10.1.1.0/24", app_gateway = true }
table.other = {}
aks.shop = { subnet = "nodes", pods = "10.244.0.0/16", nodes = 2 }
"#;

fn repeated(times: usize, lines: &str) -> String {
    (0..times).map(|n| lines.replace('#', &n.to_string())).collect()
}

/// VNets whose gateway subnet lacks its cluster's table.
fn spokes(count: usize) -> String {
    let lines = r#"
        vnet.spoke# = { range = "10.1.0.0/16", tags.netmend-associate = "@nodes @app-gateway" }
        subnet.nodes# = { vnet = "spoke#", range = "10.1.0.0/24" }
        subnet.gateway# = { vnet = "spoke#", range = "10.1.1.0/24", app_gateway = true }
        aks.shop# = { subnet = "nodes#", pods = "10.244.0.0/16", nodes = 2 }"#;
    format!("[azure]{}\n", repeated(count, lines))
}

/// VPCs with a subnet that lacks its cluster's table.
fn vpcs(count: usize) -> String {
    let lines = r#"
        vpc.v# = { range = "10.0.0.0/16", tags.netmend-cleanup = "nat route-table" }
        rtb.t# = { vpc = "vpc-v#", owner = "kubernetes c#" }
        subnet.a# = { vpc = "vpc-v#", range = "10.0.0.0/24", tags.netmend-associate = "c#" }
        subnet.b# = { vpc = "vpc-v#", range = "10.0.1.0/24" }
        subnet.c# = { vpc = "vpc-v#", range = "10.0.2.0/24" }"#;
    format!("[aws]{}\n", repeated(count, lines))
}

struct Site {
    world: World,
    engine: Engine,
}

impl Site {
    fn new(sketch: &str, policy: &str) -> Self {
        let rig = Rig::sketch(sketch, policy).unwrap();
        Self { engine: rig.engine(), world: rig.world }
    }

    fn other(&self, command: &str) {
        self.world.perform("terraform", command).unwrap();
    }

    fn id(&self, name: &str) -> ResourceId {
        self.world.id(name).unwrap()
    }

    fn table_of(&self, subnet: &str) -> Option<String> {
        self.world.estate().table_of(&self.id(subnet)).map(|table| table.name().to_owned())
    }

    async fn sweep(&self, options: &Options) -> Run {
        self.engine.run(&self.engine.backfill(&Selection::default()).await.work, options).await
    }

    async fn apply(&self) -> Vec<Reason> {
        let run = self.sweep(&Options::apply()).await;
        run.report.findings.iter().map(|finding| finding.reason).collect()
    }

    /// The events raised since the last time, through the real decoders.
    fn work(&self) -> Vec<Work> {
        Event::work(&self.world.take_events()).unwrap()
    }

    /// The pages read and the writes tried since the last time.
    fn cost(&self) -> (usize, usize) {
        self.world.take_calls().iter().fold((0, 0), |(reads, writes), call| match call {
            Call::Read { pages, .. } => (reads + pages, writes),
            Call::Write { .. } => (reads, writes + 1),
        })
    }
}
