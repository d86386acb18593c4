//! Recordings of real AWS, through the real decoders. API recordings are boto3's JSON, so they are
//! turned back into XML for the SDK to parse.

use std::path::Path;

use netmend_aws::Aws;
use netmend_core::id::{ResourceId, Scope};
use netmend_core::inventory::Filter;
use netmend_core::model::{Kind, Resources};
use netmend_core::route::Hop;
use netmend_core::step::Step;
use netmend_core::work::{Effect, Focus, Work};
use netmend_engine::cloud::{Cloud, CloudError};
use netmend_engine::event::Request;
use netmend_engine::event::aws::{Batch, decode};
use netmend_tests::aws::{Call, Proxy, Reply, events, xml};
use serde_json::{Value, json};

use crate::events::{is_ignored, on, work};
use crate::support::{assert_says, by_id, mock, read, scope, sorted};

fn recording(name: &str) -> Value {
    let folder = std::env::var_os("NETMEND_RECORDINGS").unwrap();
    let path = Path::new(&folder).join(format!("aws/{name}.json"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn snapshot(name: &str) -> Value {
    recording(&format!("snapshots/{name}"))["recorded-content"].take()
}

/// EC2's element for a field of boto3's.
fn ec2_name(field: &str) -> String {
    match field {
        "RouteTables" | "Subnets" | "NatGateways" | "Routes" | "Associations" | "Tags"
        | "PropagatingVgws" => format!("{}Set", ec2_name(&field[..field.len() - 1])),
        "NatGatewayAddresses" => "natGatewayAddressSet".into(),
        _ => field[..1].to_lowercase() + &field[1..],
    }
}

fn render(value: &Value, ec2: bool, parent: &str) -> String {
    let element = |name: &str, value| format!("<{name}>{}</{name}>", render(value, ec2, name));
    match value {
        Value::Object(fields) if ec2 => {
            fields.iter().map(|(k, v)| element(&ec2_name(k), v)).collect()
        }
        Value::Object(fields) => fields.iter().map(|(name, value)| element(name, value)).collect(),
        Value::Array(items) => {
            let name = if ec2 { "item" } else { &parent[..parent.len() - 1] };
            items.iter().map(|item| element(name, item)).collect()
        }
        Value::String(text) => xml::escape(text),
        other => other.to_string(),
    }
}

fn wire(call: &Call, data: &Value) -> Reply {
    match data.get("Error") {
        Some(error) => {
            call.error(400, error["Code"].as_str().unwrap(), error["Message"].as_str().unwrap())
        }
        None => call.answer(&render(data, call.service == "ec2", "")),
    }
}

/// Answers these actions with this data, and any other with nothing.
fn replay<const N: usize>(answers: [(&'static str, Value); N]) -> (Aws, Proxy) {
    mock(move |call| match answers.iter().find(|(action, _)| *action == call.action) {
        Some((_, data)) => wire(call, data),
        None => call.answer(""),
    })
}

fn api(name: &'static str) -> (&'static str, Value) {
    (name.split('-').next().unwrap(), recording(&format!("api/{name}"))["data"].take())
}

/// Reads a recorded listing, and checks that no item and no tag was lost.
async fn listing(kind: Kind, name: &'static str) -> Resources {
    let (action, data) = api(name);
    let recorded = data[&action["Describe".len()..]].as_array().unwrap().clone();
    let (aws, _proxy) = replay([(action, data)]);
    let resources = read(&aws, kind, Filter::All).await.unwrap().resources;
    let as_json = json!(resources);
    let decoded = xml::items(as_json.as_object().unwrap().values().next().unwrap());
    assert_eq!(decoded.len(), recorded.len(), "{name}");
    for (decoded, recorded) in decoded.iter().zip(&recorded) {
        for tag in xml::items(&recorded["Tags"]) {
            assert_eq!(decoded["tags"][tag["Key"].as_str().unwrap()], tag["Value"]);
        }
        assert_eq!(xml::items(&decoded["routes"]).len(), xml::items(&recorded["Routes"]).len());
    }
    resources
}

#[test]
#[cfg_attr(not(recordings), ignore = "needs NETMEND_RECORDINGS")]
fn cloudtrail_records_name_the_narrowest_place_bare_or_in_a_synthetic_envelope() {
    let vpc = || Some(on(Kind::Network, "vpc-06fe1a64761a0f720"));
    for (name, focus) in [
        ("CreateSubnet", vpc()),
        ("CreateRouteTable", vpc()),
        ("CreateNatGateway", vpc()),
        ("AssociateRouteTable", Some(on(Kind::Subnet, "subnet-0ed352584ab4aa265"))),
        ("CreateRoute-igw", Some(on(Kind::Table, "rtb-0c7c2f4aff3677054"))),
        ("CreateRoute-nat", Some(on(Kind::Table, "rtb-0d4916f528a90fa4e"))),
        ("DeleteRoute", Some(on(Kind::Table, "rtb-06711e8f3a624506d"))),
        ("DisassociateRouteTable", Some(Focus::Tagged)),
        ("DeleteRouteTable", Some(Focus::Tagged)),
        ("DeleteSubnet", Some(Focus::Tagged)),
        ("DeleteNatGateway", Some(Focus::Tagged)),
        ("CreateTags", None),
        ("DeleteVpc", None),
        ("ReleaseAddress", None),
        ("failed-CreateVpc", None),
        ("failed-DescribeRouteTables", None),
    ] {
        let record = recording(&format!("cloudtrail/{name}"));
        let wrapped = events::envelope("aws.ec2", "AWS API Call via CloudTrail", record.clone());
        let Some(focus) = focus else {
            assert!(is_ignored(&record) && is_ignored(&wrapped), "{name}");
            continue;
        };
        assert_eq!(work(&wrapped).focus, focus, "{name}");
        let bare = work(&record);
        assert_eq!((bare.scope, bare.focus), (Scope::aws("123456789012", "us-east-1"), focus));
        let trigger = bare.trigger.unwrap();
        assert_eq!(trigger.effect == Effect::MayDetach, name == "DisassociateRouteTable");
        assert_eq!(
            json!([trigger.id, trigger.at]),
            json!([record["eventID"], record["eventTime"]])
        );
        assert_says(trigger.writer.unwrap(), &["user/example-user (Terraform)"]);
    }
}

#[test]
#[cfg_attr(not(recordings), ignore = "needs NETMEND_RECORDINGS")]
fn real_envelopes_are_understood() {
    assert!(is_ignored(&recording("eventbridge/envelope-global-service")));
    let mut event = recording("eventbridge/envelope-ec2-assumed-role");
    assert!(is_ignored(&event));
    event["detail"]["eventName"] = "DisassociateRouteTable".into();
    let Work { scope, trigger, .. } = work(&event);
    assert_eq!(scope, Scope::aws("123456789012", "us-west-2"));
    assert_eq!(trigger.unwrap().writer.unwrap().identity, "arn:aws:iam::123456789012:role/c7nbot");

    let schedule = snapshot("events-scheduled-via-sqs")["messages-first"][0]["Body"].take();
    let mut letter = snapshot("lambda-async-failure-destination");
    let letter = &mut letter["receive_message_result"]["Messages"][0]["Body"];
    letter["requestPayload"] = schedule.clone();
    for event in [&schedule, letter] {
        assert_eq!(decode(event, &[]).unwrap(), [Request::Sweep]);
    }

    let batch =
        &snapshot("lambda-sqs-partial-batch")["first_invocation"]["Messages"][0]["Body"]["event"];
    let ids =
        Batch::of(batch, &[]).unwrap().unwrap().messages.into_iter().map(|message| message.id);
    assert_eq!(sorted(ids), ["<uuid:1>", "<uuid:2>", "<uuid:3>", "<uuid:4>"]);
}

#[tokio::test]
#[cfg_attr(not(recordings), ignore = "needs NETMEND_RECORDINGS")]
async fn route_tables_are_read() {
    let tables = listing(Kind::Table, "DescribeRouteTables-blackhole").await.tables;
    assert!(tables[2].main);
    assert_eq!(sorted(tables[2].associations.iter().map(|it| &it.with)), ["subnet-3766a96e"]);
    let route = &tables[2].routes[0];
    assert!(route.blackhole && matches!(route.via, Hop::Instance { .. }));
    assert_eq!(route.to_string(), "10.244.1.0/24 via eni-961cc8ce");

    let tables = listing(Kind::Table, "DescribeRouteTables-cross-az").await.tables;
    let plain: Vec<_> = tables[0].routes.iter().map(|route| route.is_plain()).collect();
    assert_eq!(plain, [false, true, false, false], "local, Internet and two endpoints");
    assert!(tables.iter().flat_map(|it| &it.routes).any(|route| matches!(route.via, Hop::Nat(_))));

    let tables = listing(Kind::Table, "DescribeRouteTables-main-and-explicit").await.tables;
    let shape: Vec<_> = tables.iter().map(|it| (it.main, it.associations.len())).collect();
    assert_eq!(shape[..3], [(true, 0), (true, 0), (false, 1)]);

    let tables = snapshot("ec2-route-table-association")["route_tables"].take();
    let (aws, _proxy) = replay([("DescribeRouteTables", json!({"RouteTables": tables}))]);
    let tables = read(&aws, Kind::Table, Filter::All).await.unwrap().resources.tables;
    assert_eq!(sorted(&tables[0].associations[0].id), ["<association_id:1>"]);
}

#[tokio::test]
#[cfg_attr(not(recordings), ignore = "needs NETMEND_RECORDINGS")]
async fn subnets_and_nat_gateways_are_read() {
    let subnet = listing(Kind::Subnet, "DescribeSubnets-cross-az").await.subnets.remove(0);
    assert_eq!(json!([subnet.zone, subnet.ranges]), json!(["us-west-2c", ["10.0.1.0/25"]]));
    let subnet = listing(Kind::Subnet, "DescribeSubnets-eksctl").await.subnets.remove(0);
    assert_eq!(subnet.network.as_str(), "vpc-072f438c953672ace");

    let nat = listing(Kind::Nat, "DescribeNatGateways-cross-az").await.nats.remove(0);
    assert_eq!(sorted(nat.addresses), ["eipalloc-09782b698bb6a4eb0"]);
    let nat = listing(Kind::Nat, "DescribeNatGateways-2017").await.nats.remove(0);
    assert_eq!(json!([nat.subnet, nat.state]), json!(["subnet-0000000", "ready"]));
}

#[tokio::test]
#[cfg_attr(not(recordings), ignore = "needs NETMEND_RECORDINGS")]
async fn zones_are_read() {
    let (aws, _proxy) = replay([api("ListHostedZones-linked-service")]);
    let zones = read(&aws, Kind::Zone, Filter::All).await.unwrap().resources.zones;
    let seen: Value = zones.iter().map(|it| json!([it.id, it.public, it.linked_service])).collect();
    let cloud_map = json!(["Z2UGBO0SA2RMJ1", false, "servicediscovery.amazonaws.com"]);
    assert_eq!(seen, json!([cloud_map, ["Z20H1474487I0O", true, null]]));

    // The three recordings are of different zones, so this one takes the others' id and name.
    let id = "Z016061795MC0AU0Z2UW";
    let mut zone = snapshot("route53-private-zone")["get_hosted_zone"].take();
    zone["HostedZone"]["Id"] = format!("/hostedzone/{id}").into();
    zone["HostedZone"]["Name"] = "custodian.net.".into();
    let (aws, _proxy) = replay([
        ("GetHostedZone", zone),
        api("ListTagsForResources"),
        api("ListResourceRecordSets"),
    ]);
    let zones = read(&aws, Kind::Zone, by_id(id)).await.unwrap().resources.zones;
    assert_eq!(json!([zones[0].public, zones[0].tags]), json!([false, {"TestTag": "yes"}]));
    let contents = read(&aws, Kind::ZoneContents, by_id(id)).await.unwrap().resources.zone_contents;
    let records = &contents[0].records;
    let names: Vec<_> = records.iter().map(|record| &record.name).collect();
    assert_eq!(names, ["@", "@", "test"]);
    let saved: Value = records.iter().map(|record| record.data.clone()).collect();
    assert_eq!(saved, api("ListResourceRecordSets").1["ResourceRecordSets"]);
    assert_eq!(contents[0].links.len(), 1);
}

#[tokio::test]
#[cfg_attr(not(recordings), ignore = "needs NETMEND_RECORDINGS")]
async fn replies_to_deletions_and_events_are_understood() {
    let address = json!({"AddressesSet": [{"AllocationId": "x1"}]});
    for (kind, name, refused) in [
        (Kind::Zone, "DeleteHostedZone", false),
        (Kind::Zone, "DeleteHostedZone-not-empty", true),
        (Kind::Nat, "DeleteNatGateway", false),
        (Kind::Address, "ReleaseAddress-error", false),
    ] {
        let (aws, proxy) = replay([api(name), ("DescribeAddresses", address.clone())]);
        let step = Step::Delete { kind, id: ResourceId::new("x1"), uid: None, etag: None };
        let error = aws.write(&scope(kind), &step, "").await.err();
        assert_eq!(
            error.map(|error| matches!(error, CloudError::Changed(_))),
            refused.then_some(true)
        );
        assert_eq!(proxy.writes(), [api(name).0]);
    }

    for (name, entries, sent) in
        [("events-put-entry-failure", 1, false), ("events-put-missing-bus", 2, true)]
    {
        let reply = Reply::ok(snapshot(name)["put-events"].to_string());
        let (aws, _proxy) = mock(move |_| reply.clone());
        let work = vec![Work::sweep(scope(Kind::Table)); entries];
        assert_eq!(aws.bus("b").fan_out(&work).await.is_ok(), sent, "{name}");
    }
}
