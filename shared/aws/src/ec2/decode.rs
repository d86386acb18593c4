//! From the SDK's types to the model. Whatever is unknown is read in the way that keeps things.

use aws_sdk_ec2::types as sdk;
use ipnet::IpNet;
use itertools::Itertools;
use netmend_core::id::{
    Account, AddressId, AssociationId, NatId, NetworkId, ResourceId, SubnetId, TableId,
};
use netmend_core::model::{
    Address, Association, Nat, Network, State, Subnet, Table, Tags, Workload,
};

use super::route;
use crate::error::{Malformed, required, required_text};

pub const NOT_TERMINATED: [&str; 5] =
    ["pending", "running", "shutting-down", "stopping", "stopped"];

pub fn network(vpc: &sdk::Vpc, reader: &Account) -> Result<Network, Malformed> {
    let id = required_text(vpc.vpc_id(), "a VPC", "vpcId")?;
    let live = |state: Option<&sdk::VpcCidrBlockState>| {
        !has_ended(state.and_then(|state| state.state()).map(|code| code.as_str()))
    };
    let v4 = vpc.cidr_block_association_set().iter().filter(|it| live(it.cidr_block_state()));
    let v6 =
        vpc.ipv6_cidr_block_association_set().iter().filter(|it| live(it.ipv6_cidr_block_state()));
    let blocks = (v4.map(|it| it.cidr_block())).chain(v6.map(|it| it.ipv6_cidr_block()));
    Ok(Network {
        ranges: ranges(id, [vpc.cidr_block()].into_iter().chain(blocks))?,
        state: match vpc.state().map(sdk::VpcState::as_str) {
            Some("available") => State::Ready,
            Some("pending") => State::Creating,
            Some("deleting") => State::Deleting,
            _ => State::Updating,
        },
        borrowed: vpc.owner_id().is_some_and(|owner| *owner != *reader.id),
        tags: tags(vpc.tags()),
        ..Network::new(NetworkId::new(id))
    })
}

pub fn subnet(subnet: &sdk::Subnet) -> Result<Subnet, Malformed> {
    let id = required_text(subnet.subnet_id(), "a subnet", "subnetId")?;
    let v6 = subnet.ipv6_cidr_block_association_set().iter().filter(|it| {
        !has_ended(
            it.ipv6_cidr_block_state().and_then(|state| state.state()).map(|code| code.as_str()),
        )
    });
    Ok(Subnet {
        ranges: ranges(
            id,
            [subnet.cidr_block()].into_iter().chain(v6.map(|it| it.ipv6_cidr_block())),
        )?,
        zone: required_text(subnet.availability_zone(), id, "availabilityZone")?.into(),
        tags: tags(subnet.tags()),
        ..Subnet::new(SubnetId::new(id), vpc_of(subnet.vpc_id(), id)?)
    })
}

pub fn table(table: &sdk::RouteTable) -> Result<Table, Malformed> {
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

pub fn nat(nat: &sdk::NatGateway) -> Result<Option<Nat>, Malformed> {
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
    Ok(Some(Nat {
        network: Some(vpc_of(nat.vpc_id(), id)?),
        subnet: first([nat.subnet_id()]).map(SubnetId::new),
        table: first([nat.route_table_id()]).map(TableId::new),
        state,
        users: appliances.map(ResourceId::new).collect(),
        addresses: addresses.map(AddressId::new).collect(),
        tags: tags(nat.tags()),
        ..Nat::new(NatId::new(id))
    }))
}

pub fn address(address: &sdk::Address) -> Result<Address, Malformed> {
    let id = required_text(address.allocation_id(), "an address", "allocationId")?;
    Ok(Address {
        ip: first([address.public_ip(), address.carrier_ip()]).map(str::to_owned),
        users: address_user(address).map(ResourceId::new).into_iter().collect(),
        tags: tags(address.tags()),
        ..Address::new(AddressId::new(id))
    })
}

pub fn address_user(address: &sdk::Address) -> Option<&str> {
    let service = address.service_managed().map(sdk::ServiceManaged::as_str);
    first([
        address.instance_id(),
        address.network_interface_id(),
        address.association_id(),
        service,
    ])
}

pub fn machines(reservation: &sdk::Reservation) -> Result<Vec<Workload>, Malformed> {
    let terminated = Some(&sdk::InstanceStateName::Terminated);
    (required(reservation.instances.as_ref(), "a reservation", "instancesSet")?.iter())
        .filter(|it| it.state().and_then(|state| state.name()) != terminated)
        .map(|it| {
            Ok(Workload {
                id: ResourceId::new(required_text(it.instance_id(), "an instance", "instanceId")?),
                network: first([it.vpc_id()]).map(NetworkId::new),
                tags: tags(it.tags()),
            })
        })
        .collect()
}

pub fn interface(it: &sdk::NetworkInterface) -> Result<Option<Workload>, Malformed> {
    let id = required_text(it.network_interface_id(), "an interface", "networkInterfaceId")?;
    // The API's model has one spelling, and its replies the other.
    let of_nat =
        matches!(it.interface_type().map(|t| t.as_str()), Some("natGateway" | "nat_gateway"));
    if of_nat || it.status == Some(sdk::NetworkInterfaceStatus::Available) {
        return Ok(None);
    }
    let network = Some(vpc_of(it.vpc_id(), id)?);
    Ok(Some(Workload { id: ResourceId::new(id), network, tags: tags(it.tag_set()) }))
}

pub fn tags(tags: &[sdk::Tag]) -> Tags {
    (tags.iter())
        .filter_map(|tag| Some((tag.key.clone()?, tag.value.clone().unwrap_or_default())))
        .collect()
}

/// The first field that has a value. EC2 sends some as empty elements.
pub fn first<const N: usize>(fields: [Option<&str>; N]) -> Option<&str> {
    fields.into_iter().flatten().find(|text| !text.is_empty())
}

fn vpc_of(field: Option<&str>, id: &str) -> Result<NetworkId, Malformed> {
    required_text(field, id, "vpcId").map(NetworkId::new)
}

/// Of an association of any kind. Old replies give no state.
fn has_ended(state: Option<&str>) -> bool {
    matches!(state, Some("disassociated" | "failed"))
}

fn ranges<'a>(
    id: &str,
    blocks: impl Iterator<Item = Option<&'a str>>,
) -> Result<Vec<IpNet>, Malformed> {
    let blocks = blocks.flatten().filter(|block| !block.is_empty()).unique();
    let ranges: Vec<_> = blocks.map(|block| prefix(block, id)).try_collect()?;
    required(ranges.first(), id, "cidrBlock")?;
    Ok(ranges)
}

pub fn prefix(text: &str, of: &str) -> Result<IpNet, Malformed> {
    text.parse().map_err(|_| Malformed(format!("{of} has `{text}` where a CIDR block belongs")))
}
