//! Azure Monitor's count of a NAT gateway's packets. It is synthetic, and follows the API's reference.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::rules::refuse_if;
use super::store::Store;
use super::{Call, Estate, Reply};

pub const TYPE: &str = "Microsoft.Insights/metrics";

pub struct Packet {
    /// The gateway's id, in lower case.
    nat: String,
    direction: &'static str,
    at: Timestamp,
}

impl Estate {
    /// Records a packet that went `In` or `Out` through a gateway, so long ago.
    pub fn packet(&self, nat: &str, direction: &'static str, ago: Duration) {
        let packet = Packet { nat: nat.to_lowercase(), direction, at: Timestamp::now() - ago };
        self.store().packets.push(packet);
    }
}

pub fn answer(store: &Store, call: &Call) -> Result<Reply, Reply> {
    let nat = call.path.rsplit_once("/providers/").unwrap().0.to_lowercase();
    refuse_if(store.get(&nat).is_none(), 404, "ResourceNotFound", &format!("No {nat}."))?;
    let bad = |name: &str| Reply::error(400, "BadRequest", &format!("That {name} is not served."));
    let given = |name: &str| call.query.get(name).map_or("", String::as_str);
    let fixed = [
        ("api-version", "2023-10-01"),
        ("metricnames", "PacketCount"),
        ("aggregation", "Total"),
        ("$filter", "Direction eq '*'"),
    ];
    if let Some((name, _)) = fixed.iter().find(|(name, value)| given(name) != *value) {
        return Err(bad(name));
    }
    let period = match given("interval") {
        "PT1M" => SignedDuration::from_mins(1),
        "PT1H" => SignedDuration::from_hours(1),
        _ => return Err(bad("interval")),
    };
    let (from, to) = (given("timespan").split_once('/'))
        .and_then(|(from, to)| from.parse::<Timestamp>().ok().zip(to.parse::<Timestamp>().ok()))
        .ok_or_else(|| bad("timespan"))?;

    let series = ["In", "Out"].map(|direction| {
        let packets = store.packets.iter().filter(|it| it.nat == nat && it.direction == direction);
        let starts = std::iter::successors(Some(from), |start| Some(*start + period));
        let points = starts.take_while(|start| *start < to).map(|start| {
            let count =
                packets.clone().filter(|it| (start..start + period).contains(&it.at)).count();
            json!({ "timeStamp": start, "total": count as f64 })
        });
        json!({
            "metadatavalues": [{ "name": { "value": "direction" }, "value": direction }],
            "data": points.collect::<Value>(),
        })
    });
    let metric =
        json!({ "name": { "value": "PacketCount" }, "timeseries": series, "errorCode": "Success" });
    Ok(Reply::json(200, &json!({ "interval": given("interval"), "value": [metric] })))
}
