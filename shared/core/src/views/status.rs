//! How things stand, from the ledger alone.

use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use crate::id::{Meaning, NetworkId, Provider, ResourceId, Scope, Target};
use crate::ledger::{Book, Due, Holds, IN_FLIGHT, Queued, ResourceState, Sweeps};
use crate::model::{Kind, Prices};
use crate::policy::Policy;
use crate::report::evidence::{Evidence, Tripped, Veto};
use crate::report::{Command, Decision, Finding, NoticeKind, Reason, Resume, Undo};
use crate::text::cents;
use crate::time::{after, within};

/// The Terraform modules raise their alarm after the same silence.
const OVERDUE: Duration = Duration::from_hours(1);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Standing {
    pub version: u32,
    pub at: Timestamp,
    pub sweeps: Vec<Swept>,
    /// The scopes that are known without asking a cloud, and that no sweep is recorded of.
    pub unswept: Vec<Scope>,
    pub holds: Vec<Held>,
    pub breakers: Vec<Finding>,
    /// The failures and the broken paths that the last sweeps met.
    pub problems: Vec<Finding>,
    /// The oldest first.
    pub undelivered: Vec<Undelivered>,
    /// The soonest first.
    pub due: Vec<Deletion>,
    pub deleted: usize,
    pub saved_monthly_usd: f64,
    /// What could not be read of the ledger.
    pub failures: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Swept {
    pub scope: Scope,
    /// The last sweep in which nothing failed.
    pub at: Option<Timestamp>,
    pub by: Option<String>,
    /// The last sweep of all, if it failed.
    pub failed: Option<Timestamp>,
    /// A function's last successful sweep, if that is too long ago. A person sweeps when they like.
    pub overdue: Option<Timestamp>,
    /// How many more problems the sweep found than the ledger keeps.
    pub left_out: usize,
}

/// A notice that was refused, or whose run died before it could deliver it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Undelivered {
    pub at: Timestamp,
    pub to: String,
    pub kind: NoticeKind,
    pub resource: Target,
}

/// A hold that is in force.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Held {
    /// Empty for the hold on everything.
    pub resource: Option<Target>,
    pub until: Option<Timestamp>,
    pub note: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Deletion {
    pub resource: ResourceId,
    pub kind: Kind,
    pub name: Option<String>,
    pub scope: Scope,
    pub network: Option<NetworkId>,
    pub until: Timestamp,
    pub monthly_usd: f64,
}

pub struct Deleted {
    pub scope: Scope,
    pub kind: Kind,
    pub id: ResourceId,
    /// The same for a resource that is made again under a new id, which saves its price only once.
    pub role: String,
}

impl Deleted {
    /// What they save each month, with each role counted once.
    pub fn saving<'a>(all: impl IntoIterator<Item = &'a Self>, prices: &Prices) -> f64 {
        let once = all.into_iter().unique_by(|it| &it.role);
        cents(once.filter_map(|it| it.kind.price(prices)).sum())
    }
}

/// What has been read of the ledger.
#[derive(Default)]
pub struct Records {
    pub holds: Holds,
    pub books: Vec<Book>,
    pub sweeps: Vec<Sweeps>,
    /// Every deletion in the history.
    pub deleted: Vec<Deleted>,
    pub failures: Vec<String>,
}

impl Held {
    pub fn all(holds: &Holds, now: Timestamp) -> Vec<Self> {
        let each =
            holds.in_force(now).map(|(on, hold)| (on.cloned(), hold.until, hold.note.clone()));
        each.map(|(resource, until, note)| Self { resource, until, note }).collect()
    }

    /// Whether the ids alone show that it stops a deletion. Any other hold shows at the next look.
    fn stops(&self, Deletion { resource, scope, network, .. }: &Deletion) -> bool {
        self.resource.as_ref().is_none_or(|target| match target.meaning() {
            Meaning::Resource(id) => {
                [Some(resource), network.as_deref(), resource.group().as_deref()]
                    .contains(&Some(id))
            }
            Meaning::Cloud(provider) => scope.provider() == *provider,
            Meaning::Account(account) => scope.account == *account,
            Meaning::Region(region) => scope == region,
            Meaning::Cluster(_) | Meaning::Nothing => false,
        })
    }
}

impl Swept {
    pub fn is_well(&self) -> bool {
        self.at.is_some() && self.failed.is_none() && self.overdue.is_none()
    }
}

