//! VPCs.

use aws_sdk_ec2::types as sdk;
use netmend_core::id::{Account, NetworkId};
use netmend_core::inventory::Listing;
use netmend_core::model::{Network, Resources, State};
use netmend_engine::cloud::CloudError;

use crate::ec2::Ec2;
use crate::ec2::decode::{has_ended, other_than, ranges, tags};
use crate::ec2::kinds::Described;
use crate::ec2::select::{Select, describe};
use crate::error::{Malformed, required_text};

impl Described for Network {
    async fn read(ec2: &Ec2, select: Select<'_>) -> Result<Listing, CloudError> {
        let request =
            ec2.client.describe_vpcs().set_filters(select.filters("vpc-id")).max_results(1000);
        let networks =
            describe!(ec2.call, "DescribeVpcs", request, vpcs, |raw| decode(&raw, &ec2.account)
                .map(|it| select.keep(it)));
        Ok(Resources { networks, ..Resources::default() }.into())
    }
}

fn decode(vpc: &sdk::Vpc, reader: &Account) -> Result<Network, Malformed> {
    let id = required_text(vpc.vpc_id(), "a VPC", "vpcId")?;
    let live = |state: Option<&sdk::VpcCidrBlockState>| {
        !has_ended(state.and_then(|state| state.state()).map(|code| code.as_str()))
    };
    let v4 = vpc.cidr_block_association_set().iter().filter(|it| live(it.cidr_block_state()));
    let v6 =
        vpc.ipv6_cidr_block_association_set().iter().filter(|it| live(it.ipv6_cidr_block_state()));
    let blocks = (v4.map(|it| it.cidr_block())).chain(v6.map(|it| it.ipv6_cidr_block()));
    let owner = other_than(reader, vpc.owner_id());
    Ok(Network {
        ranges: ranges(id, [vpc.cidr_block()].into_iter().chain(blocks))?,
        state: match vpc.state().map(sdk::VpcState::as_str) {
            Some("available") => State::Ready,
            Some("pending") => State::Creating,
            Some("deleting") => State::Deleting,
            _ => State::Updating,
        },
        borrowed: owner.is_some(),
        owner,
        tags: tags(vpc.tags()),
        ..Network::new(NetworkId::new(id))
    })
}
