//! Why `netmend fix --delete` asks the planner nothing about a target.

use super::declare::evidence;
use crate::id::ResourceId;
use crate::model::Kind;
use crate::report::Command;

evidence! {
    NotDeleted {
        NotGone { cluster: String, why: String } => InUse, "Nothing is deleted, since cluster {cluster} is not known to be gone. {why}";
        Runs { machine: ResourceId } => InUse, "Nothing is deleted, since machine {machine} is still there.";
        Kind { kind: Kind } => NotOwned, "netmend deletes no {kind}.";
        Needed => InUse, "A cluster's traffic passes through it, or it would mend a broken flow.";
        Nothing => NotRequested, "It owns nothing that netmend could delete.";
        Guest { network: ResourceId, fix: Command } => NotOwned,
            "It owns no gateway or table of {network:#}, which may have been built for others too. To delete \
             those, name that network: `{fix}`.";
        Address => NotRequested, "A released address cannot be had back. To release it, add --addresses.";
    }
}
