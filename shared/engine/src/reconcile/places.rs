//! Giving each place that needs something a worker of its own, and running them side by side.
//!
//! A place is a network, or a resource that is in none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use itertools::Itertools;
use jiff::Timestamp;
use netmend_core::id::{Provider, Scope, Target};
use netmend_core::ledger::PageId;
use netmend_core::model::Kind;
use netmend_core::report::{Decision, Reason, Status};
use netmend_core::work::{Focus, Work};
use tokio::sync::Mutex;
use tracing::Instrument;

use super::network::{Brief, Ended, Worker};
use super::{Gathered, Reader};
use crate::engine::Progress;
use crate::ledger::Pages;

/// What a survey has found that one place needs.
pub struct Task {
    is_repair: bool,
    /// The place has nothing to do before this time.
    from: Timestamp,
    /// The resources that the place has a write for, now or after a wait.
    resources: BTreeSet<Target>,
    /// The tables whose routes it will write. VNets can share one.
    tables: BTreeSet<Target>,
    /// The pages of its subnets, tables and gateways.
    pages: BTreeSet<PageId>,
}

pub fn needy(survey: &Reader<'_>, gathered: &Gathered) -> BTreeMap<Target, Task> {
    let (shared, mut places) = (survey.shared, BTreeMap::new());
    let is_open =
        |it: &&Decision| shared.options.write && !survey.given_up.contains(&it.finding.resource);
    for decision in gathered.decisions.iter().filter(is_open) {
        let Decision { finding, action, .. } = decision;
        let at_once = (finding.status == Some(Status::Planned)).then_some(Timestamp::MIN);
        let Some(from) = at_once.or_else(|| shared.wait_for(finding, shared.give_up)) else {
            continue;
        };
        let (is_repair, resources, tables) = Default::default();
        let empty = Task { is_repair, from, resources, tables, pages: [PageId::caps()].into() };
        let need = places.entry(decision.place()).or_insert(empty);
        need.is_repair |= action.repairs().is_some();
        need.from = need.from.min(from);
        need.resources.insert(finding.resource.clone());
        need.tables.extend(action.copying().map(|it| Target::from(&it.table.0)));
    }
    let seen = gathered.inventory.scopes.values().flat_map(|seen| seen.iter());
    let has_page = |kind: &Kind| matches!(kind, Kind::Subnet | Kind::Table | Kind::Nat);
    for (_, resource) in seen.filter(|(kind, _)| has_page(kind)) {
        if let Some(need) = resource.network.and_then(|id| places.get_mut(&Target::from(&id.0))) {
            need.pages.insert(PageId::of(resource.id));
        }
    }
    // If only one place needs work, its worker will want the pages that the survey read.
    if let Ok(only) = places.values_mut().exactly_one() {
        only.pages.extend(survey.pages.iter().filter_map(Pages::loaded).flatten().cloned());
    }
    places
}

#[derive(Clone, Copy)]
pub struct Places<'p, 'a> {
    pub survey: &'p Reader<'a>,
    /// The survey has searched the subscription for clusters.
    pub searched: bool,
}

