//! Why a gone cluster's resource is torn down, and what stops that.

use itertools::Itertools;
use jiff::Timestamp;

use super::advice::{Proposal, Remedy};
use super::declare::{evidence, phrases};
use super::read::Unknown;
use super::usage::{Owning, Sign, Use};
use crate::id::{NetworkId, ResourceId, Scope, TableId};
use crate::model::{Interface, Machine, Service, Subnet};
use crate::report::command::{Command, Resume, Undo};
use crate::step::Step;
use crate::tags::Key;
use crate::text::{count, list, names};

/// How many blockers a message spells out.
const NAMED: usize = 5;

evidence! {
    Teardown {
        /// `since` is empty where there is no grace period.
        Due { owning: Owning, since: Option<Timestamp> } => Abandoned,
            "{}.{}", abandoned(owning),
            since.map(|since| format!(" That has been so since {since:.0}.")).unwrap_or_default();
        Waiting { owning: Owning } => GracePeriod, "{}.", abandoned(owning);
        Unfinished { owning: Owning, removed: usize } => Abandoned,
            "{}. Its teardown has begun, with {} made.", abandoned(owning), count(*removed, "removal");
        Interrupted { removed: Vec<String>, why: Lapse, undo: Undo, resume: Resume } => Interrupted,
            "Its teardown has stopped half way, and traffic that needs it may be lost. {why} netmend \
             had already made these changes: {}. To put them back, run `{undo}`. To leave them as \
             they are, run `{resume}`.", list(removed);
        Woken { deleted: Vec<ResourceId>, why: Lapse, undo: Undo, resume: Resume } => Interrupted,
            "The teardown of its network has stopped half way, and traffic may be lost. {why} netmend \
             had already deleted {}. To see what to make again, run `{undo}`. Once the network is as \
             it should be, run `{resume}`.", names(deleted);
        KeptForUndo { gateway: ResourceId } => InUse,
            "The teardown of NAT gateway {gateway:#} has removed a route from it, and has not \
             finished. It stays until then, so that the route can be put back.";
        KeptForGateway { gateway: ResourceId } => InUse,
            "NAT gateway {gateway:#} stays, and reaches the internet through this table.";
        Stale => Busy, "A read still shows a reference that netmend has just removed.";
        ReferenceReturned { resume: Resume } => RecreatedByOwner,
            "netmend removed a reference to this in a teardown, and something has put it back. Some \
             stack still manages it. Delete that stack or take this out of it. Then run `{resume}`.";
        Returned { cluster: String, resume: Resume } => RecreatedByOwner,
            "netmend tore this down once for cluster {cluster}, and something has made it again. Some \
             stack still manages it. Delete that stack or take this out of it. Then run `{resume}`.";
        /// For an address. The gate says when it goes.
        AfterGateway { gateway: ResourceId } => Busy,
            "It is on NAT gateway {gateway:#}, which teardown deletes.";
    }
}

fn abandoned(owning: &Owning) -> String {
    let cluster = match owning {
        Owning::Tag { tool, cluster } => format!("{tool} cluster {cluster}"),
        Owning::NodeGroup { cluster } => format!("AKS cluster {cluster}"),
        Owning::Adopted { cluster, rule } => {
            format!("cluster {cluster}, for which rule {rule:?} adopts it,")
        }
        Owning::Netmend => "cluster".to_owned(),
    };
    format!("Its {cluster} is gone, its network is empty, and nobody else refers to it")
}

phrases! {
    /// Why the conditions of a teardown do not hold.
    Lapse {
        Blocked { by: Vec<Blocker> } => "{}", Blocker::sentences(by);
        NotAsked => "Its tags no longer ask for a teardown, or no longer say that a cluster owns it.";
        NoOnlyCluster => "It is not in a VPC that has the tag of exactly one cluster.";
        Used { by: Use } => "{by}.";
        Stirred => "Something has changed in its network.";
        /// The policy does not enforce teardown, so the role may lack the right to look.
        Unread { why: Unknown } => "{}", why.cause();
    }
}

