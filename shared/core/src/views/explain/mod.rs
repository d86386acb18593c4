//! Everything that netmend knows and thinks about one resource.

mod advice;
mod cluster;
mod find;
mod referrers;

use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use self::advice::advice;
pub use self::find::{FindError, Place};
use self::referrers::referrers;
use crate::facts::{Facts, Ruling, View};
use crate::id::{Meaning, ResourceId, Scope, Target};
use crate::ledger::Memory;
use crate::model::{Kind, Resource, Resources, Tags, ZoneContents, tag};
use crate::owner::{self, Tool};
use crate::policy::{Policy, Rule, Waits};
use crate::report::evidence::Run;
use crate::report::{Decision, Finding, Offer};
use crate::snapshot::Snapshot;
use crate::tags::{self, Key};
use crate::text;
use crate::views::audit::FoundCluster;
use crate::work::Work;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    pub version: u32,
    #[serde(flatten)]
    pub place: Place,
    /// If it is a cluster that was asked about by name: its state, in each scope that has one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<FoundCluster>,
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
    /// The resource itself, its network, its resource group, or a network that a zone is linked to.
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
    #[serde(flatten)]
    pub offer: Offer,
}

impl Snapshot {
    /// Explains a resource, an Application Gateway's subnet or a cluster, whichever is meant.
    pub fn explain_typed(&self, policy: &Policy, typed: &str) -> Result<Explanation, FindError> {
        let not_found = match self.find(typed) {
            Ok(place) if place.kind == Kind::Cluster => {
                return Ok(match self.explain_cluster(policy, place.resource.name()) {
                    Some(cluster) => Explanation { place, ..cluster },
                    None => self.explain(policy, place),
                });
            }
            Ok(place) => return Ok(self.explain(policy, place)),
            Err(ambiguous @ FindError::Ambiguous { .. }) => return Err(ambiguous),
            Err(error @ (FindError::NotFound { .. } | FindError::Incomplete { .. })) => error,
        };
        if let Some(place) = self.find_gateway(typed)? {
            return Ok(self.explain(policy, place));
        }
        let target = Target::parse(typed);
        let name = if let Meaning::Cluster(name) = target.meaning() { name } else { typed.trim() };
        self.explain_cluster(policy, name).ok_or(not_found)
    }

    pub fn explain(&self, policy: &Policy, place: Place) -> Explanation {
        let Place { scope, kind, resource: id } = &place;
        let book = self.book(&scope.account);
        let facts =
            Facts::of_snapshot(policy, &self.inventory, Memory::new(&book, None), self.taken);
        let (view, ruling) = (&facts.view, facts.ruling(scope, id));
        let seen = self.resources(scope);
        let no_tags = Tags::new();
        let tags_of = |id: &ResourceId| {
            let mut scopes = self.inventory.scopes.iter();
            scopes
                .find_map(|(scope, seen)| find(seen, scope, id))
                .map_or(&no_tags, |found| found.tags)
        };
        let network = seen.find(*kind, id).and_then(|found| Some(&found.network?.0));

        // Any linked network can hold a zone, but only a Route 53 zone takes keywords from them.
        let links = seen.get::<ZoneContents>(id).into_iter().flat_map(|zone| &zone.links);
        let linked = links.map(|link| link.network.0.clone()).collect_vec();
        let applies = |on: &ResourceId, key: &str| match key.trim().parse() {
            _ if !linked.contains(on) => tags::is_ours(key),
            Ok(Key::Cleanup) => scope.is_route53(),
            key => key == Ok(Key::Hold),
        };
        let group = id.group().map(|group| group.0).filter(|group| group != id);
        let mut tags = Vec::new();
        for on in
            [Some(id.clone()), network.cloned(), group].into_iter().flatten().chain(linked.clone())
        {
            let sources = view.policy_tags(&(&on).into()).iter().map(|tags| (*tags, true));
            for (all, from_policy) in [(tags_of(&on), false)].into_iter().chain(sources) {
                tags.extend(all.iter().filter(|(key, _)| applies(&on, key)).map(|(key, value)| {
                    AppliedTag {
                        key: key.clone(),
                        value: value.clone(),
                        on: on.clone(),
                        from_policy,
                        rule: None,
                    }
                }));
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
        // A snapshot can have more than the policy that is tried against it names.
        let is_covered = policy.covers(scope);
        if !is_covered {
            findings =
                vec![Decision::new(scope, id, &Run::Uncovered { scope: scope.clone() }).finding];
        } else if findings.is_empty() {
            findings.push(Finding {
                scope: Some(scope.clone()),
                kind: Some(*kind),
                ..Finding::new(id, &Run::Untagged { kind: *kind })
            });
        }
        let owners = owners(view, scope, id, tags_of(id));
        let next = if is_covered {
            advice(policy, seen, &place, &owners, &tags, &findings)
        } else {
            Vec::new()
        };
        Explanation {
            version: 1,
            clusters: Vec::new(),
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
    let manager = group.and_then(|group| Some((group, group.cluster()?)));
    let by_group = manager.map(|(group, cluster)| Owner {
        cluster: cluster.name().to_owned(),
        tool: Tool::Aks,
        owned: true,
        evidence: format!("resource group {} is managed by {cluster}", group.id.name()),
    });
    by_tag.chain(by_group).collect()
}

fn find<'a>(seen: &'a Resources, scope: &Scope, id: &ResourceId) -> Option<Resource<'a>> {
    seen.find(Kind::in_scope(scope, id)?, id)
}
