//! `doctor --deployed`, with the real functions behind stand-ins for each stage, broken in turn.

mod aws;
mod azure;

use itertools::Itertools;
use serde_json::Value;

use crate::shell::Shell;
use crate::site::{aws_section, with_policy};

/// Long enough on a busy machine. A probe that arrives ends the wait.
const PATIENT: &str = "60s";
const BRIEF: &str = "4s";

/// Each check of the deployment itself, as `result check: message`.
#[track_caller]
fn checks(shell: &Shell, wait: &str, status: i32) -> Vec<String> {
    let report =
        shell.run(&format!("doctor --deployed --wait {wait} -o json")).exits(status).json();
    let line = |check: &Value| {
        let [result, name, message] =
            ["result", "check", "message"].map(|key| check[key].as_str().unwrap());
        format!("{result} {name}: {message}")
    };
    report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["subject"] != "Status")
        .map(line)
        .collect()
}

fn names(checks: &[String]) -> String {
    checks.iter().map(|check| check.split(':').next().unwrap()).join(", ")
}

/// That stage alone is blamed, and none is called well.
#[track_caller]
fn assert_stops_at(shell: &Shell, stage: &str, cause: &str) {
    let checks = checks(shell, BRIEF, 1);
    assert_eq!(names(&checks), format!("failed {stage}"), "{checks:#?}");
    assert!(checks[0].contains(cause), "{checks:#?}");
}

#[test]
fn a_policy_that_names_no_function_says_where_to_get_one() {
    let shell = with_policy([], &aws_section());
    shell.run("doctor --deployed").exits(2).says("`policy` output");
}
