//! What is idle, and what clusters that are gone have left.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::clusters::Census;
use super::{Audit, Liveness, Topic};
use crate::facts::{Facts, Subject, Tie};
use crate::id::{Provider, ResourceId, Scope};
use crate::model::{Kind, Nat, Resource, Resources, State, Zone, ZoneContents};
use crate::owner::{self, Ownership};
use crate::planner;
use crate::report::evidence::{Fix, Note, Remedy, Waste};
use crate::report::{Command, Decision, Reason, SetTag, WayOut};
use crate::tags::{Key, Keyword};
use crate::text::cents;

/// A resource of a kind that cleanup knows.
#[derive(Clone, Copy)]
struct Item<'s, 'a> {
    scope: &'s Scope,
    seen: &'a Resources,
    kind: Kind,
    resource: Resource<'a>,
}

impl Audit {
    pub(super) fn find_waste<'a>(
        &mut self,
        facts: &mut Facts<'a>,
        census: &Census,
        scope: &Scope,
        seen: &'a Resources,
    ) {
        let needed = self.gateways_in_fixes();
        let cleanable = seen.iter().filter(|(kind, _)| kind.spec().cleanup.is_some());
        for (kind, resource) in cleanable.filter(|(_, it)| it.state != State::Deleting) {
            let gateway = facts.gateway_of(scope, resource.id).map_or(resource.id, |it| &it.id);
            if needed.contains(gateway) {
                continue;
            }
            let is_owned = matches!(owner::ownership(resource.tags), Ownership::Owned(_));
            let is_public = seen.get::<Zone>(resource.id).is_some_and(|zone| zone.public);
            // A table costs nothing, so only one that cleanup would take is worth a line.
            if !is_public && (is_owned || kind != Kind::Table) {
                self.appraise(facts, census, Item { scope, seen, kind, resource });
            }
        }
    }

    /// What would mend a broken path is no waste, and nor is its address.
    fn gateways_in_fixes(&self) -> BTreeSet<ResourceId> {
        let fixes = self.about(Topic::Broken).filter_map(|entry| entry.fix.as_ref());
        let gateway = |command: &Command| {
            let Command::DefaultRoute { via: WayOut::Nat(nat), .. } = command else { return None };
            Some(nat.clone()?.0)
        };
        fixes.flat_map(|fix| &fix.commands).filter_map(gateway).collect()
    }

    fn appraise<'a>(&mut self, facts: &mut Facts<'a>, census: &Census, item: Item<'_, 'a>) {
        let Item { scope, kind, resource, .. } = item;
        let subject =
            Subject { scope: scope.clone(), kind, id: resource.id.clone(), work: Vec::new() };
        let mut decisions = planner::decide(facts, &subject).into_iter();
        let idle = decisions.find(|decision| decision.finding.reason == Reason::Unused);
        let price = facts.policy.prices.of(kind);
        if idle.is_none() && price.is_none() {
            return;
        }
        let tie = facts.tie(scope, resource);
        let networks = facts.networks_of(scope, kind, resource).unwrap_or_default();
        let index = tie.and_then(|tie| census.find(facts, tie.cluster, scope, &networks));
        let mut cluster = index.and_then(|index| self.clusters.get_mut(index));

        let is_left = |tie: &Tie<'_>| {
            cluster.as_ref().is_some_and(|cluster| cluster.state == Liveness::Gone)
                && (idle.is_some() || facts.goes_with(scope, resource.id, *tie, &networks))
        };
        let (topic, mut finding) = match (tie.filter(is_left), &idle) {
            (Some(Tie { cluster, owned, .. }), _) => {
                let left = Waste::LeftBehind { cluster: cluster.to_owned(), owned };
                (Topic::LeftBehind, Decision::new(scope, resource.id, &left).finding)
            }
            (None, Some(idle)) => (Topic::Idle, idle.finding.clone()),
            (None, None) => return,
        };
        if let (Topic::Idle, Some(tie)) = (topic, tie) {
            finding.note(&Note::GoesWith { cluster: tie.cluster.to_owned() });
        }
        let home = networks.into_iter().exactly_one().ok().filter(|_| kind != Kind::Zone);
        (finding.network, finding.monthly_usd) = (home.map(|(_, id)| id), price);

        let owner = tie.filter(|tie| tie.owned && idle.is_none() && kind != Kind::Address);
        let strangers = owner.map(|tie| facts.strangers(scope, kind, resource, tie.cluster));
        let can_be_torn_down = strangers.as_ref().is_some_and(Vec::is_empty);
        if let Some(cluster) = &mut cluster {
            cluster.monthly_usd = cents(cluster.monthly_usd + price.unwrap_or_default());
            cluster.block(strangers.into_iter().flatten());
        }
        let fix = match idle {
            Some(_) => item.fix_idle(facts),
            None if cluster.is_some_and(|cluster| !cluster.blockers.is_empty()) => {
                Fix::new(Remedy::LookFirst, [Command::Explain(resource.id.clone())])
            }
            None if can_be_torn_down => item.ask(facts, &[Keyword::Kind(kind), Keyword::Teardown]),
            None => item.delete(facts),
        };
        self.push(topic, finding, Some(fix), index);
    }
}

