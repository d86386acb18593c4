//! Reading and updating the ledger's documents.

use super::store::{self, Bucket, Expect, Store, StoreError, Stored, Version};
use crate::clock::{Clock, WrongClock};
use netmend_core::id::{Account, Scope};
use netmend_core::ledger::{Book, Holds, Sweeps};
use netmend_core::sealed::{SealError, Sealed};
use object_store::ObjectStore;
use object_store::memory::InMemory;
use object_store::prefix::PrefixStore;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::oneshot;
use url::Url;

const HOLDS: &str = "holds.json";

/// Tries at one conditional write. Each lost race means that another writer has finished, so only a
/// fault uses them all.
pub(super) const ATTEMPTS: u32 = 30;

/// Waits a random time, up to twice as long after each lost race, so that rivals fall out of step.
pub(super) async fn back_off(clock: &dyn Clock, attempt: u32) {
    let longest = Duration::from_millis(25) * 2_u32.pow(attempt.min(7));
    clock.sleep(clock.jitter(longest)).await;
}

#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    /// Nothing may be recorded at a time that is wrong.
    #[error(transparent)]
    Clock(#[from] WrongClock),
    #[error("cannot read {key} in the ledger")]
    Read { key: String, source: StoreError },
    #[error("cannot write {key} in the ledger")]
    Write { key: String, source: StoreError },
    #[error("cannot use {key} in the ledger")]
    Format { key: String, source: SealError },
    #[error("{0} is not a local folder such as file:///var/lib/netmend")]
    Folder(Url),
    #[error(
        "there is no ledger: set `ledger` in the policy, or NETMEND_LEDGER, to a file://, s3:// \
         or az:// URL"
    )]
    Missing,
}

pub(super) type Result<T> = std::result::Result<T, LedgerError>;

impl LedgerError {
    /// Somebody else has written the key first.
    pub(super) fn is_conflict(&self) -> bool {
        matches!(self, Self::Write { source: StoreError::Conflict, .. })
    }
}

#[derive(Clone)]
pub struct Ledger {
    pub(super) store: Arc<dyn Store>,
    pub(super) queues: Arc<Mutex<BTreeMap<Account, Arc<Queue>>>>,
}

/// A change to an account's caps, which says whether there was room.
pub(super) type Request = Box<dyn Fn(&mut Book) -> bool + Send + Sync>;
type Answer = oneshot::Sender<std::result::Result<bool, String>>;

/// The requests for an account's caps that are waiting to be saved.
#[derive(Default)]
pub(super) struct Queue {
    pub waiting: Mutex<Vec<(Request, Answer)>>,
    pub saving: tokio::sync::Mutex<()>,
}

/// A document as last read or written.
#[derive(Clone, Debug, Default)]
pub struct Document<T> {
    pub value: T,
    key: String,
    version: Option<Version>,
}

