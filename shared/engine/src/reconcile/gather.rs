//! Reading whatever the planner asks for, until it asks for nothing more.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::OptionFuture;
use itertools::Itertools;
use jiff::Timestamp;
use netmend_core::gate::Terms;
use netmend_core::id::{ResourceId, TableId, TableRef, Target};
use netmend_core::inventory::{Filter, Inventory, Query};
use netmend_core::ledger::{Book, Holds, Observations, PageId};
use netmend_core::model::Kind;
use netmend_core::plan::{self, Input, Plan};
use netmend_core::report::Decision;
use netmend_core::step::Step;
use netmend_core::work::{Focus, Work};
use serde_json::{Map, Value};

use super::Shared;
use crate::ledger::{LedgerError, Pages};

/// More reads of one kind than this are replaced by one listing of the scope.
const LIST_INSTEAD: usize = 8;

/// More pages than this are found by listing, which leaves out those that do not exist.
const LOAD_ALL: usize = 100;

/// Plans some work against the cloud and the ledger as they are.
pub struct Reader<'a> {
    pub(super) shared: &'a Shared<'a>,
    pub(super) work: Vec<Work>,
    /// What this run will not try again.
    pub(super) given_up: BTreeSet<Target>,
    /// The run's survey has searched the subscription for clusters.
    searched: bool,
    /// Pages that its plans will ask for. They are read beside the cloud, which saves a trip.
    expected: BTreeSet<PageId>,
    pub pages: Option<Pages>,
    pub holds: Holds,
}

/// A finished plan, and what has been done of it.
#[derive(Default)]
pub struct Gathered {
    /// When its first read began.
    pub at: Timestamp,
    pub inventory: Inventory,
    /// Resources in the cloud's own form, where a read by id gave that.
    pub definitions: BTreeMap<ResourceId, Map<String, Value>>,
    pub decisions: Vec<Decision>,
    pub referrals: Vec<(usize, Work)>,
    /// Observations that are not in the ledger yet. They go in with the first claim, to save a
    /// trip.
    pub observations: Observations,
    /// Its networks were read by themselves, and not found in a listing, which may lag.
    pub is_narrow: bool,
    /// Steps carried out so far. Subnets that share a table all list the steps that it needs.
    pub done: Vec<Step>,
    pub renamed: Vec<(TableRef, TableId)>,
}

impl<'a> Reader<'a> {
    pub fn new(shared: &'a Shared<'a>, work: Vec<Work>) -> Self {
        let pages = shared.engine.ledger.as_ref().map(|ledger| ledger.pages(shared.account));
        let (given_up, expected, holds) = Default::default();
        Self { shared, work, given_up, searched: false, expected, pages, holds }
    }

    /// A reader for a part of this one's work.
    pub(super) fn narrowed(
        &self,
        work: Vec<Work>,
        searched: bool,
        expected: BTreeSet<PageId>,
    ) -> Self {
        let (given_up, pages) = (self.given_up.clone(), self.pages.as_ref().map(Pages::unloaded));
        Self { searched, expected, given_up, pages, ..Self::new(self.shared, work) }
    }

    pub(super) fn pages(&mut self) -> Result<&mut Pages, LedgerError> {
        self.pages.as_mut().ok_or(LedgerError::Missing)
    }

    fn plan(&self, work: &[Work], inventory: &Inventory) -> Plan {
        let (options, no_book) = (self.shared.options, Book::default());
        let retry_stuck = options.write && (self.shared.sweeps || options.retry_denied);
        let approved = self.shared.approved();
        plan::plan(Input {
            policy: &self.shared.policy,
            inventory,
            book: self.pages.as_ref().map_or(&no_book, Pages::book),
            pages: self.pages.as_ref().and_then(Pages::loaded),
            searched: self.searched,
            now: self.shared.now(),
            work: &work.iter().collect_vec(),
            holds: &self.holds,
            terms: Terms {
                approved: approved.as_deref(),
                is_for_review: options.is_for_review,
                warner: self.shared.engine.warner(),
                given_up: Some(&self.given_up),
                retry_denied: options.retry_denied,
                retry_stuck,
            },
        })
    }

    pub(super) async fn gather(&mut self) -> Result<Gathered, LedgerError> {
        self.gather_from(&self.work.clone(), Inventory::default()).await
    }

