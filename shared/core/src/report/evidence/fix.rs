//! Why `netmend fix --delete` asks the planner nothing about a target.

use super::declare::evidence;
use crate::id::ResourceId;
use crate::model::Kind;

evidence! {
    NotDeleted {
        NotGone { cluster: String, why: String } => InUse, "Nothing is deleted, since cluster {cluster} is not known to be gone. {why}";
        Runs { machine: ResourceId } => InUse, "Nothing is deleted, since machine {machine} is still there.";
        Kind { kind: Kind } => NotOwned, "netmend deletes no {kind}.";
        Nothing => NotRequested, "It has nothing that netmend could delete.";
        OnlyAddresses => NotRequested, "A released address cannot be had back. To release it, add --addresses.";
    }
}
