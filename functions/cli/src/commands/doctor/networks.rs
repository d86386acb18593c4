//! `doctor`'s checks of the networks, which are a view of the audit.

use itertools::Itertools;
use netmend_core::id::{Provider, ResourceId};
use netmend_core::report::Reason;
use netmend_core::snapshot::Snapshot;
use netmend_core::text::count;
use netmend_core::views::audit::Topic;

use super::{Checks, Grade};
use crate::commands::snapshot::{gaps, optional_gaps};
use crate::render::names::Names;

pub fn examine(checks: &mut Checks, snapshot: &Snapshot) {
    let (audit, gaps) = (snapshot.audit(&snapshot.policy), gaps(snapshot));
    gaps.iter().for_each(|gap| checks.add("reads", Grade::Failed, gap));
    if gaps.is_empty() {
        let clusters = count(audit.clusters.len(), "cluster");
        checks.add(
            "reads",
            Grade::Ok,
            format!("Every listing could be read, and shows {clusters}."),
        );
    }
    optional_gaps(snapshot).iter().for_each(|gap| checks.add("reads", Grade::Unchecked, gap));

    let names = Names::of(&snapshot.inventory);
    let about = |id: &ResourceId, message: &str| format!("{}: {message}", names.in_network(id));
    let found = |topic, keep: fn(Reason) -> bool| {
        let findings = audit.about(topic).map(|entry| &entry.finding).filter(|it| keep(it.reason));
        findings
            .filter_map(|it| Some((about(it.resource.id()?, &it.message), &it.commands)))
            .collect_vec()
    };
    let has = |provider| snapshot.scopes.iter().any(|scope| scope.provider() == provider);
    let topics = [
        (
            "no-pod-routes",
            found(Topic::Broken, |reason| !is_about_egress(reason)),
            "No gateway or node subnet lacks pod routes.",
            true,
        ),
        (
            "way-out",
            found(Topic::Broken, is_about_egress),
            "No route is a blackhole, and no node has lost its way out.",
            has(Provider::Aws),
        ),
        (
            "blocks-deletion",
            found(Topic::BlocksDeletion, |_| true),
            "No association blocks a deletion or a move to Overlay.",
            has(Provider::Azure),
        ),
    ];
    for (topic, warnings, all_well, _) in topics.into_iter().filter(|(.., applies)| *applies) {
        let doubts = audit.unknown.iter().filter(|_| topic == "no-pod-routes");
        let mut doubts = doubts.map(|it| about(&it.resource, &it.message)).collect_vec();
        if warnings.is_empty() && !gaps.is_empty() {
            doubts = vec!["Nothing was found, but some reads failed.".to_owned()];
        }
        if warnings.is_empty() && doubts.is_empty() {
            checks.add(topic, Grade::Ok, all_well);
        }
        warnings
            .iter()
            .for_each(|(warning, commands)| checks.offer(topic, Grade::Warning, warning, commands));
        doubts.iter().for_each(|doubt| checks.add(topic, Grade::Unchecked, doubt));
    }
}

fn is_about_egress(reason: Reason) -> bool {
    matches!(reason, Reason::Blackhole | Reason::NoEgress)
}
