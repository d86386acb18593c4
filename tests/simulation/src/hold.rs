//! Holds, by the text that an operator types for them.

use std::fmt;

/// A pattern, which `[[tags]]` does not take. A hold on it stops every deletion.
pub const PATTERN: &str = "ci-*";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Way {
    #[strum(to_string = "held by tag")]
    Tag,
    #[strum(to_string = "held by policy")]
    Policy,
    #[strum(to_string = "held by command")]
    Command,
    /// A rule with `enforce = []`. It stops writes to what it matches, and holds nothing else.
    #[strum(to_string = "protected by a rule")]
    Unenforced,
    /// netmend cannot know whether such a scope's contents are held, so it must assume so.
    #[strum(to_string = "outside the policy")]
    Outside,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hold {
    /// A resource's id, the name of a scope or a cluster, `everything`, or [`PATTERN`].
    pub on: String,
    pub way: Way,
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.on.rsplit_once("/providers/").map_or(&*self.on, |(_, name)| name);
        write!(f, "{name} is {}", self.way)
    }
}
