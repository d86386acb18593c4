//! Route tables.

use aws_sdk_ec2::types as sdk;
use itertools::Itertools;
use netmend_core::id::{AssociationId, ResourceId, TableId};
use netmend_core::inventory::Filter;
use netmend_core::inventory::Listing;
use netmend_core::model::{Association, Resources, Table};
use netmend_engine::cloud::CloudError;
use serde_json::{Value, json};

use crate::ec2::Ec2;
use crate::ec2::decode::{first, has_ended, tags, vpc_of};
use crate::ec2::kinds::Described;
use crate::ec2::select::{Select, describe};
use crate::error::{Malformed, gone_is_fine, required, required_text};

use crate::ec2::route;

impl Described for Table {
    async fn read(ec2: &Ec2, select: Select<'_>) -> Result<Listing, CloudError> {
        let request = ec2
            .client
            .describe_route_tables()
            .set_filters(select.filters("route-table-id"))
            .max_results(100);
        let tables: Vec<_> =
            describe!(ec2.call, "DescribeRouteTables", request, route_tables, |raw| decode(&raw)
                .map(|it| select.keep(it)));
        let definition = tables.first().filter(|_| select.is_one()).map(definition);
        Ok(Listing { definition, ..Resources { tables, ..Resources::default() }.into() })
    }

    async fn delete(ec2: &Ec2, id: &ResourceId) -> Result<(), CloudError> {
        let call = ec2.client.delete_route_table().route_table_id(id.key()).send();
        gone_is_fine(ec2.limits.call("DeleteRouteTable", call).await)
    }
}

impl Ec2 {
    pub(in crate::ec2) async fn table(&self, id: &ResourceId) -> Result<Option<Table>, CloudError> {
        Ok(Table::read(self, Select(&Filter::Id(id.clone()))).await?.resources.tables.pop())
    }
}

fn decode(table: &sdk::RouteTable) -> Result<Table, Malformed> {
    let id = required_text(table.route_table_id(), "a route table", "routeTableId")?;
    // Were these two taken as empty when missing, the table and its gateways would look unused.
    let associations = required(table.associations.as_ref(), id, "associationSet")?;
    let routes = required(table.routes.as_ref(), id, "routeSet")?;
    let (main, others): (Vec<_>, Vec<_>) = (associations.iter())
        .filter(|it| {
            !has_ended(
                it.association_state().and_then(|state| state.state()).map(|code| code.as_str()),
            )
        })
        .partition(|it| it.main == Some(true));
    Ok(Table {
        network: Some(vpc_of(table.vpc_id(), id)?),
        main: !main.is_empty(),
        associations: others.into_iter().map(|it| association(it, id)).try_collect()?,
        routes: routes.iter().map(|it| route::decode(it, id)).try_collect()?,
        propagation: (table.propagating_vgws().iter())
            .map(|it| {
                required_text(it.gateway_id(), id, "propagating gatewayId").map(str::to_owned)
            })
            .try_collect()?,
        tags: tags(table.tags()),
        ..Table::new(TableId::new(id))
    })
}

fn association(it: &sdk::RouteTableAssociation, table: &str) -> Result<Association, Malformed> {
    let id = required_text(it.route_table_association_id(), table, "routeTableAssociationId")?;
    // An association with a kind of thing that this SDK does not know is still a use.
    let with = first([it.subnet_id(), it.gateway_id(), it.public_ipv4_pool()]).unwrap_or(id);
    Ok(Association { with: ResourceId::new(with), id: Some(AssociationId::new(id)) })
}

fn definition(table: &Table) -> Value {
    let routes = (table.routes.iter())
        .map(|route| json!({"Destination": route.to, "Target": route.via.to_string()}));
    json!({
        "RouteTableId": table.id,
        "VpcId": table.network,
        "Routes": routes.collect::<Value>(),
        "PropagatingVgws": table.propagation,
        "Tags": table.tags,
    })
}
