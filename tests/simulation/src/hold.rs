//! Holds, by the text that an operator types for them.

use std::fmt;

use jiff::Timestamp;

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
    #[strum(to_string = "held by a rule")]
    Rule,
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
    /// When a hold by command or by tag ends by itself.
    pub until: Option<Timestamp>,
}

impl Hold {
    pub fn new(on: impl Into<String>, way: Way) -> Self {
        Self { on: on.into(), way, until: None }
    }

    /// The `match` of a rule for what it is on, if a rule can name that.
    pub fn selector(&self) -> Option<String> {
        let (key, name) = match self.on.split('/').collect::<Vec<_>>()[..] {
            ["aws", account] => ("accounts", account),
            ["aws", _, region] => ("regions", region),
            ["cluster", name] => ("clusters", name),
            ["", "subscriptions", id] => ("subscriptions", id),
            [.., "virtualNetworks", name] => ("networks", name),
            [vpc] if vpc.starts_with("vpc-") => ("networks", vpc),
            _ => return None,
        };
        Some(format!("match.{key} = [{name:?}]"))
    }

    /// What the policy says for it, if it is in the policy.
    pub fn as_policy(&self) -> Option<String> {
        const HOLD: &str = "values.netmend-hold = 'true'";
        let rule = |sets| Some(format!("[[rules]]\nname = '{self}'\n{}\n{sets}", self.selector()?));
        match self.way {
            Way::Policy => Some(format!("[[tags]]\nresource = {:?}\n{HOLD}", self.on)),
            Way::Rule => rule(HOLD),
            Way::Unenforced => rule("enforce = []"),
            Way::Tag | Way::Command | Way::Outside => None,
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.on.rsplit_once("/providers/").map_or(&*self.on, |(_, name)| name);
        write!(f, "{name} is {}", self.way)?;
        self.until.iter().try_for_each(|end| write!(f, " until {end:.0}"))
    }
}
