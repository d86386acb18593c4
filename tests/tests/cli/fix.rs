//! `fix`, as a newcomer runs it: with credentials and nothing else.

use netmend_tests::aws::{Moto, REGION};
use netmend_tests::azure::{Arm, SUBSCRIPTION, subnet};
use serde_json::json;

use crate::audit::dead_cluster;
use crate::shell::{Shell, finding};

/// Runs each netmend command that the audit prints. `fix` is answered with yes.
fn run_printed(shell: &Shell, audit: &str) {
    let printed = shell.ok(audit).out;
    let commands: Vec<_> =
        printed.lines().filter_map(|it| it.trim().strip_prefix("netmend ")).collect();
    assert!(!commands.is_empty(), "{printed}");
    for command in commands {
        shell.ok(&format!("{command}{}", if command.starts_with("fix") { " --yes" } else { "" }));
    }
}

#[test]
fn two_commands_mend_a_gateway_and_undo_takes_it_back() {
    let arm = Arm::start();
    arm.serve_probes();
    let spoke = arm.spoke(1);
    arm.edit(&spoke.vnet, |vnet| vnet["tags"] = json!({}));
    let shell = Shell::new(arm.env());

    shell.run("audit --fail-on broken").exits(3).prints("netmend fix");
    shell.run("fix").exits(2).says("--yes");
    for format in ["text", "json", "markdown", "html"] {
        shell.ok(&format!("fix --dry-run -o {format}")).prints("missing-association");
    }
    assert_eq!((arm.take_writes(), shell.files("")), (vec![], vec![]));

    shell.ok("fix --yes").prints("1 changed").says("state/netmend/ledger");
    shell.ok("audit --fail-on broken,unknown").prints("flows checked");
    assert_eq!(shell.json("history")["entries"].as_array().unwrap().len(), 1);

    // Undoing holds the subnet, in the ledger that `fix` keeps.
    let undone = shell.ok(&format!("undo {} --yes", spoke.gateway_subnet)).out;
    arm.take_writes();
    assert_eq!(finding(&shell.json("fix --yes"), &spoke.gateway_subnet)["reason"], "held");
    shell.ok("audit").omits("netmend fix");
    assert_eq!(arm.take_writes(), [""; 0]);
    shell.ok(undone.lines().find_map(|it| it.trim().strip_prefix("netmend ")).unwrap());
    run_printed(&shell, "audit");
    shell.ok("audit --fail-on broken,unknown");
}

#[test]
fn a_mirror_comes_with_the_rule_that_keeps_it() {
    let arm = Arm::start();
    arm.serve_probes();
    let (spoke, group) = (arm.spoke(1), arm.group(SUBSCRIPTION, "hub"));
    arm.edit(&spoke.vnet, |vnet| vnet["tags"] = json!({}));
    let hub = arm.vnet(&group, "hub", "10.0.0.0/16", &[("edge", "10.0.1.0/24")]);
    arm.edit(&hub, |vnet| vnet["location"] = json!("northeurope"));
    arm.backend(&arm.gateway(&group, "front", &subnet(&hub, "edge")), "10.244.0.130");
    arm.peer(&hub, &spoke.vnet);
    let shell = Shell::new(arm.env());

    let printed = shell.ok("fix hub --yes").prints("1 changed").prints("go stale").out;
    let (_, rule) = printed.split_once("at its end:").unwrap();
    shell.write(
        "netmend.toml",
        format!("version = 1\nazure.subscriptions = ['{SUBSCRIPTION}']\n{rule}"),
    );
    assert_eq!(finding(&shell.json("plan"), &subnet(&hub, "edge"))["reason"], "converged");
}

#[test]
fn a_dead_cluster_goes_only_when_it_is_named_and_a_live_one_never() {
    let moto = Moto::start();
    let (dead, other) =
        (dead_cluster(&moto, "old", &['a', 'b']), dead_cluster(&moto, "older", &['a']));
    let live = moto.cluster("shop", &[]);
    let mut shell = Shell::new(moto.env());
    shell.env.iter_mut().filter(|it| it.0 == "AWS_REGION").for_each(|it| it.1 = "us-east-1".into());
    let fix = |words: &str| shell.run(&format!("fix {words} --region {REGION} --yes"));

    shell
        .ok(&format!("audit --region {REGION}"))
        .prints(&format!("--delete {} --region {REGION}", dead.nats[0]));
    fix("").exits(0);
    let hint = format!("netmend fix --delete {} --region", dead.nats[0]);
    fix("cluster/old").exits(0).prints(&hint).omits(&other.nats[0]).omits("tag asks");
    fix("--delete").exits(2);
    fix("--delete cluster/olde").exits(2).says("old");
    fix("--delete cluster/old").exits(0).prints("add --now");
    fix("--delete --now --addresses cluster/shop").exits(0).prints("It is alive");
    fix(&format!("--delete --now {}", live.vpc)).exits(0).prints("It is alive");
    fix(&format!("--delete --now {} --network {}", dead.nats[0], other.vpc)).exits(2);
    assert_eq!(moto.proxy.writes(), [""; 0]);

    fix("--delete --now cluster/old").exits(0);
    assert!(!dead.nats.iter().any(|it| moto.exists(it)));
    assert!(live.nats.iter().chain(&other.nats).all(|it| moto.exists(it)));
    assert!(!moto.proxy.writes().contains(&"ReleaseAddress".to_owned()));
    shell.ok("history").prints(&dead.nats[0]);
}

#[test]
fn a_policys_own_ledger_and_its_holds_are_used() {
    let site = crate::site::Site::azure();
    site.ok("hold --all");
    site.ok("fix --yes").prints("held").says("Using the ledger");
    site.assert_untouched();
    assert_eq!(site.files("state"), Vec::<std::path::PathBuf>::new());
}
