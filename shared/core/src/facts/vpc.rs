//! A VPC, with the tables that each cluster has in it and their pod routes.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::Facts;
use super::pods::{Nodes, PodTest};
use super::view::{Known, all};
use crate::id::{AssociationId, ResourceId, Scope};
use crate::inventory::Filter;
use crate::model::{Interface, Kind, Machine, Network, Subnet, Table, tag};
use crate::owner::{self, Tool};
use crate::report::evidence::Unknown;
use crate::route::{Hop, Route};

pub struct Vpc<'a> {
    pub scope: Scope,
    pub network: &'a Network,
    pub subnets: Vec<&'a Subnet>,
    pub tables: Vec<&'a Table>,
    /// Each explicitly associated subnet's table. The rest are on the main table.
    associations: HashMap<&'a ResourceId, (&'a Table, Option<&'a AssociationId>)>,
}

/// The tables that a word in a tag stands for.
pub struct Named<'a> {
    pub tables: Vec<&'a Table>,
    /// The word is a table's id or name, and not a cluster's.
    pub directly: bool,
}

/// A table's routes that lead to machines, and whose prefixes could be pods'.
pub struct ToMachines<'a> {
    pub pods: Vec<&'a Route>,
    /// Those whose next hop is not a node of the cluster.
    pub others: Vec<&'a Route>,
}

impl<'a> Facts<'a> {
    pub fn vpc(&self, scope: &Scope, network: &'a Network) -> Known<Vpc<'a>> {
        let subnets = self.view.in_network::<Subnet>(scope, &network.id);
        let tables = self.view.in_network::<Table>(scope, &network.id);
        Ok(Vpc::new(scope, network, subnets?, tables?))
    }
}

impl<'a> Vpc<'a> {
    pub fn new(
        scope: &Scope,
        network: &'a Network,
        subnets: Vec<&'a Subnet>,
        tables: Vec<&'a Table>,
    ) -> Self {
        let ends = |&table: &&'a Table| {
            table.associations.iter().map(move |it| (&it.with, (table, it.id.as_ref())))
        };
        let associations = tables.iter().flat_map(ends).collect();
        Self { scope: scope.clone(), network, subnets, tables, associations }
    }

    pub fn is_mirror(&self, facts: &Facts<'_>, table: &Table) -> bool {
        !facts.settings(&self.scope, &table.id.0, &table.tags).mirror.is_empty()
    }

    /// The table that a subnet is explicitly associated with, and that association's id.
    pub fn association(
        &self,
        subnet: &ResourceId,
    ) -> Option<(&'a Table, Option<&'a AssociationId>)> {
        self.associations.get(subnet).copied()
    }

