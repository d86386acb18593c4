//! A VNet, and the clusters whose pods its subnets must reach.

mod discover;
mod recall;
mod remote;
mod resolve;
mod source;
mod table;
mod vnet;

pub use self::source::{Routing, Source};
pub use self::vnet::Vnet;
pub(super) use self::vnet::networks_on;
use super::{Facts, Known, Subject};
use crate::id::{NetworkId, Scope};
use crate::model::{Kind, Network, Subnet, Table};

impl<'a> Facts<'a> {
    /// The clusters with nodes in a VNet, whether or not its tags ask for anything.
    pub fn sources_in(&self, scope: &Scope, id: &NetworkId) -> Known<Vec<Source<'a>>> {
        let Some(network) = self.view.get::<Network>(scope, id)? else { return Ok(Vec::new()) };
        let (scope, id) = (super::view::home(scope, &network.id), network.id.0.clone());
        let subnets = self.view.in_network::<Subnet>(&scope, &network.id)?;
        let settings = self.settings(&scope, &id, &network.tags);
        let subject = Subject { scope: scope.clone(), kind: Kind::Network, id, work: Vec::new() };
        let mirrored = subnets.iter().flat_map(|it| self.asked_for(&scope, it)).collect();
        Vnet { facts: self, subject: &subject, network, subnets, settings, mirrored }
            .local_sources()
    }

    /// The clusters that are asked for one subnet alone: by an errand, or by the tag on the table of a
    /// firewall's or a VPN gateway's subnet.
    pub fn asked_for(&self, scope: &Scope, subnet: &Subnet) -> Vec<String> {
        if let Some(clusters) =
            self.policy.errand.as_ref().and_then(|it| it.serves.get(&subnet.id.0))
        {
            return clusters.clone();
        }
        let id = subnet.table.as_ref().filter(|_| subnet.is_for_transit());
        // A table that cannot be read is reported by the sweep that lists it.
        let table = id.and_then(|id| self.view.get::<Table>(scope, id).ok()?);
        table.map(|table| self.settings(scope, &table.id.0, &table.tags).mirror).unwrap_or_default()
    }
}
