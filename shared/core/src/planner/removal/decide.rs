//! The way from a request to a deletion.

use jiff::Timestamp;

use super::addresses::left_gateway;
use super::candidate::Candidate;
use super::consent::{Declined, Request};
use crate::facts::{Claimant, Known, Usage, if_allowed};
use crate::guard::Guard;
use crate::id::Provider;
use crate::ledger::{self, Unused};
use crate::model::{Interface, Kind, Nat, Resource, State};
use crate::owner::{self, Ownership};
use crate::planner::common::{Decisions, bad_tags};
use crate::policy::Feature;
use crate::report::evidence::{
    Cleanup, Evidence, Idle, Lapse, Note, Proposal, Remedy, Teardown, Use,
};
use crate::report::{Action, Command, Decision, Removal, SetTag};
use crate::step::Step;
use crate::tags::{self, Key, Settings};
use crate::time::{after, within};

impl Candidate<'_, '_> {
    pub(super) fn decisions(&self) -> Decisions {
        let (facts, scope, Resource { id, tags, uid, .. }) =
            (self.facts, self.item.scope, self.item.resource);
        // Before any read that could fail: a use that was seen always restarts the grace period.
        if facts.seen_use(self.item).is_some() {
            self.restart_grace();
        }
        // Every node has several interfaces, so one in use gets a finding only if its own tag asks.
        if self.item.kind == Kind::Interface
            && facts.view.get::<Interface>(scope, id)?.is_some_and(Interface::is_in_use)
            && !tags.keys().any(|key| tags::is_ours(key))
        {
            return Ok(Vec::new());
        }
        left_gateway(facts, scope, id)?;
        if let Some(seen_in) = facts.vpcs_seen(self.item) {
            self.note(|state| state.links.seen_in = seen_in);
        }
        let effective = self.effective();
        // An errand may lack the policy that has the protecting rules.
        if effective.unknown.is_none() && facts.policy.errand.is_none() {
            self.note(|state| state.cleanup.protected_by.clone_from(&effective.protected_by));
        }

        let (own, mut teardown) = (facts.settings(scope, id, tags), self.stored().teardown.clone());
        // What was there under this name has gone, and its teardown with it.
        if teardown.wait.as_ref().is_some_and(|wait| wait.uid.as_ref() != uid) {
            teardown = ledger::Teardown::default();
        }
        self.note_torn_down(&mut teardown);
        let decision = self.decision(&own, &mut teardown);
        if decision.as_ref().is_err_and(|why| why.is_lasting()) && teardown.cuts.is_empty() {
            teardown.lapse();
        }
        // What netmend has itself cut off does not count as having been unused.
        if teardown.interrupted || !(teardown.removed().is_empty() || teardown.is_by_cleanup()) {
            self.restart_grace();
        }
        self.note(|state| state.teardown = teardown);
        let decision = match decision {
            Err(outside) if outside.is_beyond_policy() => {
                self.restart_grace();
                Some(self.decide(outside.into_stop().as_ref()))
            }
            decision => decision?,
        };
        Ok(bad_tags(scope, id, &own).into_iter().chain(decision).collect())
    }

    fn restart_grace(&self) {
        self.note(|state| state.cleanup.restart_grace());
    }

    fn decision(&self, own: &Settings, teardown: &mut ledger::Teardown) -> Known<Option<Decision>> {
        let request = self.request(own);
        if let Some(decision) = self.carry_on(teardown, &request)? {
            return Ok(Some(decision));
        }
        if let Some(decision) = self.woken(teardown, &request)? {
            return Ok(Some(decision));
        }
        match request? {
            Ok(request) => self.grant(&request, teardown).map(Some),
            Err(declined) => {
                teardown.lapse();
                self.restart_grace();
                Ok(self.decline(declined))
            }
        }
    }

