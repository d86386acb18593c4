//! The names that a rule looks for.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wildmatch::WildMatch;

/// No name or tag value is longer, but an ARM id can be.
const MAX_CHARS: usize = 512;

/// One or more patterns, of which any may match. Letter case and outer spaces are ignored.
#[derive(Clone, Debug, PartialEq)]
pub struct Patterns(Vec<(String, WildMatch)>);

/// Text in the form that patterns are compared with.
#[derive(Clone, Debug, PartialEq)]
pub struct Folded(String);

impl Folded {
    pub fn new(text: &str) -> Self {
        Self(text.trim().to_lowercase())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Patterns {
    pub(super) fn of<'t>(typed: impl IntoIterator<Item = &'t str>) -> Self {
        let each = typed.into_iter();
        Self(each.map(|it| (it.trim().to_owned(), WildMatch::new(&Folded::new(it).0))).collect())
    }

    pub fn matches(&self, text: &Folded) -> bool {
        self.0.iter().any(|(_, pattern)| pattern.matches(&text.0))
    }

    pub fn matches_any<'t>(&self, texts: impl IntoIterator<Item = &'t Folded>) -> bool {
        texts.into_iter().any(|text| self.matches(text))
    }

    pub fn typed(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(typed, _)| typed.as_str())
    }
}

/// A pattern in another syntax would match nothing, and a rule that protects would then not.
fn problem_with(pattern: &str) -> Option<String> {
    let is_foreign = |c: &char| "[]{}|^$\\".contains(*c) || c.is_control();
    let foreign = pattern.chars().find(is_foreign).or(pattern.starts_with('!').then_some('!'));
    if pattern.chars().count() > MAX_CHARS {
        Some(format!("a pattern has at most {MAX_CHARS} characters"))
    } else if pattern.is_empty() {
        Some("a pattern cannot be empty. \"*\" matches anything".to_owned())
    } else if pattern.contains(',') {
        Some(format!("{pattern:?} has a comma. Give several patterns as a list"))
    } else if pattern == ".*" || pattern.contains("-.*") {
        Some(format!("{pattern:?} looks like a regular expression. Write * in place of .*"))
    } else {
        foreign.map(|c| format!("{pattern:?} has {c:?}, but the only wildcards are * and ?"))
    }
}

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a pattern in quotes, or a list of them")]
        enum Typed {
            One(String),
            Several(Vec<String>),
        }
        let typed = match Typed::deserialize(from)? {
            Typed::One(one) => vec![one],
            Typed::Several(all) if all.is_empty() => {
                return Err(D::Error::custom("an empty list matches nothing. Leave it out"));
            }
            Typed::Several(all) => all,
        };
        match typed.iter().find_map(|it| problem_with(it.trim())) {
            Some(problem) => Err(D::Error::custom(problem)),
            None => Ok(Self::of(typed.iter().map(String::as_str))),
        }
    }
}

impl Serialize for Patterns {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.typed())
    }
}

impl JsonSchema for Patterns {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Patterns".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "array"], "items": { "type": "string" }, "minItems": 1 })
    }
}
