//! A NAT gateway's traffic from inside, by its metrics in Azure Monitor.

use jiff::{SignedDuration, Timestamp};
use netmend_core::id::{NatId, ResourceId};
use netmend_core::inventory::Listing;
use netmend_core::model::{Resources, Traffic};
use serde::Deserialize;

use crate::arm::{Arm, ArmError, Cause};
use crate::decode::{Decoded, typed};

const PERMISSION: &str = "Microsoft.Insights/metrics/read";
const METRIC: &str = "PacketCount";

/// The two periods that the metric has, each with its name.
type Period = (&'static str, SignedDuration);
const MINUTE: Period = ("PT1M", SignedDuration::from_mins(1));
const HOUR: Period = ("PT1H", SignedDuration::from_hours(1));

#[derive(Deserialize)]
struct Reply {
    value: Vec<Metric>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metric {
    error_code: Option<String>,
    timeseries: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    #[serde(default, rename = "metadatavalues")]
    dimensions: Vec<Dimension>,
    data: Vec<Point>,
}

#[derive(Deserialize)]
struct Dimension {
    value: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Point {
    time_stamp: Timestamp,
    total: Option<f64>,
}

/// The whole span by the minute would be megabytes, so all but its end is first read by the hour.
pub async fn read(arm: &Arm, nat: &ResourceId) -> Result<Listing, ArmError> {
    let now = Timestamp::now();
    // Periods count from the start. With a round one, every read gives the same packets the same time.
    let hours = now.as_second() / HOUR.1.as_secs();
    let this_hour = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(hours);
    let lately = this_hour - HOUR.1;
    let ends = futures::try_join!(
        last_packets(arm, nat, [this_hour - Traffic::SPAN, lately], HOUR),
        last_packets(arm, nat, [lately, now + MINUTE.1], MINUTE),
    )?;
    let end = match ends {
        // Packets must not seem to move to the end of their hour as they grow old.
        (Some(end), None) => {
            let hour = [end.checked_sub(HOUR.1).unwrap_or(end), end];
            last_packets(arm, nat, hour, MINUTE).await?.or(Some(end))
        }
        (_, end) => end,
    };
    let last = end.map(|end| Traffic::new(NatId(nat.clone()), end.min(now)));
    Ok(Resources { traffic: last.into_iter().collect(), ..Resources::default() }.into())
}

/// The end of the latest period with packets.
async fn last_packets(
    arm: &Arm,
    nat: &ResourceId,
    [from, to]: [Timestamp; 2],
    (interval, length): Period,
) -> Result<Option<Timestamp>, ArmError> {
    let path = format!("{nat}/providers/Microsoft.Insights/metrics");
    let (call, timespan) = (format!("GET {path}"), format!("{from:.0}/{to:.0}"));
    let parameters = [
        ("metricnames", METRIC),
        ("aggregation", "Total"),
        ("timespan", &timespan),
        ("interval", interval),
        // A filter for one direction would match nothing, and look idle, if it were spelt wrongly.
        ("$filter", "Direction eq '*'"),
    ];
    let reply = match arm.query(&path, &parameters).await {
        Ok(reply) => reply,
        Err(error) => {
            return match error.cause {
                Cause::Absent => Ok(None),
                Cause::Forbidden => {
                    let lacks = format!("{PERMISSION} is not allowed");
                    Err(ArmError::new(Cause::Forbidden, &lacks, &error.to_string()))
                }
                Cause::Throttled => Err(error),
                // netmend can go on without a read that it is denied, so no other refusal may pass
                // for that.
                _ => Err(error.into_failure()),
            };
        }
    };
    let start = typed(&reply).and_then(latest_outbound);
    let start =
        start.map_err(|why| ArmError::failure(&call, &format!("cannot use the reply: {why}")))?;
    Ok(start.map(|start| start.checked_add(length).unwrap_or(to)))
}

/// When that period started. Any series counts that is not marked as inbound.
fn latest_outbound(reply: Reply) -> Decoded<Option<Timestamp>> {
    let Ok([metric]) = <[Metric; 1]>::try_from(reply.value) else {
        return Err(format!("it does not have the one metric {METRIC}"));
    };
    // A call can succeed while its metric fails.
    if let Some(code) = metric.error_code.filter(|code| code != "Success") {
        return Err(format!("the metric's result is {code}"));
    }
    let is_in = |it: &Dimension| it.value.as_ref().is_some_and(|it| it.eq_ignore_ascii_case("in"));
    let outbound = metric.timeseries.into_iter().filter(|it| !it.dimensions.iter().any(is_in));
    let points = outbound.flat_map(|series| series.data);
    Ok(points.filter(|it| it.total.is_some_and(|sum| sum != 0.0)).map(|it| it.time_stamp).max())
}
