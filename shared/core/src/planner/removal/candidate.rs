//! The way from a tag to a deletion, which is the same for every kind.

use std::collections::BTreeSet;
use std::rc::Rc;

use itertools::Itertools;

use super::consent::Consent;
use super::ownership::Owner;
use crate::facts::{Facts, Known, Ruling, Subject};
use crate::guard::Guard;
use crate::id::{Provider, ResourceId, Scope};
use crate::ledger::Unused;
use crate::model::{self, Cluster, Kind, Listed, Resource, State};
use crate::owner::{self, Ownership};
use crate::planner::{Decisions, bad_tags};
use crate::policy::Feature;
use crate::report::evidence::{Cleanup, Evidence, Idle, Unknown, Use};
use crate::report::{Command, Decision, Reason, Resume, SetTag};
use crate::step::Step;
use crate::tags::{Key, Keyword};
use crate::time::{after, within};

/// A resource of a kind that cleanup considers.
pub struct Candidate<'a> {
    pub scope: &'a Scope,
    pub kind: Kind,
    pub spec: model::Cleanup,
    pub resource: Resource<'a>,
    /// Whether anything refers to it, if the reads that found it are enough to tell.
    pub referenced: Option<bool>,
    /// Something other than its group or its network has consented for it.
    pub inherits_consent: bool,
}

pub enum Usage {
    Used(Use),
    /// What shows it, and what must be deleted first.
    Unused(Idle, Vec<Step>),
    /// An address on a NAT gateway that teardown deletes at that time.
    OnDoomed {
        gateway: ResourceId,
        until: jiff::Timestamp,
    },
}

impl Usage {
    pub fn idle(idle: Idle) -> Self {
        Self::Unused(idle, Vec::new())
    }

    /// `Used`, if there are any users.
    pub fn by<'u>(
        users: impl IntoIterator<Item = &'u ResourceId>,
        how: impl FnOnce(Vec<ResourceId>) -> Use,
    ) -> Option<Self> {
        let users: BTreeSet<_> = users.into_iter().collect();
        (!users.is_empty()).then(|| Self::Used(how(users.into_iter().cloned().collect())))
    }
}

impl<'a> Candidate<'a> {
    /// Reads the subject. There is no candidate if it is gone.
    pub fn find<'f: 'a, T: Listed>(
        facts: &Facts<'f>,
        subject: &'a Subject,
    ) -> Known<Option<(&'f T, Self)>> {
        let (scope, kind) = (&subject.scope, T::KIND);
        let found = facts.view.get::<T>(scope, &subject.id)?.zip(kind.spec().cleanup);
        Ok(found.map(|(found, spec)| {
            let resource = found.resource();
            (found, Self { scope, kind, spec, resource, referenced: None, inherits_consent: false })
        }))
    }

