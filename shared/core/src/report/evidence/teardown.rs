//! Why a gone cluster's resource is torn down, and what stops that.

use itertools::Itertools;
use jiff::Timestamp;

use super::cleanup::{Owning, Sign, Use};
use super::declare::{evidence, phrases};
use super::read::Unknown;
use crate::id::{NetworkId, ResourceId, Scope, TableId};
use crate::model::{
    Interface, Machine, RecordSet, ScalingGroup, SecurityGroup, Service, Subnet, Zone,
};
use crate::report::command::{Command, Removable, Resume, Undo};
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
        Waiting { owning: Owning, due: Timestamp } => GracePeriod,
            "{}. It is torn down after {due:.0} if that stays so. Until then nothing is touched.",
            abandoned(owning);
        Unfinished { owning: Owning, removed: usize } => Abandoned,
            "{}. Its teardown has begun, with {} made.", abandoned(owning), count(*removed, "removal");
        Interrupted { removed: Vec<String>, why: Lapse, undo: Undo, resume: Resume } => Interrupted,
            "Its teardown has stopped half way, and traffic that needs it may be lost. {why} netmend \
             had already made these changes: {}. To put them back, run `{undo}`. To leave them as \
             they are, run `{resume}`.", list(removed);
        KeptForUndo { gateway: ResourceId } => InUse,
            "The teardown of NAT gateway {gateway:#} has removed a route from it, and has not \
             finished. It stays until then, so that the route can be put back.";
        Unsure => Busy, "A read still shows a reference that netmend has just removed.";
        ReferenceReturned { resume: Resume } => RecreatedByOwner,
            "netmend removed a reference to this in a teardown, and something has put it back. Some \
             stack still manages it. Delete that stack or take this out of it. Then run `{resume}`.";
        Returned { cluster: String, resume: Resume } => RecreatedByOwner,
            "netmend tore this down once for cluster {cluster}, and something has made it again. Some \
             stack still manages it. Delete that stack or take this out of it. Then run `{resume}`.";
        /// For an address. `due` is the earliest that it can go, unless that is straight afterwards.
        AfterGateway { gateway: ResourceId, due: Option<Timestamp> }
            => if due.is_some() { GracePeriod } else { Busy },
            "It is on NAT gateway {gateway:#}, which teardown deletes. It is released {}.",
            due.map_or("once that has gone".to_owned(), |due| format!("after that, and not before {due:.0}"));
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
        Stirred => "Something has changed in its network.";
        /// The policy does not enforce teardown, so the role may lack the right to look.
        Unread { why: Unknown } => "{}", why.cause();
    }
}

phrases! {
    /// What stops a teardown.
    Blocker {
        Alive { cluster: String, sign: Sign } => "Cluster {cluster} is alive: {sign}.";
        Hibernates { cluster: String } =>
            "Cluster {cluster} is Gardener's, which hibernates its clusters with no machines at all.";
        Scales { cluster: String, group: String, remove: Command } =>
            "Auto Scaling group {group} can wake cluster {cluster}.{}", if_unneeded(remove);
        Occupant { what: String, remove: Command } => "{what} is still there.{}", if_unneeded(remove);
        SecurityGroup { id: ResourceId, name: String, remove: Command } =>
            "Security group {name} ({id}) is not the cluster's, and an idle function or task may \
             use it.{}", if_unneeded(remove);
        OtherCluster { cluster: String, on: Vec<ResourceId>, remove: Command } =>
            "Cluster {cluster} has its tag on {}.{}", names(on), if_unneeded(remove);
        Interface { id: ResourceId, show: Command } =>
            "Interface {id} is still in use there. To see by what, run `{show}`.";
        Occupied { subnet: ResourceId, show: Command } =>
            "Something is still in subnet {subnet:#}. To see what, run `{show}`.";
        Delegated { subnet: ResourceId, to: Vec<String>, remove: Command } =>
            "Subnet {subnet:#} is delegated to {}.{}", list(to), if_unneeded(remove);
        NodesOf { cluster: ResourceId } => "AKS cluster {cluster:#} has its nodes there.";
        ForeignRoute { table: TableId, nat: ResourceId, remove: Command } =>
            "{table:#} is not the cluster's, and routes to {nat:#}.{}", if_unneeded(remove);
        ForeignSubnet { subnet: ResourceId, remove: Command } =>
            "Subnet {subnet:#} uses it, and is not the cluster's.{}", if_unneeded(remove);
        ForeignRecord { record: String, remove: Command } =>
            "Record {record} is not the cluster's.{}", if_unneeded(remove);
        ForeignLink { network: NetworkId, remove: Command } =>
            "Its link to {network:#} is not the cluster's.{}", if_unneeded(remove);
        UnknownLink { network: NetworkId, remove: Command } =>
            "It is linked to {network:#}, which is deleted or is in an account outside the policy.{}",
            if_unneeded(remove);
        MayBeExcluded { network: NetworkId } =>
            "It is linked to {network:#}, which is deleted or is in an account of the organisation \
             that the policy leaves out. If it is deleted, delete the zone yourself.";
        Requested { on: ResourceId } =>
            "{on:#} asks netmend for a route table. Remove its {} or {}, whether a tag or a rule gives it.",
            Key::Associate, Key::RouteTable;
        Used { by: Use } => "{by}.";
    }
}

