//! What a person can do about a finding.

use std::fmt;

use itertools::Itertools;

use super::declare::phrases;
use super::path::Fault;
use super::read::Unknown;
use crate::id::{SubnetId, TableId};
use crate::report::command::Command;

phrases! {
    /// What a person can do. Commands may follow.
    Remedy {
        Tag { enforce: &'static str } => "To have netmend mend it, add {enforce} to the policy's enforce list and tag it";
        AlreadyTagged => "The tags already ask for this. To see the change, or why it is declined";
        Fix => "To have netmend mend it";
        FixByDeleting => "If nothing needs it, have netmend delete it";
        /// The planner's own words, which may end in a command.
        Declined { why: String } => "netmend would not mend it as things are. {why}";
        Above => "The advice above mends this too";
        Associate { table: TableId } => "Associate it with {table:#}";
        AttachGateway => "Give the subnet its NAT gateway";
        AddToEndpoint => "Add the table to the endpoint";
        SeeController => "The cluster's cloud controller writes those routes. See whether it runs, and whether Terraform's inline routes remove them";
        Renumber => "Give one of them another pod range, or a gateway in a VNet of its own";
        NameCluster => "Name the right one in the VNet's tag {}, and audit again", crate::tags::Key::Clusters;
        RepointRoute => "Point the route at a gateway that works";
        RemoveRoute => "Point the route somewhere else, or remove it";
        AddDefault => "Give the table a default route";
        AddDefaultForNat =>
            "That is the table of a NAT gateway's subnet, which needs a route to the VPC's internet \
             gateway. Every other subnet on that table would become public too. If that is right, \
             add the route";
        AddRoute => "If it should be reachable, add a route for it";
        Peer => "Delete any peering between them that is not connected, and make both directions";
        Sync => "A peering takes up a new address range only once it is synced. Sync it";
        PeerOrRemove =>
            "If that address is in another VNet, peer with it. If not, point the route somewhere \
             else, or remove it";
        AllowForwarded => "Allow forwarded traffic";
        AllowAccess => "Allow virtual network access on that peering";
        AddToPeering => "Add that subnet to both sides of the peering";
        Allow { rule: String } => "Add {rule}";
        NamePort => "To be shown the rule that would let one port through, trace again with --port";
        StopChecking => "Turn the check off";
        Forward => "Turn IP forwarding on";
        /// What mends an obstacle for which there is no command.
        Other { what: &'static str } => "{what}";
        Several { steps: Vec<Remedy> } => "{}", steps.iter().join(". Then: ");
        OpensMore { rule: String, more: String } =>
            "It needs {rule}. netmend gives no command for that, because {more}";
        NotEnough { first: Box<Remedy>, then: Box<Fault> } =>
            "{first}. netmend gives no command for that, because the flow would still be broken. {}",
            then.to_string().trim_end_matches('.');
        SetUpTag => "To have netmend do so, tag it";
        CleanupTag => "To have netmend delete it after the grace period, add cleanup to the policy's enforce list and tag it";
        TeardownTag =>
            "To have netmend tear it down after a wait, add cleanup and teardown to the policy's enforce \
             list and tag it";
        Delete => "If nothing needs it, delete it";
        EmptyAndDelete { contents: &'static str } =>
            "If nothing needs it, remove its {contents} and then delete it";
        AfterItsGateway => "Once its NAT gateway has gone, and if no allow-list needs it, delete it";
        DeleteTag => "To have netmend delete it, tag it";
        Clear => "If nothing needs what stands in the way, remove that";
        Withheld { why: Withheld } => "netmend gives no command for this, because {why}";
        LookFirst => "Something else may be using it. To see what refers to it";
    }
}

phrases! {
    /// Why netmend would not make a change itself, and so does not advise it.
    Withheld {
        Held => "a hold may cover what the command would change";
        Unread { why: Unknown } =>
            "it cannot see all that the command could affect. {}", why.cause().trim_end_matches('.');
        Harms { subnet: SubnetId } => "subnet {subnet:#} would lose a path that works";
        Protected => "a rule protects it";
        Borrowed => "another account owns it";
        Overridden { entry: String } =>
            "a [[tags]] entry of the policy would override the tag. Set {entry} among that entry's values";
    }
}

/// Advice that has not been judged. It cannot be printed: only the gate makes a [`Fix`] of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    pub(crate) remedy: Remedy,
    pub(crate) commands: Vec<Command>,
}

/// Advice as it is given.
#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    pub remedy: Remedy,
    pub commands: Vec<Command>,
}

impl Remedy {
    /// Whether `netmend fix` takes its place.
    pub(crate) fn asks_netmend(&self) -> bool {
        matches!(self, Self::Tag { .. } | Self::AlreadyTagged | Self::Associate { .. })
    }
}

impl Fix {
    /// Whether nothing speaks against it that would speak against `netmend fix` too.
    pub(crate) fn can_be_taken(&self) -> bool {
        !self.commands.is_empty()
            || matches!(self.remedy, Remedy::Withheld { why: Withheld::Overridden { .. } })
    }
}

impl Proposal {
    pub fn new(remedy: Remedy, commands: impl IntoIterator<Item = Command>) -> Self {
        Self { remedy, commands: commands.into_iter().collect() }
    }
}

/// The alternate form leaves the commands out, for showing them on lines of their own.
impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.commands[..], f.alternate()) {
            ([], _) if matches!(self.remedy, Remedy::Declined { .. }) => self.remedy.fmt(f),
            ([], _) => write!(f, "{}.", self.remedy),
            (_, true) => write!(f, "{}:", self.remedy),
            (commands, false) => write!(f, "{}: {}", self.remedy, commands.iter().join(" && ")),
        }
    }
}
