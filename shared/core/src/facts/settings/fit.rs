//! Whether a rule's selectors fit a resource.
//!
//! Anything that takes a read is looked up only once a rule needs it. A selector that does not hold
//! settles the matter, even if another cannot be decided.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use itertools::Itertools;

use crate::facts::{Facts, Known, all};
use crate::id::{NetworkId, Provider, ResourceId, Scope, SourceId};
use crate::model::{Cluster, Kind, Modelled, Nat, Network, Resource, Subnet, Table, Tags, Zone};
use crate::owner::{self, Ownership};
use crate::policy::{Folded, Match, Patterns};

#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Not,
    /// It fits only some of the clusters in the resource's network, or a network that the resource
    /// has lost.
    Near,
    /// It fits some of the networks that the resource serves, and not others.
    Part,
    /// It fits because of what the resource's networks are.
    ByNetwork,
    Whole,
}

#[derive(Default)]
struct FoldedTags(Vec<(String, Folded)>);

impl FoldedTags {
    fn new(tags: &Tags) -> Self {
        Self(tags.iter().map(|(key, it)| (key.trim().to_owned(), Folded::new(it))).collect())
    }

    fn has(&self, key: &str, values: &Patterns) -> bool {
        let key = key.trim();
        self.0.iter().any(|(own, value)| own.eq_ignore_ascii_case(key) && values.matches(value))
    }
}

/// What rules can ask about a network.
pub struct Place<'a> {
    scope: Scope,
    id: NetworkId,
    read: OnceCell<Known<Labels>>,
    clusters: OnceCell<Known<Clusters<'a>>>,
}

struct Labels {
    exists: bool,
    /// Its id and its name.
    names: Vec<Folded>,
    tags: FoldedTags,
}

struct Clusters<'a> {
    /// If there is exactly one, its name as it is written.
    only: Option<&'a str>,
    /// Each one's names.
    names: Vec<Vec<Folded>>,
}

/// What rules can ask about a resource.
pub struct Traits<'t, 'a> {
    facts: &'t Facts<'a>,
    scope: &'t Scope,
    kind: Kind,
    id: &'t ResourceId,
    region: Option<Folded>,
    group: Option<Folded>,
    resource: OnceCell<Known<Option<Resource<'a>>>>,
    tags: OnceCell<Known<FoldedTags>>,
    group_tags: OnceCell<Known<FoldedTags>>,
    owner: OnceCell<Known<Vec<Folded>>>,
    places: OnceCell<Known<Vec<Rc<Place<'a>>>>>,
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

fn each(tests: &[&dyn Fn() -> Known<bool>]) -> Known<bool> {
    until(false, tests.iter().map(|test| test()))
}

fn any(tests: &[&dyn Fn() -> Known<bool>]) -> Known<bool> {
    until(true, tests.iter().map(|test| test()))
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
            resource: OnceCell::new(),
            tags: OnceCell::new(),
            group_tags: OnceCell::new(),
            owner: OnceCell::new(),
            places: OnceCell::new(),
        }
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
        let by_owner = clusters
            .as_ref()
            .map(|it| self.owner().map(|names| (!names.is_empty()).then(|| it.matches_any(names))));
        if by_owner == Some(Ok(Some(false))) {
            return Ok(Fit::Not);
        }
        let has = |key: &str, values| {
            any(&[&|| Ok(self.tags()?.has(key, values)), &|| {
                Ok(self.group_tags()?.has(key, values))
            }])
        };
        let needs_region = regions.as_ref().filter(|_| self.region.is_none());
        if networks.is_none()
            && needs_region.is_none()
            && matches!(by_owner, None | Some(Ok(Some(true))))
            && tags.iter().all(|(key, values)| has(key, values) == Ok(true))
        {
            return Ok(Fit::Whole);
        }

