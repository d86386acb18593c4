//! The measures of `docs/performance.md`, on release binaries and synthetic estates.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod backfill;
mod cold_start;
mod custodian;
mod events;
mod large_account;
mod snapshot;
mod stand_in;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use netmend_tests::process;

/// One line of the result.
struct Row {
    measure: String,
    result: String,
    met: bool,
}

fn row(measure: impl Into<String>, result: String, met: bool) -> Row {
    Row { measure: measure.into(), result, met }
}

type Measure = fn() -> Vec<Row>;

fn main() -> ExitCode {
    let measures: [(&str, Measure); 9] = [
        ("custodian", custodian::measure),
        ("aws-events", events::aws),
        ("azure-events", events::azure),
        ("slow-operations", backfill::slow_operations),
        ("ledger-writes", backfill::ledger_writes),
        ("aws-account", large_account::aws),
        ("azure-account", large_account::azure),
        ("snapshot", snapshot::measure),
        ("cold-start", cold_start::measure),
    ];
    let chosen: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let mut all_met = true;
    for (_, measure) in
        measures.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|c| c == name))
    {
        for Row { measure, result, met } in measure() {
            println!("{:6} {measure}: {result}", if met { "met" } else { "MISSED" });
            all_met &= met;
        }
    }
    if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn release(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("NETMEND_RELEASE").expect("run `make bench`")).join(name)
}

/// The Azure function's files, as its zip has them.
fn azure_package() -> tempfile::TempDir {
    let package = tempfile::tempdir().unwrap();
    let files = [process::root().join("functions/azure/host/."), release("netmend-azure")];
    assert!(
        process::command("cp")
            .arg("-r")
            .args(files)
            .arg(package.path())
            .status()
            .unwrap()
            .success()
    );
    package
}

/// The peak resident memory of the one process that is running this binary.
fn peak_mib(binary: &Path) -> f64 {
    let mut processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let process =
        processes.find(|path| path.join("exe").read_link().is_ok_and(|exe| exe == binary));
    let status = std::fs::read_to_string(process.unwrap().join("status")).unwrap();
    let kib = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap();
    kib.parse::<f64>().unwrap() / 1024.0
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[derive(Clone, Copy)]
struct Cost {
    wall: f64,
    cpu: f64,
    mib: f64,
}

impl Cost {
    fn median(costs: impl Iterator<Item = Self>) -> Self {
        let costs: Vec<_> = costs.collect();
        let of = |part: fn(&Self) -> f64| median(costs.iter().map(part));
        Self { wall: of(|c| c.wall), cpu: of(|c| c.cpu), mib: of(|c| c.mib) }
    }
}

/// The cost of one run of a program, and what it printed.
///
/// Bash's `time` gives CPU time to the millisecond, and GNU time the peak memory. GNU time stands
/// outside, or its own start would be counted as the program's.
fn cost(program: &Path, set_up: impl FnOnce(&mut Command)) -> (Cost, String) {
    let scratch = tempfile::tempdir().unwrap();
    let script = r#"TIMEFORMAT='%3U %3S'; time "$@" >"$0/out" 2>"$0/log""#;
    let read = |name| std::fs::read_to_string(scratch.path().join(name)).unwrap();
    let mut command = process::command("/usr/bin/time");
    command.args(["-f", "%M", "-o"]).arg(scratch.path().join("kib"));
    command.args(["bash", "-c", script]).arg(scratch.path()).arg(program).stderr(Stdio::piped());
    set_up(&mut command);
    let start = Instant::now();
    let output = command.output().unwrap();
    let wall = start.elapsed().as_secs_f64();
    assert!(output.status.success(), "{}: {}{}", program.display(), read("out"), read("log"));
    let sum =
        |text: &str| text.split_whitespace().map(|word| word.parse::<f64>().unwrap()).sum::<f64>();
    let cost = Cost {
        wall,
        cpu: sum(str::from_utf8(&output.stderr).unwrap()),
        mib: sum(&read("kib")) / 1024.0,
    };
    (cost, read("out"))
}