phrases! {
    /// What stops a teardown.
    Blocker {
        Alive { cluster: String, sign: Sign } => "Cluster {cluster} is alive: {sign}.";
        MayBeAlive { cluster: String, sign: Sign } => "Cluster {cluster} may be alive: {sign}.";
        Hibernates { cluster: String } =>
            "Cluster {cluster} is Gardener's, which hibernates its clusters with no machines at all.";
        Scales { cluster: String, group: ResourceId } => "Auto Scaling group {group:#} can wake cluster {cluster}.";
        Namesake { cluster: String, sign: Sign } =>
            "Another VPC has a cluster called {cluster}, in which {sign}. This VPC may be that of the \
             next cluster of the name, so a rule is not enough: the VPC or the resource must be tagged.";
        Occupant { what: String } => "{what} is still there.";
        SetUpFor { what: String } => "{what} is set up to run there.";
        SecurityGroup { id: ResourceId, name: String } =>
            "Security group {name} ({id}) is not the cluster's, and an idle function or task may use it.";
        OtherCluster { cluster: String, on: Vec<ResourceId> } => "Cluster {cluster} has its tag on {}.", names(on);
        Interface { id: ResourceId, show: Command } =>
            "Interface {id} is still in use there. To see by what, run `{show}`.";
        Occupied { subnet: ResourceId, show: Command } =>
            "Something is still in subnet {subnet:#}. To see what, run `{show}`.";
        Delegated { subnet: ResourceId, to: Vec<String> } => "Subnet {subnet:#} is delegated to {}.", list(to);
        NodesOf { cluster: ResourceId } => "AKS cluster {cluster:#} has its nodes there.";
        ForeignRoute { table: TableId, nat: ResourceId, remove: Vec<Step> } =>
            "{table:#} is not the cluster's, and routes to {nat:#}.";
        ForeignSubnet { subnet: ResourceId, remove: Vec<Step> } =>
            "Subnet {subnet:#} uses it, and is not the cluster's.";
        ForeignRecord { record: String, remove: Vec<Step> } => "Record {record} is not the cluster's.";
        ForeignLink { network: NetworkId, remove: Vec<Step> } => "Its link to {network:#} is not the cluster's.";
        Requested { on: ResourceId } =>
            "{on:#} asks netmend for a route table. Remove its {} or {}, whether a tag or a rule gives it.",
            Key::Associate, Key::RouteTable;
        Used { by: Use } => "{by}.";
    }
}

impl Blocker {
    pub fn sentences(all: &[Self]) -> String {
        let rest = all.len().checked_sub(NAMED).filter(|rest| *rest > 0);
        let rest =
            rest.map(|rest| format!("This list leaves out {}.", count(rest, "more obstacle")));
        all.iter().take(NAMED).map(ToString::to_string).chain(rest).join(" ")
    }

    /// Whether a person most likely wants things as they are.
    pub fn is_meant(&self) -> bool {
        matches!(
            self,
            Self::Alive { .. } | Self::Hibernates { .. } | Self::NodesOf { .. } | Self::Used { .. }
        )
    }

    /// The steps that would remove it, if it is only a reference.
    pub fn removal(&self) -> Option<&Vec<Step>> {
        let (Self::ForeignRoute { remove, .. }
        | Self::ForeignSubnet { remove, .. }
        | Self::ForeignRecord { remove, .. }
        | Self::ForeignLink { remove, .. }) = self
        else {
            return None;
        };
        Some(remove).filter(|steps| !steps.is_empty())
    }

    /// The removal of other people's references, if nothing else is in the way. Whatever is in the
    /// network may need them, and netmend cannot show that nothing needs such a thing itself.
    pub fn proposal(all: &[Self], scope: &Scope) -> Option<Proposal> {
        let steps = all.iter().map(Self::removal);
        let steps = steps.collect::<Option<Vec<_>>>().filter(|steps| !steps.is_empty())?;
        let commands =
            steps.into_iter().take(NAMED).flatten().map(|step| Command::write(scope, step.clone()));
        Some(Proposal::new(Remedy::Clear, commands))
    }

    pub fn machine(machine: &Machine) -> Self {
        let noun = if machine.is_load_balancer() { "Load balancer" } else { "Machine" };
        Self::Occupant { what: format!("{noun} {:#}", machine.id) }
    }

    pub fn interface(scope: &Scope, interface: &Interface) -> Self {
        let (id, occupant) = (interface.id.clone(), |what| Self::Occupant { what });
        match interface.service() {
            Some(Service::LoadBalancer(name)) => occupant(format!("Load balancer {name}")),
            Some(Service::Endpoint(id)) => occupant(format!("Endpoint {id}")),
            Some(Service::TransitAttachment(id)) => {
                occupant(format!("Transit gateway attachment {id}"))
            }
            None => Self::Interface { show: Command::ShowInterface(scope.clone(), id.clone()), id },
        }
    }

    pub fn subnet(subnet: &Subnet) -> Self {
        let (to, subnet) = (subnet.delegations.clone(), subnet.id.0.clone());
        if to.is_empty() {
            Self::Occupied { show: Command::ShowSubnet(subnet.clone()), subnet }
        } else {
            Self::Delegated { subnet, to }
        }
    }
}

impl Lapse {
    /// Whether something is in the network or may start there, and does not only refer to the resource.
    pub fn shows_life(&self) -> bool {
        use Blocker as B;
        let is_life = |it: &Blocker| match it {
            B::Used { by } => matches!(by, Use::Traffic { .. }),
            B::ForeignRoute { .. } | B::ForeignSubnet { .. } | B::ForeignRecord { .. } => false,
            B::ForeignLink { .. } | B::Requested { .. } | B::Namesake { .. } => false,
            B::Alive { .. } | B::MayBeAlive { .. } | B::Hibernates { .. } | B::Scales { .. } => {
                true
            }
            B::Occupant { .. } | B::SetUpFor { .. } | B::SecurityGroup { .. } => true,
            B::OtherCluster { .. } | B::Interface { .. } | B::Occupied { .. } => true,
            B::Delegated { .. } | B::NodesOf { .. } => true,
        };
        matches!(self, Self::Blocked { by } if by.iter().any(is_life))
    }

    pub fn proposal(&self, scope: &Scope) -> Option<Proposal> {
        if let Self::Blocked { by } = self { Blocker::proposal(by, scope) } else { None }
    }
}
