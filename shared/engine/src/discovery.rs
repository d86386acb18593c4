//! Finding the accounts, subscriptions and regions that the policy does not name one by one.
//!
//! A backfill always asks the cloud. Other work takes a recent answer, unless that leaves it out.

use std::borrow::Cow;
use std::time::Duration;

use itertools::Itertools;
use netmend_core::id::{Account, Provider, Scope, Target};
use netmend_core::policy::{Discovered, Policy};
use netmend_core::report::Finding;
use netmend_core::report::evidence::Run;
use netmend_core::time::within;

use crate::cloud::CloudError;
use crate::engine::{Answers, Engine};
use crate::side_by_side::lock;

/// So long, at most, is an account that has left the organisation still acted on for its events.
const RECENT: Duration = Duration::from_mins(5);

#[derive(Clone, Copy)]
pub(crate) enum Need<'a> {
    Fresh,
    For(&'a [&'a Scope]),
}

impl Engine {
    /// The policy, with all that has been found so far.
    pub fn informed_policy(&self) -> Cow<'_, Policy> {
        let found = &lock(&self.answers).found;
        if *found == self.policy.discovered {
            return Cow::Borrowed(&self.policy);
        }
        Cow::Owned(Policy { discovered: found.clone(), ..self.policy.clone() })
    }

    fn must_ask(
        &self,
        of: Target,
        need: Need<'_>,
        has: impl Fn(&Discovered, &Scope) -> bool,
    ) -> bool {
        let Need::For(scopes) = need else { return true };
        let Answers { found, at } = &*lock(&self.answers);
        !at.get(&of).is_some_and(|at| within(RECENT, *at, self.clock.now()))
            || !scopes.iter().all(|scope| has(found, scope))
    }

    /// Every account or subscription of a cloud that netmend looks after.
    pub(crate) async fn accounts(
        &self,
        provider: Provider,
        need: Need<'_>,
    ) -> Result<Vec<Account>, Box<Finding>> {
        let list = async {
            let cloud = self.cloud(provider)?;
            let named = cloud.accounts().await?;
            let has = |found: &Discovered, Scope { account, .. }: &Scope| {
                account.provider != provider
                    || named.contains(account)
                    || found.members.contains(account)
            };
            if self.policy.has_members(provider) && self.must_ask(provider.into(), need, has) {
                let members = cloud.members().await?;
                let mut answers = lock(&self.answers);
                answers.found.members.retain(|account| account.provider != provider);
                answers.found.members.extend(members);
                answers.at.insert(provider.into(), self.clock.now());
            }
            Ok::<_, CloudError>(named)
        };
        let named = list.await.map_err(|error| {
            Finding::new(provider, &Run::NoAccounts { provider, cause: error.to_string() })
        })?;
        if provider == Provider::Aws {
            lock(&self.answers).found.home = named.iter().cloned().collect();
        }
        let members = lock(&self.answers).found.members.clone();
        let is_excluded = |account: &Account| self.policy.aws.iter().any(|it| it.excludes(account));
        let all = named.into_iter().chain(members).unique();
        Ok(all.filter(|it| it.provider == provider && !is_excluded(it)).collect())
    }

    /// The same for a person's command, which can take what this process has just found.
    pub async fn known_accounts(&self, provider: Provider) -> Result<Vec<Account>, Box<Finding>> {
        self.accounts(provider, Need::For(&[])).await
    }

    /// Finds an account's enabled regions, if the policy asks for them all.
    pub(crate) async fn find_regions(
        &self,
        account: &Account,
        need: Need<'_>,
    ) -> Result<(), Box<Finding>> {
        let has = |found: &Discovered, scope: &Scope| {
            let mut enabled = found.regions.get(account).into_iter().flatten();
            scope.region.as_deref().is_none_or(|region| enabled.any(|it| it == region))
        };
        if account.provider != Provider::Aws
            || !self.policy.has_all_regions()
            || !self.must_ask(account.into(), need, has)
        {
            return Ok(());
        }
        let regions = async { self.cloud(account.provider)?.regions(account).await }.await;
        let regions = regions.map_err(|error| {
            let why = Run::NoRegions { account: account.clone(), cause: error.to_string() };
            Finding { scope: Some(Scope::route53(&account.id)), ..Finding::new(account, &why) }
        })?;
        let mut answers = lock(&self.answers);
        answers.found.regions.insert(account.clone(), regions);
        answers.at.insert(account.into(), self.clock.now());
        Ok(())
    }
}
