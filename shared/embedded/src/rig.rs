//! A netmend installation on the embedded cloud.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use netmend_core::id::Provider;
use netmend_core::policy::Policy;
use netmend_core::report::Report;
use netmend_core::snapshot::Snapshot;
use netmend_core::text;
use netmend_core::views::fix::{FixRequest, Prepared};
use netmend_core::work::Work;

use crate::{Event, Mistake, World};
use netmend_engine::event::Request;
use netmend_engine::ledger::Ledger;
use netmend_engine::notice::{Notice, Publisher};
use netmend_engine::selection::Selection;
use netmend_engine::{Engine, Options};

/// Only the ledger outlives a run, as between cold starts.
pub struct Rig {
    pub world: World,
    pub policy: Policy,
    pub ledger: Ledger,
    inbox: Arc<Inbox>,
}

impl Rig {
    pub fn new(world: World, policy: Policy) -> Self {
        Self { world, policy, ledger: Ledger::in_memory(), inbox: Arc::default() }
    }

    /// From the TOML of a sketch and of [`World::policy`]'s settings.
    pub fn sketch(sketch: &str, settings: &str) -> Result<Self, Mistake> {
        let world = World::sketch(sketch)?;
        let policy = world.policy(settings)?;
        Ok(Self::new(world, policy))
    }

    pub fn engine(&self) -> Engine {
        Engine::new(self.policy.clone())
            .with_cloud(Provider::Aws, self.world.cloud(Provider::Aws))
            .with_cloud(Provider::Azure, self.world.cloud(Provider::Azure))
            .with_ledger(self.ledger.clone())
            .with_clock(Arc::new(self.world.clone()))
            .with_publisher(self.inbox.clone())
    }

    pub async fn backfill(&self, options: &Options) -> Report {
        let engine = self.engine();
        let backfill = engine.backfill(&Selection::default()).await;
        let mut report = engine.run(&backfill.work, options).await.report;
        report.findings.extend(backfill.failures);
        report
    }

    pub async fn snapshot(&self) -> Snapshot {
        let engine = self.engine();
        let mut snapshot = engine.snapshot(&Selection::default()).await;
        engine.extend(&mut snapshot, Snapshot::wanted_by_any_flow).await;
        snapshot
    }

    /// `netmend fix --yes`.
    pub async fn fix(&self, request: &FixRequest) -> Result<Report, Mistake> {
        let snapshot = self.snapshot().await;
        let prepared = snapshot.prepare(&self.policy, &snapshot.audit(&self.policy), request, "");
        let Prepared { policy, work, left, .. } =
            prepared.map_err(|error| Mistake(text::chain(&error)))?;
        let options = Options { patience: Duration::from_mins(2), ..Options::apply() };
        let mut report = self.engine().under(policy).run(&work, &options).await.report;
        report.findings.extend(left);
        Ok(report)
    }

    /// Delivers the events as one batch.
    pub async fn deliver(&self, events: &[Event], options: &Options) -> Result<Report, Mistake> {
        Ok(self
            .engine()
            .run(&Event::work_with(events, &self.policy.selector_keys())?, options)
            .await
            .report)
    }

    /// What has been published since the last time.
    pub fn take_notices(&self) -> Vec<Notice> {
        std::mem::take(&mut self.inbox.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Event {
    /// Where the real decoders say that these events point.
    pub fn work(events: &[Event]) -> Result<Vec<Work>, Mistake> {
        Self::work_with(events, &[])
    }

    fn work_with(events: &[Event], keys: &[String]) -> Result<Vec<Work>, Mistake> {
        let mut work = Vec::new();
        for event in events {
            let requests = event.decode(keys).map_err(|error| Mistake(text::chain(&error)))?;
            work.extend(requests.into_iter().filter_map(|request| match request {
                Request::Work(work) => Some(work),
                _ => None,
            }));
        }
        Ok(work)
    }
}

#[derive(Default)]
struct Inbox(Mutex<Vec<Notice>>);

#[async_trait]
impl Publisher for Inbox {
    fn name(&self) -> &'static str {
        "embedded"
    }

    async fn publish(&self, notices: &[Notice]) -> Vec<Notice> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend_from_slice(notices);
        Vec::new()
    }
}