    /// Decides, given what being used means for this kind.
    pub fn judge<'f>(
        &self,
        facts: &mut Facts<'f>,
        usage: impl Fn(&Facts<'f>, &Owner, &BTreeSet<Keyword>) -> Known<Usage>,
    ) -> Decisions {
        let plain_usage = |facts: &Facts<'f>, owner: &Owner| usage(facts, owner, &BTreeSet::new());
        if facts.audits {
            let idle = self.idle(facts, plain_usage)?;
            return Ok(idle
                .map(|idle| self.decide(&Cleanup::IdleNow { idle }))
                .into_iter()
                .update(|decision| self.warn_of_return(facts, &mut decision.finding))
                .collect());
        }
        let Self { scope, resource: Resource { id, tags, .. }, .. } = *self;
        // Before any read that could fail: a use that was seen always restarts the grace period.
        if self.referenced == Some(true) {
            facts.memory.observe(scope, id, |state| state.cleanup.restart_grace());
        }
        let ruling = self.ruling(facts);
        if ruling.unknown.is_none() && ruling.guardians != facts.memory.of(id).cleanup.guardians {
            facts
                .memory
                .observe(scope, id, |state| state.cleanup.guardians.clone_from(&ruling.guardians));
        }
        let own = facts.settings(scope, id, tags);
        let made = self.kind == Kind::Table && facts.netmend_made(id, &own);
        // An Azure mirror is netmend's to remove. A named AWS table is the user's to keep.
        let own_mirror = made && scope.provider() == Provider::Azure;

        let consent = self.consent(facts, &own);
        let tears_down =
            consent.clone().and_then(|consent| self.asks_for_teardown(facts, &consent));
        let ordinary = consent.and_then(|consent| {
            let mut decision = match consent {
                Consent::Misspelt(inherited) => inherited.map(|problem| self.decide(&problem)),
                Consent::Keywords(_) if own_mirror && self.referenced == Some(true) => None,
                Consent::Keywords(keywords) if own_mirror || self.is_asked_for(&keywords) => {
                    let feature = if own_mirror { Feature::Mirror } else { Feature::Cleanup };
                    let usage = |facts: &Facts<'f>, owner: &Owner| usage(facts, owner, &keywords);
                    Some(match self.asked_for(facts, made, feature, usage) {
                        Err(outside @ Unknown::Outside { .. }) => {
                            self.decide(outside.into_stop().as_ref())
                        }
                        decided => decided?,
                    })
                }
                Consent::Keywords(_) => self.not_asked_for(facts),
            };
            self.conclude(facts, plain_usage, decision.as_mut());
            Ok(decision)
        });
        let decision = self.or_teardown(facts, tears_down.map(|asks| asks && !made), ordinary)?;
        Ok(bad_tags(scope, id, &own).into_iter().chain(decision).collect())
    }

    /// Restarts the grace period of what is not idle, and prices what is waste.
    fn conclude<'f>(
        &self,
        facts: &mut Facts<'f>,
        usage: impl Fn(&Facts<'f>, &Owner) -> Known<Usage>,
        decision: Option<&mut Decision>,
    ) {
        let reason = decision.as_ref().map(|decision| decision.finding.reason);
        let is_idle =
            matches!(reason, Some(Reason::GracePeriod | Reason::Unused | Reason::RecreatedByOwner));
        // An operation on it, such as its controller's resync, is not a use.
        if !is_idle && reason != Some(Reason::Busy) {
            facts
                .memory
                .observe(self.scope, self.resource.id, |state| state.cleanup.restart_grace());
        }
        if let Some(Decision { finding, .. }) = decision {
            if is_idle || finding.reason == Reason::NotRequested {
                finding.monthly_usd = self.price(facts);
                self.warn_of_return(facts, finding);
            } else if matches!(finding.reason, Reason::InUse | Reason::NotOwned) {
                // Whoever owns it, something that is in use needs nobody's attention.
                finding.healthy |= self.referenced == Some(true);
                self.appraise(facts, usage, finding);
            }
        }
    }

