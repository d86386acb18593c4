//! The accounts of an AWS organisation.

use std::collections::BTreeSet;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use netmend_core::id::{Account, Provider, partition};
use netmend_core::policy::Organization;
use netmend_engine::cloud::CloudError;
use serde_json::{Value, json};

use crate::error::Malformed;
use crate::signed::{Service, json_call};
use crate::{Aws, api};

const ORGANIZATIONS: Service = Service { id: "Organizations", name: "organizations" };

fn malformed(action: &str, why: &str) -> CloudError {
    Malformed(why.into()).in_reply_to(action)
}

impl Aws {
    pub(crate) fn member_role(&self, organization: &Organization, account: &Account) -> String {
        format!("arn:{}:iam::{}:role/{}", partition(self.home()), account.id, organization.role)
    }

    /// The active accounts in the units, at any depth.
    pub(crate) async fn active_accounts(
        &self,
        units: &[String],
    ) -> Result<Vec<Account>, CloudError> {
        let mut listed = Vec::new();
        if units.is_empty() {
            listed = self.list_all("ListAccounts", "Accounts", json!({})).await?;
        }
        let (mut waiting, mut seen) = (units.to_vec(), BTreeSet::new());
        while let Some(unit) = waiting.pop() {
            let parent = json!({ "ParentId": unit });
            if !seen.insert(unit) {
                continue;
            }
            listed
                .extend(self.list_all("ListAccountsForParent", "Accounts", parent.clone()).await?);
            let action = "ListOrganizationalUnitsForParent";
            for child in self.list_all(action, "OrganizationalUnits", parent).await? {
                let id =
                    child["Id"].as_str().ok_or_else(|| malformed(action, "a unit has no id"))?;
                waiting.push(id.to_owned());
            }
        }

        let mut active = Vec::new();
        for entry in listed {
            let account = entry["Id"].as_str().map(|id| Account::new(Provider::Aws, id));
            // `State` is replacing `Status`.
            let state = entry["State"].as_str().or(entry["Status"].as_str());
            let Some((account, state)) = account.filter(Account::is_well_formed).zip(state) else {
                return Err(malformed("ListAccounts", "an account has no id or no state"));
            };
            active.extend((state == "ACTIVE").then_some(account));
        }
        Ok(active)
    }

    /// Reads every page. One can be empty and still have a successor.
    async fn list_all(
        &self,
        action: &'static str,
        key: &str,
        request: Value,
    ) -> Result<Vec<Value>, CloudError> {
        // The service has one endpoint in each partition.
        let region = match partition(self.home()) {
            "aws" => "us-east-1",
            "aws-us-gov" => "us-gov-west-1",
            "aws-cn" => "cn-northwest-1",
            _ => self.home(),
        };
        let target = format!("AWSOrganizationsV20161128.{action}");
        // It takes only a few calls a second, from the whole organisation together.
        let backoff =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_jitter();
        let fetch = |token: Option<String>| {
            let (mut request, target) = (request.clone(), &target);
            token.into_iter().for_each(|token| request["NextToken"] = token.into());
            async move {
                let call = || {
                    self.post_json(
                        action,
                        (&ORGANIZATIONS, region),
                        json_call("1.1", target),
                        &request,
                    )
                };
                call.retry(backoff).when(|it| matches!(it, CloudError::Failed(_))).await
            }
        };
        api::pages(action, fetch, |mut page: Value| {
            let Some(Value::Array(items)) = page.get_mut(key).map(Value::take) else {
                return Err(Malformed("it has no list".into()));
            };
            Ok((items, page["NextToken"].as_str().filter(|it| !it.is_empty()).map(str::to_owned)))
        })
        .await
    }
}
