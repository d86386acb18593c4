//! Whether a rule's selectors fit a resource.
//!
//! Anything that takes a read is looked up only once a rule needs it. A selector that does not hold
//! settles the matter, even if another cannot be decided.

use std::cell::OnceCell;
use std::iter;
use std::rc::Rc;

use itertools::Itertools;

use super::cache::{FoldedTags, Labels, Names, NetworkTraits};
use super::effective::Fit;
use crate::facts::{Facts, Item, Known, all};
use crate::id::{NetworkId, ResourceId, Scope, SourceId};
use crate::ledger::ResourceState;
use crate::model::{Kind, Modelled, Network, Zone};
use crate::owner;
use crate::policy::{Folded, Match, Patterns, Rule};

/// What rules can ask about a resource.
pub struct Traits<'t, 'a> {
    facts: &'t Facts<'a>,
    scope: &'t Scope,
    kind: Kind,
    id: &'t ResourceId,
    region: Option<Folded>,
    group: Option<Folded>,
    tags: OnceCell<Known<FoldedTags>>,
    group_tags: OnceCell<Known<FoldedTags>>,
    owner: OnceCell<Known<Option<Names>>>,
    homes: OnceCell<Known<Vec<Rc<NetworkTraits>>>>,
    remembered: OnceCell<&'t ResourceState>,
}

fn once<T>(cell: &OnceCell<Known<T>>, find: impl FnOnce() -> Known<T>) -> Known<&T> {
    cell.get_or_init(find).as_ref().map_err(Clone::clone)
}

/// Looks no further than the first answer that is `decisive`. Without one, a gap is an error.
fn until(decisive: bool, answers: impl IntoIterator<Item = Known<bool>>) -> Known<bool> {
    let mut outcome = Ok(!decisive);
    for answer in answers {
        match answer {
            Ok(answer) if answer == decisive => return Ok(decisive),
            Ok(_) => {}
            Err(unknown) => outcome = outcome.and(Err(unknown)),
        }
    }
    outcome
}

fn either(first: Known<bool>, second: impl FnOnce() -> Known<bool>) -> Known<bool> {
    until(true, iter::once(first).chain(iter::once_with(second)))
}

impl<'t, 'a> Traits<'t, 'a> {
    pub fn new(facts: &'t Facts<'a>, scope: &'t Scope, kind: Kind, id: &'t ResourceId) -> Self {
        Self {
            facts,
            scope,
            kind,
            id,
            region: scope.region.as_deref().map(Folded::new),
            group: id.group().map(|group| Folded::new(group.name())),
            tags: OnceCell::new(),
            group_tags: OnceCell::new(),
            owner: OnceCell::new(),
            homes: OnceCell::new(),
            remembered: OnceCell::new(),
        }
    }

    /// A rule that protects also keeps what has lost its network, or serves one that the rule keeps.
    pub fn fit_of_rule(&self, rule: &Rule, reaches: bool) -> Known<Fit> {
        let fit = if reaches { self.fit(&rule.selectors)? } else { Fit::Not };
        // Asking the ledger has a page of it read, which most rules do not need.
        let protects = fit == Fit::Not
            && rule.protects()
            && self.kind.spec().cleanup().is_some()
            && rule.selectors.reaches_cloud(self.scope.provider())
            && (self.has_lost_network(rule)? || self.serves_network_kept_by(rule)?);
        Ok(if protects { Fit::Neighbour } else { fit })
    }

