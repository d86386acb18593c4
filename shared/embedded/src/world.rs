//! The embedded cloud as the engine meets it: a [`Cloud`] and a [`Clock`], with faults and a log.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use itertools::Itertools;
use jiff::Timestamp;
use netmend_core::id::{Account, Provider, ResourceId, Scope, TableId};
use netmend_core::inventory::{Filter, Listing, Query};
use netmend_core::model::{Kind, Resources, Table};
use netmend_core::policy::Policy;
use netmend_core::step::Step;
use netmend_core::text;

use crate::api::Api;
use crate::{Estate, Event, Mistake, Sketch};
use netmend_engine::clock::Clock;
use netmend_engine::cloud::{Cloud, CloudError};

/// 2026-01-05T09:00:00Z.
const START: Timestamp = Timestamp::constant(1_767_603_600, 0);

/// Small, so that the smallest estates have second pages to fail on.
const PAGE_SIZE: usize = 2;

/// Both clouds and their time. Clones share them.
#[derive(Clone)]
pub struct World(Arc<Mutex<Inner>>);

#[derive(Default)]
pub(crate) struct Inner {
    pub api: Api,
    pub faults: Vec<Fault>,
    /// Commands to come: when, whose, what.
    pub agenda: Vec<(Timestamp, String, String)>,
    calls: Vec<Call>,
    /// AWS: the table that each client token made.
    tokens: BTreeMap<String, TableId>,
}

/// One call by the engine.
#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    Read { query: Query, pages: usize },
    Write { at: Timestamp, step: Step, error: Option<CloudError> },
}

/// Trouble that lasts until the command `heal`.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// This page, counted from 1, fails in reads of a kind, or only in `query`, once `spare` such
    /// reads have passed.
    Page { kind: Kind, query: Option<Query>, page: usize, spare: usize },
    /// One read in so many is throttled, after the adapter's retries.
    Throttled { one_in: usize, reads: usize },
    /// The credentials do not reach this account.
    Foreign(Account),
    /// The role may not read this kind.
    Denied(Kind),
    /// This read fails, and so does any read of a part of it.
    Unknown(Query),
    /// Reading it by id fails, and lists leave it out as unreadable.
    Unreadable(ResourceId),
    /// Writes to it fail, having happened or not.
    Write { subject: ResourceId, error: CloudError, happens: bool },
    /// An Azure Policy `modify` rule: whatever is written, the subnet gets this table.
    Rewrite { subnet: ResourceId, table: Option<TableId> },
}

impl World {
    /// A world with exactly these resources, such as a snapshot's.
    pub fn new(scopes: BTreeMap<Scope, Resources>, now: Timestamp) -> Self {
        let mut inner = Inner::default();
        inner.api.now = now;
        scopes.into_iter().for_each(|(scope, resources)| inner.api.edit().add(&scope, resources));
        Self(Arc::new(Mutex::new(inner)))
    }

    /// A world built from the TOML form of a [`Sketch`].
    pub fn sketch(toml: &str) -> Result<Self, Mistake> {
        Self::build(&toml::from_str(toml)?)
    }

    pub fn build(sketch: &Sketch) -> Result<Self, Mistake> {
        let world = Self::new(BTreeMap::new(), START);
        sketch.build(&mut world.lock().api)?;
        Ok(world)
    }

    /// A world of its own with the same resources and undelivered events, but none of the faults or
    /// of the commands to come.
    pub fn fork(&self) -> Self {
        let inner = self.lock();
        let (api, tokens) = (inner.api.clone(), inner.tokens.clone());
        Self(Arc::new(Mutex::new(Inner { api, tokens, ..Inner::default() })))
    }

    /// Has another writer create more resources.
    pub fn add(&self, by: &str, sketch: &Sketch) -> Result<(), Mistake> {
        sketch.build(&mut self.as_writer(by).api)
    }

    /// Has another writer carry out a command. `tests/scenarios/README.md` lists them.
    pub fn perform(&self, by: &str, command: &str) -> Result<(), Mistake> {
        let done = self.as_writer(by).perform(command);
        done.map_err(|Mistake(cause)| Mistake(format!("{command}: {cause}")))
    }

    /// A policy that names every scope here, with these TOML settings on top. In `[[tags]]`, a
    /// short name will do, and one that stands for nothing reaches netmend as it is written.
    pub fn policy(&self, settings: &str) -> Result<Policy, Mistake> {
        let estate = self.estate();
        let mut policy: toml::Table = toml::from_str(settings)?;
        policy.insert("version".into(), 1.into());
        let scopes = estate.scopes();
        let regions = scopes.iter().filter_map(|scope| scope.region.as_deref());
        let azure = scopes.iter().filter(|scope| scope.provider() == Provider::Azure);
        for (cloud, key, names) in [
            ("aws", "regions", regions.collect_vec()),
            ("azure", "subscriptions", azure.map(|scope| &*scope.account.id).collect()),
        ] {
            if !names.is_empty()
                && let Some(table) =
                    policy.entry(cloud).or_insert(toml::Table::new().into()).as_table_mut()
            {
                table.entry(key).or_insert(names.into());
            }
        }
        let entries = policy.get_mut("tags").and_then(toml::Value::as_array_mut);
        for name in entries.into_iter().flatten().filter_map(|entry| entry.get_mut("resource")) {
            if let Some(target) = name.as_str().and_then(|name| self.target(name).ok()) {
                *name = target.into();
            }
        }
        Policy::parse(policy.to_string().as_bytes()).map_err(|error| Mistake(text::chain(&error)))
    }

