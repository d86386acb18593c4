//! What an audit has found.

use itertools::Itertools;
use serde::Serialize;

use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::report::evidence::Fix;
use crate::report::{Command, Finding, Offer, SetTag};
use crate::tags::Key;
use crate::text::cents;
use crate::views::clusters::FoundCluster;

/// Which question an entry answers, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Broken,
    LeftBehind,
    Idle,
    /// An association would block a cluster's deletion or its move to Overlay.
    BlocksDeletion,
    /// Nothing is wrong, but a tag would help.
    Advice,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub topic: Topic,
    /// Its message ends with the fix.
    pub finding: Finding,
    /// The message without the fix.
    pub evidence: String,
    pub fix: Option<Fix>,
    /// Its index in the audit's `clusters`.
    pub cluster: Option<usize>,
}

/// Something that may be broken, as far as netmend can see.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unsure {
    pub resource: ResourceId,
    pub scope: Scope,
    pub network: NetworkId,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Audit {
    /// By topic, and then the dearest first.
    pub entries: Vec<Entry>,
    pub clusters: Vec<FoundCluster>,
    pub unknown: Vec<Unsure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub broken: usize,
    pub waste_monthly_usd: f64,
    /// The resources that are idle or left behind, those that cost nothing included.
    pub wasted: usize,
    pub unknown: usize,
}

/// A tag worth setting, as `init` lists it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Suggestion {
    pub scope: Scope,
    pub resource: ResourceId,
    pub key: String,
    pub value: String,
    pub why: String,
    /// The shell command that sets it.
    #[serde(flatten)]
    pub offer: Offer,
}

impl Audit {
    pub fn about(&self, topic: Topic) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.topic == topic)
    }

    pub fn summary(&self) -> Summary {
        let wasted = || self.about(Topic::LeftBehind).chain(self.about(Topic::Idle));
        Summary {
            broken: self.about(Topic::Broken).count(),
            waste_monthly_usd: cents(wasted().filter_map(|it| it.finding.monthly_usd).sum()),
            wasted: wasted().count(),
            unknown: self.unknown.len(),
        }
    }

    /// The tags among its fixes. Of two for one key of a resource, the more pressing stands.
    pub fn suggestions(&self) -> Vec<Suggestion> {
        let mut tags = Vec::new();
        for entry in self.entries.iter().filter(|entry| entry.topic != Topic::BlocksDeletion) {
            for command in entry.fix.iter().flat_map(|fix| &fix.commands) {
                let Command::Tag(SetTag { scope, id, key, value }) = command.clone() else {
                    continue;
                };
                let (key, why, offer) = (key.to_string(), entry.evidence.clone(), command.offer());
                tags.push(Suggestion { scope, resource: id, key, value, why, offer });
            }
        }
        tags.into_iter().unique_by(|tag| (tag.resource.clone(), tag.key.clone())).collect()
    }

    /// Leaves only what concerns these networks.
    pub fn narrow(&mut self, networks: &[&ResourceId]) {
        let is_there = |it: &FoundCluster| it.networks.iter().any(|id| networks.contains(&id));
        let mut next = 0..;
        let moved = self.clusters.iter().map(|it| is_there(it).then(|| next.next())?).collect_vec();
        self.clusters.retain(is_there);
        self.entries.retain_mut(|entry| {
            entry.cluster = entry.cluster.and_then(|index| *moved.get(index)?);
            let network = entry.finding.network.as_deref();
            network.map_or(entry.cluster.is_some(), |id| networks.contains(&id))
        });
        self.unknown.retain(|unsure| networks.contains(&&unsure.network.0));
    }

    /// Where several fixes set one list, each sets all of it, so that none undoes another.
    pub(super) fn reconcile_tags(&mut self) {
        let is_list = |tag: &SetTag| tag.key == Key::Mirror || tag.id.provider() == Provider::Azure;
        let broken = self.entries.iter_mut().filter(|entry| entry.topic == Topic::Broken);
        let commands = broken.flat_map(|entry| &mut entry.fix).flat_map(|fix| &mut fix.commands);
        let tags =
            commands.filter_map(|it| if let Command::Tag(tag) = it { Some(tag) } else { None });
        let lists = tags.filter(|tag| is_list(tag));
        let by_tag = lists.into_group_map_by(|tag| (tag.id.clone(), tag.key.to_string()));
        for same in by_tag.into_values() {
            let words = same.iter().flat_map(|tag| tag.value.split_whitespace());
            let all = words.unique_by(|word| word.to_lowercase()).join(" ");
            same.into_iter().for_each(|tag| tag.value.clone_from(&all));
        }
    }
}
