//! Which accounts, regions and subscriptions a policy covers.

use super::{Aws, Policy};
use crate::id::{Account, Meaning, Provider, Scope, Target};
use itertools::Itertools;

impl Policy {
    pub fn names(&self, provider: Provider) -> bool {
        match provider {
            Provider::Aws => self.aws.is_some(),
            Provider::Azure => self.azure.is_some(),
        }
    }

    /// Whether it leaves a cloud to say which accounts or subscriptions there are.
    pub fn has_members(&self, provider: Provider) -> bool {
        match provider {
            Provider::Aws => self.aws.iter().any(|aws| aws.organization.is_some()),
            Provider::Azure => self.azure.iter().any(|it| !it.management_groups.is_empty()),
        }
    }

    pub fn has_all_regions(&self) -> bool {
        self.aws.iter().any(Aws::has_all_regions)
    }

    /// Whether the scope in a target can exist. People put a subscription's name where its id
    /// belongs, and a zone where a region does.
    pub fn could_mean(&self, target: &Target) -> bool {
        let scope = match target.meaning() {
            Meaning::Resource(id) => id.azure_scope(),
            Meaning::Account(account) => Some(Scope { account: account.clone(), region: None }),
            Meaning::Region(scope) => Some(scope.clone()),
            Meaning::Cloud(_) | Meaning::Cluster(_) | Meaning::Nothing => None,
        };
        scope.is_none_or(|scope| {
            scope.is_well_formed() || (scope.provider() == Provider::Azure && self.covers(&scope))
        })
    }

    /// Whether netmend may look in the region or subscription. Which AWS accounts can be reached is
    /// known only once there are credentials. Any region of another account may have to be read, so
    /// with `*` it counts until that account's are known.
    pub fn covers(&self, scope: &Scope) -> bool {
        let Scope { account, region } = scope;
        match (account.provider, &self.aws, region) {
            (Provider::Azure, ..) => {
                self.azure.iter().flat_map(|it| &it.subscriptions).any(|id| **id == *account.id)
                    || (self.has_members(Provider::Azure)
                        && self.discovered.members.contains(account))
            }
            (Provider::Aws, None, _) => false,
            (Provider::Aws, Some(aws), _) if aws.excludes(account) => false,
            (Provider::Aws, Some(_), None) => true,
            (Provider::Aws, Some(aws), Some(region)) => self
                .regions_of(aws, account)
                .is_none_or(|all| all.iter().any(|it| **it == **region)),
        }
    }

    /// The same before the clouds have been asked, when any subscription may be in a management group.
    pub fn may_cover(&self, scope: &Scope) -> bool {
        self.covers(scope)
            || (scope.provider() == Provider::Azure
                && self.has_members(Provider::Azure)
                && scope.is_well_formed())
    }

    fn regions_of<'p>(&'p self, aws: &'p Aws, account: &Account) -> Option<&'p Vec<String>> {
        if aws.has_all_regions() {
            self.discovered.regions.get(account)
        } else {
            Some(&aws.regions)
        }
    }

    /// The scopes that a sweep of the account reads. There are none until its regions are known.
    pub fn scopes_of(&self, account: &Account) -> Vec<Scope> {
        let whole = Scope { account: account.clone(), region: None };
        let regions = match (account.provider, &self.aws) {
            _ if !self.covers(&whole) => None,
            (Provider::Aws, Some(aws)) => self.regions_of(aws, account).map(Vec::as_slice),
            (Provider::Aws, None) | (Provider::Azure, _) => Some(&[][..]),
        };
        let Some(regions) = regions else { return Vec::new() };
        regions.iter().map(|region| Scope::aws(&account.id, region)).chain([whole]).collect()
    }

    /// The scopes that are known without asking a cloud, given the accounts that have been seen.
    pub fn known_scopes<'s>(&self, seen: impl IntoIterator<Item = &'s Scope>) -> Vec<Scope> {
        let accounts = seen.into_iter().map(|it| it.account.clone()).chain(self.role_accounts());
        let accounts = accounts.chain(self.subscriptions().map(|id| Scope::azure(id).account));
        accounts.unique().flat_map(|account| self.scopes_of(&account)).collect()
    }

    fn members(&self, provider: Provider) -> impl Iterator<Item = &Account> {
        let counts = self.has_members(provider);
        self.discovered.members.iter().filter(move |it| counts && it.provider == provider)
    }

    /// The AWS accounts that netmend enters through a role.
    pub fn role_accounts(&self) -> impl Iterator<Item = Account> {
        let named = self.aws.iter().flat_map(Aws::role_accounts);
        let all = named.chain(self.members(Provider::Aws).cloned()).unique();
        all.filter(|account| self.covers(&Scope::route53(&account.id)))
    }

    /// Every AWS account that netmend is known to look in.
    pub fn aws_accounts(&self) -> impl Iterator<Item = Account> {
        let home = self.discovered.home.iter().filter(|it| self.covers(&Scope::route53(&it.id)));
        home.cloned().chain(self.role_accounts()).unique()
    }

    pub fn subscriptions(&self) -> impl Iterator<Item = &str> {
        let named = self.azure.iter().flat_map(|azure| &azure.subscriptions).map(String::as_str);
        named.chain(self.members(Provider::Azure).map(|it| &*it.id)).unique()
    }

    pub fn route_quota(&self, provider: Provider) -> usize {
        match provider {
            Provider::Aws => self.aws.as_ref().map_or(0, |aws| aws.route_quota),
            Provider::Azure => self.azure.as_ref().map_or(0, |azure| azure.route_quota),
        }
    }
}
