//! Where the ledger's documents are kept.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use netmend_core::text;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};

/// Tells one write of a key from another.
pub type Version = String;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expect<'a> {
    Anything,
    Absent,
    Version(&'a Version),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    /// The key is not as expected: somebody else has written it.
    #[error("another writer got there first")]
    Conflict,
    #[error("{0}")]
    Failed(String),
}

type Result<T> = std::result::Result<T, StoreError>;

pub struct Stored {
    pub key: String,
    pub bytes: u64,
}

/// A key-value store with compare-and-swap.
#[async_trait]
pub trait Store: Send + Sync {
    async fn get(&self, key: &str) -> Result<Option<(Vec<u8>, Version)>>;
    async fn put(&self, key: &str, bytes: Vec<u8>, expect: Expect<'_>) -> Result<Version>;
    /// Every key below a folder.
    async fn list(&self, folder: &str) -> Result<Vec<Stored>>;
}

impl From<object_store::Error> for StoreError {
    fn from(error: object_store::Error) -> Self {
        use object_store::Error::{AlreadyExists, Precondition};
        match error {
            AlreadyExists { .. } | Precondition { .. } => Self::Conflict,
            // Its text already includes its causes.
            error => Self::Failed(error.to_string()),
        }
    }
}

/// S3, Azure Blob Storage, or memory.
pub struct Bucket(pub Arc<dyn ObjectStore>);

fn is_missing_bucket(error: &object_store::Error) -> bool {
    let (text, codes) = (error.to_string(), ["NoSuchBucket", "ContainerNotFound"]);
    codes.iter().any(|code| text.contains(&format!("<Code>{code}</Code>")))
}

fn etag(etag: Option<String>) -> Result<Version> {
    etag.ok_or_else(|| StoreError::Failed("the store gave no ETag".to_owned()))
}

#[async_trait]
impl Store for Bucket {
    async fn get(&self, key: &str) -> Result<Option<(Vec<u8>, Version)>> {
        match self.0.get(&Path::from(key)).await {
            Ok(found) => {
                let version = etag(found.meta.e_tag.clone())?;
                Ok(Some((found.bytes().await?.into(), version)))
            }
            // A store answers 404 for a missing bucket too, and that is no empty ledger.
            Err(error @ object_store::Error::NotFound { .. }) if !is_missing_bucket(&error) => {
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn put(&self, key: &str, bytes: Vec<u8>, expect: Expect<'_>) -> Result<Version> {
        let mode = match expect {
            Expect::Anything => PutMode::Overwrite,
            Expect::Absent => PutMode::Create,
            Expect::Version(etag) => {
                PutMode::Update(UpdateVersion { e_tag: Some(etag.clone()), version: None })
            }
        };
        etag(self.0.put_opts(&Path::from(key), bytes.into(), mode.into()).await?.e_tag)
    }

    async fn list(&self, folder: &str) -> Result<Vec<Stored>> {
        let stored = |found: object_store::ObjectMeta| Stored {
            key: found.location.to_string(),
            bytes: found.size,
        };
        Ok(self.0.list(Some(&Path::from(folder))).map_ok(stored).try_collect().await?)
    }
}

/// Hundredths of a second to wait for the folder's lock.
const LOCK_WAIT: u32 = 6000;

/// A local folder. `object_store` cannot compare and swap files, so a lock file makes the two one
/// step, and a file's version is a digest of it.
pub struct Folder {
    files: Bucket,
    root: PathBuf,
}

impl Folder {
    /// Creates nothing until the first write.
    pub fn new(root: PathBuf) -> Result<Self> {
        let prefix = Path::from_absolute_path(&root).map_err(object_store::Error::from)?;
        let files =
            object_store::prefix::PrefixStore::new(LocalFileSystem::new().with_fsync(true), prefix);
        Ok(Self { files: Bucket(Arc::new(files)), root })
    }

    /// Held until it is dropped, or the process ends.
    async fn lock(&self) -> Result<File> {
        let root = self.root.clone();
        let lock = tokio::task::spawn_blocking(move || {
            std::fs::create_dir_all(&root)?;
            let file = File::create(root.join(".lock"))?;
            // Writers hold it for milliseconds. One that is stopped holds it until it is killed.
            for waited in 0..LOCK_WAIT {
                match file.try_lock() {
                    Err(TryLockError::WouldBlock) if waited == 200 => {
                        tracing::warn!("waiting for another netmend to unlock {}", root.display());
                    }
                    Err(TryLockError::WouldBlock) => {}
                    locked => return locked.map(|()| file).map_err(Into::into),
                }
                std::thread::sleep(Duration::from_millis(10));
            }
            Err(std::io::Error::other("another netmend has kept it locked for a minute"))
        });
        let locked = lock.await.unwrap_or_else(|error| Err(std::io::Error::other(error)));
        locked.map_err(|error| StoreError::Failed(format!("{}: {error}", self.root.display())))
    }
}

fn digest(bytes: &[u8]) -> Version {
    text::digest(&String::from_utf8_lossy(bytes))
}

#[async_trait]
impl Store for Folder {
    async fn get(&self, key: &str) -> Result<Option<(Vec<u8>, Version)>> {
        let Some((bytes, _)) = self.files.get(key).await? else { return Ok(None) };
        let version = digest(&bytes);
        Ok(Some((bytes, version)))
    }

    async fn put(&self, key: &str, bytes: Vec<u8>, expect: Expect<'_>) -> Result<Version> {
        let _lock = self.lock().await?;
        let stored = self.get(key).await?;
        let found = stored.as_ref().map_or(Expect::Absent, |(_, version)| Expect::Version(version));
        if expect != Expect::Anything && expect != found {
            return Err(StoreError::Conflict);
        }
        let version = digest(&bytes);
        self.files.put(key, bytes, Expect::Anything).await?;
        Ok(version)
    }

    async fn list(&self, folder: &str) -> Result<Vec<Stored>> {
        self.files.list(folder).await
    }
}
