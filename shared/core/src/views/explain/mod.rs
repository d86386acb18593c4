//! Everything that netmend knows and thinks about one resource.

mod advice;
mod blockers;
mod cluster;
mod referrers;
mod result;
mod search;
mod subject;

use std::time::Duration;

use itertools::Itertools;

use self::advice::advice;
pub use self::result::{Advice, AppliedRule, AppliedTag, Blocking, Explanation, Owner, Referrer};
use self::search::Search;
use self::subject::Subject;
use crate::facts::{Effective, Facts, FindError, Located, View};
use crate::id::{ResourceId, Scope, Target};
use crate::model::{Balancer, How, Kind, NO_TAGS, Tags, tag};
use crate::owner::{self, Tool};
use crate::policy::{Policy, Rule, Waits};
use crate::report::Decision;
use crate::report::evidence::{Evidence, Explained, Run};
use crate::snapshot::Snapshot;
use crate::tags::{self, Key};
use crate::text;
use crate::work::Work;

impl Snapshot {
    /// Explains a resource, an Application Gateway's subnet or a cluster, whichever is meant.
    pub fn explain_typed(&self, policy: &Policy, typed: &str) -> Result<Explanation, FindError> {
        match self.subject(policy, typed)? {
            Subject::Resource(place) => Ok(self.explain(policy, place)),
            Subject::Cluster(name, aks) => match (self.explain_cluster(policy, &name), aks) {
                (Some(cluster), Some(place)) => Ok(Explanation { place, ..cluster }),
                (Some(cluster), None) => Ok(cluster),
                (None, Some(place)) => Ok(self.explain(policy, place)),
                (None, None) => Err(FindError::NotFound { typed: name, hint: String::new() }),
            },
        }
    }

    pub fn explain(&self, policy: &Policy, place: Located) -> Explanation {
        self.ask(policy, &place.scope.account.clone(), &[], |facts| self.explain_on(&facts, place))
    }

    fn explain_on(&self, facts: &Facts<'_>, place: Located) -> Explanation {
        let Located { scope, kind, resource: id } = &place;
        let (policy, view, effective) = (facts.policy, &facts.view, facts.effective(scope, id));
        // The command lists the reads that failed, so this shows whatever could be read.
        let find = |scope: &Scope, of: &ResourceId| {
            let kind = if of == id { *kind } else { Kind::in_scope(scope, of)? };
            view.resource(scope, kind, of).ok()?
        };
        let tags_of = |id: &ResourceId| {
            let balancer = view.found_one::<Balancer>(scope, id).map(|it| &it.tags);
            let other = || Some(view.scopes().find_map(|scope| find(scope, id))?.tags);
            balancer.or_else(other).unwrap_or(&NO_TAGS)
        };
        let network = find(scope, id).and_then(|found| Some(&found.network?.0));

        // Any linked network can hold a zone, but only a Route 53 zone takes keywords from them.
        let links =
            view.edges(scope, id).into_iter().filter(|it| it.how == How::Linked && it.user == *id);
        let linked = links.map(|it| it.used.clone()).collect_vec();
        let applies = |on: &ResourceId, key: &str| match key.trim().parse() {
            _ if !linked.contains(on) => tags::is_ours(key),
            Ok(Key::Cleanup) => scope.is_route53(),
            key => key == Ok(Key::Hold),
        };
        let group = id.group().map(|group| group.0).filter(|group| group != id);
        let mut tags = Vec::new();
        let holders = [Some(id.clone()), network.cloned(), group].into_iter().flatten();
        for on in holders.chain(linked.clone()) {
            let sources = view.policy_tags(&(&on).into()).iter().map(|tags| (*tags, true));
            for (all, from_policy) in [(tags_of(&on), false)].into_iter().chain(sources) {
                for (key, value) in all.clone().into_iter().filter(|(key, _)| applies(&on, key)) {
                    tags.push(AppliedTag { key, value, on: on.clone(), from_policy, rule: None });
                }
            }
        }
        // An Azure subnet has the rules of its VNet.
        let on = id.top_level().unwrap_or_else(|| id.clone());
        for (rule, key, value) in effective.values.iter().rev() {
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
        let (is_covered, takes_tags) = (policy.covers(scope), kind.spec().takes_holds());
        let only = |why: &dyn Evidence| vec![Decision::new(scope, id, why).finding];
        if !is_covered {
            findings = only(&Run::Uncovered { scope: scope.clone() });
        } else if findings.is_empty() && takes_tags {
            findings = only(&Run::Untagged { kind: *kind });
        } else if findings.is_empty() {
            findings = only(&Explained::OnlyRead { kind: *kind });
        }
        let owners = owners(view, scope, id, tags_of(id));
        let next = if is_covered && takes_tags {
            advice(facts, &place, &owners, &tags, &findings)
        } else {
            Vec::new()
        };
        let (rules, mut search) = (applied(&effective), Search::new(view));
        let (blockers, referrers) = (search.blockers(&place), search.referrers(&place));
        let caveats = search.caveats.iter().map(ToString::to_string).collect();
        Explanation {
            owners,
            tags,
            rules,
            blockers,
            caveats,
            next,
            ..Explanation::new(place, referrers, findings)
        }
    }
}

fn applied(effective: &Effective<'_>) -> Vec<AppliedRule> {
    let Effective { rules, enforce, enforcer, limits, adopter, .. } = effective;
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
fn owners(view: &View<'_>, scope: &Scope, id: &ResourceId, tags: &Tags) -> Vec<Owner> {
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
