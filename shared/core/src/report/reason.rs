//! The codes that findings are filed under.

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum NoticeKind {
    Change,
    /// A change that the policy's `enforce` list holds back.
    WouldChange,
    /// A failed read, or a failed or denied write.
    Failure,
    /// `contested`, `recreated-by-owner`, `interrupted`, `over-limit` or `stuck`.
    Breaker,
    /// `no-path`, `blackhole` or `no-egress`: traffic is lost, and netmend does not mend that.
    Broken,
    /// A deletion is going to happen. The finding has the date, the saving and the command that holds it.
    Upcoming,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Change,
    Ok,
    Wait,
    Refuse,
}

/// The doc comment of each variant is its entry in the reference.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    strum::EnumMessage,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Reason {
    /// A requested subnet lacks the table that it needs.
    MissingAssociation,
    /// A subnet is not on the table that its `netmend-route-table` tag names.
    Ungrouped,
    /// A mirror lacks pod routes that the cluster has.
    MissingRoute,
    /// A route that netmend copied has moved or gone in the cluster's table.
    StaleRoute,
    /// Tagged for cleanup, owned by a cluster, and unreferenced for the whole grace period. In an audit: idle now, whoever owns it.
    Unused,
    /// Its cluster is gone and its network empty, and only the cluster's own references are left, so it is torn down. In an audit: a cluster that is gone has left it behind.
    Abandoned,
    /// The cluster is being deleted or is leaving kubenet, so netmend lets go of its table and routes.
    ClusterLeaving,
    /// Already as requested.
    Converged,
    /// No cluster here is routed by table, or the cluster does not exist yet.
    NoRoutesNeeded,
    /// No tag asks for anything.
    NotRequested,
    /// Another writer has just undone this. netmend waits for `settle`, so that its run can finish.
    Settling,
    /// The cloud or a controller is still working on the resource.
    Busy,
    /// It is to be deleted, once `grace`, `address_grace` or `teardown_grace` has passed and its warning has run.
    GracePeriod,
    /// A `netmend-hold` tag or `netmend hold` covers it.
    Held,
    /// A `netmend-` key or keyword is misspelt, a value cannot be read, or a `[[tags]]` entry names no resource.
    BadTag,
    /// No cluster owns it, or a cluster only shares it.
    NotOwned,
    /// Something refers to it, or a live cluster needs it.
    InUse,
    /// The subnet has somebody else's table. Tag that table `netmend-mirror` to have routes copied in.
    ForeignTable,
    /// The change would remove or re-point a route, break a working path, or make a subnet public.
    RouteImpact,
    /// The cluster's table is in another subscription or region: enforce `mirror`. Or something that may hold the resource is outside the policy.
    CrossScope,
    /// Several clusters need one subnet. Enforce `mirror`, or give each cluster its own node subnet.
    SeveralClusters,
    /// There is no single right table, and netmend does not guess.
    Ambiguous,
    /// Another cluster or a peered network uses the pod addresses, so one table cannot reach both.
    PodRangeOverlap,
    /// Packets do not reach the pods, or the replies do not come back. A peering may be down, or refuse forwarded traffic.
    NoPath,
    /// The target of a route is gone, so the route drops its traffic.
    Blackhole,
    /// A subnet has no way out to the internet, and needs one.
    NoEgress,
    /// A Bastion, firewall, VPN-gateway or Route Server subnet.
    ReservedSubnet,
    /// The routes would not fit in the table.
    RouteQuota,
    /// CAPA, kOps or a CloudFormation stack would undo the change.
    OwnerWouldRevert,
    /// Another writer undid this more than `max_repairs` times. Fix the writer, then `netmend resume`.
    Contested,
    /// netmend deleted this once and a live controller made it again. Or it has come back after a teardown.
    RecreatedByOwner,
    /// A network came alive half way through its teardown, which has stopped. `netmend undo` puts back the references that were removed.
    Interrupted,
    /// The run would pass `max_deletes` or `max_changes`.
    OverLimit,
    /// The cloud refused or rewrote the write: a policy, a lock or a missing permission.
    Denied,
    /// The cloud has answered the write as busy ten times running. Sweeps go on trying it.
    Stuck,
    /// A read that the decision depends on failed.
    IncompleteRead,
}

impl Reason {
    /// Whether netmend has stopped trying, and a person must look.
    pub fn is_breaker(self) -> bool {
        self == Self::Denied || self.alarm() == Some(NoticeKind::Breaker)
    }

    /// The notice that it calls for by itself.
    pub fn alarm(self) -> Option<NoticeKind> {
        use Reason::*;
        match self {
            Denied | IncompleteRead => Some(NoticeKind::Failure),
            Contested | RecreatedByOwner | Interrupted | OverLimit | Stuck => {
                Some(NoticeKind::Breaker)
            }
            NoPath | Blackhole | NoEgress => Some(NoticeKind::Broken),
            Abandoned | MissingAssociation | Ungrouped | MissingRoute | StaleRoute | Unused
            | ClusterLeaving | Converged | NoRoutesNeeded | NotRequested | Settling | Busy
            | GracePeriod | Held | BadTag | NotOwned | InUse | ForeignTable | RouteImpact
            | CrossScope | SeveralClusters | Ambiguous | PodRangeOverlap | ReservedSubnet
            | RouteQuota | OwnerWouldRevert => None,
        }
    }

    pub fn outcome(self) -> Outcome {
        use Reason::*;
        match self {
            MissingAssociation | Ungrouped | MissingRoute | StaleRoute | Unused | Abandoned
            | ClusterLeaving => Outcome::Change,
            Converged | NoRoutesNeeded | NotRequested => Outcome::Ok,
            Settling | Busy | GracePeriod => Outcome::Wait,
            Held | BadTag | NotOwned | InUse | ForeignTable | RouteImpact | CrossScope
            | SeveralClusters | Ambiguous | PodRangeOverlap | NoPath | Blackhole | NoEgress
            | ReservedSubnet | RouteQuota | OwnerWouldRevert | Contested | RecreatedByOwner
            | Interrupted | OverLimit | Denied | Stuck | IncompleteRead => Outcome::Refuse,
        }
    }
}
