//! A VNet, with what its tags ask for.

use crate::facts::{Facts, Subject};
use crate::id::{ResourceId, Scope, TableId};
use crate::ledger::made_prefix;
use crate::model::{Network, Subnet, Table};
use crate::owner;
use crate::tags::{APP_GATEWAY, Settings};
use crate::text;
use itertools::Itertools;

/// Whether a word in a tag is this table's name or id.
pub(super) fn is_called(table: &TableId, word: &str) -> bool {
    word.eq_ignore_ascii_case(table.name()) || ResourceId::parse(word) == table.0
}

/// A VNet that asks for something.
pub struct Vnet<'a, 's> {
    pub facts: &'s Facts<'a>,
    pub subject: &'s Subject,
    pub network: &'a Network,
    pub subnets: Vec<&'a Subnet>,
    pub settings: Settings,
    /// The clusters that are asked for single subnets.
    pub mirrored: Vec<String>,
}

impl Vnet<'_, '_> {
    pub fn scope(&self) -> &Scope {
        &self.subject.scope
    }

    pub fn asks_for(&self, word: &str) -> bool {
        self.settings.associate.iter().any(|asked| asked.eq_ignore_ascii_case(word))
    }

    /// The words that stand for clusters, which may be in other VNets.
    pub fn sought(&self) -> impl Iterator<Item = &String> {
        self.settings.clusters.iter().chain(&self.mirrored).unique()
    }

    /// Whether it is requested for a reason that can be seen without knowing the clusters.
    pub fn names(&self, subnet: &Subnet) -> bool {
        self.asks_for(subnet.id.name()) || (subnet.app_gateway && self.asks_for(APP_GATEWAY))
    }

    /// Whether it is requested by name, or has had nodes.
    pub fn may_need_table(&self, subnet: &Subnet) -> bool {
        self.names(subnet) || self.facts.memory.of(&subnet.id).association.node_of.is_some()
    }

    pub(super) fn attached_tables(&self) -> impl Iterator<Item = &TableId> {
        self.subnets.iter().filter_map(|subnet| subnet.table.as_ref()).unique()
    }

    pub(super) fn subnets_on(&self, table: &Table) -> impl Iterator<Item = &Subnet> {
        self.subnets.iter().copied().filter(|subnet| subnet.table.as_ref() == Some(&table.id))
    }

    /// The id and `netmend-made` value of a subnet's own mirror. Each subnet has its own, so that
    /// what one is refused does not affect another.
    pub fn mirror_for(&self, subnet: &Subnet) -> (TableId, String) {
        let network = &self.network.id;
        let suffix: String = text::digest(subnet.id.key()).chars().take(8).collect();
        // ARM allows 80 characters.
        let name: String =
            format!("{}-{}", network.name(), subnet.id.name()).chars().take(63).collect();
        let group = network.group().map(|group| group.to_string()).unwrap_or_default();
        let id = format!("{group}/providers/Microsoft.Network/routeTables/netmend-{name}-{suffix}");
        (TableId::new(&id), format!("{}-{suffix}", made_prefix(network)))
    }

    /// The name and the tag are enough to keep a mirror current after the ledger is lost.
    pub fn is_mirror_for(&self, subnet: &Subnet, table: &Table) -> bool {
        let (id, made) = self.mirror_for(subnet);
        let tagged = self.facts.view.tagged(&table.id.0, &table.tags).made.as_ref() == Some(&made);
        table.id == id && (tagged || self.facts.memory.made(&made).is_some())
    }

    /// The cluster that a table stands for, in lower case: Azure tag keys have no case of their own.
    /// A table that no cluster has tagged stands for one if `netmend-clusters` names it, or once did:
    /// losing a tag does not show that a cluster is gone.
    pub(super) fn cluster_of(&self, table: &Table) -> Option<String> {
        let is_named = self.sought().any(|word| is_called(&table.id, word));
        let is_netmends = || self.facts.view.tagged(&table.id.0, &table.tags).made.is_some();
        let mut known = self.facts.memory.of(&self.network.id).served.clusters.iter();
        let known =
            known.find(|(id, it)| id.resource().is_none() && it.table.as_ref() == Some(&table.id));
        let known = known.map(|(_, known)| known.name.as_str());
        let named = (is_named && !is_netmends()).then(|| table.id.name());
        owner_of(table).or(known).or(named).map(str::to_lowercase)
    }
}

pub(super) fn owner_of(table: &Table) -> Option<&str> {
    let owners = owner::owner_tags(&table.tags).filter(|tag| tag.owned);
    owners.min_by_key(|tag| tag.tool).map(|tag| tag.cluster)
}

/// The VNet of each subnet that has this table.
pub fn networks_on(table: &Table) -> impl Iterator<Item = ResourceId> {
    table.associated().filter_map(ResourceId::top_level)
}