fn if_unneeded(remove: &Command) -> String {
    format!(" If nothing needs that, run `{remove}`.")
}

impl Blocker {
    pub fn sentences(all: &[Self]) -> String {
        let rest = all.len().checked_sub(NAMED).filter(|rest| *rest > 0);
        let rest =
            rest.map(|rest| format!("This list leaves out {}.", count(rest, "more obstacle")));
        all.iter().take(NAMED).map(ToString::to_string).chain(rest).join(" ")
    }

    pub fn scales(cluster: String, scope: &Scope, group: &ScalingGroup) -> Self {
        let group = group.name().to_owned();
        let remove = Command::remove(scope, Removable::ScalingGroup(group.clone()));
        Self::Scales { cluster, group, remove }
    }

    pub fn machine(scope: &Scope, machine: &Machine) -> Self {
        let noun = if machine.is_load_balancer() { "Load balancer" } else { "Machine" };
        let remove = Command::remove(scope, Removable::Machine(machine.id.clone()));
        Self::Occupant { what: format!("{noun} {:#}", machine.id), remove }
    }

    pub fn interface(scope: &Scope, interface: &Interface) -> Self {
        let Some(service) = &interface.serves else {
            let id = interface.id.clone();
            return Self::Interface {
                show: Command::ShowInterface { scope: scope.clone(), id: id.clone() },
                id,
            };
        };
        let what = match service {
            Service::LoadBalancer(name) => format!("Load balancer {name}"),
            Service::Endpoint(id) => format!("Endpoint {id}"),
            Service::TransitAttachment(id) => format!("Transit gateway attachment {id}"),
        };
        Self::Occupant { what, remove: Command::remove(scope, Removable::Service(service.clone())) }
    }

    pub fn security_group(scope: &Scope, group: &SecurityGroup) -> Self {
        let remove = Command::remove(scope, Removable::SecurityGroup(group.id.clone()));
        Self::SecurityGroup { id: group.id.clone(), name: group.name.clone(), remove }
    }

    pub fn other_cluster(scope: &Scope, cluster: &str, key: &str, on: Vec<ResourceId>) -> Self {
        let remove = Command::remove(scope, Removable::Tag { key: key.to_owned(), on: on.clone() });
        Self::OtherCluster { cluster: cluster.to_owned(), on, remove }
    }

    pub fn subnet(subnet: &Subnet) -> Self {
        let (to, subnet) = (subnet.delegations.clone(), subnet.id.0.clone());
        if to.is_empty() {
            Self::Occupied { show: Command::ShowSubnet(subnet.clone()), subnet }
        } else {
            Self::Delegated { remove: Command::Undelegate(subnet.clone()), subnet, to }
        }
    }

    pub fn record(scope: &Scope, zone: &Zone, record: &RecordSet) -> Self {
        let remove = Command::DeleteRecord {
            scope: scope.clone(),
            zone: zone.id.clone(),
            record: Box::new(record.clone()),
        };
        Self::ForeignRecord { record: record.to_string(), remove }
    }
}
