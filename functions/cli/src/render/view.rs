//! A report arranged for people: by network, with names, marks and totals. Every format draws on it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use netmend_core::id::{NetworkId, Provider, ResourceId, Scope, Target};
use netmend_core::inventory::Inventory;
use netmend_core::policy::Policy;
use netmend_core::report::{Finding, Outcome, Reason, Report, Status};
use netmend_core::step::Step;
use netmend_core::text::{cents, count};

use super::edits::{self, Edit};
use super::names::Names;
use super::totals::{Savings, Totals};

pub struct View<'a> {
    pub report: &'a Report,
    pub inventory: &'a Inventory,
    pub policy: &'a Policy,
    pub names: Names<'a>,
    pub totals: Totals,
    pub verbose: bool,
    /// A sentence for each part of the policy that matches nothing.
    pub unmatched: Vec<String>,
    /// Findings that the terminal has just shown, and need not show again.
    pub known: BTreeSet<(&'a Target, Reason)>,
    /// The findings whose steps write each resource.
    pub writers: HashMap<Target, Vec<&'a Finding>>,
}

/// The findings about one network, or about what is in a scope but in no network.
pub struct Section<'a> {
    pub network: Option<&'a NetworkId>,
    pub title: String,
    pub place: String,
    /// The most pressing first.
    pub findings: Vec<&'a Finding>,
}

/// What a line is about, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Mark {
    Failed,
    Delete,
    Change,
    Add,
    Wait,
    Refuse,
    Ok,
}

impl Mark {
    pub fn of(finding: &Finding) -> Self {
        let deletes = |step: &Step| step.is_delete() && step.target() == finding.resource;
        match finding.outcome {
            _ if finding.is_failure() => Self::Failed,
            _ if finding.healthy => Self::Ok,
            Outcome::Change if finding.steps.iter().any(deletes) => Self::Delete,
            Outcome::Change => Self::Change,
            Outcome::Wait => Self::Wait,
            Outcome::Refuse => Self::Refuse,
            Outcome::Ok => Self::Ok,
        }
    }

    pub fn symbol(self) -> char {
        match self {
            Self::Failed => 'x',
            Self::Delete => '-',
            Self::Change => '~',
            Self::Add => '+',
            Self::Wait => '*',
            Self::Refuse => '!',
            Self::Ok => '=',
        }
    }
}

/// The last rank of [`urgency`], which has all that needs no person.
pub const ROUTINE: u8 = 3;

/// Sorts findings so that what needs a person comes first: failures, then breakers and lost traffic,
/// then whatever else was asked for and will not happen.
pub fn urgency(finding: &Finding) -> (u8, Mark) {
    let mark = Mark::of(finding);
    let is_as_meant = matches!(finding.reason, Reason::Held | Reason::InUse | Reason::NotOwned);
    let rank = match mark {
        Mark::Failed => 0,
        Mark::Refuse if finding.reason.alarm().is_some() => 1,
        Mark::Refuse if !is_as_meant => 2,
        Mark::Delete | Mark::Change | Mark::Add | Mark::Wait | Mark::Refuse | Mark::Ok => ROUTINE,
    };
    (rank, mark)
}

impl<'a> View<'a> {
    pub fn new(report: &'a Report, inventory: &'a Inventory, policy: &'a Policy) -> Self {
        let (names, totals) = (Names::of(inventory), Totals::of(report));
        let writes =
            |finding: &'a Finding| finding.steps.iter().map(move |s| (s.target(), finding));
        let writers = report.findings.iter().flat_map(writes).into_group_map();
        let known = BTreeSet::new();
        Self {
            report,
            inventory,
            policy,
            names,
            totals,
            verbose: false,
            unmatched: Vec::new(),
            known,
            writers,
        }
    }

