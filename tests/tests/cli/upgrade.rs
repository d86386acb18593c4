//! Files that the first release (commit e7a72fe) wrote about [`Site::azure`]. They are frozen.

use std::path::{Path, PathBuf};

use netmend_tests::process;
use serde_json::Value;

use crate::shell::finding;
use crate::site::Site;

fn with_old_files() -> Site {
    let site = Site::azure();
    // A plan approves the deletion of one resource, and not of any that has its name.
    site.arm().set_uid(&site.nat, "00000000-0000-4000-8000-000000000042");
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/synthetic-v1/.");
    assert!(
        process::command("cp").arg("-r").args([files, site.path("")]).status().unwrap().success()
    );
    site
}

fn ledger(site: &Site) -> Vec<(PathBuf, Vec<u8>)> {
    site.files("ledger")
        .into_iter()
        .map(|path| (path.clone(), std::fs::read(path).unwrap()))
        .collect()
}

#[test]
fn its_snapshot_gives_the_plan_that_it_saved() {
    let site = with_old_files();
    let saved: Value = site.read("plan.json").parse().unwrap();
    let decisions = |report: &Value| -> Vec<_> {
        let findings = report["findings"].as_array().unwrap().iter();
        findings.map(|it| ["resource", "reason", "steps"].map(|key| it[key].clone())).collect()
    };
    assert_eq!(
        decisions(&site.json("plan --snapshot snapshot.json")),
        decisions(&saved["content"])
    );
}

#[test]
fn what_its_snapshot_lacks_is_unknown_to_an_audit_and_no_alarm() {
    let site = with_old_files();
    let audit = site.json("audit --snapshot snapshot.json --fail-on broken");
    assert_eq!(audit["summary"]["broken"], 0);
    let mut unknown = audit["unknown"].as_array().unwrap().iter();
    assert!(unknown.any(|it| it["resource"] == *site.subnet), "{audit:#}");
    site.run("trace gateway aks-1 --snapshot snapshot.json").exits(3);
}

#[test]
fn its_saved_plan_is_applied() {
    let site = with_old_files();
    std::fs::remove_dir_all(site.path("ledger")).unwrap();
    let ran = site.ok("apply plan.json --yes");
    assert!(site.is_mended() && !site.has_nat(), "{}", ran.out);
}

#[test]
fn its_ledger_is_read_as_it_is_and_migrated_by_the_first_write() {
    let site = with_old_files();
    let before = ledger(&site);
    assert_eq!(site.json("history")["entries"].as_array().unwrap().len(), 2);
    assert_eq!(finding(&site.json("plan"), &site.subnet)["reason"], "held");
    let status = site.run("status -o json").exits(3).json();
    assert_eq!(status["holds"][0]["resource"], *site.subnet, "{status:#}");
    assert_eq!(ledger(&site), before);

    site.ok("resume gateway");
    site.ok("apply --yes --network spoke-1");
    assert!(site.is_mended() && site.path("ledger/pages").exists());
    assert_eq!(site.json("history")["entries"].as_array().unwrap().len(), 3);
}
