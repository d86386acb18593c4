//! Why something is deleted, and why it is kept.

use jiff::Timestamp;

use super::declare::{evidence, phrases};
use super::teardown::Lapse;
use super::usage::{Idle, Owning, Use};
use crate::model::{Kind, State};
use crate::owner::Tool;
use crate::report::command::{Command, Resume};

evidence! {
    Cleanup {
        /// `since` is empty where there is no grace period.
        Due { idle: Idle, owning: Owning, since: Option<Timestamp> } => Unused,
            "{idle}, and {owning}.{}",
            since.map(|since| format!(" It has been unused since {since:.0}.")).unwrap_or_default();
        Waiting { idle: Idle, owning: Owning } => GracePeriod, "{idle}, and {owning}.";
        NotAsked { cluster: String, monthly_usd: Option<f64> } => NotRequested,
            "It is cluster {cluster}'s and looks unused{}.",
            monthly_usd.map(|usd| format!(", at ${usd:.2} a month")).unwrap_or_default();
        /// All that an audit asks of cleanup.
        IdleNow { idle: Idle } => Unused, "{idle}.";
        Used { by: Use } => InUse, "{by}.";
        Changing { state: State } => Busy, "It is {state}.";
        MadeAgain { cluster: String, advice: OptOut, resume: Resume, hold: Command } => RecreatedByOwner,
            "netmend deleted this once, and cluster {cluster} has made it again. {advice} Then run \
             `{resume}`. To keep it instead, run `{hold}`.";
        Borrowed => NotOwned, "Another account owns it.";
        OnlyShared { key: String, cluster: String } => NotOwned,
            "Its tag {key} says that cluster {cluster} shares it and does not own it.";
        NotAdopted { rule: String, why: Lapse } => NotOwned,
            "No cluster's tag says that it owns this, and rule {rule:?} cannot adopt it now. {why}";
        Ownerless => NotOwned,
            "No cluster's tag says that it owns this. netmend deletes only what a cluster owns, even \
             with a netmend-cleanup tag, so deleting it is left to you.";
    }
}

phrases! {
    /// How to make a cluster's tool stop wanting a resource.
    OptOut {
        Capa => "With CAPA, give the cluster a VPC of your own by id, or remove that subnet from \
                 its spec.";
        CapzZone => "With CAPZ 1.21 or later, set networkSpec.privateDNSZone to None.";
        CapzGateway => "With CAPZ, set the subnet's id, which stops the default NAT gateway.";
        CapzTable => "With CAPZ, name the existing table in the subnet's routeTable.";
        Gardener => "With Gardener, change the networks in the shoot's infrastructureConfig, if \
                     it can do without this.";
        Kops => "With kOps, set egress on the subnet in the cluster's spec, or remove that subnet.";
        Eksctl => "With eksctl, the cluster's CloudFormation stack declares it. Take it out of the \
                   stack.";
        General => "Take it out of the configuration of the tool that manages the cluster.";
    }
}

impl OptOut {
    pub fn of(maker: Option<Tool>, kind: Kind) -> Self {
        match maker {
            Some(Tool::Capa) => Self::Capa,
            Some(Tool::Capz) if kind == Kind::Zone => Self::CapzZone,
            Some(Tool::Capz) if kind == Kind::Table => Self::CapzTable,
            Some(Tool::Capz) => Self::CapzGateway,
            Some(Tool::Gardener) => Self::Gardener,
            Some(Tool::Kops) => Self::Kops,
            Some(Tool::Eksctl) => Self::Eksctl,
            Some(Tool::Aks | Tool::OpenShift | Tool::Kubernetes | Tool::VpcCni)
            | Some(Tool::Eks | Tool::LoadBalancerController | Tool::Cilium)
            | None => Self::General,
        }
    }
}
