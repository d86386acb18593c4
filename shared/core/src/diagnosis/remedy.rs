//! What would mend a broken path.

use itertools::Itertools;

use super::impact;
use crate::facts::home;
use crate::facts::pods::is_wider_than_any_node;
use crate::id::{NetworkId, Provider, ResourceId, TableId};
use crate::model::{Kind, Network, Subnet, Table};
use crate::owner;
use crate::path::{Paths, Pods, Trace};
use crate::report::evidence::{Fault, Proposal, Remedy};
use crate::report::{Command, SetTag};
use crate::route::{Hop, Route, RouteChange, covers};
use crate::step::Step;
use crate::tags::{APP_GATEWAY, Key, NODES};

impl Trace {
    /// Whether the subnet lacks pod routes, which netmend can give it.
    pub fn lacks_pod_routes(&self) -> bool {
        let lacks = |fault: &Fault| match fault {
            Fault::NoRoute { .. }
            | Fault::Unrouted { .. }
            | Fault::ToInternet { .. }
            | Fault::NotToANode { .. }
            | Fault::WrongNode { .. }
            | Fault::Loop { .. } => true,
            Fault::Blackhole { route, .. }
            | Fault::Dropped { route, .. }
            | Fault::NoNextHop { route, .. } => is_wider_than_any_node(route) || route.blackhole,
            Fault::NoDefault { .. }
            | Fault::Vacant { .. }
            | Fault::OtherVersion { .. }
            | Fault::NotSynced { .. }
            | Fault::PeeringDown { .. }
            | Fault::LeftOut { .. }
            | Fault::PeersShunned { .. }
            | Fault::Flow { .. }
            | Fault::NotForwarded { .. } => false,
        };
        self.ends_outbound() && self.fault().is_some_and(lacks)
    }
}

impl Paths<'_, '_> {
    /// `pods` is what the trace was to, if that was a cluster.
    pub fn fix(&self, from: &Subnet, pods: Option<&Pods<'_>>, trace: &Trace) -> Option<Proposal> {
        // On AWS netmend copies routes only within a VPC.
        let is_near =
            |it: &&Pods<'_>| from.id.provider() == Provider::Azure || it.home.id == from.network;
        if let Some(pods) = pods.filter(is_near).filter(|_| trace.lacks_pod_routes()) {
            return Some(self.tags_for(from, pods));
        }
        if let Some(other) = self.half_peered(from, trace.fault()?) {
            return Some(peer(&from.network, other));
        }
        Some(match trace.fault()? {
            Fault::Blackhole { table, route } => self.fix_route(&from.network, table, route),
            // It may be the copy of another cluster's route, which that cluster needs.
            Fault::NoNextHop { table, .. } if pods.is_some() && self.is_mirror(table) => {
                Proposal::new(Remedy::AlreadyTagged, [Command::Plan])
            }
            Fault::NoNextHop { table, route } => {
                Proposal { remedy: Remedy::PeerOrRemove, ..self.remove(table, route) }
            }
            Fault::Dropped { table, route } | Fault::WrongNode { table, route, .. } => {
                self.remove(table, route)
            }
            Fault::NoDefault { .. } if from.has_only_ipv6() => {
                Proposal::new(Remedy::AddDefault, [])
            }
            Fault::NoDefault { table } => {
                let leaving = self.leaving(from, trace);
                self.way_back(leaving).unwrap_or_else(|| self.add_default(&leaving.network, table))
            }
            Fault::Loop { nat } => {
                let subnet = self.home_of(self.estate.get(self.scope, nat).ok()?).ok()??;
                self.way_back(subnet).or_else(|| self.make_public(subnet))?
            }
            Fault::PeeringDown { here, there } => peer(here, there),
            Fault::NotSynced { here, there, .. } => {
                let peering = self.peering_id(here, there)?;
                Proposal::new(Remedy::Sync, [Command::SyncPeering(peering)])
            }
            Fault::OtherVersion { .. } | Fault::Flow { .. } => return None,
            Fault::LeftOut { .. } => Proposal::new(Remedy::AddToPeering, []),
            Fault::NotForwarded { network, remote } => {
                let peering = self.peering_id(network, remote)?;
                Proposal::new(Remedy::AllowForwarded, [Command::AllowForwarded(peering)])
            }
            Fault::NoRoute { .. }
            | Fault::Unrouted { .. }
            | Fault::ToInternet { .. }
            | Fault::Vacant { .. }
            | Fault::PeersShunned { .. }
            | Fault::NotToANode { .. } => Proposal::new(Remedy::AddRoute, []),
        })
    }

