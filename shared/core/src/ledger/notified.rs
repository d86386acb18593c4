//! Telling people each thing once.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::id::{ResourceId, Scope, Target};
use crate::model::model;
use crate::report::{Finding, Notice, NoticeKind, Outcome, Reason, Status};
use crate::work::{Focus, Work};

model! {
    /// The notices that have gone out about one resource.
    #[derive(Default)]
    Notified {
        scope: Option<Scope>,
        about: BTreeSet<(NoticeKind, Reason)>;
        /// Only earlier releases write this. It does not show that a warning was true, or delivered.
        due: Option<Timestamp>,
    }
}

/// A notice that has not been delivered yet. It is stored with the change that it is about, so that
/// no crash can lose it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    pub publisher: String,
    pub notice: Notice,
    /// When a run set out to deliver it.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub taken: Option<Timestamp>,
}

impl Queued {
    /// The resource whose deletion it announces.
    pub fn warns_of(&self) -> Option<&ResourceId> {
        self.notice.warns_of()
    }
}

/// Returns the notices that have not gone out before, and remembers them. What has since come right
/// is forgotten, so that people are told if it happens again.
pub fn deduplicate(
    notified: &mut BTreeMap<Target, Notified>,
    work: &[&Work],
    findings: &[&Finding],
    notices: &[Notice],
) -> Vec<Notice> {
    forget_what_came_right(notified, work, findings);
    let mut limit_reported = false;
    let mut is_new = |notice: &&Notice| {
        let Finding { resource, reason, scope, .. } = &notice.finding;
        if notice.kind == NoticeKind::Change {
            return true;
        }
        let sent = notified.entry(resource.clone()).or_default();
        sent.scope.clone_from(scope);
        // One tripped limit refuses many resources, and is worth one notice.
        sent.about.insert((notice.kind, *reason))
            && !(*reason == Reason::OverLimit && std::mem::replace(&mut limit_reported, true))
    };
    notices.iter().filter(&mut is_new).cloned().collect()
}

fn forget_what_came_right(
    notified: &mut BTreeMap<Target, Notified>,
    work: &[&Work],
    findings: &[&Finding],
) {
    let found = findings.iter().into_group_map_by(|finding| &finding.resource);
    let unsure: BTreeSet<_> =
        findings.iter().filter(|f| f.is_failure()).map(|f| &f.scope).collect();
    notified.retain(|target, sent| match found.get(target) {
        Some(findings) => {
            if !findings.iter().any(|finding| finding.is_failure()) {
                sent.about.retain(|(_, reason)| *reason != Reason::IncompleteRead);
            }
            !findings.iter().all(|f| f.outcome == Outcome::Ok || f.status == Some(Status::Applied))
        }
        None => {
            unsure.contains(&sent.scope) || !work.iter().any(|work| looked_at(work, target, sent))
        }
    });
}

fn looked_at(work: &Work, target: &Target, sent: &Notified) -> bool {
    match &work.focus {
        // A fault in the policy is in no scope, and every sweep looks for it.
        Focus::All => sent.scope.as_ref().is_none_or(|scope| *scope == work.scope),
        Focus::Resource { id, .. } => target == id,
        Focus::Tagged | Focus::Routing(_) => false,
    }
}
