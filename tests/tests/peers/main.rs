//! The scenarios' estates in all three stand-ins. The real adapters must read from moto and the ARM
//! server what the embedded cloud holds, and `plan` must decide the same on both.

#![allow(clippy::unwrap_used, clippy::panic)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Arc;

use itertools::Itertools;
use netmend_core::id::{Provider, Scope};
use netmend_core::model::Resources;
use netmend_embedded::{Rig, Sketch, World};
use netmend_engine::clock::Clock;
use netmend_engine::selection::Selection;
use netmend_engine::{Engine, Options};
use netmend_tests::aws::xml::items;
use netmend_tests::aws::{Ids, Moto};
use netmend_tests::azure::Arm;
use netmend_tests::process::root;
use serde_json::{Value, json};

/// The scenarios that moto cannot hold, and why. The ARM server holds every one.
const UNHELD: &[(&str, &str)] = &[
    ("a-description-names-no-balancer", "a service's interface"),
    ("a-gateway-behind-a-firewall-endpoint-is-not-waste", "a route to that kind of target"),
    ("a-held-subnet-would-leave-another-way", "a route to that kind of target"),
    ("an-appliance-is-not-a-node", "an interface that is in use by no instance"),
    ("aws-groups-refused", "a route to a prefix list"),
    ("aws-routes-that-cannot-be-carried", "a propagated route"),
    ("dead-cluster", "a service's interface"),
    ("leaked-interfaces", "a service's interface"),
    ("routes-that-a-new-table-cannot-have", "a route to that kind of target"),
    ("what-add-ons-leave", "a service's interface"),
];

/// What only a flow or `fix` asks about, and moto's loader leaves at EC2's defaults.
const LEFT_TO_EC2: [&str; 5] = ["zone_id", "public_by_default", "assigned", "wiring", "made"];

