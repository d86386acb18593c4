//! What keeps a network that has no machine in it. Each test also has a network that really is dead,
//! to show that nothing else stopped the deletion.

use std::time::Duration;

use netmend_tests::aws::{Call, Dead, Moto, Tool};
use netmend_tests::azure::{self, Arm, CAPZ, subnet};
use serde_json::{Value, json};

use crate::shell::{Shell, finding};
use crate::site::{ENFORCE, Site, aws_section, azure_section, with_policy};
use crate::teardown::clearing;

const KEYWORDS: &str = "nat route-table dns teardown";
const METRICS: &str = "Microsoft.Insights/metrics/read";

fn dead_on_aws<const N: usize>(moto: &Moto, names: [&str; N]) -> [Dead; N] {
    names.map(|name| moto.dead_cluster(Tool::Eksctl, name, &[("netmend-cleanup", KEYWORDS)]))
}

fn dead_on_azure<const N: usize>(arm: &Arm, names: [&str; N]) -> [azure::Dead; N] {
    arm.serve_probes();
    names.map(|name| {
        let dead = arm.dead_cluster(CAPZ, name);
        arm.tag(&dead.group, "netmend-cleanup", KEYWORDS);
        dead
    })
}

/// Starts the week's wait of each gateway, and then changes the policy so that the wait is over.
fn wait_out(shell: &Shell, nats: [&String; 2]) {
    shell.edit("netmend.toml", r#"teardown_grace = "0s""#, r#"teardown_grace = "7d""#);
    let report = shell.json("apply --yes");
    for nat in nats {
        assert_eq!(finding(&report, nat)["reason"], "grace-period");
    }
    shell.edit("netmend.toml", r#"teardown_grace = "7d""#, r#"teardown_grace = "0s""#);
}

#[track_caller]
fn assert_says(report: &Value, id: &str, words: &str) {
    let message = finding(report, id)["message"].as_str().unwrap();
    assert!(message.contains(words), "no {words:?} in: {message}");
}

#[track_caller]
fn assert_whole(moto: &Moto, dead: &Dead) {
    assert!(moto.exists(&dead.nats[0]) && moto.records(&dead.zone).len() > 2);
    assert!(dead.tables.iter().all(|table| moto.routes(table)["0.0.0.0/0"] == dead.nats[0]));
}

#[test]
fn on_aws_traffic_during_the_wait_keeps_the_whole_network() {
    let moto = Moto::start();
    let [used, idle] = dead_on_aws(&moto, ["used", "idle"]);
    let shell = clearing(moto.env(), &aws_section());
    wait_out(&shell, [&used.nats[0], &idle.nats[0]]);
    moto.packets(&used.nats[0], None, 1, Duration::ZERO);
    moto.packets(&idle.nats[0], None, 0, Duration::ZERO);

    let report = shell.json("apply --yes");
    for id in [&used.nats[0], &used.tables[0], &used.zone] {
        assert_says(&report, id, "carried traffic");
    }
    assert_whole(&moto, &used);
    assert!(!moto.exists(&idle.nats[0]) && !moto.exists(&idle.zone));
}

#[test]
fn on_azure_traffic_during_the_wait_keeps_the_whole_network() {
    let arm = Arm::start();
    let [used, idle] = dead_on_azure(&arm, ["used", "idle"]);
    let shell = clearing(arm.env(), &azure_section());
    wait_out(&shell, [&used.nat, &idle.nat]);
    arm.packet(&used.nat, "Out", Duration::ZERO);
    arm.packet(&idle.nat, "In", Duration::ZERO);

    let report = shell.json("apply --yes");
    for id in [&used.nat, &used.table, &used.zone] {
        assert_says(&report, id, "carried traffic");
        assert!(arm.exists(id), "{id}");
    }
    assert!(arm.exists(&used.link) && arm.table_of(&used.nodes).is_some());
    assert!(!arm.exists(&idle.nat) && !arm.exists(&idle.zone));
}

#[test]
fn a_node_that_ended_just_before_the_second_look_starts_the_wait_again() {
    let moto = Moto::start();
    let [ran, idle] = dead_on_aws(&moto, ["ran", "idle"]);
    let shell = with_policy(moto.env(), &aws_section());
    shell.edit("netmend.toml", ENFORCE, r#"enforce = ["cleanup", "teardown"]"#);
    let due = || {
        let report = shell.json("apply --yes");
        [&ran.nats[0], &ran.zone, &idle.nats[0]].map(|id| {
            let found = finding(&report, id);
            found["until"]
                .as_str()
                .unwrap_or_else(|| panic!("{found:#}"))
                .parse::<jiff::Timestamp>()
                .unwrap()
        })
    };
    let before = due();
    let node = moto.instance(&ran.subnets[0], &[("eks:cluster-name", "ran")]);
    std::thread::sleep(Duration::from_secs(1));
    moto.terminate(&node);

    let after = due();
    assert!(after[0] > before[0] && after[1] > before[1] && after[2] == before[2], "{after:?}");
    assert_eq!(due(), after, "one instance starts the wait again only once");
}

#[test]
fn whatever_starts_an_ecs_task_keeps_its_network() {
    let moto = Moto::start();
    let [service, schedule, rule, idle] =
        dead_on_aws(&moto, ["service", "schedule", "rule", "idle"]);
    moto.ecs_service("web", &[&service.subnets[0]]);
    moto.ecs_schedule("quarterly", &[&schedule.subnets[0]]);
    moto.ecs_rule("upload", &[&rule.subnets[1]]);

    let report = clearing(moto.env(), &aws_section()).json("apply --yes");
    for (dead, what) in
        [(service, "service web"), (schedule, "schedule quarterly"), (rule, "event rule upload")]
    {
        assert_says(&report, &dead.nats[0], what);
        assert_whole(&moto, &dead);
    }
    assert!(!moto.exists(&idle.nats[0]) && !moto.exists(&idle.zone));
}

#[test]
fn what_has_no_interface_keeps_its_network_and_no_functions_secret_is_kept() {
    const SECRET: &str = "planted-in-the-environment";
    let moto = Moto::start();
    let [eks, function, profile, idle] = dead_on_aws(&moto, ["eks", "function", "profile", "idle"]);
    moto.eks("eks", &[&eks.subnets[0]]);
    moto.function("report", &[&function.subnets[1]], &[("PASSWORD", SECRET)]);
    moto.function("elsewhere", &[], &[("PASSWORD", SECRET)]);
    let shared = moto.profile(&[&profile.zone]);
    let records = moto.records(&profile.zone);
    let verbose = [("NETMEND_LOG", "trace".to_owned())];
    let shell = clearing(moto.env().into_iter().chain(verbose), &aws_section());

    let ran = ["snapshot --out estate.json", "audit -o json", "apply --yes -o json"];
    let ran = ran.map(|line| shell.run(line));
    let report = ran[2].json();
    assert_says(&report, &eks.nats[0], "EKS lists cluster eks");
    assert_says(&report, &function.nats[0], "Lambda function report");
    assert_says(&report, &profile.zone, &shared);
    assert_whole(&moto, &eks);
    assert_whole(&moto, &function);
    assert_eq!(moto.records(&profile.zone), records);
    assert!(!moto.exists(&idle.nats[0]) && !moto.exists(&idle.zone));

    assert!(shell.read("estate.json").contains("function:report"));
    assert!(ran[2].err.contains("lambda:ListFunctions"), "the log is not verbose");
    let stored = shell.files("").into_iter().map(|path| std::fs::read_to_string(path).unwrap());
    for text in stored.chain(ran.into_iter().flat_map(|it| [it.out, it.err])) {
        assert!(!text.contains(SECRET) && !text.contains("PASSWORD"), "{text}");
    }
}

#[test]
fn a_cluster_is_not_called_gone_while_a_private_service_accepts_its_endpoint() {
    let moto = Moto::start();
    let [hosted, rejected] = dead_on_aws(&moto, ["hosted", "rejected"]);
    let service = "com.amazonaws.vpce.eu-west-3.vpce-svc-0123456789abcdef0";
    moto.endpoint(&hosted.vpc, &hosted.subnets[0], service, false);
    moto.endpoint(&rejected.vpc, &rejected.subnets[0], service, true);
    let shell = clearing(moto.env(), &aws_section());

    let audit = shell.run("audit -o json").json();
    let state = |name: &str| {
        let mut clusters = audit["clusters"].as_array().unwrap().iter();
        clusters.find(|it| it["name"] == name).unwrap()["state"].clone()
    };
    assert_eq!([state("hosted"), state("rejected")], ["unknown", "gone"], "{audit:#}");
    shell.ok("apply --yes");
    assert_whole(&moto, &hosted);
}

#[test]
fn an_empty_scale_sets_second_interface_and_a_service_endpoints_address_are_uses() {
    let arm = Arm::start();
    let [scaled, named, idle] = dead_on_azure(&arm, ["scaled", "named", "idle"]);
    let group = arm.group(azure::SUBSCRIPTION, "other");
    let vnet = arm.vnet(&group, "other", "10.9.0.0/16", &[("apps", "10.9.0.0/24")]);
    let interfaces = [subnet(&scaled.vnet, "control-plane"), scaled.nodes.clone()].map(|id| {
        json!({ "properties": { "ipConfigurations": [{ "properties": { "subnet": { "id": id } } }] } })
    });
    let profile = json!({ "networkProfile": { "networkInterfaceConfigurations": interfaces } });
    let properties = json!({ "virtualMachineProfile": profile });
    arm.resource(&group, "Compute/virtualMachineScaleSets/agents", properties);
    let endpoint =
        json!({ "service": "Microsoft.Storage", "networkIdentifier": { "id": named.address } });
    arm.set_property(&subnet(&vnet, "apps"), "serviceEndpoints", json!([endpoint]));
    for dead in [&named, &idle] {
        arm.tag(&dead.group, "netmend-cleanup", &format!("{KEYWORDS} address"));
    }

    let report = clearing(arm.env(), &azure_section()).json("apply --yes");
    assert_says(&report, &scaled.nat, "agents");
    assert_eq!(arm.get(&scaled.nodes)["properties"]["natGateway"]["id"], scaled.nat);
    assert_says(&report, &named.address, "apps");
    assert!(arm.exists(&named.address));
    assert!(!arm.exists(&idle.nat) && !arm.exists(&idle.address));
}

#[test]
fn on_aws_a_role_that_lacks_a_read_tears_nothing_down_and_is_told_which() {
    let moto = Moto::start();
    let [dead] = dead_on_aws(&moto, ["ci"]);
    // With these, the second call of each listing is made too.
    moto.eks("other", &["subnet-0123456789abcdef0"]);
    moto.profile(&[]);
    let shell = clearing(moto.env(), &aws_section());
    for permission in [
        "cloudwatch:ListMetrics",
        "cloudwatch:GetMetricData",
        "eks:ListClusters",
        "eks:DescribeCluster",
        "lambda:ListFunctions",
        "ecs:ListClusters",
    ] {
        moto.proxy.heal();
        moto.proxy.on(move |call| {
            (call.permission() == permission).then(|| call.error(403, "AccessDeniedException", ""))
        });
        let report = shell.run("apply --yes -o json").json();
        assert_says(&report, &dead.nats[0], permission);
        assert_says(&report, &dead.zone, permission);
        assert_eq!(moto.proxy.writes(), [""; 0], "{permission}");
    }
    for permission in
        ["route53profiles:ListProfiles", "route53profiles:ListProfileResourceAssociations"]
    {
        moto.proxy.heal();
        moto.proxy.fail(permission.split_once(':').unwrap().1, 403, "AccessDeniedException");
        assert_says(&shell.run("apply --yes -o json").json(), &dead.zone, permission);
        assert_eq!(moto.proxy.calls_to("ChangeResourceRecordSets").len(), 0, "{permission}");
    }
    moto.proxy.heal();
    shell.ok("apply --yes");
    assert!(!moto.exists(&dead.nats[0]) && !moto.exists(&dead.zone));
}

#[test]
fn on_azure_a_role_that_lacks_the_metrics_tears_nothing_down_and_is_told_so() {
    let arm = Arm::start();
    let [dead] = dead_on_azure(&arm, ["ci"]);
    let shell = clearing(arm.env(), &azure_section());
    arm.set(|arm| arm.revoked.push(METRICS.into()));
    let report = shell.run("apply --yes -o json").json();
    for id in [&dead.nat, &dead.table, &dead.zone] {
        assert_says(&report, id, METRICS);
    }
    assert_eq!(arm.take_writes(), [""; 0]);

    arm.set(|arm| arm.revoked.clear());
    shell.ok("apply --yes");
    assert!(!arm.exists(&dead.nat));
}

fn take_proof_reads(site: &Site) -> usize {
    match site.cloud {
        "aws" => {
            let reads = site.moto().proxy.calls().into_iter().filter(Call::is_proof).count();
            site.moto().proxy.forget_calls();
            reads
        }
        _ => site.arm().take_calls().iter().filter(|(it, _)| it.is("GET", "/metrics")).count(),
    }
}

on_both_clouds! {
    fn a_sweep_with_nothing_to_delete_asks_for_no_proof(site) {
        site.edit("netmend.toml", ENFORCE, r#"enforce = ["associate", "cleanup", "teardown"]"#);
        site.ok("plan");
        assert!(take_proof_reads(site) > 0, "the unused gateway's traffic was not read");

        site.use_nat();
        match site.cloud {
            "aws" => site.moto().tag(&site.network, &[("netmend-cleanup", KEYWORDS)]),
            _ => site.arm().tag(&site.nat, "netmend-cleanup", KEYWORDS),
        }
        site.ok("apply --yes");
        assert!(site.has_nat() && site.is_mended());
        assert_eq!(take_proof_reads(site), 0);
    }
}
