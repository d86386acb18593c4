//! The warning that comes before a deletion.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::section::{Section, stored};
use crate::model::model;
use crate::time::after;

/// Stands for a publisher's name where a run has none, and its own report carries its warnings.
const REPORT: &str = "report";

/// A warning is delivered after its date was worked out, which moves that date. So little is no news.
const SLIP: Duration = Duration::from_hours(1);

stored! {
    Warned {
        warning: Option<Warning>,
        /// Its deletion was stopped after a reference had gone, so going on is news again.
        called_off: bool,
    }
}

model! {
    Warning {
        /// When netmend set out to give it.
        at: Timestamp;
        /// The date in the last notice, if one has been published.
        until: Option<Timestamp>,
        /// When it was first delivered, by the name of the publisher.
        given: BTreeMap<String, Timestamp>,
    }
}

/// Who is to get an `upcoming` notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Audience {
    Nobody,
    /// The publisher that deletions wait for has not taken it yet. The others have had it.
    Warner,
    Everybody,
}

impl Warning {
    /// When this publisher delivered it. A run with no publisher goes by whoever did so first.
    pub fn given_by(&self, warner: Option<&str>) -> Option<Timestamp> {
        warner.map_or_else(|| self.given.values().min(), |name| self.given.get(name)).copied()
    }
}

impl Warned {
    /// Notes that a deletion is coming at `until`, and says to whom that is news.
    pub fn announce(&mut self, until: Timestamp, warner: &str, now: Timestamp) -> Audience {
        let warning = self.warning.get_or_insert_with(|| Warning::new(now));
        let audience = match warning.until {
            Some(_) if !warning.given.contains_key(warner) => Audience::Warner,
            Some(told) if (told..=after(told, SLIP)).contains(&until) => return Audience::Nobody,
            Some(_) | None => Audience::Everybody,
        };
        warning.until = Some(until);
        audience
    }

    /// Whether there is a warning that this publisher has yet to deliver.
    pub fn is_owed(&self, warner: &str) -> bool {
        self.warning.as_ref().is_some_and(|it| !it.given.contains_key(warner))
    }

    /// Notes the delivery of a notice that was `written` then. One from before the present warning
    /// was about a deletion that has since been called off.
    pub fn deliver(&mut self, warner: &str, written: Timestamp, now: Timestamp) {
        if let Some(warning) = self.warning.as_mut().filter(|it| it.at <= written) {
            warning.given.entry(warner.to_owned()).or_insert(now);
        }
    }

    /// Notes that a report, as of `at`, has given the warning.
    pub fn report(&mut self, at: Timestamp) {
        self.warning.get_or_insert_with(|| Warning::new(at));
        self.deliver(REPORT, at, at);
    }

    /// A warning that any function has found void is void, even if it has been delivered since.
    pub fn merge_void(&mut self, before: &Self, after: &Self) {
        if let (Some(void), None) = (&before.warning, &after.warning) {
            self.warning.take_if(|it| it.at == void.at);
        }
    }
}

/// It lasts until a plan finds it void.
impl Section for Warned {}
