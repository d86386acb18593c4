//! Where the function that runs a policy is deployed.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::id::{Account, Provider, ResourceId};

/// A Lambda function's ARN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FunctionArn {
    pub partition: String,
    pub region: String,
    pub account: Account,
    pub name: String,
}

/// An Azure function app's resource id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct FunctionApp(pub ResourceId);

impl TryFrom<String> for FunctionArn {
    type Error = String;

    /// Its parts become host names and paths, so each must be a plain word.
    fn try_from(text: String) -> Result<Self, String> {
        let is_word = |word: &str| {
            !word.is_empty()
                && word.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        };
        match text.trim().split(':').collect_vec()[..] {
            ["arn", partition, "lambda", region, account, "function", name]
                if [partition, region, account, name].into_iter().all(is_word) =>
            {
                let [partition, region, name] = [partition, region, name].map(str::to_owned);
                Ok(Self { partition, region, account: Account::new(Provider::Aws, account), name })
            }
            _ => Err(format!(
                "{text:?} is not an ARN such as arn:aws:lambda:eu-west-3:123456789012:function:netmend"
            )),
        }
    }
}

impl From<FunctionArn> for String {
    fn from(FunctionArn { partition, region, account, name }: FunctionArn) -> Self {
        format!("arn:{partition}:lambda:{region}:{}:function:{name}", account.id)
    }
}

impl TryFrom<String> for FunctionApp {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let id = ResourceId::new(text.trim());
        let path = id.key().strip_prefix("/subscriptions/").unwrap_or_default();
        match path.split('/').collect_vec()[..] {
            [_, "resourcegroups", _, "providers", "microsoft.web", "sites", _] => Ok(Self(id)),
            _ => Err(format!("{text:?} is not the resource id of a function app")),
        }
    }
}
