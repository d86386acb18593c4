//! From work to the networks and cleanup candidates that it concerns.

mod aws;
mod azure;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Facts;
use super::view::Known;
use crate::id::{Provider, ResourceId, Scope, Target};
use crate::inventory::{Query, Read};
use crate::model::Kind;
use crate::report::Decision;
use crate::report::evidence::Unknown;
use crate::time::within;
use crate::work::{Effect, Focus, Trigger, Work};

/// How long word of a failed deletion counts. A dead letter or a saved log can be replayed weeks
/// later, when nobody wants the table deleted any more.
const FAILURE_COUNTS_FOR: Duration = Duration::from_hours(1);

/// A network, or a resource that cleanup may have something to say about.
pub struct Subject {
    pub scope: Scope,
    pub kind: Kind,
    pub id: ResourceId,
    /// The indexes of the work that names it.
    pub work: Vec<usize>,
}

pub struct Resolved {
    /// Networks first.
    pub subjects: Vec<Subject>,
    /// What could not be read on the way.
    pub decisions: Vec<Decision>,
    /// Reads that only say which network an event is about.
    pub lookups: BTreeSet<Query>,
    /// Networks in other accounts that depend on this work, each with the index of that work.
    pub referrals: Vec<(usize, Work)>,
}

/// What one piece of work turns out to concern. A failed read spoils only its own part.
struct Found<'s> {
    scope: &'s Scope,
    ids: BTreeSet<ResourceId>,
    failures: Vec<(Option<ResourceId>, Unknown)>,
}

impl Found<'_> {
    /// The answer, or else nothing, with a note of the failure.
    fn known<T>(&mut self, answer: Known<T>) -> Option<T> {
        answer.map_err(|unknown| self.failures.push((None, unknown))).ok()
    }

    fn add(&mut self, ids: Known<impl IntoIterator<Item = ResourceId>>) {
        let ids = self.known(ids);
        self.ids.extend(ids.into_iter().flatten());
    }
}

/// Whether the rules have anything to say about a kind by itself.
fn is_subject(kind: Kind) -> bool {
    kind == Kind::Network || kind.spec().cleanup().is_some()
}

impl<'a> Facts<'a> {
    pub fn resolve(&self) -> Resolved {
        let mut by_focus = BTreeMap::<_, Vec<_>>::new();
        for (index, work) in self.work.iter().enumerate() {
            by_focus.entry((&work.scope, &work.focus)).or_default().push(index);
        }
        by_focus.keys().for_each(|(scope, focus)| self.look_up_vpc(scope, focus));
        let lookups = self.view.take_wants();

        let mut subjects = BTreeMap::<_, Vec<usize>>::new();
        let (mut decisions, mut referrals) = (Vec::new(), Vec::new());
        for ((scope, focus), work) in by_focus {
            let mut found = Found { scope, ids: BTreeSet::new(), failures: Vec::new() };
            match focus {
                Focus::All => self.sweep(|_| true, &mut found),
                Focus::Tagged => self.add_routing(self.tagged_vpcs(scope), &mut found),
                Focus::Routing(vpc) => self.add_routing(Ok(vec![vpc]), &mut found),
                Focus::Resource { kind, id } if lookups.contains(&Query::id(scope, *kind, id)) => {}
                Focus::Resource { kind, id } => match scope.provider() {
                    Provider::Aws => self.around_aws(*kind, id, &mut found),
                    Provider::Azure => self.around_azure(*kind, id, &mut found),
                },
            }
            for id in found.ids {
                let Some(kind) = Kind::in_scope(scope, &id) else { continue };
                match id.azure_scope().filter(|other| other != scope) {
                    None => subjects.entry((kind, scope, id)).or_default().extend(&work),
                    Some(other) if kind == Kind::Network && self.policy.covers(&other) => {
                        let referral = Work::resource(other, kind, id);
                        referrals.extend(work.iter().map(|&index| (index, referral.clone())));
                    }
                    Some(_) => {}
                }
            }
            for (id, unknown) in found.failures {
                let about = id.as_ref().or(focus.id()).map_or_else(|| scope.into(), Target::from);
                let decision = Decision::new(scope, about, &unknown);
                decisions.push(Decision { work: work.clone(), ..decision });
            }
        }
        decisions.dedup_by(|a, b| a.finding == b.finding);
        let subjects = subjects.into_iter().map(|((kind, scope, id), work)| Subject {
            scope: scope.clone(),
            kind,
            id,
            work,
        });
        Resolved { subjects: subjects.collect(), decisions, lookups, referrals }
    }

    fn sweep(&self, keep: impl Fn(&ResourceId) -> bool, found: &mut Found<'_>) {
        let scope = found.scope;
        let subjects = [Kind::Network].into_iter().chain(Kind::cleaned());
        // One listing of each of these saves a read for every network.
        let support = [Kind::Subnet, Kind::Group, Kind::Cluster];
        let is_listed = |kind: &Kind| kind.occurs_in(scope) && kind.listed_as(scope) == *kind;
        for kind in subjects.chain(support).filter(is_listed) {
            found.known(self.view.need_most(scope, kind));
            if let Some(Read::Partial(unreadable)) = self.view.outcome(scope, kind) {
                for (id, cause) in unreadable.iter().filter(|(id, _)| keep(id)) {
                    let unknown =
                        Unknown::Unreadable { kind, id: id.clone(), cause: cause.clone() };
                    found.failures.push((Some(id.clone()), unknown));
                }
            }
        }
        // Until the listings are in, planning would only ask for narrower reads of the same things.
        if !found.failures.iter().any(|(_, unknown)| *unknown == Unknown::Pending) {
            let seen =
                self.view.seen(scope).iter().filter(|(kind, it)| is_subject(*kind) && keep(it.id));
            found.ids.extend(seen.map(|(_, resource)| resource.id.clone()));
        }
    }

    /// The triggers of the events that led to a subject, each with the resource that it was about.
    pub fn triggers(
        &self,
        subject: &Subject,
    ) -> impl Iterator<Item = (Option<&'a ResourceId>, &'a Trigger)> {
        let work = self.work;
        subject.work.iter().filter_map(move |&index| {
            let work = work.get(index)?;
            Some((work.focus.id(), work.trigger.as_ref()?))
        })
    }

    /// Whether an event says that deleting this resource has just failed.
    pub fn delete_failed(&self, subject: &Subject, resource: &ResourceId) -> bool {
        self.triggers(subject).any(|(about, it)| {
            it.effect == Effect::DeleteFailed
                && about == Some(resource)
                && it.at.is_some_and(|at| within(FAILURE_COUNTS_FOR, at, self.now))
        })
    }
}
