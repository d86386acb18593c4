//! The `netmend-` tags: what people ask for.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use strum::{Display, EnumString, VariantNames};

use crate::model::{Kind, Tags};
use crate::{text, time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum Key {
    #[strum(serialize = "netmend-associate")]
    Associate,
    #[strum(serialize = "netmend-clusters")]
    Clusters,
    #[strum(serialize = "netmend-route-table")]
    RouteTable,
    #[strum(serialize = "netmend-mirror")]
    Mirror,
    #[strum(serialize = "netmend-prefer")]
    Prefer,
    #[strum(serialize = "netmend-allow-route-change")]
    AllowRouteChange,
    #[strum(serialize = "netmend-cleanup")]
    Cleanup,
    #[strum(serialize = "netmend-hold")]
    Hold,
    /// netmend's own mark on the tables that it creates.
    #[strum(serialize = "netmend-made")]
    Made,
}

/// What `netmend-cleanup` can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keyword {
    /// The keyword in a kind's [spec](crate::model::Cleanup).
    Kind(Kind),
    /// Zones, including those of a live cluster that no linked VNet can resolve.
    LinkedDns,
    /// On a zone itself: it may go, and any of its VPCs that netmend cannot find is deleted.
    OrphanDns,
    /// Beside a kind's own keyword: a gone cluster's own references to it do not count as use.
    Teardown,
}

impl Keyword {
    /// Every keyword, with its spelling.
    pub fn all() -> impl Iterator<Item = (Self, &'static str)> {
        let kinds = Kind::cleaned()
            .filter_map(|kind| Some((Self::Kind(kind), kind.spec().cleanup()?.keyword)));
        kinds.chain([
            (Self::LinkedDns, "linked-dns"),
            (Self::OrphanDns, "orphan-dns"),
            (Self::Teardown, "teardown"),
        ])
    }
}

pub const NODES: &str = "@nodes";
pub const APP_GATEWAY: &str = "@app-gateway";

/// One resource's `netmend-` tags, understood.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub associate: Vec<String>,
    pub clusters: Vec<String>,
    pub route_table: Option<String>,
    pub mirror: Vec<String>,
    pub prefers_mirror: bool,
    pub allow_route_change: bool,
    pub cleanup: BTreeSet<Keyword>,
    pub made: Option<String>,
    /// The value of each hold tag.
    holds: Vec<String>,
    pub problems: Vec<Problem>,
}

/// A tag that cannot be read as it stands.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    #[error("{typed:?} is not a netmend tag.{}", text::suggestion(typed.trim(), Key::VARIANTS.iter().copied()))]
    UnknownKey { typed: String },
    #[error("Tag {key} has {word:?}, which is not one of {}.{}", choices.join(", "), text::suggestion(word, choices.iter().copied()))]
    UnknownWord { key: Key, word: String, choices: Vec<&'static str> },
    #[error("Tag {0} is there twice, spelt differently and with different values.")]
    Twice(Key),
    #[error("Tag {0} takes one name, without spaces or commas.")]
    SeveralNames(Key),
}

impl Problem {
    /// The key that was probably meant.
    fn key(&self) -> Option<Key> {
        match self {
            Self::UnknownKey { typed } => {
                text::closest(typed.trim(), Key::VARIANTS.iter().copied())?.parse().ok()
            }
            Self::UnknownWord { key, .. } | Self::Twice(key) | Self::SeveralNames(key) => {
                Some(*key)
            }
        }
    }
}

