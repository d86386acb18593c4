//! What `explain` says.

use serde::Serialize;

use crate::facts::Located;
use crate::id::{ResourceId, Target};
use crate::owner::Tool;
use crate::report::{Command, Finding, Offer};
use crate::views::clusters::FoundCluster;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    pub version: u32,
    #[serde(flatten)]
    pub place: Located,
    /// If it is a cluster that was asked about by name: its state, in each scope that has one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<FoundCluster>,
    pub owners: Vec<Owner>,
    pub tags: Vec<AppliedTag>,
    /// The policy's rules that match it, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<AppliedRule>,
    pub referrers: Vec<Referrer>,
    /// For a network, a subnet or a security group: what stops its deletion, in the order in which it must go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blockers: Option<Vec<Blocking>>,
    /// What netmend could not look at, and so `referrers` or `blockers` may lack.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    /// Never empty: a resource that nobody tagged is `not-requested`.
    pub findings: Vec<Finding>,
    /// What would change the decision.
    pub next: Vec<Advice>,
}

impl Explanation {
    pub(super) fn new(place: Located, referrers: Vec<Referrer>, findings: Vec<Finding>) -> Self {
        let (clusters, owners, tags, rules, blockers, caveats, next) = Default::default();
        Self {
            version: 1,
            place,
            clusters,
            owners,
            tags,
            rules,
            referrers,
            blockers,
            caveats,
            findings,
            next,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Owner {
    pub cluster: String,
    pub tool: Tool,
    /// Otherwise the cluster only shares it.
    pub owned: bool,
    pub evidence: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AppliedTag {
    pub key: String,
    pub value: String,
    /// The resource itself, its network, its resource group, or a network that a zone is linked to.
    pub on: ResourceId,
    pub from_policy: bool,
    /// The rule that gives it, if one does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AppliedRule {
    pub name: String,
    /// What it is the last rule to set, other than tags, as in `grace = 1h`.
    pub sets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Referrer {
    pub resource: ResourceId,
    pub how: &'static str,
}

/// One thing that stops a deletion.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Blocking {
    pub resource: ResourceId,
    /// A noun, such as `load balancer`.
    pub kind: &'static str,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Advice {
    pub to: String,
    /// A shell command, or a line of the policy.
    #[serde(flatten)]
    pub offer: Offer,
}

impl Advice {
    pub(super) fn to_hold(target: Target) -> Self {
        Self { to: "keep netmend away from it".to_owned(), offer: Command::Hold(target).offer() }
    }
}
