//! The packages, run as their hosts would run them. `scripts/test-package` says where they are.

use std::path::{Path, PathBuf};

use netmend_tests::aws::{Lambda, Moto, REGION, events};
use netmend_tests::azure::{Arm, Host, SUBSCRIPTION};
use netmend_tests::process;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::terraform::succeed;

fn path_in(variable: &str) -> PathBuf {
    std::env::var_os(variable).expect("run this through scripts/test-package").into()
}

fn unpack(name: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let (program, flag) = if name.ends_with(".zip") {
        (process::tool("zip").join("bin/unzip"), "-q")
    } else {
        ("tar".into(), "-xzf")
    };
    let archive = path_in("NETMEND_DIST").join(name);
    succeed(process::command(program).arg(flag).arg(archive).current_dir(&folder));
    folder
}

/// A subnet that asks for a cluster's table and lacks it, that table, and a policy that allows it.
fn broken_network(moto: &Moto) -> (String, String, String) {
    let cluster = moto.cluster("blue", &[]);
    let subnet = moto.subnet(&cluster.vpc, "10.0.100.0/24", 'a', &[("netmend-associate", "blue")]);
    let ledger = moto.ledger();
    let policy = format!(
        "version = 1\nledger = '{ledger}'\nenforce = ['associate']\naws.regions = ['{REGION}']"
    );
    (subnet, cluster.tables[0].clone(), policy)
}

#[test]
#[ignore = "needs `make test-package`"]
fn the_checksums_cover_every_package() {
    let mut check = process::command("sha256sum");
    let report =
        succeed(check.args(["--check", "SHA256SUMS"]).current_dir(path_in("NETMEND_DIST")));
    assert_eq!(report.matches(": OK").count(), 3, "{report}");
}

#[test]
#[ignore = "needs `make test-package`"]
fn the_lambda_zip_associates_a_subnet() {
    let (package, moto) = (unpack("netmend-lambda.zip"), Moto::start());
    let (subnet, table, policy) = broken_network(&moto);
    let env = moto.env().into_iter().chain([("NETMEND_POLICY_TOML", policy)]);
    let lambda = Lambda::start(&package.path().join("bootstrap"), env);

    lambda.invoke(&events::create_tags(&subnet, "netmend-associate", "blue")).unwrap();
    assert_eq!(moto.table_of(&subnet), Some(table), "{}", lambda.log());
}

#[tokio::test]
#[ignore = "needs `make test-package`"]
async fn the_functions_zip_associates_a_gateway_subnet() {
    let (package, arm, ledger) =
        (unpack("netmend-functions.zip"), Arm::start(), TempDir::new().unwrap());
    let spoke = arm.spoke(1);
    let policy = format!(
        "version = 1\nledger = 'file://{}'\nenforce = ['associate']\n\
         azure.subscriptions = ['{SUBSCRIPTION}']\nlimits.settle = '0s'",
        ledger.path().display()
    );
    let env = arm.env().into_iter().chain([("NETMEND_POLICY_TOML", policy)]);
    let host = Host::start_in(package.path(), env);

    host.handle(&arm.take_events()).await;
    assert_eq!(
        arm.table_of(&spoke.gateway_subnet).as_ref(),
        Some(&spoke.aks.table),
        "{}",
        host.output()
    );

    arm.attach(&spoke.gateway_subnet, None);
    host.sweep().await;
    assert_eq!(arm.table_of(&spoke.gateway_subnet), Some(spoke.aks.table), "{}", host.output());
    assert_eq!(host.http("{}").await.0, 202);
}

fn plays_the_demo_and_plans(cli: &Path) {
    let (elsewhere, moto) = (TempDir::new().unwrap(), Moto::start());
    let run = |args: &[&str]| {
        succeed(process::command(cli).args(args).envs(moto.env()).current_dir(&elsewhere))
    };
    assert!(run(&["demo"]).contains("missing-association"));
    assert!(moto.proxy.calls().is_empty(), "the demo needs no cloud");

    let (subnet, _, policy) = broken_network(&moto);
    std::fs::write(elsewhere.path().join("netmend.toml"), policy).unwrap();
    let report: Value = serde_json::from_str(&run(&["plan", "--output", "json"])).unwrap();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let finding = findings.find(|finding| finding["resource"] == subnet).unwrap();
    assert_eq!(
        json!([finding["outcome"], finding["reason"]]),
        json!(["change", "missing-association"])
    );
    assert!(moto.proxy.writes().is_empty());
}

#[test]
#[ignore = "needs `make test-package`"]
fn the_cli_works_from_its_archive() {
    plays_the_demo_and_plans(&unpack("netmend-x86_64-linux.tar.gz").path().join("netmend"));
}

#[test]
#[ignore = "needs `make test-package`"]
fn the_cli_works_from_cargo_install() {
    plays_the_demo_and_plans(&path_in("NETMEND_INSTALLED"));
}

#[test]
#[cfg(target_env = "gnu")]
fn the_glibc_check_passes_only_a_program_that_its_host_can_run() {
    let passes = |program: &Path, host: &str| {
        let mut check = process::command(process::root().join("scripts/check-glibc"));
        check.arg(program).arg(host).output().unwrap().status.success()
    };
    let program = std::env::current_exe().unwrap();
    // As text, 2.9 would sort after every version in use, and 2.100 before them.
    assert!(passes(&program, "2.100") && !passes(&program, "2.9"));
    assert!(!passes(&process::root().join("LICENSE"), "2.100"));
}
