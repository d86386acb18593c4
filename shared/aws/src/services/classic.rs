//! The listeners and instances of a Classic Load Balancer, which a Kubernetes Service gets by default.

use aws_config::SdkConfig;
use aws_sdk_elasticloadbalancing::Client;
use netmend_core::id::ResourceId;
use netmend_core::model::{Backend, Balancer, Listener, Member, Pool};
use netmend_core::ports::TCP;
use netmend_engine::cloud::CloudError;

use super::balancers::{TAGS, if_allowed};
use crate::api::{Limits, WholeXml};

/// `None` if it does not exist.
pub async fn read(
    config: &SdkConfig,
    limits: &Limits,
    arn: &ResourceId,
    name: &str,
) -> Result<Option<Balancer>, CloudError> {
    let config = aws_sdk_elasticloadbalancing::config::Builder::from(config)
        .interceptor(WholeXml::default());
    let client = Client::from_conf(config.build());
    let described = async {
        futures::try_join!(
            limits.ask(
                "elasticloadbalancing:DescribeLoadBalancers",
                Box::pin(client.describe_load_balancers().load_balancer_names(name).send())
            ),
            limits.ask(
                "elasticloadbalancing:DescribeInstanceHealth",
                Box::pin(client.describe_instance_health().load_balancer_name(name).send())
            ),
            limits.ask(
                "elasticloadbalancing:DescribeLoadBalancerAttributes",
                Box::pin(
                    client.describe_load_balancer_attributes().load_balancer_name(name).send()
                )
            ),
        )
    };
    let tags = limits.ask(TAGS, Box::pin(client.describe_tags().load_balancer_names(name).send()));
    let (replies, tags) = futures::join!(described, tags);
    let (described, health, attributes) = match replies {
        Err(failure) if failure.is_not_found() => return Ok(None),
        replies => replies?,
    };
    let tags = if_allowed(tags.map_err(Into::into))?;
    let tags = tags.iter().flat_map(|it| it.tag_descriptions()).flat_map(|it| it.tags());
    let tags = tags.map(|it| (it.key().to_owned(), it.value().unwrap_or_default().to_owned()));
    let crosses_zones =
        (attributes.load_balancer_attributes().and_then(|it| it.cross_zone_load_balancing()))
            .is_some_and(|it| it.enabled);
    let members = |port| {
        let each = health.instance_states().iter().filter_map(|it| {
            let target = Backend::Instance(ResourceId::new(it.instance_id()?));
            Some(Member { healthy: it.state() == Some("InService"), ..Member::new(target, port) })
        });
        each.collect()
    };
    let balancer = described.load_balancer_descriptions().first().map(|it| {
        let each = it.listener_descriptions().iter().filter_map(|it| {
            let (front, back) = (it.listener()?.load_balancer_port, it.listener()?.instance_port);
            let pools = vec![Pool { crosses_zones, ..Pool::new(members(back.try_into().ok()?)) }];
            Some(Listener { protocol: TCP, port: front.try_into().ok()?, pools })
        });
        Balancer { id: arn.clone(), listeners: each.collect(), tags: tags.collect() }
    });
    Ok(balancer)
}
