//! Files that are damaged, foreign, or only saved another way.

use std::fs::File;

use serde_json::json;

use crate::shell::{Ran, Shell};
use crate::site::Site;

/// Each damaged form of a sealed file, with the word that its refusal must have.
fn damaged(text: &str, word: &str) -> [(String, &'static str); 4] {
    assert!(text.contains(word), "{text}");
    [
        (text[..text.len() / 2].into(), "cut short"),
        (text.replacen(word, "tampered", 1), "edited"),
        (text.replacen(r#""version":"#, r#""version":9"#, 1), "newer netmend"),
        (r#"{"resources": []}"#.into(), "not a netmend"),
    ]
}

/// With CRLF: as it is, after a UTF-8 byte-order mark, and as PowerShell's UTF-16.
fn from_windows(text: &str) -> [Vec<u8>; 3] {
    let text = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{text}");
    [text.into(), marked.clone().into(), marked.encode_utf16().flat_map(u16::to_le_bytes).collect()]
}

#[test]
fn a_damaged_plan_or_snapshot_is_refused_by_name_and_kept() {
    let site = Site::azure();
    site.ok("plan --out plan.json");
    site.ok("snapshot --out snapshot.json");
    site.arm().take_calls();
    let commands = [
        ("plan.json", vec!["apply --yes", "plan --out"]),
        ("snapshot.json", vec!["plan --snapshot", "explain nodes --snapshot", "snapshot --out"]),
    ];
    for (good, commands) in commands {
        for (text, cause) in damaged(&site.read(good), "spoke-1") {
            site.write("bad.json", &text);
            for command in &commands {
                site.run(&format!("{command} bad.json")).exits(2).says("bad.json").says(cause);
            }
            assert_eq!(site.read("bad.json"), text);
        }
    }
    site.run("apply --yes snapshot.json").exits(2).says("not a netmend plan");
    site.run("apply --yes absent.json").exits(2).says("absent.json");
    assert_eq!((site.arm().take_calls().len(), site.files("ledger").len()), (0, 0));
}

#[test]
fn out_replaces_only_a_file_of_its_own_kind_and_leaves_nothing_behind() {
    let site = Site::azure();
    let policy = site.read("netmend.toml");
    site.write("plan.json", "");
    site.ok("plan --out plan.json");
    let first = site.read("plan.json");
    std::os::unix::fs::symlink("netmend.toml", site.path("link")).unwrap();
    for target in ["netmend.toml", "link", ".", "plan.json"] {
        site.run(&format!("snapshot --out {target}")).exits(2).says("not overwritten");
    }
    site.run("plan --out absent/plan.json").exits(2).says("absent/plan.json");
    site.run("plan --out new.json --policy absent.toml").exits(2);
    assert_eq!((site.read("netmend.toml"), site.read("plan.json")), (policy, first.clone()));
    site.ok("plan --out plan.json");
    assert_ne!(site.read("plan.json"), first);
    assert_eq!(site.files("").len(), 3);
}

#[test]
fn a_damaged_ledger_file_is_refused_by_name_and_nothing_is_written() {
    let site = Site::azure();
    site.ok("apply --yes");
    site.ok("hold spare --note spoke-1");
    site.detach_subnet();
    site.take_writes();
    let undo = format!("undo {} --yes", site.subnet);
    let mut tried = 0;
    for path in site.files("ledger") {
        let good = std::fs::read_to_string(&path).unwrap();
        let file = path.file_name().unwrap().to_str().unwrap();
        let commands = match good.contains("history entry") {
            // No decision rests on the records of holds and sweeps.
            _ if !good.contains("spoke-1") || good.contains("\"record of ") => continue,
            true => ["history", &undo],
            false => ["apply --yes", "resume"],
        };
        for (text, cause) in damaged(&good, "spoke-1") {
            std::fs::write(&path, &text).unwrap();
            for command in commands {
                let Ran { out, err, .. } = site.run(command).exits(1);
                let all = out + &err;
                assert!(all.contains(file) && all.contains(cause), "{command}: {all}");
            }
            assert_eq!(std::fs::read_to_string(&path).unwrap(), text);
        }
        std::fs::write(&path, good).unwrap();
        tried += 1;
    }
    assert!(tried >= 3, "the book, the holds and an entry");
    site.assert_untouched();
}

#[test]
fn files_from_windows_or_wrapped_in_an_array_read_as_clean_ones() {
    let site = Site::azure();
    let pretty = |text: &str| format!("{:#}\n", text.parse::<serde_json::Value>().unwrap());
    let files = [
        (site.read("netmend.toml"), "plan --policy file"),
        (pretty(&site.event().to_string()), "event --dry-run file"),
        (pretty(&site.ok("snapshot").out), "plan --snapshot file"),
    ];
    for (text, command) in files {
        site.write("file", &text);
        let clean = site.json(command)["summary"].clone();
        assert_eq!(clean["to_change"], 1);
        let wrapped = text.starts_with('{').then(|| format!("[{text}]").into_bytes());
        for variant in from_windows(&text).into_iter().chain(wrapped) {
            site.write("file", variant);
            assert_eq!(site.json(command)["summary"], clean, "{command}");
        }
    }
}

#[test]
fn one_bad_event_stops_its_whole_file_before_any_call() {
    let site = Site::azure();
    let files = [
        (json!([site.event(), { "eventType": 7 }]).to_string(), "event 2 of 2"),
        (site.event().to_string()[..80].into(), "not JSON"),
        ("[]".into(), "no event"),
        ("{}".into(), "malformed"),
        (" ".repeat(7 << 20), "larger than the limit"),
    ];
    for (text, cause) in files {
        site.write("event.json", text);
        site.run("event event.json").exits(2).says("event.json").says(cause);
    }
    let endless = site.command("event -").stdin(File::open("/dev/zero").unwrap()).output();
    Ran::from(endless.unwrap()).exits(2).says("larger than the limit");
    assert_eq!(site.arm().take_calls().len(), 0);
}

#[test]
fn a_slip_in_the_policy_or_a_filter_is_not_a_clean_plan() {
    let site = Site::aws();
    site.run("plan --region eu-west-2").exits(2).says("Did you mean \"eu-west-3\"");
    site.run("plan --account 999999999999").exits(2).says("999999999999");
    site.run("plan --cloud azure").exits(2).says("every cloud");
    site.run("plan --network nowhere").exits(1).prints("No network");
    site.run("history -o html").exits(2).says("text or json");
    site.ok("plan --out plan.json");
    site.run("apply plan.json --yes --region eu-west-3").exits(2);
    site.edit("netmend.toml", "eu-west-3", "us-east-1");
    site.run("apply plan.json --yes").exits(2).says("eu-west-3");
    site.edit("netmend.toml", "enforce", "enfroce");
    let refusal = site.run("apply --yes -o json").exits(2).says("line 3, column 1").json();
    assert!(refusal["error"].as_str().unwrap().contains("Did you mean \"enforce\""));
    site.assert_untouched();
}

#[test]
fn a_huge_file_is_refused_within_a_small_memory_cap() {
    let shell = Shell::new([]);
    shell.write("netmend.toml", "version = 1\nazure.subscriptions = ['a']");
    std::fs::File::create(shell.path("huge")).unwrap().set_len(4 << 30).unwrap();
    for command in [
        "plan --policy huge",
        "plan --policy /dev/zero",
        "plan --snapshot huge",
        "apply huge --yes",
        "event huge",
        "event - </dev/zero",
    ] {
        let script = format!(r#"ulimit -d 65536; exec "$0" {command}"#);
        let mut sh = shell.program("sh");
        sh.args(["-c", &script]).arg(netmend_tests::process::binary("netmend"));
        Ran::from(sh.output().unwrap()).exits(2).says("larger than the limit");
    }
}
