//! The Lambda functions that are set up for a VPC.

use itertools::Itertools;
use netmend_core::id::{ResourceId, SubnetId};
use netmend_core::model::Function;
use netmend_engine::cloud::CloudError;
use serde::Deserialize;

use crate::api::{Limits, next_page, pages};
use crate::error::{Malformed, required, required_text};
use crate::lambda::Lambda;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    functions: Option<Vec<Version>>,
    next_marker: Option<String>,
}

/// The reply also has each function's environment, which may hold secrets. It is never decoded.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Version {
    function_arn: Option<String>,
    function_name: Option<String>,
    vpc_config: Option<VpcConfig>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct VpcConfig {
    subnet_ids: Option<Vec<String>>,
}

/// A published version keeps the subnets that the function had then, so every version is listed.
pub async fn read(lambda: &Lambda, limits: &Limits) -> Result<Vec<Function>, CloudError> {
    const ACTION: &str = "lambda:ListFunctions";
    let fetch = |marker| limits.ask(ACTION, lambda.list_every_version::<Page>(marker));
    pages(ACTION, fetch, |page| {
        let versions = required(page.functions, "it", "list of functions")?;
        let functions = versions.into_iter().map(decode).flatten_ok().try_collect()?;
        Ok((functions, next_page(page.next_marker)))
    })
    .await
}

fn decode(version: Version) -> Result<Option<Function>, Malformed> {
    let arn = required_text(version.function_arn.as_deref(), "a function", "ARN")?;
    let name = required_text(version.function_name.as_deref(), arn, "name")?;
    let subnets = version.vpc_config.into_iter().filter_map(|network| network.subnet_ids).flatten();
    let subnets = subnets.map(|id| SubnetId::new(&id)).collect_vec();
    let function = Function { id: ResourceId::new(arn), name: name.into(), subnets };
    Ok(Some(function).filter(|it| !it.subnets.is_empty()))
}
