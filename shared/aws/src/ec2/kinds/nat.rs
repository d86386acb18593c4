//! NAT gateways.

use aws_sdk_ec2::types as sdk;
use itertools::Itertools;
use netmend_core::id::{AddressId, NatId, ResourceId, SubnetId, TableId};
use netmend_core::inventory::Listing;
use netmend_core::model::{Nat, Resources, State};
use netmend_engine::cloud::CloudError;
use serde_json::{Value, json};

use crate::ec2::Ec2;
use crate::ec2::decode::{assigned, first, tags, vpc_of};
use crate::ec2::kinds::Described;
use crate::ec2::select::{Select, describe};
use crate::error::{Malformed, gone_is_fine, required, required_text};

use crate::ec2::kinds::no_retries;

impl Described for Nat {
    async fn read(ec2: &Ec2, select: Select<'_>) -> Result<Listing, CloudError> {
        let request = ec2
            .client
            .describe_nat_gateways()
            .set_filter(select.filters("nat-gateway-id"))
            .max_results(1000);
        let found = describe!(ec2.call, "DescribeNatGateways", request, nat_gateways, |raw| {
            decode(&raw).map(|it| select.keep_defined(it?, || definition(&raw)))
        });
        Ok(Select::listing(found, |nats| Resources { nats, ..Resources::default() }))
    }

    /// EC2 deletes a gateway that is in use, and takes no condition: the engine's read just before
    /// this call is the only check.
    async fn delete(ec2: &Ec2, id: &ResourceId) -> Result<(), CloudError> {
        let request = ec2.client.delete_nat_gateway().nat_gateway_id(id.key());
        let call = request.customize().config_override(no_retries()).send();
        gone_is_fine(ec2.limits.call("DeleteNatGateway", call).await)
    }
}

fn decode(nat: &sdk::NatGateway) -> Result<Option<Nat>, Malformed> {
    let id = required_text(nat.nat_gateway_id(), "a NAT gateway", "natGatewayId")?;
    let state = match required(nat.state(), id, "state")?.as_str() {
        "deleted" => return Ok(None),
        "available" => State::Ready,
        "pending" => State::Creating,
        "deleting" => State::Deleting,
        "failed" => State::Failed,
        _ => State::Updating,
    };
    let appliances = (nat.attached_appliances().iter())
        .filter(|it| it.attachment_state != Some(sdk::NatGatewayApplianceState::Detached))
        .map(|it| first([it.appliance_arn(), it.vpc_endpoint_id()]).unwrap_or("an appliance"));
    let addresses = nat.nat_gateway_addresses().iter().filter_map(|it| first([it.allocation_id()]));
    let own = nat.nat_gateway_addresses().iter().sorted_by_key(|it| it.is_primary == Some(false));
    let own = own.filter_map(|it| Some(assigned(first([it.private_ip()])?, it.public_ip(), id)));
    Ok(Some(Nat {
        assigned: own.try_collect().unwrap_or_default(),
        network: Some(vpc_of(nat.vpc_id(), id)?),
        subnet: first([nat.subnet_id()]).map(SubnetId::new),
        table: first([nat.route_table_id()]).map(TableId::new),
        state,
        made: nat.create_time().and_then(|it| jiff::Timestamp::from_second(it.secs()).ok()),
        users: appliances.map(ResourceId::new).collect(),
        addresses: addresses.map(AddressId::new).collect(),
        tags: tags(nat.tags()),
        ..Nat::new(NatId::new(id))
    }))
}

fn definition(nat: &sdk::NatGateway) -> Value {
    let addresses = nat.nat_gateway_addresses().iter().map(|it| {
        json!({"AllocationId": it.allocation_id, "PublicIp": it.public_ip, "PrivateIp": it.private_ip})
    });
    json!({
        "NatGatewayId": nat.nat_gateway_id,
        "VpcId": nat.vpc_id,
        "SubnetId": nat.subnet_id,
        "ConnectivityType": nat.connectivity_type().map(|it| it.as_str()),
        "AvailabilityMode": nat.availability_mode().map(|it| it.as_str()),
        "NatGatewayAddresses": addresses.collect::<Value>(),
        "Tags": tags(nat.tags()),
    })
}
