//! What the audit calls waste, what it must not, and what `explain` says stops a deletion.
//!
//! Every estate here is synthetic.

#![allow(clippy::unwrap_used, clippy::panic)]

mod aws;
mod azure;
mod explain;

use netmend_core::snapshot::Snapshot;
use netmend_core::views::audit::{Audit, Entry, Topic};
use netmend_embedded::Rig;
use netmend_simulation::finish;

/// A sketch, after some of a scenario's commands.
fn estate(sketch: &str, commands: &[&str]) -> Rig {
    let rig = Rig::sketch(sketch, "").unwrap_or_else(|error| panic!("{error}\n{sketch}"));
    commands.iter().for_each(|command| rig.world.perform("operator", command).unwrap());
    rig
}

fn snapshot(sketch: &str, commands: &[&str]) -> Snapshot {
    finish(estate(sketch, commands).snapshot())
}

fn audit(sketch: &str, commands: &[&str]) -> Audit {
    let snapshot = snapshot(sketch, commands);
    snapshot.audit(&snapshot.policy)
}

fn wasted(audit: &Audit) -> impl Iterator<Item = &Entry> {
    audit.about(Topic::LeftBehind).chain(audit.about(Topic::Idle))
}

/// Each wasted resource by name, with its price if it has one.
fn waste(audit: &Audit) -> Vec<String> {
    let each = wasted(audit).map(|Entry { finding, .. }| {
        let price = finding.monthly_usd.map(|usd| format!(" {usd:.2}")).unwrap_or_default();
        format!("{}{price}", finding.resource.name())
    });
    let mut all: Vec<_> = each.collect();
    all.sort();
    all
}

fn entry<'a>(audit: &'a Audit, name: &str) -> &'a Entry {
    let found = wasted(audit).find(|it| it.finding.resource.name() == name);
    found.unwrap_or_else(|| panic!("{name} is not among {:?}", waste(audit)))
}

/// Each cluster with its state and cost.
fn clusters(audit: &Audit) -> Vec<String> {
    let each = audit.clusters.iter();
    each.map(|it| format!("{} {} {:.2}", it.name, it.state, it.monthly_usd)).collect()
}
