//! What a look at a teardown's conditions finds.

use std::collections::BTreeSet;

use crate::facts::census::Identity;
use crate::id::ResourceId;
use crate::model::Tags;
use crate::owner::{self, Ownership};
use crate::report::evidence::Blocker;

#[derive(Debug, Default)]
pub struct Clearance {
    /// Empty if the resource may go.
    pub blockers: Vec<Blocker>,
    /// The tables, subnets, networks and security groups around it. A new one means that somebody is
    /// at work there.
    pub around: BTreeSet<ResourceId>,
    /// How many records a zone has, likewise.
    pub records: usize,
}

impl Identity<'_> {
    /// Whether the tags say that this cluster owns a resource, and that no other has a part in it.
    pub(super) fn owns(&self, tags: &Tags) -> bool {
        matches!(owner::ownership(tags), Ownership::Owned(_))
            && owner::owner_tags(tags).all(|tag| self.answers_to(tag.cluster))
    }
}
