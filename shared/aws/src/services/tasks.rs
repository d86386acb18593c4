//! What starts ECS tasks in a VPC: ECS's services, Scheduler's schedules and EventBridge's rules.

use aws_config::SdkConfig;
use aws_sdk_ecs::types::Service;
use futures::future::try_join_all;
use itertools::Itertools;
use netmend_core::id::{ResourceId, SubnetId};
use netmend_core::model::Task;
use netmend_engine::cloud::CloudError;

use crate::api::{JsonList, Limits, next_page, pages};
use crate::error::{Malformed, required, required_text};

type Tasks = Result<Vec<Task>, CloudError>;

/// Every task runs in an ECS cluster, so a region without one costs a single call.
pub async fn read(config: &SdkConfig, limits: &Limits) -> Tasks {
    const LIST: &str = "ecs:ListClusters";
    let ecs = aws_sdk_ecs::Client::new(config);
    let fetch = |token| limits.ask(LIST, ecs.list_clusters().set_next_token(token).send());
    let clusters: Vec<String> = pages(LIST, fetch, |page| {
        Ok((required(page.cluster_arns, "it", "list of clusters")?, next_page(page.next_token)))
    })
    .await?;
    if clusters.is_empty() {
        return Ok(Vec::new());
    }
    let (services, schedules, rules) = futures::try_join!(
        try_join_all(clusters.iter().map(|cluster| services(&ecs, limits, cluster))),
        Box::pin(schedules(config, limits)),
        Box::pin(rules(config, limits, &clusters)),
    )?;
    let all = services.into_iter().flatten().chain(schedules).chain(rules);
    Ok(all.filter(|it| !it.subnets.is_empty()).collect())
}

fn task<'a>(arn: &str, what: &str, subnets: impl IntoIterator<Item = &'a String>) -> Task {
    let id = ResourceId::new(arn);
    let subnets = subnets.into_iter().map(|id| SubnetId::new(id)).unique().collect();
    Task { name: format!("{what} {}", id.name()), id, subnets }
}

async fn services(ecs: &aws_sdk_ecs::Client, limits: &Limits, cluster: &str) -> Tasks {
    const LIST: &str = "ecs:ListServices";
    const DESCRIBE: &str = "ecs:DescribeServices";
    let request = ecs.list_services().cluster(cluster).max_results(100);
    let fetch = |token| limits.ask(LIST, request.clone().set_next_token(token).send());
    let arns: Vec<String> = pages(LIST, fetch, |page| {
        Ok((required(page.service_arns, cluster, "list of services")?, next_page(page.next_token)))
    })
    .await?;
    let describe = async |some: &[String]| -> Tasks {
        let request = ecs.describe_services().cluster(cluster).set_services(Some(some.to_vec()));
        let reply = limits.ask(DESCRIBE, Box::pin(request.send())).await?;
        // A service that has gone since it was listed is reported as missing.
        let gone = reply.failures().iter().filter(|it| it.reason() == Some("MISSING")).count();
        let is_whole = reply.services().len() + gone == some.len();
        required(is_whole.then_some(reply.services()), cluster, "description of each service")
            .and_then(|services| services.iter().map(service).collect())
            .map_err(|why| why.in_reply_to(DESCRIBE))
    };
    Ok(try_join_all(arns.chunks(10).map(describe)).await?.concat())
}

/// A deployment or a task set may have other subnets than its service.
fn service(it: &Service) -> Result<Task, Malformed> {
    let networks = (it.network_configuration().into_iter())
        .chain(it.deployments().iter().filter_map(|it| it.network_configuration()))
        .chain(it.task_sets().iter().filter_map(|it| it.network_configuration()));
    let subnets = networks.filter_map(|it| it.awsvpc_configuration()).flat_map(|it| it.subnets());
    Ok(task(required_text(it.service_arn(), "a service", "ARN")?, "service", subnets))
}

