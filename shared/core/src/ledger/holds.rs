//! Holds that were given by command. Those given by tag or in the policy are not stored.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::id::Target;
use crate::is_default;
use crate::model::model;
use crate::sealed::Sealed;
use crate::time::within;

/// How long a hold stays on record once it has ended. It voids earlier warnings, even if no run saw
/// it in force.
const ON_RECORD: Duration = Duration::from_hours(31 * 24);

/// What `netmend hold` has put out of bounds. A target of `None` is everything.
///
/// A target can have several holds. `everything` and `targets` have the one that lasts longest, so
/// those two alone say what is held, and until when.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Holds {
    pub everything: Option<Hold>,
    #[serde(rename = "resources")]
    pub targets: BTreeMap<Target, Hold>,
    /// The other holds on those targets.
    #[serde(skip_serializing_if = "is_default")]
    pub outlasted: Vec<(Option<Target>, Hold)>,
}

model! {
    Hold {
        since: Timestamp,
        until: Option<Timestamp>;
        /// Why, in the operator's words.
        note: String,
    }
}

impl Hold {
    pub fn in_force(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

impl Holds {
    /// Every hold that has not ended, with its target.
    pub fn in_force(&self, now: Timestamp) -> impl Iterator<Item = (Option<&Target>, &Hold)> {
        let everything = self.everything.iter().map(|hold| (None, hold));
        let targets = self.targets.iter().map(|(target, hold)| (Some(target), hold));
        let outlasted = self.outlasted.iter().map(|(target, hold)| (target.as_ref(), hold));
        let all = everything.chain(targets).chain(outlasted);
        all.filter(|(_, hold)| hold.in_force(now)).sorted_by_key(|(target, _)| *target)
    }

    /// The holds in force on one target, however it was spelt.
    pub fn on(&self, target: Option<&Target>, now: Timestamp) -> Vec<&Hold> {
        self.in_force(now).filter(|(held, _)| is_same(*held, target)).map(|(_, it)| it).collect()
    }

    /// Adds a hold beside those that the target has, and forgets the holds that ended long ago.
    pub fn place(&mut self, target: Option<&Target>, hold: Hold) {
        let now = hold.since;
        let mut standing = (self.on(target, now).into_iter().cloned().chain([hold]))
            .sorted_by_key(|hold| Reverse(hold.until.unwrap_or(Timestamp::MAX)))
            // A job that renews its hold would otherwise fill the list.
            .unique_by(|hold| hold.note.clone());
        let is_recent = |hold: &Hold| hold.until.is_none_or(|end| within(ON_RECORD, end, now));
        self.targets.retain(|held, hold| !is_same(Some(held), target) && is_recent(hold));
        self.outlasted.retain(|(held, hold)| !is_same(held.as_ref(), target) && hold.in_force(now));
        let longest = standing.next();
        match target {
            Some(target) => self.targets.extend(longest.map(|hold| (target.clone(), hold))),
            None => self.everything = longest,
        }
        self.outlasted.extend(standing.map(|hold| (target.cloned(), hold)));
    }

    /// Ends every hold on a target, however it was spelt. Returns whether there was one.
    pub fn lift(&mut self, target: Option<&Target>, now: Timestamp) -> bool {
        let was_held = !self.on(target, now).is_empty();
        self.outlasted.retain(|(held, _)| !is_same(held.as_ref(), target));
        let everything = self.everything.iter_mut().map(|hold| (None, hold));
        let targets = self.targets.iter_mut().map(|(held, hold)| (Some(held), hold));
        for (held, hold) in everything.chain(targets) {
            if is_same(held, target) && hold.in_force(now) {
                hold.until = Some(now);
            }
        }
        was_held
    }
}

fn is_same(one: Option<&Target>, other: Option<&Target>) -> bool {
    one == other || one.zip(other).is_some_and(|(one, other)| one.means_the_same_as(other))
}

impl Sealed for Holds {
    const FORMAT: &'static str = "list of holds";
    const MAX_BYTES: usize = 8 << 20;
}
