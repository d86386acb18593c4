//! A probe's message, and the mark that a function leaves in answer.

use crate::engine::Engine;
use crate::ledger::{Expect, LedgerError};
use crate::selection::Selection;
use crate::side_by_side::a_few_at_a_time;
use futures::future::{Either, select};
use netmend_core::id::Scope;
use netmend_core::inventory::Query;
use netmend_core::policy::Feature;
use netmend_core::sealed::Sealed;
use netmend_core::text;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// How long a function spends on a probe's reads. Both functions have minutes.
pub(super) const READ_FOR: Duration = Duration::from_secs(90);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    #[serde(rename = "probe")]
    pub(super) id: ProbeId,
    /// The function should also try to read each scope.
    #[serde(default)]
    pub(super) reads: bool,
}

/// It names a file in the ledger, so it is only ever hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct ProbeId(String);

impl TryFrom<String> for ProbeId {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        let is_plain = id.len() == 32 && id.bytes().all(|b| b.is_ascii_hexdigit());
        is_plain.then_some(Self(id)).ok_or("a probe's id is 32 hexadecimal digits")
    }
}

impl Probe {
    pub(super) fn new(reads: bool) -> Self {
        Self { id: ProbeId(format!("{:032x}", fastrand::u128(..))), reads }
    }

    /// Whether a message is meant as a probe, well formed or not.
    pub fn is_in(message: &serde_json::Value) -> bool {
        message.get("probe").is_some()
    }

    pub(super) fn key(&self) -> String {
        format!("probes/{}.json", self.id.0)
    }
}

/// What a function says of itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub version: String,
    /// The digest of its policy.
    pub policy: String,
    /// The features that may write.
    #[serde(default)]
    pub enforce: BTreeSet<Feature>,
    /// `None` until it has tried.
    pub reach: Option<Reach>,
}

/// What a function's own identity can read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    pub scopes: BTreeMap<Scope, Reading>,
    /// What kept it from listing its accounts, or would keep it from sending notices.
    pub failures: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reading {
    Whole,
    Failed(String),
    OutOfTime,
}

impl Sealed for Mark {
    const FORMAT: &'static str = "probe's mark";
    const MAX_BYTES: usize = 16 << 20;
}

/// A function's reply to a probe that was sent straight to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// Why it could leave no mark.
    pub unmarked: Option<String>,
}

impl Engine {
    /// Leaves a probe's mark. A probe is never worth delivering again, so this cannot fail.
    pub async fn answer(&self, probe: &Probe) -> Answer {
        let version = env!("CARGO_PKG_VERSION").to_owned();
        let by_rules = self.policy.rules.iter().flat_map(|rule| &rule.enforce).flatten();
        let enforce = self.policy.enforce.iter().chain(by_rules).copied().collect();
        let policy = self.policy.digest();
        let mut mark = Mark { version, policy, enforce, reach: None };
        let marked = async {
            let ledger = self.ledger()?;
            // Every real event stops if this cannot be read.
            ledger.holds().await?;
            // Before the reads, so that a large estate does not pass for a broken queue.
            ledger.put(&probe.key(), &mark, Expect::Anything).await?;
            if probe.reads {
                mark.reach = Some(self.reach().await);
                ledger.put(&probe.key(), &mark, Expect::Anything).await?;
            }
            Ok::<_, LedgerError>(())
        };
        let unmarked = marked.await.err().map(|error| text::chain(&error));
        match &unmarked {
            None => tracing::info!(probe = probe.id.0, "answered a probe"),
            Some(cause) => tracing::error!(probe = probe.id.0, cause, "could not answer a probe"),
        }
        Answer { unmarked }
    }

    async fn reach(&self) -> Reach {
        let (scopes, failures) = self.scopes(&Selection::default()).await;
        let mut failures: Vec<_> = failures.into_iter().map(|failure| failure.message).collect();
        for publisher in &self.publishers {
            failures.extend(publisher.check().await.err());
        }
        let end = netmend_core::time::after(self.clock.now(), READ_FOR);
        let each = scopes.into_iter().map(|scope| async move {
            let left = Duration::try_from(end.duration_since(self.clock.now())).unwrap_or_default();
            let first = select(Box::pin(self.read_scope(&scope)), self.clock.sleep(left));
            let reading = match first.await {
                Either::Left((reading, _)) => reading,
                Either::Right(_) => Reading::OutOfTime,
            };
            (scope, reading)
        });
        Reach { scopes: a_few_at_a_time(each.collect()).await.into_iter().collect(), failures }
    }

    /// One listing at a time, each dropped at once, so that any estate fits in memory.
    async fn read_scope(&self, scope: &Scope) -> Reading {
        for query in Query::listings(scope, false) {
            if let Err(error) = self.read(&query).await {
                return Reading::Failed(error.to_string());
            }
        }
        Reading::Whole
    }
}
