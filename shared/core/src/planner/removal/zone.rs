//! Private DNS zones. Neither cloud says whether one is queried, and on Azure nothing but its links
//! protects one, so the evidence has to come from what is in it.

use std::net::{IpAddr, Ipv4Addr};

use super::candidate::{Candidate, Usage};
use super::ownership::Owner;
use crate::facts::{Facts, Known, Subject, all};
use crate::id::{Provider, ResourceId, Scope};
use crate::model::{Kind, Link, Network, RecordSet, Subnet, Tags, Zone, ZoneContents};
use crate::owner::{self, Ownership, Tool};
use crate::planner::Decisions;
use crate::report::evidence::{Cleanup, Idle, Unknown, Use};
use crate::report::{Decision, Reason};
use crate::step::Step;
use crate::tags::{Key, Keyword, Settings};
use crate::work::Focus;

const DNS: Keyword = Keyword::Kind(Kind::Zone);

/// Azure's own resolver, which answers from linked zones.
const AZURE_DNS: IpAddr = IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16));

/// The SOA and NS record sets, which every Route 53 zone has.
const DEFAULT_RECORDS: usize = 2;

/// Reading this many zones takes seconds.
const FEW_ZONES: usize = 25;

/// The delegation of a subnet that has a DNS Private Resolver's endpoint.
const RESOLVERS: &str = "Microsoft.Network/dnsResolvers";

pub fn plan(facts: &mut Facts<'_>, subject: &Subject) -> Decisions {
    let scope = &subject.scope;
    let Some((zone, mut candidate)) = Candidate::find::<Zone>(facts, subject)? else {
        return Ok(Vec::new());
    };
    // A public zone is never waste.
    candidate.referenced = zone.public.then_some(true);
    candidate.spec.price = candidate.spec.price.filter(|_| !zone.public);
    let own = facts.settings(scope, &zone.id.0, &zone.tags);
    let may_inherit = scope.is_route53()
        && !facts.audits
        && !zone.public
        && matches!(owner::ownership(&zone.tags), Ownership::Owned(_))
        && !asks(&own, DNS);
    // Route 53 takes five calls a second, so a sweep reads as few zones as it can.
    let sweeps = facts.work.iter().any(|work| work.focus == Focus::All);
    if may_inherit && (!sweeps || any_vpc_asks(facts, scope, DNS)?) {
        let are_many = sweeps
            && facts.view.list::<Zone>(scope)?.len() > FEW_ZONES
            && !asks(&own, Keyword::Teardown)
            && !any_vpc_asks(facts, scope, Keyword::Teardown)?;
        if let Some(count) = zone.record_count.filter(|count| are_many && *count > DEFAULT_RECORDS)
        {
            // Pricing it would take the very read that this saves.
            candidate.spec.price = None;
            let mut decisions =
                candidate.judge(facts, |_, _, _| Ok(Usage::Used(Use::RecordCount { count })))?;
            if decisions.is_empty() {
                decisions.push(candidate.decide(&Cleanup::Used { by: Use::RecordCount { count } }));
            }
            return Ok(decisions);
        }
        candidate.inherits_consent = all_vpcs_ask(facts, scope, &zone.id, DNS)?;
    }
    let decisions = candidate.judge(facts, |facts, owner, keywords| {
        if zone.public {
            return Ok(Usage::Used(Use::PublicZone));
        }
        let contents = facts.view.zone_contents(scope, &zone.id)?;
        match scope.provider() {
            Provider::Aws => Ok(route53_usage(zone, contents)),
            Provider::Azure => azure_usage(
                facts,
                &candidate,
                contents,
                owner,
                keywords.contains(&Keyword::LinkedDns),
            ),
        }
    })?;
    if !scope.is_route53() {
        remember_vnets(facts, scope, &zone.id, &decisions)?;
    }
    Ok(decisions)
}

fn remember_vnets(
    facts: &mut Facts<'_>,
    scope: &Scope,
    zone: &ResourceId,
    decisions: &[Decision],
) -> Known<()> {
    if decisions.iter().any(|it| it.finding.deletes()) {
        let vnets =
            facts.view.zone_contents(scope, zone)?.links.iter().map(|it| it.network.0.clone());
        facts.memory.observe(scope, zone, |state| state.cleanup.last_vnets.extend(vnets));
    } else if decisions.iter().any(|it| it.finding.reason == Reason::InUse) {
        facts.memory.observe(scope, zone, |state| state.cleanup.last_vnets.clear());
    }
    Ok(())
}

