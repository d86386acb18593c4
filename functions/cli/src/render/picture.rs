//! What the picture of a network shows: clusters, their subnets, those subnets' tables, and the
//! gateways that the tables lead to.

use std::collections::HashMap;

use itertools::Itertools;
use maud::Markup;
use netmend_core::id::{NetworkId, ResourceId, TableId, TableRef, Target};
use netmend_core::model::{Nat, Resources, Subnet, Table};
use netmend_core::owner::{self, Tool};
use netmend_core::report::Outcome;
use netmend_core::route::Hop;
use netmend_core::step::Step;
use netmend_core::text::count;

use super::diagram::{Column, Diagram, Node};
use super::view::{Mark, Section, View};

/// A picture with more subnets than this leaves out the uneventful ones.
const SUBNETS_SHOWN: usize = 16;

/// The inventory, indexed once for all the pictures.
pub struct Atlas<'a> {
    view: &'a View<'a>,
    subnets: HashMap<&'a NetworkId, Vec<&'a Subnet>>,
    tables: HashMap<&'a ResourceId, &'a Table>,
    nats: HashMap<&'a ResourceId, &'a Nat>,
    /// AWS: the table of each subnet that has its own, and the main table of each VPC.
    attached: HashMap<&'a ResourceId, &'a TableId>,
    /// AKS clusters, by node subnet; or by node group, where AKS made the VNet.
    managed: HashMap<&'a ResourceId, Vec<&'a str>>,
    marks: HashMap<Target, Mark>,
    /// Each subnet's table before and after.
    moves: HashMap<&'a ResourceId, [Option<TableRef>; 2]>,
}

impl<'a> Atlas<'a> {
    pub fn new(view: &'a View<'a>) -> Self {
        let scopes = || view.inventory.scopes.values();
        let tables = || scopes().flat_map(|all: &Resources| &all.tables);
        let attached = tables().flat_map(|table| {
            let network = table.network.as_deref().filter(|_| table.main);
            let users = table.associations.iter().map(|association| &association.with);
            users.chain(network).map(|user| (user, &table.id))
        });
        let managed = scopes().flat_map(|all| &all.clusters).flat_map(|cluster| {
            let homes = cluster.node_subnets.iter().map(|subnet| &subnet.0);
            let group = cluster.node_subnets.is_empty().then_some(&cluster.node_group.0);
            homes.chain(group).map(|home| (home, cluster.id.name()))
        });
        let (mut marks, mut moves) = (HashMap::new(), HashMap::new());
        let mut mark = |id, mark: Mark| {
            marks.entry(id).and_modify(|old: &mut Mark| *old = mark.min(*old)).or_insert(mark);
        };
        for finding in view.report.findings.iter().filter(|f| f.outcome != Outcome::Ok) {
            mark(finding.resource.clone(), Mark::of(finding));
            for step in finding.steps.iter().filter(|_| !finding.is_failure()) {
                match step {
                    Step::SetTable { subnet, before, after, .. } => {
                        moves.insert(
                            &subnet.0,
                            [before.as_ref().map(TableRef::from), after.clone()],
                        );
                    }
                    Step::CreateTable { .. } => mark(step.subject(), Mark::Add),
                    Step::Delete { .. } => mark(step.subject(), Mark::Delete),
                    Step::SetRoutes { .. }
                    | Step::NameTable { .. }
                    | Step::SetNat { .. }
                    | Step::SetRecords { .. }
                    | Step::CreateLink { .. } => mark(step.subject(), Mark::Change),
                }
            }
        }
        Self {
            view,
            subnets: scopes().flat_map(|all| &all.subnets).into_group_map_by(|s| &s.network),
            tables: tables().map(|table| (&table.id.0, table)).collect(),
            nats: scopes().flat_map(|all| &all.nats).map(|nat| (&nat.id.0, nat)).collect(),
            attached: attached.collect(),
            managed: managed.into_group_map(),
            marks,
            moves,
        }
    }

