//! What netmend decided about each resource, and why.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::id::{Kind, NetworkId, ResourceId, Scope};
use crate::is_default;
use crate::policy::Feature;
use crate::step::Step;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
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
    /// Tagged for cleanup, owned by a cluster, and unreferenced for the whole grace period.
    Unused,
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
    /// Unused, but not yet for the whole of `grace` or `address_grace`.
    GracePeriod,
    /// A `netmend-hold` tag or `netmend hold` covers it.
    Held,
    /// A `netmend-` key or keyword is misspelt, or a value cannot be read.
    BadTag,
    /// No cluster owns it, or a cluster only shares it.
    NotOwned,
    /// Something refers to it, or a live cluster needs it.
    InUse,
    /// The subnet has somebody else's table. Tag that table `netmend-mirror` to have routes copied in.
    ForeignTable,
    /// The change would remove or re-point a route, or make a subnet public.
    RouteImpact,
    /// The cluster's table is in another subscription or region. Enforce `mirror`.
    CrossScope,
    /// Several clusters need one subnet. Enforce `mirror`, or give each cluster its own node subnet.
    SeveralClusters,
    /// There is no single right table, and netmend does not guess.
    Ambiguous,
    /// Two clusters use the same pod addresses, so one table cannot reach both.
    PodRangeOverlap,
    /// No peering is connected in both directions between the subnet and the nodes.
    NoPath,
    /// A Bastion, firewall, VPN-gateway or Route Server subnet.
    ReservedSubnet,
    /// The routes would not fit in the table.
    RouteQuota,
    /// CAPA, kOps or a CloudFormation stack would undo the change.
    OwnerWouldRevert,
    /// Another writer undid this more than `max_repairs` times. Fix the writer, then `netmend resume`.
    Contested,
    /// netmend deleted this once and a live controller made it again.
    RecreatedByOwner,
    /// The run would pass `max_deletes` or `max_changes`.
    OverLimit,
    /// The cloud refused or rewrote the write: a policy, a lock or a missing permission.
    Denied,
    /// A read that the decision depends on failed.
    IncompleteRead,
}

impl Reason {
    pub fn outcome(self) -> Outcome {
        use Reason::*;
        match self {
            MissingAssociation | Ungrouped | MissingRoute | StaleRoute | Unused
            | ClusterLeaving => Outcome::Change,
            Converged | NoRoutesNeeded | NotRequested => Outcome::Ok,
            Settling | Busy | GracePeriod => Outcome::Wait,
            Held | BadTag | NotOwned | InUse | ForeignTable | RouteImpact | CrossScope
            | SeveralClusters | Ambiguous | PodRangeOverlap | NoPath | ReservedSubnet
            | RouteQuota | OwnerWouldRevert | Contested | RecreatedByOwner | OverLimit | Denied
            | IncompleteRead => Outcome::Refuse,
        }
    }
}

/// What became of a finding's steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    /// The gate has passed them.
    Planned,
    /// The policy's `enforce` list leaves the feature out.
    ReportOnly,
    /// They are not in the plan that was approved.
    NotApproved,
    /// Written and read back.
    Applied,
    /// A write failed or was denied.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    /// An id; or a scope, when the finding is about all of it.
    pub resource: ResourceId,
    pub outcome: Outcome,
    pub reason: Reason,
    /// The evidence, and what the operator can do next.
    pub message: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: Option<Kind>,
    /// Missing only when the scopes themselves could not be listed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: Option<Scope>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub network: Option<NetworkId>,
    /// The `enforce` entry that the steps need.
    #[serde(default, skip_serializing_if = "is_default")]
    pub feature: Option<Feature>,
    /// In order. A `settling` finding has the steps that will follow the wait.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Vec<Step>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<Status>,
    /// When it is worth looking again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Option<Timestamp>,
    /// The list price of an unused resource, in US dollars a month.
    #[serde(default, skip_serializing_if = "is_default")]
    pub monthly_usd: Option<f64>,
}

impl Finding {
    pub fn new(resource: &ResourceId, reason: Reason, message: impl Into<String>) -> Self {
        Self {
            resource: resource.clone(),
            outcome: reason.outcome(),
            reason,
            message: message.into(),
            kind: None,
            scope: None,
            network: None,
            feature: None,
            steps: Vec::new(),
            status: None,
            until: None,
            monthly_usd: None,
        }
    }

    /// Replaces the decision with one that writes nothing.
    pub fn overrule(&mut self, reason: Reason, message: impl Into<String>) {
        self.outcome = reason.outcome();
        self.reason = reason;
        self.message = message.into();
        self.steps.clear();
        self.status = None;
        self.until = None;
    }

    /// The `uid` of the resource, if the steps end by deleting it.
    pub(crate) fn deleted_uid(&self) -> Option<&String> {
        let Step::Delete { uid, .. } = self.steps.last()? else { return None };
        uid.as_ref()
    }

    /// Whether a read or a write failed.
    pub fn is_failure(&self) -> bool {
        self.reason == Reason::IncompleteRead || self.status == Some(Status::Failed)
    }

    /// Whether it has steps that have not been carried out.
    pub fn is_pending(&self) -> bool {
        !self.steps.is_empty() && self.status != Some(Status::Applied)
    }
}

/// What `--output json` prints and the functions return.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Report {
    pub version: u32,
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn new(findings: Vec<Finding>) -> Self {
        Self { version: 1, findings }
    }

    pub fn has_failures(&self) -> bool {
        self.findings.iter().any(Finding::is_failure)
    }

    pub fn has_pending_changes(&self) -> bool {
        self.findings.iter().any(Finding::is_pending)
    }
}
