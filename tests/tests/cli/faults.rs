//! Answers of the clouds that look final and are not.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use netmend_tests::aws::{Moto, Tool};
use netmend_tests::azure::{Arm, Loopback, Reply, TOKEN};
use serde_json::json;

use crate::shell::finding;
use crate::site::{ENFORCE, aws_section, azure_section, with_policy};
use crate::teardown::clearing;

#[test]
fn an_address_that_ec2_still_ties_to_its_deleted_gateway_is_released_once_it_is_free() {
    let moto = Moto::start();
    let dead =
        moto.dead_cluster(Tool::Eksctl, "ci", &[("netmend-cleanup", "nat address teardown")]);
    let tries = AtomicUsize::new(0);
    moto.proxy.on(move |call| {
        (call.action == "ReleaseAddress").then_some(())?;
        let codes = ["InvalidNetworkInterfaceID.NotFound", "AuthFailure"];
        Some(call.error(400, codes.get(tries.fetch_add(1, Ordering::Relaxed))?, "injected"))
    });
    let report = clearing(moto.env(), &aws_section()).json("apply --yes --wait 5m");
    assert_eq!(finding(&report, &dead.addresses[0])["status"], "applied");
    assert_eq!(moto.proxy.calls_to("ReleaseAddress").len(), 3);
    assert!(!moto.exists(&dead.addresses[0]));
}

#[test]
fn one_throttled_listing_of_scaling_groups_does_not_start_the_wait_again() {
    let moto = Moto::start();
    let dead = moto.dead_cluster(Tool::Eksctl, "ci", &[("netmend-cleanup", "nat teardown")]);
    let shell = with_policy(moto.env(), &aws_section());
    shell.edit("netmend.toml", ENFORCE, r#"enforce = ["cleanup", "teardown"]"#);
    let due =
        || finding(&shell.json("apply --yes"), &dead.nats[0])["until"].as_str().unwrap().to_owned();
    let before = due();

    let was_throttled = Arc::new(AtomicBool::new(false));
    let once = was_throttled.clone();
    moto.proxy.on(move |call| {
        (call.action == "DescribeAutoScalingGroups" && !once.swap(true, Ordering::Relaxed))
            .then(|| call.error(400, "Throttling", "Rate exceeded"))
    });
    assert_eq!(due(), before);
    assert!(was_throttled.load(Ordering::Relaxed));
}

#[test]
fn a_deletion_of_records_that_route53_applies_and_answers_with_a_fault_is_recorded_as_applied() {
    let moto = Moto::start();
    let dead = moto.dead_cluster(Tool::Eksctl, "ci", &[("netmend-cleanup", "dns teardown")]);
    let (place, tried) = (moto.at(&moto.account, &moto.region), AtomicBool::new(false));
    moto.proxy.on(move |call| {
        (call.action == "ChangeResourceRecordSets").then_some(())?;
        if tried.swap(true, Ordering::Relaxed) {
            return Some(call.error(400, "InvalidChangeBatch", "The record was not found."));
        }
        place.send("route53", call.method.clone(), &call.path, str::from_utf8(&call.body).unwrap());
        Some(call.error(500, "InternalFailure", "injected"))
    });
    let shell = clearing(moto.env(), &aws_section());
    shell.ok("apply --yes");
    assert_eq!(moto.proxy.calls_to("ChangeResourceRecordSets").len(), 2);
    assert!(!moto.exists(&dead.zone));
    let history = shell.ok(&format!("history {}", dead.zone)).omits("failed");
    assert_eq!(history.out.matches("[done]").count(), 2, "{}", history.out);
}

/// The real credential keeps a token until it expires, and this one is good for an hour.
#[test]
fn a_managed_identitys_token_that_arm_refuses_is_replaced_once() {
    let arm = Arm::start();
    arm.spoke(1);
    let issued = Arc::new(AtomicUsize::new(0));
    let count = issued.clone();
    let identity = Loopback::start(move |call| {
        let token = if count.fetch_add(1, Ordering::Relaxed) == 0 { "revoked" } else { TOKEN };
        let expires_on = (jiff::Timestamp::now().as_second() + 3600).to_string();
        Reply::json(
            200,
            &json!({
                "access_token": token, "expires_on": expires_on,
                "resource": call.query["resource"], "token_type": "Bearer",
            }),
        )
    });
    let endpoint = ("IDENTITY_ENDPOINT", format!("{}/msi/token", identity.url()));
    let shell = with_policy(arm.env().into_iter().chain([endpoint]), &azure_section());

    shell.ok("plan").prints("missing-association");
    assert_eq!(issued.load(Ordering::Relaxed), 2);
    assert!(arm.take_calls().iter().any(|(_, status)| *status == 401));
}
