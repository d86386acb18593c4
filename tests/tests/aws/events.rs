//! From events to places to look.

use netmend_core::id::{ResourceId, Scope};
use netmend_core::model::Kind;
use netmend_core::work::{Effect, Focus, Work};
use netmend_engine::event::Request;
use netmend_engine::event::aws::{Batch, CALLS, decode};
use netmend_tests::aws::events::{self, WRITER, call, create_tags, envelope, sqs};
use netmend_tests::aws::{ACCOUNT, REGION};
use serde_json::{Value, json};

use crate::support::assert_says;

#[track_caller]
pub fn work(event: &Value) -> Work {
    match &decode(event, &[]).unwrap()[..] {
        [Request::Work(work)] => work.clone(),
        other => panic!("{other:?}"),
    }
}

pub fn is_ignored(event: &Value) -> bool {
    matches!(decode(event, &[]).unwrap()[..], [Request::Ignored(_)])
}

pub fn on(kind: Kind, id: &str) -> Focus {
    Focus::Resource { kind, id: ResourceId::new(id) }
}

fn with(mut event: Value, key: &str, value: &str) -> Value {
    event["detail"][key] = value.into();
    event
}

fn tag_change(service: &str, kind: &str, arn: &str, key: &str) -> Value {
    let detail = json!({"service": service, "resource-type": kind, "changed-tag-keys": [key]});
    let mut event = envelope("aws.tag", "Tag Change on Resource", detail);
    event["resources"] = json!([arn]);
    event
}

#[test]
fn a_replaced_association_may_have_detached_and_names_its_writer() {
    let request = json!({"associationId": "rtbassoc-1", "routeTableId": "rtb-1"});
    let event = call("ec2", "ReplaceRouteTableAssociation", request);
    let Work { scope, focus, trigger } = work(&event);
    assert_eq!((scope, focus), (Scope::aws(ACCOUNT, REGION), on(Kind::Table, "rtb-1")));
    let trigger = trigger.unwrap();
    assert_eq!(
        (trigger.effect, json!(trigger.id), json!(trigger.at)),
        (Effect::MayDetach, event["id"].clone(), event["time"].clone())
    );
    assert_eq!(trigger.writer.unwrap().to_string(), format!("{WRITER} (Terraform)"));
}

#[test]
fn the_only_failed_call_that_counts_is_a_blocked_table_deletion() {
    let request = json!({"routeTableId": "rtb-1"});
    let failed = |name, code| with(call("ec2", name, request.clone()), "errorCode", code);
    let blocked = work(&failed("DeleteRouteTable", "Client.DependencyViolation"));
    assert_eq!(
        (blocked.focus, blocked.trigger.unwrap().effect),
        (on(Kind::Table, "rtb-1"), Effect::DeleteFailed)
    );
    assert!(is_ignored(&failed("DeleteRouteTable", "Client.UnauthorizedOperation")));
    assert!(is_ignored(&failed("DeleteRouteTable", "Client.DryRunOperation")));
    assert!(is_ignored(&failed("DeleteSubnet", "Client.DependencyViolation")));
}

#[test]
fn netmends_own_calls_start_no_loop() {
    let own = "aws-sdk-rust/1.3 os/linux app/netmend";
    for acted_on in CALLS {
        let event = call(&acted_on.source[4..], acted_on.name, json!({}));
        assert!(is_ignored(&with(event, "userAgent", own)), "{}", acted_on.name);
    }
    let deletion = call("ec2", "DeleteRouteTable", json!({"routeTableId": "rtb-1"}));
    let blocked = with(deletion, "errorCode", "Client.DependencyViolation");
    assert!(is_ignored(&with(blocked.clone(), "userAgent", own)));
    assert!(!is_ignored(&with(blocked, "userAgent", "app/netmend-installer")));
}

#[test]
fn tags_count_only_with_a_related_key_on_a_related_resource() {
    let subnet = "arn:aws:ec2:eu-west-3:012345678912:subnet/subnet-1";
    for key in ["netmend-associate", " Netmend-Hold", "kubernetes.io/cluster/blue"] {
        assert_eq!(work(&create_tags("subnet-1", key, "x")).focus, on(Kind::Subnet, "subnet-1"));
        assert_eq!(
            work(&tag_change("ec2", "subnet", subnet, key)).focus,
            on(Kind::Subnet, "subnet-1")
        );
    }
    assert!(is_ignored(&create_tags("rtb-1", "Name", "x")));
    assert!(is_ignored(&create_tags("i-1", "netmend-hold", "x")));
    assert!(is_ignored(&tag_change("ec2", "subnet", subnet, "team")));
    assert!(is_ignored(&tag_change("rds", "subnet", subnet, "netmend-hold")));

    let all =
        json!({"resourcesSet": {"items": [{"resourceId": "vpc-1"}, {"resourceId": "nat-1"}]}});
    assert_eq!(decode(&call("ec2", "DeleteTags", all.clone()), &[]).unwrap().len(), 2);
    assert!(is_ignored(&call("elasticloadbalancing", "DeleteTags", all)));
}

