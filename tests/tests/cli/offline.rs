//! What needs no credentials: snapshots, the demo, and documents for other programs.

use std::process::{Command, Stdio};

use netmend_tests::aws::REGION;
use netmend_tests::azure::SUBSCRIPTION;
use netmend_tests::process;
use serde_json::json;

use crate::shell::{Ran, Shell, finding};
use crate::site::{ENFORCE, Site, aws_section, azure_section, with_policy};

on_both_clouds! {
    fn a_snapshot_gives_the_live_answers_with_no_credentials(site) {
        site.ok("snapshot --out estate.json").prints("netmend plan --snapshot estate.json");
        site.assert_untouched();
        let elsewhere = Shell::new([]);
        elsewhere.write("estate.json", site.read("estate.json"));
        for (command, part) in [("plan".into(), "summary"), (format!("explain {}", site.nat), "owners")] {
            let (live, saved) = (site.json(&command), elsewhere.json(&format!("{command} --snapshot estate.json")));
            assert_eq!(saved[part], live[part]);
            assert_eq!(finding(&saved, &site.nat)["steps"], finding(&live, &site.nat)["steps"]);
        }
        let narrow = format!("plan --snapshot estate.json --check --network {}", site.network);
        elsewhere.run(&narrow).exits(3).prints("missing-association").says("snapshot's own policy");
        elsewhere.run("plan --snapshot estate.json --network nowhere").exits(2).says("nowhere");
        elsewhere.run("plan --snapshot estate.json --policy absent.toml").exits(2);
    }

    fn another_policy_can_be_tried_against_a_snapshot(site) {
        let elsewhere = Shell::new([]);
        elsewhere.write("estate.json", site.ok("snapshot").out);
        let hold = format!("[[tags]]\nresource = \"{}\"\nvalues.netmend-hold = \"true\"", site.nat);
        elsewhere.write("netmend.toml", site.read("netmend.toml") + &hold);
        assert_eq!(finding(&elsewhere.json("plan --snapshot estate.json"), &site.nat)["reason"], "held");
        let explain = format!("explain {} --snapshot estate.json", site.nat);
        elsewhere.ok(&explain).prints("netmend-hold = true").prints("from the policy");
    }

    fn a_snapshot_does_not_speak_for_a_place_that_it_lacks(site) {
        site.ok("snapshot --out estate.json");
        assert_eq!(site.ok("plan --snapshot estate.json").err, "");
        let (seen, unseen, other_cloud) = match site.cloud {
            "aws" => (REGION, "ap-south-1", azure_section()),
            _ => (SUBSCRIPTION, "99999999-0000-0000-0000-000000000000", aws_section()),
        };
        let policy = site.read("netmend.toml");
        site.write("netmend.toml", policy.replace(seen, &format!("{seen}\", \"{unseen}")));
        site.run("plan --snapshot estate.json").exits(1).prints(unseen).prints("missing-association");
        site.run("audit --snapshot estate.json").exits(1).prints(unseen);
        for question in [format!("explain {}", site.nat), format!("trace {} 192.0.2.1", site.subnet)] {
            site.run(&format!("{question} --snapshot estate.json")).exits(1).says(unseen);
        }
        site.write("netmend.toml", policy.clone() + &other_cloud);
        site.run("plan --snapshot estate.json").exits(1).prints("The snapshot does not have");
        assert_eq!(site.ok(&format!("plan --snapshot estate.json --cloud {}", site.cloud)).err, "");
        site.write("netmend.toml", policy.replace(seen, unseen));
        for command in ["plan --check", "audit"] {
            site.run(&format!("{command} --snapshot estate.json")).exits(1).prints(unseen);
        }
    }

    fn a_snapshot_remembers_what_it_could_not_read(site) {
        site.hide_nats();
        site.run("snapshot --out estate.json").exits(1).says("Could not read");
        site.run("plan --snapshot estate.json").exits(1).prints("incomplete-read");
    }

    fn permissions_follow_enforce(site) {
        let delete = if site.cloud == "aws" { "ec2:DeleteNatGateway" } else { "natGateways/delete" };
        assert!(site.ok("permissions").prints(delete).json().is_object());
        site.edit("netmend.toml", ENFORCE, "");
        site.ok(&format!("permissions --cloud {}", site.cloud)).omits(delete);
    }
}

#[test]
fn a_snapshot_that_read_nothing_does_not_replace_a_good_one() {
    let site = Site::azure();
    site.ok("snapshot --out estate.json");
    let good = site.read("estate.json");
    let signed_out =
        site.command("snapshot --out estate.json").env_remove("IDENTITY_ENDPOINT").output();
    Ran::from(signed_out.unwrap()).exits(1).says("az login").says("was not written");
    assert_eq!(site.read("estate.json"), good);
}

#[test]
fn permissions_cover_the_ledger_in_use_and_need_a_cloud_when_there_are_two() {
    let ledger = [("NETMEND_LEDGER", "s3://ours/ledger".into())];
    let shell = with_policy(ledger, &(aws_section() + &azure_section()));
    shell.run("permissions").exits(2).says("--cloud");
    shell.ok("permissions --cloud AWS").prints("ours/ledger");
    shell.ok("permissions --cloud aws --member").omits("ours/ledger");
}

#[test]
fn the_demo_tells_every_story_or_one() {
    let shell = Shell::new([]);
    let stories = shell.json("demo --list")["stories"].as_array().unwrap().clone();
    let mut all = shell.ok("demo").omits("Not as expected");
    let tour = ["Audit: 2 broken", "$ netmend fix", "Audit: nothing was found broken or wasted"];
    assert!(tour.map(|part| all.out.find(part).unwrap()).is_sorted(), "{}", all.out);
    for story in &stories {
        all = all.prints(story["title"].as_str().unwrap());
    }
    let first = shell.ok("demo 1").omits(stories[1]["title"].as_str().unwrap());
    let order = ["Network before", "Events", "Decision", "Network after"];
    assert!(order.map(|part| first.out.rfind(part).unwrap()).is_sorted(), "{}", first.out);
    let by_name = shell.json(&format!("demo {}", stories[1]["name"].as_str().unwrap()));
    assert_eq!(by_name["stories"][0]["title"], stories[1]["title"]);
    shell.run("demo 99").exits(2).says("--list");
    assert_eq!(shell.files("").len(), 0);
}

#[test]
fn the_schema_and_completions_are_usable() {
    let shell = Shell::new([]);
    assert_eq!(shell.ok("schema").json()["required"], json!(["version"]));
    shell.ok("completions zsh").prints("--max-deletes");
    shell.write("netmend.bash", shell.ok("completions bash").out);
    let script = "source netmend.bash; COMP_WORDS=(netmend ex); COMP_CWORD=1; \
                  _netmend netmend ex netmend; echo $COMPREPLY";
    Ran::from(shell.program("bash").args(["-c", script]).output().unwrap()).prints("explain");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let shell = Shell::new([]);
    for line in ["demo 1", "demo 1 -o json", "schema", "completions bash", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = shell.command(line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!(Ran::from(output).exits(0).err, "");
    }
}

#[test]
fn without_its_default_features_the_cli_needs_no_sdk() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["tree", "--frozen", "--package", "netmend", "--no-default-features"]);
    let tree = Ran::from(cargo.current_dir(process::root()).output().unwrap()).exits(0);
    tree.prints("netmend-engine").omits("aws-").omits("azure_");
}