    /// The table that routes a subnet's traffic.
    pub fn table_of(&self, subnet: &ResourceId) -> Known<&'a Table> {
        let main = || self.tables.iter().copied().find(|table| table.main);
        let table = self.association(subnet).map(|(table, _)| table).or_else(main);
        table.ok_or_else(|| Unknown::NoMainTable { vpc: self.network.id.clone() })
    }

    /// The tables with a cluster's tag, under any of its names. Failing that, the table with this
    /// id, or those with this name. A mirror is often named after its cluster, so none counts.
    pub fn named(&self, facts: &Facts<'a>, word: &str) -> Named<'a> {
        let pick = |keep: &dyn Fn(&Table) -> bool| -> Vec<_> {
            self.tables.iter().copied().filter(|table| keep(table)).collect()
        };
        let names = facts.view.aliases(&self.scope, word);
        let tagged =
            pick(&|table| owner::owner_tags(&table.tags).any(|tag| names.contains(tag.cluster)));
        if !tagged.is_empty() {
            return Named { tables: tagged, directly: false };
        }
        let (id, lower) = (ResourceId::parse(word), word.to_lowercase());
        let has_name = |table: &Table| {
            tag(&table.tags, "Name").is_some_and(|name| name.to_lowercase() == lower)
        };
        let tables = pick(&|it| it.id.0 == id || (has_name(it) && !self.is_mirror(facts, it)));
        Named { tables, directly: true }
    }

    /// The pod routes that a cluster has written to a table. netmend's own copies are not.
    pub fn pod_routes(&self, facts: &Facts<'a>, table: &'a Table) -> Known<Vec<&'a Route>> {
        Ok(self.routes_to_machines(facts, table)?.pods)
    }

    /// The pod routes of the cluster that a word stands for. A prefix on which its tables disagree
    /// is left out.
    pub fn pod_routes_of(&self, facts: &Facts<'a>, word: &str) -> Known<Vec<&'a Route>> {
        let mut tables = self.named(facts, word).tables;
        if !tables.iter().all(|table| self.is_mirror(facts, table)) {
            tables.retain(|table| !self.is_mirror(facts, table));
        }
        let routes = all(tables.into_iter().map(|table| self.pod_routes(facts, table)))?;
        let routes = routes.into_iter().flatten().sorted_by_key(|route| &route.to).collect_vec();
        let agreed = |same: &[&'a Route]| {
            same.first().copied().filter(|first| same.iter().all(|it| it.same_path(first)))
        };
        Ok(routes.chunk_by(|a, b| a.to == b.to).filter_map(agreed).collect())
    }

    pub fn routes_to_machines(&self, facts: &Facts<'a>, table: &'a Table) -> Known<ToMachines<'a>> {
        let copies = &facts.memory.of(&table.id).copies;
        let mut test = PodTest::new(self.network, &self.subnets, Nodes::default());
        let routes: Vec<_> =
            table.routes.iter().filter(|it| test.could_pass(it) && !copies.includes(it)).collect();
        // Most tables have no route to a machine, and cost no read.
        if !routes.is_empty() {
            test.nodes = self.nodes_of(facts, table, &routes)?;
        }
        let (pods, others) = routes.into_iter().partition(|route| test.passes(route));
        Ok(ToMachines { pods, others })
    }

    fn nodes_of(&self, facts: &Facts<'a>, table: &'a Table, routes: &[&Route]) -> Known<Nodes<'a>> {
        let (view, vpc) = (&facts.view, &self.network.id);
        let names = view.cluster_names(&self.scope, &table.tags);
        let tagged = self.machines_of(facts, &names)?;
        if !tagged.is_empty() {
            return Ok(Nodes::Instances(tagged.iter().map(|machine| machine.id.key()).collect()));
        }
        let mut except = BTreeSet::new();
        if !names.is_empty() {
            // A tool tags all its nodes. If none has the tag, the cluster has none just now, and
            // whatever still runs is something else.
            let by_tool = owner::owner_tags(&table.tags)
                .any(|tag| tag.owned && tag.maker() != Tool::Kubernetes && !tag.tool.is_add_on());
            let machines = view.in_network::<Machine>(&self.scope, vpc)?.into_iter();
            let strangers =
                machines.filter(|it| by_tool || owner::memberships(&it.tags).next().is_some());
            except.extend(strangers.map(|machine| machine.id.key()));
        }
        if routes.iter().any(|route| matches!(route.via, Hop::Instance { id: None, .. })) {
            let interfaces = view.in_network::<Interface>(&self.scope, vpc)?;
            except.extend(interfaces.into_iter().filter(|it| it.managed).map(|it| it.id.key()));
        }
        Ok(Nodes::Untagged { except })
    }

    /// The machines in it that have one of these clusters' tags.
    pub fn machines_of(
        &self,
        facts: &Facts<'a>,
        names: &BTreeSet<&str>,
    ) -> Known<Vec<&'a Machine>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        facts.view.need(&self.scope, Kind::Machine, Filter::Network(self.network.id.clone()))?;
        let mut machines = facts.view.seen_members::<Machine>(&self.scope, names);
        machines.retain(|machine| machine.network.as_ref() == Some(&self.network.id));
        Ok(machines)
    }

    /// The untagged tables that may be those of a cluster that tags none: those with pod routes, or
    /// else, if the cluster shows itself in the VPC, all that are in use. Empty if there is no sign
    /// of such a cluster.
    pub fn untagged_candidates(&self, facts: &Facts<'a>, cluster: &str) -> Known<Vec<&'a Table>> {
        let untagged = self.tables.iter().filter(|it| owner::owner_tags(&it.tags).next().is_none());
        let unclaimed = || untagged.clone().copied().filter(|table| !self.is_mirror(facts, table));
        let mut written = Vec::new();
        for table in unclaimed() {
            written.extend((!self.pod_routes(facts, table)?.is_empty()).then_some(table));
        }
        if !written.is_empty() || unclaimed().next().is_none() {
            return Ok(written);
        }
        let names = BTreeSet::from([cluster]);
        let interfaces = facts.view.in_network::<Interface>(&self.scope, &self.network.id);
        let machines = self.machines_of(facts, &names)?;
        let is_its = |it: &&Interface| {
            it.control_plane_of.as_deref().is_some_and(|name| name.eq_ignore_ascii_case(cluster))
        };
        if machines.is_empty() && !interfaces?.iter().any(is_its) {
            return Ok(Vec::new());
        }
        let in_use = unclaimed().filter(|table| table.main || !table.associations.is_empty());
        Ok(in_use.collect())
    }
}