fn asks(settings: &Settings, keyword: Keyword) -> bool {
    settings.cleanup.contains(&keyword) && settings.problem_with(Key::Cleanup).is_none()
}

fn any_vpc_asks(facts: &Facts<'_>, scope: &Scope, keyword: Keyword) -> Known<bool> {
    let regions = facts.policy.scopes_of(&scope.account).into_iter().filter(|it| !it.is_route53());
    let vpcs = all(regions.map(|region| facts.view.list::<Network>(&region)))?;
    Ok(vpcs
        .into_iter()
        .flatten()
        .any(|vpc| asks(&facts.view.tagged(&vpc.id.0, &vpc.tags), keyword)))
}

/// A Route 53 zone is in no VPC, so it takes a keyword only from all that it serves.
pub(super) fn all_vpcs_ask(
    facts: &Facts<'_>,
    scope: &Scope,
    zone: &ResourceId,
    keyword: Keyword,
) -> Known<bool> {
    let vpc_asks = |link: &Link| {
        let vpc_scope = match facts.scope_of_link(scope, link) {
            Err(Unknown::Outside { .. }) => return Ok(false),
            found => found?,
        };
        Ok(asks(&facts.settings_of(&vpc_scope, Kind::Network, &link.network)?, keyword))
    };
    let links = &facts.view.zone_contents(scope, zone)?.links;
    Ok(!links.is_empty() && !all(links.iter().map(vpc_asks))?.contains(&false))
}

fn describe<'r>(records: impl Iterator<Item = &'r RecordSet>) -> Vec<String> {
    records.map(ToString::to_string).collect()
}

fn route53_usage(zone: &Zone, contents: &ZoneContents) -> Usage {
    let records = describe(contents.records.iter().filter(|record| !record.is_default()));
    match zone.linked_service.clone() {
        Some(service) => Usage::Used(Use::ManagedBy { service }),
        None if !records.is_empty() => Usage::Used(Use::Records { records }),
        None => Usage::idle(Idle::OnlyDefaultRecords { zone: zone.name.clone() }),
    }
}

fn azure_usage(
    facts: &Facts<'_>,
    candidate: &Candidate<'_>,
    ZoneContents { records, links, .. }: &ZoneContents,
    owner: &Owner,
    linked_dns: bool,
) -> Known<Usage> {
    let cluster = owner.name.clone();
    let is_clusters = |tags: &Tags| matches!(owner::ownership(tags), Ownership::Owned(tag) if tag.cluster.eq_ignore_ascii_case(&cluster));
    let by_capz = owner::is_owned_by(candidate.resource.tags, Tool::Capz);
    let is_own =
        |record: &RecordSet| match (record.kind.as_str(), record.name.to_lowercase().as_str()) {
            ("SOA", "@") => true,
            ("A" | "AAAA", "apiserver") if by_capz => true,
            _ => is_clusters(&record.tags),
        };
    // Its records keep it from being deleted, but with no link nothing can resolve them.
    if facts.audits && links.is_empty() {
        return Ok(Usage::idle(Idle::NoLinks));
    }
    let records = describe(records.iter().filter(|record| !is_own(record)));
    if !records.is_empty() {
        return Ok(Usage::Used(Use::ForeignRecords { cluster, records }));
    }
    let foreign =
        links.iter().filter(|link| link.registers || link.id.is_none() || !is_clusters(&link.tags));
    if let Some(used) =
        Usage::by(foreign.map(|link| &link.network.0), |networks| Use::ForeignLinks { networks })
    {
        return Ok(used);
    }
    if links.is_empty() {
        return Ok(Usage::idle(Idle::NoLinks));
    }

    // A zone often sits in a hub's subscription, while its cluster runs where the links lead.
    let linked = links.iter().filter_map(|link| link.network.azure_scope());
    let idle = match candidate.sign_of_life(facts, owner, linked)? {
        None => Idle::ClusterGone,
        Some(sign) if !linked_dns => return Ok(Usage::Used(Use::LinkedAndAlive { cluster, sign })),
        Some(_) => match resolver_of(facts, candidate.scope, links)? {
            Some(resolver) => return Ok(Usage::Used(resolver)),
            None => Idle::Unresolvable,
        },
    };
    Ok(Usage::Unused(idle, links.iter().filter_map(Step::unlink).collect()))
}

/// How anything could still resolve the zone through a linked VNet.
fn resolver_of(facts: &Facts<'_>, scope: &Scope, links: &[Link]) -> Known<Option<Use>> {
    let networks = all(links.iter().map(|link| facts.view.get::<Network>(scope, &link.network)))?;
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
