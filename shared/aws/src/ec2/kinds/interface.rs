//! Network interfaces.

use aws_sdk_ec2::types as sdk;
use itertools::Itertools;
use netmend_core::id::{Account, ResourceId, SubnetId};
use netmend_core::inventory::Listing;
use netmend_core::model::{Interface, Resources, Service, Wiring};
use netmend_engine::cloud::CloudError;
use serde_json::{Value, json};

use crate::ec2::Ec2;
use crate::ec2::decode::{assigned, first, other_than, tags, vpc_of};
use crate::ec2::kinds::{Described, no_retries};
use crate::ec2::select::{Select, describe};
use crate::error::{Malformed, gone_is_fine, required_text};

/// How EKS describes its control plane's interfaces. The cluster's name follows.
const CONTROL_PLANE: &str = "Amazon EKS ";

/// How the services that keep data begin their interfaces' descriptions.
const STORES: [&str; 7] = [
    "RDSNetworkInterface",
    "RedshiftNetworkInterface",
    "DMSNetworkInterface",
    "ElastiCache ",
    "EFS mount target ",
    "ES ",
    "[DO NOT DELETE] ENI managed by Amazon MSK",
];

impl Described for Interface {
    /// Interfaces are wordy, and a page must fit in a small function's memory. EC2 can hide those
    /// that a service manages.
    async fn read(ec2: &Ec2, select: Select<'_>) -> Result<Listing, CloudError> {
        let request = ec2
            .client
            .describe_network_interfaces()
            .set_filters(select.filters("network-interface-id"));
        let request = request.max_results(500).include_managed_resources(true);
        let found =
            describe!(ec2.call, "DescribeNetworkInterfaces", request, network_interfaces, |raw| {
                decode(&raw, &ec2.account).map(|it| select.keep_defined(it?, || definition(&raw)))
            });
        Ok(Select::listing(found, |interfaces| Resources { interfaces, ..Resources::default() }))
    }

    /// EC2 refuses if it has been attached meanwhile, but not if a route has come to lead to it.
    async fn delete(ec2: &Ec2, id: &ResourceId) -> Result<(), CloudError> {
        let request = ec2.client.delete_network_interface().network_interface_id(id.key());
        let call = request.customize().config_override(no_retries()).send();
        gone_is_fine(ec2.limits.call("DeleteNetworkInterface", call).await)
    }
}

fn decode(it: &sdk::NetworkInterface, reader: &Account) -> Result<Option<Interface>, Malformed> {
    let id = required_text(it.network_interface_id(), "an interface", "networkInterfaceId")?;
    let kind = it.interface_type().map(sdk::NetworkInterfaceType::as_str);
    // The API's model has one spelling, and its replies the other.
    if matches!(kind, Some("natGateway" | "nat_gateway")) {
        return Ok(None);
    }
    let attachment =
        it.attachment().filter(|it| it.status != Some(sdk::AttachmentStatus::Detached));
    let attached = attachment.and_then(|it| first([it.instance_id(), it.attachment_id()]));
    let public = it
        .private_ip_addresses()
        .iter()
        .filter_map(|address| address.association())
        .chain(it.association());
    let users = attached.into_iter().chain(public.filter_map(|it| first([it.allocation_id()])));
    Ok(Some(Interface {
        id: ResourceId::new(id),
        network: Some(vpc_of(it.vpc_id(), id)?),
        tags: tags(it.tag_set()),
        control_plane_of: it
            .description()
            .and_then(|text| text.strip_prefix(CONTROL_PLANE))
            .map(str::to_owned),
        managed: it.requester_managed == Some(true)
            || it.operator().is_some_and(|by| by.managed == Some(true)),
        subnet: first([it.subnet_id()]).map(SubnetId::new),
        available: it.status == Some(sdk::NetworkInterfaceStatus::Available),
        special: kind.filter(|kind| *kind != "interface").map(str::to_owned),
        users: users.unique().map(ResourceId::new).collect(),
        serves: it.description().and_then(Service::described_as),
        owner: other_than(reader, it.owner_id()),
        // Only flows need this, so a strange address must not fail a plan's read.
        wiring: wiring(it, id).ok(),
        stores: it.description().is_some_and(|text| STORES.iter().any(|it| text.starts_with(it))),
    }))
}

fn wiring(it: &sdk::NetworkInterface, id: &str) -> Result<Wiring, Malformed> {
    let main = (it.private_ip_address(), it.association());
    let others =
        it.private_ip_addresses().iter().map(|it| (it.private_ip_address(), it.association()));
    let more = (it.ipv6_addresses().iter().map(|it| it.ipv6_address()))
        .chain(it.ipv4_prefixes().iter().map(|it| it.ipv4_prefix()))
        .chain(it.ipv6_prefixes().iter().map(|it| it.ipv6_prefix()));
    let addresses = [main].into_iter().chain(others).chain(more.map(|it| (it, None)));
    let addresses = addresses.unique_by(|(private, _)| *private).filter_map(|(private, public)| {
        Some(assigned(first([private])?, public.and_then(|it| it.public_ip()), id))
    });
    Ok(Wiring {
        addresses: addresses.try_collect()?,
        groups: it.groups().iter().filter_map(|it| it.group_id()).map(ResourceId::new).collect(),
        forwards: it.source_dest_check == Some(false),
        secondary: it.attachment().and_then(|it| it.device_index).is_some_and(|it| it > 0),
    })
}

fn definition(it: &sdk::NetworkInterface) -> Value {
    json!({
        "NetworkInterfaceId": it.network_interface_id,
        "SubnetId": it.subnet_id,
        "Description": it.description,
        "Groups": it.groups().iter().map(|group| group.group_id()).collect::<Value>(),
        "PrivateIpAddresses": it.private_ip_addresses().iter().map(|it| it.private_ip_address()).collect::<Value>(),
        "Ipv6Addresses": it.ipv6_addresses().iter().map(|it| it.ipv6_address()).collect::<Value>(),
        "SourceDestCheck": it.source_dest_check,
        "Tags": tags(it.tag_set()),
    })
}
