//! Whether anybody has asked for a resource to be deleted.

use std::collections::BTreeSet;

use super::candidate::Candidate;
use super::ownership::Owner;
use crate::facts::{Known, all};
use crate::guard::Guard;
use crate::id::{Provider, Scope};
use crate::model::{Kind, Link, Network, Zone};
use crate::owner;
use crate::policy::Feature;
use crate::report::evidence::{Cleanup, Tagging, Use};
use crate::tags::{Key, Keyword, Settings};
use crate::work::Focus;

const DNS: Keyword = Keyword::Kind(Kind::Zone);

/// The SOA and NS record sets, which every Route 53 zone has.
const DEFAULT_RECORDS: usize = 2;

/// Reading this many zones takes seconds.
const FEW_ZONES: usize = 25;

/// The deletion of something that is netmend's to delete has been asked for.
pub struct Request {
    pub owner: Owner,
    pub feature: Feature,
    pub linked_dns: bool,
    pub tears_down: bool,
    /// Tags ask for the teardown, with no help from a rule.
    pub is_by_tag: bool,
}

/// Why there is no request.
pub enum Declined {
    NotAsked,
    /// A tag is wrong. A problem with one of the resource's own is reported with its other tags.
    Misspelt(Option<Tagging>),
    /// An Azure mirror that netmend made is still attached.
    Mirror,
    /// A Route 53 zone has this many records, so it is not worth reading.
    Full(Use),
    NotOurs(Cleanup),
}

fn asks(settings: &Settings, keyword: Keyword) -> bool {
    settings.cleanup.contains(&keyword) && settings.problem_with(Key::Cleanup).is_none()
}

impl Candidate<'_, '_> {
    pub(super) fn request(&self, own: &Settings) -> Known<Result<Request, Declined>> {
        let (facts, scope, resource) = (self.facts, self.item.scope, self.item.resource);
        let group = resource.id.group().map(|group| (scope, Kind::Group, group.0));
        let lender = resource.network.map(|vpc| facts.view.lender_of(scope, vpc)).transpose()?;
        let lender = lender.flatten();
        let network = [scope]
            .into_iter()
            .chain(&lender)
            .filter_map(|scope| Some((scope, Kind::Network, resource.network?.0.clone())));
        let mut misspelt = own.problem_with(Key::Cleanup).map(|_| None);
        let mut inherited = BTreeSet::new();
        for (scope, kind, on) in group.into_iter().chain(network) {
            let settings = facts.settings_of(scope, kind, &on)?;
            let problem = settings.problem_with(Key::Cleanup).cloned();
            misspelt = misspelt.or(problem.map(|problem| Some(Tagging::Inherited { on, problem })));
            inherited.extend(settings.cleanup);
        }
        if let Some(problem) = misspelt {
            return Ok(Err(Declined::Misspelt(problem)));
        }
        inherited.remove(&Keyword::OrphanDns);
        if self.stored().cleanup.last_nat.as_ref().is_some_and(|nat| nat.consents) {
            inherited.insert(Keyword::Kind(Kind::Address));
        }
        match self.keywords_of_vpcs(own)? {
            Ok(keywords) => inherited.extend(keywords),
            Err(full) => return Ok(Err(Declined::Full(full))),
        }

        let made = self.item.kind == Kind::Table && facts.netmend_made(resource.id, own);
        // An Azure mirror is netmend's to remove. A named AWS table is the user's to keep.
        let is_mirror = made && scope.provider() == Provider::Azure;
        let keywords = &inherited | &own.cleanup;
        if is_mirror && facts.seen_use(self.item).is_some() {
            return Ok(Err(Declined::Mirror));
        } else if !is_mirror && !self.is_named_by(&keywords) {
            return Ok(Err(Declined::NotAsked));
        }
        // Only gateways, tables and zones have references that a cluster leaves behind.
        let tears_down = |keywords: &BTreeSet<_>| {
            matches!(self.item.kind, Kind::Nat | Kind::Table | Kind::Zone)
                && !made
                && self.is_named_by(keywords)
                && (keywords.contains(&Keyword::Teardown) || Guard::TeardownTag.is_off())
        };
        let by_tags = &inherited | &facts.view.tagged(resource.id, resource.tags).cleanup;
        Ok(self.owner(made)?.map_err(Declined::NotOurs).map(|owner| Request {
            owner,
            feature: if is_mirror { Feature::Mirror } else { Feature::Cleanup },
            linked_dns: keywords.contains(&Keyword::LinkedDns),
            tears_down: tears_down(&keywords),
            is_by_tag: tears_down(&by_tags),
        }))
    }

    fn is_named_by(&self, keywords: &BTreeSet<Keyword>) -> bool {
        let includes_dns = |it| matches!(it, &Keyword::LinkedDns | &Keyword::OrphanDns);
        keywords.contains(&Keyword::Kind(self.item.kind))
            || (self.item.kind == Kind::Zone && keywords.iter().any(includes_dns))
            || Guard::CleanupTag.is_off()
    }

    /// A Route 53 zone is in no VPC, so it takes a keyword only from all that it serves. Route 53
    /// takes five calls a second, so a sweep reads as few zones as it can.
    fn keywords_of_vpcs(&self, own: &Settings) -> Known<Result<Vec<Keyword>, Use>> {
        let (facts, scope, none) = (self.facts, self.item.scope, Ok(Ok(Vec::new())));
        if !scope.is_route53() {
            return none;
        }
        let zone = facts.view.get::<Zone>(scope, self.id())?;
        let Some(zone) = zone.filter(|it| !it.public && owner::owner(&it.tags).is_some()) else {
            return none;
        };
        let any_vpc_asks = |keyword| {
            let scopes = facts.policy.scopes_of(&scope.account);
            let in_region = |region: &Scope| {
                all(facts.view.list::<Network>(region)?.iter().map(|vpc| {
                    let lender = facts.view.lender_of(region, &vpc.id)?;
                    let vpc =
                        facts.view.get::<Network>(lender.as_ref().unwrap_or(region), &vpc.id)?;
                    Ok(vpc.is_some_and(|it| asks(&facts.view.tagged(&it.id.0, &it.tags), keyword)))
                }))
            };
            let asking = all(scopes.iter().filter(|it| !it.is_route53()).map(in_region))?;
            Ok(asking.concat().contains(&true))
        };
        if !self.is_named_by(&own.cleanup) && facts.work.iter().any(|work| work.focus == Focus::All)
        {
            if !any_vpc_asks(DNS)? {
                return none;
            }
            if let Some(count) = zone.record_count.filter(|count| *count > DEFAULT_RECORDS)
                && facts.view.list::<Zone>(scope)?.len() > FEW_ZONES
                && !asks(own, Keyword::Teardown)
                && !any_vpc_asks(Keyword::Teardown)?
            {
                return Ok(Err(Use::RecordCount { count }));
            }
        }
        let of_vpc = |link: &Link| match facts.scope_of_link(self.item, link) {
            Err(why) if why.is_beyond_policy() => Ok(Settings::default()),
            home => facts.settings_of(&home?, Kind::Network, &link.network),
        };
        let vpcs = all(facts.view.zone_contents(scope, self.id())?.links.iter().map(of_vpc))?;
        let all_ask =
            |keyword: &Keyword| !vpcs.is_empty() && vpcs.iter().all(|it| asks(it, *keyword));
        Ok(Ok([DNS, Keyword::Teardown].into_iter().filter(all_ask).collect()))
    }
}
