//! The files that netmend writes for later: snapshots and saved plans.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::gate::Terms;
use crate::id::{Account, Provider, Scope};
use crate::inventory::{Filter, Inventory, Query, Read};
use crate::ledger::{Book, Holds};
use crate::model::Resources;
use crate::plan::{self, Input};
use crate::policy::{Discovered, Policy};
use crate::report::{Finding, Report};
use crate::sealed::Sealed;
use crate::work::Work;

/// Everything that a plan depends on, for planning with no credentials and no network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Snapshot {
    pub taken: Timestamp,
    /// The policy that it was taken with. Any other can be tried against it.
    pub policy: Policy,
    pub scopes: Vec<Scope>,
    /// Clouds whose scopes could not even be listed, and ledgers that could not be read.
    pub failures: Vec<Finding>,
    pub inventory: Inventory,
    pub books: BTreeMap<Account, Book>,
    pub holds: Holds,
    /// What the policy's organisation, management groups and `*` came to.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub discovered: Discovered,
}

impl Sealed for Snapshot {
    const FORMAT: &'static str = "snapshot";
    const MAX_BYTES: usize = 512 << 20;
}

impl Snapshot {
    /// Whatever could be read of a scope.
    pub fn resources(&self, scope: &Scope) -> &Resources {
        self.inventory.scopes.get(scope).unwrap_or(Resources::EMPTY)
    }

    /// Tells a policy what there was to discover. Places that the snapshot's own policy named count too.
    pub fn inform(&self, policy: &mut Policy) {
        policy.discovered = self.discovered.clone();
        let named = self.policy.aws.iter().flat_map(|aws| aws.named_regions());
        for account in self.scopes.iter().map(|scope| &scope.account) {
            if !self.policy.has_members(account.provider) && policy.has_members(account.provider) {
                policy.discovered.members.insert(account.clone());
            }
            if account.provider == Provider::Aws && policy.has_all_regions() {
                let regions = policy.discovered.regions.entry(account.clone());
                regions.or_insert_with(|| named.clone().cloned().collect());
            }
        }
    }

    /// An account's book, in today's form.
    pub(crate) fn book(&self, account: &Account) -> Book {
        let mut book = self.books.get(account).cloned().unwrap_or_default();
        book.upgrade();
        book
    }

    /// Plans the snapshot's scopes, as of the moment that it was taken.
    pub fn plan(&self, policy: &Policy) -> Report {
        let work: Vec<_> = self.scopes.iter().cloned().map(Work::sweep).collect();
        self.plan_work(policy, &work)
    }

    pub fn plan_work(&self, policy: &Policy, work: &[Work]) -> Report {
        let mut accounts = BTreeMap::<_, Vec<_>>::new();
        for work in work.iter().filter(|work| policy.covers(&work.scope)) {
            accounts.entry(&work.scope.account).or_default().push(work);
        }
        let mut findings = self.failures.clone();
        let mut inventory = std::borrow::Cow::Borrowed(&self.inventory);
        for (account, work) in accounts {
            let book = self.book(account);
            loop {
                let plan = plan::plan(Input {
                    policy,
                    inventory: &inventory,
                    book: &book,
                    pages: None,
                    searched: false,
                    now: self.taken,
                    work: &work,
                    terms: Terms {
                        holds: &self.holds,
                        approved: None,
                        retry_denied: false,
                        retry_stuck: false,
                        given_up: &Default::default(),
                    },
                });
                if plan.wants.is_empty() && plan.lookups.is_empty() {
                    findings.extend(plan.decisions.into_iter().map(|decision| decision.finding));
                    break;
                }
                // The whole listing is the best answer that there will be.
                for query in plan.wants.into_iter().chain(plan.lookups) {
                    let whole = Query { filter: Filter::All, ..query.clone() };
                    let missing = || Read::Failed("it is not in the snapshot".to_owned());
                    let read = self.inventory.reads.get(&whole).cloned().unwrap_or_else(missing);
                    inventory.to_mut().reads.insert(query, read);
                }
            }
        }
        Report::new(findings)
    }
}

/// What `plan --out` writes and `apply FILE` is limited to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedPlan {
    pub made: Timestamp,
    /// Where the plan looked, and so where `apply` looks again.
    pub work: Vec<Work>,
    pub findings: Vec<Finding>,
}

impl Sealed for SavedPlan {
    const FORMAT: &'static str = "plan";
    const MAX_BYTES: usize = 128 << 20;
}