    /// The VNet that has the address which a fault is about, if its side of a peering is all that is left.
    fn half_peered(&self, from: &Subnet, fault: &Fault) -> Option<&NetworkId> {
        let (Fault::Unrouted { to, .. } | Fault::ToInternet { to, .. }) = fault else {
            let Fault::NoNextHop { route: Route { via: Hop::Ip(hop), .. }, .. } = fault else {
                return None;
            };
            return self.half_peered(
                from,
                &Fault::Unrouted { subnet: from.id.clone(), to: (*hop).into() },
            );
        };
        let (view, here) = (&self.facts.view, self.network(&from.network).ok()?);
        let mut others = view.scopes().flat_map(|it| view.found::<Network>(it));
        let is_it = |it: &&Network| {
            let has_a_side = it.peering_with(&here.id).or(here.peering_with(&it.id)).is_some();
            has_a_side
                && covers(&it.ranges, *to)
                && self.network(&it.id).is_ok_and(|it| !here.is_peered_with(it))
        };
        others.find(is_it).map(|it| &it.id)
    }

    /// The subnet whose table a trace ends at, which may be a NAT gateway's.
    fn leaving<'s>(&'s self, from: &'s Subnet, trace: &Trace) -> &'s Subnet {
        let last = trace.legs.last().and_then(|leg| self.estate.get(self.scope, &leg.at).ok()?);
        last.unwrap_or(from)
    }

    /// For a route whose target is gone.
    pub fn fix_route(&self, vpc: &NetworkId, table: &TableId, route: &Route) -> Proposal {
        self.replace_default(vpc, table, route).unwrap_or_else(|| self.remove(table, route))
    }

    pub fn change(&self, remedy: Remedy, table: &TableId, change: RouteChange) -> Proposal {
        let step = Step::SetRoutes { table: table.into(), changes: vec![change] };
        Proposal::new(remedy, [Command::write(&home(self.scope, table), step)])
    }

    fn peering_id(&self, from: &NetworkId, to: &NetworkId) -> Option<ResourceId> {
        Some(self.network(from).ok()?.peering_with(to)?.id(from))
    }

    pub(super) fn is_mirror(&self, table: &TableId) -> bool {
        let settings = self.facts.settings_of(self.scope, Kind::Table, table);
        settings.is_ok_and(|it| !it.mirror.is_empty() || it.made.is_some())
    }

    fn remove(&self, table: &TableId, route: &Route) -> Proposal {
        let change = RouteChange { before: Some(route.clone()), after: None };
        self.change(Remedy::RemoveRoute, table, change)
    }

    /// The tags that have netmend give a subnet a cluster's pod routes.
    pub fn tags_for(&self, from: &Subnet, pods: &Pods<'_>) -> Proposal {
        let table = self.table_of(from).ok().flatten();
        let (tags, enforce) = match from.id.provider() {
            Provider::Aws => self.aws_tags(from, table, pods),
            Provider::Azure => match self.network(&from.network) {
                Ok(here) if here.id != pods.home.id && !here.is_peered_with(pods.home) => {
                    return peer(&here.id, &pods.home.id);
                }
                _ => (self.azure_tags(from, table, pods), "associate and mirror"),
            },
        };
        if tags.is_empty() {
            return Proposal::new(Remedy::AlreadyTagged, [Command::Plan]);
        }
        let tagging =
            Proposal::new(Remedy::Tag { enforce }, tags.iter().cloned().map(Command::Tag));
        // A mirror changes no route that netmend did not write, so a stale copy has to go first.
        let Some(table) = table.filter(|_| tags.iter().any(|it| it.key == Key::Mirror)) else {
            return tagging;
        };
        let is_stale = |route: &&Route| {
            let is_displaced = |it: &&Route| it.to == route.to && !it.same_path(route);
            pods.routes.iter().any(is_displaced)
                && (route.blackhole
                    || !route.via.is_machine()
                    || pods.routes.iter().any(|it| it.via.same_target(&route.via)))
        };
        let stale = table.routes.iter().filter(is_stale);
        let removals = stale.flat_map(|it| self.remove(&table.id, it).commands).collect_vec();
        if removals.is_empty() {
            return tagging;
        }
        let steps = vec![Remedy::RemoveRoute, tagging.remedy];
        Proposal::new(Remedy::Several { steps }, removals.into_iter().chain(tagging.commands))
    }

