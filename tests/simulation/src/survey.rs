//! Many seeds, on every core.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use netmend_embedded::Mistake;

use crate::check::Violation;
use crate::driver::{Outcome, Trial};
use crate::stage::lock;

#[derive(Default)]
pub struct Survey {
    pub seeds: usize,
    pub tally: BTreeMap<&'static str, usize>,
    /// How many seeds took each number of sweeps to settle.
    pub rounds: BTreeMap<usize, usize>,
    /// For each invariant that was broken, the seeds and the first evidence in each.
    pub failures: BTreeMap<String, BTreeMap<u64, String>>,
}

impl Survey {
    /// Stops early once the invariant named by `until` is broken.
    pub fn of(seeds: Range<u64>, until: Option<&str>) -> Self {
        let shared = Mutex::new((seeds, Self::default()));
        thread::scope(|scope| {
            for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(|| {
                    let next = || {
                        let (seeds, survey) = &mut *lock(&shared);
                        seeds.next().filter(|_| {
                            until.is_none_or(|name| !survey.failures.contains_key(name))
                        })
                    };
                    while let Some(seed) = next() {
                        let outcome = Trial::seed(seed).run();
                        if until.is_none()
                            && !outcome.as_ref().is_ok_and(|o| o.violations.is_empty())
                        {
                            eprintln!("NETMEND_SEED={seed} fails");
                        }
                        lock(&shared).1.add(seed, outcome);
                    }
                });
            }
        });
        std::mem::take(&mut lock(&shared).1)
    }

    fn add(&mut self, seed: u64, outcome: Result<Outcome, Mistake>) {
        self.seeds += 1;
        let mut fail = |what: String, evidence| {
            self.failures.entry(what).or_default().entry(seed).or_insert(evidence);
        };
        match outcome {
            Err(Mistake(cause)) => fail("error".into(), cause),
            Ok(Outcome { violations, tally, rounds, .. }) => {
                violations.into_iter().for_each(|Violation(invariant, evidence)| {
                    fail(invariant.to_string(), evidence)
                });
                tally
                    .into_iter()
                    .for_each(|(what, count)| *self.tally.entry(what).or_default() += count);
                *self.rounds.entry(rounds).or_default() += 1;
            }
        }
    }
}

impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:>10} seeds", self.seeds)?;
        self.tally.iter().try_for_each(|(what, count)| writeln!(f, "{count:>10} {what}"))?;
        writeln!(f, "Seeds by sweeps to settle: {:?}", self.rounds)?;
        for (invariant, seeds) in &self.failures {
            writeln!(f, "BROKEN {invariant} in {} seeds", seeds.len())?;
            for (seed, evidence) in seeds.iter().take(5) {
                writeln!(f, "  NETMEND_SEED={seed}: {evidence}")?;
            }
        }
        Ok(())
    }
}
