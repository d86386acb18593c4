//! Nodes with no way out while a NAT gateway stands unused, as a half-finished teardown or a
//! removed association leaves them.

use itertools::Itertools;

use super::Facts;
use super::view::Known;
use crate::guard::Guard;
use crate::id::{NetworkId, Scope, SubnetId};
use crate::model::{Machine, Nat, State, Subnet, Table};
use crate::owner::memberships;

/// One subnet whose nodes have no way out.
pub struct CutOff<'a> {
    pub subnet: &'a SubnetId,
    pub node: &'a Machine,
    pub table: &'a Table,
    /// The gateways that could serve it, and that no subnet is routed to.
    pub nats: Vec<&'a Nat>,
}

impl<'a> Facts<'a> {
    /// A private cluster has no default route on purpose, but then it has no idle gateway either.
    /// A table that somebody chose for the subnet is more likely meant than the main one, so there
    /// only a gateway of the node's own cluster counts.
    pub fn without_egress(&self, scope: &Scope, vpc: &NetworkId) -> Known<Vec<CutOff<'a>>> {
        let mut tables = self.view.in_network::<Table>(scope, vpc)?;
        tables.retain(|table| table.main || !table.associations.is_empty());
        if tables.iter().all(|table| table.leads_out()) || Guard::NoEgress.is_off() {
            return Ok(Vec::new());
        }
        let mut unused = self.view.in_network::<Nat>(scope, vpc)?;
        unused.retain(|nat| {
            matches!(nat.state, State::Ready | State::Creating | State::Updating)
                && !tables.iter().any(|table| table.routes_to(&nat.id))
        });
        if unused.is_empty() {
            return Ok(Vec::new());
        }
        let cut_off = |node: &'a Machine| {
            let (subnet, clusters) = (node.subnet.as_ref()?, memberships(&node.tags).collect_vec());
            let own = tables.iter().find(|table| table.association_with(subnet).is_some());
            let table = *own.or(tables.iter().find(|table| table.main))?;
            let is_its = |nat: &Nat| memberships(&nat.tags).any(|name| clusters.contains(&name));
            let nats = unused.iter().copied().filter(|nat| table.main || is_its(nat)).collect_vec();
            let is_cut_off = !clusters.is_empty() && !table.leads_out() && !nats.is_empty();
            is_cut_off.then_some(CutOff { subnet, node, table, nats })
        };
        let machines = self.view.in_network::<Machine>(scope, vpc)?.into_iter();
        let mut found = machines.filter_map(cut_off).collect_vec();
        if !found.is_empty() {
            let subnets = self.view.in_network::<Subnet>(scope, vpc)?;
            found.retain(|it| !subnets.iter().any(|s| s.id == *it.subnet && s.has_only_ipv6()));
        }
        Ok(found)
    }
}
