//! The marks of the page, which also tell what will happen from what has happened or will not.

use itertools::Itertools;
use maud::{Markup, html};
use netmend_core::report::{Finding, Status};

use super::view::Mark;

/// Where a finding or a resource stands, the most pressing first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Standing {
    Failed,
    ToDelete,
    ToChange,
    ToCreate,
    Deleted,
    Changed,
    Created,
    NotApproved,
    ReportOnly,
    Waiting,
    Refused,
    Ok,
}

impl Standing {
    pub fn of(finding: &Finding) -> Self {
        Self::of_part(finding, Mark::of(finding))
    }

    /// That of one thing that the finding's steps do.
    pub fn of_part(finding: &Finding, part: Mark) -> Self {
        match (Mark::of(finding), finding.status, part) {
            (Mark::Failed, ..) => Self::Failed,
            (Mark::Ok, ..) => Self::Ok,
            (Mark::Refuse, ..) => Self::Refused,
            _ if finding.is_report_only() => Self::ReportOnly,
            (Mark::Wait, ..) => Self::Waiting,
            (_, Some(Status::NotApproved), _) => Self::NotApproved,
            (_, Some(Status::Applied), Mark::Delete) => Self::Deleted,
            (_, Some(Status::Applied), Mark::Add) => Self::Created,
            (_, Some(Status::Applied), _) => Self::Changed,
            (.., Mark::Delete) => Self::ToDelete,
            (.., Mark::Add) => Self::ToCreate,
            _ => Self::ToChange,
        }
    }

    /// Whether this run writes it, or has written it.
    pub fn is_real(self) -> bool {
        (Self::ToDelete..=Self::Created).contains(&self)
    }

    /// Whether there is a write to show, be it real, failed or put off.
    pub fn is_write(self) -> bool {
        self < Self::Refused
    }

    pub fn label(self) -> String {
        self.to_string().replace('-', " ")
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Failed => "A read or a write failed.",
            Self::ToDelete => "Applying the plan deletes it.",
            Self::ToChange => "Applying the plan changes it.",
            Self::ToCreate => "Applying the plan creates it.",
            Self::Deleted => "This run deleted it.",
            Self::Changed => "This run changed it.",
            Self::Created => "This run created it.",
            Self::NotApproved => "It is not in the approved plan, so nothing is done.",
            Self::ReportOnly => "The policy does not enforce it, so nothing is done.",
            Self::Waiting => "netmend will look at it again later.",
            Self::Refused => "netmend will not act, and says why.",
            Self::Ok => "It is in order, or simply in use.",
        }
    }

    pub fn badge(self) -> Markup {
        html! { span.badge.(self) { (self.label()) } }
    }
}

/// How many of the findings have each standing.
pub fn tally<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<(usize, Standing)> {
    findings.into_iter().map(Standing::of).sorted().dedup_with_count().collect()
}

/// Whether the finding is about deleting its resource, now or after a wait.
pub fn is_deletion(finding: &Finding) -> bool {
    let mut steps = finding.steps.iter().chain(&finding.upcoming);
    steps.any(|step| step.is_delete() && step.target() == finding.resource)
}
