//! Everything that netmend knows and thinks about one resource.

use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use crate::facts::{Facts, Ruling, View};
use crate::id::{Provider, ResourceId, Scope, Target};
use crate::model::{Kind, Resource, Resources, Tags, tag};
use crate::owner::{self, Tool};
use crate::policy::{Policy, Rule, Waits};
use crate::report::evidence::Run;
use crate::report::{Finding, Reason, Resume, SetTag, Status};
use crate::snapshot::Snapshot;
use crate::state::Memory;
use crate::tags::{self, Key};
use crate::text::{self, shell_word};
use crate::work::Work;

/// A resource, and where it is.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Place {
    pub scope: Scope,
    pub kind: Kind,
    pub resource: ResourceId,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FindError {
    #[error("nothing that netmend reads has the id or name {typed:?}.{hint}")]
    NotFound { typed: String, hint: String },
    #[error("{typed:?} is the name of several resources; give an id: {}", text::list(.ids))]
    Ambiguous { typed: String, ids: Vec<ResourceId> },
    #[error("{typed:?} was not found, but not everything could be read: {cause}")]
    Incomplete { typed: String, cause: String },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    pub version: u32,
    #[serde(flatten)]
    pub place: Place,
    pub owners: Vec<Owner>,
    pub tags: Vec<AppliedTag>,
    /// The policy's rules that match it, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<AppliedRule>,
    pub referrers: Vec<Referrer>,
    /// Never empty: a resource that nobody tagged is `not-requested`.
    pub findings: Vec<Finding>,
    /// What would change the decision.
    pub next: Vec<Advice>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Owner {
    pub cluster: String,
    pub tool: Tool,
    /// Otherwise the cluster only shares it.
    pub owned: bool,
    pub evidence: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AppliedTag {
    pub key: String,
    pub value: String,
    /// The resource itself, its network or its resource group.
    pub on: ResourceId,
    pub from_policy: bool,
    /// The rule that gives it, if one does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AppliedRule {
    pub name: String,
    /// What it is the last rule to set, other than tags, as in `grace = 1h`.
    pub sets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Referrer {
    pub resource: ResourceId,
    pub how: &'static str,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Advice {
    pub to: String,
    /// A shell command, or a line of the policy.
    pub command: String,
}

impl Snapshot {
    /// Finds a resource by id in any letter case, by ARN, or by a name that only it has.
    pub fn find(&self, typed: &str) -> Result<Place, FindError> {
        let id = ResourceId::parse(typed);
        let (mut named, mut names) = (Vec::<Place>::new(), BTreeSet::new());
        for (scope, resources) in &self.inventory.scopes {
            for (kind, Resource { id: resource, name, .. }) in resources.named() {
                let place = || Place { scope: scope.clone(), kind, resource: resource.clone() };
                if *resource == id {
                    return Ok(place());
                }
                if name.is_some_and(|name| ResourceId::new(name) == id) {
                    named.push(place());
                }
                names.extend(name);
            }
        }
        let typed = typed.trim().to_owned();
        let unread = self
            .failures
            .first()
            .map(|finding| finding.message.clone())
            .or_else(|| self.inventory.first_failure());
        match (named.len(), unread) {
            (1, _) => Ok(named.remove(0)),
            (0, Some(cause)) => Err(FindError::Incomplete { typed, cause }),
            (0, None) => Err(FindError::NotFound { hint: text::suggestion(&typed, names), typed }),
            _ => Err(FindError::Ambiguous {
                typed,
                ids: named.into_iter().map(|place| place.resource).collect(),
            }),
        }
    }

    /// Whether anything has the tag of a cluster with this name.
    pub fn has_cluster(&self, name: &str) -> bool {
        let mut resources = self.inventory.scopes.values().flat_map(Resources::iter);
        resources.any(|(_, it)| {
            owner::memberships(it.tags).any(|known| known.eq_ignore_ascii_case(name.trim()))
        })
    }

    pub fn explain(&self, policy: &Policy, place: Place) -> Explanation {
        let Place { scope, kind, resource: id } = &place;
        let book = self.book(&scope.account);
        let facts =
            Facts::of_snapshot(policy, &self.inventory, Memory::new(&book, None), self.taken);
        let (view, ruling) = (&facts.view, facts.ruling(scope, id));
        let seen = self.resources(scope);
        let no_tags = Tags::new();
        let tags_of = |id: &ResourceId| find(seen, scope, id).map_or(&no_tags, |found| found.tags);
        let network = seen.find(*kind, id).and_then(|found| Some(&found.network?.0));

        let mut tags = Vec::new();
        for on in [
            Some(id.clone()),
            network.cloned(),
            id.group().map(|group| group.0).filter(|g| g != id),
        ]
        .into_iter()
        .flatten()
        {
            let sources = view.policy_tags(&(&on).into()).iter().map(|tags| (*tags, true));
            for (all, from_policy) in [(tags_of(&on), false)].into_iter().chain(sources) {
                tags.extend(all.iter().filter(|(key, _)| tags::is_ours(key)).map(
                    |(key, value)| AppliedTag {
                        key: key.clone(),
                        value: value.clone(),
                        on: on.clone(),
                        from_policy,
                        rule: None,
                    },
                ));
            }
        }
        // An Azure subnet has the rules of its VNet.
        let on = id.top_level().unwrap_or_else(|| id.clone());
        for (rule, key, value) in ruling.values.iter().rev() {
            let is_it = |tag: &AppliedTag| tag.on == on && tag.key.trim().parse() == Ok(*key);
            if *key == Key::Hold || !tags.iter().any(is_it) {
                let (key, value, rule) =
                    (key.to_string(), value.to_string(), Some(rule.name.clone()));
                tags.push(AppliedTag { key, value, on: on.clone(), from_policy: true, rule });
            }
        }

        let mut findings = self.plan_work(policy, &[Work::sweep(scope.clone())]).findings;
        findings.retain(|finding| {
            finding.resource == *id
                || finding.network.as_deref() == Some(id)
                || finding.steps.iter().any(|step| step.touches().contains(&Target::from(id)))
                || (finding.is_failure() && finding.kind.is_none())
                || (finding.kind == Some(Kind::Network)
                    && finding.resource.id() == network
                    && *kind == Kind::Subnet)
        });
        if findings.is_empty() {
            findings.push(Finding {
                scope: Some(scope.clone()),
                kind: Some(*kind),
                ..Finding::new(id, &Run::Untagged { kind: *kind })
            });
        }
        let owners = owners(view, scope, id, tags_of(id));
        let next = advice(seen, &place, &owners, &findings);
        Explanation {
            version: 1,
            owners,
            tags,
            rules: applied(&ruling),
            referrers: referrers(seen, id),
            findings,
            next,
            place,
        }
    }
}

fn applied(ruling: &Ruling<'_>) -> Vec<AppliedRule> {
    let Ruling { rules, enforce, enforcer, limits, adopter, .. } = ruling;
    let wait = |key: &str, of: fn(&Waits) -> Option<Duration>, value| {
        let last = rules.iter().copied().rfind(|rule| of(&rule.limits).is_some());
        (last, format!("{key} = {}", text::duration(value)))
    };
    let set = [
        (*enforcer, format!("enforce = [{}]", enforce.iter().join(", "))),
        wait("settle", |it| it.settle, limits.settle),
        wait("grace", |it| it.grace, limits.grace),
        wait("address_grace", |it| it.address_grace, limits.address_grace),
        wait("teardown_grace", |it| it.teardown_grace, limits.teardown_grace),
        (*adopter, "adopt = true".to_owned()),
    ];
    let describe = |rule: &&Rule| {
        let own = set.iter().filter(|(by, _)| by.is_some_and(|by| by.name == rule.name));
        AppliedRule { name: rule.name.clone(), sets: own.map(|(_, what)| what.clone()).collect() }
    };
    rules.iter().map(describe).collect()
}

/// The clusters that own or share a resource, and how that is known.
pub fn owners(view: &View<'_>, scope: &Scope, id: &ResourceId, tags: &Tags) -> Vec<Owner> {
    let by_tag = owner::owner_tags(tags).map(|mark| Owner {
        cluster: mark.cluster.to_owned(),
        tool: mark.tool,
        owned: mark.owned,
        evidence: format!("tag {}={}", mark.key, tag(tags, mark.key).unwrap_or_default()),
    });
    let group = view.group_of(scope, id).ok().flatten();
    let manager = group.and_then(|group| Some((group, group.managed_by.as_ref()?)));
    let by_group = manager.filter(|(_, manager)| Kind::of(manager) == Some(Kind::Cluster)).map(
        |(group, cluster)| Owner {
            cluster: cluster.name().to_owned(),
            tool: Tool::Aks,
            owned: true,
            evidence: format!("resource group {} is managed by {cluster}", group.id.name()),
        },
    );
    by_tag.chain(by_group).collect()
}

fn find<'a>(seen: &'a Resources, scope: &Scope, id: &ResourceId) -> Option<Resource<'a>> {
    seen.find(Kind::in_scope(scope, id)?, id)
}

fn referrers(seen: &Resources, id: &ResourceId) -> Vec<Referrer> {
    let mut all = BTreeSet::new();
    let mut add =
        |resource: &ResourceId, how| all.insert(Referrer { resource: resource.clone(), how });
    for table in &seen.tables {
        if table.id.0 == *id {
            table.associations.iter().for_each(|a| _ = add(&a.with, "is associated with it"));
            table
                .network
                .iter()
                .filter(|_| table.main)
                .for_each(|vpc| _ = add(vpc, "has it as its main table"));
        }
        if table.association_with(id).is_some() {
            add(&table.id, "is its route table");
        }
        if table.routes_to(id) {
            add(&table.id, "has a route to it");
        }
    }
    for nat in &seen.nats {
        nat.users
            .iter()
            .filter(|_| nat.id.0 == *id)
            .for_each(|user| _ = add(user, "is attached to it"));
        if nat.addresses.iter().any(|address| address.0 == *id) || nat.table.as_deref() == Some(id)
        {
            add(&nat.id, "uses it");
        }
    }
    for address in seen.addresses.iter().filter(|address| address.id.0 == *id) {
        address.users.iter().for_each(|user| _ = add(user, "uses it"));
    }
    for zone in &seen.zone_contents {
        for link in &zone.links {
            if zone.id.0 == *id {
                add(&link.network, "is linked to it");
            } else if link.network.0 == *id {
                add(&zone.id, "is linked to it");
            }
        }
    }
    for cluster in &seen.clusters {
        if cluster.references.contains(id) {
            add(&cluster.id, "names it in its definition");
        }
        if cluster
            .node_subnets
            .iter()
            .any(|subnet| subnet.0 == *id || subnet.top_level().as_ref() == Some(id))
        {
            add(&cluster.id, "has nodes in it");
        }
    }
    all.into_iter().collect()
}

/// Refusals carry their remedy in their message. This covers the decisions that have none.
fn advice(
    seen: &Resources,
    Place { scope, kind, resource: id }: &Place,
    owners: &[Owner],
    findings: &[Finding],
) -> Vec<Advice> {
    let mut next = Vec::new();
    let mut add = |to: &str, command| next.push(Advice { to: to.to_owned(), command });
    let has = |reason| findings.iter().any(|finding| finding.reason == reason);
    // Setting a tag replaces its value, so the command repeats what is there.
    let extend = |on: &ResourceId, key: Key, word: &str| {
        let present = find(seen, scope, on).and_then(|found| tag(found.tags, &key.to_string()));
        SetTag::new(scope, on, key, format!("{} {word}", present.unwrap_or_default()).trim())
            .to_string()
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
                add(
                    "give it a cluster's table",
                    SetTag::new(scope, id, Key::Associate, cluster).to_string(),
                );
                add(
                    "put it on a named table",
                    SetTag::new(scope, id, Key::RouteTable, "NAME").to_string(),
                );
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
        add("have the change made, add to the policy's list", format!("enforce = [\"{feature}\"]"));
    }
    if has(Reason::Contested) || has(Reason::RecreatedByOwner) || has(Reason::Denied) {
        add("let netmend try again", Resume::of(id).to_string());
    } else if !has(Reason::Held)
        && !findings.iter().all(|finding| finding.reason == Reason::NotRequested)
    {
        add("keep netmend away from it", format!("netmend hold {}", shell_word(id.as_str())));
    }
    next
}
