//! The listeners and targets of an Application or a Network Load Balancer.

use std::collections::BTreeMap;

use aws_config::SdkConfig;
use aws_sdk_elasticloadbalancingv2::{Client, types as sdk};
use futures::future::try_join_all;
use itertools::Itertools;
use netmend_core::id::ResourceId;
use netmend_core::model::{Backend, Balancer, BalancerType, Listener, Member, Pool};
use netmend_core::ports::{TCP, UDP};
use netmend_engine::cloud::CloudError;

use crate::api::{Limits, WholeXml, next_page, pages, pages_if_found};
use crate::error::{Malformed, required, required_text};

const CROSS_ZONE: &str = "load_balancing.cross_zone.enabled";

pub(super) const TAGS: &str = "elasticloadbalancing:DescribeTags";

/// Tags only say whose a load balancer is, so a role that may not read them can still trace through it.
pub(super) fn if_allowed<T>(reply: Result<T, CloudError>) -> Result<Option<T>, CloudError> {
    if let Err(CloudError::Denied(_)) = reply { Ok(None) } else { reply.map(Some) }
}

struct Reader<'r> {
    client: Client,
    limits: &'r Limits,
    kind: BalancerType,
}

/// `None` if it does not exist.
pub async fn read(
    config: &SdkConfig,
    limits: &Limits,
    arn: &ResourceId,
    kind: BalancerType,
) -> Result<Option<Balancer>, CloudError> {
    const LISTENERS: &str = "elasticloadbalancing:DescribeListeners";
    const ATTRIBUTES: &str = "elasticloadbalancing:DescribeLoadBalancerAttributes";
    let config = aws_sdk_elasticloadbalancingv2::config::Builder::from(config)
        .interceptor(WholeXml::default());
    let reader = Reader { client: Client::from_conf(config.build()), limits, kind };
    let request = reader.client.describe_listeners().load_balancer_arn(arn.as_str());
    let fetch = |marker| limits.ask(LISTENERS, request.clone().set_marker(marker).send());
    let listed = pages_if_found(LISTENERS, fetch, |page| {
        Ok((required(page.listeners, "it", "list of listeners")?, next_page(page.next_marker)))
    });
    let Some(listed) = listed.await? else { return Ok(None) };
    let attributes =
        reader.client.describe_load_balancer_attributes().load_balancer_arn(arn.as_str());
    let tags = reader.client.describe_tags().resource_arns(arn.as_str());
    let (attributes, tags, groups) = futures::try_join!(
        async { Ok(limits.ask(ATTRIBUTES, Box::pin(attributes.send())).await?) },
        async { if_allowed(limits.ask(TAGS, Box::pin(tags.send())).await.map_err(Into::into)) },
        try_join_all(listed.iter().map(|it| reader.groups_of(it))),
    )?;
    let crosses_zones = kind == BalancerType::Application
        || attributes
            .attributes()
            .iter()
            .any(|it| it.key() == Some(CROSS_ZONE) && it.value() == Some("true"));
    let pools =
        try_join_all(groups.iter().flatten().unique().map(|it| reader.pool(it, crosses_zones)))
            .await?;
    let pools = BTreeMap::from_iter(pools);
    let each = listed.iter().zip(&groups).flat_map(|(listener, groups)| {
        let protocols: &[u8] = match listener.protocol().map_or("", sdk::ProtocolEnum::as_str) {
            "UDP" | "QUIC" => &[UDP],
            "TCP_UDP" | "TCP_QUIC" => &[TCP, UDP],
            _ => &[TCP],
        };
        let port = listener.port.and_then(|it| u16::try_from(it).ok());
        let pools = groups.iter().filter_map(|it| pools.get(it)).cloned().collect_vec();
        protocols.iter().filter_map(move |&protocol| {
            Some(Listener { protocol, port: port?, pools: pools.clone() })
        })
    });
    let tags = tags.iter().flat_map(|it| it.tag_descriptions()).flat_map(|it| it.tags());
    let tags = tags
        .filter_map(|it| Some((it.key()?.to_owned(), it.value().unwrap_or_default().to_owned())));
    Ok(Some(Balancer { id: arn.clone(), listeners: each.collect(), tags: tags.collect() }))
}

