//! Clearing out dead clusters through a reviewed plan, and taking back a teardown that has stopped.

use std::collections::BTreeSet;
use std::process::Child;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use netmend_tests::aws::{ACCOUNT, Moto, REGION, TOOLS, Tool};
use netmend_tests::azure::{Arm, CAPZ, Reply};
use serde_json::json;

use crate::shell::{Shell, finding};
use crate::site::{ENFORCE, aws_section, azure_section, with_policy};

const EVERYTHING: &str = "nat route-table dns address teardown";

/// A shell whose policy tears down what is tagged, with no wait.
pub fn clearing(env: impl IntoIterator<Item = (&'static str, String)>, clouds: &str) -> Shell {
    let lines = r#"enforce = ["cleanup", "teardown"]
[limits]
teardown_grace = "0s"
grace = "0s"
address_grace = "0s"
max_deletes = 200
"#;
    let shell = Shell::new(env);
    let ledger = url::Url::from_file_path(shell.path("ledger")).unwrap();
    shell.write("netmend.toml", format!("version = 1\nledger = \"{ledger}\"\n{lines}\n{clouds}"));
    shell
}

#[test]
fn a_reviewed_plan_shows_the_whole_saving_and_clears_both_clouds() {
    let (moto, arm) = (Moto::start(), Arm::start());
    arm.serve_probes();
    let asks = &[("netmend-cleanup", EVERYTHING)];
    let on_aws = TOOLS.map(|tool| moto.dead_cluster(tool, &tool.cluster_name(), asks));
    let on_azure = arm.dead_cluster(CAPZ, "ci");
    arm.tag(&on_azure.group, "netmend-cleanup", EVERYTHING);
    let shell =
        clearing(moto.env().into_iter().chain(arm.env()), &(aws_section() + &azure_section()));

    // Eight gateways, their addresses and five zones.
    shell.ok("plan --out teardown.json").prints("That is $294.50 in all").prints("0.0.0.0/0 via");
    let late = moto.dead_cluster(Tool::Eksctl, "late", asks);
    shell.ok("apply teardown.json --yes").prints("The deletions save about $294.50");
    for dead in &on_aws {
        let mut all = dead.nats.iter().chain(&dead.addresses).chain([&dead.zone]);
        assert!(!all.any(|id| moto.exists(id)));
    }
    assert!(![&on_azure.nat, &on_azure.address, &on_azure.zone].iter().any(|id| arm.exists(id)));
    assert_eq!(moto.routes(&late.tables[0])["0.0.0.0/0"], late.nats[0]);
    shell
        .ok(&format!("undo {}", on_aws[3].zone))
        .prints("What its teardown removed first")
        .prints("api-int");
}

#[test]
fn with_the_usual_waits_a_plan_shows_what_is_coming_and_approves_none_of_it() {
    let moto = Moto::start();
    let dead = moto.dead_cluster(Tool::Eksctl, "ci", &[("netmend-cleanup", EVERYTHING)]);
    let shell = with_policy(moto.env(), &aws_section());
    shell.edit("netmend.toml", ENFORCE, r#"enforce = ["cleanup", "teardown"]"#);
    let plan = shell.ok("plan --check --out early.json").prints("waiting will save about $37.00");
    plan.prints("later: delete NAT gateway").prints(&dead.addresses[0]);
    shell.ok("apply --yes");
    let due = shell.json("status")["due"].take();
    assert!(
        [&dead.nats[0], &dead.addresses[0]].iter().all(|id| due.to_string().contains(*id)),
        "{due:#}"
    );

    shell.edit(
        "netmend.toml",
        "[limits]",
        "[limits]\nteardown_grace = \"0s\"\naddress_grace = \"0s\"",
    );
    shell.ok("apply early.json --yes");
    assert_eq!(moto.proxy.writes(), [""; 0]);
}

#[test]
fn a_half_done_teardown_is_due_when_a_command_stops_holding_it_and_never_under_a_tag() {
    let moto = Moto::start();
    let dead = moto.dead_cluster(Tool::Eksctl, "ci", &[("netmend-cleanup", EVERYTHING)]);
    let shell = clearing(moto.env(), &aws_section());
    moto.proxy.fail("DeleteNatGateway", 403, "UnauthorizedOperation");
    shell.run("apply --yes").exits(1);
    let due = || {
        let status = shell.run("status -o json").json();
        let due = status["due"].as_array().unwrap().clone();
        [&dead.nats[0], &dead.addresses[0]].map(|id| due.iter().any(|it| it["resource"] == **id))
    };

    shell.ok(&format!("hold {}", dead.nats[0]));
    shell.ok("apply --yes");
    shell.ok(&format!("resume --hold-only {}", dead.nats[0]));
    assert!(due()[0]);

    moto.tag(&dead.nats[0], &[("netmend-hold", "true")]);
    shell.ok("apply --yes").prints("netmend undo");
    assert_eq!(due(), [false; 2]);
}

#[test]
fn on_aws_undo_puts_back_the_routes_and_records_of_a_cluster_that_has_woken() {
    let moto = Moto::start();
    let dead = moto.dead_cluster(Tool::Eksctl, "ci", &[("netmend-cleanup", "nat dns teardown")]);
    let (shell, records) = (clearing(moto.env(), &aws_section()), moto.records(&dead.zone));
    moto.proxy.fail("DeleteNatGateway", 403, "UnauthorizedOperation");
    moto.proxy.fail("DeleteHostedZone", 403, "AccessDenied");
    shell.run("apply --yes").exits(1);
    assert!(dead.tables.iter().all(|table| moto.routes(table).is_empty()));
    assert_eq!(moto.records(&dead.zone).len(), 2);

    moto.proxy.heal();
    moto.instance(&dead.subnets[0], &[("eks:cluster-name", "ci")]);
    let report = shell.json("apply --yes");
    for id in [&dead.nats[0], &dead.zone] {
        assert_eq!(finding(&report, id)["reason"], "interrupted");
        shell.ok(&format!("undo {id} --yes")).prints(&format!("netmend resume --hold-only {id}"));
        assert_eq!(finding(&shell.json("apply --yes"), id)["reason"], "held");
    }
    assert!(dead.tables.iter().all(|table| moto.routes(table)["0.0.0.0/0"] == dead.nats[0]));
    assert_eq!(moto.records(&dead.zone), records);
}

#[test]
fn undo_names_a_route_whose_table_has_gone() {
    let moto = Moto::start();
    let dead = moto.dead_cluster(Tool::Eksctl, "ci", &[("netmend-cleanup", "nat teardown")]);
    let shell = clearing(moto.env(), &aws_section());
    moto.proxy.fail("DeleteNatGateway", 403, "UnauthorizedOperation");
    shell.run("apply --yes").exits(1);
    moto.disassociate(&dead.subnets[1]);
    moto.ec2("DeleteRouteTable", &[("RouteTableId", &dead.tables[1])]);

    let undo = format!("undo {} --yes", dead.nats[0]);
    let undone = shell.run(&undo).exits(1).prints("Only a part was undone");
    shell.run(&undo).exits(1).prints("Nothing was undone").prints(&dead.tables[1]);
    assert!(undone.out.split_once("Not undone").unwrap().1.contains(&dead.tables[1]));
    assert_eq!(moto.routes(&dead.tables[0])["0.0.0.0/0"], dead.nats[0]);
}

#[test]
fn a_teardown_that_a_hold_stops_needs_a_person_until_it_is_undone() {
    let moto = Moto::start();
    let dead = moto.dead_cluster(Tool::Eksctl, "ci", &[("netmend-cleanup", "nat teardown")]);
    let shell = clearing(moto.env(), &aws_section());
    let hold = Mutex::new(shell.command("hold"));
    moto.proxy.on(move |call| {
        assert!(
            call.action != "DeleteRoute" || hold.lock().unwrap().output().unwrap().status.success()
        );
        None
    });
    shell.ok("apply --yes");
    assert_eq!(moto.proxy.writes(), ["DeleteRoute"]);
    let undo = format!("undo {}", dead.nats[0]);
    shell.run("status").exits(3).prints("half done").prints(&format!("netmend {undo}"));
    shell.ok(&format!("{undo} --yes"));
    shell.ok("status");
}

#[test]
fn an_undo_that_is_refused_half_way_says_what_it_did_and_can_be_finished() {
    let moto = Moto::start();
    let dead = moto.dead_cluster(Tool::Eksctl, "ci", &[("netmend-cleanup", "nat teardown")]);
    let shell = clearing(moto.env(), &aws_section());
    moto.proxy.fail("DeleteNatGateway", 403, "UnauthorizedOperation");
    shell.run("apply --yes").exits(1);
    let locked = dead.tables[0].clone();
    moto.proxy.on(move |call| {
        (call.action == "CreateRoute" && call.param("RouteTableId") == locked)
            .then(|| call.error(403, "UnauthorizedOperation", "injected"))
    });
    let undo = format!("undo {} --yes", dead.nats[0]);
    let answer = shell.run(&format!("{undo} -o json")).exits(1).json();
    assert_eq!(answer["result"], "partial");
    assert!(answer["done"].to_string().contains(&dead.tables[1]), "{answer:#}");
    assert!(answer["left"][0]["step"].to_string().contains(&dead.tables[0]), "{answer:#}");
    shell.run("status").exits(3).prints("netmend undo");

    moto.proxy.heal();
    assert_eq!(shell.json(&undo)["result"], "undone");
    assert!(dead.tables.iter().all(|table| moto.routes(table)["0.0.0.0/0"] == dead.nats[0]));
    assert_eq!(shell.run("status -o json").json()["breakers"], json!([]));
}

#[test]
fn after_a_teardown_a_networks_history_has_all_of_it_and_nothing_leads_to_what_has_gone() {
    let (moto, arm) = (Moto::start(), Arm::start());
    arm.serve_probes();
    let asks = "nat dns address teardown";
    let on_aws =
        ["a", "b"].map(|it| moto.dead_cluster(Tool::Eksctl, it, &[("netmend-cleanup", asks)]));
    let on_azure = ["c", "d"].map(|it| arm.dead_cluster(CAPZ, it));
    on_azure.iter().for_each(|dead| arm.tag(&dead.group, "netmend-cleanup", EVERYTHING));
    let shell =
        clearing(moto.env().into_iter().chain(arm.env()), &(aws_section() + &azure_section()));
    shell.ok("apply --yes");

    let (aws, azure) = (&on_aws[0], &on_azure[0]);
    for (network, deleted) in [
        (&aws.vpc, vec![&aws.nats[0], &aws.addresses[0], &aws.zone]),
        (&azure.vnet, vec![&azure.nat, &azure.address, &azure.table, &azure.zone]),
    ] {
        let history = shell.json(&format!("history {network}"));
        let entries = history["entries"].as_array().unwrap();
        let about = entries.iter().map(|it| it["resource"].as_str().unwrap().to_lowercase());
        let deleted: BTreeSet<_> = deleted.iter().map(|id| id.to_lowercase()).collect();
        assert_eq!(about.collect::<BTreeSet<_>>(), deleted);
        assert_eq!(
            shell.json(&format!("history {network} --limit 2"))["entries"],
            json!(entries[..2])
        );
    }

    moto.proxy.forget_calls();
    arm.take_writes();
    for user in [&aws.tables[0], &azure.nodes] {
        shell.run(&format!("undo {user} --yes")).exits(1).prints("has been deleted");
    }
    assert_eq!([moto.proxy.writes(), arm.take_writes()].concat(), [""; 0]);
}

#[test]
fn on_azure_undo_puts_back_the_subnets_and_links_of_a_cluster_that_has_woken() {
    let arm = Arm::start();
    arm.serve_probes();
    let dead = arm.dead_cluster(CAPZ, "ci");
    arm.tag(&dead.group, "netmend-cleanup", EVERYTHING);
    let (shell, stays) =
        (clearing(arm.env(), &azure_section()), [&dead.nat, &dead.table, &dead.zone]);
    for id in stays {
        arm.fail("DELETE", id, usize::MAX, Reply::error(409, "ScopeLocked", "It is locked."));
    }
    shell.run("apply --yes").exits(1);
    assert!(arm.table_of(&dead.nodes).is_none() && !arm.exists(&dead.link));

    arm.heal();
    arm.set_property(
        &dead.nodes,
        "ipConfigurations",
        json!([{ "id": format!("{}/nic", dead.group) }]),
    );
    let report = shell.json("apply --yes");
    for id in stays {
        assert_eq!(finding(&report, id)["reason"], "interrupted");
        shell.ok(&format!("undo {id} --yes")).prints("Undone");
    }
    assert_eq!(arm.table_of(&dead.nodes), Some(dead.table));
    assert_eq!(arm.get(&dead.nodes)["properties"]["natGateway"]["id"], dead.nat);
    let link = arm.get(&dead.link);
    assert_eq!(link["properties"]["virtualNetwork"]["id"], dead.vnet);
    assert_eq!(link["tags"]["sigs.k8s.io_cluster-api-provider-azure_cluster_ci"], "owned");
}

#[test]
fn a_zone_whose_vpc_cannot_be_found_goes_only_on_a_persons_word() {
    let moto = Moto::start();
    let vpc = moto.vpc("10.0.0.0/16", &[]);
    let [kept, orphan] = ["dns", "orphan-dns"].map(|keyword| {
        let tags = [("kubernetes.io/cluster/ci", "owned"), ("netmend-cleanup", keyword)];
        moto.zone(&format!("{keyword}.example.com"), &vpc, &tags)
    });
    // To this account, a VPC of another is simply not there.
    moto.proxy.on(|call| (call.action == "DescribeVpcs").then(|| call.answer("<vpcSet/>")));
    let shell = clearing(moto.env(), &aws_section());
    let report = shell.json("apply --yes");
    assert_eq!(finding(&report, &kept)["reason"], "cross-scope");
    assert!(moto.exists(&kept) && !moto.exists(&orphan));
    let audit = shell.json("audit");
    assert_eq!(audit["clusters"][0]["state"], "unknown", "{audit:#}");
    assert_eq!(audit["summary"]["waste_monthly_usd"], 0.0, "{audit:#}");
}

#[test]
fn in_a_shared_vpc_each_account_cleans_up_only_its_own_interfaces() {
    let moto = Moto::start();
    let dead = moto.dead_cluster(Tool::Eksctl, "ci", &[]);
    let tags = [("cluster.k8s.amazonaws.com/name", "ci"), ("netmend-cleanup", "interface")];
    let leaked = moto.interface(&dead.subnets[0], &tags);
    let shell = clearing(moto.env(), &aws_section());
    // moto shares nothing, so the proxy gives the replies to one call another owner.
    let give_away = |action: &'static str| {
        let place = moto.at(ACCOUNT, REGION);
        moto.proxy.heal();
        moto.proxy.on(move |call| {
            let owner = |id| format!("<ownerId>{id}</ownerId>");
            let edit = |text: &str| text.replace(&owner(ACCOUNT), &owner("999999999999"));
            (call.action == action).then(|| place.forward(call).edit(edit))
        });
    };

    give_away("DescribeNetworkInterfaces");
    let audit = shell.json("audit");
    assert_eq!(audit["clusters"][0]["state"], "unknown", "{audit:#}");
    assert_eq!(finding(&shell.json("apply --yes"), &leaked)["reason"], "not-owned");

    give_away("DescribeVpcs");
    shell.ok("apply --yes");
    assert_eq!(moto.proxy.writes(), ["DeleteNetworkInterface"]);
}

#[test]
fn nodes_that_start_after_the_first_of_two_gateways_has_gone_need_a_person() {
    let moto = Moto::start();
    let dead = moto.dead_cluster(Tool::Kops, "k.ci", &[("netmend-cleanup", "nat teardown")]);
    let shell = clearing(moto.env(), &aws_section());
    let (place, subnet, once) = (moto.at(ACCOUNT, REGION), dead.subnets[0].clone(), Once::new());
    moto.proxy.on(move |call| {
        if call.action == "DeleteNatGateway" {
            once.call_once(|| drop(place.instance(&subnet, &[("KubernetesCluster", "k.ci")])));
        }
        None
    });
    let report = shell.json("apply --yes");
    let left: Vec<_> = dead.nats.iter().filter(|id| moto.exists(id)).collect();
    assert_eq!(left.len(), 1, "{report:#}");
    assert_eq!(finding(&report, left[0])["reason"], "interrupted");
    shell.run("status").exits(3).prints(&format!("netmend resume {}", left[0]));
}

#[test]
fn a_route_that_is_added_just_before_a_gateway_goes_is_reported() {
    let moto = Moto::start();
    let dead = moto.dead_cluster(Tool::Eksctl, "ci", &[("netmend-cleanup", "nat teardown")]);
    let shell = clearing(moto.env(), &aws_section());
    let (place, table) = (moto.at(ACCOUNT, REGION), dead.tables[0].clone());
    moto.proxy.on(move |call| {
        if call.action == "DeleteNatGateway" {
            place.route(&table, "0.0.0.0/0", call.param("NatGatewayId"));
        }
        None
    });
    let report = shell.json("apply --yes");
    assert_eq!(finding(&report, &dead.tables[0])["reason"], "blackhole");
}

#[test]
fn a_teardown_that_was_killed_is_over_once_it_is_undone() {
    let moto = Moto::start();
    let dead = moto.dead_cluster(Tool::Eksctl, "ci", &[("netmend-cleanup", "nat teardown")]);
    let shell = clearing(moto.env(), &aws_section());
    let (place, running) = (moto.at(ACCOUNT, REGION), Arc::new(Mutex::new(None::<Child>)));
    let victim = running.clone();
    moto.proxy.on(move |call| {
        (call.action == "DeleteRoute").then(|| {
            victim.lock().unwrap().as_mut().unwrap().kill().unwrap();
            place.forward(call)
        })
    });
    *running.lock().unwrap() = Some(shell.command("apply --yes").spawn().unwrap());
    let is_cut = || dead.tables.iter().any(|it| !moto.routes(it).contains_key("0.0.0.0/0"));
    while running.lock().unwrap().as_mut().unwrap().try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(50));
    }
    let undo = format!("undo {}", dead.nats[0]);
    shell.run("status").exits(3).prints(&format!("netmend {undo}"));
    assert!(is_cut());

    shell.ok(&format!("{undo} --yes"));
    assert!(!is_cut());
    assert_eq!(shell.run("status -o json").json()["breakers"], json!([]));
}

