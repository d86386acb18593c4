//! Planning and auditing a large estate from a snapshot.

use std::collections::BTreeMap;
use std::net::IpAddr;

use netmend_core::id::{ClusterId, GroupId, NetworkId, ResourceId, Scope, SubnetId, TableId};
use netmend_core::inventory::{Filter, Inventory, Query, Read};
use netmend_core::model::{
    Access, AppGateway, Assigned, Association, Cluster, FilterRule, Kind, Network, Nic, Nsg, Party,
    ResourceGroup, Resources, Subnet, Table, Wiring,
};
use netmend_core::policy::Policy;
use netmend_core::ports::TCP;
use netmend_core::route::{Hop, Route};
use netmend_core::sealed::Sealed;
use netmend_core::snapshot::Snapshot;

use crate::{Cost, Row, cost, release, row};

const SUBSCRIPTION: &str = "00000000-0000-0000-0000-000000000000";

/// A tagged VNet of 20 subnets, whose gateway lacks the table of its five-node cluster. An NSG of
/// ten rules guards both. Azure's
/// long ids make it the costlier cloud.
fn add_network(all: &mut Resources, number: usize) {
    let group = |name| {
        GroupId::new(&format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/{name}-{number}"))
    };
    let (own, nodes) = (group("rg-network"), group("MC_rg-network_aks_westeurope"));
    let vnet = NetworkId::new(&format!(
        "{own}/providers/Microsoft.Network/virtualNetworks/spoke-{number}"
    ));
    let table = TableId::new(&format!(
        "{nodes}/providers/Microsoft.Network/routeTables/aks-agentpool-12345678-routetable"
    ));
    let cluster = ClusterId::new(&format!(
        "{own}/providers/Microsoft.ContainerService/managedClusters/aks-{number}"
    ));
    let subnet = |n: usize| SubnetId::new(&format!("{vnet}/subnets/subnet-{n}"));
    let range = |text: &str| vec![text.parse().unwrap()];

    let nsg =
        ResourceId::new(&format!("{own}/providers/Microsoft.Network/networkSecurityGroups/spoke"));
    let rules = (0..10).map(|n| FilterRule {
        priority: 100 + u32::from(n),
        protocol: Some(TCP),
        ports: vec![(8000 + n, 8000 + n)],
        sources: vec![Party::Prefix(format!("10.1.{n}.0/24").parse().unwrap())],
        ..FilterRule::new(true, if n % 2 == 0 { Access::Deny } else { Access::Allow })
    });
    all.nsgs.push(Nsg { id: nsg.clone(), rules: rules.collect() });
    all.nics.extend((0..5).map(|n| {
        let machine = format!(
            "{nodes}/providers/Microsoft.Compute/virtualMachineScaleSets/pool/virtualMachines/{n}"
        );
        let address = Assigned::new(IpAddr::from([10, 1, 0, 4 + n]).into());
        let wiring = Wiring { forwards: true, ..Wiring::new(vec![address]) };
        Nic {
            subnet: Some(subnet(0)),
            machine: Some(ResourceId::new(&machine)),
            ..Nic::new(ResourceId::new(&format!("{machine}/networkInterfaces/pool")), wiring)
        }
    }));
    all.subnets.extend((0..20).map(|n| Subnet {
        ranges: range(&format!("10.1.{n}.0/24")),
        table: (n == 0).then(|| table.clone()),
        app_gateway: n == 1,
        nsg: (n < 2).then(|| nsg.clone()),
        public_by_default: Some(true),
        ..Subnet::new(subnet(n), vnet.clone())
    }));
    let route =
        |n: u8| Route::new(format!("10.244.{n}.0/24").into(), Hop::Ip([10, 1, 0, 4 + n].into()));
    let associations = vec![Association::new(subnet(0).0)];
    all.tables.push(Table {
        routes: (0..5).map(route).collect(),
        associations,
        ..Table::new(table)
    });
    all.clusters.push(Cluster {
        kubenet: true,
        pod_ranges: range("10.244.0.0/16"),
        node_subnets: vec![subnet(0)],
        ..Cluster::new(cluster.clone(), nodes.clone())
    });
    let gateway = format!("{own}/providers/Microsoft.Network/applicationGateways/ingress");
    all.gateways.push(AppGateway {
        network: Some(vnet.clone()),
        subnet: Some(subnet(1)),
        backends: (0..5).map(|n| format!("10.244.{n}.9")).collect(),
        ports: (0..5).map(|n| (format!("10.244.{n}.9"), 80)).collect(),
        ..AppGateway::new(ResourceId::new(&gateway))
    });
    all.groups.extend([
        ResourceGroup::new(own),
        ResourceGroup { managed_by: Some(cluster.0), ..ResourceGroup::new(nodes) },
    ]);
    let tags = [("netmend-associate".into(), "@nodes @app-gateway".into())].into();
    all.networks.push(Network { ranges: range("10.1.0.0/16"), tags, ..Network::new(vnet) });
}

/// A tagged VNet on the same range as every other, and a cluster's unattached table whose pod
/// route would fit any of them.
fn add_lookalike(all: &mut Resources, number: usize) {
    let group = GroupId::new(&format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/ci-{number}"));
    let id = |path: &str| format!("{group}/providers/Microsoft.Network/{path}");
    let vnet = NetworkId::new(&id("virtualNetworks/ci"));
    let range = |text: &str| vec![text.parse().unwrap()];
    all.subnets.push(Subnet {
        ranges: range("10.1.0.0/24"),
        app_gateway: true,
        ..Subnet::new(SubnetId::new(&format!("{vnet}/subnets/gateway")), vnet.clone())
    });
    let owner = format!("sigs.k8s.io_cluster-api-provider-azure_cluster_ci-{number}");
    all.tables.push(Table {
        routes: vec![Route::new("10.244.0.0/24".to_owned().into(), Hop::Ip([10, 1, 1, 4].into()))],
        tags: [(owner, "owned".into())].into(),
        ..Table::new(TableId::new(&id("routeTables/nodes")))
    });
    let tags = [("netmend-associate".into(), "@nodes @app-gateway".into())].into();
    all.networks.push(Network { ranges: range("10.1.0.0/16"), tags, ..Network::new(vnet) });
    all.groups.push(ResourceGroup::new(group));
}

/// A hundred rules of four kinds. Most match nothing, which is the dearest case: such a rule is
/// tried against every resource twice, to decide and then to say that it matches nothing.
fn hundred_rules() -> String {
    let rule = |n: usize| {
        let selectors = match n % 4 {
            0 => format!("networks = 'spoke-{n}?'"),
            1 => format!("clusters = ['ci-{n}-*', 'aks-{n}']"),
            2 => format!("tags = {{ env = 'team-{n}' }}"),
            _ => format!("resource_groups = '*-team-{n}', clusters = '*'"),
        };
        format!(
            "[[rules]]\nname = 'r{n}'\nmatch = {{ {selectors} }}\nlimits.grace = '1h'\nenforce = []\nvalues.netmend-associate = '@nodes @app-gateway'\n"
        )
    };
    (0..100).map(rule).collect()
}

/// A command to time, over a snapshot of its own. `reason` is what each network must come to.
fn job(
    rules: &str,
    verb: &'static str,
    networks: usize,
    add: fn(&mut Resources, usize),
    reason: &'static str,
) -> impl Fn() -> Cost + use<> {
    let policy = format!("version = 1\nazure.subscriptions = ['{SUBSCRIPTION}']\n{rules}");
    let (scope, mut all, mut inventory) =
        (Scope::azure(SUBSCRIPTION), Resources::default(), Inventory::default());
    (0..networks).for_each(|number| add(&mut all, number));
    let managed = all.networks.iter().map(|it| Query::id(&scope, Kind::Management, &it.id));
    inventory.reads.extend(managed.map(|query| (query, Read::Complete)));
    inventory.record(Query::new(&scope, Kind::Network, Filter::All), Ok(all.into()));
    let kinds = [Kind::Table, Kind::Nat, Kind::Address, Kind::Zone, Kind::Group, Kind::Cluster];
    for kind in kinds.into_iter().chain([Kind::AppGateway, Kind::Machine, Kind::Nsg, Kind::Nic]) {
        inventory.reads.insert(Query::new(&scope, kind, Filter::All), Read::Complete);
    }
    let snapshot = Snapshot {
        lacks_ledger: false,
        discovered: Default::default(),
        taken: jiff::Timestamp::now(),
        policy: Policy::parse(policy.as_bytes()).unwrap(),
        scopes: vec![scope],
        failures: Vec::new(),
        inventory,
        books: BTreeMap::new(),
        holds: Default::default(),
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, snapshot.to_bytes()).unwrap();
    move || {
        let (cost, report) = cost(&release("netmend"), |command| {
            command.args([verb, "--output", "json", "--snapshot"]).arg(file.path());
            command.env("NETMEND_POLICY_TOML", &policy);
        });
        assert_eq!(report.matches(reason).count(), networks);
        cost
    }
}

/// The jobs take turns, so that a slow spell of the machine falls on all of them alike.
fn in_turns<const N: usize>(jobs: [impl Fn() -> Cost; N]) -> [Cost; N] {
    let rounds: Vec<_> = (0..9).map(|_| jobs.each_ref().map(|job| job())).collect();
    std::array::from_fn(|n| Cost::median(rounds.iter().map(|round| round[n])))
}

pub fn measure() -> Vec<Row> {
    let spokes = |rules, verb, n| job(rules, verb, n, add_network, "missing-association");
    let rules = hundred_rules();
    let [small, ruled, large, audit, large_audit] = in_turns([
        spokes("", "plan", 1000),
        spokes(&rules, "plan", 1000),
        spokes("", "plan", 10_000),
        spokes("", "audit", 1000),
        spokes("", "audit", 10_000),
    ]);
    let lookalikes = [400, 4000].map(|n| job("", "plan", n, add_lookalike, "no-routes-needed"));
    let [few, many] = in_turns(lookalikes).map(|it| it.wall);
    let (bare, ruled) = (small.wall, ruled.wall);
    let (beside_plan, growth) = (audit.wall / small.wall, large_audit.wall / audit.wall);
    let (time, memory) = (large.wall / small.wall, large.mib / small.mib);
    vec![
        row(
            "1,000 networks from a snapshot",
            format!("{:.2} s, {:.0} MiB", small.wall, small.mib),
            small.wall < 1.0 && small.mib < 128.0,
        ),
        row(
            "1,000 networks with 100 rules",
            format!("{ruled:.2} s: {:.2} times as much as with none", ruled / bare),
            ruled / bare <= 1.5,
        ),
        row(
            "10,000 networks",
            format!(
                "{:.2} s, {:.0} MiB: {time:.1} and {memory:.1} times as much",
                large.wall, large.mib
            ),
            time <= 12.0 && memory <= 12.0,
        ),
        row(
            "400 and 4,000 VNets on one range, and as many unattached tables",
            format!("{few:.2} s and {many:.2} s: {:.1} times as much", many / few),
            many / few <= 12.0,
        ),
        row(
            "Auditing 1,000 networks with their filters",
            format!("{:.2} s: {beside_plan:.1} times as much as planning them", audit.wall),
            beside_plan <= 3.0,
        ),
        row(
            "Auditing 10,000",
            format!("{:.2} s: {growth:.1} times as much", large_audit.wall),
            growth <= 12.0,
        ),
    ]
}