impl Reader<'_> {
    /// The target groups to which a listener, or any of its rules, forwards.
    async fn groups_of(&self, listener: &sdk::Listener) -> Result<Vec<String>, CloudError> {
        const ACTION: &str = "elasticloadbalancing:DescribeRules";
        let mut actions = listener.default_actions().to_vec();
        if self.kind == BalancerType::Application {
            let request =
                self.client.describe_rules().set_listener_arn(listener.listener_arn.clone());
            let fetch = |marker| self.limits.ask(ACTION, request.clone().set_marker(marker).send());
            let rules = pages(ACTION, fetch, |page| {
                Ok((required(page.rules, "it", "list of rules")?, next_page(page.next_marker)))
            });
            actions.extend(rules.await?.into_iter().flat_map(|it| it.actions.unwrap_or_default()));
        }
        let groups = actions.iter().flat_map(|action| {
            let weighted = action.forward_config().into_iter().flat_map(|it| it.target_groups());
            let used = weighted.filter(|it| it.weight != Some(0)).map(|it| it.target_group_arn());
            used.chain([action.target_group_arn()]).flatten()
        });
        Ok(groups.unique().map(str::to_owned).collect())
    }

    async fn pool(&self, arn: &str, crosses_zones: bool) -> Result<(String, Pool), CloudError> {
        const HEALTH: &str = "elasticloadbalancing:DescribeTargetHealth";
        const ATTRIBUTES: &str = "elasticloadbalancing:DescribeTargetGroupAttributes";
        let (health, attributes) = futures::try_join!(
            self.limits.ask(
                HEALTH,
                Box::pin(self.client.describe_target_health().target_group_arn(arn).send())
            ),
            self.limits.ask(
                ATTRIBUTES,
                Box::pin(
                    self.client.describe_target_group_attributes().target_group_arn(arn).send()
                )
            ),
        )?;
        let flag = |key| {
            attributes.attributes().iter().find(|it| it.key() == Some(key))?.value()?.parse().ok()
        };
        let members = required(health.target_health_descriptions, "it", "list of targets")
            .and_then(|all| all.iter().map(member).flatten_ok().try_collect());
        let members: Vec<Member> = members.map_err(|why| why.in_reply_to(HEALTH))?;
        let has_instances = members.iter().any(|it| matches!(it.target, Backend::Instance(_)));
        let keeps_source = self.kind == BalancerType::Network
            && flag("preserve_client_ip.enabled").unwrap_or(has_instances);
        Ok((
            arn.to_owned(),
            Pool {
                members,
                keeps_source,
                crosses_zones: flag(CROSS_ZONE).unwrap_or(crosses_zones),
            },
        ))
    }
}

fn member(it: &sdk::TargetHealthDescription) -> Result<Option<Member>, Malformed> {
    let target = required(it.target(), "a target", "id")?;
    let id = required_text(target.id(), "a target", "id")?;
    let healthy =
        match required(it.target_health().and_then(|it| it.state()), id, "state")?.as_str() {
            // The second means that health checks are off.
            "healthy" | "unavailable" => true,
            "unhealthy" | "initial" => false,
            _ => return Ok(None),
        };
    let backend = match id.parse() {
        Ok(address) => Backend::Address(address),
        Err(_) if id.starts_with("i-") => Backend::Instance(ResourceId::new(id)),
        Err(_) => Backend::Other(id.to_owned()),
    };
    let port = target.port.and_then(|it| it.try_into().ok()).unwrap_or_default();
    Ok(Some(Member {
        target: backend,
        port,
        healthy,
        health_port: it.health_check_port().and_then(|it| it.parse().ok()),
    }))
}