impl Standing {
    /// Whether anything is wrong, or nothing shows that netmend works at all.
    pub fn needs_a_person(&self) -> bool {
        let Self { sweeps, unswept, breakers, problems, undelivered, .. } = self;
        let is_swept =
            !sweeps.is_empty() && unswept.is_empty() && sweeps.iter().all(Swept::is_well);
        !(is_swept && breakers.is_empty() && problems.is_empty() && undelivered.is_empty())
    }

    /// `wanted` narrows the scopes that the policy may cover.
    pub fn of(
        records: Records,
        policy: &Policy,
        wanted: impl Fn(&Scope) -> bool,
        now: Timestamp,
    ) -> Self {
        let Records { holds, books, sweeps, deleted, failures } = records;
        let left = sweeps.iter().filter(|it| it.has_left(policy)).flat_map(|it| &it.scope);
        let left: BTreeSet<_> = left.collect();
        let has_left = |scope: &Scope| {
            let mut recorded =
                sweeps.iter().flat_map(|it| &it.scope).filter(|it| it.account == scope.account);
            left.contains(scope)
                || (left.iter().any(|it| it.account == scope.account)
                    && recorded.all(|it| left.contains(it)))
        };
        let counts = |scope: &Scope| policy.may_cover(scope) && wanted(scope) && !has_left(scope);
        let sweeps = sweeps.iter().filter_map(|it| Some((it.scope.as_ref()?, it)));
        let sweeps = sweeps.filter(|(scope, _)| counts(scope));
        let sweeps = sweeps.sorted_by_key(|(scope, _)| *scope).collect_vec();
        let trouble = || sweeps.iter().flat_map(|(_, it)| &it.trouble);
        let states = books.iter().flat_map(|book| &book.resources);
        let states = states.filter_map(|(id, it)| Some((it.scope.as_ref()?, id, it)));
        let states = states.filter(|(scope, ..)| counts(scope)).collect_vec();

        let named = |mut breaker: Finding| {
            let seen = trouble().find(|it| it.resource == breaker.resource);
            (breaker.name, breaker.network) =
                seen.map(|it| (it.name.clone(), it.network.clone())).unwrap_or_default();
            breaker
        };
        let (on_record, holds) = (&holds, Held::all(&holds, now));
        // Holding what its owner has made again is the way to keep it, and settles the matter.
        let is_settled = |it: &Finding| {
            it.reason == Reason::RecreatedByOwner
                && holds.iter().any(|held| held.resource.as_ref() == Some(&it.resource))
        };
        let open = books.iter().flat_map(|book| book.open_writes.values());
        let unconfirmed: BTreeSet<_> = open.filter_map(|it| it.resource.id()).collect();
        let tripped = (states.iter())
            .flat_map(|(scope, id, state)| breakers(scope, id, state, unconfirmed.contains(id)));
        let tripped = tripped.filter(|it| !is_settled(it)).map(named);
        // A person may have raised the limit since, in a run that was no sweep. An ARM id can be
        // used again, so only an AWS id shows that.
        let on_aws = || deleted.iter().filter(|gone| gone.id.provider() == Provider::Aws);
        let limits = trouble().filter(|it| it.reason == Reason::OverLimit);
        let limits = limits.filter(|it| !on_aws().any(|gone| it.resource == gone.id)).cloned();
        let is_problem = |it: &&Finding| {
            (it.is_failure() && !it.reason.is_breaker())
                || it.reason.alarm() == Some(NoticeKind::Broken)
        };
        let problems = trouble().filter(is_problem).unique_by(|it| (&it.resource, &it.message));

        let queued = books.iter().flat_map(|book| &book.queued);
        let queued = queued.filter(|it| it.notice.finding.scope.as_ref().is_none_or(counts));
        let undelivered = queued.filter_map(|it| undelivered(it, now)).sorted_by_key(|it| it.at);

        // The ids alone may not show which hold was stopping it, so it is back only once all have ended.
        let is_free = |it: &ResourceState| {
            holds.is_empty() || it.forecast.due.as_ref().is_some_and(|due| !due.held)
        };
        let free = states.iter().filter(|(.., state)| is_free(state));
        let due = free
            .filter_map(|(scope, id, state)| deletion(policy, on_record, (scope, id, state), now));
        let due =
            due.filter(|it| !holds.iter().any(|held| held.stops(it))).sorted_by_key(|it| it.until);

        // What its owner has made again saves nothing.
        let mut returned = BTreeSet::new();
        for book in &books {
            let roles = book.resources.values().filter_map(|it| it.cleanup.recreated.as_ref());
            returned.extend(roles.filter_map(|role| Some(&book.tombstones.get(role)?.id)));
        }
        let deleted =
            deleted.iter().filter(|it| counts(&it.scope)).into_group_map_by(|it| &it.role);
        let gone = deleted.values().filter(|all| !all.iter().any(|it| returned.contains(&it.id)));
        let gone = gone.filter_map(|all| all.first().copied()).collect_vec();

        let seen =
            sweeps.iter().map(|(scope, _)| *scope).chain(states.iter().map(|(scope, ..)| *scope));
        let known = policy.known_scopes(seen).into_iter();
        let unswept =
            known.filter(|scope| counts(scope) && !sweeps.iter().any(|(swept, _)| *swept == scope));
        let swept = |(scope, it): &(&Scope, &Sweeps)| Swept {
            scope: (*scope).clone(),
            at: it.succeeded,
            by: it.by.clone(),
            failed: it.failed,
            overdue: it.by_function().filter(|at| !within(OVERDUE, *at, now)),
            left_out: it.left_out,
        };
        Self {
            version: 1,
            at: now,
            sweeps: sweeps.iter().map(swept).collect(),
            unswept: unswept.sorted().collect(),
            breakers: tripped.chain(limits).collect(),
            problems: problems.cloned().collect(),
            undelivered: undelivered.collect(),
            due: due.collect(),
            holds,
            deleted: gone.len(),
            saved_monthly_usd: Deleted::saving(gone, &policy.prices),
            failures,
        }
    }
}

