//! `audit`, as a newcomer runs it: with credentials and nothing else.

use netmend_tests::aws::{Moto, REGION};
use netmend_tests::azure::{Arm, SUBSCRIPTION, subnet};
use serde_json::{Value, json};

use crate::shell::{Shell, finding};
use crate::site::{Site, aws_section, with_policy};
use crate::teardown::clearing;

/// What a failed deletion leaves: a routed gateway for each zone, and no machine.
pub struct Dead {
    pub vpc: String,
    public: String,
    pub nats: Vec<String>,
}

pub fn dead_cluster(moto: &Moto, name: &str, zones: &[char]) -> Dead {
    let key = format!("kubernetes.io/cluster/{name}");
    let owned = &[(&*key, "owned")];
    let vpc = moto.vpc("10.0.0.0/16", owned);
    let (public, table) = (moto.subnet(&vpc, "10.0.0.0/24", 'a', owned), moto.table(&vpc, owned));
    moto.route(&table, "0.0.0.0/0", &moto.internet_gateway(&vpc));
    moto.associate(&public, &table);
    let nats = (1..).zip(zones).map(|(n, zone)| {
        let (nat, table) =
            (moto.nat(&public, &moto.address(owned), owned), moto.table(&vpc, owned));
        moto.route(&table, "0.0.0.0/0", &nat);
        moto.associate(&moto.subnet(&vpc, &format!("10.0.{n}.0/24"), *zone, owned), &table);
        nat
    });
    Dead { nats: nats.collect(), vpc, public }
}

fn cluster<'a>(audit: &'a Value, name: &str) -> &'a Value {
    let mut all = audit["clusters"].as_array().unwrap().iter();
    all.find(|cluster| cluster["name"] == name).unwrap_or_else(|| panic!("{audit:#}"))
}

#[test]
fn twenty_dead_clusters_are_listed_priced_and_torn_down_and_a_live_one_is_not() {
    let moto = Moto::start();
    let mut vpcs = Vec::new();
    for n in 0..20 {
        let name = format!("ci-{n}");
        let dead = dead_cluster(&moto, &name, if n < 12 { &['a', 'b'] } else { &['a'] });
        if n < 4 {
            let key = format!("kubernetes.io/cluster/{name}");
            let zone = moto.zone(&format!("{name}.internal"), &dead.vpc, &[(&key, "owned")]);
            moto.record(&zone, &format!("api.{name}.internal"), "A", "10.0.1.9");
        }
        vpcs.push(dead.vpc);
    }
    let live = moto.cluster("shop", &[]);
    let shell = Shell::new(moto.env());

    let audit = shell.json("audit");
    let summary =
        ["broken", "wasted", "waste_monthly_usd", "unknown"].map(|key| &audit["summary"][key]);
    assert_eq!(json!(summary), json!([0, 88, 1170.0, 0]), "{audit:#}");
    let facts = |name| ["state", "monthly_usd"].map(|key| cluster(&audit, name)[key].clone());
    assert_eq!(facts("ci-0"), [json!("gone"), json!(73.5)]);
    assert_eq!(facts("ci-19"), [json!("gone"), json!(36.5)]);
    assert_eq!(facts("shop"), [json!("alive"), json!(0.0)]);
    assert!(audit["findings"].as_array().unwrap().iter().all(|it| it["outcome"] != "ok"));

    let text = shell.ok("audit --fail-on broken").prints("$1170.00 a month").omits(&live.nats[0]);
    text.prints("Left by dead cluster ci-0: $73.50/month").prints("netmend fix --delete nat-");
    shell.run("audit --fail-on broken,waste").exits(3);
    shell.ok(&format!("audit --fail-on waste --network {}", live.vpc)).omits("ci-0");
    assert_eq!((moto.proxy.writes(), shell.files("")), (vec![], vec![]));

    for vpc in vpcs.iter().chain([&live.vpc]) {
        moto.tag(vpc, &[("netmend-cleanup", "nat dns address teardown")]);
    }
    let shell = clearing(moto.env(), &aws_section());
    shell.ok("apply --yes").prints("The deletions save about $1170.00");
    shell.ok("audit --fail-on broken,waste");
    assert!(live.nats.iter().all(|nat| moto.exists(nat)));
}

#[test]
fn a_cluster_that_is_scaled_to_zero_is_no_waste() {
    let moto = Moto::start();
    let asleep = dead_cluster(&moto, "asleep", &['a']);
    moto.scaling_group("nodes", &asleep.public, &[("kubernetes.io/cluster/asleep", "owned")]);
    let shell = Shell::new(moto.env());
    assert_eq!(cluster(&shell.json("audit --fail-on waste"), "asleep")["state"], "dormant");

    // A role that lacks this read cannot show that the cluster is gone.
    moto.proxy.fail("DescribeAutoScalingGroups", 403, "AccessDenied");
    assert_eq!(cluster(&shell.json("audit --fail-on waste"), "asleep")["state"], "unknown");
}