    pub fn cloud(&self, provider: Provider) -> Arc<dyn Cloud> {
        Arc::new(Half(self.clone(), provider))
    }

    /// Everything as it is now. Later changes do not show in it.
    pub fn estate(&self) -> Arc<Estate> {
        self.lock().api.estate.clone()
    }

    /// See [`Estate::find`]. A deleted resource still answers to its name.
    pub fn id(&self, name: &str) -> Result<ResourceId, Mistake> {
        let api = &self.lock().api;
        let buried = || api.buried.keys().find(|id| id.name() == name).cloned();
        api.estate.find(name).or_else(|mistake| buried().ok_or(mistake))
    }

    pub fn calls(&self) -> Vec<Call> {
        self.lock().calls.clone()
    }

    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.lock().calls)
    }

    /// The events raised since the last time, netmend's own among them.
    pub fn take_events(&self) -> Vec<Event> {
        std::mem::take(&mut self.lock().api.events)
    }

    pub fn inject(&self, fault: Fault) {
        self.lock().faults.push(fault);
    }

    /// Lets time pass, and with it whatever was due.
    pub fn advance(&self, duration: Duration) {
        let inner = &mut *self.lock();
        let end = inner.api.now + duration;
        inner.agenda.sort_by_key(|(at, ..)| *at);
        for (at, by, command) in inner.agenda.extract_if(.., |(at, ..)| *at <= end).collect_vec() {
            (inner.api.now, inner.api.writer) = (at, Some(by));
            // The cloud may refuse it by now, as it would a real writer.
            inner.perform(&command).ok();
        }
        inner.api.now = end;
        for (nat, _) in inner.api.dying.clone().into_iter().filter(|(_, gone)| *gone <= end) {
            inner.api.bury(&nat);
        }
        for (id, _) in inner.api.listed.extract_if(.., |_, until| *until <= end).collect_vec() {
            inner.api.edit().terminated.remove(&id);
        }
    }

    fn as_writer(&self, by: &str) -> MutexGuard<'_, Inner> {
        let mut inner = self.lock();
        inner.api.writer = Some(by.into());
        inner
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Clock for World {
    fn now(&self) -> Timestamp {
        self.lock().api.now
    }

    async fn sleep(&self, duration: Duration) {
        self.advance(duration);
    }

    /// Nothing here runs in real time, so there is no rival to fall out of step with.
    fn jitter(&self, _: Duration) -> Duration {
        Duration::ZERO
    }
}

/// One of a world's two clouds.
struct Half(World, Provider);

#[async_trait]
impl Cloud for Half {
    async fn accounts(&self) -> Result<Vec<Account>, CloudError> {
        let estate = self.0.estate();
        let accounts = estate.scopes().into_iter().map(|scope| scope.account.clone());
        let is_reached = |it: &Account| !self.0.lock().faults.contains(&Fault::Foreign(it.clone()));
        Ok(accounts.filter(|it| it.provider == self.1 && is_reached(it)).dedup().collect())
    }

    fn now(&self) -> Option<Timestamp> {
        Some(self.0.now())
    }

    async fn read(&self, query: &Query) -> Result<Listing, CloudError> {
        self.0.lock().read(query)
    }

    async fn write(
        &self,
        scope: &Scope,
        step: &Step,
        token: &str,
    ) -> Result<Option<TableId>, CloudError> {
        let inner = &mut *self.0.as_writer("netmend");
        let fault = inner.faults.iter().find_map(|fault| match fault {
            Fault::Write { subject, error, happens } if step.target() == *subject => {
                Some((error.clone(), *happens))
            }
            _ => None,
        });
        let result = match fault {
            None => inner.write(scope, step, token),
            Some((error, true)) => inner.write(scope, step, token).and(Err(error)),
            Some((error, false)) => Err(error),
        };
        let error = result.clone().err();
        inner.calls.push(Call::Write { at: inner.api.now, step: step.clone(), error });
        result
    }
}

