//! The only way to see the inventory.
//!
//! Every public accessor first checks that a read stands behind its answer. If none has been tried,
//! it notes the query and answers [`Unknown::Pending`]; the engine runs the queries and plans again.
//! So the planner decides what is read, and cannot take "not read" for "not there".

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::index::{FABRIC, Index, Relation};
use crate::id::{Account, GroupId, Meaning, NetworkId, Provider, ResourceId, Scope, Target};
use crate::inventory::{Filter, Inventory, Query, Read};
use crate::model::{
    Kind, Listed, Network, Resource, ResourceGroup, Resources, Table, Tags, ZoneContents,
};
use crate::policy::Policy;
use crate::report::evidence::Unknown;
use crate::tags::{Key, Settings};

pub type Known<T> = Result<T, Unknown>;

pub struct View<'a> {
    pub(super) policy: &'a Policy,
    inventory: &'a Inventory,
    policy_tags: HashMap<&'a Meaning, Vec<&'a Tags>>,
    indexes: HashMap<&'a Scope, OnceCell<Index<'a>>>,
    wants: RefCell<BTreeSet<Query>>,
    /// The first failed read that any answer has met.
    failure: OnceCell<Unknown>,
    /// Each account's first failed read. Every piece of advice asks, and an estate has many reads.
    first_failures: OnceCell<Vec<(&'a Account, Unknown)>>,
    /// Nothing more can be read, as with a snapshot.
    closed: bool,
}

/// Collects every answer before judging any, so that their reads are asked for in one round.
pub fn all<T>(answers: impl IntoIterator<Item = Known<T>>) -> Known<Vec<T>> {
    answers.into_iter().collect::<Vec<_>>().into_iter().collect()
}

/// Drops an answer that was asked for only to get its read into this round. Whoever needs it later
/// asks again, and deals with a failure then.
pub fn read_ahead<T>(_answer: Known<T>) {}

/// An ARM id says which subscription it is in. An AWS id is taken to be in `scope`.
pub fn home(scope: &Scope, id: &ResourceId) -> Scope {
    id.azure_scope().unwrap_or_else(|| scope.clone())
}

impl<'a> View<'a> {
    pub(crate) fn new(policy: &'a Policy, inventory: &'a Inventory, closed: bool) -> Self {
        let mut policy_tags = HashMap::<_, Vec<_>>::new();
        for entry in &policy.tags {
            policy_tags.entry(entry.resource.meaning()).or_default().push(&entry.values);
        }
        let indexes = inventory.scopes.keys().map(|scope| (scope, OnceCell::new())).collect();
        let (wants, failure, first_failures) = Default::default();
        Self { policy, inventory, policy_tags, indexes, wants, failure, first_failures, closed }
    }

    /// The queries asked for so far and not yet read.
    pub fn take_wants(&self) -> BTreeSet<Query> {
        self.wants.take()
    }

    /// A failed read that something has asked about, whatever it then made of the answer.
    pub fn failure_met(&self) -> Option<Unknown> {
        // A run makes only the reads that were asked for, though a later list may have answered too.
        let mut failures =
            self.inventory.failures().filter(|(_, item, _)| !self.closed && item.is_none());
        let earlier = || failures.next().map(|(query, _, cause)| Unknown::of(query, None, cause));
        self.failure.get().cloned().or_else(earlier)
    }

    /// A failed read in an account, or in any, whether or not anything has asked about it.
    pub fn failure_in(&self, account: Option<&Account>) -> Option<Unknown> {
        let firsts = self.first_failures.get_or_init(|| {
            let firsts = self.inventory.failures().unique_by(|(query, ..)| &query.scope.account);
            firsts
                .map(|(query, item, cause)| (&query.scope.account, Unknown::of(query, item, cause)))
                .collect()
        });
        firsts.iter().find(|(its, _)| account.is_none_or(|it| it == *its)).map(|it| it.1.clone())
    }