    /// Plans `work`, adding to what `inventory` already has.
    pub async fn gather_from(
        &mut self,
        work: &[Work],
        inventory: Inventory,
    ) -> Result<Gathered, LedgerError> {
        let (engine, at) = (self.shared.engine, self.shared.now());
        let sweeps = work.iter().any(|work| work.focus == Focus::All);
        self.pages = self.pages.as_ref().map(Pages::unloaded);
        let mut gathered = Gathered { at, inventory, ..Gathered::default() };
        let (mut lookups, mut ledger) = (1, engine.ledger.as_ref());
        loop {
            let Gathered { inventory, definitions, .. } = &mut gathered;
            let plan = self.plan(work, inventory);
            // A hundred events about one VPC should cost one lookup, and about a hundred VPCs, a
            // few rounds. So lookups go last, and twice as many each time.
            let queries = if plan.wants.is_empty() {
                lookups *= 2;
                widened(plan.lookups.into_iter().take(lookups / 2).collect(), inventory)
            } else {
                widened(plan.wants, inventory)
            };
            if queries.is_empty() && plan.pages.is_empty() && ledger.is_none() {
                if self.shared.options.write {
                    engine.check_clock(self.shared.account.provider)?;
                }
                let Plan { decisions, observations, referrals, .. } = plan;
                let is_listing =
                    |query: &Query| query.kind == Kind::Network && query.filter == Filter::All;
                let is_narrow = !sweeps && !inventory.reads.keys().any(is_listing);
                return Ok(Gathered { decisions, referrals, observations, is_narrow, ..gathered });
            }

            // The ledger is read beside the cloud. What is read by id is about to be asked about.
            let ahead = queries.iter().filter_map(|query| match &query.filter {
                Filter::Id(id) if matches!(query.kind, Kind::Network | Kind::Table) => {
                    Some(PageId::of(id))
                }
                _ => None,
            });
            // A write whose run was lost is marked on the page of a resource that may be gone.
            let named = work.iter().filter_map(|work| work.focus.id()).map(PageId::of);
            // What a VNet remembers of its clusters is about to be asked about too.
            let loaded = self.pages.iter().filter(|pages| pages.loaded().is_some());
            let states = loaded.flat_map(|pages| pages.book().resources.values());
            let watched = states.flat_map(|state| state.watched()).map(|id| PageId::of(&id));
            let expected = watched.chain(self.expected.iter().cloned());
            let wanted: BTreeSet<_> =
                ahead.chain(named).chain(expected).chain(plan.pages).collect();
            let pages = async {
                match &mut self.pages {
                    Some(pages) if sweeps || wanted.len() > LOAD_ALL => pages.load_all().await,
                    Some(pages) => pages.load(wanted).await,
                    None => Ok(()),
                }
            };
            let unread = ledger.take();
            let holds = OptionFuture::from(unread.map(|it| it.holds()));
            let (answers, pages, holds) = futures::join!(engine.read_all(queries), pages, holds);
            pages?;
            if let Some(holds) = holds.transpose()? {
                self.holds = holds.value;
            }
            for (query, mut answer) in answers {
                let definition = answer.as_mut().ok().and_then(|listing| listing.definition.take());
                if let (Filter::Id(id), Some(Value::Object(found))) = (&query.filter, definition) {
                    // A zone and its contents are two reads of one id.
                    definitions.entry(id.clone()).or_default().extend(found);
                }
                inventory.record(query, answer);
            }
        }
    }

    /// Puts a plan's observations in the ledger.
    pub(super) async fn save(&mut self, gathered: &mut Gathered) -> Result<(), LedgerError> {
        let (seen, clock) =
            (std::mem::take(&mut gathered.observations), &*self.shared.engine.clock);
        match &mut self.pages {
            Some(pages) => pages.update(clock, |book| seen.merge_into(book)).await.map(drop),
            None => Ok(()),
        }
    }
}

/// Replaces many reads of one kind by its listing, so that no event costs more than a sweep. What
/// is still asked for after the listing is asked for by id on purpose. A listing that is asked for
/// anyway also answers for each network.
fn widened(queries: BTreeSet<Query>, inventory: &Inventory) -> Vec<Query> {
    let whole = |query: &Query| Query::new(&query.scope, query.kind, Filter::All);
    let mut widened = Vec::new();
    for (listing, alike) in &queries.into_iter().chunk_by(whole) {
        let mut alike = alike.collect_vec();
        if alike.contains(&listing) {
            alike.retain(|query| !matches!(query.filter, Filter::Network(_)));
        }
        let has_listing =
            !matches!(listing.kind, Kind::ZoneContents | Kind::AppGateway | Kind::Traffic);
        if alike.len() > LIST_INSTEAD && has_listing && !inventory.reads.contains_key(&listing) {
            widened.push(listing);
        } else {
            widened.extend(alike);
        }
    }
    widened
}
