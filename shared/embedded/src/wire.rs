//! What lies between one netmend process and its clouds, its ledger and its notices. A test puts a
//! [`Meddler`] there to delay calls, to spoil them, or to kill the process.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};

use async_trait::async_trait;
use jiff::Timestamp;
use netmend_core::id::{Account, Provider, Scope, TableId};
use netmend_core::inventory::{Listing, Query};
use netmend_core::step::Step;
use netmend_engine::Engine;
use netmend_engine::cloud::{Cloud, CloudError};
use netmend_engine::ledger::{Expect, Ledger, Store, StoreError, Stored, Version};
use netmend_engine::notice::{Notice, Publisher};

use crate::World;

pub type Listed = Result<Listing, CloudError>;
pub type Written = Result<Option<TableId>, CloudError>;
pub type Fetched = Result<Option<(Vec<u8>, Version)>, StoreError>;
pub type Saved = Result<Version, StoreError>;

/// The calls of [`Cloud`], [`Store`] and [`Publisher`] that can take time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Room,
    Read,
    Write,
    Get,
    Put,
    List,
    Publish,
}

/// Where a process can be killed: on each side of a `Write`, a `Put` and a `Publish`. A death
/// anywhere else leaves the same traces as a death at one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CrashPoint {
    Before(Operation),
    After(Operation),
}

/// What a test does to a process's calls. By default each goes through at once.
///
/// A method that is given its call as a closure can answer in its place, or spoil its result.
#[async_trait]
pub trait Meddler: Send + Sync + 'static {
    async fn delay(&self, _: Operation) {}

    fn kills(&self, _: CrashPoint) -> bool {
        false
    }

    fn read(&self, _: &Query, read: impl FnOnce() -> Listed) -> Listed {
        read()
    }

    fn write(&self, _: &Scope, step: &Step, write: impl FnOnce(&Step) -> Written) -> Written {
        write(step)
    }

    fn get(&self, _key: &str, get: impl FnOnce() -> Fetched) -> Fetched {
        get()
    }

    fn put(&self, _key: &str, _bytes: &[u8], put: impl FnOnce() -> Saved) -> Saved {
        put()
    }

    /// Returns the notices that were not delivered.
    fn publish(&self, _: &[Notice]) -> Vec<Notice> {
        Vec::new()
    }
}

/// One process's connections. Once the process is killed, none of its calls returns.
pub struct Wire<M> {
    world: World,
    meddler: M,
    dead: AtomicBool,
}

impl<M: Meddler> Wire<M> {
    pub fn new(world: &World, meddler: M) -> Arc<Self> {
        Arc::new(Self { world: world.clone(), meddler, dead: false.into() })
    }

    /// Has an engine reach both clouds and its ledger this way.
    pub fn connect(self: &Arc<Self>, engine: Engine, store: Arc<dyn Store>) -> Engine {
        engine
            .with_cloud(Provider::Aws, self.cloud(Provider::Aws))
            .with_cloud(Provider::Azure, self.cloud(Provider::Azure))
            .with_ledger(self.ledger(store))
    }

    pub fn cloud(self: &Arc<Self>, provider: Provider) -> Arc<dyn Cloud> {
        Arc::new(Wired(self.clone(), self.world.cloud(provider)))
    }

    /// The store must be one in memory, which answers without waiting.
    pub fn ledger(self: &Arc<Self>, store: Arc<dyn Store>) -> Ledger {
        Ledger::new(Arc::new(Wired(self.clone(), store)))
    }

    async fn travel(&self, operation: Operation) {
        self.meddler.delay(operation).await;
        if self.dead.load(Ordering::Relaxed) {
            pending::<()>().await;
        }
    }

    async fn pass(&self, point: CrashPoint) {
        if self.meddler.kills(point) {
            self.dead.store(true, Ordering::Relaxed);
            pending::<()>().await;
        }
    }

    async fn change<T>(&self, operation: Operation, change: impl FnOnce(&M) -> T) -> T {
        self.travel(operation).await;
        self.pass(CrashPoint::Before(operation)).await;
        let result = change(&self.meddler);
        self.pass(CrashPoint::After(operation)).await;
        result
    }
}

/// A cloud or a store at the far end of a wire.
struct Wired<M, T: ?Sized>(Arc<Wire<M>>, Arc<T>);

#[async_trait]
impl<M: Meddler> Cloud for Wired<M, dyn Cloud> {
    async fn accounts(&self) -> Result<Vec<Account>, CloudError> {
        self.1.accounts().await
    }

    async fn room(&self, _: &Scope) {
        self.0.travel(Operation::Room).await;
    }

    fn now(&self) -> Option<Timestamp> {
        self.1.now()
    }

    async fn read(&self, query: &Query) -> Listed {
        self.0.travel(Operation::Read).await;
        self.0.meddler.read(query, || finish(self.1.read(query)))
    }

    async fn write(&self, scope: &Scope, step: &Step, token: &str) -> Written {
        let write = |step: &Step| finish(self.1.write(scope, step, token));
        self.0.change(Operation::Write, |meddler| meddler.write(scope, step, write)).await
    }
}

#[async_trait]
impl<M: Meddler> Store for Wired<M, dyn Store> {
    async fn get(&self, key: &str) -> Fetched {
        self.0.travel(Operation::Get).await;
        self.0.meddler.get(key, || finish(self.1.get(key)))
    }

    async fn put(&self, key: &str, bytes: Vec<u8>, expect: Expect<'_>) -> Saved {
        let put = || finish(self.1.put(key, bytes.clone(), expect));
        self.0.change(Operation::Put, |meddler| meddler.put(key, &bytes, put)).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<Stored>, StoreError> {
        self.0.travel(Operation::List).await;
        self.1.list(folder).await
    }
}

#[async_trait]
impl<M: Meddler> Publisher for Wire<M> {
    fn name(&self) -> &'static str {
        "wire"
    }

    async fn publish(&self, notices: &[Notice]) -> Vec<Notice> {
        self.change(Operation::Publish, |meddler| meddler.publish(notices)).await
    }
}

/// Runs a future that waits for nothing outside itself, as all do on the embedded cloud.
pub fn finish<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return value;
        }
    }
}