    /// The resources of a kind that reads have shown, for going through them. There may be more.
    pub fn found<T: Listed>(&self, scope: &Scope) -> &'a [T] {
        T::list(self.seen(scope))
    }

    /// The same for one id.
    pub fn found_one<T: Listed>(&self, scope: &Scope, id: &ResourceId) -> Option<&'a T> {
        self.seen(scope).get(id)
    }

    /// The scopes of which anything was read.
    pub fn scopes(&self) -> impl Iterator<Item = &'a Scope> + use<'a> {
        self.inventory.scopes.keys()
    }

    pub fn name_of(&self, scope: &Scope, id: &ResourceId) -> Option<&'a str> {
        self.inventory.name_of(scope, id)
    }

    /// One resource, if it exists.
    pub fn get<T: Listed>(&self, scope: &Scope, id: &ResourceId) -> Known<Option<&'a T>> {
        let scope = &home(scope, id);
        match self.seen(scope).get(id) {
            Some(found) => Ok(Some(found)),
            None => self.need_one(scope, T::KIND, id).map(|()| None),
        }
    }

    /// Like [`get`](Self::get), but absence is checked by id. Listings lag, so absence from one is
    /// too weak a reason to take anything away.
    pub fn get_surely<T: Listed>(&self, scope: &Scope, id: &ResourceId) -> Known<Option<&'a T>> {
        if let Some(found) = self.get(scope, id)? {
            return Ok(Some(found));
        }
        let query = Query::id(&home(scope, id), T::KIND, id);
        match self.inventory.reads.get(&query) {
            Some(outcome) => self.judge(&query, outcome, &query.filter).map(|()| None),
            None if self.closed => Ok(None),
            None => Err(self.want(query)),
        }
    }

    /// One resource of any kind, if it exists.
    pub fn resource(
        &self,
        scope: &Scope,
        kind: Kind,
        id: &ResourceId,
    ) -> Known<Option<Resource<'a>>> {
        let scope = &home(scope, id);
        match self.seen(scope).find(kind, id) {
            Some(found) => Ok(Some(found)),
            None => self.need_one(scope, kind, id).map(|()| None),
        }
    }

    /// Every resource of a kind in a scope.
    pub fn list<T: Listed>(&self, scope: &Scope) -> Known<&'a [T]> {
        self.need(scope, T::KIND, Filter::All).map(|()| self.found(scope))
    }

    /// Every resource of a kind in a VPC, or every subnet of a VNet.
    pub fn in_network<T: Listed>(&self, scope: &Scope, network: &NetworkId) -> Known<Vec<&'a T>> {
        let scope = &home(scope, network);
        match scope.provider() {
            Provider::Aws => self.need(scope, T::KIND, Filter::Network(network.clone()))?,
            Provider::Azure => drop(self.get::<Network>(scope, network)?),
        }
        Ok(self.related(scope, Relation::In(network.0.clone())))
    }

    pub fn tables_in(&self, scope: &Scope, group: &GroupId) -> Known<Vec<&'a Table>> {
        let scope = &home(scope, group);
        self.need(scope, Kind::Table, Filter::Group(group.clone()))?;
        Ok(self.related(scope, Relation::In(group.0.clone())))
    }

    /// The resource group of an Azure resource.
    pub fn group_of(&self, scope: &Scope, id: &ResourceId) -> Known<Option<&'a ResourceGroup>> {
        id.group().map_or(Ok(None), |group| self.get(scope, &group))
    }

    pub fn zone_contents(&self, scope: &Scope, id: &ResourceId) -> Known<&'a ZoneContents> {
        // An empty listing would make the zone look empty.
        let missing = || Unknown::Missing { kind: Kind::Zone, id: id.clone() };
        self.get(scope, id)?.ok_or_else(missing)
    }

    /// A cluster's names: this one, and those that it shares the ownership of a resource with.
    pub fn aliases<'n>(&self, scope: &Scope, name: &'n str) -> BTreeSet<&'n str>
    where
        'a: 'n,
    {
        let known = self.index(scope).and_then(|index| index.aliases(name));
        known.cloned().unwrap_or_else(|| [name].into())
    }

    /// Succeeds once [`aliases`](Self::aliases) rests on everything in the scope that could show one.
    pub(super) fn need_aliases(&self, scope: &Scope) -> Known<()> {
        let kinds = FABRIC.into_iter().filter(|kind| kind.occurs_in(scope));
        all(kinds.map(|kind| self.need_most(scope, kind.listed_as(scope)))).map(drop)
    }

    /// The values of the policy's `[[tags]]` entries for a resource or anything wider.
    pub fn policy_tags(&self, target: &Target) -> &[&'a Tags] {
        self.policy_tags.get(target.meaning()).map_or(&[], Vec::as_slice)
    }

    /// Whether a `[[tags]]` entry wins over the resource's own tag, so that setting it would do nothing.
    pub fn policy_sets(&self, id: &ResourceId, key: Key) -> bool {
        let mut keys = self.policy_tags(&id.into()).iter().flat_map(|tags| tags.keys());
        keys.any(|typed| typed.trim().parse() == Ok(key))
    }

    /// What a resource's tags and its `[[tags]]` entries ask, leaving the policy's rules out.
    pub fn tagged(&self, target: impl Into<Target>, tags: &Tags) -> Settings {
        Settings::read(tags, self.policy_tags(&target.into()).iter().copied())
    }

    /// Whatever has been read of a scope, complete or not.
    pub(super) fn seen(&self, scope: &Scope) -> &'a Resources {
        self.inventory.scopes.get(scope).unwrap_or(Resources::EMPTY)
    }

    /// The resources seen so far that stand in a relation.
    pub(super) fn related<T: Listed>(&self, scope: &Scope, relation: Relation) -> Vec<&'a T> {
        let (seen, ids) = (self.seen(scope), self.related_ids(scope, T::KIND, relation));
        seen.get_each(ids).collect()
    }

    pub(super) fn related_ids(
        &self,
        scope: &Scope,
        kind: Kind,
        relation: Relation,
    ) -> &[&'a ResourceId] {
        self.index(scope).map_or(&[], |index| index.find(kind, relation))
    }

    pub(super) fn index(&self, scope: &Scope) -> Option<&Index<'a>> {
        Some(self.indexes.get(scope)?.get_or_init(|| Index::new(self.seen(scope))))
    }

    /// Succeeds once the query, or a listing of the whole scope, has been read in full.
    pub(super) fn need(&self, scope: &Scope, kind: Kind, filter: Filter) -> Known<()> {
        let query = Query::new(scope, kind, filter);
        let reads = &self.inventory.reads;
        let wider = || reads.get_key_value(&Query::new(scope, kind, Filter::All));
        match reads.get_key_value(&query).or_else(wider) {
            Some((read, outcome)) => self.judge(read, outcome, &query.filter),
            None => Err(self.want(query)),
        }
    }

    /// Succeeds once a read that would have shown the resource is complete.
    fn need_one(&self, scope: &Scope, kind: Kind, id: &ResourceId) -> Known<()> {
        let Query { kind: listed, filter, .. } = Query::showing(scope, kind, id);
        let parent = id.top_level().filter(|_| listed != kind);
        if parent.is_some_and(|parent| self.seen(scope).find(listed, &parent).is_some()) {
            return Ok(());
        }
        self.need(scope, listed, filter)
    }

    /// Like [`need`](Self::need) of everything, for a search: an item that could not be decoded is
    /// reported by itself, and does not hide the others.
    pub(super) fn need_most(&self, scope: &Scope, kind: Kind) -> Known<()> {
        let is_partial = matches!(self.outcome(scope, kind), Some(Read::Partial(_)));
        if is_partial { Ok(()) } else { self.need(scope, kind, Filter::All) }
    }

    /// How the listing of a whole scope ended.
    pub(super) fn outcome(&self, scope: &Scope, kind: Kind) -> Option<&'a Read> {
        self.inventory.reads.get(&Query::new(scope, kind, Filter::All))
    }

    fn want(&self, query: Query) -> Unknown {
        if !self.policy.covers(&query.scope) {
            return Unknown::Outside { query: Box::new(query) };
        }
        if self.closed {
            let failure = if query.kind.is_optional() { Read::NotAllowed } else { Read::Failed };
            let read = failure("it is not in the snapshot".to_owned());
            return self.judge(&query, &read, &query.filter).err().unwrap_or(Unknown::Pending);
        }
        self.wants.borrow_mut().insert(query);
        Unknown::Pending
    }

    fn judge(&self, query: &Query, outcome: &Read, wanted: &Filter) -> Known<()> {
        let matters = |id: &ResourceId| match wanted {
            Filter::Id(wanted) => id == wanted,
            Filter::Group(group) => id.group().as_ref() == Some(group),
            Filter::All | Filter::Network(_) => true,
        };
        let failure = match outcome {
            Read::Complete => return Ok(()),
            Read::NotAllowed(cause) => {
                let query = Box::new(query.clone());
                return Err(Unknown::NotAllowed { query, cause: cause.clone() });
            }
            Read::Failed(cause) => Unknown::of(query, None, cause),
            Read::Partial(unreadable) => match unreadable.iter().find(|(id, _)| matters(id)) {
                Some((id, cause)) => Unknown::of(query, Some(id), cause),
                None => return Ok(()),
            },
        };
        self.failure.get_or_init(|| failure.clone());
        Err(failure)
    }
}