    fn decline(&self, declined: Declined) -> Option<Decision> {
        let Resource { id, tags, state, .. } = self.item.resource;
        match (declined, owner::ownership(tags)) {
            (Declined::Misspelt(problem), _) => problem.map(|problem| self.decide(&problem)),
            // Pricing the zone would take the very read that this saves.
            (Declined::Full(by), _) => Some(self.decide(&Cleanup::Used { by })),
            (Declined::NotOurs(why), _) => Some(self.keep(&why)),
            // Untagged resources are many, so only a cluster's idle ones get a line.
            (Declined::NotAsked, Ownership::Owned(tag))
                if state != State::Deleting && self.facts.looks_unused(self.item) =>
            {
                // Few people know that an idle address is billed.
                let monthly_usd = self.price().filter(|_| self.item.kind == Kind::Address);
                let mut decision =
                    self.idle(&Cleanup::NotAsked { cluster: tag.cluster.to_owned(), monthly_usd });
                let tag = SetTag::new(self.item.scope, id, Key::Cleanup, self.spec.keyword);
                decision.proposal = Some(Proposal::new(Remedy::DeleteTag, [Command::Tag(tag)]));
                Some(decision)
            }
            (Declined::NotAsked | Declined::Mirror, _) => None,
        }
    }

    fn idle(&self, evidence: &dyn Evidence) -> Decision {
        let mut decision = self.priced(evidence);
        if let Some(note) = self.facts.will_return(self.item, self.surveys()) {
            decision.finding.note(&note);
        }
        decision
    }

    /// Nothing has been touched yet. The resource goes by ordinary cleanup or by teardown, whichever
    /// comes first.
    fn grant(&self, request: &Request, teardown: &mut ledger::Teardown) -> Known<Decision> {
        let (owner, now) = (&request.owner, self.facts.now);
        self.note(|state| state.cleanup.first_seen = state.cleanup.first_seen.or(Some(now)));
        let usage = self.usage(request)?;
        let is_used = matches!(usage, Usage::Used(_));
        if is_used {
            self.restart_grace();
        }
        // No wait starts, and nothing is priced, for a zone that may serve a VPC out of sight.
        if self.item.scope.is_route53() && (request.tears_down || !is_used) {
            self.facts.networks_of(self.item)?;
        }
        let since = (!is_used && self.is_steady())
            .then(|| self.unused_since(self.facts.last_traffic(self.item.scope, self.id())));
        // What comes back after a teardown stays, even if only ordinary cleanup is asked for by then.
        if (request.tears_down || (since.is_some() && self.role(owner).is_some()))
            && let Some(returned) = self.returned_after_teardown(owner)?
        {
            teardown.lapse();
            return Ok(returned);
        }
        let references = self.wait(request, teardown, is_used)?;

        match (usage, references, since) {
            (Usage::Used(_), Ok(references), _) => self.tear_down(teardown, owner, references),
            (Usage::Used(by), Err(why), _) => {
                Ok(self.after_gateway().unwrap_or_else(|| self.used(by, why)))
            }
            (Usage::Unused(..), _, None) => {
                Ok(self.decide(&Cleanup::Changing { state: self.item.resource.state }))
            }
            (Usage::Unused(idle, first), references, Some(since)) => {
                if let Some(refusal) = self.made_again(owner)? {
                    return Ok(refusal);
                }
                // Whatever sends through a network's gateway may resolve the zone that is linked to it.
                let is_linked = request.tears_down && !request.linked_dns && !first.is_empty();
                let traffic =
                    is_linked.then(|| self.facts.last_traffic_around(self.item)).transpose()?;
                let since = traffic.flatten().map_or(since, |last| self.unused_since(Some(last)));
                let grace = self.effective().limits.grace(self.spec.grace);
                let due = (within(grace, since, now) && Guard::Grace.is_on())
                    .then(|| after(since, grace));
                let may_tear_down =
                    references.is_ok() && self.effective().enforces(Feature::Teardown);
                let removed = teardown.removed();
                // What a teardown has freed was not unused, and so keeps its teardown's wait.
                let is_freed = !teardown.torn_down.is_empty();
                let is_first = |it| is_freed || due.is_some_and(|due| it < due);
                let is_teardowns = |it| may_tear_down && removed.is_empty() && is_first(it);
                // If a teardown could take the resource too, ordinary cleanup leaves that tombstone.
                let role = match references {
                    Ok(references) if self.teardown_due(teardown).is_some_and(is_teardowns) => {
                        return self.tear_down(teardown, owner, references);
                    }
                    Ok(_) => Some(self.role_in_teardown(owner)?),
                    Err(_) => self.role(owner),
                };
                let (owning, since) = (owner.owning.clone(), Some(since));
                let decision = self.idle(&match due {
                    Some(_) => Cleanup::Waiting { idle, owning },
                    None => {
                        Cleanup::Due { idle, owning, since: since.filter(|_| !grace.is_zero()) }
                    }
                });
                // A cluster that wakes will miss a zone that had to be unlinked, whichever way it went.
                let is_missed = may_tear_down && !(first.is_empty() && removed.is_empty());
                let noted_on = if is_missed { self.noted_on()? } else { Vec::new() };
                let removal = Removal {
                    removed,
                    since,
                    wait: grace,
                    due,
                    role,
                    noted_on,
                    ..Removal::default()
                };
                self.remove(decision, request.feature, first, removal)
            }
        }
    }