fn undelivered(queued: &Queued, now: Timestamp) -> Option<Undelivered> {
    let Queued { publisher, notice, taken, .. } = queued;
    taken.is_none_or(|at| !within(IN_FLIGHT, at, now)).then(|| Undelivered {
        at: notice.at,
        to: publisher.clone(),
        kind: notice.kind,
        resource: notice.finding.resource.clone(),
    })
}

/// `is_unconfirmed` says that nobody has seen the end of the last write for the resource.
fn breakers(
    scope: &Scope,
    id: &ResourceId,
    state: &ResourceState,
    is_unconfirmed: bool,
) -> Vec<Finding> {
    let ResourceState { writes, repairs, cleanup, teardown, .. } = state;
    let (explain, resume) = (|| Command::Explain(id.clone()), || Resume::of(id));
    let finding = |evidence: &dyn Evidence| Decision::new(scope, id, evidence).finding;
    let denial = writes.denied.as_ref().map(|it| it.cause.clone());
    let (undo, writer) = (|| Undo(id.clone()), repairs.writer.clone());
    // A hold, a failure or a crash stops a teardown without tripping anything.
    let is_unfinished = teardown.cuts.iter().any(|it| it.done || is_unconfirmed)
        && !(teardown.interrupted || teardown.returned);
    let tripped = [
        teardown.interrupted.then(|| match teardown.cuts[..] {
            [] => Tripped::Woken {
                deleted: teardown.torn_down.keys().cloned().collect(),
                resume: resume(),
            },
            _ => Tripped::HalfTornDown { undo: undo(), resume: resume() },
        }),
        is_unfinished.then(|| Tripped::Unfinished { explain: explain(), undo: undo() }),
        repairs.contested.then(|| Tripped::Fought { writer, explain: explain(), resume: resume() }),
        (cleanup.recreated.is_some() || teardown.returned)
            .then(|| Tripped::CameBack { explain: explain(), resume: resume() }),
        denial.map(|cause| Tripped::Refused { cause, doctor: Command::Doctor }),
    ];
    let stuck = writes
        .stuck_at_all()
        .map(|it| Veto::AlwaysBusy { times: it.times, cause: it.answer.cause.clone() });
    tripped.iter().flatten().map(|it| finding(it)).chain(stuck.map(|it| finding(&it))).collect()
}

fn deletion(
    policy: &Policy,
    holds: &Holds,
    (scope, id, state): (&Scope, &ResourceId, &ResourceState),
    now: Timestamp,
) -> Option<Deletion> {
    let Due { until, name, network, lead, .. } = state.forecast.due.clone()?;
    let kind = Kind::in_scope(scope, id)?;
    let monthly_usd = kind.price(&policy.prices).unwrap_or_default();
    let (resource, scope) = (id.clone(), scope.clone());
    let due = Deletion { resource, kind, name, scope, network, until, monthly_usd };
    let is_warned = state.warned.warning.as_ref().is_some_and(|warning| {
        warning.given_by(None).is_some()
            && !Held::all(holds, warning.at).iter().any(|held| held.stops(&due))
    });
    // A warning that is still to be given puts the date off.
    let until = if is_warned || lead.is_zero() { until } else { until.max(after(now, lead)) };
    Some(Deletion { until, ..due })
}
