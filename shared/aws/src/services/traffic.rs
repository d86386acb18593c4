//! A NAT gateway's traffic from inside, by its metrics in CloudWatch.

use std::collections::BTreeMap;

use aws_config::SdkConfig;
use aws_sdk_cloudwatch::Client;
use aws_sdk_cloudwatch::types::{
    Dimension, DimensionFilter, Metric, MetricDataQuery, MetricDataResult, MetricStat, StatusCode,
};
use aws_smithy_types::DateTime;
use itertools::Itertools;
use jiff::Timestamp;
use netmend_core::id::{NatId, ResourceId};
use netmend_core::model::Traffic;
use netmend_engine::cloud::CloudError;

use crate::api::{Limits, is_plain, next_page, pages};
use crate::error::{Malformed, lacks, required, unsupported};

const GET: &str = "cloudwatch:GetMetricData";
const NAMESPACE: &str = "AWS/NATGateway";
/// Unlike the count of connections, it takes in UDP and ICMP.
const METRIC: &str = "PacketsInFromSource";
const GATEWAY: &str = "NatGatewayId";
const PERIOD_SECONDS: i32 = 300;

pub async fn read(
    config: &SdkConfig,
    limits: &Limits,
    nat: &ResourceId,
) -> Result<Option<Traffic>, CloudError> {
    if !is_plain(nat) {
        return Err(unsupported(format_args!("reading the traffic of {nat}")));
    }
    let (client, now, period) = (Client::new(config), Timestamp::now(), i64::from(PERIOD_SECONDS));
    let queries = (0..).zip(metrics(&client, limits, nat).await?).map(|(number, metric)| {
        let sum = MetricStat::builder().metric(metric).period(PERIOD_SECONDS).stat("Sum");
        MetricDataQuery::builder().id(format!("m{number}")).metric_stat(sum.build()).build()
    });
    let queries = queries.collect_vec();
    // Periods count from the start. With a round one, every read gives the same packets the same time.
    let this_period = now.as_second() / period * period;
    let request = (client.get_metric_data().set_metric_data_queries(Some(queries.clone())))
        .start_time(DateTime::from_secs(this_period - Traffic::SPAN.as_secs()))
        .end_time(DateTime::from_secs(this_period + period));
    let fetch = |token| limits.ask(GET, request.clone().set_next_token(token).send());
    let results = pages(GET, fetch, |page| {
        let results = required(page.metric_data_results, "it", "list of results")?;
        Ok((results, next_page(page.next_token)))
    })
    .await?;

    check_complete(&queries, &results)?;
    let starts: Vec<_> = (results.iter().map(latest_with_packets).try_collect())
        .map_err(|why| why.in_reply_to(GET))?;
    Ok(starts.into_iter().flatten().max().map(|start| {
        let end = Timestamp::from_second(start.saturating_add(period)).unwrap_or(now);
        Traffic::new(NatId(nat.clone()), end.min(now))
    }))
}

/// A regional gateway has a metric for each zone that it has served, and it leaves a zone that has
/// gone quiet. So the zones come from CloudWatch, and not from the gateway.
async fn metrics(
    client: &Client,
    limits: &Limits,
    nat: &ResourceId,
) -> Result<Vec<Metric>, CloudError> {
    const ACTION: &str = "cloudwatch:ListMetrics";
    let request = (client.list_metrics().namespace(NAMESPACE).metric_name(METRIC))
        .dimensions(DimensionFilter::builder().name(GATEWAY).value(nat.key()).build());
    let fetch = |token| limits.ask(ACTION, request.clone().set_next_token(token).send());
    let mut metrics = pages(ACTION, fetch, |page| {
        Ok((required(page.metrics, "it", "list of metrics")?, next_page(page.next_token)))
    })
    .await?;
    // A new metric has data for a while before it is listed.
    let zonal = (Metric::builder().namespace(NAMESPACE).metric_name(METRIC))
        .dimensions(Dimension::builder().name(GATEWAY).value(nat.key()).build())
        .build();
    if !metrics.contains(&zonal) {
        metrics.push(zonal);
    }
    Ok(metrics)
}

/// A call can succeed while a query in it fails. A query is partial until the last of its pages.
fn check_complete(
    queries: &[MetricDataQuery],
    results: &[MetricDataResult],
) -> Result<(), CloudError> {
    let mut statuses: BTreeMap<_, _> = queries.iter().map(|query| (query.id(), None)).collect();
    for result in results {
        let status = statuses.entry(result.id()).or_default();
        if matches!(status, None | Some(StatusCode::PartialData)) {
            *status = result.status_code.clone();
        }
    }
    match statuses.into_values().find(|status| *status != Some(StatusCode::Complete)) {
        None => Ok(()),
        Some(Some(StatusCode::Forbidden)) => Err(lacks(GET, "the metric is Forbidden")),
        Some(status) => {
            let status = status.as_ref().map_or("missing", StatusCode::as_str);
            Err(Malformed(format!("a metric's result is {status}")).in_reply_to(GET))
        }
    }
}

/// When that period started, in seconds.
fn latest_with_packets(result: &MetricDataResult) -> Result<Option<i64>, Malformed> {
    let (times, sums) = (result.timestamps(), result.values());
    if times.len() != sums.len() {
        return Err(Malformed("a metric's times and values do not pair up".into()));
    }
    Ok(times.iter().zip(sums).filter(|(_, sum)| **sum != 0.0).map(|(time, _)| time.secs()).max())
}
