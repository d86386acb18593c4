//! `history`, `undo`, `hold` and `resume`.

use netmend_tests::aws::{ACCOUNT, REGION};
use serde_json::json;

use crate::shell::{Ran, finding};
use crate::site::{Peer, Site, name};

on_both_clouds! {
    fn history_lists_the_writes_newest_first(site) {
        site.ok("history").prints("no change");
        site.ok("apply --yes");
        site.ok("history").prints("missing-association").prints("delete NAT gateway");
        site.ok(&format!("history {}", site.subnet_name)).prints(name(&site.table)).omits("delete");
        site.ok(&format!("undo {} --yes", site.subnet));
        let entries = site.json("history --limit 2")["entries"].as_array().unwrap().clone();
        assert_eq!(entries.len(), 2);
        assert!(entries[0]["reason"].is_null() && entries[0]["step"]["after"].is_null());
    }

    fn history_says_who_did_what_to_which_name_and_what_it_saves(site) {
        let as_user = |line: &str| Ran::from(site.command(line).env("USER", "pipeline").output().unwrap()).exits(0);
        as_user("hold --note 'the migration'");
        as_user("resume --hold-only");
        as_user("apply --yes");
        let text = site.ok("history --since 1h").prints(site.subnet_name).prints("by CLI user pipeline");
        let text = text.prints("[saves $32.85/month]").prints("everything (the migration)");
        let order = ["missing-association", "resume --hold-only", "the migration"];
        assert!(order.map(|part| text.out.find(part).unwrap()).is_sorted(), "{}", text.out);

        let all = site.json("history --since 1h");
        assert_eq!(all["saved_monthly_usd"], 32.85);
        assert_eq!([&all["holds"][0]["action"], &all["holds"][1]["action"]], ["resume-hold-only", "hold"]);
        // A look back starts at its moment, and includes it.
        let newest = all["entries"][0]["at"].as_str().unwrap();
        let last = site.json(&format!("history --since {newest}"));
        assert_eq!((&last["entries"], &last["holds"]), (&json!([all["entries"][0]]), &json!([])));
        site.ok("history --since 0s").prints("no change since");
        site.run("history --since 01/02/2026").exits(2).says("7d");
    }

    fn undo_asks_takes_the_change_back_and_holds_until_resumed(site) {
        let undo = format!("undo {}", site.subnet);
        site.run(&format!("{undo} --yes")).exits(2).says("no change");
        site.ok("apply --yes");
        site.run(&undo).exits(2).says("--yes");
        site.on_terminal(&undo, || "no").exits(0).prints("Nothing was changed");
        assert!(site.is_mended());

        site.on_terminal(&undo, || "yes").exits(0).prints("netmend resume");
        assert_eq!(site.table_of(&site.subnet), None);
        site.take_writes();
        assert_eq!(finding(&site.json("apply --yes"), &site.subnet)["reason"], "held");
        assert_eq!(site.run(&format!("{undo} --yes -o json")).exits(1).json()["result"], "refused");
        site.assert_untouched();
        site.ok(&format!("resume {}", site.subnet));
        site.ok("apply --yes");
        assert!(site.is_mended());
    }

    fn undo_leaves_what_somebody_has_changed_since(site) {
        site.ok("apply --yes");
        site.take_writes();
        let mut theirs = String::new();
        let undo = format!("undo {}", site.subnet);
        let meanwhile = site.on_terminal(&undo, || {
            theirs = site.move_subnet();
            "yes"
        });
        meanwhile.exits(1).prints("Nothing was undone").omits("It is held");
        site.run(&format!("{undo} --yes")).exits(1).prints("Not undone: somebody has changed");
        assert_eq!(site.table_of(&site.subnet), Some(theirs));
        site.assert_untouched();
    }

    fn undo_of_a_deletion_prints_the_definition_and_what_is_lost(site) {
        site.ok("apply --yes");
        site.take_writes();
        let undo = site.ok(&format!("undo {}", name(&site.nat)));
        undo.prints("Its definition").prints("netmend-cleanup").prints("cannot be undone");
        site.assert_untouched();
    }

    fn a_hold_stops_writes_until_it_is_lifted(site) {
        site.ok("hold --until 2h --note 'the migration'").prints("everything, until 2");
        site.ok(&format!("hold {}", site.nat));
        site.ok("apply --yes").prints("held").prints("the migration");
        site.assert_untouched();

        site.ok("resume --all").prints("Resumed.").prints(&site.nat);
        site.ok("apply --yes");
        assert!(site.is_mended() && site.has_nat());
        let resume = format!("resume {}", site.nat.to_uppercase());
        assert_eq!(site.json(&resume)["holds"], json!([]));
        site.ok(&resume).prints("no hold");
        site.ok("apply --yes");
        assert!(!site.has_nat());
    }

    fn a_hold_says_so_if_no_sweep_has_used_its_ledger(site) {
        site.ok("apply --yes");
        site.ok("hold").prints("Held everything").omits("No sweep");
        site.edit("netmend.toml", "/ledger\"", "/legder\"");
        // The first hold makes the folder, which must not pass for use.
        for command in ["hold", "hold", "hold -o json", "resume"] {
            site.ok(command).prints("No sweep has ever used").prints("/legder").omits("Held");
        }
    }

    fn nothing_is_written_by_a_clock_that_is_days_from_the_clouds(site) {
        let set_clouds_clock = |hours| {
            let ahead = jiff::SignedDuration::from_hours(hours);
            match &site.peer {
                Peer::Aws(moto, _) => moto.proxy.set_clock_ahead(ahead),
                Peer::Azure(arm, ..) => arm.set(|arm| arm.clock_ahead = ahead),
            }
        };
        site.write("event.json", site.event().to_string());
        for hours in [-8 * 24, 8 * 24] {
            set_clouds_clock(hours);
            for command in ["apply --yes", "event event.json", "doctor"] {
                site.run(command).exits(1).prints("this machine's clock");
            }
            site.ok("plan");
            site.assert_untouched();
            assert_eq!(site.files("ledger/pages").len(), 0);
        }
        set_clouds_clock(0);
        site.ok("apply --yes");
        set_clouds_clock(1);
        site.run(&format!("undo {} --yes", site.subnet)).exits(1).says("this machine's clock");
        assert!(site.is_mended());
    }

    fn two_holds_both_stand_and_are_lifted_together(site) {
        site.ok("hold --note incident").omits("more than one");
        site.ok("hold --until 2h --note incident").prints("already held for longer, until it is resumed");
        site.ok("hold --until 1h --note deploy").prints("stays held until it is resumed. To lift them all");
        site.run("status").prints("until it is resumed (incident)").prints("UTC (deploy)").prints("2 holds");
        site.ok("history").prints("incident").prints("deploy");
        site.ok("apply --yes").prints("incident");
        site.assert_untouched();
        assert_eq!(site.json("resume --hold-only")["holds"], json!([]));
    }

    fn a_hold_on_an_account_or_a_cluster_stops_its_writes_however_it_is_spelt(site) {
        let spellings = match site.network.split('/').nth(2) {
            Some(id) => [format!("/subscriptions/{id}/"), id.to_uppercase(), format!("azure/{id}"), "aks-1".into()],
            None => [format!("aws/{ACCOUNT}"), format!("AWS/{ACCOUNT}/{REGION}"), format!("arn:aws:eks:{REGION}:{ACCOUNT}:cluster/shop"), "Shop".into()],
        };
        for target in spellings {
            site.ok(&format!("hold {target}"));
            assert_eq!(finding(&site.json("plan"), &site.subnet)["reason"], "held", "{target}");
            assert_eq!(site.json(&format!("resume {target}"))["holds"], json!([]));
        }
        assert_eq!(finding(&site.json("plan"), &site.subnet)["reason"], "missing-association");
    }

    fn a_hold_that_would_stop_nothing_is_refused(site) {
        let machine = "/subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/b/providers/Microsoft.Compute/virtualMachines/c";
        for (target, why) in [
            ("/subscriptions/11111111-1111-1111-1111-111111111111", "does not name"),
            ("aws/111111111111/eu-wets-1", "does not name"),
            ("/subscriptions/Production/resourceGroups/prod", "does not name"),
            ("cluster/default/shop", "nothing that netmend reads"),
            ("aws/production", "does not name"),
            (machine, "never looks for a hold"),
            ("arn:aws:ec2:eu-west-3:111111111111:instance/i-0123456789abcdef0", "never looks for a hold"),
            ("i-0123456789abcdef0", "nothing that netmend reads"),
            ("'ci-*'", "nothing that netmend reads"),
        ] {
            site.run(&format!("hold {target}")).exits(2).says(why);
        }
        assert_eq!(site.files("ledger").len(), 0);
    }

    fn resume_resets_a_tripped_breaker(site) {
        site.contest();
        site.ok("resume").prints("Resumed");
        site.ok("apply --yes");
        assert!(site.is_mended());
    }

    fn the_command_that_hold_prints_lifts_the_hold_and_leaves_the_breaker(site) {
        site.contest();
        for target in ["", &site.subnet, &site.network] {
            let held = site.ok(&format!("hold {target}"));
            let lift = held.out.lines().find_map(|line| line.trim().strip_prefix("netmend ")).unwrap();
            assert!(lift.starts_with("resume --hold-only"), "{lift}");
            assert_eq!(site.json(lift)["holds"], json!([]));
            site.ok(lift).prints("had no hold");
            assert_eq!(finding(&site.json("apply --yes"), &site.subnet)["reason"], "contested");
        }
        assert!(!site.is_mended());
    }
}