#[tokio::test]
async fn the_arm_server_holds_each_azure_estate_and_gives_the_same_plan() {
    // ARM gives an AKS cluster's id with this segment in lower case, and chooses a public address.
    let as_embedded = |seen: Value| {
        let text = seen.to_string().replace("/resourcegroups/", "/resourceGroups/");
        text.replace("203.0.113.10 is attached", "It is attached").parse().unwrap()
    };
    let mut differences = Vec::new();
    for case in cases("azure") {
        let arm = Arm::start();
        arm.set(|settings| settings.page_size = 5);
        let world = arm.load(&case.sketch);
        let rig = Rig::new(world.clone(), world.policy(&case.policy).unwrap());
        let adapter = Arc::new(arm.adapter(&rig.policy));
        let real = rig.engine().with_cloud(Provider::Azure, adapter);
        differences.extend(compare(&case.name, &rig, &real, as_embedded).await);
        assert_eq!(arm.take_writes(), [""; 0]);
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[tokio::test]
async fn moto_holds_each_aws_estate_and_gives_the_same_plan() {
    let (cases, mut differences, mut unheld) = (cases("aws"), Vec::new(), Vec::new());
    for case in &cases {
        let moto = Moto::start();
        match moto.load(&case.sketch) {
            Ok(ids) => differences.extend(compare_on_moto(case, &moto, &ids).await),
            Err(why) => unheld.push((&*case.name, why)),
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert_eq!(unheld, UNHELD);
}

async fn compare_on_moto(case: &Case, moto: &Moto, ids: &Ids) -> Vec<String> {
    let world = with_ids(&World::build(&case.sketch.completed()).unwrap(), ids);
    let rig = Rig::new(world.clone(), world.policy(&ids.rewrite(&case.policy)).unwrap());
    let estate = world.estate();
    let scopes = estate.scopes().into_iter().filter(|scope| scope.provider() == Provider::Aws);
    let scopes = scopes.collect_vec();
    let adapter = Arc::new(moto.proxy.adapter_in(&scopes[0].account.id, &rig.policy));
    let real = rig.engine().with_cloud(Provider::Aws, adapter);

    // EC2 says that a gateway's address is on its interface. The embedded cloud names the gateway.
    let mut interfaces = Vec::new();
    for scope in scopes.iter().filter(|_| !estate.nats.is_empty()) {
        let Some(region) = &scope.region else { continue };
        let all = moto.at(&scope.account.id, region).ec2("DescribeNatGateways", &[]);
        interfaces.extend(items(&all["natGatewaySet"]).iter().map(|nat| {
            [&nat["natGatewayAddressSet"][0]["networkInterfaceId"], &nat["natGatewayId"]]
                .map(|id| id.as_str().unwrap().to_owned())
        }));
    }
    let as_embedded = |seen: Value| {
        let text =
            interfaces.iter().fold(seen.to_string(), |text, [it, nat]| text.replace(it, nat));
        // The same goes for an endpoint's interface and its attachment.
        serde_json::from_str(&text.replace("ela-attach-", "vpce-")).unwrap()
    };
    let differences = compare(&case.name, &rig, &real, as_embedded).await;
    assert_eq!(moto.proxy.writes(), [""; 0]);
    differences
}

struct Case {
    name: String,
    sketch: Sketch,
    policy: String,
}

/// The scenarios and stories that begin with something in this cloud.
fn cases(cloud: &str) -> Vec<Case> {
    let files = ["tests/scenarios", "shared/embedded/stories"]
        .iter()
        .flat_map(|folder| fs::read_dir(root().join(folder)).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "toml"));
    let cases = files.filter_map(|path| {
        let mut file: toml::Table = fs::read_to_string(&path).unwrap().parse().unwrap();
        let policy = file.get("policy").and_then(|it| it.as_table()).cloned().unwrap_or_default();
        file.retain(|key, _| ["aws", "azure"].contains(&key));
        file.contains_key(cloud).then(|| Case {
            name: path.file_stem().unwrap().to_string_lossy().into(),
            sketch: file.try_into().unwrap(),
            policy: policy.to_string(),
        })
    });
    let cases = cases.sorted_by_key(|case| case.name.clone()).collect_vec();
    assert!(cases.len() >= 50, "only {} scenarios on {cloud}", cases.len());
    cases
}

/// The same estate under moto's ids, so that whatever goes by the order of ids goes the same way.
fn with_ids(world: &World, ids: &Ids) -> World {
    let estate = world.estate();
    let scopes = estate.scopes().into_iter().map(|scope| {
        let text = serde_json::to_string(&estate.resources(scope)).unwrap();
        let text = if scope.provider() == Provider::Aws { ids.rewrite(&text) } else { text };
        (scope.clone(), serde_json::from_str(&text).unwrap())
    });
    World::new(scopes.collect(), world.now())
}

/// `real` is the rig's engine with a real adapter in place of one cloud. Returns the differences.
async fn compare(
    name: &str,
    rig: &Rig,
    real: &Engine,
    as_embedded: impl Fn(Value) -> Value,
) -> Vec<String> {
    let all = Selection::default();
    let [expected, seen] = [rig.engine().snapshot(&all).await, real.snapshot(&all).await];
    assert_eq!(seen.inventory.failures().next(), expected.inventory.failures().next(), "{name}");
    let sketched = rig.world.estate().networks.keys().map(ToString::to_string).collect();
    let [expected, seen] = [expected, seen].map(|it| resources(&it.inventory.scopes, &sketched));
    let reads = differences(&format!("{name}, read"), expected, as_embedded(seen));

    let (expected, seen) = (plan(&rig.engine()).await, plan(real).await);
    [reads, differences(&format!("{name}, planned"), expected, as_embedded(seen))].concat()
}

/// Every resource, but for the default VPC and the default security groups that come with EC2.
fn resources(scopes: &BTreeMap<Scope, Resources>, sketched: &BTreeSet<String>) -> Value {
    let mut all = Vec::new();
    for (scope, resources) in scopes {
        for (kind, list) in json!(resources).as_object().unwrap() {
            let is_default = |it: &Value| {
                let network = it[if kind == "networks" { "id" } else { "network" }].as_str();
                let is_foreign = network.is_some_and(|id| !sketched.contains(id));
                (scope.provider() == Provider::Aws && is_foreign)
                    || (kind == "security_groups" && it["name"] == "default")
            };
            let kept = items(list).iter().filter(|it| !is_default(it));
            for mut it in kept.cloned() {
                if let (Provider::Aws, Some(fields)) = (scope.provider(), it.as_object_mut()) {
                    fields.retain(|key, _| !LEFT_TO_EC2.contains(&key.as_str()));
                }
                all.push(json!({ "scope": scope, kind: it }));
            }
        }
    }
    all.into()
}

async fn plan(engine: &Engine) -> Value {
    let backfill = engine.backfill(&Selection::default()).await;
    let report = engine.run(&backfill.work, &Options::plan()).await.report;
    json!([backfill.failures, report.findings].concat())
}

fn differences(context: &str, expected: Value, seen: Value) -> Vec<String> {
    let [expected, seen] = [expected, seen].map(|mut all| {
        tidy(&mut all);
        items(&all).iter().map(ToString::to_string).collect::<BTreeSet<_>>()
    });
    let lacks = expected.difference(&seen).map(|it| format!("{context} only when embedded: {it}"));
    let adds = seen.difference(&expected).map(|it| format!("{context} only by the adapter: {it}"));
    lacks.chain(adds).collect()
}

/// Takes out what each cloud chooses for itself and a sketch cannot say: version marks, a public
/// address, a record's raw form, and the order of a list. Steps keep their order.
fn tidy(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, _| !["uid", "etag", "ip", "data"].contains(&key.as_str()));
            for (key, field) in fields {
                tidy(field);
                if let Some(list) = field.as_array_mut()
                    && !["steps", "upcoming"].contains(&key.as_str())
                {
                    list.sort_by_key(ToString::to_string);
                }
            }
        }
        Value::Array(list) => list.iter_mut().for_each(tidy),
        _ => {}
    }
}
