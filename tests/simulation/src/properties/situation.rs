//! An estate with its policy and ledger, stopped just before netmend runs.

use std::sync::Arc;

use netmend_core::report::Reason;
use netmend_embedded::{EVERYTHING, Mistake, Picture, Rig, Scenario};
use netmend_engine::Options;
use netmend_engine::clock::Clock;
use netmend_engine::ledger::{Bucket, Ledger};
use object_store::memory::InMemory;

use crate::check::Moment;
use crate::finish;
use crate::hold::{Hold, Way};

pub struct Situation {
    pub name: String,
    rig: Rig,
    store: InMemory,
    /// What the estate has been before.
    pub(super) past: Vec<Moment>,
}

impl Situation {
    /// `store` has the rig's ledger.
    pub(crate) fn new(name: String, rig: &Rig, store: &InMemory, past: Vec<Moment>) -> Self {
        let rig = Rig::new(rig.world.fork(), rig.policy.clone());
        Self { name, rig, store: store.fork(), past }
    }

    /// One for each run of a scenario, less those that an earlier one stands for.
    pub fn of_scenario(scenario: &Scenario) -> Result<Vec<Self>, Mistake> {
        let store = Arc::new(InMemory::new());
        let mut all = Vec::new();
        finish(scenario.play_on(Ledger::new(Arc::new(Bucket(store.clone()))), |rig| {
            all.push(Self::new(String::new(), rig, &store, Vec::new()));
        }))?;
        let (mut distinct, mut looks, mut past) = (Vec::new(), Vec::new(), Vec::new());
        for (look_number, mut one) in (1..).zip(all) {
            let rig = one.rig();
            let now = moment(&rig)?;
            past.push(now.clone());
            // The first look at each act comes before its commands, and only adds to the past.
            if look_number % 2 == 1 {
                continue;
            }
            one.name = format!("{}, run {}", scenario.name, look_number / 2);
            one.past.clone_from(&past);
            let findings = finish(rig.backfill(&Options::plan())).findings;
            let reasons: Vec<Reason> = findings.iter().map(|it| it.reason).collect();
            let look = (Picture::of(&now.estate).0, now.holds, now.policy, reasons);
            if !looks.contains(&look) {
                looks.push(look);
                distinct.push(one);
            }
        }
        Ok(distinct)
    }

    /// An installation of its own, in which anything may be tried.
    pub fn rig(&self) -> Rig {
        let mut rig = Rig::new(self.rig.world.fork(), self.rig.policy.clone());
        rig.ledger = Ledger::new(Arc::new(Bucket(Arc::new(self.store.fork()))));
        rig
    }
}

/// The truth about an installation, with the holds of its ledger and its policy.
pub(super) fn moment(rig: &Rig) -> Result<Moment, Mistake> {
    let (at, policy) = (rig.world.now(), Arc::new(rig.policy.clone()));
    let mut moment = Moment { at, estate: rig.world.estate(), holds: Vec::new(), policy };
    let stored = finish(rig.ledger.holds())?.value;
    let by_command = (stored.targets.iter().map(|(on, hold)| (on.as_str(), hold)))
        .chain(stored.everything.iter().map(|hold| (EVERYTHING, hold)))
        .filter(|(_, hold)| hold.in_force(at))
        .map(|(on, hold)| Hold { until: hold.until, ..Hold::new(on, Way::Command) });
    let by_policy = (rig.policy.tags.iter())
        .filter(|it| it.values.get("netmend-hold").is_some_and(|value| moment.truth().lasts(value)))
        .map(|entry| Hold::new(entry.resource.as_str(), Way::Policy));
    moment.holds = by_command.chain(by_policy).collect();
    Ok(moment)
}
