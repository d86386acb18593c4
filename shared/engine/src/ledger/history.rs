//! One entry for every write, made before it and completed after it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};

use jiff::Timestamp;
use netmend_core::guard::Guard;
use netmend_core::id::{NetworkId, ResourceId, Scope, Target};
use netmend_core::is_default;
use netmend_core::ledger::PageId;
use netmend_core::model::{Kind, Resources};
use netmend_core::report::Reason;
use netmend_core::sealed::Sealed;
use netmend_core::step::Step;
use netmend_core::text;
use netmend_core::views::status::Deleted;
use serde::{Deserialize, Serialize};

use super::{Expect, Ledger, LedgerError, Result, Stored};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub at: Timestamp,
    pub scope: Scope,
    /// The resource that the finding was about. The step may write another, such as its mirror.
    pub resource: Target,
    pub network: Option<NetworkId>,
    /// Empty for an undo.
    pub reason: Option<Reason>,
    pub message: String,
    pub step: Step,
    pub event: Option<String>,
    pub ending: Ending,
    /// What was deleted, as netmend read it: a zone comes with its records and links.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: Resources,
    /// What was deleted, in the cloud's own form.
    #[serde(default, skip_serializing_if = "is_default")]
    pub definition: Option<serde_json::Value>,
    /// The references that its teardown had removed before this step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub removed: Vec<Step>,
    /// The function or the person that made the write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Option<String>,
    /// What the AWS resources in it were called at the time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub names: BTreeMap<ResourceId, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// Under way, or lost sight of. The next run that looks at its resource finds out how it ended.
    Unknown,
    Applied,
    /// The cloud did not perform it, for this cause. In version 1, one that timed out may have been.
    Failed(String),
    /// Never sent to the cloud.
    #[serde(rename = "abandoned")]
    NeverSent,
    /// The cloud accepted it, and a read straight afterwards showed something else.
    Overtaken,
}

impl Ending {
    pub fn is_performed(&self) -> bool {
        matches!(self, Self::Applied | Self::Overtaken)
    }
}

impl Sealed for Entry {
    const FORMAT: &'static str = "history entry";
    const MAX_BYTES: usize = 64 << 20;
}

fn folder(about: &Target) -> String {
    let zone =
        about.id().filter(|id| Kind::of(id) == Some(Kind::Link)).and_then(ResourceId::top_level);
    format!("history/{}", text::digest(zone.as_ref().map_or(about.key(), ResourceId::key)))
}

/// Version 1 keys do not have this.
const IN: &str = ".in-";

/// In the key of a deletion, so that the savings are added up without reading every entry.
const DELETES: &str = ".deletes";

/// How the key of an entry in a network ends, so that one network's history is found by listing.
fn network_mark(network: Option<&ResourceId>) -> String {
    let digest = |id: &ResourceId| text::digest(id.key()).chars().take(12).collect();
    format!("{IN}{}.json", network.map_or("none".to_owned(), digest))
}

impl Entry {
    /// A new key.
    pub fn key(&self) -> String {
        let folder = folder(&self.step.target());
        let network = network_mark(self.network.as_deref());
        let deletes = if self.step.is_delete() { DELETES } else { "" };
        format!("{folder}/{}{deletes}{network}", new_name(self.at))
    }

    /// What it has deleted, other than a part of something.
    pub fn deleted(&self) -> Option<Deleted> {
        let Step::Delete { kind, id, .. } = &self.step else { return None };
        let place = self.before.find(*kind, id).and_then(|it| it.subnet.zip(it.name));
        let role =
            place.map_or(id.key().to_owned(), |(subnet, name)| format!("{kind} {subnet} {name}"));
        let deleted = Deleted { scope: self.scope.clone(), kind: *kind, id: id.clone(), role };
        (self.ending == Ending::Applied && kind.spec().cleanup().is_some()).then_some(deleted)
    }
}

/// File names sort by time, and within one process by order too.
pub(super) fn new_name(at: Timestamp) -> String {
    static SEQUENCE: AtomicU32 = AtomicU32::new(0);
    let sequence = SEQUENCE.fetch_add(1, Ordering::Relaxed);
    format!("{:020}-{sequence:08x}-{:08x}", at.as_nanosecond(), fastrand::u32(..))
}

/// File names start with their time.
pub(super) fn is_since(since: Timestamp, key: &str) -> bool {
    key.rsplit('/').next() >= Some(&format!("{:020}", since.as_nanosecond().max(0)))
}

/// Reads files, newest first and a few at a time, until `limit` of them have given something.
pub(super) async fn newest<T, F: Future<Output = Result<Option<T>>>>(
    mut stored: Vec<Stored>,
    limit: usize,
    read: impl Fn(String) -> F,
) -> Result<Vec<T>> {
    stored.sort_by(|a, b| b.key.rsplit('/').next().cmp(&a.key.rsplit('/').next()));
    let mut found = Vec::new();
    for some in stored.chunks(limit.clamp(1, 16)) {
        let reads = futures::future::try_join_all(some.iter().map(|it| read(it.key.clone())));
        found.extend(reads.await?.into_iter().flatten());
        if found.len() >= limit {
            break;
        }
    }
    found.truncate(limit);
    Ok(found)
}

