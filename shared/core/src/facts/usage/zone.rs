//! Private DNS zones. Neither cloud says whether one is queried, and on Azure nothing but its links
//! protects one, so the evidence has to come from what is in it.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use super::answer::{Claimant, Usage, used_by};
use crate::facts::{Facts, Item, Known, all};
use crate::id::{ResourceId, Scope};
use crate::model::{Network, RecordSet, State, Subnet, Tags, Zone, ZoneContents};
use crate::owner::{self, Tool};
use crate::report::evidence::{Idle, Use};
use crate::step::Step;

/// Azure's own resolver, which answers from linked zones.
const AZURE_DNS: IpAddr = IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16));

/// The delegation of a subnet that has a DNS Private Resolver's endpoint.
const RESOLVERS: &str = "Microsoft.Network/dnsResolvers";

impl Facts<'_> {
    /// Whether a resource is a live cluster's zone that no linked VNet can resolve. Cleanup takes such a
    /// zone only for the keyword `linked-dns`.
    pub fn needs_linked_dns(&self, item: Item<'_>) -> Known<bool> {
        let zone = self.view.found_one::<Zone>(item.scope, item.resource.id);
        let zone = zone.filter(|it| !item.scope.is_route53() && it.state == State::Ready);
        let Some(tag) = zone.and_then(|it| owner::owner(&it.tags)) else { return Ok(false) };
        let claimant = Claimant { cluster: tag.cluster, is_netmend: false, linked_dns: true };
        Ok(matches!(self.usage(item, claimant)?, Usage::Unused(Idle::Unresolvable, _)))
    }

    pub(super) fn usage_of_zone(
        &self,
        item: Item<'_>,
        zone: &Zone,
        claimant: Claimant<'_>,
    ) -> Known<Usage> {
        let (scope, cluster) = (item.scope, claimant.cluster.to_owned());
        let ZoneContents { records, links, .. } = self.view.zone_contents(scope, &zone.id)?;
        let other_than = |is_own: &dyn Fn(&RecordSet) -> bool| {
            let others: Vec<_> =
                records.iter().filter(|it| !is_own(it)).map(ToString::to_string).collect();
            (!others.is_empty()).then_some(others)
        };
        if scope.is_route53() {
            let used = other_than(&RecordSet::is_default).map(|records| Use::Records { records });
            return Ok(Usage::of(used, Idle::OnlyDefaultRecords { zone: zone.name.clone() }));
        }
        let is_clusters = |tags: &Tags| {
            owner::owner(tags).is_some_and(|tag| tag.cluster.eq_ignore_ascii_case(&cluster))
        };
        let is_own = |record: &RecordSet| match (&*record.kind, &*record.name.to_lowercase()) {
            ("SOA", "@") => true,
            ("A" | "AAAA", "apiserver") if owner::is_owned_by(&zone.tags, Tool::Capz) => true,
            _ => is_clusters(&record.tags),
        };
        if let Some(records) = other_than(&is_own) {
            return Ok(Usage::Used(Use::ForeignRecords { cluster, records }));
        }
        let foreign =
            links.iter().filter(|it| it.registers || it.id.is_none() || !is_clusters(&it.tags));
        let used =
            used_by(foreign.map(|it| &it.network.0), |networks| Use::ForeignLinks { networks });
        // A link that netmend has removed still counts until the zone has gone.
        let state = self.memory.of(&zone.id);
        let unlinked = state.cleanup.last_vnets.iter().filter(|_| !state.teardown.cuts.is_empty());
        let vnets: BTreeSet<_> = links.iter().map(|it| &it.network.0).chain(unlinked).collect();
        if used.is_some() || vnets.is_empty() {
            return Ok(Usage::of(used, Idle::NoLinks));
        }
        let idle = match self.sign_of_life(&self.cluster_of(item, claimant.cluster)?)? {
            None => Idle::ClusterGone,
            Some(sign) if !claimant.linked_dns => {
                return Ok(Usage::Used(Use::LinkedAndAlive { cluster, sign }));
            }
            Some(_) => match resolver_of(self, scope, vnets)? {
                Some(resolver) => return Ok(Usage::Used(resolver)),
                None => Idle::Unresolvable,
            },
        };
        Ok(Usage::Unused(idle, links.iter().filter_map(Step::unlink).collect()))
    }
}

/// How anything could still resolve the zone through a linked VNet.
fn resolver_of(
    facts: &Facts<'_>,
    scope: &Scope,
    vnets: BTreeSet<&ResourceId>,
) -> Known<Option<Use>> {
    let networks = all(vnets.into_iter().map(|vnet| facts.view.get::<Network>(scope, vnet)))?;
    let Some(networks) = networks.into_iter().collect::<Option<Vec<_>>>() else {
        return Ok(Some(Use::LinkedVnetMissing));
    };
    // A DNS server inside a linked VNet can pass questions on to Azure's resolver.
    let forwarder = |network: &Network| {
        let is_inside = |server: &&IpAddr| {
            networks.iter().flat_map(|it| &it.ranges).any(|range| range.contains(*server))
        };
        let server = *network.dns_servers.iter().find(is_inside)?;
        Some(Use::Forwarder { vnet: network.id.clone(), server })
    };
    for network in &networks {
        let vnet = network.id.clone();
        if network.dns_servers.is_empty() || network.dns_servers.contains(&AZURE_DNS) {
            return Ok(Some(Use::AzureDns { vnet }));
        }
        if let Some(forwarder) = forwarder(network) {
            return Ok(Some(forwarder));
        }
        let subnets = facts.view.in_network::<Subnet>(scope, &vnet)?;
        let has_endpoint = |subnet: &&Subnet| {
            subnet.delegations.iter().any(|to| to.eq_ignore_ascii_case(RESOLVERS))
        };
        if let Some(subnet) = subnets.into_iter().find(has_endpoint) {
            return Ok(Some(Use::Resolver { vnet, subnet: subnet.id.0.clone() }));
        }
    }
    let peerings =
        networks.iter().flat_map(|network| &network.peerings).filter(|peering| peering.connected);
    let peers = all(peerings.map(|peering| facts.view.get::<Network>(scope, &peering.remote)))?;
    Ok(peers.into_iter().flatten().find_map(forwarder))
}
