//! Security groups.

use aws_sdk_ec2::types as sdk;
use netmend_core::id::ResourceId;
use netmend_core::inventory::Listing;
use netmend_core::model::{Resources, SecurityGroup};
use netmend_engine::cloud::CloudError;

use crate::ec2::Ec2;
use crate::ec2::decode::{tags, vpc_of};
use crate::ec2::kinds::Described;
use crate::ec2::select::{Select, describe};
use crate::error::{Malformed, required_text};

impl Described for SecurityGroup {
    /// Groups come with all their rules, and a page must fit in a small function's memory.
    async fn read(ec2: &Ec2, select: Select<'_>) -> Result<Listing, CloudError> {
        let request = ec2
            .client
            .describe_security_groups()
            .set_filters(select.filters("group-id"))
            .max_results(200);
        let security_groups =
            describe!(ec2.ask, "ec2:DescribeSecurityGroups", request, security_groups, |raw| {
                decode(&raw).map(|it| select.keep(it))
            });
        Ok(Resources { security_groups, ..Resources::default() }.into())
    }
}

fn decode(group: &sdk::SecurityGroup) -> Result<SecurityGroup, Malformed> {
    let id = required_text(group.group_id(), "a security group", "groupId")?;
    let name = required_text(group.group_name(), id, "groupName")?;
    Ok(SecurityGroup {
        network: Some(vpc_of(group.vpc_id(), id)?),
        tags: tags(group.tags()),
        ..SecurityGroup::new(ResourceId::new(id), name.to_owned())
    })
}
