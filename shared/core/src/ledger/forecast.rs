//! When a resource is to be deleted, as of the last look at it.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::section::{Section, stored};
use crate::id::NetworkId;
use crate::is_default;

stored! {
    Forecast {
        due: Option<Due>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Due {
    pub until: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub network: Option<NetworkId>,
    /// A hold in the ledger was stopping it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held: bool,
}

impl Section for Forecast {
    /// Every look at the resource rewrites it.
    fn expire(&mut self, _: Timestamp, _: Duration) {}

    fn resume(&mut self) {}
}
