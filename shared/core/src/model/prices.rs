//! What resources cost.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Prices {
    /// Where and when these prices held; shown beside every estimate.
    pub as_of: String,
    /// An idle NAT gateway.
    #[serde(deserialize_with = "price")]
    pub nat: f64,
    /// A public IPv4 address.
    #[serde(deserialize_with = "price")]
    pub address: f64,
    /// A private DNS zone.
    #[serde(deserialize_with = "price")]
    pub zone: f64,
}

/// TOML has `nan` and `inf`, which JSON does not: a snapshot with one could not be read again.
fn price<'de, D: serde::Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    let price = f64::deserialize(from)?;
    price.is_finite().then_some(price).ok_or_else(|| D::Error::custom("a price must be a number"))
}

impl Default for Prices {
    /// $0.045 and $0.005 an hour over 730 hours. Both clouds list the same figures.
    fn default() -> Self {
        Self { as_of: "US East list prices, 2026".into(), nat: 32.85, address: 3.65, zone: 0.5 }
    }
}
