//! The accounts of an AWS organisation.

use std::collections::BTreeSet;

use aws_config::SdkConfig;
use aws_sdk_organizations::Client;
use aws_sdk_organizations::types::{self, AccountState, AccountStatus};
use itertools::Itertools;
use netmend_core::id::{Account, Provider, partition};
use netmend_core::policy::Organization;
use netmend_engine::cloud::CloudError;

use crate::Aws;
use crate::api::{Limits, next_page, pages};
use crate::error::{Malformed, required};

impl Aws {
    pub(crate) fn member_role(&self, organization: &Organization, account: &Account) -> String {
        format!("arn:{}:iam::{}:role/{}", partition(self.home()), account.id, organization.role)
    }
}

pub struct Organizations {
    client: Client,
    limits: Limits,
}

impl Organizations {
    pub fn new(config: &SdkConfig) -> Self {
        Self { client: Client::new(config), limits: Limits::default() }
    }

    /// The active accounts in the units, at any depth. With no units, those of the whole organisation.
    pub async fn active_accounts(&self, units: &[String]) -> Result<Vec<Account>, CloudError> {
        if units.is_empty() {
            return self.accounts().await;
        }
        let (mut accounts, mut waiting, mut seen) = (Vec::new(), units.to_vec(), BTreeSet::new());
        while let Some(unit) = waiting.pop() {
            if seen.insert(unit.clone()) {
                accounts.extend(self.accounts_in(&unit).await?);
                waiting.extend(self.units_in(&unit).await?);
            }
        }
        Ok(accounts)
    }

    async fn accounts(&self) -> Result<Vec<Account>, CloudError> {
        const ACTION: &str = "ListAccounts";
        let request = self.client.list_accounts();
        let fetch = |token| self.limits.call(ACTION, request.clone().set_next_token(token).send());
        pages(ACTION, fetch, |page| Ok((active(page.accounts)?, next_page(page.next_token)))).await
    }

    async fn accounts_in(&self, unit: &str) -> Result<Vec<Account>, CloudError> {
        const ACTION: &str = "ListAccountsForParent";
        let request = self.client.list_accounts_for_parent().parent_id(unit);
        let fetch = |token| self.limits.call(ACTION, request.clone().set_next_token(token).send());
        pages(ACTION, fetch, |page| Ok((active(page.accounts)?, next_page(page.next_token)))).await
    }

    async fn units_in(&self, unit: &str) -> Result<Vec<String>, CloudError> {
        const ACTION: &str = "ListOrganizationalUnitsForParent";
        let request = self.client.list_organizational_units_for_parent().parent_id(unit);
        let fetch = |token| self.limits.call(ACTION, request.clone().set_next_token(token).send());
        pages(ACTION, fetch, |page| {
            let units = required(page.organizational_units, "it", "list of units")?;
            let ids = units.into_iter().map(|unit| required(unit.id, "a unit", "id"));
            Ok((ids.try_collect()?, next_page(page.next_token)))
        })
        .await
    }
}

fn active(listed: Option<Vec<types::Account>>) -> Result<Vec<Account>, Malformed> {
    let mut active = Vec::new();
    for entry in required(listed, "it", "list of accounts")? {
        let account = entry.id().map(|id| Account::new(Provider::Aws, id));
        let account = required(account.filter(Account::is_well_formed), "an account", "id")?;
        // `State` is replacing `Status`.
        let is_active = (entry.state.map(|state| state == AccountState::Active))
            .or(entry.status.map(|status| status == AccountStatus::Active));
        active.extend(required(is_active, "an account", "state")?.then_some(account));
    }
    Ok(active)
}
