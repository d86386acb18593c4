//! Auto Scaling groups.

use aws_config::SdkConfig;
use aws_sdk_autoscaling::Client;
use aws_sdk_autoscaling::types::AutoScalingGroup;
use itertools::Itertools;
use netmend_core::id::{ResourceId, SubnetId};
use netmend_core::model::ScalingGroup;
use netmend_engine::cloud::CloudError;

use crate::api::{Limits, WholeXml, next_page, pages};
use crate::error::{Malformed, required_text};

pub async fn read(config: &SdkConfig, limits: &Limits) -> Result<Vec<ScalingGroup>, CloudError> {
    const ACTION: &str = "autoscaling:DescribeAutoScalingGroups";
    let config = aws_sdk_autoscaling::config::Builder::from(config)
        .interceptor(WholeXml { list: Some("AutoScalingGroups") });
    let request = Client::from_conf(config.build()).describe_auto_scaling_groups().max_records(100);
    let fetch = |token| limits.ask(ACTION, request.clone().set_next_token(token).send());
    pages(ACTION, fetch, |page| {
        let groups = page.auto_scaling_groups.unwrap_or_default();
        Ok((groups.into_iter().map(decode).try_collect()?, next_page(page.next_token)))
    })
    .await
}

fn decode(group: AutoScalingGroup) -> Result<ScalingGroup, Malformed> {
    let id = ResourceId::new(required_text(group.auto_scaling_group_arn(), "a group", "ARN")?);
    let subnets = group.vpc_zone_identifier().unwrap_or_default().split(',').map(str::trim);
    let subnets = subnets.filter(|id| !id.is_empty()).map(SubnetId::new).collect();
    let tags = group.tags.into_iter().flatten();
    let tags = tags.filter_map(|tag| Some((tag.key?, tag.value.unwrap_or_default()))).collect();
    Ok(ScalingGroup { id, subnets, tags })
}