pub(super) fn leave_out(error: LedgerError) -> Result<()> {
    tracing::warn!("{}, so it is left out", text::chain(&error));
    Ok(())
}

impl Ledger {
    pub async fn record(&self, key: &str, entry: &Entry) -> Result<()> {
        let recorded = self.put(key, entry, Expect::Anything).await.map(drop);
        if Guard::RecordFirst.is_on() { recorded } else { Ok(()) }
    }

    /// Stores how a recorded write has ended. An unknown ending is stored already, and another run
    /// may since have found out the real one.
    pub async fn record_ending(&self, key: &str, entry: &Entry) -> Result<()> {
        if entry.ending == Ending::Unknown { Ok(()) } else { self.record(key, entry).await }
    }

    pub async fn entry(&self, key: &str) -> Result<Option<Entry>> {
        Ok(self.get(key).await?.map(|(entry, _)| entry))
    }

    /// Gives an entry its ending, unless its own run has meanwhile. Returns whether it did.
    pub async fn close(&self, key: &str, entry: &Entry) -> Result<bool> {
        let stored = self.get::<Entry>(key).await?;
        let Some((_, version)) = stored.filter(|(stored, _)| stored.ending == Ending::Unknown)
        else {
            return Ok(false);
        };
        match self.put(key, entry, Expect::Version(&version)).await {
            Err(error) if error.is_conflict() => Ok(false),
            written => written.map(|_| true),
        }
    }

    /// The latest writes, newest first: to one resource, within one network, or anywhere.
    /// A damaged file is left out with a warning, so that it does not hide the rest.
    pub async fn history(&self, about: Option<&ResourceId>, limit: usize) -> Result<Vec<Entry>> {
        self.history_since(Timestamp::UNIX_EPOCH, about, limit).await
    }

    pub async fn history_since(
        &self,
        since: Timestamp,
        about: Option<&ResourceId>,
        limit: usize,
    ) -> Result<Vec<Entry>> {
        self.entries(about, limit, |key| is_since(since, key), leave_out).await
    }

    /// Every entry that may be of a deletion. Version 1 keys do not say.
    pub async fn deletions(&self) -> Result<Vec<Entry>> {
        self.entries(None, usize::MAX, |key| key.contains(DELETES) || !key.contains(IN), leave_out)
            .await
    }

    /// The history for an undo, which acts on the last entry. So a damaged file is an error here.
    pub async fn whole_history(&self, of: &ResourceId, limit: usize) -> Result<Vec<Entry>> {
        self.entries(Some(of), limit, |_| true, Err).await
    }

    async fn entries(
        &self,
        about: Option<&ResourceId>,
        limit: usize,
        is_wanted: impl Fn(&str) -> bool,
        on_damage: fn(LedgerError) -> Result<()>,
    ) -> Result<Vec<Entry>> {
        let network = about.filter(|id| Kind::of(id) == Some(Kind::Network));
        let folder = about
            .filter(|_| network.is_none())
            .map_or("history".to_owned(), |id| folder(&id.into()));
        let mut stored = self.list(&folder).await?;
        // Version 1 keys do not name their network, so those are all read.
        let mark = network_mark(network);
        stored.retain(|it| network.is_none() || it.key.ends_with(&mark) || !it.key.contains(IN));
        stored.retain(|it| is_wanted(&it.key));
        let read = |key: String| async move {
            let entry = match self.entry(&key).await {
                Err(error @ LedgerError::Format { .. }) => on_damage(error).map(|()| None),
                Ok(Some(entry)) if entry.ending == Ending::Unknown && key.contains(IN) => {
                    self.if_marked(&key, entry).await
                }
                found => found,
            };
            let is_within = |it: &Entry| network.is_none_or(|id| it.network.as_deref() == Some(id));
            Ok(entry?.filter(|it| it.ending != Ending::NeverSent && is_within(it)))
        };
        newest(stored, limit, read).await
    }

    /// A write is sent only once both its entry and its mark in the book are stored, and the mark
    /// goes only once the entry has its ending. So with no mark and no ending, it was never sent.
    async fn if_marked(&self, key: &str, entry: Entry) -> Result<Option<Entry>> {
        let mut pages = self.pages(&entry.scope.account);
        if pages.load([PageId::about(&entry.resource)]).await.is_err()
            || pages.book().open_writes.contains_key(key)
        {
            return Ok(Some(entry));
        }
        Ok(self.entry(key).await?.filter(|again| again.ending != Ending::Unknown))
    }
}
