//! One entry for every write, made before it and completed after it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU32, Ordering};

use itertools::Itertools;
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

    /// Whether it shows that its resource, which may be in no network, served this one.
    fn serves(&self, network: &ResourceId) -> bool {
        let is_in_it = |step: &Step| {
            step.target().id().and_then(ResourceId::top_level).as_ref() == Some(network)
        };
        let mut links = self.before.zone_contents.iter().flat_map(|zone| &zone.links);
        self.network.as_deref() == Some(network)
            || is_in_it(&self.step)
            || links.any(|link| link.network.0 == *network)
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

/// Is told of a damaged file. Unless it fails, the file is left out.
pub type OnDamage<'a> = &'a (dyn Fn(LedgerError) -> Result<()> + Sync);

fn leave_out(error: LedgerError) -> Result<()> {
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
        self.history_since(Timestamp::UNIX_EPOCH, about, limit, &leave_out).await
    }

    pub async fn history_since(
        &self,
        since: Timestamp,
        about: Option<&ResourceId>,
        limit: usize,
        on_damage: OnDamage<'_>,
    ) -> Result<Vec<Entry>> {
        let mut stored = match about {
            Some(network) if Kind::of(network) == Some(Kind::Network) => {
                return self.history_in(network, since, limit, on_damage).await;
            }
            Some(id) => self.list(&folder(&id.into())).await?,
            None => self.list("history").await?,
        };
        stored.retain(|it| is_since(since, &it.key));
        newest(stored, limit, |key| self.sent(key, on_damage)).await
    }

    /// Zones, addresses and most things on Azure are in no network. The writes for one of those are
    /// part of a network's history if any entry shows that it served the network.
    async fn history_in(
        &self,
        network: &ResourceId,
        since: Timestamp,
        limit: usize,
        on_damage: OnDamage<'_>,
    ) -> Result<Vec<Entry>> {
        let (inside, nowhere) = (network_mark(Some(network)), network_mark(None));
        let mut stored = self.list("history").await?;
        // Version 1 keys do not name their network.
        stored.retain(|Stored { key, .. }| {
            key.ends_with(&inside) || key.ends_with(&nowhere) || !key.contains(IN)
        });
        // A network can have any number of repairs, and none of them ties anything else to it.
        let (mut repairs, others): (Vec<_>, _) = (stored.into_iter())
            .partition(|it| it.key.ends_with(&inside) && !it.key.contains(DELETES));
        repairs.retain(|it| is_since(since, &it.key));
        let read = |key: String| async move {
            let name = key.rsplit('/').next().map(str::to_owned);
            Ok(self.sent(key, on_damage).await?.map(|entry| (name, entry)))
        };
        let (repairs, others) =
            futures::try_join!(newest(repairs, limit, read), newest(others, usize::MAX, read))?;

        let mut served = BTreeSet::new();
        for (_, entry) in others.iter().filter(|(_, entry)| entry.serves(network)) {
            served.extend(entry.resource.id().cloned());
        }
        let gateways = others.iter().flat_map(|(_, entry)| &entry.before.nats);
        let gateways = gateways.filter(|nat| served.contains(&nat.id.0));
        let addresses =
            gateways.flat_map(|nat| &nat.addresses).map(|it| it.0.clone()).collect_vec();
        served.extend(addresses);
        let others = others.into_iter().filter(|(_, entry)| {
            let is_loose = entry.network.is_none()
                && entry.resource.id().is_some_and(|id| served.contains(id));
            entry.at >= since && (is_loose || entry.serves(network))
        });
        let all = others.merge_by(repairs, |one, other| one.0 > other.0);
        Ok(all.map(|(_, entry)| entry).take(limit).collect())
    }

    /// Every entry that may be of a deletion. Version 1 keys do not say.
    pub async fn deletions(&self) -> Result<Vec<Entry>> {
        let mut stored = self.list("history").await?;
        stored.retain(|it| it.key.contains(DELETES) || !it.key.contains(IN));
        newest(stored, usize::MAX, |key| self.sent(key, &leave_out)).await
    }

    /// The history for an undo, which acts on the last entry. So a damaged file is an error here.
    pub async fn whole_history(&self, of: &ResourceId, limit: usize) -> Result<Vec<Entry>> {
        self.history_since(Timestamp::UNIX_EPOCH, Some(of), limit, &Err).await
    }

    /// An entry, unless its write was never sent.
    async fn sent(&self, key: String, on_damage: OnDamage<'_>) -> Result<Option<Entry>> {
        let entry = match self.entry(&key).await {
            Err(error @ LedgerError::Format { .. }) => on_damage(error).map(|()| None),
            Ok(Some(entry)) if entry.ending == Ending::Unknown && key.contains(IN) => {
                self.if_marked(&key, entry).await
            }
            found => found,
        };
        Ok(entry?.filter(|it| it.ending != Ending::NeverSent))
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