impl Ledger {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, queues: Arc::default() }
    }

    pub fn object_store(store: Arc<dyn ObjectStore>, prefix: &str) -> Self {
        Self::new(Arc::new(Bucket(Arc::new(PrefixStore::new(store, prefix)))))
    }

    pub fn in_memory() -> Self {
        Self::new(Arc::new(Bucket(Arc::new(InMemory::new()))))
    }

    pub fn folder(url: &Url) -> Result<Self> {
        let folder = url.to_file_path().ok().and_then(|root| store::Folder::new(root).ok());
        Ok(Self::new(Arc::new(folder.ok_or_else(|| LedgerError::Folder(url.clone()))?)))
    }

    /// Every account's whole book.
    pub async fn books(&self) -> Result<Vec<Book>> {
        let mut books = Vec::new();
        for account in self.accounts().await? {
            books.push(self.book(&account).await?);
        }
        Ok(books)
    }

    pub async fn book(&self, account: &Account) -> Result<Book> {
        let mut pages = self.pages(account);
        pages.load_all().await?;
        Ok(pages.into_book())
    }

    pub async fn sweeps(&self, scope: &Scope) -> Result<Document<Sweeps>> {
        self.load(format!("sweeps/{scope}.json")).await
    }

    /// The same, but a damaged one starts afresh. No decision rests on it, and it
    /// would otherwise fail `status` for good.
    pub(crate) async fn sweeps_to_write(&self, scope: &Scope) -> Result<Document<Sweeps>> {
        use SealError::{Edited, Foreign, Text, Truncated};
        match self.sweeps(scope).await {
            Err(LedgerError::Format {
                key,
                source: Text(_) | Truncated | Foreign { .. } | Edited(_),
            }) => {
                let value = Sweeps::default();
                let version = Some(self.put(&key, &value, Expect::Anything).await?);
                Ok(Document { value, key, version })
            }
            read => read,
        }
    }

    /// The scopes that have such a record.
    pub async fn swept_scopes(&self) -> Result<Vec<Scope>> {
        let scope = |key: &str| key.strip_prefix("sweeps/")?.strip_suffix(".json")?.parse().ok();
        Ok(self.list("sweeps").await?.iter().filter_map(|found| scope(&found.key)).collect())
    }

    pub async fn holds(&self) -> Result<Document<Holds>> {
        self.load(HOLDS.to_owned()).await
    }

    /// Writes a scrap of a file and reads it back, to show that the ledger can be used.
    pub async fn check(&self) -> Result<()> {
        let key = "check.json";
        self.put(key, &Holds::default(), Expect::Anything).await?;
        self.get::<Holds>(key).await?;
        self.holds().await?;
        self.books().await.map(drop)
    }

    pub(super) async fn list(&self, folder: &str) -> Result<Vec<Stored>> {
        let failed = |source| LedgerError::Read { key: folder.to_owned(), source };
        let mut stored = self.store.list(folder).await.map_err(failed)?;
        stored.retain(|found| found.key.ends_with(".json"));
        Ok(stored)
    }

    pub(crate) async fn get<T: Sealed>(&self, key: &str) -> Result<Option<(T, Version)>> {
        Ok(self.get_with_format(key).await?.map(|(value, version, _)| (value, version)))
    }

    /// Also returns the version of the format that it is in.
    pub(super) async fn get_with_format<T: Sealed>(
        &self,
        key: &str,
    ) -> Result<Option<(T, Version, u32)>> {
        let stored = self.store.get(key).await;
        let stored = stored.map_err(|source| LedgerError::Read { key: key.to_owned(), source })?;
        let Some((bytes, version)) = stored else { return Ok(None) };
        let (value, format) = T::parse_with_version(&bytes)
            .map_err(|source| LedgerError::Format { key: key.to_owned(), source })?;
        Ok(Some((value, version, format)))
    }

    pub(crate) async fn put(
        &self,
        key: &str,
        value: &impl Sealed,
        expect: Expect<'_>,
    ) -> Result<Version> {
        let written = self.store.put(key, value.to_bytes(), expect).await;
        written.map_err(|source| LedgerError::Write { key: key.to_owned(), source })
    }

    pub(super) async fn load<T: Sealed + Default>(&self, key: String) -> Result<Document<T>> {
        let (value, version) = self.get(&key).await?.unzip();
        Ok(Document { value: value.unwrap_or_default(), key, version })
    }

    /// Applies `change` to the latest version of a document, which it may have to do several times.
    pub async fn update<T, R>(
        &self,
        clock: &dyn Clock,
        document: &mut Document<T>,
        mut change: impl FnMut(&mut T) -> R + Send,
    ) -> Result<R>
    where
        T: Sealed + Default + Clone + PartialEq,
    {
        let mut attempt = 0;
        loop {
            let mut value = document.value.clone();
            let result = change(&mut value);
            if value == document.value {
                return Ok(result);
            }
            let expect = document.version.as_ref().map_or(Expect::Absent, Expect::Version);
            match self.put(&document.key, &value, expect).await {
                Ok(version) => {
                    (document.value, document.version) = (value, Some(version));
                    return Ok(result);
                }
                Err(error) if error.is_conflict() && attempt < ATTEMPTS => {
                    back_off(clock, attempt).await;
                    attempt += 1;
                    *document = self.load(document.key.clone()).await?;
                }
                Err(error) => return Err(error),
            }
        }
    }
}