async fn schedules(config: &SdkConfig, limits: &Limits) -> Tasks {
    const LIST: &str = "scheduler:ListSchedules";
    const GET: &str = "scheduler:GetSchedule";
    let client = aws_sdk_scheduler::Client::new(config);
    let request = client.list_schedules().max_results(100);
    let page = |token| request.clone().set_next_token(token).customize();
    let fetch = |token| limits.ask(LIST, page(token).interceptor(JsonList("Schedules")).send());
    let all = pages(LIST, fetch, |page| Ok((page.schedules, next_page(page.next_token)))).await?;
    let for_ecs = all.iter().filter(|it| it.target().is_none_or(|it| it.arn().contains(":ecs:")));
    let each = for_ecs.map(|it| async {
        let request =
            client.get_schedule().set_name(it.name.clone()).set_group_name(it.group_name.clone());
        let schedule = match limits.ask(GET, Box::pin(request.send())).await {
            Err(failure) if failure.has_code("ResourceNotFoundException") => return Ok(None),
            reply => reply?,
        };
        let malformed = |why: Malformed| why.in_reply_to(GET);
        let arn = required_text(schedule.arn(), "a schedule", "ARN").map_err(malformed)?;
        let target = required(schedule.target(), arn, "target").map_err(malformed)?;
        let network = target
            .ecs_parameters()
            .and_then(|it| it.network_configuration()?.awsvpc_configuration());
        Ok::<_, CloudError>(network.map(|it| task(arn, "schedule", it.subnets())))
    });
    Ok(try_join_all(each).await?.into_iter().flatten().collect())
}

async fn rules(config: &SdkConfig, limits: &Limits, clusters: &[String]) -> Tasks {
    const LIST: &str = "events:ListEventBuses";
    let client = aws_sdk_eventbridge::Client::new(config);
    let fetch = |token| limits.ask(LIST, client.list_event_buses().set_next_token(token).send());
    let buses: Vec<String> = pages(LIST, fetch, |page| {
        let buses = required(page.event_buses, "it", "list of buses")?.into_iter();
        let arns = buses.map(|bus| required(bus.arn, "a bus", "ARN"));
        Ok((arns.try_collect()?, next_page(page.next_token)))
    })
    .await?;
    let each = buses.iter().map(|bus| rules_on(&client, limits, bus, clusters));
    Ok(try_join_all(each).await?.concat())
}

async fn rules_on(
    client: &aws_sdk_eventbridge::Client,
    limits: &Limits,
    bus: &str,
    clusters: &[String],
) -> Tasks {
    const NAMES: &str = "events:ListRuleNamesByTarget";
    const TARGETS: &str = "events:ListTargetsByRule";
    let names = clusters.iter().map(|cluster| {
        let request = client.list_rule_names_by_target().event_bus_name(bus).target_arn(cluster);
        let fetch = move |token| limits.ask(NAMES, request.clone().set_next_token(token).send());
        pages(NAMES, fetch, |page| {
            Ok((required(page.rule_names, bus, "list of rules")?, next_page(page.next_token)))
        })
    });
    let names = try_join_all(names).await?.concat();
    let each = names.iter().unique().map(|name| async move {
        let request = client.list_targets_by_rule().event_bus_name(bus).rule(name);
        let fetch = |token| limits.ask(TARGETS, request.clone().set_next_token(token).send());
        let targets = pages(TARGETS, fetch, |page| {
            Ok((required(page.targets, name, "list of targets")?, next_page(page.next_token)))
        })
        .await?;
        let networks = targets.iter().filter_map(|it| it.ecs_parameters()?.network_configuration());
        let subnets =
            networks.filter_map(|it| it.awsvpc_configuration()).flat_map(|it| it.subnets());
        let arn = format!("{}/{name}", bus.replacen(":event-bus/", ":rule/", 1));
        Ok(task(&arn, "event rule", subnets))
    });
    try_join_all(each).await
}
