//! What the picture of a network shows: clusters, their subnets, those subnets' tables, and the
//! gateways that the tables lead to.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use maud::Markup;
use netmend_core::id::{NetworkId, Provider, ResourceId, TableId, Target};
use netmend_core::model::{Kind, Nat, Resources, Subnet, Table};
use netmend_core::owner::{self, Tool};
use netmend_core::route::Hop;
use netmend_core::step::Step;
use netmend_core::text::count;

use super::diagram::{Column, Diagram, Line, Node};
use super::effects::{Effects, Move};
use super::standing::Standing;
use super::view::{Mark, Section, View};

/// A picture has every subnet that is written, and fills up to this many with others.
const SUBNETS_SHOWN: usize = 16;
/// However many are written, there is room for this many others, such as the cluster's own.
const CONTEXT: usize = 3;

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
    effects: Effects<'a>,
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
        Self {
            view,
            subnets: scopes().flat_map(|all| &all.subnets).into_group_map_by(|s| &s.network),
            tables: tables().map(|table| (&table.id.0, table)).collect(),
            nats: scopes().flat_map(|all| &all.nats).map(|nat| (&nat.id.0, nat)).collect(),
            attached: attached.collect(),
            managed: managed.into_group_map(),
            effects: Effects::of(view.report),
        }
    }

    /// The marks that boxes can have.
    pub fn standings(&self) -> impl Iterator<Item = Standing> {
        self.effects.marks.values().map(|(standing, _)| *standing)
    }

    /// The kinds of line that the pictures have.
    pub fn lines(&self) -> impl Iterator<Item = Line> {
        let tables = self.subnets.values().flatten().map(|subnet| self.tables_of(subnet));
        let moves = tables.chain(self.effects.nat_moves.values().cloned());
        moves.flat_map(|it| it.lines().filter_map(|(_, line)| line).collect_vec())
    }

    pub fn draw(&self, section: &Section) -> Option<Markup> {
        let mut diagram = Diagram::default();
        let all = self.subnets_of(section);
        let written = all.iter().filter(|subnet| self.effects.is_written(&subnet.id.0)).count();
        let dull = |subnet: &&&'a Subnet| {
            let (id, no_cluster) = (&subnet.id.0, self.clusters_in(subnet).is_empty());
            (!self.effects.is_written(id), !self.effects.marks.contains_key(&id.into()), no_cluster)
        };
        let most = SUBNETS_SHOWN.max(written + CONTEXT);
        let shown = all.iter().sorted_by_cached_key(dull).take(most).collect_vec();
        // Subnets that end up on one table stand together, so that few lines cross. The sort is
        // stable, so what changes stays first.
        let ends = shown.iter().map(|subnet| self.tables_of(subnet).after).collect_vec();
        let places = ends.iter().map(|end| ends.iter().position(|other| other == end));
        for (_, subnet) in places.zip(shown).sorted_by_key(|(place, _)| *place) {
            self.subnet(&mut diagram, subnet);
        }
        if let hidden @ 1.. = all.len().saturating_sub(most) {
            let name = count(hidden, "more subnet");
            diagram.add(Node::plain(Column::Subnets, &name, "unchanged, and not drawn"));
        }
        // What nothing leads to is often the point: an unused table or gateway.
        for finding in &section.findings {
            let (Some(id), Some(kind)) = (finding.resource.id(), finding.kind) else { continue };
            match kind {
                _ if !self.effects.is_written(id) => continue,
                Kind::Subnet | Kind::Network => continue,
                Kind::Table => self.table(&mut diagram, &id.into()),
                Kind::Nat => self.nat(&mut diagram, &id.into()),
                _ => diagram.add(self.node(Column::Gateways, id, &kind.to_string())),
            };
        }
        diagram
            .figure(&format!("Clusters, subnets, route tables and gateways of {}", section.title))
    }

    /// Azure's gateways and tables are in no network, so theirs are the subnets that let go of them.
    fn subnets_of(&self, section: &Section) -> Vec<&'a Subnet> {
        if let Some(network) = section.network {
            return self.subnets.get(network).cloned().unwrap_or_default();
        }
        let steps = section.findings.iter().flat_map(|it| it.steps.iter().chain(&it.upcoming));
        let written: HashSet<Target> = steps.map(Step::target).collect();
        let all = self.subnets.values().flatten().copied().filter(|_| !written.is_empty());
        all.filter(|it| written.contains(&(&it.id.0).into())).sorted_by_key(|it| &it.id).collect()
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

    fn tables_of(&self, subnet: &'a Subnet) -> Move {
        let now = subnet.table.as_ref().or(self.attached.get(&subnet.id.0).copied());
        let stay = || Move::stay(now.map(|table| (&table.0).into()));
        let Move { before, after, is_real } =
            self.effects.table_moves.get(&subnet.id.0).cloned().unwrap_or_else(stay);
        let main = || self.attached.get(&subnet.network.0).map(|table| (&table.0).into());
        Move { before: before.or_else(main), after: after.or_else(main), is_real }
    }

    fn subnet(&self, diagram: &mut Diagram, subnet: &'a Subnet) {
        let role = if subnet.app_gateway { "App Gateway" } else { "subnet" };
        let range = subnet.ranges.first().map(ToString::to_string).unwrap_or_default();
        let parts = [if subnet.zone.is_empty() { role } else { &subnet.zone }, &range];
        let node = diagram.add(self.node(Column::Subnets, &subnet.id.0, parts.join(" ").trim()));
        for (name, tool) in self.clusters_in(subnet) {
            let cluster =
                diagram.add(Node::plain(Column::Clusters, name, &format!("{tool} cluster")));
            diagram.join(cluster, node, None);
        }
        for (table, line) in self.tables_of(subnet).lines() {
            let table = self.table(diagram, table);
            diagram.join(node, table, line);
        }
        let stay = Move::stay(subnet.nat.as_deref().map(Target::from));
        for (nat, line) in self.effects.nat_moves.get(&subnet.id.0).unwrap_or(&stay).lines() {
            let nat = self.nat(diagram, nat);
            diagram.join(node, nat, line);
        }
    }

    /// On Azure a subnet leads straight to its gateway, which leaves a column for the addresses.
    fn nat(&self, diagram: &mut Diagram, id: &Target) -> usize {
        if id.id().is_none_or(|id| id.provider() == Provider::Aws) {
            return diagram.add(self.node(Column::Gateways, id.clone(), "NAT gateway"));
        }
        let node = diagram.add(self.node(Column::Tables, id.clone(), "NAT gateway"));
        let nat = id.id().and_then(|id| self.nats.get(id));
        for address in nat.iter().flat_map(|nat| &nat.addresses) {
            let address = self.node(Column::Gateways, &address.0, &Kind::Address.to_string());
            let address = diagram.add(address);
            diagram.join(node, address, None);
        }
        node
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
        let target = &id.into();
        let mark = self.effects.marks.get(target).map(|&(standing, part)| {
            let is_put_off = part == Mark::Delete && !standing.is_real();
            (
                standing,
                format!("{}{}", if is_put_off { "deletion: " } else { "" }, standing.label()),
            )
        });
        // An Azure name is unique within its group, or within its VNet.
        let group =
            target.id().and_then(|id| Some(format!("{:#}/{}", id.group()?, id.in_parent())));
        let (key, id) = (target.key().into(), group.unwrap_or_else(|| target.as_str().into()));
        Node { key, id, mark, ..Node::plain(column, self.view.names.short(target), caption) }
    }
}
