//! Which table a cluster writes its pod routes to. Nothing in ARM says.
//!
//! AKS uses the table that it finds on the node subnet, and makes one only if there is none. Either
//! way it goes on writing to that table, even after somebody gives the subnet another.

use itertools::Itertools;

use super::resolve::is_named_by_controller;
use super::vnet::{networks_on, owner_of};
use super::{Source, Vnet};
use crate::facts::pods::{are_twins, ipv4_hops};
use crate::facts::view::home;
use crate::facts::{Facts, Known, all};
use crate::guard::Guard;
use crate::id::GroupId;
use crate::model::{Kind, State, Table};
use crate::route::Route;

/// Virtual Network Manager keeps its tables in a resource group of this name and the subscription's id.
const MANAGERS_GROUP: &str = "avnm_managed_resourcegroup_";

impl<'a> Source<'a> {
    pub(super) fn choose_table(&mut self, vnet: &Vnet<'a, '_>) -> Known<()> {
        let last = |subnet| self.last_table_on(vnet.facts, subnet);
        let on_nodes = self.nodes.iter().filter_map(|it| it.table.as_ref().or_else(|| last(it)));
        let on_nodes =
            all(on_nodes.unique().map(|id| vnet.facts.view.get::<Table>(vnet.scope(), id)))?;
        let (attached, brought): (Vec<_>, Vec<_>) =
            on_nodes.into_iter().flatten().partition(|table| self.owns(&table.id));
        let written = self.written(vnet.facts, self.own.clone());

        let own = match self.cluster {
            Some(_) => [attached, written],
            None => [written, attached],
        };
        let mut best = own.into_iter().find(|tables| !tables.is_empty()).unwrap_or_default();
        if best.is_empty() && self.cluster.is_some() {
            best = self.among_brought(vnet, brought)?;
        }
        if best.is_empty() {
            best.clone_from(&self.own);
        }
        match best[..] {
            [table] => self.table = Some(table),
            _ if self.own.is_empty() && !self.written(vnet.facts, best.clone()).is_empty() => {
                self.disputed = best
            }
            _ => {}
        }
        Ok(())
    }

