//! What a finding or a hold is about.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::resource::ResourceId;
use super::scope::{Account, Provider, Scope};
use super::spelling::Spelling;

const CLUSTER: &str = "cluster/";

/// A resource or something wider, as it was written. Files keep the spelling, and two spellings of
/// one subscription are two targets with one [`Meaning`].
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Spelling", into = "Spelling")]
pub struct Target {
    text: Spelling,
    meaning: Meaning,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Meaning {
    Resource(ResourceId),
    /// `aws` or `azure`.
    Cloud(Provider),
    /// `aws/ACCOUNT`, `azure/SUBSCRIPTION` or `/subscriptions/SUBSCRIPTION`.
    Account(Account),
    /// `aws/ACCOUNT/REGION`.
    Region(Scope),
    /// `cluster/NAME`: every cluster of that name, which is kept in lower case.
    Cluster(String),
    /// Text that can be none of these, such as a pattern.
    Nothing,
}

impl Target {
    /// Reads a target as a person gives it. An ARN stands for its resource or its EKS cluster.
    pub fn parse(text: &str) -> Self {
        let is_cluster = ResourceId::new(text).arn_type() == Some(("eks", "cluster"));
        let id = ResourceId::parse(text);
        if is_cluster { Self::cluster(id.as_str()) } else { Self::from(id.0) }
    }

    pub fn cluster(name: &str) -> Self {
        Self::from(Spelling::new(&format!("{CLUSTER}{name}")))
    }

    pub fn meaning(&self) -> &Meaning {
        &self.meaning
    }

    pub fn means_the_same_as(&self, other: &Self) -> bool {
        self.meaning == other.meaning && self.meaning != Meaning::Nothing
    }

    /// The resource, if that is what it is.
    pub fn id(&self) -> Option<&ResourceId> {
        if let Meaning::Resource(id) = &self.meaning { Some(id) } else { None }
    }

    pub fn as_str(&self) -> &str {
        self.text.as_str()
    }

    /// The lower-case form that comparisons use.
    pub fn key(&self) -> &str {
        self.text.key()
    }

    /// A resource's name, or the whole of anything else.
    pub fn name(&self) -> &str {
        self.id().map_or(self.as_str(), ResourceId::name)
    }
}

impl From<Spelling> for Target {
    fn from(text: Spelling) -> Self {
        Self { meaning: meaning_of(&text), text }
    }
}

fn meaning_of(text: &Spelling) -> Meaning {
    let key = text.key();
    let is_word = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if key.is_empty() || key.contains(['*', '?']) {
        Meaning::Nothing
    } else if let Some(name) = key.strip_prefix(CLUSTER) {
        // No tool allows these in a name, so this is a list or a path.
        let name = name.trim();
        let is_name = !name.is_empty() && !name.contains([',', ' ', '/']);
        if is_name { Meaning::Cluster(name.to_owned()) } else { Meaning::Nothing }
    } else if let Ok(provider) = key.parse() {
        Meaning::Cloud(provider)
    } else if let Ok(scope) = key.parse::<Scope>() {
        match scope.region {
            Some(_) => Meaning::Region(scope),
            None => Meaning::Account(scope.account),
        }
    } else {
        match key.strip_prefix("/subscriptions/") {
            Some(id) if !id.contains('/') => Meaning::Account(Account::new(Provider::Azure, id)),
            None if !is_word(key) && !key.starts_with("arn:") => Meaning::Nothing,
            Some(_) | None => Meaning::Resource(ResourceId(text.clone())),
        }
    }
}

impl From<Target> for Spelling {
    fn from(target: Target) -> Self {
        target.text
    }
}

impl From<&ResourceId> for Target {
    fn from(id: &ResourceId) -> Self {
        Self { text: id.0.clone(), meaning: Meaning::Resource(id.clone()) }
    }
}

impl From<&Scope> for Target {
    fn from(scope: &Scope) -> Self {
        Self::parse(&scope.to_string())
    }
}

impl From<&Account> for Target {
    fn from(account: &Account) -> Self {
        Self::parse(&account.to_string())
    }
}

impl From<Provider> for Target {
    fn from(provider: Provider) -> Self {
        Self::parse(&provider.to_string())
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Target {}

impl Hash for Target {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl PartialEq<ResourceId> for Target {
    fn eq(&self, id: &ResourceId) -> bool {
        self.text == id.0
    }
}

impl Ord for Target {
    fn cmp(&self, other: &Self) -> Ordering {
        self.text.cmp(&other.text)
    }
}

impl PartialOrd for Target {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// `{:#}` writes its [name](Target::name).
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if f.alternate() { self.name() } else { self.as_str() })
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}
