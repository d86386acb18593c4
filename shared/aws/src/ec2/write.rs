//! Carrying out steps on EC2.

use std::time::Duration;

use aws_sdk_ec2::types::{ResourceType, Tag, TagSpecification};
use netmend_core::id::{AssociationId, NetworkId, SubnetId, TableId, TableRef};
use netmend_core::model::Tags;
use netmend_core::step::Step;
use netmend_core::text;
use netmend_engine::cloud::CloudError;

use super::Ec2;
use crate::error::{required_text, unsupported};

impl Ec2 {
    pub async fn write(&self, step: &Step, token: &str) -> Result<Option<TableId>, CloudError> {
        // A new table has its id before any later step is sent.
        let id = |table: &TableRef| table.id().cloned().ok_or_else(|| unsupported(step));
        match step {
            Step::SetTable { subnet, before, after, association }
                if before.is_some() == association.is_some() =>
            {
                let after = after.as_ref().map(id).transpose()?;
                Box::pin(self.set_table(subnet, association.as_ref(), after.as_ref())).await?;
            }
            Step::CreateTable { network, tags, routes, .. } if routes.is_empty() => {
                return Box::pin(self.create_table(network, tags, token)).await.map(Some);
            }
            Step::SetRoutes { table, changes } => self.set_routes(&id(table)?, changes).await?,
            Step::NameTable { table, name } => {
                let request = self.client.create_tags().resources(table.key());
                let call = request.tags(tag("netmend-route-table", name)).send();
                self.limits.call("CreateTags", Box::pin(call)).await?;
            }
            Step::Delete { kind, id, .. } => self.delete(*kind, id).await?,
            Step::SetTable { .. }
            | Step::CreateTable { .. }
            | Step::SetNat { .. }
            | Step::SetRecords { .. }
            | Step::CreateLink { .. } => return Err(unsupported(step)),
        }
        Ok(None)
    }

    /// Each call is its own compare-and-swap. Associating fails if the subnet has gained a table,
    /// and the other two fail if its association is no longer this one.
    async fn set_table(
        &self,
        subnet: &SubnetId,
        association: Option<&AssociationId>,
        table: Option<&TableId>,
    ) -> Result<(), CloudError> {
        let Self { client, limits, .. } = self;
        match (association.map(|id| id.key()), table.map(|id| id.key())) {
            (None, Some(table)) => {
                let request = client.associate_route_table().subnet_id(subnet.key());
                limits.call("AssociateRouteTable", request.route_table_id(table).send()).await?;
            }
            (Some(association), Some(table)) => {
                let request = client.replace_route_table_association().association_id(association);
                let call = request.route_table_id(table).send();
                limits.call("ReplaceRouteTableAssociation", call).await?;
            }
            (Some(association), None) => {
                let request = client.disassociate_route_table().association_id(association);
                limits.call("DisassociateRouteTable", request.send()).await?;
            }
            (None, None) => {}
        }
        Ok(())
    }

    /// With its tags in the one call and a client token, a crash can leave neither a table that is
    /// not marked as netmend's nor a second one.
    async fn create_table(
        &self,
        network: &NetworkId,
        tags: &Tags,
        token: &str,
    ) -> Result<TableId, CloudError> {
        const ACTION: &str = "CreateRouteTable";
        let tags = TagSpecification::builder()
            .resource_type(ResourceType::RouteTable)
            .set_tags(Some(tags.iter().map(|(key, value)| tag(key, value)).collect()));
        let request = self.client.create_route_table().vpc_id(network.key());
        let request = request.client_token(text::digest(token)).tag_specifications(tags.build());
        let reply = self.limits.call(ACTION, request.send()).await?;
        let id = reply.route_table().and_then(|table| table.route_table_id());
        let id =
            required_text(id, "it", "routeTableId").map_err(|cause| cause.in_reply_to(ACTION))?;
        let id = TableId::new(id);
        // A new table takes a moment to show. If it is slower, the engine's read-back says so.
        for millis in [200, 400, 800, 1600, 3200] {
            if !matches!(self.table(&id).await, Ok(None)) {
                break;
            }
            tokio::time::sleep(Duration::from_millis(millis)).await;
        }
        Ok(id)
    }
}

fn tag(key: &str, value: &str) -> Tag {
    Tag::builder().key(key).value(value).build()
}