    /// The most pressing first.
    pub fn sections(&self) -> Vec<Section<'a>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for finding in &self.report.findings {
            let network = finding.network.as_ref();
            // Azure's gateways, tables and zones are in no network, but they are in a group.
            let group =
                finding.network.as_deref().or(finding.resource.id()).and_then(ResourceId::group);
            let key = (finding.scope.as_ref(), group, network.is_none(), network);
            groups.entry(key).or_default().push(finding);
        }
        let sections = groups.into_iter().map(|((scope, group, _, network), mut findings)| {
            findings.sort_by_key(|finding| urgency(finding));
            let place = scope.map(Scope::to_string).unwrap_or_default();
            let (title, place) = match (network, group) {
                (Some(id), Some(group)) => {
                    (format!("VNet {}", id.name()), format!("{place}/{}", group.name()))
                }
                (Some(id), None) => (format!("VPC {}", self.names.full(&id.0)), place),
                (None, Some(group)) => (format!("Resource group {}", group.name()), place),
                (None, None) => (scope_title(scope).into(), place),
            };
            Section { network, title, place, findings }
        });
        sections
            .sorted_by_key(|section| section.findings.first().map(|first| urgency(first)))
            .collect()
    }

    /// What is in order is only counted, unless it costs money.
    pub fn shows(&self, finding: &Finding) -> bool {
        self.verbose || Mark::of(finding) != Mark::Ok || finding.monthly_usd.is_some()
    }

    /// `subnet appgw`, `delete NAT gateway old`
    pub fn subject(&self, finding: &Finding) -> String {
        let verb = if Mark::of(finding) == Mark::Delete { "delete " } else { "" };
        match finding.kind {
            Some(kind) => format!("{verb}{kind} {}", self.names.full(finding.resource.clone())),
            None => finding.resource.to_string(),
        }
    }

    /// What stands beside the reason: how far the steps got, and what the resource costs.
    pub fn badges(&self, finding: &Finding) -> Vec<String> {
        let status = finding.status.and_then(|status| match status {
            Status::Planned => None,
            Status::ReportOnly => Some("report only"),
            Status::NotApproved => Some("not in the approved plan"),
            Status::Applied => Some("done"),
            Status::Failed => Some("failed"),
        });
        let status = status.or(finding.unenforced.then_some("report only"));
        let cost = finding.monthly_usd.map(|usd| format!("${usd:.2}/month"));
        status.map(String::from).into_iter().chain(cost).collect()
    }

    /// Before and after, for each of a finding's steps. The members of a group share the steps that
    /// make its table, and only the first shows them.
    pub fn edits(&self, finding: &Finding, every_route: bool) -> Vec<Edit> {
        let each = |step| edits::of_step(step, &finding.resource, &self.names, every_route);
        if finding.upcoming.len() > 1 {
            return finding.upcoming.iter().map(each).flat_map(edits::later).collect();
        }
        if Mark::of(finding) == Mark::Delete && finding.steps.len() == 1 {
            // The subject has said it.
            return Vec::new();
        }
        let is_repeat = |step: &Step| {
            let mut sharers = self.writers.get(&step.target()).into_iter().flatten();
            let first = sharers.find(|f| f.status == finding.status && f.steps.contains(step));
            first.is_some_and(|first| !std::ptr::eq(*first, finding))
        };
        finding.steps.iter().filter(|step| !is_repeat(step)).flat_map(each).collect()
    }

    /// What the summary line leaves unsaid.
    pub fn remarks(&self) -> Vec<String> {
        let findings = &self.report.findings;
        let mut remarks = Vec::new();
        let totals = &self.totals;
        let Savings { now: saving, later, if_enforced: reported } = totals.savings();
        let idle = cents(totals.monthly_idle_usd - totals.monthly_upcoming_usd);
        let costs = [
            (saving > 0.0).then(|| format!("The deletions save about ${saving:.2} a month")),
            (later > 0.0)
                .then(|| format!("Deletions that are waiting will save about ${later:.2} a month")),
            (saving > 0.0 && later > 0.0).then(|| format!("That is ${:.2} in all", saving + later)),
            (reported > 0.0).then(|| {
                format!("Deletions that are only reported would save about ${reported:.2} a month")
            }),
            (idle > 0.0).then(|| format!("Unused resources that stay cost ${idle:.2} a month")),
        ];
        let costs = costs.into_iter().flatten().join(". ");
        if !costs.is_empty() {
            remarks.push(format!("{costs} ({}).", self.policy.prices.as_of));
        }
        let with = |status| findings.iter().filter(move |f| f.status == Some(status));
        let by_default = || with(Status::ReportOnly).filter(|f| f.rule.is_none());
        let missing = by_default().filter_map(|f| f.feature).collect_vec();
        if !missing.is_empty() {
            remarks.push(format!(
                "Report only: {} will not be made until the policy has {}",
                count(by_default().count(), "change"),
                self.policy.enforce_line(missing)
            ));
        }
        let rules = with(Status::ReportOnly).filter_map(|f| f.rule.as_ref());
        for (changes, rule) in rules.sorted().dedup_with_count() {
            let changes = count(changes, "change");
            remarks
                .push(format!("Report only: {changes} will not be made, as rule {rule:?} says."));
        }
        remarks.extend(self.unmatched.iter().cloned());
        if let unapproved @ 1.. = with(Status::NotApproved).count() {
            let changes = count(unapproved, "change");
            remarks.push(format!("Left alone: {changes} that the approved plan does not have."));
        }
        let by_reason = [
            (
                Reason::GracePeriod,
                "A wait is counted from when netmend apply or a deployed function first saw the resource unused. A plan does not start it.",
            ),
            (
                Reason::IncompleteRead,
                "Some reads failed, and nothing that depends on them is changed.",
            ),
        ];
        for (reason, remark) in by_reason {
            remarks.extend(findings.iter().any(|f| f.reason == reason).then(|| remark.into()));
        }
        remarks
    }
}

fn scope_title(scope: Option<&Scope>) -> &'static str {
    match scope {
        None => "Accounts",
        Some(scope) if scope.is_route53() => "Route 53",
        Some(scope) if scope.provider() == Provider::Aws => "Region",
        Some(_) => "Subscription",
    }
}
