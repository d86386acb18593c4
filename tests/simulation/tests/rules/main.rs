//! The policy's rules, on the embedded cloud. All the estates are synthetic.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod adopt;
mod discovery;
mod matching;
mod properties;
mod protection;

use std::collections::BTreeSet;

use netmend_core::report::{Finding, Report};
use netmend_embedded::{Call, Rig};
use netmend_engine::Options;
use netmend_simulation::finish;

const AT_ONCE: &str = "limits = { settle = '0s', grace = '0s', address_grace = '0s', teardown_grace = '0s', max_deletes = 100 }";

/// Every gateway is unused, and every Azure gateway subnet lacks its cluster's table.
const ESTATE: &str = r#"
    [aws]
    vpc.ci = { range = "10.0.0.0/16", tags = { Name = "CI-net", env = "ci" } }
    vpc.prod = { range = "10.1.0.0/16", tags.env = "prod" }
    subnet.ci = { vpc = "vpc-ci", range = "10.0.0.0/24", owner = "kubernetes ci-1" }
    subnet.prod = { vpc = "vpc-prod", range = "10.1.0.0/24", owner = "kubernetes shop" }
    nat.ci = { vpc = "vpc-ci", subnet = "subnet-ci", owner = "kubernetes ci-1" }
    nat.prod = { vpc = "vpc-prod", subnet = "subnet-prod", owner = "kubernetes shop", tags.team = "web" }
    zone.ZCI = { name = "ci.example.com", vpc = "vpc-ci", owner = "kubernetes ci-1" }
    zone.ZBOTH = { name = "both.example.com", vpc = "vpc-ci vpc-prod", owner = "kubernetes old" }

    [azure]
    group.rg-ci = { tags.env = "ci" }
    group.rg-prod = {}
    nat.ci-gw = { group = "rg-ci", owner = "capz ci-2" }
    nat.prod-gw = { group = "rg-prod", owner = "capz shop", tags.env = "prod" }
    vnet.dev = { group = "rg-ci", range = "10.2.0.0/16", tags.stage = "dev" }
    subnet.nodes = { vnet = "dev", range = "10.2.0.0/24" }
    subnet.gateway = { vnet = "dev", range = "10.2.1.0/24", app_gateway = true }
    aks.blog = { subnet = "nodes", pods = "10.244.0.0/16", nodes = 2 }
"#;

/// `rules` are the insides of inline tables.
fn policy(rules: &[impl AsRef<str>]) -> String {
    let each =
        rules.iter().enumerate().map(|(n, it)| format!("{{ name = 'r{n}', {} }}", it.as_ref()));
    format!("{AT_ONCE}\nrules = [{}]", each.collect::<Vec<_>>().join(", "))
}

/// Carries out commands and lines of a sketch, with `; ` between them.
fn play(rig: &Rig, moves: &str) {
    for one in moves.split("; ").filter(|it| !it.is_empty()) {
        match toml::from_str(one) {
            Ok(sketch) => rig.world.add("other", &sketch).unwrap(),
            Err(_) => rig.world.perform("other", one).unwrap(),
        }
    }
}

/// The names of what has been written since the last time.
fn written(rig: &Rig) -> BTreeSet<String> {
    let subject = |call| match call {
        Call::Write { step, .. } => Some(step.target().name().to_owned()),
        Call::Read { .. } => None,
    };
    let calls = rig.world.calls();
    rig.world.take_calls();
    calls.into_iter().filter_map(subject).collect()
}

fn sweep(rig: &Rig) -> (Report, BTreeSet<String>) {
    (finish(rig.backfill(&Options::apply())), written(rig))
}

fn names(list: &str) -> BTreeSet<String> {
    list.split_whitespace().map(str::to_owned).collect()
}

#[track_caller]
fn about<'r>(report: &'r Report, name: &str) -> &'r Finding {
    let found = report.findings.iter().find(|it| it.resource.name() == name);
    found.unwrap_or_else(|| panic!("nothing about {name} in {report:#?}"))
}
