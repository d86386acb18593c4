//! Several accounts and regions, fan-out, notices and metrics.

use netmend_core::report::Reason;
use netmend_tests::aws::{ACCOUNT, Moto, Place, Proxy, REGION, Reply, events};
use serde_json::{Value, json};

use super::{Function, WITH_BUS, asking_subnet, finding};
use crate::support::{assert_says, role, sorted};

const MEMBER: &str = "111111111111";
const CLOSED: &str = "222222222222";
const REGIONS: [&str; 2] = [REGION, "us-east-1"];

/// Three accounts, of which one refuses its role. Returns the policy's lines for them, and the
/// subnets that the other two want fixed.
fn organisation(moto: &Moto) -> (String, Vec<(Place, String)>) {
    moto.proxy.on(|call| {
        call.param("RoleArn").contains(CLOSED).then(|| call.error(403, "AccessDenied", "no trust"))
    });
    let places =
        [ACCOUNT, MEMBER].into_iter().flat_map(|account| REGIONS.map(|it| moto.at(account, it)));
    let subnets = places.map(|place| {
        let vpc = place.vpc("10.0.0.0/16", &[]);
        place.table(&vpc, &[("kubernetes.io/cluster/blue", "owned")]);
        let subnet = place.subnet(&vpc, "10.0.0.0/24", 'a', &[("netmend-associate", "blue")]);
        (place, subnet)
    });
    (
        format!("aws.regions = {REGIONS:?}\naws.roles = {:?}", [MEMBER, CLOSED].map(role)),
        subnets.collect(),
    )
}

#[test]
fn a_sweep_completes_when_one_role_is_refused_and_reports_that_one() {
    let moto = Moto::start();
    let (policy, subnets) = organisation(&moto);
    let function = Function::deploy(&moto, &["associate"], &policy);

    let report = function.send(&events::schedule());
    assert!(subnets.iter().all(|(place, subnet)| place.table_of(subnet).is_some()));
    let failures: Vec<_> = report.findings.iter().filter(|finding| finding.is_failure()).collect();
    assert!(!failures.is_empty());
    for failure in failures {
        assert_eq!(&*failure.scope.as_ref().unwrap().account.id, CLOSED);
        assert_says(&failure.message, &[&role(CLOSED), "AccessDenied"]);
    }
    assert_eq!(function.metric("Changes"), [4]);
    assert_eq!(function.metric("SweepSucceeded"), [6]);
}

#[test]
fn one_bad_region_in_a_batch_leaves_the_other_sweeps_counted() {
    let moto = Moto::start();
    let function = Function::deploy(&moto, &[], &format!("aws.regions = {REGIONS:?}"));
    let sweeps = [REGIONS[0], REGIONS[1], REGIONS[0]].map(|region| {
        let work = json!({"scope": format!("aws/{ACCOUNT}/{region}"), "focus": "all"});
        events::envelope("netmend", "netmend work", work)
    });
    for (locked, returned) in [(REGIONS[1], &["m1"][..]), (REGIONS[0], &["m0", "m1", "m2"])] {
        moto.proxy.on(move |call| {
            (call.is_read() && call.region == locked).then(|| call.error(403, "AuthFailure", "No."))
        });
        assert_eq!(function.deliver("work", &sweeps), returned);
    }
    assert_eq!(function.metric("SweepSucceeded"), [1, 0]);
}

#[test]
fn with_a_bus_a_sweep_becomes_one_message_for_each_account_and_region() {
    let moto = Moto::start();
    let (policy, subnets) = organisation(&moto);
    let function = Function::deploy_with(&moto, &["associate"], &policy, WITH_BUS);

    assert_eq!(function.deliver("work", [events::schedule(), events::schedule()]), [""; 0]);
    let actions = sorted(moto.proxy.calls().iter().map(|call| &*call.action));
    // The ledger is listed once, to find the scopes that have left.
    assert_eq!(actions, ["ListBucket", "PutEvents"]);
    let work = function.published("netmend work");
    let scopes = [ACCOUNT, MEMBER, CLOSED]
        .map(|id| ["", "/eu-west-3", "/us-east-1"].map(|it| format!("aws/{id}{it}")));
    assert_eq!(sorted(work.iter().map(|it| it["scope"].as_str().unwrap())), scopes.concat());

    for work in work {
        let closed = work["scope"].as_str().unwrap().contains(CLOSED);
        let returned =
            function.deliver("work", [events::envelope("netmend", "netmend work", work)]);
        assert!(closed || returned.is_empty());
    }
    assert!(subnets.iter().all(|(place, subnet)| place.table_of(subnet).is_some()));
    assert_eq!(function.published("netmend change").len(), 4);
    let failures = function.published("netmend failure");
    assert!(!failures.is_empty() && failures.iter().all(|it| it.to_string().contains(CLOSED)));
    let swept = function.metric("SweepSucceeded");
    assert_eq!((swept.len(), swept.iter().filter_map(Value::as_u64).sum()), (9, 6));

    let reply = function.reply(&json!({"backfill": {"accounts": [MEMBER], "regions": [REGION]}}));
    assert_eq!(reply, json!({"version": 1, "findings": [], "queued": 1}));
}

