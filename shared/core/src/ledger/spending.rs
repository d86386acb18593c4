//! Taking a share of a cap, and giving it back.

use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;

use super::book::{Book, Moves};
use super::open_write::Spend;
use crate::guard::Guard;
use crate::policy::{Limit, Limits};
use crate::time::within;

/// Changes this close together are counted as one entry, which leaves the window with the last.
const BATCH: Duration = Duration::from_mins(1);

impl Moves {
    fn covers(&self, at: Timestamp) -> bool {
        self.first <= at && within(BATCH, self.first, at)
    }
}

impl Book {
    /// How much of a cap this window has seen. A deletion counts once however many attempts it takes.
    pub fn used(&self, limit: Limit, window: Duration, now: Timestamp) -> usize {
        let recent = self.spent.iter().filter(|it| it.limit == limit && within(window, it.at, now));
        match limit {
            Limit::Deletes => recent.unique_by(|it| (&it.resource, &it.uid)).count(),
            Limit::Changes => {
                let moves = self.moves.iter().filter(|moves| within(window, moves.last, now));
                recent.count() + moves.map(|moves| moves.count).sum::<usize>()
            }
        }
    }

    /// What a write would add to [`used`](Self::used).
    pub fn cost(&self, spend: &Spend, window: Duration) -> usize {
        let is_earlier_try = |it: &Spend| {
            (it.limit, &it.resource, &it.uid) == (Limit::Deletes, &spend.resource, &spend.uid)
                && within(window, it.at, spend.at)
        };
        usize::from(spend.limit == Limit::Changes || !self.spent.iter().any(is_earlier_try))
    }

    /// Takes a share of a cap, and returns whether there was room.
    pub fn spend(&mut self, spend: &Spend, limits: &Limits) -> bool {
        let (at, window) = (spend.at, limits.window);
        let over =
            self.used(spend.limit, window, at) + self.cost(spend, window) > limits.of(spend.limit);
        if over && Guard::Limits.is_on() && Guard::LimitsBetweenFunctions.is_on() {
            return false;
        }
        self.expire_caps(window, at);
        match (spend.limit, self.moves.iter_mut().find(|moves| moves.covers(at))) {
            (Limit::Deletes, _) => self.spent.push(spend.clone()),
            (Limit::Changes, Some(moves)) => {
                (moves.last, moves.count) = (moves.last.max(at), moves.count + 1)
            }
            (Limit::Changes, None) => self.moves.push(Moves { first: at, last: at, count: 1 }),
        }
        true
    }

    /// Gives back the share of a write that the cloud did not perform.
    pub fn refund(&mut self, spend: &Spend) {
        match (spend.limit, self.moves.iter_mut().find(|moves| moves.covers(spend.at))) {
            (Limit::Deletes, _) => self.spent.retain(|it| it.attempt != spend.attempt),
            (Limit::Changes, Some(moves)) => moves.count = moves.count.saturating_sub(1),
            (Limit::Changes, None) => {}
        }
    }

    pub(super) fn expire_caps(&mut self, window: Duration, now: Timestamp) {
        self.spent.retain(|spend| within(window, spend.at, now));
        self.moves.retain(|moves| within(window, moves.last, now));
    }
}
