//! The part of the estate that a backfill or a command is about.

use netmend_core::id::{Provider, ResourceId, Scope};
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

    /// Route 53 is in no region, so naming regions leaves it out.
    pub fn includes(&self, scope: &Scope) -> bool {
        let allows = |list: &[String], name: Option<&str>| {
            list.is_empty()
                || list.iter().any(|item| name.is_some_and(|n| item.trim().eq_ignore_ascii_case(n)))
        };
        let account = Some(&*scope.account.id);
        self.includes_cloud(scope.provider())
            && match scope.provider() {
                Provider::Aws => {
                    allows(&self.accounts, account)
                        && allows(&self.regions, scope.region.as_deref())
                }
                Provider::Azure => allows(&self.subscriptions, account),
            }
    }

    pub fn network_ids(&self) -> impl Iterator<Item = ResourceId> {
        self.networks.iter().map(|network| ResourceId::parse(network))
    }
}
