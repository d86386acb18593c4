//! Each property, over each scenario and the estates of the first seeds.
//!
//! `NETMEND_SEEDS=N` tries that many seeds, and tries every estate thoroughly.

use libtest_mimic::{Arguments, Failed, Trial};
use netmend_simulation::properties::{Effort, Property, Source};
use strum::IntoEnumIterator;

const SEEDS: u64 = 200;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (seeds, effort) = match std::env::var("NETMEND_SEEDS") {
        Ok(seeds) => (seeds.parse()?, Effort::Thorough),
        Err(_) => (SEEDS, Effort::Quick),
    };
    let trial = |source: Source| Trial::test(source.to_string(), move || check(&source, effort));
    let trials = Source::all(seeds)?.into_iter().map(trial).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn check(source: &Source, effort: Effort) -> Result<(), Failed> {
    let (situations, mut lines) = (source.situations()?, Vec::new());
    for property in Property::iter() {
        let breaches = property.check(&situations, effort)?;
        lines.extend(breaches.iter().map(|breach| format!("[{property}] {breach}")));
    }
    if lines.is_empty() { Ok(()) } else { Err(lines.join("\n").into()) }
}