impl Places<'_, '_> {
    /// Returns how they all ended, with those of the survey's decisions that still stand.
    pub async fn work(self, needy: BTreeMap<Target, Task>, mut surveyed: Vec<Decision>) -> Ended {
        let shared = self.survey.shared;
        let first = needy.values().map(|need| need.from).min();
        if let Some(until) = first.filter(|first| *first > shared.now()) {
            (shared.engine.progress)(Progress::Waiting { until });
        }
        let by_place = surveyed.iter().into_group_map_by(|decision| decision.place());
        let tables = needy.values().flat_map(|need| &need.tables);
        let turns: BTreeMap<_, _> = tables.map(|table| (table, Mutex::new(()))).collect();
        let (by_place, turns, done, total) = (&by_place, &turns, &AtomicUsize::new(0), needy.len());

        let places = needy.iter().sorted_by_key(|(_, need)| !need.is_repair).enumerate();
        let each = places.map(|(order, (place, need))| async move {
            shared.sleep_until(need.from).await;
            // Everybody takes them in the same order, so no two wait for each other.
            let mut held = Vec::new();
            for turn in need.tables.iter().filter_map(|table| turns.get(table)) {
                held.push(turn.lock().await);
            }
            let decisions = by_place.get(place)?;
            if !shared.admit(&decisions.first()?.scope, need.is_repair).await {
                return None;
            }
            // Boxed, so that the networks that are still in line take little memory.
            let work = Box::pin(self.work_on(place, need, decisions));
            let ended = work.instrument(tracing::info_span!("network", name = ?place.name())).await;
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            (shared.engine.progress)(Progress::Networks { done, total });
            Some((order, place, need, ended))
        });
        let each: Vec<_> = each.collect::<FuturesUnordered<_>>().collect().await;

        let (mut all, mut outdated) = (Ended::default(), BTreeSet::new());
        for (_, place, need, ended) in each.into_iter().flatten().sorted_by_key(|it| it.0) {
            outdated.extend(need.resources.iter().cloned());
            outdated.extend(ended.finished.iter().map(|it| it.finding.resource.clone()));
            for decision in ended.last {
                // A read that has failed for several networks is one finding.
                let is_known = |it: &Decision| it.finding == decision.finding;
                if decision.place() == *place {
                    outdated.insert(decision.finding.resource.clone());
                } else if surveyed.iter().chain(&all.last).any(is_known) {
                    continue;
                }
                all.last.push(decision);
            }
            all.finished.extend(ended.finished);
            all.delays.extend(ended.delays);
            all.found_more |= ended.found_more;
        }
        surveyed.retain(|decision| !outdated.contains(&decision.finding.resource));
        all.last.splice(..0, surveyed);
        all
    }

    async fn work_on(self, place: &Target, need: &Task, surveyed: &[&Decision]) -> Ended {
        let origins: BTreeSet<_> =
            surveyed.iter().flat_map(|decision| &decision.work).copied().collect();
        let work = work_of(&self.survey.work, surveyed, &origins);
        let mut reader = self.survey.narrowed(work, self.searched, need.pages.clone());
        let (over_limit, others): (Vec<&Decision>, Vec<_>) =
            surveyed.iter().partition(|it| it.finding.reason == Reason::OverLimit);
        let capped = others.into_iter().filter(|it| it.limit().is_some());
        let counted = capped.map(|it| it.finding.resource.clone()).collect();
        let brief = Brief { place: Some(place), is_new_work: !need.is_repair, counted, over_limit };
        let mut ended = Worker::new(&mut reader, brief).work(None).await;
        for decision in ended.finished.iter_mut().chain(&mut ended.last) {
            decision.work = origins.iter().copied().collect();
        }
        ended
    }
}

/// The work that reads one place afresh. The events that led to it come along, to name their writers.
fn work_of(all: &[Work], surveyed: &[&Decision], origins: &BTreeSet<usize>) -> Vec<Work> {
    let has_interface = surveyed.iter().any(|it| it.finding.kind == Some(Kind::Interface));
    let mut foci = BTreeSet::new();
    for Decision { scope, finding, .. } in surveyed {
        let network = finding.network.clone().map(|id| match scope.provider() {
            Provider::Aws if !has_interface => Focus::Routing(id),
            Provider::Aws | Provider::Azure => Focus::Resource { kind: Kind::Network, id: id.0 },
        });
        // A VPC does not lead to an address that was once in it.
        let is_needed = network.is_none() || finding.deletes() || !finding.upcoming.is_empty();
        let own = finding.kind.zip(finding.resource.id().cloned()).filter(|_| is_needed);
        let own = own.map(|(kind, id)| Focus::Resource { kind, id });
        foci.extend(network.into_iter().chain(own).map(|focus| (scope, focus)));
    }
    let work_on = |(scope, focus): (&Scope, _)| Work { scope: scope.clone(), focus, trigger: None };
    let mut work: Vec<_> = foci.into_iter().map(work_on).collect();
    if let Some(first) = work.first().cloned() {
        let triggers = origins.iter().filter_map(|&n| all.get(n)?.trigger.clone());
        // The survey has recorded what a failed deletion means, and it was not of this place.
        let triggers = triggers.map(|trigger| Some(trigger.without_failure()));
        work.extend(triggers.map(|trigger| Work { trigger, ..first.clone() }));
    }
    work
}
