//! Auto Scaling groups.

use aws_sdk_autoscaling::Client;
use aws_sdk_autoscaling::types::AutoScalingGroup;
use itertools::Itertools;
use netmend_core::id::{ResourceId, SubnetId};
use netmend_core::inventory::{Filter, Listing, Query};
use netmend_core::model::{Resources, ScalingGroup};
use netmend_engine::cloud::CloudError;

use crate::Aws;
use crate::api::{WholeXml, next_page, pages};
use crate::error::{Malformed, required_text, unsupported};

impl Aws {
    pub(crate) async fn scaling_groups(&self, query: &Query) -> Result<Listing, CloudError> {
        const ACTION: &str = "DescribeAutoScalingGroups";
        let (Filter::All, Some(region)) = (&query.filter, query.scope.region.as_deref()) else {
            return Err(unsupported(format_args!("reading {query}")));
        };
        let session = self.session(&query.scope.account).await?;
        let client = self.scaling.get(&query.scope, || {
            let config = aws_sdk_autoscaling::config::Builder::from(&self.at(&session, region));
            Client::from_conf(
                config.interceptor(WholeXml { list: Some("AutoScalingGroups") }).build(),
            )
        });
        // These calls join EC2's backlog, so that a region's workers wait for both before they start.
        let ec2 = self.ec2(&session, &query.scope.account, region);
        let request = client.describe_auto_scaling_groups().max_records(100);
        let fetch = |token| ec2.limits.call(ACTION, request.clone().set_next_token(token).send());
        let scaling_groups = pages(ACTION, fetch, |page| {
            let groups = page.auto_scaling_groups.unwrap_or_default();
            Ok((groups.into_iter().map(decode).try_collect()?, next_page(page.next_token)))
        })
        .await?;
        Ok(Resources { scaling_groups, ..Resources::default() }.into())
    }
}

fn decode(group: AutoScalingGroup) -> Result<ScalingGroup, Malformed> {
    let id = ResourceId::new(required_text(group.auto_scaling_group_arn(), "a group", "ARN")?);
    let subnets = group.vpc_zone_identifier().unwrap_or_default().split(',').map(str::trim);
    let subnets = subnets.filter(|id| !id.is_empty()).map(SubnetId::new).collect();
    let tags = group.tags.into_iter().flatten();
    let tags = tags.filter_map(|tag| Some((tag.key?, tag.value.unwrap_or_default()))).collect();
    Ok(ScalingGroup { id, subnets, tags })
}
