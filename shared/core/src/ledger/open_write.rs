//! The marks of writes that are under way, or whose answer was lost, and what each spends.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::id::Target;
use crate::is_default;
use crate::policy::Limit;
use crate::report::{Decision, Finding};
use crate::step::Step;
use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenWrite {
    pub at: Timestamp,
    /// What the finding was about.
    pub resource: Target,
    /// A digest that is the same for every try at the same write.
    pub step: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub spend: Option<Spend>,
    /// The key of the tombstone that its deletion leaves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub role: Option<String>,
    /// Its run has stopped waiting for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost: bool,
    /// A later try has made the same write, so what the cloud shows is not this one's doing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub superseded: bool,
}

impl OpenWrite {
    pub fn new(resource: &Target, step: &Step, at: Timestamp) -> Self {
        let step = text::digest(&format!("{} {step}", step.target()));
        let resource = resource.clone();
        Self { at, resource, step, spend: None, role: None, lost: false, superseded: false }
    }
}

/// One write's share of a cap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spend {
    pub at: Timestamp,
    pub limit: Limit,
    pub resource: Target,
    /// Tells a deleted resource from a later one with the same ARM id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uid: Option<String>,
    /// The attempt that spent it, and that gets it back if the cloud refuses.
    pub attempt: String,
}

impl Spend {
    /// What carrying out a decision would spend, if anything.
    pub fn of(decision: &Decision, attempt: &str, at: Timestamp) -> Option<Self> {
        let Finding { resource, steps, .. } = &decision.finding;
        let uid =
            if let Some(Step::Delete { uid, .. }) = steps.last() { uid.clone() } else { None };
        let (limit, resource) = (decision.limit()?, resource.clone());
        Some(Self { at, limit, resource, uid, attempt: attempt.to_owned() })
    }
}
