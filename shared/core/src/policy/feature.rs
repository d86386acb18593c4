//! The features that `enforce` can list.

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeSet;
use strum::VariantNames;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    JsonSchema,
    strum::Display,
    strum::EnumIter,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Feature {
    /// Attach, restore and release cluster route tables.
    Associate,
    /// Put AWS subnets that name one route table on it.
    Group,
    /// Copy pod routes into other tables, and manage netmend's own tables on Azure.
    Mirror,
    /// Delete unused NAT gateways, route tables, private DNS zones and addresses.
    Cleanup,
    /// With `cleanup`: remove a gone cluster's own routes, associations, records and links, so that what they refer to can be deleted.
    Teardown,
}

impl Feature {
    /// All that `enforce` must list for this one to write.
    pub fn needs(self) -> impl Iterator<Item = Self> {
        (self == Self::Teardown).then_some(Self::Cleanup).into_iter().chain([self])
    }

    pub fn is_enforced_by(self, enforce: &BTreeSet<Self>) -> bool {
        self.needs().all(|needed| enforce.contains(&needed))
    }
}

impl<'de> Deserialize<'de> for Feature {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let word = String::deserialize(from)?;
        word.trim().parse().map_err(|_| D::Error::unknown_variant(&word, Self::VARIANTS))
    }
}
