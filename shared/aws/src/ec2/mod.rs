//! EC2 in one account and region.

mod decode;
mod kinds;
mod route;
mod select;
mod write;

use aws_config::SdkConfig;
use aws_sdk_ec2::Client;
use netmend_core::id::{Account, ResourceId};
use netmend_engine::cloud::CloudError;

use crate::api::{Limits, WholeXml, is_plain};
use crate::error::Malformed;
use crate::retries::MarkFaults;

pub struct Ec2 {
    client: Client,
    pub limits: Limits,
    account: Account,
}

impl Ec2 {
    pub fn new(config: &SdkConfig, account: &Account) -> Self {
        let config = aws_sdk_ec2::config::Builder::from(config)
            .interceptor(WholeXml::default())
            .interceptor(MarkFaults);
        let client = Client::from_conf(config.build());
        Self { client, limits: Limits::default(), account: account.clone() }
    }

    pub async fn enabled_regions(&self) -> Result<Vec<String>, CloudError> {
        const ACTION: &str = "DescribeRegions";
        let reply =
            self.limits.call(ACTION, Box::pin(self.client.describe_regions().send())).await?;
        let enabled =
            reply.regions().iter().filter(|it| it.opt_in_status() != Some("not-opted-in"));
        let names: Vec<_> =
            enabled.map(|it| it.region_name().unwrap_or_default().to_owned()).collect();
        // They become parts of host names. An account always has some.
        if names.is_empty() || !names.iter().all(|name| is_plain(&ResourceId::new(name))) {
            return Err(Malformed("it has no list of regions' names".into()).in_reply_to(ACTION));
        }
        Ok(names)
    }
}
