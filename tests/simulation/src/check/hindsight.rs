//! What can be judged only at the end: whether the history and the notices tell of every write, and
//! whether netmend gave up a fight when it should have.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use netmend_core::id::{NatId, ResourceId, TableId, TableRef};
use netmend_core::model::{RecordSet, State, Tags};
use netmend_core::report::{Notice, NoticeKind};
use netmend_core::route::RouteChange;
use netmend_core::step::Step;
use netmend_embedded::Estate;
use netmend_engine::ledger::{Ending, Entry};

use super::oracle::has;
use super::safety::LANDING;
use super::{Checker, Invariant};

pub const READ_BACK: Duration = Duration::from_secs(20);

/// A write that the cloud has performed.
pub struct Performed {
    pub run: usize,
    pub at: Timestamp,
    /// The first moment after it.
    pub moment: usize,
    pub step: Step,
    pub max_repairs: usize,
    /// How often the operator had reset a breaker by then.
    pub resumes: usize,
}

/// One thing that a step brings about. A step can be recorded in parts, and under a table's later id.
#[derive(Debug, PartialEq)]
pub enum Effect<'a> {
    On(&'a ResourceId, Option<&'a TableId>),
    Route(Option<&'a TableId>, &'a RouteChange),
    Made(&'a Tags),
    Named(&'a ResourceId),
    Gone(&'a ResourceId),
    Behind(&'a ResourceId, Option<&'a NatId>),
    Record(&'a ResourceId, &'a RecordSet, bool),
    Linked(&'a ResourceId),
}

impl<'a> Effect<'a> {
    pub fn of(step: &'a Step) -> Vec<Self> {
        match step {
            Step::SetTable { subnet, after, .. } => {
                vec![Self::On(subnet, after.as_ref().and_then(TableRef::id))]
            }
            Step::SetRoutes { table, changes } => {
                changes.iter().map(|change| Self::Route(table.id(), change)).collect()
            }
            Step::CreateTable { tags, .. } => vec![Self::Made(tags)],
            Step::NameTable { table, .. } => vec![Self::Named(table)],
            Step::Delete { id, .. } => vec![Self::Gone(id)],
            Step::SetNat { subnet, after, .. } => vec![Self::Behind(subnet, after.as_ref())],
            Step::SetRecords { zone, before, after } => (before.iter().map(|it| (it, false)))
                .chain(after.iter().map(|it| (it, true)))
                .map(|(record, is_there)| Self::Record(zone, record, is_there))
                .collect(),
            Step::CreateLink { id, .. } => vec![Self::Linked(id)],
        }
    }

    pub fn shows_in(&self, estate: &Estate) -> bool {
        match *self {
            Self::On(subnet, table) => {
                estate.subnets.contains_key(subnet) && estate.table_of(subnet) == table
            }
            Self::Route(table, change) => table
                .and_then(|id| estate.tables.get(&id.0))
                .is_some_and(|table| match &change.after {
                    Some(route) => has(table, route),
                    None => {
                        table.routes.iter().all(|route| Some(&route.to) != change.destination())
                    }
                }),
            Self::Behind(subnet, nat) => {
                estate.subnets.get(subnet).is_some_and(|it| it.nat.as_ref() == nat)
            }
            Self::Record(zone, record, is_there) => estate
                .zone_contents
                .get(zone)
                .is_some_and(|it| it.records.contains(record) == is_there),
            Self::Linked(id) => estate.link(id).is_some(),
            Self::Made(tags) => estate.tables.values().any(|table| table.tags == *tags),
            Self::Named(table) => estate
                .tables
                .get(table)
                .is_some_and(|table| table.tags.contains_key("netmend-route-table")),
            Self::Gone(id) => {
                estate.home(id).is_none()
                    || estate.nats.get(id).is_some_and(|nat| nat.state == State::Deleting)
            }
        }
    }
}

/// Takes one of these out of the list, if there is one.
fn take<T: PartialEq>(list: &mut Vec<T>, wanted: &T) -> bool {
    list.iter().position(|it| it == wanted).map(|found| list.swap_remove(found)).is_some()
}

impl Checker {
    /// `troubled` is the runs that met a fault or crashed.
    pub fn look_back(&mut self, history: &[Entry], notices: &[Notice], troubled: &BTreeSet<usize>) {
        let mut faults = [self.fights(troubled), self.repeats(troubled)].concat();
        for entry in history.iter().filter(|entry| entry.ending == Ending::Unknown) {
            faults.push((Invariant::Known, format!("{}: its ending is still unknown", entry.step)));
        }
        // An operator who undoes something needs no notice of it.
        let is_netmends = |entry: &&Entry| entry.ending.is_performed() && entry.reason.is_some();
        let recorded = || history.iter().filter(is_netmends).map(|entry| &entry.step);
        let mut unmatched: Vec<_> = recorded().flat_map(Effect::of).collect();
        for Performed { run, moment, step, .. } in &self.performed {
            // If its answer was lost and somebody has since undone it, nothing can show that it happened.
            let lasted = |effect: &Effect| {
                self.history[*moment..].iter().all(|later| effect.shows_in(&later.estate))
            };
            // The clouds accept some writes a second time, and then change nothing.
            let before = &self.history[*moment - 1].estate;
            let mut certain = Effect::of(step).into_iter().filter(|effect| {
                !effect.shows_in(before) && (!troubled.contains(run) || lasted(effect))
            });
            if !certain.all(|effect| take(&mut unmatched, &effect)) {
                faults.push((Invariant::Known, format!("{step}: not in the history as performed")));
            }
        }
        let changes = notices.iter().filter(|notice| notice.kind == NoticeKind::Change);
        let mut told: Vec<_> = changes.flat_map(|notice| notice.changes.clone()).collect();
        for step in recorded().filter(|step| !take(&mut told, &step.to_string())) {
            faults.push((Invariant::Told, format!("{step}: nobody was told")));
        }
        faults.into_iter().for_each(|(invariant, fault)| self.fail(invariant, fault));
    }

    /// Giving a subnet the very table that netmend last gave it is a repair.
    fn fights(&self, troubled: &BTreeSet<usize>) -> Vec<(Invariant, String)> {
        let (mut faults, mut last, mut repairs) = (Vec::new(), BTreeMap::new(), Vec::new());
        for write in &self.performed {
            let Step::SetTable { subnet, after, .. } = &write.step else { continue };
            // A move that had to wait for consent is a new one, whatever table the subnet had before.
            let truth = self.history[write.moment].truth();
            let consents = truth.0.subnets.get(&subnet.0).is_some_and(|it| truth.consents(it));
            let is_repair = |(table, confirmed, consented)| {
                confirmed && after.is_some() && table == after && consented == consents
            };
            // Until a write has been read back, another function may take its undoing for the old one.
            let mut soon_after = self.history[write.moment..]
                .iter()
                .take_while(|later| later.at < write.at + READ_BACK);
            let stood = soon_after
                .all(|later| Effect::of(&write.step).iter().all(|it| it.shows_in(&later.estate)));
            if last
                .insert(subnet, (after, stood && !troubled.contains(&write.run), consents))
                .is_some_and(is_repair)
            {
                repairs.push((subnet, write.resumes, write.at));
                let opened = write.at - self.policy.limits.window + LANDING;
                let recent = repairs.iter().filter(|(of, resumes, at)| {
                    (*of, *resumes) == (subnet, write.resumes) && *at > opened
                });
                if recent.count() > write.max_repairs {
                    faults.push((Invariant::Repairs, format!("{}: past max_repairs", write.step)));
                }
            }
        }
        faults
    }
}
