//! What the breaks came to.

use std::collections::BTreeMap;
use std::fmt;

const ROWS: [&str; 8] = [
    "estates",
    "breaks",
    "harmless",
    "broke a flow",
    "reported unknown",
    "reported broken",
    "mended by command",
    "advice in words",
];

#[derive(Default)]
pub struct Tally {
    /// By row and kind. A row that is not split has one kind, with no name.
    counts: BTreeMap<(&'static str, String), usize>,
    pub faults: Vec<String>,
}

impl Tally {
    pub fn count(&mut self, row: &'static str) {
        self.count_kind(row, "");
    }

    pub fn count_kind(&mut self, row: &'static str, kind: &str) {
        *self.counts.entry((row, kind.to_owned())).or_default() += 1;
    }

    pub fn of(&self, row: &str) -> usize {
        self.counts.iter().filter(|((it, _), _)| *it == row).map(|(_, count)| count).sum()
    }

    pub fn add(&mut self, other: Self) {
        for (key, count) in other.counts {
            *self.counts.entry(key).or_default() += count;
        }
        self.faults.extend(other.faults);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for row in ROWS {
            writeln!(f, "{:5} {row}", self.of(row))?;
            for ((_, kind), count) in self.counts.iter().filter(|((it, _), _)| *it == row) {
                if !kind.is_empty() {
                    writeln!(f, "{count:11} {kind}")?;
                }
            }
        }
        writeln!(f, "{:5} disagreements", self.faults.len())
    }
}
