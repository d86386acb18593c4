//! Holds that were given by command. Those given by tag or in the policy are not stored.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::id::Target;
use crate::is_default;
use crate::model::model;
use crate::sealed::Sealed;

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

    /// Adds a hold beside those that the target has, and forgets every hold that has ended.
    pub fn place(&mut self, target: Option<&Target>, hold: Hold) {
        let now = hold.since;
        let mut standing = (self.on(target, now).into_iter().cloned().chain([hold]))
            .sorted_by_key(|hold| Reverse(hold.until.unwrap_or(Timestamp::MAX)))
            // A job that renews its hold would otherwise fill the list.
            .unique_by(|hold| hold.note.clone());
        self.lift(target);
        self.targets.retain(|_, hold| hold.in_force(now));
        self.outlasted.retain(|(_, hold)| hold.in_force(now));
        let longest = standing.next();
        match target {
            Some(target) => self.targets.extend(longest.map(|hold| (target.clone(), hold))),
            None => self.everything = longest,
        }
        self.outlasted.extend(standing.map(|hold| (target.cloned(), hold)));
    }

    /// Removes every hold on a target, however it was spelt. Returns whether there was one.
    pub fn lift(&mut self, target: Option<&Target>) -> bool {
        let before = self.targets.len();
        self.targets.retain(|held, _| !is_same(Some(held), target));
        self.outlasted.retain(|(held, _)| !is_same(held.as_ref(), target));
        self.everything.take_if(|_| target.is_none()).is_some() || self.targets.len() < before
    }
}

fn is_same(one: Option<&Target>, other: Option<&Target>) -> bool {
    one == other || one.zip(other).is_some_and(|(one, other)| one.means_the_same_as(other))
}

impl Sealed for Holds {
    const FORMAT: &'static str = "list of holds";
    const MAX_BYTES: usize = 8 << 20;
}
