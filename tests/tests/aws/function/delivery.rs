//! Batches, retries, deadlines and bad input.

use std::time::Duration;

use netmend_core::report::Reason;
use netmend_tests::aws::{Lambda, Moto, events};
use netmend_tests::process;
use serde_json::{Value, json};

use super::{Function, asking_subnet, finding};
use crate::support::assert_says;

fn unrelated() -> Value {
    events::call("ec2", "RunInstances", json!({}))
}

#[test]
fn an_unrelated_event_or_one_outside_the_policy_costs_no_call() {
    let moto = Moto::start();
    let function = Function::deploy(&moto, &["associate"], "");
    let mut elsewhere = events::disassociate("rtbassoc-1");
    elsewhere["region"] = "ap-south-1".into();
    for event in [unrelated(), elsewhere] {
        assert_eq!(function.send(&event).findings, []);
    }
    assert!(moto.proxy.every_call().is_empty());
}

#[test]
fn bad_input_is_refused_by_name_and_the_function_lives_on() {
    let moto = Moto::start();
    let (_, subnet, event) = asking_subnet(&moto);
    let function = Function::deploy(&moto, &["associate"], "");
    let huge = events::call("ec2", "CreateRoute", json!({"routeTableId": "x".repeat(5 << 20)}));
    for (payload, cause) in [
        ("{".into(), "EOF"),
        ("[".repeat(10_000), "recursion limit"),
        ("null".into(), "not an EventBridge event"),
        (json!({"backfill": {"regoins": []}}).to_string(), "regoins"),
        (huge.to_string(), "is not the id of a route table"),
    ] {
        assert_says(function.invoke_raw(payload).unwrap_err(), &[cause]);
    }
    assert!(moto.proxy.every_call().is_empty() && function.log().len() < 1 << 20);
    finding(&function.send(&event), &subnet, Reason::MissingAssociation);
}

