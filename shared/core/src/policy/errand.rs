//! What one run of `netmend fix` asks for, in place of tags and `enforce`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::id::ResourceId;
use crate::tags::Key;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Errand {
    /// The subnets, tables and networks whose routes may change. No others do, whatever is tagged.
    pub mends: BTreeSet<ResourceId>,
    /// Nothing else is deleted, whatever is tagged.
    pub deletes: BTreeSet<ResourceId>,
    /// These count as tags.
    pub tags: BTreeMap<(ResourceId, Key), String>,
    /// The clusters that each of some Azure subnets is to reach.
    pub serves: BTreeMap<ResourceId, Vec<String>>,
    /// The subnets that may be given a way out.
    pub opens: BTreeSet<ResourceId>,
    /// The VPCs in which a gone cluster adopts what has no owner.
    pub adopts_in: BTreeSet<ResourceId>,
    /// For how long a network must have been there, and silent, before anything in it is deleted.
    pub quiet: Duration,
    /// The command that a person typed, for a message that tells them to run it again.
    pub typed: String,
    /// The filters among its flags, each after a space.
    pub filters: String,
}