    pub(super) fn ruling<'f>(&self, facts: &Facts<'f>) -> Rc<Ruling<'f>> {
        facts.ruling(self.scope, self.resource.id)
    }

    pub(super) fn deletion(&self) -> Step {
        let Resource { id, uid, etag, .. } = self.resource;
        Step::Delete { kind: self.kind, id: id.clone(), uid: uid.cloned(), etag: etag.cloned() }
    }

    pub fn decide(&self, evidence: &dyn Evidence) -> Decision {
        let mut decision = Decision::new(self.scope, self.resource.id, evidence);
        decision.finding.network = self.resource.network.cloned();
        decision.finding.healthy = decision.finding.reason == Reason::InUse;
        decision
    }

    pub(super) fn price(&self, facts: &Facts<'_>) -> Option<f64> {
        facts.policy.prices.of(self.kind)
    }

    /// Untagged resources are many, so only a cluster's idle ones get a line.
    fn not_asked_for(&self, facts: &Facts<'_>) -> Option<Decision> {
        let Resource { id, tags, state, .. } = self.resource;
        let Ownership::Owned(tag) = owner::ownership(tags) else { return None };
        (self.referenced == Some(false) && state != State::Deleting).then(|| {
            self.decide(&Cleanup::NotAsked {
                cluster: tag.cluster.to_owned(),
                // Few people know that an idle address is billed.
                monthly_usd: self.price(facts).filter(|_| self.kind == Kind::Address),
                consent: SetTag::new(self.scope, id, Key::Cleanup, self.spec.keyword),
            })
        })
    }

    fn asked_for<'f>(
        &self,
        facts: &mut Facts<'f>,
        made: bool,
        feature: Feature,
        usage: impl FnOnce(&Facts<'f>, &Owner) -> Known<Usage>,
    ) -> Known<Decision> {
        let (scope, now) = (self.scope, facts.now);
        let Resource { id, state, .. } = self.resource;
        let owner = match self.owner(facts, made)? {
            Ok(owner) => owner,
            Err(refusal) => return Ok(self.decide(&refusal)),
        };
        let first_seen = facts.memory.of(id).cleanup.first_seen.unwrap_or(now);
        facts.memory.observe(scope, id, |state| state.cleanup.first_seen = Some(first_seen));

        let (idle, mut steps) = match self.or_named_by_a_cluster(facts, usage(facts, &owner)?)? {
            Usage::Used(_) if Guard::References.is_off() => (Idle::NoAssociation, Vec::new()),
            Usage::Used(by) => return Ok(self.decide(&Cleanup::Used { by })),
            Usage::Unused(idle, first) => (idle, first),
            Usage::OnDoomed { gateway, until } => {
                return Ok(self.after_gateway(facts, gateway, until));
            }
        };
        if !matches!(state, State::Ready | State::Failed) {
            return Ok(self.decide(&Cleanup::Changing { state }));
        }
        let since = self.unused_since(facts);

        let role = self.role(&owner);
        if let Some(role) = &role
            && self.is_recreated(facts, &owner, role, first_seen)?
        {
            facts.memory.observe(scope, id, |state| state.cleanup.recreated = Some(role.clone()));
            let advice = self.opt_out(owner.maker);
            return Ok(self.decide(&Cleanup::MadeAgain {
                cluster: owner.name,
                advice,
                resume: Resume::of(id),
                hold: Command::Hold(id.into()),
            }));
        }

        let (grace, owning) = (self.ruling(facts).limits.grace(self.spec.grace), owner.owning);
        steps.push(self.deletion());
        if within(grace, since, now) && Guard::Grace.is_on() {
            let due = after(since, grace);
            let waiting = self.decide(&Cleanup::Waiting { idle, owning, due });
            return Ok(waiting.awaiting(feature, steps, Some(due)));
        }
        let since = (!grace.is_zero()).then_some(since);
        let mut decision =
            self.decide(&Cleanup::Due { idle, owning, since }).with_steps(feature, steps);
        decision.intent.role = role;
        Ok(decision)
    }

    /// Whatever a cluster's own definition names is in use, even with nothing attached to it.
    pub(super) fn or_named_by_a_cluster(&self, facts: &Facts<'_>, usage: Usage) -> Known<Usage> {
        if matches!(usage, Usage::Used(_)) || !Kind::Cluster.occurs_in(self.scope) {
            return Ok(usage);
        }
        let clusters = facts.view.referring_to::<Cluster>(self.scope, self.resource.id)?;
        Ok(Usage::by(clusters.iter().map(|it| &it.id.0), |clusters| Use::NamedBy { clusters })
            .unwrap_or(usage))
    }

    /// Starts the grace period, unless it is running for this very resource and not for an earlier
    /// one of the same name.
    fn unused_since(&self, facts: &mut Facts<'_>) -> jiff::Timestamp {
        let (id, uid) = (self.resource.id, self.resource.uid.cloned());
        let running =
            facts.memory.of(id).cleanup.unused.as_ref().filter(|unused| unused.uid == uid);
        let since = running.map_or(facts.now, |unused| unused.since);
        facts
            .memory
            .observe(self.scope, id, |state| state.cleanup.unused = Some(Unused { since, uid }));
        since
    }
}