#[test]
fn an_untagged_gateway_in_a_dead_clusters_vpc_is_priced_by_audit_and_by_plan() {
    let moto = Moto::start();
    let dead = dead_cluster(&moto, "old", &['a']);
    let untagged = moto.nat(&dead.public, &moto.address(&[]), &[]);
    moto.tag(&dead.vpc, &[("netmend-cleanup", "nat")]);
    let shell = with_policy(moto.env(), &aws_section());
    for command in ["audit", "plan"] {
        let report = shell.json(command);
        for nat in [&untagged, &dead.nats[0]] {
            let found = finding(&report, nat);
            assert_eq!(found["monthly_usd"], 32.85, "{found:#}");
            assert!(found["message"].as_str().unwrap().contains("luster old"), "{found:#}");
        }
    }
    shell.ok("apply --yes");
    assert_eq!(moto.proxy.writes(), [""; 0]);
}

#[test]
fn an_orphaned_address_in_a_live_node_group_is_priced_and_left_alone() {
    let site = Site::azure();
    let crate::site::Peer::Azure(arm, spoke, _) = &site.peer else { panic!() };
    let path = "Network/publicIPAddresses/kubernetes-a1b2";
    let address = arm.resource(&spoke.aks.node_group, path, json!({ "ipAddress": "203.0.113.9" }));
    arm.tag(&address, "k8s-azure-service", "default/gone");
    arm.tag(&address, "netmend-cleanup", "address");
    for command in ["audit", "plan"] {
        let report = site.json(command);
        let found = finding(&report, &address);
        assert_eq!(found["monthly_usd"], 3.65, "{found:#}");
        assert!(found["message"].as_str().unwrap().contains("aks-1"), "{found:#}");
    }
    site.ok("apply --yes");
    assert!(arm.exists(&address));
}

#[test]
fn three_gateways_without_pod_routes_are_found_and_a_fourth_needs_none() {
    let arm = Arm::start();
    arm.serve_probes();
    let spokes = [1, 2, 3].map(|number| arm.spoke(number));
    for spoke in &spokes {
        arm.edit(&spoke.vnet, |vnet| vnet["tags"] = json!({}));
    }
    let ingress =
        |group: &str| format!("{group}/providers/Microsoft.Network/applicationGateways/ingress");
    arm.backend(&ingress(&spokes[0].group), "10.244.0.9");
    arm.backend(&ingress(&spokes[2].group), "10.1.8.9");
    let group = arm.group(SUBSCRIPTION, "hub");
    let hub = arm.vnet(&group, "hub", "10.0.0.0/16", &[("edge", "10.0.1.0/24")]);
    arm.backend(&arm.gateway(&group, "front", &subnet(&hub, "edge")), "10.244.0.130");
    arm.peer(&hub, &spokes[2].vnet);
    let shell = Shell::new(arm.env());

    let audit = shell.run("audit --fail-on broken -o json").exits(3).json();
    assert_eq!(audit["summary"]["broken"], 3, "{audit:#}");
    for broken in [&spokes[0].gateway_subnet, &spokes[1].gateway_subnet, &subnet(&hub, "edge")] {
        assert_eq!(finding(&audit, broken)["reason"], "missing-association");
    }
    shell.ok("audit").prints("cluster aks-3").prints("netmend fix");
    assert_eq!(arm.take_writes(), [""; 0]);

    // The rules that `init` writes mend them, with no tag.
    shell.ok("init");
    shell.edit("netmend.toml", "enforce = []", r#"enforce = ["associate", "mirror"]"#);
    shell.ok("apply --yes");
    shell.ok("audit --fail-on broken");
}

on_both_clouds! {
    fn a_snapshot_audits_as_the_cloud_does(site) {
        site.ok("snapshot --out estate.json");
        let (live, saved) = (site.json("audit"), site.json("audit --snapshot estate.json"));
        assert_eq!(live, saved);
        assert_eq!(finding(&saved, &site.nat)["monthly_usd"], 32.85);
        site.ok("audit -o markdown").prints("32.85");
        site.assert_untouched();
    }

    fn a_failed_read_is_not_a_clean_audit(site) {
        site.hide_nats();
        site.run("audit --fail-on waste").exits(1).prints("Incomplete audit");
        site.run("audit --fail-on everything").exits(2);
    }
}

#[test]
fn a_region_filter_works_with_no_policy() {
    let moto = Moto::start();
    dead_cluster(&moto, "old", &['a']);
    let shell = Shell::new(moto.env());
    shell.run(&format!("audit --region {REGION} --fail-on waste")).exits(3);
    shell.ok("audit --region us-east-1 --fail-on waste");
}
