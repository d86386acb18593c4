//! What is idle, and what clusters that are gone have left.

use itertools::Itertools;

use super::auditor::Auditor;
use super::listed::Listed;
use super::result::Topic;
use crate::facts::{Clearance, Facts, Item, Known, Roster, Sighting, Tie, if_allowed};
use crate::id::{Provider, Scope};
use crate::model::{Interface, Kind, Machine, Network, State};
use crate::owner;
use crate::report::evidence::{Blocker, Cleanup, Idle, Leftover, Note, Proposal, Remedy, Waste};
use crate::report::{Command, Decision, FixRequest, SetTag};
use crate::step::Step;
use crate::tags::{Key, Keyword};

impl Auditor<'_, '_> {
    /// `first` is where the roster's clusters start in the audit's list.
    pub(super) fn find_waste(&mut self, roster: &Roster<'_>, first: usize, scope: &Scope) {
        let (facts, start) = (self.facts, self.audit.entries.len());
        for item in facts.items(scope).filter(|it| it.kind.spec().cleanup().is_some()) {
            let is_needed =
                self.audit.needed.contains(facts.gateway_of(item).unwrap_or(item).resource.id);
            // A table costs nothing, so only one that cleanup would take is worth a line.
            let is_listed = item.kind != Kind::Table || is_owned(item);
            if is_listed
                && !is_needed
                && item.resource.state != State::Deleting
                && !facts.is_public_zone(item)
            {
                // What a failed read hides is not called waste, and the audit lists the failure.
                self.appraise(roster, first, item).ok();
            }
        }
        let mut listed = Listed::since(self.audit, start);
        self.find_remnants((roster, first), scope, &mut listed);
        self.find_empty_networks((roster, first), scope, &mut listed);
    }

    fn appraise(&mut self, roster: &Roster<'_>, first: usize, item: Item<'_>) -> Known<()> {
        let (facts, Item { scope, kind, resource }) = (self.facts, item);
        let (idle, price) = (facts.idle(item)?, kind.price(&facts.policy.prices));
        if idle.is_none() && price.is_none() {
            return Ok(());
        }
        // Without its VPC, nobody has looked for a node that needs a gateway.
        let vpc = facts.gateway_of(item).unwrap_or(item).resource.network;
        vpc.map(|vpc| facts.view.get::<Network>(scope, vpc)).transpose()?;
        // Nor, without its nodes, for one that has lost a table.
        if let Some(vpc) = vpc.filter(|_| kind == Kind::Table) {
            facts
                .view
                .in_network::<Machine>(scope, vpc)
                .and(facts.view.in_network::<Interface>(scope, vpc))?;
        }
        let (tie, gone) = (facts.tie(item)?, facts.gone_tie(item)?);
        let index = tie.and_then(|tie| roster.find(facts, item, tie.cluster));
        let sighting = index.and_then(|index| roster.clusters.get(index));
        let probably_gone = tie.filter(|_| sighting.is_some_and(Sighting::is_probably_gone));
        let is_unresolvable = idle.is_none() && facts.needs_linked_dns(item)?;
        let idle = idle.or(is_unresolvable.then_some(Idle::Unresolvable));
        let (topic, mut decision) = match (gone.or(probably_gone), idle.clone()) {
            (Some(tie), idle) if idle.is_some() || facts.goes_with(item, tie)? => {
                let (cluster, id) = (tie.cluster.to_owned(), resource.id);
                let decision = match probably_gone {
                    Some(_) => Decision::new(scope, id, &Leftover::OfProbablyGone { cluster }),
                    None => {
                        Decision::new(scope, id, &Waste::LeftBehind { cluster, owned: tie.owned })
                    }
                };
                (Topic::LeftBehind, decision)
            }
            (_, Some(idle)) => {
                let mut decision = Decision::new(scope, resource.id, &Cleanup::IdleNow { idle });
                let goes_with = tie.map(|tie| Note::GoesWith { cluster: tie.cluster.to_owned() });
                let notes = [facts.will_return(item, true), goes_with];
                notes.iter().flatten().for_each(|note| decision.finding.note(note));
                (Topic::Idle, decision)
            }
            (_, None) => return Ok(()),
        };
        let whole = facts.gateway_of(item).unwrap_or(item);
        if_allowed(facts.prove_unused(whole))?;
        if let Some(tie) = gone {
            let cluster = facts.cluster_of(whole, tie.cluster)?;
            facts.need_endpoints(&cluster).and(if_allowed(facts.prove_gone(&cluster)))?;
        }
        let home = facts.networks_of(item)?.into_iter().exactly_one().ok();
        let home = home.filter(|_| scope.region.is_some()).map(|(_, id)| id);
        (decision.finding.network, decision.finding.monthly_usd) = (home, price);

        let mut found = Clearance::default();
        decision.proposal = Some(match tie.filter(|_| idle.is_none()) {
            // The census has this cluster alive, so no teardown would take it.
            Some(_) if gone.is_none() => look_first(item),
            Some(tie) => clear_away(facts, item, tie, &mut found),
            None if facts.manager_of(item)?.is_some() => look_first(item),
            None if is_unresolvable => ask(facts, item, &[Keyword::LinkedDns])?,
            None if is_owned(item) => ask(facts, item, &[Keyword::Kind(kind)])?,
            None => delete(facts, item)?,
        });
        let index = index.map(|index| first + index);
        self.charge(index, price);
        if let Some(cluster) = index.and_then(|index| self.audit.clusters.get_mut(index)) {
            cluster.block(found.blockers);
        }
        let request =
            decision.proposal.as_ref().map(|it| request_for(facts, item, it, gone.is_some()));
        let request = request.transpose()?.flatten();
        self.push(topic, decision, index);
        if let Some((entry, request)) = self.audit.entries.last_mut().zip(request) {
            entry.leave_to_fix(request, facts.gateway_of(item).is_some());
        }
        Ok(())
    }
}

