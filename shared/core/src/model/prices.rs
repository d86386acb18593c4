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
    /// A Classic Load Balancer.
    #[serde(deserialize_with = "price", skip_serializing_if = "is_usual::<CLASSIC_BALANCER>")]
    #[schemars(extend("default" = dollars(CLASSIC_BALANCER)))]
    pub classic_balancer: f64,
    /// An Application or Network Load Balancer.
    #[serde(deserialize_with = "price", skip_serializing_if = "is_usual::<BALANCER>")]
    #[schemars(extend("default" = dollars(BALANCER)))]
    pub balancer: f64,
    /// An Azure Standard load balancer.
    #[serde(deserialize_with = "price", skip_serializing_if = "is_usual::<AZURE_BALANCER>")]
    #[schemars(extend("default" = dollars(AZURE_BALANCER)))]
    pub azure_balancer: f64,
    /// An interface endpoint, in each zone.
    #[serde(deserialize_with = "price", skip_serializing_if = "is_usual::<ENDPOINT>")]
    #[schemars(extend("default" = dollars(ENDPOINT)))]
    pub endpoint: f64,
    /// A VPC's attachment to a transit gateway.
    #[serde(deserialize_with = "price", skip_serializing_if = "is_usual::<TRANSIT_ATTACHMENT>")]
    #[schemars(extend("default" = dollars(TRANSIT_ATTACHMENT)))]
    pub transit_attachment: f64,
}

// List prices, in cents.
const CLASSIC_BALANCER: u32 = 1825;
const BALANCER: u32 = 1643;
const AZURE_BALANCER: u32 = 1825;
const ENDPOINT: u32 = 730;
const TRANSIT_ATTACHMENT: u32 = 3650;

fn dollars(cents: u32) -> f64 {
    f64::from(cents) / 100.0
}

/// A snapshot's checksum covers its policy, so a key that older snapshots lack is left out at its default.
fn is_usual<const CENTS: u32>(price: &f64) -> bool {
    *price == dollars(CENTS)
}

/// TOML has `nan` and `inf`, which JSON does not: a snapshot with one could not be read again.
fn price<'de, D: serde::Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    let price = f64::deserialize(from)?;
    price.is_finite().then_some(price).ok_or_else(|| D::Error::custom("a price must be a number"))
}

impl Default for Prices {
    /// Hourly prices over 730 hours. Both clouds list $0.045 for a NAT gateway and $0.005 for an address.
    fn default() -> Self {
        Self {
            as_of: "US East list prices, 2026".into(),
            nat: 32.85,
            address: 3.65,
            zone: 0.5,
            classic_balancer: dollars(CLASSIC_BALANCER),
            balancer: dollars(BALANCER),
            azure_balancer: dollars(AZURE_BALANCER),
            endpoint: dollars(ENDPOINT),
            transit_attachment: dollars(TRANSIT_ATTACHMENT),
        }
    }
}
