//! From a selection to the work that covers it.

use netmend_core::id::{Provider, ResourceId, Scope};
use netmend_core::inventory::{Failure, Filter, Query};
use netmend_core::model::Kind;
use netmend_core::report::Finding;
use netmend_core::report::evidence::Run;
use netmend_core::work::Work;

use crate::discovery::Need;
use crate::engine::Engine;
use crate::selection::Selection;
use crate::side_by_side::a_few_at_a_time;

#[derive(Debug, Default)]
#[must_use]
pub struct Backfill {
    /// One sweep for each scope, or one piece of work for each selected network.
    pub work: Vec<Work>,
    /// What could not be listed or found.
    pub failures: Vec<Finding>,
}

impl Engine {
    pub(crate) async fn scopes(&self, selection: &Selection) -> (Vec<Scope>, Vec<Finding>) {
        let (mut accounts, mut failures) = (Vec::new(), Vec::new());
        for &provider in self.clouds.keys().filter(|it| selection.includes_cloud(**it)) {
            match self.accounts(provider, Need::Fresh).await {
                Ok(found) if found.is_empty() && self.policy.has_members(provider) => {
                    let cause = "the policy's groups or units have none".to_owned();
                    failures.push(Finding::new(provider, &Run::NoAccounts { provider, cause }));
                }
                Ok(found) => accounts.extend(found),
                Err(failure) => failures.push(*failure),
            }
        }
        accounts.retain(|account| selection.includes_account(account));
        let regions = accounts.iter().map(|account| self.find_regions(account, Need::Fresh));
        let regions = a_few_at_a_time(regions.collect()).await;
        let (policy, mut scopes) = (self.informed_policy(), Vec::new());
        for (account, found) in accounts.iter().zip(regions) {
            match found {
                Ok(()) => scopes.extend(policy.scopes_of(account)),
                Err(failure) => failures.push(*failure),
            }
        }
        scopes.retain(|scope| selection.includes(scope));
        (scopes, failures)
    }

    pub async fn backfill(&self, selection: &Selection) -> Backfill {
        let (scopes, mut failures) = self.scopes(selection).await;
        if selection.networks.is_empty() {
            return Backfill { work: scopes.into_iter().map(Work::sweep).collect(), failures };
        }
        let mut work = Vec::new();
        for wanted in selection.network_ids() {
            let is_id = Kind::of(&wanted) == Some(Kind::Network);
            let could_have_it = |scope: &&Scope| match wanted.azure_scope() {
                Some(own) => own == **scope,
                None => !scope.is_route53(),
            };
            let by_id = is_id && wanted.provider() == Provider::Azure;
            let filter = if by_id { Filter::Id(wanted.clone()) } else { Filter::All };
            let query = |scope| Query::new(scope, Kind::Network, filter.clone());
            let queries = scopes.iter().filter(could_have_it).map(query).collect();
            let before = (work.len(), failures.len());
            for (query, answer) in self.read_all(queries).await {
                let scope = query.scope.clone();
                match answer {
                    Ok(listing) => {
                        for (kind, it) in listing.resources.named() {
                            let is_named =
                                it.name.is_some_and(|name| ResourceId::new(name) == wanted);
                            if kind == Kind::Network && (*it.id == wanted || is_named) {
                                work.push(Work::resource(scope.clone(), kind, it.id.clone()));
                            }
                        }
                    }
                    Err(Failure { cause, .. }) => {
                        failures.push(Finding::new(&scope, &Run::Unlisted { query, cause }))
                    }
                }
            }
            if before == (work.len(), failures.len()) {
                failures.push(Finding::new(&wanted, &Run::NoSuchNetwork));
            }
        }
        Backfill { work, failures }
    }
}