#[test]
fn route_53_work_is_in_no_region() {
    let tagging =
        |kind| json!({"resourceType": kind, "resourceId": "Z1", "removeTagKeys": ["netmend-hold"]});
    for event in [
        call("route53", "ChangeResourceRecordSets", json!({"hostedZoneId": "/hostedzone/Z1"})),
        call("route53", "ChangeTagsForResource", tagging("hostedzone")),
        tag_change("route53", "hostedzone", "arn:aws:route53:::hostedzone/Z1", "netmend-cleanup"),
    ] {
        let Work { scope, focus, .. } = work(&event);
        assert_eq!((scope, focus), (Scope::route53(ACCOUNT), on(Kind::Zone, "Z1")));
    }
    assert!(is_ignored(&call("route53", "ChangeTagsForResource", tagging("healthcheck"))));
}

#[test]
fn an_event_that_anyone_can_send_cannot_claim_that_a_deletion_failed() {
    let request = json!({"routeTableId": "rtb-1"});
    let mut event =
        with(call("ec2", "DeleteRouteTable", request), "errorCode", "DependencyViolation");
    let relayed = envelope("netmend", "netmend work", json!(work(&event)));
    assert_eq!(work(&relayed), Work { trigger: None, ..work(&event) });
    event["source"] = "someone".into();
    assert!(is_ignored(&event));
}

#[test]
fn notices_on_the_bus_ask_for_nothing() {
    assert!(is_ignored(&envelope("netmend", "netmend change", json!({}))));
}

#[test]
fn a_malformed_event_is_refused_with_its_cause() {
    let route = |id: Value| call("ec2", "CreateRoute", json!({"routeTableId": id}));
    let elsewhere = |key: &str, value: &str| {
        let mut event = route("rtb-1".into());
        event[key] = value.into();
        event
    };
    let relayed =
        |scope| envelope("netmend", "netmend work", json!({"scope": scope, "focus": "all"}));
    for (event, cause) in [
        (json!({}), "not an EventBridge event"),
        (json!(7), "not an EventBridge event"),
        (json!({"backfill": {}, "dry_run": true}), "dry_run"),
        (json!({"backfill": {"region": "x"}}), "region"),
        (json!({"Records": [{"eventSource": "aws:s3"}]}), "not a list of SQS messages"),
        (json!({"Records": [{"eventSource": "aws:sqs"}]}), "no messageId"),
        (envelope("aws.ec2", "AWS API Call via CloudTrail", json!(null)), "no eventSource"),
        (route("rtb-*".into()), "`rtb-*` is not the id of a route table"),
        (route("vpc-1".into()), "not the id of a route table"),
        (route("rtb-1\n\u{1b}[2J".into()), r"`rtb-1\n\u{1b}[2J`"),
        (route(json!(1)), "not text"),
        (elsewhere("account", "../1"), "not an account id"),
        (elsewhere("region", "eu.example.test/"), "not a region"),
        (relayed("aws/1/eu-west-3"), "not an account id"),
        (relayed("azure/one"), "not for AWS"),
    ] {
        assert_says(decode(&event, &[]).unwrap_err(), &[cause]);
    }
    let long = decode(&route("é".repeat(100_000).into()), &[]).unwrap_err();
    assert!(long.to_string().len() < 400);
}

#[test]
fn an_unreadable_message_spoils_only_itself() {
    let bodies =
        [events::schedule().to_string(), "{".into(), "[]".into(), r#"{"backfill":{}}"#.into()];
    let batch = Batch::of(&sqs("work", &bodies), &[]).unwrap().unwrap();
    let seen: Vec<_> = batch.messages.iter().map(|m| (&*m.id, m.requests.is_ok())).collect();
    assert_eq!(seen, [("m0", true), ("m1", false), ("m2", false), ("m3", true)]);
    assert!(!batch.ordered && Batch::of(&sqs("work.fifo", &bodies), &[]).unwrap().unwrap().ordered);
}
