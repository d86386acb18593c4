//! What `explain` says stops a deletion, and what it could not look at.

use super::declare::{evidence, phrases};
use super::read::Unknown;
use crate::id::ResourceId;
use crate::model::Kind;
use crate::text::{list, names};

evidence! {
    Explained {
        OnlyRead { kind: Kind } => NotRequested, "netmend only reads this {kind}, and never changes it.";
    }
}

phrases! {
    /// How something stops a deletion.
    Hindrance {
        Launches => "It can start something here at any time, though it may have nothing here now.";
        Runs => "It has an interface here.";
        Attached => "It attaches the VPC to a transit gateway, through an interface here.";
        Peers { with: ResourceId } => "It connects the VPC to {with:#}.";
        InUse => "It is in use, and goes with whatever made it.";
        Detached => "It is attached to nothing, and is still here.";
        Borrowed { account: String } => "It belongs to account {account}, which must delete it.";
        Group { named_by: Vec<ResourceId> } => "It is in the VPC.{}",
            if named_by.is_empty() { String::new() } else { format!(" First revoke the rules of {} that name it.", names(named_by)) };
        Inside => "It is in the VPC.";
        Table => "It is in the VPC. First end its associations.";
        Nat => "It stands here. Its addresses stay when it goes.";
        Gateway => "A route leads to it, so it is attached to the VPC.";
        Acl => "It is in the VPC. One of these ACLs is the default one, which goes with the VPC.";
        HasGroup { user: Option<String> } => "It has the group{}.",
            user.as_ref().map(|it| format!(", and belongs to {it}")).unwrap_or_default();
        NamesGroup => "One of its rules names the group.";
        HasAsDefault => "The group is its default one, and goes only with it.";
        HasAddress { machine: Option<ResourceId> } => "It has an address here.{}",
            machine.as_ref().map(|it| format!(" First delete {it:#}, to which it belongs.")).unwrap_or_default();
        Occupied => "Something that netmend cannot name has an address in it, such as a load balancer.";
        Delegated { to: Vec<String> } => "It is delegated to {}, which may have something in it.", list(to);
    }
}

phrases! {
    /// Why an explanation may lack something.
    Caveat {
        Unread { why: Unknown } => "There may be more. {}", why.cause();
        Older { what: &'static str } => "There may be more. The snapshot does not have {what}.";
        InternetGateways =>
            "netmend does not read internet gateways or VPN gateways, and sees one only if a route leads to it.";
        Shared => "There may be more. Another account owns the VPC, and only it sees all that is there.";
        GroupUsers =>
            "netmend does not read which launch templates or idle functions name the group, nor the rules \
             of groups in places that it does not cover.";
        Frontends =>
            "Of what has an address in a subnet, netmend names only NICs, scale sets and Application Gateways.";
    }
}