    /// The likeliest of the tables that somebody may have brought to an AKS cluster.
    fn among_brought(
        &self,
        vnet: &Vnet<'a, '_>,
        on_nodes: Vec<&'a Table>,
    ) -> Known<Vec<&'a Table>> {
        let known =
            self.before.table.as_ref().filter(|id| !self.owns(id) && Guard::BroughtTable.is_on());
        let remembered =
            known.map(|id| vnet.facts.view.get::<Table>(vnet.scope(), id)).transpose()?.flatten();
        let is_copy = |table: &&Table| self.looks_like_a_copy(vnet, table);
        let (copies, others) =
            remembered.into_iter().chain(on_nodes.iter().copied()).partition(is_copy);
        let (copies, written) =
            (self.written(vnet.facts, copies), self.written(vnet.facts, others));
        if !written.is_empty() || !self.own.is_empty() {
            return Ok(written);
        }
        let remembers_another = known.is_some() && !remembered.iter().any(is_copy);
        if !copies.is_empty() && !remembers_another {
            // A cluster can be created on such a table, and a tag can be put on the wrong one.
            let originals = self.written_elsewhere(vnet)?;
            let signs = |tables: &[&Table]| tables.iter().map(|it| self.signs_of_writing(it)).max();
            return Ok(if signs(&copies) > signs(&originals) { copies } else { originals });
        }
        // A running cluster has pod routes somewhere. So an empty table on its node subnet was
        // swapped in, or somebody has emptied it and AKS has yet to fill it again.
        let running =
            self.cluster.is_some_and(|it| it.kubenet && it.state == State::Ready && !it.stopped);
        // For a bare node subnet that is weaker evidence, which only a person is given to judge.
        let may_search =
            !on_nodes.is_empty() || (remembered.is_none() && vnet.facts.is_for_a_person());
        if !running || !may_search || Guard::BroughtTable.is_off() {
            return Ok(remembered.map_or(on_nodes, |table| vec![table]));
        }
        let elsewhere = self.written_elsewhere(vnet)?;
        Ok(match remembered {
            // Either the ledger or the routes mislead, and acting on the wrong one is an outage.
            Some(table) => [table].into_iter().chain(elsewhere).collect(),
            None if !elsewhere.is_empty() => elsewhere,
            // The table that it was given has been deleted, and no other has taken its place.
            None if known.is_some() => Vec::new(),
            None => on_nodes,
        })
    }

    /// Virtual Network Manager copies a subnet's routes into a table of its own, and moves the subnet
    /// to that. A mirror of the cluster may have been filled by hand.
    fn looks_like_a_copy(&self, vnet: &Vnet<'a, '_>, table: &Table) -> bool {
        let is_managers = |group: GroupId| group.name().to_lowercase().starts_with(MANAGERS_GROUP);
        let words =
            || vnet.facts.settings(&home(vnet.scope(), &table.id), &table.id.0, &table.tags).mirror;
        table.id.group().is_some_and(is_managers)
            || words().iter().any(|word| self.answers_to(word))
    }

    /// How much a table looks like the one that AKS writes to: its pod routes are named after nodes,
    /// and lead to as many nodes as the cluster has.
    fn signs_of_writing(&self, table: &Table) -> (bool, bool) {
        let routes = || table.routes.iter().filter(|route| self.is_pod_route(route));
        let nodes = self.cluster.and_then(|it| it.nodes);
        (
            routes().any(|route| is_named_by_controller(route, "aks-")),
            nodes == Some(ipv4_hops(routes()).len()),
        )
    }

    /// The other tables with its pod routes: those on subnets of its VNet, or else those on none.
    /// Ranges repeat, so the latter are weak evidence, and no evidence if another cluster made them.
    fn written_elsewhere(&self, vnet: &Vnet<'a, '_>) -> Known<Vec<&'a Table>> {
        let Some(network) = self.home else { return Ok(Vec::new()) };
        let scope = home(vnet.scope(), &network.id);
        vnet.facts.view.need_most(&scope, Kind::Table)?;
        let is_in_vnet = |table: &&Table| networks_on(table).any(|it| it == network.id.0);
        let is_loose = |table: &&Table| {
            let anothers = owner_of(table)
                .is_some_and(|name| !name.eq_ignore_ascii_case(&self.name))
                || table.id.name().to_lowercase().starts_with("aks-agentpool-");
            table.associations.is_empty() && table.location == network.location && !anothers
        };
        let among = |keep: &dyn Fn(&&Table) -> bool| {
            let tables = vnet.facts.view.seen(&scope).tables.iter().filter(|it| keep(it));
            let routed = tables.filter(|it| it.routes.iter().any(|route| self.is_pod_route(route)));
            self.written(
                vnet.facts,
                routed.filter(|it| !self.looks_like_a_copy(vnet, it)).collect(),
            )
        };
        let (in_vnet, loose) = (among(&is_in_vnet), among(&is_loose));
        Ok(if in_vnet.is_empty() { loose } else { in_vnet })
    }

    /// Those of the tables that have its pod routes, other than copies. Twins count as the first.
    fn written(&self, facts: &Facts<'a>, tables: Vec<&'a Table>) -> Vec<&'a Table> {
        let mut written = Vec::<(&Table, Vec<&Route>)>::new();
        for table in tables {
            let copies = &facts.memory.of(&table.id).copies;
            let mut routes = table.routes.iter().collect_vec();
            routes.retain(|it| self.is_pod_route(it) && !copies.includes(it));
            if !routes.is_empty() && !written.iter().any(|(_, other)| are_twins(other, &routes)) {
                written.push((table, routes));
            }
        }
        written.into_iter().map(|(table, _)| table).collect()
    }
}