/// The `netmend fix` that does what a proposal would.
fn request_for(
    facts: &Facts<'_>,
    item: Item<'_>,
    proposal: &Proposal,
    is_gone: bool,
) -> Known<Option<FixRequest>> {
    let (whole, addresses) = (facts.gateway_of(item).unwrap_or(item), item.kind == Kind::Address);
    let request = |id| Some(FixRequest { delete: true, addresses, ..FixRequest::of(id) });
    let deletes_it = proposal.commands.iter().filter_map(Command::step).any(Step::is_delete)
        && proposal.remedy != Remedy::Clear;
    if proposal.commands.iter().any(Command::asks_netmend) || (deletes_it && is_owned(item)) {
        return Ok(request(item.resource.id));
    }
    let Some(vpc) =
        whole.resource.network.filter(|_| deletes_it && is_gone && matches!(whole.kind, Kind::Nat))
    else {
        return Ok(None);
    };
    let is_adopted = owner::owner_tags(item.resource.tags).next().is_none()
        && facts.is_built_apart(item.scope, vpc)?
        && facts.adopting_cluster(item.scope, Some(vpc)).is_ok_and(|it| it.is_ok());
    Ok(request(vpc).filter(|_| is_adopted))
}

fn is_owned(item: Item<'_>) -> bool {
    owner::owner(item.resource.tags).is_some()
}

/// How to be rid of something that a gone cluster has left in use. An address is judged by its NAT gateway.
fn clear_away(facts: &Facts<'_>, item: Item<'_>, tie: Tie<'_>, found: &mut Clearance) -> Proposal {
    let whole = facts.gateway_of(item).unwrap_or(item);
    let proposal = facts.cluster_of(whole, tie.cluster).and_then(|cluster| {
        facts.occupants(&cluster, &None, found)?;
        if tie.owned || is_owned(whole) {
            facts.foreign_uses(whole, &cluster, found)?;
        }
        // A tag leaves the proof to the teardown. A command must have it now.
        let proven = || facts.prove_gone(&cluster).and(facts.prove_unused(whole));
        Ok(match &found.blockers[..] {
            [] if tie.owned && item.kind != Kind::Address => {
                Some(ask(facts, item, &[Keyword::Kind(item.kind), Keyword::Teardown])?)
            }
            [] => Some(proven().and(delete(facts, item))?),
            blockers => {
                proven()?;
                Blocker::proposal(blockers, item.scope).filter(|_| item.kind != Kind::Address)
            }
        })
    });
    proposal.ok().flatten().unwrap_or_else(|| look_first(item))
}

fn look_first(item: Item<'_>) -> Proposal {
    Proposal::new(Remedy::LookFirst, [Command::Explain(item.resource.id.clone())])
}

/// Adds these keywords to a resource's `netmend-cleanup` tag.
fn ask(facts: &Facts<'_>, item: Item<'_>, keywords: &[Keyword]) -> Known<Proposal> {
    let Item { scope, resource, .. } = item;
    let asked = facts.settings(scope, resource.id, resource.tags).cleanup;
    let inherited = resource.network.map(|vpc| facts.settings_of(scope, Kind::Network, vpc));
    let inherited = inherited.transpose()?.unwrap_or_default().cleanup;
    if keywords.iter().all(|keyword| asked.contains(keyword) || inherited.contains(keyword)) {
        return Ok(Proposal::new(Remedy::AlreadyTagged, [Command::Plan]));
    }
    let wanted = Keyword::all().filter(|(it, _)| asked.contains(it) || keywords.contains(it));
    let tag =
        SetTag::new(scope, resource.id, Key::Cleanup, &wanted.map(|(_, word)| word).join(" "));
    let tears_down = keywords.contains(&Keyword::Teardown);
    let remedy = if tears_down { Remedy::TeardownTag } else { Remedy::CleanupTag };
    Ok(Proposal::new(remedy, [Command::Tag(tag)]))
}

fn delete(facts: &Facts<'_>, item: Item<'_>) -> Known<Proposal> {
    let first = |contents| Remedy::EmptyAndDelete { contents };
    let remedy = match (item.scope.provider(), item.kind == Kind::Zone) {
        _ if facts.gateway_of(item).is_some() => Remedy::AfterItsGateway,
        _ if facts.references(item)?.is_empty() => Remedy::Delete,
        (Provider::Aws, true) => first("records"),
        (Provider::Azure, true) => first("links"),
        (Provider::Azure, false) => first("subnet associations"),
        (Provider::Aws, false) => Remedy::Delete,
    };
    Ok(Proposal::new(remedy, [Command::write(item.scope, item.deletion())]))
}