        let fits = |place: Option<&Place<'a>>| {
            let ask = |test: &dyn Fn(&Place<'a>) -> Known<bool>| place.map_or(Ok(false), test);
            let region = || place.and_then(|it| it.scope.region.as_deref()).map(Folded::new);
            let is_tagged = |(key, values): (&String, _)| {
                any(&[&|| has(key, values), &|| {
                    ask(&|it| Ok(it.read(self.facts)?.tags.has(key, values)))
                }])
            };
            let has_other_clusters = Cell::new(false);
            let has_cluster = |patterns: &Patterns, place: &Place<'a>| {
                let all = &place.clusters(self.facts)?.names;
                let matching = all.iter().filter(|names| patterns.matches_any(*names)).count();
                has_other_clusters.set(matching < all.len());
                Ok(matching > 0)
            };
            let fits = each(&[
                &|| Ok(needs_region.is_none_or(|it| it.matches_any(&region()))),
                &|| match networks {
                    Some(names) => ask(&|it| Ok(names.matches_any(&it.read(self.facts)?.names))),
                    None => Ok(true),
                },
                &|| until(false, tags.iter().map(is_tagged)),
                &|| match clusters.as_ref().zip(by_owner.clone().transpose()?) {
                    Some((patterns, None)) => ask(&|it| has_cluster(patterns, it)),
                    Some((_, Some(by_owner))) => Ok(by_owner),
                    None => Ok(true),
                },
            ])?;
            Ok(match (fits, has_other_clusters.get()) {
                (false, _) => Fit::Not,
                (true, true) => Fit::Near,
                (true, false) => Fit::ByNetwork,
            })
        };
        match &self.places()?[..] {
            [] => fits(None),
            [place] => fits(Some(place)),
            places => {
                let answers = all(places.iter().map(|place| fits(Some(place))))?;
                let mixed = if answers.contains(&Fit::ByNetwork) { Fit::Part } else { Fit::Near };
                Ok(answers.into_iter().all_equal_value().unwrap_or(mixed))
            }
        }
    }

    /// Whether it is in no network that still exists.
    pub fn is_adrift(&self) -> Known<bool> {
        until(false, self.places()?.iter().map(|it| Ok(!it.read(self.facts)?.exists)))
    }

    fn resource(&self) -> Known<Option<Resource<'a>>> {
        once(&self.resource, || self.facts.view.resource(self.scope, self.kind, self.id)).copied()
    }

    fn tags(&self) -> Known<&FoldedTags> {
        once(&self.tags, || {
            Ok(self.resource()?.map(|it| FoldedTags::new(it.tags)).unwrap_or_default())
        })
    }

    fn group_tags(&self) -> Known<&FoldedTags> {
        once(&self.group_tags, || {
            let group = self.facts.view.group_of(self.scope, self.id)?;
            Ok(group.map(|it| FoldedTags::new(&it.tags)).unwrap_or_default())
        })
    }

    /// The names of the cluster that owns it, if one does.
    fn owner(&self) -> Known<&Vec<Folded>> {
        once(&self.owner, || {
            let (view, scope) = (&self.facts.view, self.scope);
            let tags = self.resource()?.map(|it| it.tags);
            let name = match tags.map_or(Ownership::Nobody, owner::ownership) {
                _ if self.kind == Kind::Cluster => Some(self.id.name()),
                Ownership::Owned(tag) => Some(tag.cluster),
                Ownership::Shared(_) => None,
                Ownership::Nobody => (view.group_of(scope, self.id)?)
                    .and_then(|group| group.cluster())
                    .map(ResourceId::name),
            };
            let Some(name) = name else { return Ok(Vec::new()) };
            let mut names = view.aliases(scope, name);
            // A zone's cluster runs where its links lead, and its other names show only there.
            if self.kind == Kind::Zone {
                names.extend(self.places()?.iter().flat_map(|it| view.aliases(&it.scope, name)));
            }
            Ok(names.into_iter().map(Folded::new).collect())
        })
    }

    fn places(&self) -> Known<&Vec<Rc<Place<'a>>>> {
        once(&self.places, || {
            let networks = self.networks()?.into_iter().unique();
            Ok(networks.map(|(scope, id)| self.facts.place(scope, id)).collect())
        })
    }

    /// The networks that it is in or serves, and those that netmend has itself taken it from.
    fn networks(&self) -> Known<Vec<(Scope, NetworkId)>> {
        let &Self { facts, scope, kind, id, .. } = self;
        if kind == Kind::Network {
            return Ok(vec![(scope.clone(), NetworkId(id.clone()))]);
        }
        let Some(resource) = self.resource()? else { return Ok(Vec::new()) };
        if let Some(network) = resource.network {
            return Ok(vec![(scope.clone(), network.clone())]);
        }
        let seen = facts.view.seen(scope);
        if let Some(zone) = seen.get::<Zone>(id).filter(|_| scope.is_route53()) {
            // Route 53 takes five calls a second, and netmend never touches any other zone.
            let may_go =
                !zone.public && matches!(owner::ownership(&zone.tags), Ownership::Owned(_));
            return if may_go { facts.networks_of(scope, kind, resource) } else { Ok(Vec::new()) };
        }
        let state = facts.memory.of(id);
        if scope.provider() == Provider::Aws {
            let vpc = state.cleanup.last_nat.as_ref().and_then(|nat| nat.network.clone());
            return Ok(vpc.map(|vpc| (scope.clone(), vpc)).into_iter().collect());
        }

        let mut around: Vec<_> =
            state.teardown.earlier().chain(&state.cleanup.last_vnets).cloned().collect();
        around.extend(seen.get::<Table>(id).into_iter().flat_map(Table::associated).cloned());
        around.extend(seen.get::<Nat>(id).into_iter().flat_map(|nat| nat.users.clone()));
        if kind == Kind::Table {
            around.extend(facts.made_for(scope, &resource)?.into_iter().cloned());
        } else if kind == Kind::Zone {
            around
                .extend(facts.networks_of(scope, kind, resource)?.into_iter().map(|(_, id)| id.0));
        }
        let vnets = around.into_iter().map(|id| id.top_level().unwrap_or(id));
        let vnets = vnets.filter(|id| Kind::of(id) == Some(Kind::Network));
        Ok(vnets.filter_map(|id| Some((id.azure_scope()?, NetworkId(id)))).collect())
    }
}

