//! The fields that several of EC2's types have.

use aws_sdk_ec2::types as sdk;
use ipnet::IpNet;
use itertools::Itertools;
use netmend_core::id::{Account, NetworkId};
use netmend_core::model::Tags;

use crate::error::{Malformed, required, required_text};

pub fn tags(tags: &[sdk::Tag]) -> Tags {
    (tags.iter())
        .filter_map(|tag| Some((tag.key.clone()?, tag.value.clone().unwrap_or_default())))
        .collect()
}

/// The first field that has a value. EC2 sends some as empty elements.
pub fn first<const N: usize>(fields: [Option<&str>; N]) -> Option<&str> {
    fields.into_iter().flatten().find(|text| !text.is_empty())
}

pub fn vpc_of(field: Option<&str>, id: &str) -> Result<NetworkId, Malformed> {
    required_text(field, id, "vpcId").map(NetworkId::new)
}

/// Of an association of any kind. Old replies give no state.
pub fn has_ended(state: Option<&str>) -> bool {
    matches!(state, Some("disassociated" | "failed"))
}

pub fn ranges<'a>(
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

/// A resource's owner, unless that is the account that has read it.
pub fn other_than(reader: &Account, owner: Option<&str>) -> Option<String> {
    first([owner]).filter(|owner| **owner != *reader.id).map(str::to_owned)
}
