//! Nodes with no way out while a NAT gateway stands unused or has just been torn down, as a teardown
//! or a removed association leaves them.

use itertools::Itertools;

use super::Facts;
use super::view::Known;
use crate::guard::Guard;
use crate::id::{NetworkId, ResourceId, Scope, SubnetId};
use crate::model::{Interface, Kind, Machine, Nat, State, Subnet, Table};
use crate::owner::memberships;

/// One subnet whose nodes have no way out.
pub struct CutOff<'a> {
    pub subnet: &'a SubnetId,
    /// A machine, or the interface of what has none.
    pub node: &'a ResourceId,
    pub table: &'a Table,
    /// The gateways that could serve it, and that no subnet is routed to.
    pub nats: Vec<&'a Nat>,
    /// If there are none: the gateways that a teardown has taken from its VPC.
    pub torn_down: Vec<ResourceId>,
}

struct Node<'a> {
    id: &'a ResourceId,
    subnet: &'a SubnetId,
    /// The clusters that it may belong to.
    clusters: Vec<&'a str>,
}

impl<'a> Facts<'a> {
    /// A private cluster has no default route on purpose, but then it has no idle gateway either.
    /// A table that somebody chose for the subnet is more likely meant than the main one, so there
    /// only a gateway of the node's own cluster counts.
    pub fn without_egress(&self, scope: &Scope, vpc: &NetworkId) -> Known<Vec<CutOff<'a>>> {
        let tables = self.tables_in_use(scope, vpc)?;
        if tables.iter().all(|table| table.leads_out()) || Guard::NoEgress.is_off() {
            return Ok(Vec::new());
        }
        let unused = self.unrouted_gateways(scope, vpc)?;
        let torn_down = self.torn_down_gateways(scope, vpc);
        if unused.is_empty() && torn_down.is_empty() {
            return Ok(Vec::new());
        }
        let cut_off = |Node { id, subnet, clusters }| {
            let own = tables.iter().find(|table| table.association_with(subnet).is_some());
            let table = *own.or(tables.iter().find(|table| table.main))?;
            let is_its = |nat: &Nat| {
                let names = memberships(&nat.tags).flat_map(|name| self.view.aliases(scope, name));
                names.collect_vec().iter().any(|name| clusters.contains(name))
            };
            let nats = unused.iter().copied().filter(|nat| table.main || is_its(nat)).collect_vec();
            let torn_down = if nats.is_empty() { torn_down.clone() } else { Vec::new() };
            let had_a_way = !(nats.is_empty() && torn_down.is_empty());
            let is_cut_off = had_a_way && !clusters.is_empty() && !table.leads_out();
            is_cut_off.then_some(CutOff { subnet, node: id, table, nats, torn_down })
        };
        Ok(self.nodes_in(scope, vpc)?.into_iter().filter_map(cut_off).collect())
    }

    fn tables_in_use(&self, scope: &Scope, vpc: &NetworkId) -> Known<Vec<&'a Table>> {
        let mut tables = self.view.in_network::<Table>(scope, vpc)?;
        tables.retain(|table| table.main || !table.associations.is_empty());
        Ok(tables)
    }

    /// A VPC's working NAT gateways to which no subnet is routed.
    pub fn unrouted_gateways(&self, scope: &Scope, vpc: &NetworkId) -> Known<Vec<&'a Nat>> {
        let tables = self.tables_in_use(scope, vpc)?;
        let mut unused = self.view.in_network::<Nat>(scope, vpc)?;
        unused.retain(|nat| {
            matches!(nat.state, State::Ready | State::Creating | State::Updating)
                && !tables.iter().any(|table| table.routes_to(&nat.id))
        });
        Ok(unused)
    }

    /// The gateways that a teardown has lately deleted in a VPC. A deletion is noted before it is sent.
    pub fn torn_down_gateways(&self, scope: &Scope, vpc: &NetworkId) -> Vec<ResourceId> {
        let noted = self.memory.of(vpc).teardown.torn_down.keys();
        let has_gone = |id: &&ResourceId| {
            Kind::of(id) == Some(Kind::Nat)
                && self.view.seen(scope).get::<Nat>(id).is_none_or(|it| it.state == State::Deleting)
        };
        noted.filter(has_gone).cloned().collect()
    }

    /// What runs pods in a VPC and needs IPv4. Fargate's pods and a participant's nodes show only as
    /// interfaces, and nothing on those says that they are.
    fn nodes_in(&self, scope: &Scope, vpc: &NetworkId) -> Known<Vec<Node<'a>>> {
        let view = &self.view;
        let (subnets, interfaces) =
            (view.in_network::<Subnet>(scope, vpc), view.in_network::<Interface>(scope, vpc));
        let machines = view.in_network::<Machine>(scope, vpc)?;
        let interfaces = interfaces?;
        if machines.is_empty() && interfaces.is_empty() {
            return Ok(Vec::new());
        }
        let subnets = subnets?;
        let node = |id, subnet: &'a Option<SubnetId>, clusters| {
            Some(Node { id, subnet: subnet.as_ref()?, clusters })
        };
        let of_machine =
            |it: &&'a Machine| node(&it.id, &it.subnet, memberships(&it.tags).collect());
        let mut nodes = machines.iter().filter_map(of_machine).collect_vec();

        let sends =
            |it: &&Interface| it.is_in_use() && it.service().is_none() && !it.belongs_to(&machines);
        let (planes, others): (Vec<_>, Vec<_>) =
            interfaces.into_iter().filter(sends).partition(|it| it.control_plane_of.is_some());
        let has_none =
            |nodes: &[Node<'_>], name| nodes.iter().all(|it| !it.clusters.contains(&name));
        let managed = planes.iter().filter_map(|it| it.control_plane_of.as_deref()).collect_vec();
        // Beside a cluster that has machines, an interface outside its subnets is more likely a database's.
        let machineless = managed.iter().copied().filter(|it| has_none(&nodes, it)).collect_vec();
        for it in others {
            let subnet = subnets.iter().find(|subnet| it.subnet.as_ref() == Some(&subnet.id));
            let of_subnet = subnet.into_iter().flat_map(|it| memberships(&it.tags));
            let of_subnet = of_subnet.flat_map(|name| view.aliases(scope, name));
            let of_subnet = of_subnet.filter(|name| it.owner.is_some() || managed.contains(name));
            let clusters =
                memberships(&it.tags).chain(of_subnet).chain(machineless.iter().copied());
            nodes.extend(node(&it.id, &it.subnet, clusters.collect()));
        }
        // A control plane needs no way out. But with no pod running, it alone shows where they start.
        let idle = planes.into_iter().filter_map(|it| {
            let name = it.control_plane_of.as_deref().filter(|name| has_none(&nodes, name))?;
            node(&it.id, &it.subnet, vec![name])
        });
        nodes.extend(idle.collect_vec());
        nodes.retain(|it| !subnets.iter().any(|own| own.id == *it.subnet && own.has_only_ipv6()));
        Ok(nodes)
    }
}
