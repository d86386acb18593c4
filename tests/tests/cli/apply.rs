//! `apply` and `event`: what they write, and what they must leave.

use std::fs::File;
use std::time::Duration;

use netmend_tests::aws::{Moto, events};
use netmend_tests::azure::Reply;
use serde_json::json;

use crate::shell::{Ran, finding};
use crate::site::{ENFORCE, Site, aws_section, with_policy};

/// Lets the gateway's whole wait pass under a hold, which then runs out. Returns the length of that wait.
fn wait_out_under_a_hold(site: &Site) -> Duration {
    let wait = Duration::from_secs(2);
    site.edit("netmend.toml", "grace = \"0s\"", "grace = \"2s\"");
    site.ok(&format!("hold {}", site.nat));
    site.ok("apply --yes");
    site.ok(&format!("resume {}", site.nat));
    site.ok(&format!("hold {} --until 2s", site.nat));
    std::thread::sleep(wait + Duration::from_secs(1));
    wait
}

on_both_clouds! {
    fn apply_makes_the_changes_once(site) {
        site.ok("apply --yes").prints("[done]").prints("Applied: 1 changed, 1 deleted");
        assert!(site.is_mended() && !site.has_nat());
        assert_eq!(site.take_writes().len(), 2);
        site.ok("apply --yes").prints("No changes");
        site.assert_untouched();
    }

    fn apply_writes_nothing_without_consent_a_ledger_or_enforce(site) {
        site.run("apply").exits(2).says("--yes");
        for answer in ["no", "", "y e s"] {
            site.on_terminal("apply", || answer).prints("1 to delete").prints("Nothing was changed");
        }
        site.edit("netmend.toml", ENFORCE, "");
        site.ok("apply --yes").prints(ENFORCE).says("enforce list is empty");
        site.edit("netmend.toml", "ledger = ", &format!("{ENFORCE}\n# "));
        site.run("apply --yes").exits(2).says("NETMEND_LEDGER");
        site.assert_untouched();
    }

    fn what_was_shown_may_shrink_but_never_grow_while_the_question_waits(site) {
        let mut late = String::new();
        let ran = site.on_terminal("apply", || {
            site.use_nat();
            late = site.add_network();
            "yes"
        });
        ran.exits(0).prints("1 changed");
        assert!(site.is_mended() && site.has_nat());
        assert_eq!(site.table_of(&late), None);
    }

    fn a_saved_plan_spares_a_gateway_attached_and_a_network_tagged_since(site) {
        site.ok("plan --out reviewed.json").prints("1 to delete").says("netmend apply reviewed.json");
        site.use_nat();
        let late = site.add_network();
        let report = site.json("apply reviewed.json --yes");
        assert_eq!(finding(&report, &site.nat)["reason"], "in-use");
        assert_eq!(finding(&report, &site.subnet)["status"], "applied");
        assert!(site.is_mended() && site.has_nat());
        assert_eq!(site.table_of(&late), None);
        assert_eq!(site.take_writes().len(), 1);
    }

    fn a_saved_plan_does_not_gain_what_was_report_only_when_it_was_reviewed(site) {
        site.edit("netmend.toml", ENFORCE, r#"enforce = ["associate"]"#);
        site.ok("plan --out reviewed.json");
        site.edit("netmend.toml", r#"enforce = ["associate"]"#, ENFORCE);
        site.ok("apply reviewed.json --yes");
        assert!(site.is_mended() && site.has_nat());
    }

    fn max_changes_stops_a_move_until_it_is_overridden(site) {
        site.edit("netmend.toml", "[limits]", "[limits]\nmax_changes = 0");
        site.ok("apply --yes").prints("--max-changes 1");
        assert!(!site.is_mended());
        site.ok("plan --max-changes 1 --out more.json").says("netmend apply more.json --max-changes 1");
        site.ok("apply more.json --max-changes 1 --yes");
        assert!(site.is_mended());
    }

    fn max_deletes_stops_a_deletion_until_it_is_overridden(site) {
        site.edit("netmend.toml", "[limits]", "[limits]\nmax_deletes = 0");
        assert_eq!(finding(&site.json("apply --yes"), &site.nat)["reason"], "over-limit");
        assert!(site.has_nat());
        site.ok("apply --yes --max-deletes 1");
        assert!(!site.has_nat());
    }

    fn apply_starts_a_grace_period_that_plan_does_not(site) {
        site.edit("netmend.toml", "grace = \"0s\"", "grace = \"1h\"");
        let ends = |line| finding(&site.json(line), &site.nat)["until"].as_str().unwrap().to_owned();
        let (planned, started) = (ends("plan"), ends("apply --yes"));
        assert!(planned <= started);
        assert_eq!(ends("plan"), started);
        assert!(site.has_nat());
    }

    fn after_a_hold_yes_only_warns_and_deletes_when_the_warning_has_run(site) {
        let wait = wait_out_under_a_hold(site);
        site.ok("plan").prints("a warning comes first");
        let warned = site.json("apply --yes");
        assert_eq!(finding(&warned, &site.nat)["reason"], "grace-period");
        assert_eq!(site.json("status")["due"][0]["resource"], *site.nat);
        assert!(site.has_nat());
        std::thread::sleep(wait);
        site.ok("apply --yes");
        assert!(!site.has_nat());
    }

    fn a_confirmation_stands_in_for_a_warning(site) {
        wait_out_under_a_hold(site);
        site.on_terminal("apply", || "yes").exits(0).prints("1 deleted");
        assert!(!site.has_nat());
    }

    fn a_saved_plan_stands_in_for_a_warning(site) {
        wait_out_under_a_hold(site);
        site.ok("plan --out reviewed.json").prints("1 to delete");
        site.ok("apply reviewed.json --yes");
        assert!(!site.has_nat());
    }

    fn a_denied_write_exits_with_1_and_the_rest_is_done(site) {
        site.deny_associating();
        let report = site.run("apply --yes -o json").exits(1).json();
        assert_eq!(finding(&report, &site.subnet)["reason"], "denied");
        assert!(!site.is_mended() && !site.has_nat());
    }

    fn an_event_mends_its_network_unless_it_is_a_dry_run_or_not_enforced(site) {
        site.write("event.json", site.event().to_string());
        site.ok("event event.json --dry-run").prints("missing-association");
        assert_eq!(site.files("ledger").len(), 0);
        site.edit("netmend.toml", ENFORCE, "enforce = []");
        site.ok("event event.json").prints("[report only]");
        site.assert_untouched();

        site.edit("netmend.toml", "enforce = []", ENFORCE);
        let input = File::open(site.path("event.json")).unwrap();
        Ran::from(site.command("event -").stdin(input).output().unwrap()).exits(0).prints("[done]");
        assert!(site.is_mended());
    }
}

#[test]
fn an_sqs_batch_is_one_reconcile_and_an_unrelated_event_costs_no_call() {
    let site = Site::aws();
    site.write("other.json", events::call("ec2", "CreateKeyPair", json!({})).to_string());
    site.ok("event other.json").says("CreateKeyPair");
    assert_eq!(site.moto().proxy.calls().len(), 0);

    site.edit("netmend.toml", ENFORCE, r#"enforce = ["associate"]"#);
    site.write("batch.json", events::sqs("events", vec![site.event(); 20]).to_string());
    site.ok("event batch.json").prints("1 changed");
    assert_eq!(site.take_writes(), ["AssociateRouteTable"]);
}

#[test]
fn an_event_from_a_cloud_that_the_policy_leaves_out_is_said_to_be_ignored() {
    let site = Site::azure();
    site.write("aws.json", events::disassociate("rtbassoc-0a1b2c3d").to_string());
    site.ok("event aws.json").says("outside the policy");
    assert_eq!(site.arm().take_calls().len(), 0);
}

#[test]
fn wait_decides_whether_settling_is_waited_out() {
    let site = Site::azure();
    site.ok("apply --yes");
    site.edit("netmend.toml", "settle = \"0s\"", "settle = \"1h\"");
    site.arm().take_events();
    site.arm().attach(&site.subnet, None);
    site.write("event.json", json!(site.arm().take_events()).to_string());
    site.ok("event event.json --wait 0s").prints("settling");
    assert!(!site.is_mended());
    site.edit("netmend.toml", "settle = \"1h\"", "settle = \"2s\"");
    site.ok("event event.json");
    assert!(site.is_mended());
}

#[test]
fn the_ledger_may_be_in_s3() {
    let site = Site::aws();
    let run = |line| -> Ran {
        site.command(line).env("NETMEND_LEDGER", site.moto().ledger()).output().unwrap().into()
    };
    run("apply --yes").exits(0);
    run("history").exits(0).prints(&site.subnet);
    assert_eq!(site.files("ledger").len(), 0);
}

#[test]
fn a_groups_new_table_is_shown_once_and_made_from_a_saved_plan() {
    let moto = Moto::start();
    let vpc = moto.vpc("10.0.0.0/16", &[]);
    let members = ["10.0.1.0/24", "10.0.2.0/24"]
        .map(|range| moto.subnet(&vpc, range, 'a', &[("netmend-route-table", "workers")]));
    let shell = with_policy(moto.env(), &aws_section());
    shell.edit("netmend.toml", ENFORCE, r#"enforce = ["group"]"#);
    let plan = shell.ok("plan --out plan.json").prints("2 to change");
    assert_eq!(plan.out.matches("create route table").count(), 1, "{}", plan.out);

    let applied = shell.on_terminal("apply plan.json", || "yes").exits(0).prints("2 changed");
    assert_eq!(applied.out.matches("+ create route table").count(), 2, "{}", applied.out);
    let tables = members.map(|subnet| moto.table_of(&subnet).unwrap());
    assert_eq!(tables[0], tables[1]);
    assert_eq!(moto.tags(&tables[0])["Name"], "workers");
}

#[test]
fn apply_says_how_much_it_has_left_undone() {
    let site = Site::azure();
    site.arm().fail("DELETE", "", usize::MAX, Reply::error(409, "Conflict", "Not now."));
    // Ten answers running make it stuck. Until then it is a wait like any other.
    for _ in 0..9 {
        site.ok("apply --yes --wait 0s").prints("busy");
    }
    site.run("apply --yes --wait 0s").exits(1).prints("stuck").says("1 change left");
}
