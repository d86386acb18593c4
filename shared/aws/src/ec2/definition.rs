//! What it takes to make a deleted resource again, under EC2's own field names.

use aws_sdk_ec2::types as sdk;
use netmend_core::model::Table;
use serde_json::{Value, json};

use super::decode::tags;

pub fn table(table: &Table) -> Value {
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

pub fn nat(nat: &sdk::NatGateway) -> Value {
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

pub fn address(address: &sdk::Address) -> Value {
    json!({
        "AllocationId": address.allocation_id,
        "PublicIp": address.public_ip,
        "PublicIpv4Pool": address.public_ipv4_pool,
        "NetworkBorderGroup": address.network_border_group,
        "Tags": tags(address.tags()),
    })
}