#[test]
fn a_table_with_its_clusters_name_is_not_held_in_the_clusters_place() {
    let site = Site::aws();
    site.moto().tag(&site.table, &[("Name", "shop")]);
    site.run("hold shop").exits(2).says(&site.table).says("cluster/shop");
    assert_eq!(site.files("ledger").len(), 0);
}

#[test]
fn a_cluster_with_another_number_is_never_suggested() {
    let site = Site::aws();
    site.moto().cluster("ci-4104", &[("Name", "ci-4104")]);
    let refusal = site.run("hold ci-4102").exits(2).err;
    assert!(!refusal.contains("ci-4104"), "{refusal}");
    site.run("hold ingres").exits(2).says("Did you mean \"ingress\"");
}

#[test]
fn a_hold_by_id_needs_no_cloud_and_an_unclear_one_holds_nothing() {
    let site = Site::azure();
    site.run("hold --until 01/02/2031").exits(2).says("2031-01-15");
    site.run("hold ''").exits(2);
    site.run("resume gateway --all").exits(2);
    assert_eq!(site.files("ledger").len(), 0);
    site.arm().take_calls();
    site.ok(&format!("hold {}", site.network));
    assert_eq!(site.arm().take_calls().len(), 0);
    assert_eq!(finding(&site.json("plan"), &site.subnet)["reason"], "held");
}

#[test]
fn undo_takes_copied_routes_out_and_leaves_the_tables_own() {
    let site = Site::azure();
    let (arm, theirs) = (site.arm(), site.move_subnet());
    arm.route(&theirs, "internet", "0.0.0.0/0", "Internet");
    arm.tag(&theirs, "netmend-mirror", "aks-1");
    let own = arm.routes(&theirs);
    site.edit("netmend.toml", "\"cleanup\"", "\"mirror\"");
    site.ok("apply --yes");
    assert_eq!(arm.routes(&theirs).len(), 3);
    site.ok("undo theirs --yes").prints("-   10.244.0.0/25 via 10.1.0.4").prints("Undone");
    site.ok("apply --yes").prints("held");
    assert_eq!(arm.routes(&theirs), own);
}
