//! What an audit has found.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::report::evidence::{Fix, Remedy};
use crate::report::{Command, Finding, FixRequest, Offer, Outcome, SetTag};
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
    pub repair: Option<Repair>,
}

/// What `fix` asks of the planner, to mend one entry. An entry about waste fills in only `tags`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Repair {
    /// The subnets and tables that the planner is to decide about.
    pub about: BTreeSet<ResourceId>,
    /// The tags that would ask for it for good.
    pub tags: Vec<SetTag>,
    /// Azure: the clusters that the entry's subnet is to reach.
    pub clusters: Vec<String>,
}

/// How many of a network's flows were traced.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub checked: usize,
    pub delegated: usize,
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
    pub flows: BTreeMap<NetworkId, Tally>,
    /// What a cluster's flows pass, or what would mend one. It is no waste, and `fix` does not delete it.
    pub needed: BTreeSet<ResourceId>,
    /// The clusters that have nodes in each subnet.
    pub residents: BTreeMap<ResourceId, Vec<String>>,
    /// The networks to which it has been narrowed.
    pub only: Option<BTreeSet<ResourceId>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub broken: usize,
    pub waste_monthly_usd: f64,
    /// The resources that are idle or left behind, those that cost nothing included.
    pub wasted: usize,
    pub unknown: usize,
    /// The flows that were traced, whatever came of them.
    pub checked: usize,
    /// Those of them that are sound up to a firewall and after it.
    pub delegated: usize,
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

impl Entry {
    /// Puts `netmend fix --delete` in place of the advice, unless that has been withheld.
    pub(super) fn leave_to_fix(&mut self, request: FixRequest, has_a_gateway: bool) {
        let Some(fix) = self.fix.as_mut().filter(|it| it.can_be_taken()) else { return };
        let tags = fix.commands.iter().filter_map(Command::as_tag).cloned().collect();
        let remedy = if has_a_gateway { Remedy::AfterItsGateway } else { Remedy::FixByDeleting };
        *fix = Fix { remedy, commands: vec![Command::Fix(request)] };
        self.repair = Some(Repair { tags, ..Repair::default() });
    }

    pub fn is_mended_above(&self) -> bool {
        self.fix.as_ref().is_some_and(|it| it.remedy == Remedy::Above)
    }

    /// Whether a broken entry takes more than netmend can do.
    pub fn needs_a_person(&self) -> bool {
        let mut commands = self.fix.iter().flat_map(|it| &it.commands);
        self.repair.is_none() || commands.any(|it| !matches!(it, Command::Fix(_)))
    }

    /// Its finding, as one that a run has not mended.
    pub fn to_left(&self) -> Finding {
        Finding { outcome: Outcome::Refuse, ..self.finding.clone() }
    }
}

impl Audit {
    pub fn about(&self, topic: Topic) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.topic == topic)
    }

    /// What has been found broken in the network that is being examined, the latest first.
    pub(super) fn broken_in(&self, network: &NetworkId) -> impl Iterator<Item = &Entry> {
        let here = self
            .entries
            .iter()
            .rev()
            .take_while(move |it| it.finding.network.as_ref() == Some(network));
        here.filter(|it| it.topic == Topic::Broken)
    }

    pub fn summary(&self) -> Summary {
        let wasted = || self.about(Topic::LeftBehind).chain(self.about(Topic::Idle));
        Summary {
            broken: self.about(Topic::Broken).count(),
            waste_monthly_usd: cents(wasted().filter_map(|it| it.finding.monthly_usd).sum()),
            wasted: wasted().count(),
            unknown: self.unknown.len(),
            checked: self.flows.values().map(|it| it.checked).sum(),
            delegated: self.flows.values().map(|it| it.delegated).sum(),
        }
    }

    /// The tags among its fixes. Of two for one key of a resource, the more pressing stands.
    pub fn suggestions(&self) -> Vec<Suggestion> {
        let mut tags = Vec::new();
        for entry in self.entries.iter().filter(|entry| entry.topic != Topic::BlocksDeletion) {
            let commands = entry.fix.iter().flat_map(|fix| &fix.commands);
            let is_offered = commands.clone().next().is_some();
            let lasting = entry.repair.iter().filter(|_| is_offered).flat_map(|it| &it.tags);
            for command in lasting.cloned().map(Command::Tag).chain(commands.cloned()) {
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
        self.only = Some(networks.iter().copied().cloned().collect());
        self.flows.retain(|id, _| networks.contains(&&id.0));
        self.unknown.retain(|unsure| networks.contains(&&unsure.network.0));
    }

    /// Ends each of netmend's own commands with these flags.
    pub fn add_flags(&mut self, flags: &str) {
        for Entry { finding, .. } in &mut self.entries {
            let is_own = |it: &&mut Offer| {
                ["netmend fix", "netmend explain"].iter().any(|verb| it.command.starts_with(verb))
            };
            for offer in finding.commands.iter_mut().filter(is_own) {
                let whole = format!("{}{flags}", offer.command);
                finding.message = finding.message.replacen(&offer.command, &whole, 1);
                offer.command = whole;
            }
        }
    }

    /// Where several repairs set one list, each sets all of it, so that none undoes another.
    pub(super) fn reconcile_tags(&mut self) {
        let is_list = |tag: &SetTag| tag.key == Key::Mirror || tag.id.provider() == Provider::Azure;
        let broken = self.entries.iter_mut().filter(|entry| entry.topic == Topic::Broken);
        let repairs = broken.flat_map(|entry| &mut entry.repair);
        let lists = repairs.flat_map(|it| &mut it.tags).filter(|tag| is_list(tag));
        let by_tag = lists.into_group_map_by(|tag| (tag.id.clone(), tag.key.to_string()));
        for same in by_tag.into_values() {
            let words = same.iter().flat_map(|tag| tag.value.split_whitespace());
            let all = words.unique_by(|word| word.to_lowercase()).join(" ");
            same.into_iter().for_each(|tag| tag.value.clone_from(&all));
        }
    }
}
