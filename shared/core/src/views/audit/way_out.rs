//! Whether nodes reach the internet, and if not, whether they may be private on purpose.

use std::rc::Rc;

use itertools::Itertools;

use super::auditor::{Auditor, Site};
use super::need::Need;
use super::nodes::targets;
use super::residents::{Post, Resident};
use crate::diagnosis::Breakage;
use crate::flow::{Asker, Denial, Host, Target, Trip};
use crate::id::{Provider, ResourceId, SubnetId};
use crate::model::{Access, Endpoint, Nsg, Party, PrefixList, SecurityGroup, Service};
use crate::owner;
use crate::path::{Verdict, is_private};
use crate::ports::{Ports, TCP};
use crate::report::evidence::{Aim, Broken, Doubt, Fault, Obstacle, Remedy, Sieve};
use crate::route::{Destination, Hop, Route, RouteChange, stand_in};

/// Registries and the clouds' own APIs are all on this port.
fn https() -> [Ports; 1] {
    [Ports::one(TCP, 443)]
}

/// What nodes with no way out need for their images.
const REGISTRY: [&str; 2] = [".ecr.api", ".ecr.dkr"];
const LAYERS: &str = ".s3";

/// How a subnet's nodes fare with one of those services.
enum Private<'f> {
    Traced(Box<(Need<'f>, Trip<'f>)>),
    /// The subnet's table has no route to this gateway endpoint.
    Unrouted(&'f Endpoint),
}

