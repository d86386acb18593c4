//! The part of the estate that a backfill or a command is about.

use netmend_core::id::{Account, Provider, ResourceId, Scope};
use netmend_core::is_default;
use serde::{Deserialize, Serialize};

/// An empty list selects everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    #[serde(skip_serializing_if = "is_default")]
    pub cloud: Option<Provider>,
    #[serde(skip_serializing_if = "is_default")]
    pub accounts: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub regions: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub subscriptions: Vec<String>,
    /// VPC ids, ARNs, VNet ids or names.
    #[serde(skip_serializing_if = "is_default")]
    pub networks: Vec<String>,
}

impl Selection {
    pub(crate) fn of(Scope { account, region }: &Scope) -> Self {
        let (named, regions) =
            (vec![account.id.to_string()], region.iter().map(ToString::to_string).collect());
        match account.provider {
            Provider::Aws => Self { accounts: named, regions, ..Self::default() },
            Provider::Azure => Self { subscriptions: named, ..Self::default() },
        }
    }

    /// Naming an account or region leaves Azure out unless a subscription is named too, and the
    /// other way round.
    pub fn includes_cloud(&self, provider: Provider) -> bool {
        let aws = !self.accounts.is_empty() || !self.regions.is_empty();
        let azure = !self.subscriptions.is_empty();
        self.cloud.is_none_or(|cloud| cloud == provider)
            && match provider {
                Provider::Aws => aws || !azure,
                Provider::Azure => azure || !aws,
            }
    }

    pub fn includes_account(&self, account: &Account) -> bool {
        let named = match account.provider {
            Provider::Aws => &self.accounts,
            Provider::Azure => &self.subscriptions,
        };
        self.includes_cloud(account.provider) && allows(named, Some(&account.id))
    }

    /// Route 53 is in no region, so naming regions leaves it out.
    pub fn includes(&self, scope: &Scope) -> bool {
        self.includes_account(&scope.account)
            && (scope.provider() == Provider::Azure
                || allows(&self.regions, scope.region.as_deref()))
    }

    pub fn network_ids(&self) -> impl Iterator<Item = ResourceId> {
        self.networks.iter().map(|network| ResourceId::parse(network))
    }
}

fn allows(list: &[String], name: Option<&str>) -> bool {
    list.is_empty()
        || name.is_some_and(|name| list.iter().any(|it| it.trim().eq_ignore_ascii_case(name)))
}
