//! Routes, whose destination and target EC2 spreads over a field for each kind.

use aws_sdk_ec2::types as sdk;
use ipnet::IpNet;
use netmend_core::id::{NatId, TableId};
use netmend_core::route::{Destination, Hop, Route, RouteChange};
use netmend_engine::cloud::CloudError;

use super::Ec2;
use super::decode::{first, prefix};
use crate::error::{Malformed, required_text};

pub fn decode(route: &sdk::Route, table: &str) -> Result<Route, Malformed> {
    let to = match first([route.destination_cidr_block(), route.destination_ipv6_cidr_block()]) {
        Some(block) => Destination::Prefix(prefix(block, table)?),
        None => {
            let list = route.destination_prefix_list_id();
            Destination::Named(
                required_text(list, &format!("a route of {table}"), "destination")?.into(),
            )
        }
    };
    let origin = route.origin().map(sdk::RouteOrigin::as_str);
    Ok(Route {
        propagated: !matches!(origin, None | Some("CreateRoute" | "CreateRouteTable")),
        blackhole: route.state == Some(sdk::RouteState::Blackhole),
        ..Route::new(to, hop(route, table))
    })
}

fn hop(route: &sdk::Route, table: &str) -> Hop {
    let [id, interface] = [route.instance_id(), route.network_interface_id()]
        .map(|id| first([id]).map(str::to_owned));
    let target = first([
        route.nat_gateway_id(),
        route.gateway_id(),
        route.transit_gateway_id(),
        route.vpc_peering_connection_id(),
        route.egress_only_internet_gateway_id(),
        route.carrier_gateway_id(),
        route.local_gateway_id(),
        route.core_network_arn(),
        route.odb_network_arn(),
    ]);
    match target {
        Some("local") => Hop::Local,
        Some(id) if id.starts_with("nat-") => Hop::Nat(NatId::new(id)),
        Some(id) if id.starts_with("igw-") => Hop::Internet(id.into()),
        Some(id) if id.starts_with("vpce-") => Hop::Endpoint(id.into()),
        Some(id) => Hop::Other(id.into()),
        None if id.is_some() || interface.is_some() => Hop::Instance { id, interface },
        // A kind of target newer than the SDK. It equals no other table's, and cannot be copied.
        None => Hop::Other(format!("an unknown target in {table}")),
    }
}

macro_rules! destination {
    ($request:expr, $table:expr, $to:expr) => {{
        let request = $request.route_table_id($table.key());
        match $to {
            Destination::Prefix(IpNet::V4(block)) => {
                request.destination_cidr_block(block.to_string())
            }
            Destination::Prefix(block) => request.destination_ipv6_cidr_block(block.to_string()),
            Destination::Named(list) => request.destination_prefix_list_id(list),
        }
    }};
}

/// `CreateRoute` and `ReplaceRoute` take the same fields in types of their own.
macro_rules! route {
    ($request:expr, $table:expr, $route:expr) => {{
        let request = destination!($request, $table, &$route.to);
        match &$route.via {
            // EC2 refuses an instance's id once it has a second interface.
            Hop::Instance { interface: Some(id), .. } => request.network_interface_id(id),
            Hop::Instance { id: Some(id), .. } => request.instance_id(id),
            Hop::Nat(id) => request.nat_gateway_id(id.key()),
            Hop::Internet(id) => request.gateway_id(id),
            Hop::Endpoint(id) => request.vpc_endpoint_id(id),
            Hop::Other(id) if id.starts_with("vgw-") => request.gateway_id(id),
            Hop::Other(id) if id.starts_with("tgw-") => request.transit_gateway_id(id),
            Hop::Other(id) if id.starts_with("pcx-") => request.vpc_peering_connection_id(id),
            Hop::Other(id) if id.starts_with("eigw-") => {
                request.egress_only_internet_gateway_id(id)
            }
            Hop::Other(id) if id.starts_with("cagw-") => request.carrier_gateway_id(id),
            Hop::Other(id) if id.starts_with("lgw-") => request.local_gateway_id(id),
            Hop::Other(arn) if arn.contains(":core-network/") => request.core_network_arn(arn),
            Hop::Other(arn) if arn.contains(":odb-network/") => request.odb_network_arn(arn),
            _ => return Err(CloudError::Denied(format!("EC2 takes no route such as {}", $route))),
        }
    }};
}

impl Ec2 {
    /// EC2 has no call that changes several routes, so a failure can leave some of them changed.
    pub(super) async fn set_routes(
        &self,
        table: &TableId,
        changes: &[RouteChange],
    ) -> Result<(), CloudError> {
        // `CreateRoute` fails if the route exists, but the other two calls take no condition.
        if changes.len() > 1 || changes.iter().any(|change| change.before.is_some()) {
            let current = self.table(table).await?;
            let current = current.ok_or_else(|| CloudError::Changed(format!("{table} is gone")))?;
            let stale = changes.iter().find(|change| !change.applies_to(&current.routes));
            if let Some(to) = stale.and_then(RouteChange::destination) {
                return Err(CloudError::Changed(format!(
                    "the route to {to} in {table} has changed"
                )));
            }
        }
        // Removals go first, to make room under the quota.
        let (removals, others): (Vec<_>, Vec<_>) = changes.iter().partition(|c| c.after.is_none());
        for change in removals.into_iter().chain(others) {
            Box::pin(self.change_route(table, change)).await?;
        }
        Ok(())
    }

    async fn change_route(&self, table: &TableId, change: &RouteChange) -> Result<(), CloudError> {
        let Self { client, limits, .. } = self;
        match (&change.before, &change.after) {
            (None, Some(new)) => {
                limits
                    .call("CreateRoute", route!(client.create_route(), table, new).send())
                    .await?;
            }
            (Some(_), Some(new)) => {
                limits
                    .call("ReplaceRoute", route!(client.replace_route(), table, new).send())
                    .await?;
            }
            (Some(old), None) => {
                let request = destination!(client.delete_route(), table, &old.to);
                limits.call("DeleteRoute", request.send()).await?;
            }
            (None, None) => {}
        }
        Ok(())
    }
}