    /// The selectors must be ones that [reach](Match::reaches) its account.
    pub fn fit(&self, selectors: &Match) -> Known<Fit> {
        let Match { regions, resource_groups, networks, clusters, tags, .. } = selectors;
        if resource_groups.iter().any(|it| !it.matches_any(&self.group))
            || regions.iter().zip(&self.region).any(|(it, region)| !it.matches(region))
        {
            return Ok(Fit::Not);
        }
        // Where its own owner and tags settle it, its networks need not be read.
        let by_owner = clusters.as_ref().map_or(Ok(Some(Fit::Whole)), |patterns| {
            Ok(self.owner()?.as_ref().map(|names| fit_of(patterns, [names])))
        });
        if by_owner == Ok(Some(Fit::Not)) {
            return Ok(Fit::Not);
        }
        let has = |key: &str, values| {
            let by_group = || Ok(self.group_tags()?.has(key, values));
            either(self.tags().map(|own| own.has(key, values)), by_group)
        };
        let needs_region = regions.as_ref().filter(|_| self.region.is_none());
        if networks.is_none()
            && needs_region.is_none()
            && by_owner == Ok(Some(Fit::Whole))
            && tags.iter().all(|(key, values)| has(key, values) == Ok(true))
        {
            return Ok(Fit::Whole);
        }

        let fits = |network: Option<&NetworkTraits>| {
            let ask = |test: &dyn Fn(&Labels) -> bool| {
                network.map_or(Ok(false), |it| it.labels(self.facts).map(test))
            };
            let region = || network.and_then(|it| it.scope.region.as_deref()).map(Folded::new);
            if needs_region.is_some_and(|it| !it.matches_any(&region())) {
                return Ok(Fit::Not);
            }
            let is_named = |names: &Patterns| ask(&|it| names.matches_any(&it.names));
            let is_tagged = |(key, values): (&String, _)| {
                either(has(key, values), || ask(&|it| it.tags.has(key, values)))
            };
            let by_labels =
                until(false, networks.iter().map(is_named).chain(tags.iter().map(is_tagged)));
            if by_labels == Ok(false) {
                return Ok(Fit::Not);
            }
            let by_cluster = match (by_owner.clone().transpose(), clusters.as_ref().zip(network)) {
                (Some(by_owner), _) => by_owner,
                (None, Some((names, it))) => it.clusters(self.facts).map(|all| fit_of(names, all)),
                (None, None) => Ok(Fit::Not),
            };
            match by_cluster {
                Ok(Fit::Not) => Ok(Fit::Not),
                Ok(Fit::Whole) => by_labels.and(Ok(Fit::ByNetwork)),
                less => by_labels.and(less),
            }
        };
        let homes = self.homes()?;
        if homes.is_empty() {
            return fits(None);
        }
        let answers = all(homes.iter().map(|network| fits(Some(network))))?;
        let fits_some = answers.contains(&Fit::ByNetwork) || answers.contains(&Fit::Part);
        let mixed = if fits_some { Fit::Part } else { Fit::Neighbour };
        Ok(answers.into_iter().all_equal_value().unwrap_or(mixed))
    }

    /// Whether the rule once protected it for its network, and it is now in none that still exists.
    fn has_lost_network(&self, rule: &Rule) -> Known<bool> {
        let remembered = || self.remembered.get_or_init(|| self.facts.memory.of(self.id));
        // An interface cannot leave its VPC, or outlast it.
        Ok(self.kind != Kind::Interface
            && remembered().cleanup.protected_by.contains(&rule.name)
            && until(false, self.homes()?.iter().map(|it| Ok(!it.labels(self.facts)?.exists)))?)
    }

    /// Whether it serves a network in which this rule has the last word, and enforces nothing. The
    /// resource itself may be in another account or resource group.
    fn serves_network_kept_by(&self, rule: &Rule) -> Known<bool> {
        let is_by_place = rule.selectors.accounts.is_some()
            || rule.selectors.subscriptions.is_some()
            || rule.selectors.resource_groups.is_some();
        let item = if is_by_place { self.item()? } else { None };
        let networks = match item.map(|it| it.resource.network) {
            None => Vec::new(),
            Some(Some(vpc)) => {
                Vec::from_iter(self.facts.view.lender_of(self.scope, vpc)?.map(|it| (it, vpc)))
            }
            Some(None) => self.homes()?.iter().map(|it| (it.scope.clone(), &it.id)).collect(),
        };
        let is_kept = |(scope, id): &(Scope, &NetworkId)| {
            let theirs = self.facts.effective(scope, id);
            let is_kept =
                theirs.enforce.is_empty() && theirs.enforcer.is_some_and(|it| it.name == rule.name);
            theirs.unknown.clone().map_or(Ok(is_kept), Err)
        };
        let reached = networks.iter().filter(|(scope, _)| rule.selectors.reaches(&scope.account));
        until(true, reached.map(is_kept))
    }