impl<'f> Auditor<'f, '_> {
    /// `cut_off` has what the planner says of subnets with no way out.
    pub(super) fn check_ways_out(
        &mut self,
        cluster: &Resident<'f>,
        cut_off: &[(&SubnetId, Breakage)],
    ) {
        for post in &cluster.posts {
            let here = self.audit.residents.entry(post.subnet.id.0.clone()).or_default();
            here.push(cluster.name.clone());
        }
        let kind = cluster.aks.and_then(|it| it.outbound.as_deref()).map(str::to_lowercase);
        if matches!(kind.as_deref(), Some("none" | "block")) {
            return;
        }
        let trips = cluster.posts.iter().filter_map(|post| {
            let target = Target::address(stand_in(post.subnet.has_only_ipv6()));
            let need = cluster.need(post, Aim::Internet, vec![target]).on(https());
            Some((post, self.follow(&need)?, need))
        });
        let trips = trips.collect_vec();
        let has_one = trips.iter().any(|(_, trip, _)| trip.verdict() == Verdict::Reachable);
        for (post, trip, need) in &trips {
            let Some(fault) = trip.fault.clone().filter(|_| may_be_meant(post, trip)) else {
                self.report(need, trip);
                continue;
            };
            // The VPC CNI sends the pods of such a subnet out through their node's first interface.
            if post
                .nodes
                .iter()
                .all(|it| it.is_on_aws() && it.machine().is_some() && !it.is_primary())
                && !post.nodes.is_empty()
            {
                continue;
            }
            let has_spare = self.keep_spare_gateways(cluster, post);
            let private = self.through_endpoints(cluster, post);
            let works = |it: &Private<'f>| matches!(it, Private::Traced(it) if it.1.verdict() != Verdict::Broken);
            let known = cut_off.iter().find(|(id, _)| **id == post.subnet.id);
            let needs_one = (has_one
                || has_spare
                || known.is_some()
                || cluster.aks.is_some()
                || self.is_shut_in(cluster, trip))
                && !self.allows_only_some(trip);
            match (private, known) {
                (Some(all), _) if !needs_one || all.iter().all(works) => {
                    all.into_iter().for_each(|it| self.report_private(post, it));
                }
                (_, Some((_, known))) => {
                    self.count(need.site(), false);
                    self.report_as(need, trip, &known.what);
                }
                _ if needs_one => self.report(need, trip),
                _ => {
                    self.count(need.site(), false);
                    self.doubt(need.site(), &Doubt::MayBePrivate { fault });
                }
            }
        }
    }

    /// Notes the unused NAT gateways that a subnet may have lost. Returns whether one stands beside it.
    fn keep_spare_gateways(
        &mut self,
        cluster: &Resident<'f>,
        Post { scope, subnet, .. }: &Post<'f>,
    ) -> bool {
        let spare = match scope.provider() {
            Provider::Aws => {
                self.facts.unrouted_gateways(scope, &subnet.network).unwrap_or_default()
            }
            Provider::Azure => self.flows.paths(scope).spare_gateways(subnet, cluster.aks),
        };
        self.audit.needed.extend(spare.iter().map(|it| it.id.0.clone()));
        let is_its = |name: &str| {
            let names = self.facts.view.aliases(scope, name);
            names.iter().any(|it| it.eq_ignore_ascii_case(&cluster.name))
        };
        // One that another cluster has tagged says nothing of this one.
        spare.iter().any(|nat| match owner::memberships(&nat.tags).collect_vec()[..] {
            [] => nat.id.group() == subnet.id.group(),
            ref names => names.iter().any(|it| is_its(it)),
        })
    }

    /// Whether the security groups that deny the internet let nothing at all out of the cluster, not
    /// even to a proxy.
    fn is_shut_in(&self, cluster: &Resident<'f>, trip: &Trip<'f>) -> bool {
        let denial = trip.denial.as_ref().filter(|_| is_denied(trip));
        let Some(Denial { by: Sieve::Groups { ids, .. }, host, .. }) = denial else { return false };
        let is_own = |party: &Party| matches!(party, Party::Group(id) if self.flows.members(id).into_iter().flat_map(|it| it.values()).flatten().all(|it| cluster.own.contains(it)));
        let groups = ids
            .iter()
            .filter_map(|id| self.facts.view.found_one::<SecurityGroup>(host.account(), id));
        let mut outbound = groups.flat_map(|it| it.rules.iter().flatten()).filter(|it| !it.inbound);
        outbound.all(|it| !it.destinations.is_empty() && it.destinations.iter().all(is_own))
    }

    /// Whether the NSG that denies the internet lets chosen services through, as a locked-down cluster's does.
    fn allows_only_some(&self, trip: &Trip<'f>) -> bool {
        let is_a_service = |party: &Party| match party {
            Party::Tag(tag) => {
                !["VirtualNetwork", "Internet"].iter().any(|it| it.eq_ignore_ascii_case(tag))
            }
            Party::Prefix(prefix) => !is_private(*prefix) && prefix.prefix_len() > 0,
            Party::Group(_) | Party::List(_) => false,
        };
        let nsg =
            trip.denial.as_ref().filter(|_| is_denied(trip)).and_then(|denial| match &denial.by {
                Sieve::SubnetNsg { id, .. } | Sieve::NicNsg { id, .. } => {
                    self.facts.view.get::<Nsg>(denial.host.scope, id).ok()?
                }
                Sieve::Groups { .. } | Sieve::Acl { .. } | Sieve::Admin { .. } => None,
            });
        let mut rules = nsg.iter().flat_map(|it| &it.rules);
        rules.any(|it| {
            !it.inbound && it.access == Access::Allow && it.destinations.iter().any(is_a_service)
        })
    }

    /// The flows to ECR and S3, if the VPC has endpoints for them all.
    fn through_endpoints(
        &mut self,
        cluster: &Resident<'f>,
        post: &Post<'f>,
    ) -> Option<Vec<Private<'f>>> {
        let (view, Post { scope, subnet, .. }) = (&self.facts.view, post);
        scope.region.as_ref()?;
        let endpoints = view.in_network::<Endpoint>(scope, &subnet.network).ok()?;
        let each = REGISTRY.into_iter().chain([LAYERS]).map(|service| {
            let own = endpoints.iter().filter(|it| !it.dead && it.service.ends_with(service));
            let ways = own.filter_map(|it| self.try_endpoint(cluster, post, it));
            ways.min_by_key(
                |it| !matches!(it, Private::Traced(it) if it.1.verdict() != Verdict::Broken),
            )
        });
        each.collect()
    }

    fn try_endpoint(
        &mut self,
        cluster: &Resident<'f>,
        post: &Post<'f>,
        endpoint: &'f Endpoint,
    ) -> Option<Private<'f>> {
        let (flows, Post { scope, subnet, .. }) = (self.flows.clone(), post);
        let its = Service::Endpoint(endpoint.id.to_string());
        let subnets = flows.facts.view.in_network(scope, &subnet.network).ok()?.into_iter();
        let hosts = subnets.flat_map(|it| flows.hosts_in(scope, it).all.clone());
        let hosts =
            hosts.filter(|it| matches!(it.service(), Some(Service::Endpoint(_)))).collect_vec();
        // Endpoints share a security group, and a private cluster needs them all.
        let own = cluster.own.iter().copied().chain(hosts.iter().filter_map(Host::id)).collect();
        let mut targets =
            targets(&hosts.into_iter().filter(|it| it.service() == Some(&its)).collect_vec());
        if targets.is_empty() && endpoint.service.ends_with(LAYERS) {
            let table = flows.paths(scope).table_of(subnet).ok()??;
            let Some(route) = table.routes.iter().find(|it| it.via.is(&endpoint.id)) else {
                return Some(Private::Unrouted(endpoint));
            };
            let list =
                flows.estate.get::<PrefixList>(scope, &ResourceId::new(&route.to.to_string()));
            targets.push(Target::address(*list.ok()??.prefixes.first()?));
        }
        let aim = Aim::Named { name: format!("endpoint {} ({})", endpoint.id, endpoint.service) };
        let need = cluster
            .need(post, aim, targets)
            .by(&post.nodes, &Asker::Cluster(Rc::new(own)))
            .on(https());
        let trip = self.follow(&need)?;
        Some(Private::Traced(Box::new((need, trip))))
    }

    fn report_private(&mut self, Post { scope, subnet, .. }: &Post<'f>, way: Private<'f>) {
        let endpoint = match way {
            Private::Traced(traced) => return self.report(&traced.0, &traced.1),
            Private::Unrouted(endpoint) => endpoint.id.clone(),
        };
        let (paths, at) = (self.flows.paths(scope), Site::subnet(scope, subnet));
        let Ok(Some(table)) = paths.table_of(subnet) else { return };
        let fix = paths.associate(subnet, |it| it.routes_to(&endpoint)).unwrap_or_else(|| {
            let route = Route::new(
                Destination::Named("S3".to_owned()),
                Hop::Endpoint(endpoint.to_string()),
            );
            paths.change(
                Remedy::AddToEndpoint,
                &table.id,
                RouteChange { before: None, after: Some(route) },
            )
        });
        let what = Broken::NoEndpointRoute { table: table.id.clone(), endpoint };
        self.count(at, false);
        self.broken(at, Some((subnet, None)), Breakage { what, fix: Some(fix) });
    }
}

fn is_denied(trip: &Trip<'_>) -> bool {
    matches!(trip.fault, Some(Fault::Flow { why: Obstacle::Denied { .. } }))
}

/// Whether the request does not even leave the subnet. One that is sent on its way was meant to arrive.
fn may_be_meant(post: &Post<'_>, trip: &Trip<'_>) -> bool {
    if is_denied(trip) {
        return trip.denial.iter().any(|it| {
            !it.inbound && !it.is_reply && it.is_direct && it.host.subnet.id == post.subnet.id
        });
    }
    trip.stuck.is_some_and(|it| it.subnet.id == post.subnet.id)
        && matches!(
            trip.fault,
            Some(
                Fault::NoDefault { .. }
                    | Fault::Dropped { .. }
                    | Fault::Flow {
                        why: Obstacle::NoWayOut { .. } | Obstacle::OutboundType { .. }
                    }
            )
        )
}
