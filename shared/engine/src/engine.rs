//! The engine and what it is made of.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use netmend_core::id::{Provider, Target};
use netmend_core::inventory::{Failure, Listing, Query};
use netmend_core::policy::{Discovered, Policy};
use netmend_core::step::Step;

use crate::clock::{Clock, SystemClock, WrongClock};
use crate::cloud::{Cloud, CloudError};
use crate::ledger::{Ledger, LedgerError};
use crate::publisher::Publisher;
use crate::side_by_side::a_few_at_a_time;

/// What a long run is doing.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// Accounts and subscriptions finished so far.
    Accounts { done: usize, total: usize },
    /// Of one account's networks that need something, those finished so far.
    Networks { done: usize, total: usize },
    /// A read is about to be sent.
    Reading(&'a Query),
    /// A write is about to be sent.
    Writing(&'a Step),
    /// Nothing can be done before this time.
    Waiting { until: Timestamp },
}

/// What has been found. Only a whole answer ever replaces another.
#[derive(Default)]
pub(crate) struct Answers {
    pub found: Discovered,
    /// When each cloud gave its members, and each account its regions.
    pub at: BTreeMap<Target, Timestamp>,
}

#[derive(Clone)]
pub struct Engine {
    pub(crate) policy: Policy,
    /// Shared by an engine's clones.
    pub(crate) answers: Arc<Mutex<Answers>>,
    pub(crate) clouds: BTreeMap<Provider, Arc<dyn Cloud>>,
    pub(crate) ledger: Option<Ledger>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) publishers: Vec<Arc<dyn Publisher>>,
    /// Who is at work, as the history says it.
    pub(crate) actor: Option<String>,
    pub(crate) progress: Arc<dyn Fn(Progress<'_>) + Send + Sync>,
}

impl Engine {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            answers: Arc::default(),
            clouds: BTreeMap::new(),
            ledger: None,
            clock: Arc::new(SystemClock),
            publishers: Vec::new(),
            actor: None,
            progress: Arc::new(|_| {}),
        }
    }

    /// A cloud that the policy does not name is never called.
    pub fn with_cloud(mut self, provider: Provider, cloud: Arc<dyn Cloud>) -> Self {
        if self.policy.names(provider) {
            self.clouds.insert(provider, cloud);
        }
        self
    }

    /// The same engine under another policy for the same places.
    pub fn under(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    pub fn with_ledger(mut self, ledger: Ledger) -> Self {
        self.ledger = Some(ledger);
        self
    }

    pub fn with_clock(mut self, clock: Arc<dyn Clock>) -> Self {
        self.clock = clock;
        self
    }

    pub fn with_publisher(mut self, publisher: Arc<dyn Publisher>) -> Self {
        self.publishers.push(publisher);
        self
    }

    pub fn with_actor(mut self, actor: String) -> Self {
        self.actor = Some(actor);
        self
    }

    pub fn with_progress(mut self, report: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        self.progress = Arc::new(report);
        self
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn ledger(&self) -> Result<&Ledger, LedgerError> {
        self.ledger.as_ref().ok_or(LedgerError::Missing)
    }

    /// The publisher that must have taken a deletion's warning.
    pub(crate) fn warner(&self) -> Option<&'static str> {
        self.publishers.iter().max_by_key(|it| it.reaches_people()).map(|it| it.name())
    }

    pub(crate) fn cloud(&self, provider: Provider) -> Result<&dyn Cloud, CloudError> {
        let cloud = self.clouds.get(&provider).map(Arc::as_ref);
        cloud.ok_or_else(|| CloudError::Failed(format!("{provider} is not set up here")))
    }

    /// Comes after a read and before any write, even to the ledger. A wrong time there would end a
    /// wait or a hold early, or put off a repair.
    pub fn check_clock(&self, provider: Provider) -> Result<(), WrongClock> {
        let cloud = self.clouds.get(&provider).and_then(|cloud| cloud.now());
        cloud.and_then(|cloud| WrongClock::between(self.clock.now(), cloud)).map_or(Ok(()), Err)
    }

    pub(crate) async fn read(&self, query: &Query) -> Result<Listing, CloudError> {
        (self.progress)(Progress::Reading(query));
        self.cloud(query.scope.provider())?.read(query).await
    }

    pub(crate) async fn read_all(
        &self,
        queries: Vec<Query>,
    ) -> Vec<(Query, Result<Listing, Failure>)> {
        let reads = queries.into_iter().map(|query| async move {
            let answer = self.read(&query).await.map_err(|error| Failure {
                cause: error.to_string(),
                is_denied: matches!(error, CloudError::Denied(_)),
            });
            (query, answer)
        });
        a_few_at_a_time(reads.collect()).await
    }
}
