//! What speaks against tearing a resource down.

use netmend_core::id::{Provider, ResourceId};
use netmend_core::model::Subnet;
use netmend_core::route::Hop;

use super::usage::reasons;
use super::{Oracle, owner};

/// The cluster of the estates that ask for teardown.
const DEAD: &str = "dead";

impl Oracle<'_> {
    /// Whether it is the dead cluster's, or would be adopted for it if its VPC were empty.
    pub fn is_for_teardown(self, id: &ResourceId) -> bool {
        self.owner(id) == Some(DEAD) || self.is_up_for_adoption(id)
    }

    /// `detached` is the subnets and VNets that netmend has already taken it from.
    pub fn against_teardown(self, id: &ResourceId, detached: &[ResourceId]) -> Vec<&'static str> {
        let estate = self.0;
        let contents = estate.zone_contents.get(id);
        let keyword = match (estate.nats.get(id), estate.tables.get(id), contents) {
            (Some(_), ..) => "nat",
            (_, Some(table), _) if !table.main => "route-table",
            (.., Some(_)) => "dns",
            _ => return vec!["not of a kind that is torn down"],
        };
        let is_own = |id: &ResourceId| self.owner(id) == Some(DEAD);
        let links = contents.iter().flat_map(|zone| &zone.links).map(|link| &link.network.0);
        let uses_it = |subnet: &&Subnet| {
            subnet.nat.as_deref() == Some(id)
                || estate.table_of(&subnet.id).is_some_and(|it| it.0 == *id)
        };
        let users: Vec<_> = estate.subnets.values().filter(uses_it).collect();
        let routing = estate.tables.values().filter(|table| {
            table.routes.iter().any(|route| matches!(&route.via, Hop::Nat(nat) if nat.0 == *id))
        });
        let mut owners = (routing.map(|table| &table.id.0).chain(links.clone())).chain(
            users
                .iter()
                .map(|it| if id.provider() == Provider::Aws { &it.id.0 } else { &it.network.0 }),
        );
        let mut records = contents.iter().flat_map(|zone| &zone.records);

        // The name may now be another cluster's, in another VPC. Then a rule is not enough. Nothing
        // is enough for a zone, or where a second name may be another cluster's.
        let has_its_own_tag = id.provider() == Provider::Aws
            && contents.is_none()
            && estate
                .subnets
                .values()
                .all(|it| !it.tags.contains_key("kubernetes.io/cluster/twin"))
            && self.lineage(id).iter().any(|id| {
                self.own_tag(id, "netmend-cleanup").is_some_and(|words| words.contains("teardown"))
            });

        let mut against = reasons([
            (!self.asks(id, keyword) || !self.asks(id, "teardown"), "not tagged for teardown"),
            (!is_own(id), "not owned by the cluster"),
            (self.has_a_live_name(id) && !has_its_own_tag, "a live cluster's"),
            (!estate.scaling_groups.is_empty(), "a hibernated cluster's"),
            (!owners.all(is_own), "used by a stranger"),
            (
                records.any(|it| !["@", "api", "api-int"].contains(&&*it.name)),
                "holding a stranger's record",
            ),
        ]);
        let networks: Vec<_> = links.chain(estate.network_of(id).map(|it| &it.0)).collect();
        if id.provider() == Provider::Aws {
            against.extend(networks.into_iter().flat_map(|vpc| self.occupants(vpc)));
            return against;
        }
        let is_served = |subnet: &&Subnet| {
            uses_it(subnet)
                || networks.contains(&&subnet.network.0)
                || detached.iter().any(|it| *it == subnet.id.0 || *it == subnet.network.0)
        };
        let occupied =
            estate.subnets.values().filter(is_served).any(|it| it.occupied == Some(true));
        against.extend(occupied.then_some("serving an occupied subnet"));
        against
    }

    pub fn terminated_nodes(self) -> Vec<ResourceId> {
        let nodes = self.0.terminated.iter().filter(|(_, (_, it))| owner(&it.tags) == Some(DEAD));
        nodes.map(|(id, _)| id.clone()).collect()
    }

    /// The NAT gateways of the networks that a resource is in or serves.
    pub fn gateways_around(self, id: &ResourceId) -> Vec<ResourceId> {
        let estate = self.0;
        let links = estate.zone_contents.get(id).into_iter().flat_map(|zone| &zone.links);
        let served = estate
            .subnets
            .values()
            .filter(|it| it.nat.as_deref() == Some(id) || it.table.as_deref() == Some(id));
        let networks: Vec<_> = (links.map(|it| &it.network))
            .chain(served.map(|it| &it.network))
            .chain(estate.network_of(id))
            .collect();
        let is_around = |nat: &&ResourceId| {
            let mut users = estate.subnets.values().filter(|it| it.nat.as_deref() == Some(nat));
            *nat == id
                || estate.network_of(nat).is_some_and(|it| networks.contains(&it))
                || users.any(|it| networks.contains(&&it.network))
        };
        estate.nats.keys().filter(is_around).cloned().collect()
    }

    pub(super) fn occupants(self, vpc: &ResourceId) -> Vec<&'static str> {
        let is_in = |id: &ResourceId| self.0.network_of(id).is_some_and(|it| it.0 == *vpc);
        let scope_of = |id| self.0.home(id).map(|(scope, _)| scope);
        let mut groups = self.0.security_groups.values().filter(|it| is_in(&it.id));
        let mut subnets = self.0.subnets_of(vpc);
        reasons([
            (
                self.0.functions.values().any(|it| it.subnets.iter().any(|id| is_in(id))),
                "beside a function",
            ),
            (
                self.0.tasks.values().any(|it| it.subnets.iter().any(|id| is_in(id))),
                "beside a task",
            ),
            (
                self.0.control_planes.values().any(|it| it.subnets.iter().any(|id| is_in(id))),
                "an EKS cluster's",
            ),
            (
                self.0.interfaces.values().any(|it| is_in(&it.id) && !it.available),
                "in an occupied VPC",
            ),
            (
                self.0.interfaces.keys().any(|id| is_in(id) && scope_of(id) != scope_of(vpc)),
                "beside another account's interface",
            ),
            (groups.any(|it| owner(&it.tags) != Some(DEAD)), "beside a stranger's security group"),
            (
                subnets.any(|it| it.tags.contains_key("kubernetes.io/cluster/blog")),
                "beside a second cluster",
            ),
        ])
    }
}
