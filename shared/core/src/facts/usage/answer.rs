//! The question of whether a resource is used, and its answer.

use std::collections::BTreeSet;

use crate::id::ResourceId;
use crate::report::evidence::{Idle, Use};
use crate::step::Step;

/// Whose a resource is taken to be.
#[derive(Clone, Copy, Default)]
pub struct Claimant<'n> {
    pub cluster: &'n str,
    /// netmend made the resource.
    pub is_netmend: bool,
    /// A person has said that the cluster does not use its linked zone.
    pub linked_dns: bool,
}

pub enum Usage {
    Used(Use),
    /// What shows it, and what must be deleted first.
    Unused(Idle, Vec<Step>),
}

impl Usage {
    pub(super) fn of(used: Option<Use>, otherwise: Idle) -> Self {
        used.map_or(Self::Unused(otherwise, Vec::new()), Self::Used)
    }
}

/// A use, if there are any users.
pub(super) fn used_by<'u>(
    users: impl IntoIterator<Item = &'u ResourceId>,
    how: impl FnOnce(Vec<ResourceId>) -> Use,
) -> Option<Use> {
    let users: BTreeSet<_> = users.into_iter().collect();
    (!users.is_empty()).then(|| how(users.into_iter().cloned().collect()))
}
