//! What a cloud bills by the hour in a network, whether or not anything uses it.

use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::model::{Balancer, BalancerType, Kind, Prices};
use crate::text::cents;

#[derive(Clone, Debug, PartialEq)]
pub struct Fixture {
    pub scope: Scope,
    /// netmend does not read where an Azure load balancer is.
    pub network: Option<NetworkId>,
    pub id: ResourceId,
    pub what: Billed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Billed {
    Nat,
    Address,
    Balancer,
    Endpoint { zones: usize },
    TransitAttachment,
}

impl Fixture {
    pub fn new(scope: &Scope, network: Option<&NetworkId>, id: &ResourceId, what: Billed) -> Self {
        Self { scope: scope.clone(), network: network.cloned(), id: id.clone(), what }
    }

    /// An attachment is only a part of its gateway, and has no kind.
    pub fn kind(&self) -> Option<Kind> {
        match self.what {
            Billed::Nat => Some(Kind::Nat),
            Billed::Address => Some(Kind::Address),
            Billed::Balancer => Some(Kind::Balancer),
            Billed::Endpoint { .. } => Some(Kind::Endpoint),
            Billed::TransitAttachment => None,
        }
    }

    /// What it costs a month.
    pub fn price(&self, prices: &Prices) -> f64 {
        match self.what {
            Billed::Nat => prices.nat,
            Billed::Address => prices.address,
            Billed::Balancer => match (self.id.provider(), Balancer::parts(&self.id)) {
                (Provider::Azure, _) => prices.azure_balancer,
                (Provider::Aws, Some((BalancerType::Classic, _))) => prices.classic_balancer,
                (Provider::Aws, _) => prices.balancer,
            },
            Billed::Endpoint { zones } => cents((0..zones).map(|_| prices.endpoint).sum()),
            Billed::TransitAttachment => prices.transit_attachment,
        }
    }
}
