//! The files that netmend writes for later: snapshots and saved plans.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::facts::{Facts, FindError, Located, View};
use crate::gate::Terms;
use crate::id::{Account, Provider, Scope, SubnetId};
use crate::inventory::{Inventory, Query};
use crate::ledger::{Book, Holds, Memory};
use crate::model::{Kind, Resources};
use crate::path::damage;
use crate::plan::plan_on;
use crate::policy::{Discovered, Policy};
use crate::report::{Finding, Report};
use crate::sealed::Sealed;
use crate::step::Step;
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
    /// The policy's ledger could not be read, so there may be holds that `holds` lacks.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub lacks_ledger: bool,
    /// What the policy's organisation, management groups and `*` came to.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub discovered: Discovered,
}

impl Sealed for Snapshot {
    const FORMAT: &'static str = "snapshot";
    const MADE_BY: Option<&'static str> = Some("netmend snapshot --out FILE");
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
            let is_aws = account.provider == Provider::Aws;
            policy.discovered.home.extend(is_aws.then(|| account.clone()));
            if !self.policy.has_members(account.provider) && policy.has_members(account.provider) {
                policy.discovered.members.insert(account.clone());
            }
            if is_aws && policy.has_all_regions() {
                let regions = policy.discovered.regions.entry(account.clone());
                regions.or_insert_with(|| named.clone().cloned().collect());
            }
        }
    }

    /// Asks something of the facts of one account. This is the only way from a snapshot to a view.
    pub(crate) fn ask<T>(
        &self,
        policy: &Policy,
        account: &Account,
        work: &[&Work],
        question: impl FnOnce(Facts<'_>) -> T,
    ) -> T {
        let book = self.book(account);
        question(self.facts(policy, &book, true).for_work(work, false))
    }

    /// The reads that a question asks for, and that the snapshot lacks.
    pub(crate) fn wants(
        &self,
        policy: &Policy,
        account: &Account,
        question: impl FnOnce(&Facts<'_>),
    ) -> Vec<Query> {
        let book = self.book(account);
        let facts = self.facts(policy, &book, false);
        question(&facts);
        facts.view.take_wants().into_iter().collect()
    }

    fn book(&self, account: &Account) -> Book {
        let mut book = self.books.get(account).cloned().unwrap_or_default();
        book.upgrade();
        book
    }

    fn facts<'s>(&'s self, policy: &'s Policy, book: &'s Book, closed: bool) -> Facts<'s> {
        let (view, memory) = (View::new(policy, &self.inventory, closed), Memory::new(book, None));
        Facts::new(view, memory, (!self.lacks_ledger).then_some(&self.holds), self.taken)
    }

    /// What it lacks of all that any flow could need. One round of reads can show the need for another.
    pub fn wanted_by_any_flow(&self) -> Vec<Query> {
        let named = self
            .scopes
            .iter()
            .flat_map(|scope| Query::named_for_flows(scope, self.resources(scope)));
        self.lacking(self.scopes.iter().flat_map(Query::for_flows).chain(named))
    }

    /// Those of these reads that it has not tried.
    pub fn lacking(&self, queries: impl IntoIterator<Item = Query>) -> Vec<Query> {
        queries.into_iter().filter(|it| !self.inventory.reads.contains_key(it)).unique().collect()
    }

    /// A subnet from which a step would take a path that works, as far as the reads show.
    pub fn cut_off_by(&self, scope: &Scope, step: &Step) -> Option<SubnetId> {
        self.ask(&self.policy, &scope.account, &[], |facts| {
            Some(damage(&facts, scope, &[step], |_, _| Ok(false)).ok()??.0.id.clone())
        })
    }

    /// The [proof](Kind::is_proof) that an audit of some scopes would ask for, given the other reads.
    pub fn proof_wanted(
        policy: &Policy,
        inventory: &Inventory,
        scopes: &[&Scope],
        now: Timestamp,
    ) -> Vec<Query> {
        let book = Book::default();
        let facts =
            Facts::new(View::new(policy, inventory, false), Memory::new(&book, None), None, now);
        facts.read_proof_ahead(scopes);
        facts.view.take_wants().into_iter().filter(|query| query.kind.is_proof()).collect()
    }

    /// Finds a resource that can be held.
    pub fn find(&self, typed: &str) -> Result<Located, FindError> {
        self.find_among(typed, |kind| kind.spec().takes_holds())
    }

    pub(crate) fn find_among(
        &self,
        typed: &str,
        wanted: impl Fn(Kind) -> bool,
    ) -> Result<Located, FindError> {
        let found = View::new(&self.policy, &self.inventory, true).find(typed, wanted);
        match (found, self.failures.first()) {
            (Err(FindError::NotFound { typed, .. }), Some(failure)) => {
                Err(FindError::Incomplete { typed, cause: failure.message.clone() })
            }
            (found, _) => found,
        }
    }

    /// The same, but an Application Gateway stands for its subnet, which is all that netmend decides about one.
    pub(crate) fn find_or_subnet(
        &self,
        typed: &str,
        wanted: impl Fn(Kind) -> bool,
    ) -> Result<Located, FindError> {
        let error = match self.find_among(typed, wanted) {
            Err(error @ (FindError::NotFound { .. } | FindError::Incomplete { .. })) => error,
            found @ (Ok(_) | Err(FindError::Ambiguous { .. })) => return found,
        };
        let found = match self.find_among(typed, |kind| kind == Kind::AppGateway) {
            Err(FindError::NotFound { .. } | FindError::Incomplete { .. }) => return Err(error),
            found @ (Ok(_) | Err(FindError::Ambiguous { .. })) => found?,
        };
        let gateway = self.resources(&found.scope).find(found.kind, &found.resource);
        let subnet = gateway.and_then(|it| it.subnet).ok_or(error)?;
        Ok(Located { kind: Kind::Subnet, resource: subnet.0.clone(), ..found })
    }

    /// The scopes that a policy covers, by account.
    pub(crate) fn accounts(&self, policy: &Policy) -> BTreeMap<&Account, Vec<&Scope>> {
        let covered = self.scopes.iter().filter(|scope| policy.covers(scope));
        covered.into_group_map_by(|scope| &scope.account).into_iter().collect()
    }

    /// Plans the snapshot's scopes, as of the moment that it was taken.
    pub fn plan(&self, policy: &Policy) -> Report {
        let work: Vec<_> = self.scopes.iter().cloned().map(Work::sweep).collect();
        self.plan_work(policy, &work)
    }

    pub fn plan_work(&self, policy: &Policy, work: &[Work]) -> Report {
        self.plan_with(policy, work, Terms::default())
    }

    pub fn plan_with(&self, policy: &Policy, work: &[Work], terms: Terms<'_>) -> Report {
        let mut accounts = BTreeMap::<_, Vec<_>>::new();
        for work in work.iter().filter(|work| policy.covers(&work.scope)) {
            accounts.entry(&work.scope.account).or_default().push(work);
        }
        let mut findings = self.failures.clone();
        for (account, work) in accounts {
            let plan = self.ask(policy, account, &work, |facts| plan_on(facts, terms));
            findings.extend(plan.decisions.into_iter().map(|decision| decision.finding));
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
    const MADE_BY: Option<&'static str> = Some("netmend plan --out FILE");
    const MAX_BYTES: usize = 128 << 20;
}
