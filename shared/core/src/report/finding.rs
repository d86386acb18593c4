//! What netmend decided about each resource, and why.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, Fix, Note};
use super::offer::{Offer, Offers, Piece, pieces};
use super::reason::{NoticeKind, Outcome, Reason};
use crate::id::{NetworkId, Scope, Target};
use crate::model::{Kind, model};
use crate::policy::Feature;
use crate::step::Step;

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

model! {
    Finding by bare {
        /// Usually an id. A scope when the finding is about all of it.
        resource: Target,
        outcome: Outcome,
        reason: Reason,
        /// The evidence, and what the operator can do next.
        message: String;
        kind: Option<Kind>,
        /// Missing when the finding is about the policy, or the scopes could not be listed.
        scope: Option<Scope>,
        network: Option<NetworkId>,
        /// The `enforce` entry that the steps need.
        feature: Option<Feature>,
        /// In order. A `settling` finding has the steps that will follow the wait.
        steps: Vec<Step>,
        status: Option<Status>,
        /// When it is worth looking again.
        until: Option<Timestamp>,
        /// The list price of an unused resource, in US dollars a month.
        monthly_usd: Option<f64>,
        /// The steps of a deletion that is waiting for its grace period, or for its gateway to go.
        upcoming: Vec<Step>,
        /// The rule whose `enforce` leaves the feature out, if it is a rule's that does.
        rule: Option<String>,
        /// What people call an AWS resource: its `Name` tag, or a zone's name.
        name: Option<String>,
        /// The commands that are in the message.
        commands: Vec<Offer>,
        /// It is a refusal only because cleanup has looked at something that is in use, as it should be.
        healthy: bool,
        /// The policy will only report the `upcoming` steps when their wait is over.
        unenforced: bool,
        /// When a fault that may pass by itself was first seen. Nobody is alerted while this is set.
        unconfirmed_since: Option<Timestamp>,
    }
}

impl Finding {
    pub fn new(resource: impl Into<Target>, evidence: &dyn Evidence) -> Self {
        let reason = evidence.reason();
        let bare = Self::bare(resource.into(), reason.outcome(), reason, evidence.to_string());
        Self { commands: evidence.offers(), ..bare }
    }

    /// Replaces the decision with one that writes nothing.
    pub fn overrule(&mut self, evidence: &dyn Evidence) {
        self.reason = evidence.reason();
        self.outcome = self.reason.outcome();
        (self.message, self.commands, self.healthy) =
            (evidence.to_string(), evidence.offers(), false);
        self.steps.clear();
        self.upcoming.clear();
        self.unenforced = false;
        self.status = None;
        self.until = None;
        self.unconfirmed_since = None;
    }

    /// The notice that it calls for by itself.
    pub fn alarm(&self) -> Option<NoticeKind> {
        self.reason.alarm().filter(|_| self.unconfirmed_since.is_none())
    }

    /// Adds a sentence to the message.
    pub fn note(&mut self, note: &Note) {
        // A message can end in a cloud's own words, which may have no full stop.
        let stop = if self.message.ends_with(['.', '?']) { "" } else { "." };
        self.message = format!("{}{stop} {note}", self.message);
        self.commands.extend(note.offers());
        self.healthy &= !note.needs_a_person();
    }

    /// Ends the message with what would mend it.
    pub(crate) fn offer(&mut self, fix: &Fix) {
        self.message = format!("{} {fix}", self.message);
        self.commands.extend(fix.commands.offers());
    }

    /// The message, with its commands set apart.
    pub fn pieces(&self) -> Vec<Piece<'_>> {
        pieces(&self.message, &self.commands)
    }

    /// Whether netmend declines something that somebody has asked for.
    pub fn is_refusal(&self) -> bool {
        self.outcome == Outcome::Refuse && !self.healthy
    }

    /// Whether the policy keeps its steps from being made, now or after their wait.
    pub fn is_report_only(&self) -> bool {
        self.status == Some(Status::ReportOnly) || self.unenforced
    }

    /// A change that a breaker holds back is still needed, though its finding has no steps.
    pub fn is_still_needed(&self) -> bool {
        let is_pending = !self.steps.is_empty() && self.status != Some(Status::Applied);
        is_pending || self.reason.is_breaker()
    }

    pub fn deletes(&self) -> bool {
        self.steps.iter().any(Step::is_delete)
    }

    /// Whether it deletes something, now or after a wait.
    pub fn is_deleting(&self) -> bool {
        self.deletes() || self.upcoming.iter().any(Step::is_delete)
    }

    /// Whether it gives the date of a deletion that is really going to happen.
    pub fn is_warning(&self) -> bool {
        self.reason == Reason::GracePeriod && self.until.is_some() && !self.unenforced
    }

    /// Whether a deletion that was coming still is: it is under way or held up, or a read failed.
    pub(crate) fn is_pending(&self) -> bool {
        use Reason::{Busy, Denied, IncompleteRead, OverLimit, Stuck};
        matches!(self.status, Some(Status::Planned | Status::NotApproved))
            || matches!(self.reason, Busy | OverLimit | Denied | Stuck | IncompleteRead)
    }

    /// Whether a read or a write failed.
    pub fn is_failure(&self) -> bool {
        self.reason == Reason::IncompleteRead || self.status == Some(Status::Failed)
    }
}

/// A finding can stand as the evidence for another, when a last look overrules a plan.
impl Evidence for Finding {
    fn reason(&self) -> Reason {
        self.reason
    }
}

impl Offers for Finding {
    fn offers(&self) -> Vec<Offer> {
        self.commands.clone()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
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
    pub fn new(mut findings: Vec<Finding>) -> Self {
        // A fault in the policy is in no scope, and the plan of every account finds it.
        let mut seen = BTreeSet::new();
        findings
            .retain(|f| f.scope.is_some() || seen.insert((f.resource.clone(), f.message.clone())));
        Self { version: 1, findings }
    }

    pub fn has_failures(&self) -> bool {
        self.findings.iter().any(Finding::is_failure)
    }
}