    fn aws_tags(
        &self,
        from: &Subnet,
        table: Option<&Table>,
        Pods { cluster, routes, .. }: &Pods<'_>,
    ) -> (Vec<SetTag>, &'static str) {
        let settings = self.facts.settings(self.scope, &from.id.0, &from.tags);
        let is_placed = table.is_some_and(|table| table.association_with(&from.id).is_some())
            || settings.route_table.is_some();
        let tables = self.estate.in_network::<Table>(self.scope, &from.network).unwrap_or_default();
        let mut clusters_own = tables.into_iter().filter(|it| {
            it.routes.iter().any(|route| routes.contains(&route)) && !self.is_mirror(&it.id)
        });
        // The planner would refuse such a move.
        let mut would_lose =
            || table.is_some_and(|own| clusters_own.any(|it| !impact::losses(own, it).is_empty()));
        if is_placed || would_lose() || !settings.associate.is_empty() {
            let tag = table.and_then(|table| self.mirror_tag(table, cluster));
            (Vec::from_iter(tag), "mirror")
        } else {
            (vec![SetTag::new(self.scope, &from.id, Key::Associate, cluster)], "associate")
        }
    }

    fn azure_tags(&self, from: &Subnet, table: Option<&Table>, pods: &Pods<'_>) -> Vec<SetTag> {
        let Ok(vnet) = self.network(&from.network) else { return Vec::new() };
        let settings = self.facts.settings(self.scope, &vnet.id.0, &vnet.tags);
        let local = self.facts.sources_in(self.scope, &vnet.id).unwrap_or_default();
        let word = match from.app_gateway {
            true => APP_GATEWAY,
            false if local.iter().any(|source| source.has_nodes_in(from)) => NODES,
            false => from.id.name(),
        };
        let mut tags = Vec::new();
        if !from.is_for_transit() && !has_word(&settings.associate, from.id.name()) {
            let usual = [NODES, APP_GATEWAY].map(String::from);
            let is_first = settings.associate.is_empty() && !local.is_empty();
            let words = if is_first { &usual[..] } else { &settings.associate };
            tags.extend(self.tag_with(&vnet.id, Key::Associate, words, word, is_first));
        }
        // Without the tag, the VNet's own clusters are served. With it, only those that it names.
        if vnet.id != pods.home.id || !settings.clusters.is_empty() {
            let served = local.iter().filter(|source| source.served && source.needs_routes());
            let implied = served.map(|source| source.name.clone()).collect_vec();
            let named = if settings.clusters.is_empty() { &implied } else { &settings.clusters };
            let words = named.iter().cloned();
            let words = words.chain(self.to_serve(from, pods)).unique_by(|it| it.to_lowercase());
            let words = words.collect_vec();
            let tag = SetTag::new(self.scope, &vnet.id, Key::Clusters, &words.join(" "));
            tags.extend((words != settings.clusters).then_some(tag));
        }
        let is_somebodys = |table: &&Table| {
            !table.id.is_named_like_aks()
                && owner::owner_tags(&table.tags).next().is_none()
                && self.facts.view.tagged(&table.id.0, &table.tags).made.is_none()
        };
        tags.extend(table.filter(is_somebodys).and_then(|it| self.mirror_tag(it, &pods.cluster)));
        tags
    }

    /// A cluster, after those in an Azure subnet's VNet and its peers that the subnet has routes to.
    pub fn to_serve(&self, from: &Subnet, pods: &Pods<'_>) -> Vec<String> {
        let has_table = self.table_of(from).is_ok_and(|it| it.is_some());
        let vnet = self.network(&from.network).ok().filter(|_| has_table);
        let near =
            vnet.into_iter().flat_map(|it| it.peerings.iter().map(|it| &it.remote).chain([&it.id]));
        let near =
            near.flat_map(|id| Pods::of_clusters_in(self.facts, self.scope, id, None)).flatten();
        let kept = near.filter(|it| self.has_any_of(from, it)).map(|it| it.cluster);
        kept.chain([pods.cluster.clone()]).unique().collect()
    }

    fn mirror_tag(&self, table: &Table, cluster: &str) -> Option<SetTag> {
        let words = self.facts.settings(self.scope, &table.id.0, &table.tags).mirror;
        self.tag_with(&table.id, Key::Mirror, &words, cluster, false)
    }

    /// A tag with these words and one more. There is none to set if it has that word already.
    fn tag_with(
        &self,
        on: &ResourceId,
        key: Key,
        words: &[String],
        word: &str,
        is_new: bool,
    ) -> Option<SetTag> {
        let more = (!has_word(words, word)).then_some(word);
        let value = words.iter().map(String::as_str).chain(more).join(" ");
        (is_new || more.is_some()).then(|| SetTag::new(self.scope, on, key, &value))
    }
}

fn has_word(words: &[String], word: &str) -> bool {
    words.iter().any(|it| it.eq_ignore_ascii_case(word))
}

fn peer(here: &NetworkId, there: &NetworkId) -> Proposal {
    let way =
        |from: &NetworkId, to: &NetworkId| Command::Peer { from: from.clone(), to: to.clone() };
    Proposal::new(Remedy::Peer, [way(here, there), way(there, here)])
}