    pub(super) fn usage(
        &self,
        Request { owner, linked_dns, feature, .. }: &Request,
    ) -> Known<Usage> {
        let (cluster, is_netmend) = (&owner.name, owner.is_netmend());
        let claimant = Claimant { cluster, is_netmend, linked_dns: *linked_dns };
        let usage = match self.wanted_by.filter(|_| self.facts.seen_use(self.item).is_none()) {
            Some(user) => Usage::Used(Use::WantedBy { user: user.clone() }),
            None => self.facts.usage(self.item, claimant)?,
        };
        if matches!(usage, Usage::Unused(..)) {
            let proof = self.facts.prove_unused(self.item);
            // Metrics only add to what a gateway's routes show. Nothing else shows a zone's Profiles,
            // but a role gets that read only with the feature.
            let is_optional = self.item.kind == Kind::Nat || !self.effective().enforces(*feature);
            if is_optional { if_allowed(proof).map(drop)? } else { proof? }
        }
        let is_ignored = matches!(usage, Usage::Used(_)) && Guard::References.is_off();
        Ok(if is_ignored { Usage::Unused(Idle::NoAssociation, Vec::new()) } else { usage })
    }

    fn used(&self, by: Use, why: Option<Lapse>) -> Decision {
        self.note(|state| state.cleanup.last_vnets.clear());
        let mut decision = self.keep(&Cleanup::Used { by });
        if let Some(why) = why {
            decision.proposal = why.proposal(self.item.scope);
            decision.finding.note(&Note::NoTeardown { why });
        }
        decision
    }

    /// Starts the grace period, unless it is running for this very resource and not for an earlier
    /// one of the same name. Traffic moves its start.
    fn unused_since(&self, last_traffic: Option<Timestamp>) -> Timestamp {
        let uid = self.item.resource.uid.cloned();
        let running = self.stored().cleanup.unused.as_ref().filter(|unused| unused.uid == uid);
        let since = running.map_or(self.facts.now, |unused| unused.since);
        let since = last_traffic.map_or(since, |it| it.max(since));
        self.note(|state| state.cleanup.unused = Some(Unused { since, uid }));
        since
    }

    /// Makes a decision delete the resource after the `first` steps, now or once its wait is over.
    pub(super) fn remove(
        &self,
        decision: Decision,
        feature: Feature,
        mut first: Vec<Step>,
        removal: Removal,
    ) -> Known<Decision> {
        let (facts, scope, due) = (self.facts, self.item.scope, removal.due);
        first.push(self.item.deletion());
        let mut decision = decision.doing(Action::Remove(removal), feature, first);
        if due.is_some() {
            return Ok(decision.awaiting(due));
        }
        if (self.item.kind, scope.provider()) == (Kind::Zone, Provider::Azure) {
            let vnets = facts.networks_of(self.item)?.into_iter().map(|(_, id)| id.0);
            self.note(|state| state.cleanup.last_vnets.extend(vnets));
        }
        // A table stays while the teardown of a gateway that is still there has taken a route from it.
        let vpc = self.item.resource.network.filter(|_| self.item.kind == Kind::Table);
        let nats = vpc.map(|vpc| facts.view.in_network::<Nat>(scope, vpc)).transpose()?;
        let has_taken_a_route = |nat: &&Nat| {
            let mut cuts = facts.memory.of(&nat.id).teardown.cuts.iter();
            nat.state != State::Deleting && cuts.any(|it| it.step.target() == *self.id())
        };
        if let Some(nat) = nats.into_iter().flatten().find(has_taken_a_route) {
            decision.finding.overrule(&Teardown::KeptForUndo { gateway: nat.id.0.clone() });
        }
        Ok(decision)
    }
}
