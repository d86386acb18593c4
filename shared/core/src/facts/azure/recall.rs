//! The clusters that the ledger remembers for a VNet.

use std::collections::BTreeMap;

use super::{Source, Vnet};
use crate::facts::{Known, read_ahead};
use crate::id::{Origin, SourceId};
use crate::ledger::KnownCluster;
use crate::model::{Cluster, Table};

pub(super) enum Recalled<'a> {
    Aks(&'a Cluster),
    Tagged(&'a Table),
}

impl<'a> Vnet<'a, '_> {
    /// The ledger's clusters, and any other whose routes are in a table that the VNet has. A deleted
    /// cluster may have been forgotten while that table was detached, or was still being attached.
    pub(super) fn remembered(&self) -> BTreeMap<SourceId, KnownCluster> {
        let mut known = self.facts.memory.of(&self.network.id).served.clusters.clone();
        for id in
            self.attached_tables().flat_map(|table| self.facts.memory.of(table).copies.sources())
        {
            let is_tagged = *id == SourceId::tagged(&self.network.id, id.name());
            if is_tagged || matches!(id.origin(), Origin::Aks(_)) {
                known.entry(id.clone()).or_default();
            }
        }
        // Those have no name yet. Nor may one that a run noted something of without reading it.
        for (id, nameless) in known.iter_mut().filter(|(_, known)| known.name.is_empty()) {
            id.name().clone_into(&mut nameless.name);
        }
        known
    }

    /// What is left of a remembered cluster.
    pub(super) fn recall(
        &self,
        id: &SourceId,
        known: &KnownCluster,
    ) -> Known<Option<Recalled<'a>>> {
        let (view, scope) = (&self.facts.view, self.scope());
        Ok(match (id.origin(), &known.table) {
            (Origin::Aks(cluster), table) => {
                let own = table.as_ref().filter(|it| it.is_named_like_aks());
                if let Some(node_group) = own.and_then(|it| it.group()) {
                    read_ahead(view.tables_in(scope, &node_group));
                }
                view.get_surely(scope, &cluster)?.map(Recalled::Aks)
            }
            (Origin::Tagged(..) | Origin::Table(_), Some(table)) => {
                view.get_surely(scope, table)?.map(Recalled::Tagged)
            }
            (Origin::Tagged(..) | Origin::Table(_), None) => None,
        })
    }

    /// Adds those of the remembered clusters that are gone, so that their routes can be taken away.
    pub(super) fn add_the_gone<'k>(
        &self,
        known: impl Iterator<Item = (&'k SourceId, &'k KnownCluster)>,
        sources: &mut Vec<Source<'a>>,
    ) {
        for (id, known) in known {
            let is_gone = matches!(self.recall(id, known), Ok(None));
            if is_gone && sources.iter().all(|it| it.id != *id) {
                sources.push(Source::gone(self, id.clone(), &known.name));
            }
        }
    }
}