#[test]
fn a_fargate_cluster_that_has_lost_its_routes_keeps_its_gateway() {
    let moto = Moto::start();
    let ids = moto.sketch(
        r#"vpc.home = { range = "10.0.0.0/16", routes = ["0.0.0.0/0 via igw-home"], tags.netmend-cleanup = "nat" }
        subnet.public = { range = "10.0.0.0/24" }
        subnet.pods = { range = "10.0.1.0/24", table = "rtb-private" }
        rtb.private = {}
        nat.gw = { subnet = "subnet-public", owner = "eksctl shop" }"#,
    );
    for description in ["Amazon EKS shop", "A pod"] {
        moto.ec2(
            "CreateNetworkInterface",
            &[("SubnetId", &ids["subnet-pods"]), ("Description", description)],
        );
    }
    // moto's EKS makes no interfaces, so the proxy shows these as a service's.
    let place = moto.at(ACCOUNT, REGION);
    moto.proxy.on(move |call| {
        let edit = |text: &str| {
            text.replace("<requesterManaged>false", "<requesterManaged>true")
                .replace("<status>available", "<status>in-use")
        };
        (call.action == "DescribeNetworkInterfaces").then(|| place.forward(call).edit(edit))
    });
    let report = clearing(moto.env(), &aws_section()).json("apply --yes");
    assert_eq!(finding(&report, &ids["subnet-pods"])["reason"], "no-egress");
    assert_eq!(finding(&report, &ids["nat-gw"])["reason"], "in-use");
    assert_eq!(moto.proxy.writes(), [""; 0]);
}

#[test]
fn on_azure_a_machine_that_starts_while_its_zone_is_unlinked_keeps_the_zone() {
    let arm = Arm::start();
    arm.serve_probes();
    let dead = arm.dead_cluster(CAPZ, "ci");
    arm.tag(&dead.group, "netmend-cleanup", "dns teardown");
    let shell = clearing(arm.env(), &azure_section());
    arm.fail("DELETE", &dead.zone, usize::MAX, Reply::error(500, "InternalError", "Try again."));
    shell.run("apply --yes").exits(1);
    assert!(!arm.exists(&dead.link));

    arm.heal();
    let tags = json!({ "sigs.k8s.io_cluster-api-provider-azure_cluster_ci": "owned" });
    let node = arm.resource(&dead.group, "Compute/virtualMachines/node", json!({}));
    arm.edit(&node, |it| it["tags"] = tags);
    assert_eq!(finding(&shell.json("apply --yes"), &dead.zone)["reason"], "interrupted");
    assert!(arm.exists(&dead.zone));
    shell.run("status").exits(3);
}
