//! One resource of a gone cluster, and playing its teardown.

use std::sync::Mutex;
use std::time::Duration;

use netmend_core::id::{Provider, Scope};
use netmend_core::report::{Finding, Reason, Report};
use netmend_core::step::Step;
use netmend_embedded::wire::{Meddler, Wire, Written};
use netmend_embedded::{Call, Rig};
use netmend_engine::selection::Selection;
use netmend_engine::{Engine, Options};
use netmend_simulation::finish;

pub const GRACE: Duration = Duration::from_hours(7 * 24);
pub const ENFORCED: &str = "enforce = ['cleanup', 'teardown']";
pub const NOW: &str = "limits = { grace = '0s', address_grace = '0s', teardown_grace = '0s' }";

/// Something that stands in the way: what brings it, what takes it away, and words that name it.
pub type Obstacle = (&'static str, &'static str, &'static str);

pub struct Case {
    /// The gone cluster's whole network. The cluster is called `dead`.
    pub network: &'static str,
    pub name: &'static str,
    pub keyword: &'static str,
    /// The NAT gateway of its network.
    pub gateway: &'static str,
    /// Where its `netmend-cleanup` tag goes.
    pub parent: &'static str,
    /// The key of its owner's tag, less the cluster's name.
    pub owner_key: &'static str,
    /// How many calls remove its references.
    pub references: usize,
    /// The first of them is a node of its cluster.
    pub obstacles: &'static [&'static [Obstacle]],
    /// What a new cluster of the old name does before it has a machine.
    pub stirs: &'static str,
    /// What a stack does to put back the first reference that goes, and to make the resource again.
    pub puts_back: &'static str,
    pub makes_again: &'static str,
}

/// Carries out commands and lines of a sketch, with `; ` between them.
pub fn play(rig: &Rig, moves: &str) {
    for one in moves.split("; ").filter(|it| !it.is_empty()) {
        let done = match toml::from_str(one) {
            Ok(sketch) => rig.world.add("other", &sketch),
            Err(_) => rig.world.perform("other", one),
        };
        assert!(done.is_ok(), "{one}: {done:?}");
    }
}

/// A backfill's report, and the writes that it sent.
pub fn sweep(rig: &Rig) -> (Report, Vec<Step>) {
    rig.world.take_calls();
    let report = finish(rig.backfill(&Options::apply()));
    let write = |call| if let Call::Write { step, .. } = call { Some(step) } else { None };
    (report, rig.world.calls().into_iter().filter_map(write).collect())
}

/// Sweeps, expects no write at all, and returns a resource's finding.
#[track_caller]
pub fn assert_stays(rig: &Rig, name: &str, reason: Reason, context: &str) -> Finding {
    let (report, writes) = sweep(rig);
    assert_eq!(writes, [], "{context}");
    let id = rig.world.id(name).unwrap();
    let found = report.findings.iter().find(|it| it.resource == id && it.reason == reason);
    assert!(found.is_some(), "{context}: expected {reason} in {report:#?}");
    found.unwrap().clone()
}

pub fn exists(rig: &Rig, name: &str) -> bool {
    rig.world.advance(Duration::from_mins(5));
    rig.world.estate().find(name).is_ok()
}

/// Somebody who makes some moves once, just before or just after a write.
struct Intruder {
    rig: Rig,
    at: (bool, fn(&Step) -> bool),
    moves: Mutex<&'static str>,
}

impl Meddler for Intruder {
    fn write(&self, _: &Scope, step: &Step, write: impl FnOnce(&Step) -> Written) -> Written {
        let (is_before, is_it) = self.at;
        let moves = if is_it(step) { std::mem::take(&mut *self.moves.lock().unwrap()) } else { "" };
        play(&self.rig, if is_before { moves } else { "" });
        let written = write(step);
        play(&self.rig, if is_before { "" } else { moves });
        written
    }
}

pub const BEFORE: bool = true;
pub const AFTER: bool = false;

/// An engine that meets these moves `BEFORE` or `AFTER` the first write of some kind.
pub fn intruded(rig: &Rig, at: (bool, fn(&Step) -> bool), moves: &'static str) -> Engine {
    let other = Rig::new(rig.world.clone(), rig.policy.clone());
    let wire = Wire::new(&rig.world, Intruder { rig: other, at, moves: Mutex::new(moves) });
    let clouds = [Provider::Aws, Provider::Azure];
    clouds.into_iter().fold(rig.engine(), |engine, it| engine.with_cloud(it, wire.cloud(it)))
}

pub fn sweep_with(engine: &Engine) -> Report {
    let work = finish(engine.backfill(&Selection::default())).work;
    finish(engine.run(&work, &Options::apply())).report
}

impl Case {
    /// The network, tagged for this one teardown. netmend has not looked yet.
    pub fn tagged(&self, network: &str, settings: &str) -> Rig {
        let rig = Rig::sketch(network, settings).unwrap();
        play(&rig, &format!("tag {} netmend-cleanup {} teardown", self.parent, self.keyword));
        rig
    }

    /// The same, when the wait has just ended.
    pub fn due(&self, settings: &str) -> Rig {
        let rig = self.tagged(self.network, settings);
        self.assert_stays(&rig, Reason::GracePeriod, "at first sight");
        rig.world.advance(GRACE);
        rig.take_notices();
        rig
    }

    #[track_caller]
    pub fn assert_stays(&self, rig: &Rig, reason: Reason, context: &str) -> Finding {
        assert_stays(rig, self.name, reason, context)
    }

    #[track_caller]
    pub fn assert_gone(&self, rig: &Rig, context: &str) {
        assert!(!exists(rig, self.name), "{context}: it is still there");
    }
}
