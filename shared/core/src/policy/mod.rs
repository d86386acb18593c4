//! The policy file: what netmend may do, where, and how fast.

mod create_tags;
mod errand;
mod feature;
mod file;
mod function;
mod limits;
mod on_errand;
mod pattern;
mod places;
mod reach;
mod rule_set;
mod rules;
mod shape;
mod unmatchable;

pub use self::function::{FunctionApp, FunctionArn};
pub use self::pattern::{Folded, Patterns};
pub use self::places::{Aws, Azure, Discovered, Organization};
pub use self::rules::{Match, Rule, Waits};

pub use self::errand::Errand;
pub use self::feature::Feature;
pub use self::file::{MAX_POLICY_BYTES, Policy, PolicyError, PolicyTags};
pub use self::limits::{Limit, Limits, OverLimit};
