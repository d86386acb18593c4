//! Elastic IPs.

use aws_sdk_ec2::types as sdk;
use netmend_core::id::{AddressId, ResourceId};
use netmend_core::inventory::Filter;
use netmend_core::inventory::Listing;
use netmend_core::model::{Address, Resources};
use netmend_engine::cloud::CloudError;
use serde_json::{Value, json};

use crate::ec2::Ec2;
use crate::ec2::decode::{first, tags};
use crate::ec2::kinds::Described;
use crate::ec2::select::Select;
use crate::error::{Malformed, gone_is_fine, required, required_text};

use crate::ec2::kinds::no_retries;

const DESCRIBE: &str = "DescribeAddresses";

impl Described for Address {
    async fn read(ec2: &Ec2, select: Select<'_>) -> Result<Listing, CloudError> {
        let mut found = Vec::new();
        for raw in describe(ec2, select).await? {
            let address = decode(&raw).map_err(|cause| cause.in_reply_to(DESCRIBE))?;
            found.extend(select.keep_defined(address, || definition(&raw)));
        }
        Ok(Select::listing(found, |addresses| Resources { addresses, ..Resources::default() }))
    }

    /// In a default VPC, EC2 would detach an attached address and release it. And one in a Local
    /// Zone is "not found" unless its border group is named.
    async fn delete(ec2: &Ec2, id: &ResourceId) -> Result<(), CloudError> {
        let found = describe(ec2, Select(&Filter::Id(id.clone()))).await?;
        let Some(address) = found.iter().find(|it| it.allocation_id() == Some(id.key())) else {
            return Ok(());
        };
        if let Some(user) = user(address) {
            return Err(CloudError::Changed(format!("{id} is now attached to {user}")));
        }
        let group = first([address.network_border_group()]).map(str::to_owned);
        let request =
            ec2.client.release_address().allocation_id(id.key()).set_network_border_group(group);
        let call = request.customize().config_override(no_retries()).send();
        match ec2.limits.call("ReleaseAddress", call).await {
            // For a while after its gateway has gone, EC2 still ties an address to that gateway's
            // interface, and says either that it cannot find it or that it is not the caller's.
            Err(failure) if failure.has_code("InvalidNetworkInterfaceID.NotFound") => {
                Err(CloudError::Busy(failure.to_string()))
            }
            Err(failure) if failure.has_code("AuthFailure") => {
                Err(CloudError::BusyOrDenied(failure.to_string()))
            }
            reply => gone_is_fine(reply),
        }
    }
}

/// The one listing that has no pages.
async fn describe(ec2: &Ec2, select: Select<'_>) -> Result<Vec<sdk::Address>, CloudError> {
    let call = ec2.client.describe_addresses().set_filters(select.filters("allocation-id")).send();
    let reply = ec2.limits.call(DESCRIBE, Box::pin(call)).await?;
    required(reply.addresses, "it", "list of addresses")
        .map_err(|cause| cause.in_reply_to(DESCRIBE))
}

fn decode(address: &sdk::Address) -> Result<Address, Malformed> {
    let id = required_text(address.allocation_id(), "an address", "allocationId")?;
    Ok(Address {
        ip: first([address.public_ip(), address.carrier_ip()]).map(str::to_owned),
        users: user(address).map(ResourceId::new).into_iter().collect(),
        tags: tags(address.tags()),
        ..Address::new(AddressId::new(id))
    })
}

fn user(address: &sdk::Address) -> Option<&str> {
    let service = address.service_managed().map(sdk::ServiceManaged::as_str);
    first([
        address.instance_id(),
        address.network_interface_id(),
        address.association_id(),
        service,
    ])
}

fn definition(address: &sdk::Address) -> Value {
    json!({
        "AllocationId": address.allocation_id,
        "PublicIp": address.public_ip,
        "PublicIpv4Pool": address.public_ipv4_pool,
        "NetworkBorderGroup": address.network_border_group,
        "Tags": tags(address.tags()),
    })
}