impl<'a> Item<'_, 'a> {
    /// netmend deletes only what a cluster owns, and nothing in a group that a service manages.
    fn fix_idle(&self, facts: &Facts<'a>) -> Fix {
        let Resource { id, tags, .. } = self.resource;
        let group = facts.view.group_of(self.scope, id).ok().flatten();
        let is_managed = group.is_some_and(|group| group.managed_by.is_some());
        if is_managed || !matches!(owner::ownership(tags), Ownership::Owned(_)) {
            return self.delete(facts);
        }
        self.ask(facts, &[Keyword::Kind(self.kind)])
    }

    /// Adds these keywords to its `netmend-cleanup` tag.
    fn ask(&self, facts: &Facts<'a>, keywords: &[Keyword]) -> Fix {
        let Resource { id, tags, .. } = self.resource;
        let asked = facts.settings(self.scope, id, tags).cleanup;
        let vpc = self.resource.network.filter(|it| it.provider() == Provider::Aws);
        let inherited = vpc.and_then(|vpc| facts.settings_of(self.scope, Kind::Network, vpc).ok());
        let inherited = inherited.map(|it| it.cleanup).unwrap_or_default();
        if keywords.iter().all(|keyword| asked.contains(keyword) || inherited.contains(keyword)) {
            return Fix::new(Remedy::AlreadyTagged, [Command::Plan]);
        }
        let wanted = Keyword::all().filter(|(it, _)| asked.contains(it) || keywords.contains(it));
        let words = wanted.map(|(_, word)| word).join(" ");
        let remedy = if keywords.contains(&Keyword::Teardown) {
            Remedy::TeardownTag
        } else {
            Remedy::CleanupTag
        };
        Fix::new(remedy, [Command::Tag(SetTag::new(self.scope, id, Key::Cleanup, &words))])
    }

    fn delete(&self, facts: &Facts<'a>) -> Fix {
        let (id, first) = (self.resource.id, |contents| Remedy::EmptyAndDelete { contents });
        let is_attached = self.seen.get::<Nat>(id).is_some_and(|nat| !nat.users.is_empty());
        let remedy = match (self.scope.provider(), self.seen.get::<ZoneContents>(id)) {
            (Provider::Aws, Some(zone)) if zone.records.iter().any(|it| it.name != "@") => {
                first("records")
            }
            (Provider::Azure, Some(zone)) if !zone.links.is_empty() => first("links"),
            (Provider::Azure, None) if is_attached => first("subnet associations"),
            _ if facts.gateway_of(self.scope, id).is_some() => Remedy::AfterItsGateway,
            _ => Remedy::Delete,
        };
        let (scope, kind, id) = (self.scope.clone(), self.kind, id.clone());
        Fix::new(remedy, [Command::Delete { scope, kind, id }])
    }
}