#[test]
fn a_bad_policy_or_no_credentials_says_what_to_put_right() {
    let moto = Moto::start();
    let good = format!("version = 1\nledger = '{}'\naws.regions = ['eu-west-3']", moto.ledger());
    let event = events::disassociate("rtbassoc-1");
    for (policy, causes) in [
        (format!("{good}\nenforse = []"), &["line 4", r#"Did you mean \"enforce\"?"#][..]),
        (good.replace("s3://", "az://"), &["s3://"]),
        (good, &["no AWS credentials", "AWS_PROFILE"]),
    ] {
        let env = [("AWS_ENDPOINT_URL", moto.proxy.url()), ("NETMEND_POLICY_TOML", &policy)];
        let lambda = Lambda::start(&process::binary("netmend-lambda"), env);
        assert_says(lambda.invoke(&event).unwrap_err(), causes);
    }
    assert!(moto.proxy.every_call().is_empty());
}

#[test]
fn only_unreadable_and_failed_messages_come_back_and_from_a_fifo_queue_all_after_them() {
    let moto = Moto::start();
    let (_, subnet, event) = asking_subnet(&moto);
    let unreadable = moto.vpc("10.1.0.0/16", &[]);
    let failing = events::call("ec2", "CreateSubnet", json!({"vpcId": unreadable}));
    moto.proxy.on(move |call| {
        (call.filter("vpc-id") == [&unreadable]).then(|| call.error(400, "Unavailable", "injected"))
    });
    let function = Function::deploy(&moto, &["associate"], "");
    let [other, event, failing] = [unrelated(), event, failing].map(|event| event.to_string());

    assert_eq!(function.deliver("work.fifo", [&other, "{", &event]), ["m1", "m2"]);
    assert_eq!(moto.table_of(&subnet), None);
    assert_eq!(function.deliver("work", [&other, "{", &failing, &event]), ["m1", "m2"]);
    assert!(moto.table_of(&subnet).is_some());
    assert_eq!(function.deliver("work.fifo", [&event, &failing, &other]), ["m1", "m2"]);

    let error = function.invoke_raw(failing).unwrap_err();
    assert_eq!(error["errorType"], "Unfinished");
    assert_says(error, &["Unavailable"]);
}

#[test]
fn another_accounts_zone_is_no_failure_but_one_of_its_own_that_cannot_be_read_is() {
    let moto = Moto::start();
    let own = moto.zone("blue.internal", &moto.vpc("10.0.0.0/16", &[]), &[]);
    let function = Function::deploy(&moto, &["cleanup"], "");
    moto.proxy.fail("GetHostedZone", 403, "AccessDenied");
    let linked = ["ZOFTHEEKSSERVICE", &own].map(|zone| {
        events::call("route53", "AssociateVPCWithHostedZone", json!({"hostedZoneId": zone}))
    });
    assert_eq!(function.deliver("work", &linked), ["m1"]);
    assert_eq!(function.send(&linked[0]).findings, []);

    moto.proxy.fail("ListHostedZones", 403, "AccessDenied");
    assert_eq!(function.deliver("work", &linked), ["m0", "m1"]);
}

#[test]
fn a_hundred_events_for_one_network_cost_what_one_does() {
    let moto = Moto::start();
    let (_, subnet, event) = asking_subnet(&moto);
    let function = Function::deploy(&moto, &["associate"], "");
    finding(&function.send(&event), &subnet, Reason::MissingAssociation);
    let calls = [1, 100].map(|count| {
        moto.proxy.forget_calls();
        assert_eq!(function.deliver("work", vec![&event; count]), [""; 0]);
        moto.proxy.calls().len()
    });
    assert!(calls[1] <= calls[0], "{calls:?}");
}

#[test]
fn no_write_starts_near_the_deadline() {
    let moto = Moto::start();
    let (_, subnet, event) = asking_subnet(&moto);
    let env = [("AWS_LAMBDA_FUNCTION_TIMEOUT", "12")];
    let function = Function::deploy_with(&moto, &["associate"], "", &env);
    let once = std::sync::Once::new();
    moto.proxy.on(move |call| {
        call.is_read().then(|| once.call_once(|| std::thread::sleep(Duration::from_millis(6100))));
        None
    });
    assert_eq!(function.deliver("work", [&event]), ["m0"]);
    assert_eq!(moto.table_of(&subnet), None);
}

/// Each subnet has one event, hidden among thousands about other things.
#[test]
fn none_of_ten_thousand_events_is_lost() {
    let moto = Moto::start();
    let owned = [("kubernetes.io/cluster/blue", "owned")];
    let wanted: Vec<_> = (0..20)
        .map(|_| {
            let vpc = moto.vpc("10.0.0.0/16", &[]);
            let subnet = moto.subnet(&vpc, "10.0.0.0/24", 'a', &[("netmend-associate", "blue")]);
            (subnet, moto.table(&vpc, &owned))
        })
        .collect();
    let noise = events::call("ec2", "CreateSubnet", json!({"vpcId": moto.vpc("10.1.0.0/16", &[])}));
    let mut all: Vec<_> = (0..10_000)
        .map(|index| match index % 500 {
            137 => events::create_tags(&wanted[index / 500].0, "netmend-associate", "blue"),
            _ if index % 3 == 0 => unrelated(),
            _ => noise.clone(),
        })
        .collect();
    all.iter_mut().enumerate().for_each(|(index, event)| event["id"] = format!("e{index}").into());
    let function = Function::deploy(&moto, &["associate"], "");

    for batch in all.chunks(400) {
        assert_eq!(function.deliver("work", batch), [""; 0]);
    }
    for (subnet, table) in wanted {
        assert_eq!(moto.table_of(&subnet), Some(table));
    }
    assert_eq!(moto.proxy.writes().len(), 20);
    let records = function.records();
    let ids = records.iter().filter_map(|record| record["event"].as_str());
    assert_eq!(ids.collect::<std::collections::BTreeSet<_>>().len(), 10_000);
}