impl<'a> Place<'a> {
    fn read(&self, facts: &Facts<'a>) -> Known<&Labels> {
        once(&self.read, || {
            let network =
                facts.view.get_surely::<Network>(&self.scope, &self.id)?.map(Modelled::resource);
            let names = [self.id.as_str(), self.id.name()]
                .into_iter()
                .chain(network.and_then(|it| it.name));
            let tags = network.map(|it| FoldedTags::new(it.tags)).unwrap_or_default();
            Ok(Labels {
                exists: network.is_some(),
                names: names.dedup().map(Folded::new).collect(),
                tags,
            })
        })
    }

    fn clusters(&self, facts: &Facts<'a>) -> Known<&Clusters<'a>> {
        once(&self.clusters, || {
            let (view, Self { scope, id, .. }) = (&facts.view, self);
            let network = view.get::<Network>(scope, id);
            let (mut tagged, mut names) = (Vec::new(), Vec::new());
            if scope.provider() == Provider::Aws {
                let tables = view.in_network::<Table>(scope, id);
                tagged.extend(view.in_network::<Subnet>(scope, id)?.into_iter().map(|it| &it.tags));
                tagged.extend(tables?.into_iter().map(|it| &it.tags));
            } else {
                view.list::<Cluster>(scope)?;
                names.extend(view.seen_clusters_in(scope, id).into_iter().map(|it| it.id.name()));
            }
            tagged.extend(network?.map(|it| &it.tags));
            names.extend(tagged.into_iter().flat_map(owner::owner_tags).map(|tag| tag.cluster));
            let clusters: BTreeSet<_> =
                names.iter().map(|name| view.aliases(scope, name)).collect();
            let only = clusters.iter().exactly_one().ok().and_then(|names| names.first().copied());
            let mut names = clusters
                .iter()
                .map(|it| it.iter().copied().map(Folded::new).collect())
                .collect_vec();
            if names.is_empty() {
                // What netmend set up for an AKS cluster has to be taken down after it has gone.
                let served =
                    facts.memory.of(id).served.clusters.keys().filter_map(SourceId::resource);
                let served = served.filter(|id| Kind::of(id) == Some(Kind::Cluster));
                names.extend(served.map(|id| vec![Folded::new(id.name())]));
            }
            Ok(Clusters { only, names })
        })
    }
}

impl<'a> Facts<'a> {
    fn place(&self, scope: Scope, id: NetworkId) -> Rc<Place<'a>> {
        let mut places = self.rulings.places.borrow_mut();
        Rc::clone(places.entry((scope, id)).or_insert_with_key(|(scope, id)| {
            let (read, clusters) = Default::default();
            Rc::new(Place { scope: scope.clone(), id: id.clone(), read, clusters })
        }))
    }

    /// The cluster in a network, if there is exactly one.
    pub fn only_cluster(&self, scope: &Scope, network: &NetworkId) -> Known<Option<&'a str>> {
        Ok(self.place(scope.clone(), network.clone()).clusters(self)?.only)
    }
}
