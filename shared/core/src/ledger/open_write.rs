//! The marks of writes that are under way, or whose answer was lost.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::caps::Spend;
use crate::id::Target;
use crate::is_default;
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
