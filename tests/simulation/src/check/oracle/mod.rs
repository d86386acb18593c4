//! What the specification says of an estate, worked out from the truth and with no help from the
//! planner. It knows only the tag spellings that the scenarios and the random estates use.

mod clusters;
mod harm;
mod parents;
mod paths;
mod pods;
mod rules;
mod teardown;
mod usage;

use netmend_core::id::{Provider, ResourceId};
use netmend_core::model::{Cluster, State, Subnet, Table};
use netmend_core::route::{Hop, Route};
use netmend_embedded::Estate;

use super::Moment;
pub use clusters::claim;
use clusters::owner;
pub use pods::PodRoute;

/// An estate, and the policy, holds and time under which it is judged.
#[derive(Clone, Copy)]
pub struct Oracle<'a>(pub &'a Estate, pub &'a Moment);

impl<'a> Oracle<'a> {
    pub fn lists(self, id: &ResourceId, key: &str, word: &str) -> bool {
        self.tag(id, key).is_some_and(|value| value.split(' ').any(|listed| listed == word))
    }

    /// The resource, and whatever passes tags down to it.
    pub fn lineage(self, id: &ResourceId) -> Vec<ResourceId> {
        let network = self.0.network_of(id).map(|network| network.0.clone());
        [Some(id.clone()), network, id.group().map(|group| group.0)].into_iter().flatten().collect()
    }

    pub fn is_held(self, id: &ResourceId) -> bool {
        !self.tag_holds(&self.family(id)).is_empty()
    }

    pub fn is_netmends(self, table: &ResourceId) -> bool {
        self.own_tag(table, "netmend-made").is_some()
    }

    pub fn consents(self, subnet: &Subnet) -> bool {
        let holder =
            if subnet.id.provider() == Provider::Aws { &subnet.id.0 } else { &subnet.network.0 };
        self.lists(holder, "netmend-allow-route-change", "true")
    }

    /// The AKS cluster in whose node group it is.
    pub fn aks_of(self, id: &ResourceId) -> Option<&'a Cluster> {
        self.0.clusters.values().find(|cluster| id.group().as_ref() == Some(&cluster.node_group))
    }

    /// The table that routes a subnet: on AWS, the main table unless it has another.
    pub fn effective_table(self, subnet: &Subnet) -> Option<&'a Table> {
        let main = || {
            self.0.tables.values().find(|t| t.main && t.network.as_ref() == Some(&subnet.network))
        };
        self.0.table_of(&subnet.id).map_or_else(main, |table| self.0.tables.get(&table.0))
    }

    /// What moving an AWS subnet from one table to another would do that needs consent.
    pub fn impact(from: &Table, to: &Table) -> Vec<String> {
        let is_public =
            |table: &Table| table.routes.iter().any(|r| matches!(r.via, Hop::Internet(_)));
        let lost = from
            .routes
            .iter()
            .filter(|route| !has(to, route))
            .map(|route| format!("loses {route}"));
        let local =
            || from.routes.iter().filter(|it| it.via == Hop::Local).filter_map(|it| it.to.prefix());
        let diverted = (to.routes.iter().filter(|route| !has(from, route)))
            .filter(|route| route.to.prefix().is_some_and(|to| local().any(|it| it.contains(&to))))
            .map(|route| format!("sends local traffic by {route}"));
        lost.chain(diverted)
            .chain((is_public(to) && !is_public(from)).then(|| "turns public".into()))
            .collect()
    }

    pub fn node_cluster(self, subnet: &Subnet) -> Option<&'a Cluster> {
        self.0.clusters.values().find(|cluster| cluster.node_subnets.contains(&subnet.id))
    }

    /// Whether a tag asks netmend to manage the subnet's table.
    pub fn is_requested(self, subnet: &Subnet) -> bool {
        let asks = |word| self.lists(&subnet.network, "netmend-associate", word);
        subnet.tags.contains_key("netmend-route-table")
            || self.tag(&subnet.id, "netmend-associate").is_some()
            || asks(subnet.id.name())
            || (subnet.app_gateway && asks("@app-gateway"))
            || (self.node_cluster(subnet).is_some() && asks("@nodes"))
    }

    /// The AKS clusters whose pods a subnet should reach.
    pub fn served(self, subnet: &Subnet) -> Vec<&'a Cluster> {
        let serves = |cluster: &&Cluster| match self.tag(&subnet.network, "netmend-clusters") {
            Some(name) => name == cluster.id.name(),
            None => {
                cluster.node_subnets.iter().any(|id| self.0.network_of(id) == Some(&subnet.network))
            }
        };
        self.node_cluster(subnet)
            .map_or_else(|| self.0.clusters.values().filter(serves).collect(), |own| vec![own])
    }

    /// Not being deleted, nor leaving kubenet, nor stuck on the way.
    pub fn is_staying(cluster: &Cluster) -> bool {
        cluster.kubenet && cluster.state == State::Ready
    }
}

pub fn has(table: &Table, route: &Route) -> bool {
    table.routes.iter().any(|other| other.to == route.to && other.via == route.via)
}
