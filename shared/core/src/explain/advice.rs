//! What would change a decision.

use std::collections::BTreeSet;

use super::{Advice, Owner, Place, find};
use crate::id::{Provider, ResourceId};
use crate::model::{Kind, Resources, tag};
use crate::owner;
use crate::report::{Command, Finding, Offer, Reason, Resume, SetTag, Status};
use crate::tags::Key;

/// Refusals carry their remedy in their message. This covers the decisions that have none.
pub fn advice(
    seen: &Resources,
    Place { scope, kind, resource: id }: &Place,
    owners: &[Owner],
    findings: &[Finding],
) -> Vec<Advice> {
    let mut next = Vec::new();
    let mut add = |to: &str, offer| next.push(Advice { to: to.to_owned(), offer });
    // A network's findings include those of all that is in it, which have commands of their own.
    let has = |reason| findings.iter().any(|it| it.reason == reason && it.resource == *id);
    let set = |on: &ResourceId, key, value: &str| {
        Command::Tag(SetTag::new(scope, on, key, value)).offer()
    };
    // Setting a tag replaces its value, so the command repeats what is there.
    let extend = |on: &ResourceId, key: Key, word: &str| {
        let present = find(seen, scope, on).and_then(|found| tag(found.tags, &key.to_string()));
        set(on, key, format!("{} {word}", present.unwrap_or_default()).trim())
    };
    let keyword = kind.spec().cleanup.map(|cleanup| cleanup.keyword);
    if findings.iter().all(|finding| finding.reason == Reason::NotRequested) {
        match (kind, scope.provider(), keyword) {
            (_, _, Some(keyword))
                if owners.iter().all(|owner| owner.owned) && !owners.is_empty() =>
            {
                add("have it deleted once it is unused", extend(id, Key::Cleanup, keyword));
            }
            (Kind::Subnet, Provider::Azure, _) => {
                let vnet = id.top_level().unwrap_or_else(|| id.clone());
                add("give it the cluster's routes", extend(&vnet, Key::Associate, id.name()));
            }
            (Kind::Network, Provider::Azure, _) => {
                add(
                    "keep its node and gateway subnets routed",
                    extend(id, Key::Associate, "@nodes @app-gateway"),
                );
            }
            (Kind::Subnet, Provider::Aws, _) => {
                let vpc = seen.find(*kind, id).and_then(|subnet| subnet.network);
                let tables = seen.tables.iter().filter(|table| table.network.as_ref() == vpc);
                let cluster = tables
                    .flat_map(|table| owner::owner_tags(&table.tags))
                    .next()
                    .map_or("CLUSTER", |c| c.cluster);
                add("give it a cluster's table", set(id, Key::Associate, cluster));
                add("put it on a named table", set(id, Key::RouteTable, "NAME"));
            }
            (Kind::Network, Provider::Aws, _) => {
                add(
                    "have its clusters' leftovers deleted",
                    extend(id, Key::Cleanup, "nat route-table"),
                );
            }
            _ => {}
        }
        if *kind == Kind::Table {
            add("have a cluster's pod routes copied into it", extend(id, Key::Mirror, "CLUSTER"));
        }
    }
    let unenforced =
        findings.iter().filter(|f| f.status == Some(Status::ReportOnly) && f.rule.is_none());
    for feature in unenforced.filter_map(|finding| finding.feature).collect::<BTreeSet<_>>() {
        add(
            "have the change made, add to the policy's list",
            Offer::anywhere(format!("enforce = [\"{feature}\"]")),
        );
    }
    if has(Reason::Contested) || has(Reason::RecreatedByOwner) || has(Reason::Denied) {
        add("let netmend try again", Offer::anywhere(Resume::of(id)));
    } else if !has(Reason::Held)
        && !findings.iter().all(|finding| finding.reason == Reason::NotRequested)
    {
        add("keep netmend away from it", Command::Hold(id.into()).offer());
    }
    next
}