impl Inner {
    fn read(&mut self, query: &Query) -> Result<Listing, CloudError> {
        let mut listing = self.api.estate.answer(query)?;
        let found = &listing.resources;
        let records = found.zone_contents.iter().map(|zone| zone.records.len() + zone.links.len());
        let items = found.iter().filter(|(kind, _)| *kind == query.kind).count();
        let pages = items.max(records.sum()).div_ceil(PAGE_SIZE).max(1);
        self.calls.push(Call::Read { query: query.clone(), pages });
        for fault in &mut self.faults {
            match fault {
                Fault::Page { kind, query: only, page, spare }
                    if *kind == query.kind && only.as_ref().is_none_or(|only| only == query) =>
                {
                    if *spare == 0 && *page <= pages {
                        return Err(CloudError::Failed(format!("page {page}: HTTP 503")));
                    }
                    *spare = spare.saturating_sub(1);
                }
                Fault::Throttled { one_in, reads } => {
                    *reads += 1;
                    if reads.is_multiple_of(*one_in) {
                        return Err(CloudError::Throttled("RequestLimitExceeded".into()));
                    }
                }
                Fault::Foreign(account) if *account == query.scope.account => {
                    return Err(CloudError::Denied(format!("no role in {account}")));
                }
                Fault::Denied(kind) if *kind == query.kind => {
                    return Err(CloudError::Denied("HTTP 403".into()));
                }
                Fault::Unknown(whole)
                    if whole == query
                        || *whole == Query::new(&query.scope, query.kind, Filter::All) =>
                {
                    return Err(CloudError::Failed("it could not be read for the snapshot".into()));
                }
                Fault::Unreadable(id)
                    if listing.resources.iter().any(|(_, found)| found.id == id) =>
                {
                    if matches!(query.filter, Filter::Id(_)) {
                        return Err(CloudError::Denied("403 AuthorizationFailed".into()));
                    }
                    let mut rest = Estate::default();
                    rest.add(&query.scope, listing.resources);
                    rest.remove(id);
                    listing.resources = rest.resources(&query.scope);
                    listing.unreadable.insert(id.clone(), "its body cannot be decoded".into());
                }
                _ => {}
            }
        }
        Ok(listing)
    }

    /// Checks the step's own precondition, then makes the call.
    fn write(
        &mut self,
        scope: &Scope,
        step: &Step,
        token: &str,
    ) -> Result<Option<TableId>, CloudError> {
        let api = &mut self.api;
        let written = step.target();
        // On AWS the table that a step creates has no id yet.
        let new = ResourceId::new(written.as_str());
        let subject = written.id().unwrap_or(&new);
        let stale =
            || CloudError::Changed(format!("PreconditionFailed: {} has changed", subject.name()));
        let home = subject.azure_scope().or(api.estate.home(subject).map(|(home, _)| home));
        if home.is_some_and(|home| home != *scope) {
            return Err(CloudError::Denied(format!("{subject} is not in {scope}")));
        }
        match step {
            Step::SetTable { before, after, association, .. } => {
                if api.estate.table_of(subject) != before.as_ref()
                    || api.association(subject) != association.as_ref()
                {
                    return Err(stale());
                }
                let rewritten = self.faults.iter().find_map(|fault| match fault {
                    Fault::Rewrite { subnet, table } if subnet == subject => Some(table),
                    _ => None,
                });
                let after = after.as_ref().map(|table| TableId::new(table.target().as_str()));
                api.set_table(subject, rewritten.unwrap_or(&after).as_deref())?;
            }
            Step::CreateTable { network, location, tags, routes, .. } => {
                let mut new = Table {
                    tags: tags.clone(),
                    routes: routes.clone(),
                    ..Table::new(TableId(subject.clone()))
                };
                if scope.provider() == Provider::Azure {
                    new.location.clone_from(location);
                } else if let Some(earlier) = self.tokens.get(token) {
                    return Ok(Some(earlier.clone()));
                } else {
                    (new.id, new.network) =
                        (TableId::new(&api.fresh("rtb")), Some(network.clone()));
                }
                let id = new.id.clone();
                api.create_table(scope, new)?;
                self.tokens.insert(token.into(), id.clone());
                return Ok(Some(id));
            }
            Step::SetRoutes { changes, .. } => api.set_routes(subject, changes)?,
            Step::NameTable { name, .. } => {
                api.set_tag(subject, "netmend-route-table", Some(name))?
            }
            Step::SetNat { before, after, .. } => {
                if api.estate.subnets.get(subject).is_some_and(|subnet| subnet.nat != *before) {
                    return Err(stale());
                }
                api.set_nat(subject, after.as_deref())?;
            }
            Step::SetRecords { before, after, .. } => api.set_records(subject, before, after)?,
            Step::CreateLink { network, tags, .. } => {
                let zone = subject.top_level().filter(|_| api.estate.link(subject).is_none());
                api.link(&zone.ok_or_else(stale)?, network, tags.clone())?;
            }
            Step::Delete { uid, etag, .. } => {
                let Estate { tables, nats, addresses, zones, .. } = &*api.estate;
                let current = (tables.get(subject).map(|table| (&table.uid, &table.etag)))
                    .or(nats.get(subject).map(|nat| (&nat.uid, &nat.etag)))
                    .or(addresses.get(subject).map(|address| (&address.uid, &address.etag)))
                    .or(zones.get(subject).map(|zone| (&zone.uid, &zone.etag)))
                    .or(api.estate.link(subject).map(|link| (uid, &link.etag)));
                if current.is_some_and(|current| current != (uid, etag)) {
                    return Err(stale());
                }
                api.delete(subject)?;
            }
        }
        Ok(None)
    }
}
