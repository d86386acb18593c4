//! What a deletion asks for as proof: a gateway's traffic, and every use of a subnet or an address.

use std::time::Duration;

use jiff::Timestamp;
use netmend_core::model::Kind;
use netmend_tests::azure::{CAPZ, Reply, subnet};
use serde_json::{Value, json};

use super::{assert_fails, start};

#[tokio::test]
async fn traffic_ends_with_the_latest_period_that_had_outbound_packets() {
    let (arm, client) = start();
    let [nat, other] = ["ci", "other"].map(|name| arm.dead_cluster(CAPZ, name).nat);
    let last = async || {
        let listing = client.read(Kind::Traffic, &nat).await.unwrap();
        listing.resources.traffic.first().map(|it| it.last)
    };
    arm.packet(&nat, "In", Duration::ZERO);
    arm.packet(&nat, "Out", Duration::from_hours(16 * 24));
    arm.packet(&other, "Out", Duration::ZERO);
    assert_eq!(last().await, None);

    let within = Duration::from_mins(2);
    for ago in [14 * 24 * 60, 150, 121, 30, 0].map(Duration::from_mins) {
        let sent = Timestamp::now() - ago;
        arm.packet(&nat, "Out", ago);
        let last = last().await.unwrap();
        assert!(sent <= last && last <= (sent + within).min(Timestamp::now()), "{sent}: {last}");
    }
    arm.remove(&nat);
    assert_eq!(last().await, None);
}

#[tokio::test]
async fn only_a_whole_metric_says_anything_of_traffic_and_only_a_denial_is_a_missing_permission() {
    let (arm, client) = start();
    let nat = arm.dead_cluster(CAPZ, "ci").nat;
    let answered = async |reply| {
        arm.heal();
        arm.fail("GET", "/metrics", usize::MAX, reply);
        client.read(Kind::Traffic, &nat).await
    };
    let metric = |metric: Value| Reply::json(200, &json!({ "value": [metric] }));
    let point = |point: Value| metric(json!({ "timeseries": [{ "data": [point] }] }));
    let at = "2020-01-01T00:00:00Z";
    for silent in [metric(json!({ "timeseries": [] })), point(json!({ "timeStamp": at }))] {
        assert_eq!(answered(silent).await.unwrap().resources.traffic, []);
    }
    let undirected = answered(point(json!({ "timeStamp": at, "total": 1 }))).await;
    assert_eq!(undirected.unwrap().resources.traffic.len(), 1);

    for (reply, cause) in [
        (Reply::json(200, &json!({})), "value"),
        (Reply::json(200, &json!({ "value": [] })), "PacketCount"),
        (metric(json!({})), "timeseries"),
        (metric(json!({ "timeseries": [], "errorCode": "Throttled" })), "Throttled"),
        (point(json!({ "timeStamp": at, "total": "many" })), "total"),
        (Reply::error(400, "BadRequest", ""), "BadRequest"),
        (Reply::error(404, "InvalidResourceNamespace", ""), "InvalidResourceNamespace"),
    ] {
        assert_fails(answered(reply).await, "Failed", cause);
    }
    arm.heal();
    arm.set(|arm| arm.revoked.push("Microsoft.Insights/metrics/read".into()));
    let denied = client.read(Kind::Traffic, &nat).await;
    assert_fails(denied, "Denied", "Microsoft.Insights/metrics/read is not allowed");
}

#[tokio::test]
async fn a_scale_set_is_in_the_subnet_of_every_address_of_every_interface() {
    let (arm, client) = start();
    let dead = arm.dead_cluster(CAPZ, "ci");
    let [a, b, c] = ["a", "b", "c"].map(|name| subnet(&dead.vnet, name));
    let interface = |subnets: [&str; 2]| {
        let addresses = subnets.map(|id| json!({ "properties": { "subnet": { "id": id } } }));
        json!({ "properties": { "ipConfigurations": addresses } })
    };
    let read = async |interfaces: Value| {
        let profile = json!({ "networkProfile": { "networkInterfaceConfigurations": interfaces } });
        let properties = json!({ "virtualMachineProfile": profile });
        arm.resource(&dead.group, "Compute/virtualMachineScaleSets/agents", properties);
        client.list(Kind::Machine, super::Filter::All).await.unwrap()
    };
    let listing = read(json!([interface([&a, &b]), interface([&a, &c])])).await;
    let set = &listing.resources.machines[0];
    let subnets = set.subnet.iter().chain(&set.other_subnets).map(ToString::to_string);
    assert_eq!(subnets.collect::<Vec<_>>(), [&*a, &b, &c]);

    for odd in [json!("a"), json!([interface([&a, ""])])] {
        assert_eq!(read(odd).await.unreadable.len(), 1);
    }
}

#[tokio::test]
async fn a_subnet_has_the_addresses_that_its_service_endpoints_name() {
    let (arm, client) = start();
    let dead = arm.dead_cluster(CAPZ, "ci");
    let read = async |identifier: Value| {
        let endpoints = json!([
            { "service": "Microsoft.Sql" },
            { "service": "Microsoft.Storage", "networkIdentifier": identifier },
        ]);
        arm.set_property(&dead.nodes, "serviceEndpoints", endpoints);
        client.read(Kind::Network, &dead.vnet).await.unwrap()
    };
    let subnets = read(json!({ "id": dead.address })).await.resources.subnets;
    let named = subnets.iter().flat_map(|it| &it.addresses).map(ToString::to_string);
    assert_eq!(named.collect::<Vec<_>>(), [&*dead.address]);
    assert_eq!(read(json!({})).await.unreadable.len(), 1);
}