    pub fn draw(&self, section: &Section) -> Option<Markup> {
        let network = section.network?;
        let mut diagram = Diagram::default();
        let all = self.subnets.get(network).map_or(&[][..], Vec::as_slice);
        let dull = |subnet: &&&'a Subnet| {
            (!self.marks.contains_key(&(&subnet.id.0).into()), self.clusters_in(subnet).is_empty())
        };
        let shown = all.iter().sorted_by_cached_key(dull).take(SUBNETS_SHOWN);
        // Subnets that end up on one table stand together, so that few lines cross.
        let shown = shown.map(|subnet| (self.tables_of(subnet), subnet));
        for (tables, subnet) in shown.sorted_by_key(|([before, after], _)| {
            (after.clone().or(before.clone()), before.clone())
        }) {
            self.subnet(&mut diagram, subnet, tables);
        }
        if let hidden @ 1.. = all.len().saturating_sub(SUBNETS_SHOWN) {
            let (name, caption) = (count(hidden, "more subnet"), "not drawn".into());
            diagram.add(Node {
                column: Column::Subnets,
                key: String::new(),
                name,
                caption,
                mark: None,
            });
        }
        // What nothing leads to is often the point: an unused table or gateway.
        for id in
            section.findings.iter().filter_map(|finding| finding.resource.id()).take(SUBNETS_SHOWN)
        {
            if self.tables.contains_key(id) {
                self.table(&mut diagram, &id.into());
            } else if self.nats.contains_key(id) {
                diagram.add(self.node(Column::Gateways, id, "NAT gateway"));
            }
        }
        diagram.svg(&format!("Clusters, subnets, route tables and gateways of {}", section.title))
    }

    fn clusters_in(&self, subnet: &'a Subnet) -> Vec<(&'a str, Tool)> {
        let by_group = || self.managed.get(&subnet.id.group().filter(|_| !subnet.app_gateway)?.0);
        if let Some(names) = self.managed.get(&subnet.id.0).or_else(by_group) {
            return names.iter().map(|name| (*name, Tool::Aks)).collect();
        }
        // An Azure subnet has no tags, so its table speaks for it.
        let table = subnet.table.as_ref().filter(|_| !subnet.app_gateway);
        let tags = table.and_then(|id| self.tables.get(&id.0)).map_or(&subnet.tags, |t| &t.tags);
        let tag = owner::owner_tags(tags).min_by_key(|tag| tag.tool);
        tag.map(|tag| (tag.cluster, tag.tool)).into_iter().collect()
    }

    fn tables_of(&self, subnet: &'a Subnet) -> [Option<TableRef>; 2] {
        let now = subnet.table.as_ref().or(self.attached.get(&subnet.id.0).copied());
        let main = self.attached.get(&subnet.network.0).copied();
        let unmoved = [now, now].map(|table| table.map(TableRef::from));
        self.moves
            .get(&subnet.id.0)
            .cloned()
            .unwrap_or(unmoved)
            .map(|table| table.or(main.map(TableRef::from)))
    }

    fn subnet(&self, diagram: &mut Diagram, subnet: &'a Subnet, tables: [Option<TableRef>; 2]) {
        let role = if subnet.app_gateway { "App Gateway" } else { "subnet" };
        let range = subnet.ranges.first().map(ToString::to_string).unwrap_or_default();
        let parts = [if subnet.zone.is_empty() { role } else { &subnet.zone }, &range];
        let node = diagram.add(self.node(Column::Subnets, &subnet.id.0, parts.join("  ").trim()));
        for (name, tool) in self.clusters_in(subnet) {
            let (key, name, caption) = (name.into(), name.into(), format!("{tool} cluster"));
            let cluster =
                diagram.add(Node { column: Column::Clusters, key, name, caption, mark: None });
            diagram.join(cluster, node, None);
        }
        let moved = tables[0] != tables[1];
        for (table, mark) in tables.into_iter().zip([Mark::Delete, Mark::Add]) {
            if let Some(table) = table {
                let table = self.table(diagram, &table.target());
                diagram.join(node, table, moved.then_some(mark));
            }
        }
        if let Some(nat) = &subnet.nat {
            let nat = diagram.add(self.node(Column::Tables, &nat.0, "NAT gateway"));
            diagram.join(node, nat, None);
        }
    }

    fn table(&self, diagram: &mut Diagram, id: &Target) -> usize {
        let Some(table) = id.id().and_then(|id| self.tables.get(id)) else {
            return diagram.add(self.node(Column::Tables, id.clone(), "route table"));
        };
        let kind = if table.main { "main route table" } else { "route table" };
        let caption = format!("{kind}, {}", count(table.routes.len(), "route"));
        let node = diagram.add(self.node(Column::Tables, id.clone(), &caption));
        for route in &table.routes {
            let caption = match &route.via {
                Hop::Nat(_) => "NAT gateway",
                Hop::Internet(_) => "internet gateway",
                Hop::Endpoint(_) => "endpoint",
                Hop::Other(_) => "next hop",
                Hop::Ip(_) | Hop::Instance { .. } if route.to.is_default() => "appliance",
                // Pod routes: there may be hundreds, and the table's caption counts them.
                Hop::Ip(_) | Hop::Instance { .. } | Hop::Local => continue,
            };
            let id = ResourceId::new(&route.via.to_string());
            let gateway = diagram.add(self.node(Column::Gateways, &id, caption));
            diagram.join(node, gateway, None);
        }
        node
    }

    fn node(&self, column: Column, id: impl Into<Target>, caption: &str) -> Node {
        let id = &id.into();
        let (key, name) = (id.key().into(), self.view.names.short(id).into());
        Node { column, key, name, caption: caption.into(), mark: self.marks.get(id).copied() }
    }
}
