//! `plan`, and the formats that it prints.

use itertools::Itertools;
use netmend_tests::aws::ACCOUNT;
use netmend_tests::azure::{Arm, OTHER_SUBSCRIPTION, Reply, SUBSCRIPTION};

use crate::shell::finding;
use crate::site::{ENFORCE, Peer, Site, azure_section, name, with_policy};

on_both_clouds! {
    fn plan_shows_before_and_after_and_writes_nothing(site) {
        let plan = site.ok("plan").prints("missing-association").prints(") -> ");
        let plan = plan.prints(name(&site.table)).prints("delete NAT gateway").prints("$32.85");
        plan.prints("Plan: 1 to change, 1 to delete").omits("\x1b").omits("Report only");
        let report = site.json("plan");
        assert_eq!(report["version"], 1);
        assert_eq!(finding(&report, &site.subnet)["outcome"], "change");
        assert_eq!(finding(&report, &site.nat)["reason"], "unused");
        assert_eq!(report["summary"]["monthly_saving_usd"], 32.85);
        site.ok("plan -o markdown").prints("**Plan:** 1 to change").prints("  ```diff\n  ! route table");
        site.assert_untouched();
        assert_eq!(site.files("ledger").len(), 0);
    }

    fn check_exits_with_3_until_the_changes_are_made(site) {
        site.run("plan --check").exits(3);
        site.ok("apply --yes");
        site.ok("plan --check").prints("No changes").omits("  converged");
        site.ok("plan --verbose").prints("  converged");
    }

    fn check_is_not_green_over_a_contested_subnet(site) {
        site.contest();
        site.run("plan --check").exits(3).says("1 contested").prints("netmend plan --output terraform\n").omits("`");
    }

    fn fail_on_takes_outcomes_and_reasons(site) {
        for (list, status) in [("change", 3), ("unused", 3), ("'Wait, MISSING-association'", 3), ("refuse,wait,held", 0)] {
            site.run(&format!("plan --fail-on {list}")).exits(status);
        }
        site.run("plan --fail-on contestd").exits(2).says("contested");
        site.ok("hold");
        site.run("plan --fail-on refuse").exits(3);
        site.hide_nats();
        site.run("plan --fail-on held").exits(1);
    }

    fn a_gateway_that_is_simply_in_use_is_a_refusal_only_in_json(site) {
        site.use_nat();
        site.ok("plan --fail-on refuse").omits("refused").omits("! NAT gateway");
        site.ok("plan -o markdown").omits("refused");
        site.ok("plan --verbose").prints(name(&site.nat));
        let report = site.json("plan");
        let nat = finding(&report, &site.nat);
        assert_eq!([&nat["outcome"], &nat["reason"]], ["refuse", "in-use"]);
        assert_eq!(report["summary"]["refused"], 1);
        site.run("plan --fail-on in-use").exits(3);
    }

    fn a_report_only_deletion_is_not_promised_as_a_saving(site) {
        site.edit("netmend.toml", ENFORCE, r#"enforce = ["associate"]"#);
        site.ok("plan").prints("only reported would save about $32.85").omits("The deletions save");
    }

    fn a_failed_read_exits_with_1_and_still_prints_one_object(site) {
        site.hide_nats();
        let report = site.run("plan --check --output json").exits(1).json();
        let findings = report["findings"].as_array().unwrap();
        assert!(findings.iter().any(|f| f["reason"] == "incomplete-read"), "{report:#}");
        assert!(findings.iter().all(|f| f["reason"] != "unused"), "{report:#}");
    }

    fn the_network_filter_leaves_other_networks_out(site) {
        let other = site.add_network();
        site.ok("plan -o json").prints(&other);
        let name = if site.cloud == "aws" { "prod" } else { "spoke-1" };
        for network in [&site.network.to_uppercase(), name] {
            site.ok(&format!("plan -o json --network {network}")).prints(&site.subnet).omits(&other);
        }
    }

    fn report_only_says_what_to_enforce(site) {
        site.edit("netmend.toml", ENFORCE, r#"enforce = ["cleanup"]"#);
        site.ok("plan").prints("[report only]").prints(ENFORCE);
    }
}

#[test]
fn a_gateway_that_its_live_cluster_will_make_again_says_so() {
    let site = Site::azure();
    site.ok("plan").prints("make it again");
    let Peer::Azure(arm, _, capz) = &site.peer else { panic!() };
    arm.remove(&capz.machine);
    site.ok("audit").prints("shop-node-natgw-1").omits("make it again");
}

#[test]
fn an_aws_command_stands_alone_under_its_account() {
    let site = Site::aws();
    site.moto().tag(&site.nat, &[("netmend-cleanup", "dns")]);
    // No cluster owns this, so only the cloud's own command can release it.
    site.moto().address(&[]);
    for command in ["audit".to_owned(), format!("explain {}", site.nat)] {
        let out = site.ok(&command).omits("`").out;
        let pairs = out.lines().map(str::trim).tuple_windows();
        let commands = pairs.filter(|(_, line)| line.contains("aws ec2 ")).collect_vec();
        assert!(!commands.is_empty(), "{out}");
        for (above, line) in commands {
            assert!(line.starts_with("aws ec2 "), "{out}");
            assert_eq!(above, format!("# in AWS account {ACCOUNT}"));
        }
    }
}

#[test]
fn a_cloud_or_subscription_that_fails_does_not_stop_the_rest() {
    let arm = Arm::start();
    let spoke = arm.spoke(1);
    arm.before(|_, call| {
        let refusal = || Reply::error(403, "AuthorizationFailed", "Not yours.");
        call.path.contains(OTHER_SUBSCRIPTION).then(refusal)
    });
    let both = format!("{OTHER_SUBSCRIPTION}\", \"{SUBSCRIPTION}");
    let clouds = crate::site::aws_section() + &azure_section().replace(SUBSCRIPTION, &both);
    // It has no AWS credentials.
    let shell = with_policy(arm.env(), &clouds);
    shell.run("plan").exits(1).prints("AWS_PROFILE").prints("Not yours").prints("1 to change");
    shell.ok(&format!("plan --subscription {SUBSCRIPTION}"));
    shell.run("apply --yes").exits(1).prints("1 changed");
    assert_eq!(arm.table_of(&spoke.gateway_subnet), Some(spoke.aks.table));
}

#[test]
fn colour_is_for_terminals_whose_users_want_it() {
    let arm = Arm::start();
    arm.spoke(1);
    let mut shell = with_policy(arm.env(), &azure_section());
    shell.on_terminal("plan", || "").exits(0).prints("\x1b[33m");
    shell.env.push(("NO_COLOR", "1".into()));
    shell.on_terminal("plan", || "").exits(0).prints("Plan: 1 to change").omits("\x1b[33m");
}

#[test]
fn a_long_list_of_routes_is_folded_unless_verbose() {
    let arm = Arm::start();
    let spoke = arm.spoke(1);
    arm.scale(&spoke.aks, 40);
    arm.route(&spoke.aks.table, "default", "0.0.0.0/0", "10.1.250.4");
    let shell = with_policy(arm.env(), &azure_section());
    shell.edit("netmend.toml", "\"cleanup\"", "\"mirror\"");
    let last = "10.244.19.128/25 via 10.1.0.43";
    shell.ok("plan").prints("create route table").prints("35 more added").omits(last);
    shell.ok("plan -v").prints(last).omits("more added");
}