impl Settings {
    /// Reads a resource's own tags, then the policy's for it, which replace them key by key.
    pub fn read<'a>(own: &'a Tags, from_policy: impl IntoIterator<Item = &'a Tags>) -> Self {
        Self::over([], own, from_policy)
    }

    /// The same on top of the values that rules give, of which the last for each key counts.
    pub fn over<'a>(
        ruled: impl IntoIterator<Item = (Key, &'a str)>,
        own: &'a Tags,
        from_policy: impl IntoIterator<Item = &'a Tags>,
    ) -> Self {
        let (mut settings, mut values) = (Self::default(), BTreeMap::new());
        for (key, value) in ruled {
            if key == Key::Hold {
                settings.holds.push(value.trim().to_owned());
            } else {
                values.insert(key, vec![value]);
            }
        }
        for tags in std::iter::once(own).chain(from_policy) {
            values.extend(settings.recognise(tags));
        }
        for (key, spellings) in values {
            match spellings.iter().map(|value| words(value)).all_equal_value() {
                Ok(words) => settings.set(key, words),
                Err(_) => settings.problems.push(Problem::Twice(key)),
            }
        }
        settings
    }

    fn recognise<'a>(&mut self, tags: &'a Tags) -> BTreeMap<Key, Vec<&'a str>> {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for (typed, value) in tags.iter().filter(|(key, _)| is_ours(key)) {
            match typed.trim().parse() {
                // Holds add up: nothing lifts one but removing it.
                Ok(Key::Hold) => self.holds.push(value.trim().to_owned()),
                Ok(key) => values.entry(key).or_default().push(value.as_str()),
                Err(_) => self.problems.push(Problem::UnknownKey { typed: typed.clone() }),
            }
        }
        values
    }

    fn set(&mut self, key: Key, mut words: Vec<String>) {
        match key {
            Key::Associate => {
                for word in words {
                    let keyword = word.to_lowercase();
                    if !word.starts_with('@') {
                        self.associate.push(word);
                    } else if [NODES, APP_GATEWAY].contains(&keyword.as_str()) {
                        self.associate.push(keyword);
                    } else {
                        self.misspelt(key, &word, &[NODES, APP_GATEWAY]);
                    }
                }
            }
            Key::Clusters => self.clusters = words,
            Key::Mirror => self.mirror = words,
            Key::Made => self.made = words.pop(),
            Key::RouteTable if words.len() > 1 => self.problems.push(Problem::SeveralNames(key)),
            Key::RouteTable => self.route_table = words.pop(),
            Key::Prefer => match words.join(" ").to_lowercase().as_str() {
                "mirror" => self.prefers_mirror = true,
                "" => {}
                other => self.misspelt(key, other, &["mirror"]),
            },
            Key::AllowRouteChange => match words.join(" ").to_lowercase().as_str() {
                "true" => self.allow_route_change = true,
                "false" | "" => {}
                other => self.misspelt(key, other, &["true", "false"]),
            },
            Key::Cleanup => {
                let choices = Keyword::all().map(|(_, known)| known).collect_vec();
                for word in words {
                    match Keyword::all().find(|(_, known)| known.eq_ignore_ascii_case(&word)) {
                        Some((keyword, _)) => self.cleanup.extend([keyword]),
                        None => self.misspelt(key, &word, &choices),
                    }
                }
            }
            Key::Hold => {}
        }
    }

    fn misspelt(&mut self, key: Key, word: &str, choices: &[&'static str]) {
        let (word, choices) = (word.to_owned(), choices.to_vec());
        self.problems.push(Problem::UnknownWord { key, word, choices });
    }

    pub fn problem_with(&self, key: Key) -> Option<&Problem> {
        self.problems.iter().find(|problem| problem.key() == Some(key))
    }

    /// The value of a hold tag that is in force. A date holds until that day ends, in UTC. A value
    /// that cannot be read holds for good: whoever wrote it wanted netmend to keep away.
    pub fn hold(&self, now: Timestamp) -> Option<&str> {
        self.holds.iter().map(String::as_str).find(|value| holds(value, now))
    }
}

/// Whether a hold tag with this value is in force.
pub fn holds(value: &str, now: Timestamp) -> bool {
    let end = time::moment(value, |day| day.tomorrow().ok(), |_| None);
    !value.trim().eq_ignore_ascii_case("false") && end.is_none_or(|end| now < end)
}

/// Whether a key is one of netmend's, or a likely misspelling of one.
pub fn is_ours(key: &str) -> bool {
    let key = key.trim();
    key.starts_with(['n', 'N']) && {
        let key = key.to_lowercase();
        key.starts_with("netmend-")
            || Key::VARIANTS.iter().any(|known| strsim::osa_distance(&key, known) <= 2)
    }
}

pub fn words(value: &str) -> Vec<String> {
    let separator = |c: char| c.is_whitespace() || c == ',';
    value.split(separator).filter(|word| !word.is_empty()).unique().map(str::to_owned).collect()
}
