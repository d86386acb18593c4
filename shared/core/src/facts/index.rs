//! One scope's resources by what they belong to, so that planning grows in step with the estate.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use ipnet::IpNet;
use itertools::Itertools;

use super::pods::is_node_sized;
use crate::id::{Provider, ResourceId};
use crate::model::{Edge, Kind, Resources};
use crate::owner;
use crate::route::Hop;

/// The kinds whose tags show that two names are one cluster's. A machine or a group may have the
/// tags of several clusters.
pub(super) const FABRIC: [Kind; 4] = [Kind::Network, Kind::Subnet, Kind::Table, Kind::Nat];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Relation {
    /// It is in this network, subnet or resource group.
    In(ResourceId),
    /// It has this cluster's tag, or is itself called that. In lower case.
    Cluster(String),
    /// It is a cluster's unattached table, and a next hop in it fits this VNet and no other seen.
    Fits(ResourceId),
    /// It is a NIC in a pool of this Azure resource, or a public address on a part of it.
    Of(ResourceId),
}

impl Relation {
    pub fn cluster(name: &str) -> Self {
        Self::Cluster(name.to_lowercase())
    }
}

#[derive(Default)]
pub(super) struct Index<'a> {
    related: HashMap<(Kind, Relation), Vec<&'a ResourceId>>,
    edges: Vec<Edge>,
    /// Where in `edges` each resource is the user or the used.
    ends: HashMap<ResourceId, Vec<usize>>,
    /// Cluster names that own a resource together, by each name in lower case.
    aliases: HashMap<String, BTreeSet<&'a str>>,
}

impl<'a> Index<'a> {
    pub fn new(all: &'a Resources) -> Self {
        let mut index = Self::default();
        for (kind, resource) in all.iter() {
            let id = resource.id;
            let place =
                resource.network.map(|network| network.0.clone()).or_else(|| Some(id.group()?.0));
            let own_name =
                (id.provider() == Provider::Azure && kind.spec().takes_holds()).then(|| id.name());
            let clusters = owner::memberships(resource.tags).chain(own_name).map(Relation::cluster);
            let places = place.into_iter().chain(resource.subnet.map(|subnet| subnet.0.clone()));
            index.add(kind, id, places.map(Relation::In).chain(clusters));

            let owners =
                owner::owner_tags(resource.tags).filter(|tag| tag.owned && !tag.tool.is_add_on());
            let names: BTreeSet<_> = owners.map(|tag| tag.cluster).collect();
            if FABRIC.contains(&kind) && names.len() > 1 {
                index.join(names);
            }
        }
        for interface in &all.interfaces {
            let cluster = interface.control_plane_of.as_deref();
            index.add(Kind::Interface, &interface.id, cluster.into_iter().map(Relation::cluster));
        }
        for eks in &all.control_planes {
            index.add(Kind::ControlPlane, &eks.id, [Relation::cluster(&eks.name)].into_iter());
        }
        for set in &all.machines {
            let subnets = set.other_subnets.iter().map(|subnet| Relation::In(subnet.0.clone()));
            index.add(Kind::Machine, &set.id, subnets);
        }
        let pools = all.nics.iter().map(|it| (Kind::Nic, &it.id, &it.pools));
        let frontends = all.addresses.iter().map(|it| (Kind::Address, &it.id.0, &it.users));
        for (kind, id, parts) in pools.chain(frontends) {
            index.add(kind, id, parts.iter().filter_map(ResourceId::top_level).map(Relation::Of));
        }
        index.edges = all.edges().collect();
        for (at, edge) in index.edges.iter().enumerate() {
            for end in [&edge.user, &edge.used] {
                index.ends.entry(end.clone()).or_default().push(at);
            }
        }
        index.add_loose_tables(all);
        index
    }

    pub fn find(&self, kind: Kind, relation: Relation) -> &[&'a ResourceId] {
        self.related.get(&(kind, relation)).map_or(&[], Vec::as_slice)
    }

    /// The edges that have this resource at either end.
    pub fn edges(&self, id: &ResourceId) -> impl Iterator<Item = &Edge> + use<'_> {
        self.ends.get(id).into_iter().flatten().filter_map(|at| self.edges.get(*at))
    }

    pub fn aliases(&self, name: &str) -> Option<&BTreeSet<&'a str>> {
        self.aliases.get(&name.to_lowercase()).filter(|names| names.contains(name))
    }

    fn add(&mut self, kind: Kind, id: &'a ResourceId, relations: impl Iterator<Item = Relation>) {
        for relation in relations {
            let ids = self.related.entry((kind, relation)).or_default();
            if ids.last() != Some(&id) {
                ids.push(id);
            }
        }
    }

    /// Makes one cluster of these names and of all their aliases so far.
    fn join(&mut self, mut names: BTreeSet<&'a str>) {
        let earlier = names.iter().filter_map(|name| self.aliases.get(&name.to_lowercase()));
        names.extend(earlier.flatten().copied().collect_vec());
        self.aliases.extend(names.iter().map(|name| (name.to_lowercase(), names.clone())));
    }

    fn add_loose_tables(&mut self, all: &'a Resources) {
        let mut by_range = HashMap::<_, Vec<_>>::new();
        for network in &all.networks {
            for range in &network.ranges {
                let place = (network.location.as_str(), range.trunc());
                by_range.entry(place).or_default().push(&network.id);
            }
        }
        let lengths: BTreeSet<_> = by_range.keys().map(|(_, range)| range.prefix_len()).collect();
        let only_network = |location: &'a str, hop: IpAddr| {
            let around = lengths.iter().filter_map(|&length| IpNet::new(hop, length).ok());
            let networks =
                around.filter_map(|range| by_range.get(&(location, range.trunc()))).flatten();
            networks.dedup().exactly_one().ok().map(|network| Relation::Fits(network.0.clone()))
        };
        let is_loose = |table: &&crate::model::Table| {
            table.associations.is_empty() && owner::owner_tags(&table.tags).next().is_some()
        };
        for table in all.tables.iter().filter(is_loose) {
            let routes = table.routes.iter().filter(|route| is_node_sized(route));
            let hops = routes
                .filter_map(|route| if let Hop::Ip(hop) = route.via { Some(hop) } else { None });
            let fits = hops.filter_map(|hop| only_network(&table.location, hop));
            self.add(Kind::Table, &table.id, fits);
        }
    }
}