#[test]
fn a_sweep_that_could_not_be_fanned_out_comes_back() {
    let moto = Moto::start();
    moto.proxy.fail("PutEvents", 400, "AccessDeniedException");
    let function = Function::deploy_with(&moto, &[], "", WITH_BUS);
    assert_eq!(function.deliver("work", [events::schedule()]), ["m0"]);
    assert_says(function.invoke(&events::schedule()).unwrap_err(), &["PutEvents", "AccessDenied"]);
    assert_eq!(function.metric("Failures"), [1, 1]);
}

#[test]
fn report_only_tells_once_what_it_would_do_and_enforcing_tells_once_what_it_did() {
    let moto = Moto::start();
    let (_, subnet, event) = asking_subnet(&moto);
    let watching = Function::deploy_with(&moto, &[], "", WITH_BUS);
    finding(&watching.send(&event), &subnet, Reason::MissingAssociation);
    watching.assert_at_rest();
    assert_eq!(watching.published("netmend would-change").len(), 1);
    drop(watching);

    let function = Function::deploy_with(&moto, &["associate"], "", WITH_BUS);
    finding(&function.send(&event), &subnet, Reason::MissingAssociation);
    function.assert_at_rest();
    let [notice] = &function.published("netmend change")[..] else { panic!("not one notice") };
    assert_eq!(
        json!([notice["finding"]["resource"], notice["event"]]),
        json!([subnet, event["id"]])
    );

    assert_eq!(function.metric("Changes"), [1, 0]);
    assert_eq!(function.metric("SweepSucceeded"), [1]);
    let [delays] = &function.metric("EventToFixSeconds")[..] else { panic!("not one delay") };
    assert!(delays[0].as_f64().unwrap() >= 0.0);
    let records = function.records();
    let metrics = records.iter().find(|record| record["Changes"] == 1).unwrap();
    let declared = &metrics["_aws"]["CloudWatchMetrics"][0];
    assert_eq!(
        json!([declared["Namespace"], declared["Dimensions"]]),
        json!(["netmend", [["FunctionName"]]])
    );
    assert!(metrics["FunctionName"].is_string() && metrics["_aws"]["Timestamp"].is_u64());
    assert!(
        records.iter().any(|it| it["event"] == event["id"] && it.to_string().contains(&subnet))
    );
}

#[test]
fn a_notice_that_the_bus_refuses_is_sent_later_and_the_webhook_gets_it_only_once() {
    let moto = Moto::start();
    let (_, subnet, event) = asking_subnet(&moto);
    let chat = Proxy::start(|_| Reply::ok("ok"));
    let url = format!("{}/dummy-webhook-secret", chat.url());
    let env = [WITH_BUS[0], ("NETMEND_WEBHOOK_URL", &url)];
    let function = Function::deploy_with(&moto, &["associate"], "", &env);

    moto.proxy.fail("PutEvents", 400, "AccessDeniedException");
    finding(&function.send(&event), &subnet, Reason::MissingAssociation);
    moto.proxy.heal();
    let sent = [(); 2].map(|()| {
        function.assert_at_rest();
        moto.proxy.calls_to("PutEvents").len()
    });
    assert_eq!(sent, [1, 0]);
    let [message] = &chat.calls()[..] else { panic!("not one message") };
    assert_says(message.json(), &[&subnet]);
    assert!(!function.log().contains("dummy-webhook-secret"));
}
