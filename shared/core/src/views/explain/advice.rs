//! What would change a decision.

use super::result::{Advice, AppliedTag, Owner};
use crate::facts::{Facts, Located};
use crate::gate::Adviser;
use crate::id::{Provider, ResourceId};
use crate::model::{Kind, Subnet, Table};
use crate::owner;
use crate::report::{Command, Finding, Offer, Reason, Resume};
use crate::tags::Key;

/// Refusals carry their remedy in their message. This covers the decisions that have none.
pub fn advice(
    facts: &Facts<'_>,
    Located { scope, kind, resource: id }: &Located,
    owners: &[Owner],
    tags: &[AppliedTag],
    findings: &[Finding],
) -> Vec<Advice> {
    let mut next = Vec::new();
    let advise = |to: &str, offer| Advice { to: to.to_owned(), offer };
    // A network's findings include those of all that is in it, which have commands of their own.
    let has = |reason| findings.iter().any(|it| it.reason == reason && it.resource == *id);
    let in_force = |on: &ResourceId, key: Key| {
        tags.iter().rfind(|it| it.on == *on && it.key.trim().parse() == Ok(key))
    };
    let set = |to: &str, on: &ResourceId, key, value: &str| {
        if !facts.view.policy_sets(on, key) {
            return advise(to, Command::tag(scope, on, key, value).offer());
        }
        advise(
            &format!("{to}, set this among the values of the policy's [[tags]] entry for {on:#}"),
            Offer::anywhere(format!("{key} = {}", toml::Value::from(value))),
        )
    };
    // A tag replaces the value in force, be that its own or a rule's, so the new one repeats it.
    let extend = |to: &str, on: &ResourceId, key: Key, word: &str| {
        let present = in_force(on, key).map_or("", |it| &it.value);
        set(to, on, key, format!("{present} {word}").trim())
    };
    let keyword = kind.spec().cleanup().map(|cleanup| cleanup.keyword);
    let is_unasked = findings.iter().all(|finding| finding.reason == Reason::NotRequested);
    if is_unasked && Adviser::new(facts).may_tag(scope, id) {
        let is_owned = !owners.is_empty() && owners.iter().all(|owner| owner.owned);
        let needs_linked_dns = || {
            let zone = facts.item(scope, *kind, id).ok().flatten();
            zone.is_some_and(|zone| facts.needs_linked_dns(zone) == Ok(true))
        };
        match (kind, scope.provider(), keyword) {
            (Kind::Zone, ..) if is_owned && needs_linked_dns() => {
                let to = "have it deleted, since no linked VNet can resolve it";
                next.push(extend(to, id, Key::Cleanup, "linked-dns"));
            }
            (_, _, Some(keyword)) if is_owned => {
                next.push(extend("have it deleted once it is unused", id, Key::Cleanup, keyword));
            }
            (Kind::Subnet, Provider::Azure, _) => {
                let vnet = id.top_level().unwrap_or_else(|| id.clone());
                next.push(extend("give it the cluster's routes", &vnet, Key::Associate, id.name()));
            }
            (Kind::Network, Provider::Azure, _) => {
                let to = "keep its node and gateway subnets routed";
                next.push(extend(to, id, Key::Associate, "@nodes @app-gateway"));
            }
            (Kind::Subnet, Provider::Aws, _) => {
                let vpc = facts.view.get::<Subnet>(scope, id).ok().flatten().map(|it| &it.network);
                let tables = facts.view.found::<Table>(scope).iter();
                let in_vpc = tables.filter(|table| table.network.as_ref() == vpc);
                let mut tags = in_vpc.flat_map(|table| owner::owner_tags(&table.tags));
                let cluster = tags.next().map_or("CLUSTER", |tag| tag.cluster);
                next.push(set("give it a cluster's table", id, Key::Associate, cluster));
                next.push(set("put it on a named table", id, Key::RouteTable, "NAME"));
            }
            (Kind::Network, Provider::Aws, _) => {
                let to = "have its clusters' leftovers deleted";
                next.push(extend(to, id, Key::Cleanup, "nat route-table"));
            }
            _ => {}
        }
        if *kind == Kind::Table {
            let to = "have a cluster's pod routes copied into it";
            next.push(extend(to, id, Key::Mirror, "CLUSTER"));
        }
    }
    let unenforced = findings.iter().filter(|it| it.is_report_only() && it.rule.is_none());
    let features: Vec<_> = unenforced.filter_map(|it| it.feature).collect();
    if !features.is_empty() {
        let line = Offer::anywhere(facts.policy.enforce_line(features));
        next.push(advise("have the change made, set this in the policy", line));
    }
    if has(Reason::Contested) || has(Reason::RecreatedByOwner) || has(Reason::Denied) {
        next.push(advise("let netmend try again", Offer::anywhere(Resume::of(id))));
    } else if !has(Reason::Held) && !is_unasked {
        next.push(Advice::to_hold(id.into()));
    }
    next
}
