//! Dead clusters' whole networks, with no more than the permissions that teardown is granted.

use netmend_core::report::Reason;
use netmend_tests::aws::{Moto, TOOLS, Tool, events};

use super::{Function, WITH_BUS, finding};

const ENFORCE: &[&str] = &["cleanup", "teardown"];
const AT_ONCE: &str = "limits.teardown_grace = '0s'\nlimits.max_deletes = 100";
const KEYWORDS: &str = "nat route-table dns teardown";

#[test]
fn each_tools_network_ends_with_no_gateway_and_no_zone_and_keeps_its_addresses_until_they_are_named()
 {
    let moto = Moto::start();
    let asks = &[("netmend-cleanup", KEYWORDS)];
    let dead = TOOLS.map(|tool| moto.dead_cluster(tool, &tool.cluster_name(), asks));
    let live = moto.cluster("shop", asks);
    let function = Function::deploy(&moto, ENFORCE, AT_ONCE);

    let report = function.backfill();
    assert!(!report.has_failures(), "{report:#?}");
    for dead in &dead {
        for id in dead.nats.iter().chain(&dead.tables).chain([&dead.zone]) {
            finding(&report, id, Reason::Abandoned);
            assert!(!moto.exists(id), "{id}");
        }
        assert!(dead.addresses.iter().all(|id| moto.exists(id)));
    }
    for (table, nat) in live.tables.iter().zip(&live.nats) {
        assert_eq!(&moto.routes(table)["0.0.0.0/0"], nat);
        assert!(moto.exists(nat));
    }
    function.assert_at_rest();

    moto.tag(&dead[0].vpc, &[("netmend-cleanup", &format!("{KEYWORDS} address"))]);
    let _ = function.backfill();
    assert_eq!(moto.proxy.writes(), ["ReleaseAddress"]);
    assert!(!moto.exists(&dead[0].addresses[0]));
}

#[test]
fn the_event_of_a_tag_starts_the_wait_with_a_notice_and_touches_nothing() {
    let moto = Moto::start();
    let dead = moto.dead_cluster(Tool::Eksctl, "ci", &[("netmend-cleanup", "nat teardown")]);
    let function = Function::deploy_with(&moto, ENFORCE, "", WITH_BUS);
    for _ in 0..2 {
        let report =
            function.send(&events::create_tags(&dead.vpc, "netmend-cleanup", "nat teardown"));
        finding(&report, &dead.nats[0], Reason::GracePeriod);
        assert_eq!(moto.proxy.writes(), [""; 0]);
    }
    let [notice] = &function.published("netmend upcoming")[..] else { panic!("not one notice") };
    assert_eq!(notice["finding"]["monthly_usd"], 32.85);
    let hold = format!("netmend hold {}", dead.nats[0]);
    assert!(notice["finding"]["message"].as_str().unwrap().contains(&hold), "{notice:#}");
}

#[test]
fn what_can_wake_or_is_still_used_stays_and_is_named() {
    let moto = Moto::start();
    let dead = |name| moto.dead_cluster(Tool::OpenShift, name, &[("netmend-cleanup", KEYWORDS)]);
    let [stopped, scaled, function, balancer] =
        ["stopped", "scaled", "function", "balancer"].map(dead);
    let node = moto.instance(&stopped.subnets[0], &[("kubernetes.io/cluster/stopped", "owned")]);
    moto.ec2("StopInstances", &[("InstanceId.1", &node)]);
    moto.scaling_group("zero", &scaled.subnets[0], &[("team", "search")]);
    let group = moto.security_group(&function.vpc, "report-job", &[]);
    let leaked = [("SubnetId", &*balancer.public_subnet), ("Description", "ELB a4f1c07e")];
    let leaked =
        moto.ec2("CreateNetworkInterface", &leaked)["networkInterface"]["networkInterfaceId"]
            .clone();
    // moto shows only an attached interface as in use.
    let elsewhere = moto.cluster("other", &[]).node;
    let attach = [
        ("NetworkInterfaceId", leaked.as_str().unwrap()),
        ("InstanceId", &elsewhere),
        ("DeviceIndex", "1"),
    ];
    moto.ec2("AttachNetworkInterface", &attach);

    let deployed = Function::deploy(&moto, ENFORCE, AT_ONCE);
    let report = deployed.backfill();
    assert_eq!(moto.proxy.writes(), [""; 0]);
    for (dead, words) in [
        (stopped, format!("{node} exists")),
        (scaled, "Auto Scaling group zero can wake".into()),
        (function, group),
        (balancer, leaked.as_str().unwrap().into()),
    ] {
        for id in [&dead.nats[0], &dead.tables[0], &dead.zone] {
            let message = &finding(&report, id, Reason::InUse).message;
            assert!(message.contains(&words) && !message.contains(" delete-"), "{message}");
        }
    }
}
