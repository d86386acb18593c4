//! How the sweeps of one scope have gone.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::id::{Provider, Scope};
use crate::is_default;
use crate::policy::Policy;
use crate::report::{Finding, Reason};
use crate::sealed::Sealed;

/// How many problems are kept, and how many breakers. One cause can trouble thousands of resources.
const KEPT: usize = 25;

/// How the name of whoever ran a sweep begins, unless that was a function.
pub const PERSON: &str = "CLI user";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sweeps {
    /// Empty only before the first is recorded.
    pub scope: Option<Scope>,
    /// The last sweep in which no read or write failed, and who ran it.
    pub succeeded: Option<Timestamp>,
    pub by: Option<String>,
    /// The last sweep of all, if it failed.
    pub failed: Option<Timestamp>,
    /// What the last sweep found that needs a person.
    pub trouble: Vec<Finding>,
    /// How many more problems it found than are kept.
    pub left_out: usize,
    /// A function's last success, if a person has swept since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier_by_function: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub access: Access,
}

/// How netmend came to a scope. A policy for AWS does not list its accounts, so without this
/// `status`, which asks no cloud, could not tell that one has left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    /// It is on Azure, or an older netmend made the record.
    #[default]
    Unstated,
    /// The credentials were the account's own.
    Own,
    Role,
    /// The cloud has been asked what the policy covers, and this was not in the answer.
    Left,
}

impl Access {
    /// The policy must have what was discovered.
    pub fn to(scope: &Scope, policy: &Policy) -> Self {
        let account = &scope.account;
        if !policy.covers(scope) {
            Self::Left
        } else if scope.provider() == Provider::Azure {
            Self::Unstated
        } else if policy.aws.iter().any(|aws| aws.role_for(account).is_some()) {
            Self::Role
        } else if policy.discovered.home.contains(account) {
            Self::Own
        } else if policy.discovered.members.contains(account) {
            Self::Role
        } else {
            Self::Left
        }
    }
}

impl Sweeps {
    /// When a function last swept with success. A person's sweep does not show that a schedule runs.
    pub fn by_function(&self) -> Option<Timestamp> {
        if is_person(self.by.as_deref()) { self.earlier_by_function } else { self.succeeded }
    }

    /// Whether a policy that may cover the scope no longer leads to it.
    pub fn has_left(&self, policy: &Policy) -> bool {
        self.scope.as_ref().is_some_and(|scope| match self.access {
            Access::Unstated | Access::Own => false,
            Access::Role => {
                !policy.has_members(Provider::Aws)
                    && !policy.role_accounts().any(|it| it == scope.account)
            }
            // Somebody with a narrower policy may have said so.
            Access::Left => !policy.known_scopes([]).contains(scope),
        })
    }

    /// Notes that a complete listing, made with this policy, does not have the scope. A person's
    /// policy may be narrower than the function's, so it does not speak for what the function sweeps.
    pub fn record_absence(&mut self, policy: &Policy, by: Option<&str>) {
        if is_person(by) && self.by_function().is_some() {
            return;
        }
        let Some(Scope { account, .. }) = self.scope.clone() else { return };
        let lacks_only_the_region =
            Access::to(&Scope { account, region: None }, policy) != Access::Left;
        // Other credentials, or a policy with an organisation, may still lead to the account.
        let would_have_listed_it = match self.access {
            Access::Unstated => true,
            Access::Role => policy.has_members(Provider::Aws),
            Access::Own | Access::Left => false,
        };
        if lacks_only_the_region || would_have_listed_it {
            self.access = Access::Left;
        }
    }

    pub fn record(
        &mut self,
        has_failed: bool,
        trouble: &[&Finding],
        by: Option<&str>,
        now: Timestamp,
    ) {
        if !has_failed {
            self.earlier_by_function = self.by_function().filter(|_| is_person(by));
            (self.succeeded, self.by) = (Some(now), by.map(str::to_owned));
        }
        self.failed = has_failed.then_some(now);
        let is_limit = |it: &Finding| it.reason == Reason::OverLimit;
        // Only this record shows a limit, and a sweep that failed may not have got as far as it.
        let earlier = self.trouble.iter().find(|it| has_failed && is_limit(it)).cloned();
        let limit = trouble.iter().find(|it| is_limit(it)).map(|it| brief(it)).or(earlier);
        // The other breakers are in the book, and are kept here only for their names.
        let (breakers, problems): (Vec<&Finding>, Vec<_>) =
            trouble.iter().filter(|it| !is_limit(it)).partition(|it| it.reason.is_breaker());
        self.left_out = problems.len().saturating_sub(KEPT);
        let kept = problems.into_iter().take(KEPT).chain(breakers.into_iter().take(KEPT));
        self.trouble = limit.into_iter().chain(kept.map(brief)).collect();
    }

    /// Notes a limit or a broken path that a run has met between sweeps.
    pub fn record_meanwhile(&mut self, finding: &Finding) {
        let is_limit = finding.reason == Reason::OverLimit;
        let is_alike = |it: &Finding| {
            it.reason == finding.reason && (is_limit || it.resource == finding.resource)
        };
        let problems = self.trouble.iter().filter(|it| !it.reason.is_breaker());
        if !self.trouble.iter().any(is_alike) && (is_limit || problems.count() < KEPT) {
            self.trouble.insert(0, brief(finding));
        }
    }
}

fn is_person(by: Option<&str>) -> bool {
    by.is_some_and(|by| by.starts_with(PERSON))
}

fn brief(finding: &Finding) -> Finding {
    Finding { steps: Vec::new(), upcoming: Vec::new(), monthly_usd: None, ..finding.clone() }
}

impl Sealed for Sweeps {
    const FORMAT: &'static str = "record of sweeps";
    const MAX_BYTES: usize = 8 << 20;
}