    fn item(&self) -> Known<Option<Item<'t>>> {
        self.facts.item(self.scope, self.kind, self.id)
    }

    fn tags(&self) -> Known<&FoldedTags> {
        once(&self.tags, || {
            Ok(self.item()?.map(|it| FoldedTags::new(it.resource.tags)).unwrap_or_default())
        })
    }

    fn group_tags(&self) -> Known<&FoldedTags> {
        once(&self.group_tags, || {
            let group = self.facts.view.group_of(self.scope, self.id)?;
            Ok(group.map(|it| FoldedTags::new(&it.tags)).unwrap_or_default())
        })
    }

    /// The names of the cluster that owns it, if one does.
    fn owner(&self) -> Known<&Option<Names>> {
        once(&self.owner, || {
            let Some(item) = self.item()? else { return Ok(None) };
            let mut borne =
                owner::owner_tags(item.resource.tags).map(|tag| tag.cluster).collect_vec();
            match self.facts.own_tie(item)? {
                _ if self.kind == Kind::Cluster => borne = vec![self.id.name()],
                Some(tie) if tie.owned => borne.push(tie.cluster),
                Some(_) | None => return Ok(None),
            }
            // A zone's cluster runs where its links lead, and its other names show only there.
            let linked = if self.kind == Kind::Zone { &self.homes()?[..] } else { &[] };
            let scopes = linked.iter().map(|it| &it.scope).chain([self.scope]);
            Ok(Some(names(self.facts, scopes, &borne)))
        })
    }

    fn homes(&self) -> Known<&Vec<Rc<NetworkTraits>>> {
        once(&self.homes, || {
            // Route 53 takes five calls a second, and netmend never touches any other zone.
            let seen = self.facts.view.seen(self.scope);
            let zone = seen.get::<Zone>(self.id).filter(|_| self.scope.is_route53());
            let may_go = |zone: &Zone| !zone.public && owner::owner(&zone.tags).is_some();
            // A deleted network is still itself.
            let networks = if self.kind == Kind::Network {
                vec![(self.scope.clone(), NetworkId(self.id.clone()))]
            } else {
                let item = self.item()?.filter(|_| zone.is_none_or(may_go));
                item.map_or(Ok(Vec::new()), |item| self.facts.networks_of(item))?
            };
            let mut known = self.facts.cache.networks.borrow_mut();
            let new = |(scope, id): &(Scope, NetworkId)| {
                let (labels, clusters) = Default::default();
                Rc::new(NetworkTraits { scope: scope.clone(), id: id.clone(), labels, clusters })
            };
            let shared = |key| Rc::clone(known.entry(key).or_insert_with_key(new));
            Ok(networks.into_iter().map(shared).collect())
        })
    }
}

/// A rule grants only by names that are really borne, on every resource that bears any. An alias is
/// only a guess that two names are one cluster's, so a match on that can take away but cannot give.
fn fit_of<'n>(patterns: &Patterns, bearers: impl IntoIterator<Item = &'n Names>) -> Fit {
    let fit = |it: &Names| (patterns.matches_any(&it.all), patterns.matches_any(&it.borne));
    let fits = bearers.into_iter().map(fit).collect_vec();
    match fits.iter().min() {
        _ if fits.iter().all(|(by_any, _)| !by_any) => Fit::Not,
        Some((true, true)) => Fit::Whole,
        Some((true, false)) => Fit::Part,
        Some((false, _)) | None => Fit::Neighbour,
    }
}

fn names<'s>(facts: &Facts<'_>, scopes: impl Iterator<Item = &'s Scope>, borne: &[&str]) -> Names {
    let all =
        scopes.cartesian_product(borne).flat_map(|(scope, name)| facts.view.aliases(scope, name));
    Names {
        all: all.unique().map(Folded::new).collect(),
        borne: borne.iter().copied().map(Folded::new).collect(),
    }
}

impl NetworkTraits {
    fn labels(&self, facts: &Facts<'_>) -> Known<&Labels> {
        once(&self.labels, || {
            // Only its owner sees a shared VPC's name and tags.
            let lender = facts.view.lender_of(&self.scope, &self.id)?;
            let network = facts
                .view
                .get_surely::<Network>(lender.as_ref().unwrap_or(&self.scope), &self.id)?;
            let network = network.map(Modelled::resource);
            let names = [self.id.as_str(), self.id.name()].into_iter();
            let names = names.chain(network.and_then(|it| it.name)).dedup().map(Folded::new);
            let tags = network.map(|it| FoldedTags::new(it.tags)).unwrap_or_default();
            Ok(Labels { exists: network.is_some(), names: names.collect(), tags })
        })
    }

    fn clusters(&self, facts: &Facts<'_>) -> Known<&Vec<Names>> {
        once(&self.clusters, || {
            let of = |borne: &[&str]| names(facts, [&self.scope].into_iter(), borne);
            let borne = facts.view.names_in(&self.scope, &self.id)?;
            if !borne.is_empty() {
                return Ok(borne.iter().map(|it| of(it)).collect());
            }
            // What netmend set up for an AKS cluster has to be taken down after it has gone.
            let served = facts.memory.of(&self.id).served.clusters.keys();
            let ids = served.filter_map(SourceId::resource);
            let managed = ids.filter(|id| Kind::of(id) == Some(Kind::Cluster));
            Ok(managed.map(|id| of(&[id.name()])).collect())
        })
    }
}
