//! `status`, and `doctor`'s view of it.

use jiff::{SignedDuration, Timestamp};
use netmend_core::ledger::{Access, Sweeps};
use netmend_core::sealed::Sealed;
use netmend_tests::aws::{Lambda, Proxy, Reply};
use netmend_tests::process;
use serde_json::{Value, json};

use crate::shell::Shell;
use crate::site::{ENFORCE, Peer, Site, name};

fn wait_a_day(site: &Site) {
    site.edit("netmend.toml", r#"grace = "0s""#, r#"grace = "24h""#);
}

fn due(site: &Site) -> Vec<Value> {
    site.json("status")["due"].as_array().unwrap().clone()
}

#[track_caller]
fn troubled(shell: &Shell) -> Value {
    shell.run("status -o json").exits(3).json()
}

on_both_clouds! {
    fn it_does_not_call_an_empty_ledger_healthy_and_a_plan_is_no_sweep(site) {
        site.ok("plan");
        site.run("status").exits(3).says("check that this is the right ledger").omits("succeeded");
        assert_eq!(troubled(site)["sweeps"], json!([]));
        assert_eq!(site.files("ledger").len(), 0);
    }

    fn it_gives_sweeps_holds_and_savings_with_no_credentials(site) {
        site.ok("apply --yes");
        site.ok(&format!("hold {} --note 'the migration'", site.network));
        let elsewhere = Shell::new([]);
        elsewhere.write("netmend.toml", site.read("netmend.toml"));
        let status = elsewhere.json("status");
        let swept: Timestamp = status["sweeps"][0]["at"].as_str().unwrap().parse().unwrap();
        assert!(swept <= Timestamp::now());
        assert_eq!(status["holds"][0]["resource"], *site.network);
        assert_eq!((&status["breakers"], &status["due"]), (&json!([]), &json!([])));
        assert_eq!(status["saved_monthly_usd"], 32.85);
        elsewhere.ok("status").prints("the migration").prints("$32.85 a month").prints("no breaker is tripped");
    }

    fn it_says_what_is_due_and_when_until_that_is_held_or_used(site) {
        wait_a_day(site);
        let earliest = Timestamp::now() + SignedDuration::from_mins(24 * 60 - 1);
        site.ok("apply --yes");
        let [only] = &due(site)[..] else { panic!("{:?}", due(site)) };
        assert_eq!((&only["resource"], &only["monthly_usd"]), (&json!(site.nat), &json!(32.85)));
        assert!(only["until"].as_str().unwrap().parse::<Timestamp>().unwrap() > earliest);
        assert_eq!(site.json("status")["saved_monthly_usd"], 0.0);
        site.ok("status").prints(name(&site.nat)).prints(&format!("\n    netmend hold {}\n", site.nat));

        site.ok(&format!("hold {}", site.nat));
        assert_eq!(due(site).len(), 0);
        site.ok("apply --yes");
        site.ok(&format!("resume {}", site.nat));
        assert_eq!(due(site).len(), 1);
        site.use_nat();
        site.ok("apply --yes");
        assert_eq!(due(site).len(), 0);
    }

    fn what_a_hold_has_kept_past_its_wait_is_due_as_soon_as_the_hold_is_lifted(site) {
        site.ok("hold cluster/shop");
        site.ok("apply --yes");
        site.ok("status").prints("when its hold ends").omits("Due for deletion");
        site.ok("resume cluster/shop");
        site.ok("status").prints("at the next sweep").prints(name(&site.nat));
        assert!(site.has_nat());
    }

    fn what_a_tag_holds_is_not_due(site) {
        wait_a_day(site);
        site.ok("apply --yes");
        match &site.peer {
            Peer::Aws(moto, _) => moto.tag(&site.nat, &[("netmend-hold", "true")]),
            Peer::Azure(arm, ..) => arm.tag(&site.nat, "netmend-hold", "true"),
        }
        site.ok("apply --yes");
        assert_eq!(due(site).len(), 0);
        for held in ["", &site.nat] {
            site.ok(&format!("hold {held}"));
            site.ok("apply --yes");
            site.ok(&format!("resume {held}"));
            assert_eq!(due(site).len(), 0, "{held}");
        }
    }

    fn what_is_only_reported_is_not_due(site) {
        wait_a_day(site);
        site.edit("netmend.toml", ENFORCE, r#"enforce = ["associate"]"#);
        site.ok("apply --yes").prints("only reported would save").omits("will save");
        assert_eq!(due(site).len(), 0);
    }

    fn a_printed_command_names_the_policy_that_was_used(site) {
        wait_a_day(site);
        std::fs::rename(site.path("netmend.toml"), site.path("prod.toml")).unwrap();
        site.ok("apply --yes --policy prod.toml");
        let hold = format!("hold {} --policy prod.toml", site.nat);
        site.ok("status --policy prod.toml").prints(&format!("netmend {hold}\n"));
        site.ok(&hold).prints(&format!("--hold-only {} --policy prod.toml\n", site.nat));
        for format in ["text", "markdown", "html"] {
            let plan = site.ok(&format!("plan --policy prod.toml -o {format}"));
            plan.prints(&format!("--hold-only {} --policy prod.toml", site.nat));
        }
    }

    fn a_tripped_breaker_comes_first_and_exits_with_3_until_it_is_resumed(site) {
        site.contest();
        let status = site.run("status -o json").exits(3).json();
        assert_eq!([&status["breakers"][0]["resource"], &status["breakers"][0]["reason"]], [&*site.subnet, "contested"]);
        let text = site.run("status").exits(3).prints(site.subnet_name).prints("1 tripped breaker").omits("`");
        assert!(text.out.starts_with("Tripped breakers"), "{}", text.out);
        let doctor = site.ok("doctor").out;
        assert!(doctor.lines().take(3).any(|line| line.contains("warning") && line.contains("contested")), "{doctor}");

        site.ok("resume");
        site.ok("status");
        site.ok("doctor").omits("contested");
    }

    fn a_limit_is_a_breaker_too(site) {
        site.edit("netmend.toml", "[limits]", "[limits]\nmax_deletes = 0");
        site.ok("apply --yes");
        site.run("status").exits(3).prints("over-limit");
        site.ok("apply --yes --max-deletes 1");
        site.ok("status");
    }

    fn a_sweep_that_fails_does_not_reset_a_limit(site) {
        site.edit("netmend.toml", "[limits]", "[limits]\nmax_deletes = 0");
        site.ok("apply --yes");
        site.hide_nats();
        site.run("apply --yes").exits(1);
        site.run("status").exits(3).prints("over-limit");
    }

    fn a_failed_sweep_is_not_taken_for_a_successful_one(site) {
        wait_a_day(site);
        site.ok("apply --yes");
        let before = site.json("status");
        site.hide_nats();
        site.run("apply --yes").exits(1);
        let after = troubled(site);
        let [was, is] = [&before, &after].map(|it| it["sweeps"].as_array().unwrap().last().unwrap());
        assert!(is["at"] == was["at"] && is["failed"].is_string(), "{after:#}");
        assert_eq!(after["problems"][0]["reason"], "incomplete-read");
        site.run("status").exits(3).prints("The last sweep failed").omits("sweeps succeeded");
        site.run("doctor").prints("The last sweep failed");
    }

    fn a_run_over_one_network_is_no_sweep(site) {
        site.ok(&format!("apply --yes --network {}", site.network));
        assert_eq!(troubled(site)["sweeps"], json!([]));
    }

    fn a_deleted_cover_hides_no_breaker(site) {
        site.contest();
        site.files("ledger/books").iter().for_each(|cover| std::fs::write(cover, "{").unwrap());
        site.run("status").exits(1).prints("cut short");
        site.files("ledger/books").iter().for_each(|cover| std::fs::remove_file(cover).unwrap());
        assert_eq!(troubled(site)["breakers"][0]["reason"], "contested");
        site.ok("resume");
        site.ok("status");
    }

    fn only_a_functions_sweep_can_be_overdue(site) {
        site.ok("apply --yes");
        for (by, exit) in [("CLI user alice", 0), ("Lambda function netmend", 3)] {
            for file in site.files("ledger/sweeps") {
                let mut sweeps = Sweeps::parse(&std::fs::read(&file).unwrap()).unwrap();
                sweeps.succeeded = Some(Timestamp::now() - SignedDuration::from_hours(2));
                sweeps.by = Some(by.into());
                std::fs::write(file, sweeps.to_bytes()).unwrap();
            }
            site.run("status").exits(exit).prints("2h ago");
        }
        site.ok("apply --yes");
        site.run("status").exits(3).prints("The function is overdue");
    }
}

#[test]
fn a_damaged_part_of_the_ledger_fails_it_and_hides_no_other() {
    let site = Site::azure();
    site.contest();
    site.files("ledger/sweeps").iter().for_each(|file| std::fs::write(file, "{").unwrap());
    site.run("status").exits(1).prints("cut short").prints("contested").omits("nothing is due");
    site.ok("apply --yes");
    site.run("status").exits(3).omits("cut short");
}

#[test]
fn a_limit_is_over_once_a_person_has_made_the_deletion() {
    let site = Site::aws();
    site.edit("netmend.toml", "[limits]", "[limits]\nmax_deletes = 0");
    site.ok("apply --yes");
    site.ok(&format!("apply --yes --max-deletes 1 --network {}", site.network));
    site.ok("status").omits("over-limit");
}

#[test]
fn a_sweep_that_cannot_even_sign_in_is_a_failed_one() {
    let site = Site::aws();
    site.ok("apply --yes");
    site.moto().proxy.fail("GetCallerIdentity", 403, "InvalidClientTokenId");
    site.run("apply --yes").exits(1);
    site.run("status").exits(3).prints("InvalidClientTokenId").prints("The last sweep failed");
}

#[test]
fn a_gateway_that_comes_back_saves_nothing_and_then_its_price_only_once() {
    let site = Site::aws();
    let Peer::Aws(moto, cluster) = &site.peer else { panic!() };
    moto.tag(&site.nat, &[("Name", "egress")]);
    site.ok("apply --yes");
    let tags =
        [("Name", "egress"), ("kubernetes.io/cluster/shop", "owned"), ("netmend-cleanup", "nat")];
    let again = moto.nat(&cluster.public_subnet, &moto.address(&[]), &tags);
    site.ok("apply --yes").prints("recreated-by-owner").prints(&format!("netmend hold {again}"));
    assert_eq!(site.run("status -o json").exits(3).json()["saved_monthly_usd"], 0.0);

    site.ok("resume").prints("until it is resumed by name").prints(&again);
    site.ok("apply --yes").prints("recreated-by-owner");
    assert!(moto.exists(&again));

    site.ok(&format!("hold {again}"));
    site.ok("status");
    site.ok(&format!("resume {again}"));
    site.ok("apply --yes");
    assert!(!moto.exists(&again));
    for command in ["status", "history"] {
        assert_eq!(site.json(command)["saved_monthly_usd"], 32.85, "{command}");
    }
}

#[test]
fn resuming_everything_keeps_a_tombstone_that_nothing_has_met_yet() {
    let site = Site::aws();
    let Peer::Aws(moto, cluster) = &site.peer else { panic!() };
    site.ok("apply --yes");
    site.ok("resume");
    let tags = [("kubernetes.io/cluster/shop", "owned"), ("netmend-cleanup", "nat")];
    let again = moto.nat(&cluster.public_subnet, &moto.address(&[]), &tags);
    site.ok("apply --yes").prints("recreated-by-owner");
    assert!(moto.exists(&again));
}

#[test]
fn a_sweep_whose_every_read_is_denied_needs_a_person() {
    let site = Site::aws();
    site.moto().proxy.on(|call| {
        (call.service == "ec2").then(|| call.error(403, "UnauthorizedOperation", "injected"))
    });
    site.run("apply --yes").exits(1);
    site.run("status").exits(3).prints("UnauthorizedOperation").prints("No sweep has succeeded");
    site.moto().proxy.heal();
    site.ok("apply --yes");
    site.ok("status");
}

#[test]
fn an_account_whose_role_leaves_the_policy_drops_out() {
    let (site, other) = (Site::aws(), "222222222222");
    let (role, alone) = (format!("arn:aws:iam::{other}:role/netmend"), site.read("netmend.toml"));
    let both = alone.replace("[aws]", &format!("[aws]\nroles = ['{role}']"));
    site.moto().proxy.fail("AssumeRole", 403, "AccessDenied");
    site.write("netmend.toml", &both);
    site.run("apply --yes").exits(1);
    site.run("status").exits(3).prints(other);
    site.write("netmend.toml", &alone);
    site.ok("status").omits(other);

    // An older netmend did not say how it had reached an account, so that takes a sweep.
    for file in site.files("ledger/sweeps") {
        let sweeps = Sweeps::parse(&std::fs::read(&file).unwrap()).unwrap();
        std::fs::write(file, Sweeps { access: Access::Unstated, ..sweeps }.to_bytes()).unwrap();
    }
    site.run("status").exits(3).prints(other);
    site.ok("apply --yes");
    site.ok("status").omits(other);
    site.write("netmend.toml", &both);
    site.run("status").exits(3).prints(other);
}

#[test]
fn a_notice_that_the_webhook_refuses_needs_a_person() {
    let (site, hook) = (Site::aws(), Proxy::start(|_| Reply::ok("")));
    hook.on(|_| Some(Reply { status: 404, ..Reply::ok("no_service") }));
    let settings = [
        ("NETMEND_POLICY_TOML", site.read("netmend.toml")),
        ("NETMEND_WEBHOOK_URL", hook.url().into()),
    ];
    let function = Lambda::start(
        &process::binary("netmend-lambda"),
        site.moto().env().into_iter().chain(settings),
    );
    let sweep = || function.invoke(&netmend_tests::aws::events::schedule()).unwrap();
    sweep();
    assert_eq!(troubled(&site)["undelivered"][0]["to"], "webhook");
    site.run("status").exits(3).prints("Notices not delivered").prints(&site.subnet);
    hook.heal();
    sweep();
    site.ok("status").prints("by Lambda function");
}
