//! The tags that would help, though nothing is broken.

use itertools::Itertools;

use super::auditor::{Auditor, Site};
use super::result::Topic;
use crate::facts::azure::Source;
use crate::facts::{Known, Vpc};
use crate::id::{NetworkId, ResourceId};
use crate::model::Kind;
use crate::owner;
use crate::report::Command;
use crate::report::evidence::{Advice, Proposal, Remedy};
use crate::tags::{APP_GATEWAY, Key, NODES, Settings};
use crate::text;

impl<'a> Auditor<'_, 'a> {
    pub(super) fn hint_at_vpc(&mut self, vpc: &Vpc<'a>) -> Known<()> {
        let facts = self.facts;
        let mut suggest = |id: &ResourceId, advice: Advice, key, cluster| {
            let fix = Proposal::new(Remedy::SetUpTag, [Command::tag(&vpc.scope, id, key, cluster)]);
            self.add(
                Topic::Advice,
                Site { scope: &vpc.scope, network: &vpc.network.id, resource: id },
                &advice,
                Some(fix),
            );
        };
        let owners = vpc.tables.iter().flat_map(|table| owner::owner_tags(&table.tags));
        let Some(cluster) = owners.min_by_key(|tag| tag.tool).map(|tag| tag.cluster) else {
            return Ok(());
        };
        if facts.view.running_in(&vpc.scope, &vpc.network.id)?.is_none() {
            return Ok(());
        }
        for subnet in vpc.subnets.iter().filter(|subnet| vpc.association(&subnet.id).is_none()) {
            let settings = facts.settings(&vpc.scope, &subnet.id.0, &subnet.tags);
            if settings.associate.is_empty() && settings.route_table.is_none() {
                let advice = Advice::OnMainTable { cluster: cluster.to_owned() };
                suggest(&subnet.id, advice, Key::Associate, cluster);
            }
        }
        let (mut source, mut lacking) = (None, Vec::new());
        for &table in &vpc.tables {
            if !vpc.pod_routes(facts, table)?.is_empty() {
                source = source.or(owner::owner_tags(&table.tags).next());
            } else if !table.associations.is_empty()
                && facts.settings(&vpc.scope, &table.id.0, &table.tags).mirror.is_empty()
            {
                lacking.push(table);
            }
        }
        for (table, source) in lacking.into_iter().cartesian_product(source) {
            let advice = Advice::LacksPodRoutes { cluster: source.cluster.to_owned() };
            suggest(&table.id, advice, Key::Mirror, source.cluster);
        }
        Ok(())
    }

    /// `local` are its clusters that route their pods.
    pub(super) fn hint_at_vnet(
        &mut self,
        at: Site<'_>,
        settings: &Settings,
        local: &[&Source<'_>],
    ) {
        let tag = |on: &ResourceId, key, value: &str| {
            Proposal::new(Remedy::SetUpTag, [Command::tag(at.scope, on, key, value)])
        };
        let kubenet = || local.iter().filter(|it| it.cluster.is_some_and(|aks| aks.kubenet));
        if settings.associate.is_empty() && kubenet().next().is_some() {
            let advice = Advice::KeepTables { clusters: text::list(kubenet().map(|it| &it.name)) };
            let fix = tag(at.resource, Key::Associate, &format!("{NODES} {APP_GATEWAY}"));
            self.add(Topic::Advice, at, &advice, Some(fix));
        }
        for (source, table) in kubenet().flat_map(|it| it.own.iter().map(move |table| (it, table)))
        {
            let is_siblings = |id: &&ResourceId| {
                !source.nodes.iter().any(|subnet| subnet.id.0 == **id)
                    && id.group() != table.id.group()
            };
            for subnet in table.associated().filter(is_siblings) {
                let Some(vnet) = subnet.top_level().map(NetworkId) else { continue };
                let settings = self.facts.settings_of(at.scope, Kind::Network, &vnet);
                let managed = self.facts.memory.of(subnet).association.last_table.is_some()
                    && settings.is_ok_and(|settings| !settings.associate.is_empty());
                let (table, cluster) = (table.id.clone(), source.name.clone());
                let fix = managed.then(|| tag(&vnet, Key::Prefer, "mirror"));
                let at = Site { scope: at.scope, network: &vnet, resource: subnet };
                let advice = Advice::Blocks { table, cluster, managed };
                self.add(Topic::BlocksDeletion, at, &advice, fix);
            }
        }
    }
}
