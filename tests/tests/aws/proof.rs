//! The reads that a deletion asks for as proof: traffic, EKS clusters, functions, tasks, terminated
//! instances, endpoints and Profiles. All replies are synthetic.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use netmend_core::id::{NetworkId, Scope};
use netmend_core::inventory::{Filter, Query};
use netmend_core::model::{Kind, Resources};
use netmend_core::policy::Policy;
use netmend_engine::cloud::{Cloud, CloudError};
use netmend_tests::aws::{ACCOUNT, Call, Moto, Proxy, REGION, Reply};
use serde_json::{Value, json};

use crate::support::{adapter, assert_says, by_id, mock, read, sorted};

fn filter(kind: Kind) -> Filter {
    if kind == Kind::Traffic { by_id("nat-1") } else { Filter::All }
}

async fn found(proxy: &Proxy, kind: Kind) -> Result<Resources, CloudError> {
    Ok(read(&adapter(proxy), kind, filter(kind)).await?.resources)
}

fn reply(body: Value) -> Reply {
    Reply::ok(body.to_string())
}

/// Each new permission, with the kind of read that needs it.
const PERMISSIONS: [(Kind, &str); 16] = [
    (Kind::Traffic, "cloudwatch:ListMetrics"),
    (Kind::Traffic, "cloudwatch:GetMetricData"),
    (Kind::ControlPlane, "eks:ListClusters"),
    (Kind::ControlPlane, "eks:DescribeCluster"),
    (Kind::Function, "lambda:ListFunctions"),
    (Kind::Task, "ecs:ListClusters"),
    (Kind::Task, "ecs:ListServices"),
    (Kind::Task, "ecs:DescribeServices"),
    (Kind::Task, "scheduler:ListSchedules"),
    (Kind::Task, "scheduler:GetSchedule"),
    (Kind::Task, "events:ListEventBuses"),
    (Kind::Task, "events:ListRuleNamesByTarget"),
    (Kind::Task, "events:ListTargetsByRule"),
    (Kind::Endpoint, "ec2:DescribeVpcEndpoints"),
    (Kind::Profile, "route53profiles:ListProfiles"),
    (Kind::Profile, "route53profiles:ListProfileResourceAssociations"),
];

#[tokio::test]
async fn every_call_is_retried_and_only_a_denial_is_a_missing_permission() {
    let moto = Moto::start();
    moto.eks("ci", &["subnet-1"]);
    moto.profile(&["Z1"]);
    let subnet = moto.subnet(&moto.vpc("10.0.0.0/16", &[]), "10.0.0.0/24", 'a', &[]);
    moto.ecs_service("web", &[&subnet]);
    moto.ecs_schedule("quarterly", &[&subnet]);
    moto.ecs_rule("upload", &[&subnet]);
    for (kind, permission) in PERMISSIONS {
        let action = permission.split_once(':').unwrap().1;
        let denial =
            if kind == Kind::Endpoint { "UnauthorizedOperation" } else { "AccessDeniedException" };
        let failing = async |status, code| {
            moto.proxy.heal();
            moto.proxy.fail(action, status, code);
            found(&moto.proxy, kind).await.unwrap_err()
        };
        let expected = format!("{permission} is not allowed: {denial}: injected");
        assert_eq!(failing(403, denial).await, CloudError::Denied(expected));
        for code in ["InvalidParameterValueException", "LimitExceeded", "AuthFailure"] {
            let error = failing(400, code).await;
            assert!(matches!(error, CloudError::Failed(_)), "{permission}: {error:?}");
        }
        let error = failing(400, "ThrottlingException").await;
        assert!(matches!(error, CloudError::Throttled(_)), "{permission}: {error:?}");

        moto.proxy.heal();
        let calls = AtomicUsize::new(0);
        moto.proxy.on(move |call| {
            (call.action == action).then_some(())?;
            match calls.fetch_add(1, Ordering::Relaxed) {
                0 => Some(call.error(429, "TooManyRequestsException", "")),
                1 => Some(call.error(500, "ServerException", "")),
                _ => None,
            }
        });
        found(&moto.proxy, kind).await.unwrap();
    }
    let policy =
        format!("version = 1\nenforce = ['cleanup', 'teardown']\naws.regions = ['{REGION}']");
    moto.proxy.assert_permitted(&Policy::parse(policy.as_bytes()).unwrap(), None);
}

#[tokio::test]
async fn part_of_a_listing_does_not_pass_for_the_whole() {
    let cases = [
        (Kind::ControlPlane, "{}", "no list of clusters"),
        (Kind::ControlPlane, r#"{"clusters": ["a""#, "ListClusters"),
        (Kind::ControlPlane, r#"{"clusters": [], "nextToken": "same"}"#, "in a loop"),
        (Kind::ControlPlane, r#"{"clusters": ["a"]}"#, "no cluster"),
        (Kind::ControlPlane, r#"{"clusters": ["a"], "cluster": {"arn": "a"}}"#, "no subnetIds"),
        (Kind::Function, "", "malformed"),
        (Kind::Function, "{}", "no list of functions"),
        (Kind::Function, r#"{"Functions": []"#, "malformed"),
        (Kind::Function, r#"{"Functions": [{}]}"#, "no ARN"),
        (Kind::Function, r#"{"Functions": [], "NextMarker": "same"}"#, "in a loop"),
        (Kind::Task, "{}", "no list of clusters"),
        (Kind::Task, r#"{"clusterArns": [], "nextToken": "same"}"#, "in a loop"),
        (Kind::Profile, "{}", "no list of Profiles"),
        (Kind::Profile, r#"{"ProfileSummaries": [{}]}"#, "no Id"),
        (Kind::Profile, r#"{"ProfileSummaries": [{"Id": "rp-1"}]}"#, "no list of associations"),
        (Kind::Traffic, "", "ListMetrics"),
        (Kind::Endpoint, "<DescribeVpcEndpointsResponse/>", "no list of vpc_endpoints"),
    ];
    for (kind, body, cause) in cases {
        let error = found(&Proxy::start(move |_| Reply::ok(body)), kind).await.unwrap_err();
        assert!(matches!(error, CloudError::Failed(_)), "{body}: {error:?}");
        assert_says(error, &[cause]);
    }
}

#[tokio::test]
async fn traffic_ends_with_the_latest_period_that_had_packets_in_any_zone() {
    let moto = Moto::start();
    let last =
        async || found(&moto.proxy, Kind::Traffic).await.unwrap().traffic.pop().map(|it| it.last);
    assert_eq!(last().await, None);
    moto.packets("nat-1", None, 0, Duration::from_mins(20));
    moto.packets("nat-1", None, 9, Duration::from_hours(16 * 24));
    moto.packets("nat-2", None, 9, Duration::ZERO);
    assert_eq!(last().await, None);

    let [fortnight, day] = [14 * 24, 24].map(Duration::from_hours);
    for (zone, ago) in [(None, fortnight), (Some("eu-west-3c"), day), (None, Duration::ZERO)] {
        let sent = Timestamp::now() - ago;
        moto.packets("nat-1", zone, 1, ago);
        let (last, latest) = (last().await.unwrap(), sent + Duration::from_mins(6));
        assert!(sent <= last && last <= latest.min(Timestamp::now()), "{sent}: {last}");
    }
}

/// The end of the traffic, given each page's results.
async fn traffic(pages: Vec<Value>) -> Result<Option<i64>, CloudError> {
    let read = AtomicUsize::new(0);
    let proxy = Proxy::start(move |call| {
        if call.action == "ListMetrics" {
            return Reply::cbor(&json!({ "Metrics": [] }));
        }
        let number = read.fetch_add(1, Ordering::Relaxed);
        let next = (number + 1 < pages.len()).then(|| number.to_string());
        Reply::cbor(&json!({ "MetricDataResults": pages[number], "NextToken": next }))
    });
    Ok(found(&proxy, Kind::Traffic).await?.traffic.pop().map(|it| it.last.as_second()))
}

#[tokio::test]
async fn only_a_complete_result_says_anything_of_traffic() {
    let result = |status: &str, at: u32, sum: f64| json!([{ "Id": "m0", "StatusCode": status, "Timestamps": [at], "Values": [sum] }]);
    let paged = vec![result("PartialData", 900, 0.0), result("Complete", 300, 5.0)];
    assert_eq!(traffic(paged).await, Ok(Some(600)));

    let denied = traffic(vec![result("Forbidden", 0, 0.0)]).await.unwrap_err();
    assert!(
        matches!(&denied, CloudError::Denied(text) if text.contains("cloudwatch:GetMetricData"))
    );
    let unpaired = json!([{ "Id": "m0", "StatusCode": "Complete", "Values": [1.0] }]);
    for (pages, cause) in [
        (vec![result("PartialData", 0, 0.0)], "PartialData"),
        (vec![result("InternalError", 0, 0.0), result("Complete", 0, 0.0)], "InternalError"),
        (vec![result("Novel", 0, 0.0)], "Novel"),
        (vec![json!([])], "missing"),
        (vec![json!([{ "Id": "m0" }])], "missing"),
        (vec![Value::Null], "no list of results"),
        (vec![unpaired], "do not pair up"),
    ] {
        let error = traffic(pages).await.unwrap_err();
        assert!(matches!(&error, CloudError::Failed(text) if text.contains(cause)), "{error:?}");
    }
}

#[tokio::test]
async fn an_eks_cluster_counts_in_any_state_unless_it_has_gone_since_the_listing() {
    let proxy = Proxy::start(|call| match call.path.rsplit('/').next().unwrap() {
        "clusters" if call.param("nextToken").is_empty() => {
            reply(json!({ "clusters": ["FAILED", "gone"], "nextToken": "a" }))
        }
        "clusters" => reply(json!({ "clusters": ["DELETING", "NOVEL"] })),
        "gone" => call.error(404, "ResourceNotFoundException", ""),
        name => reply(json!({ "cluster": {
            "arn": format!("arn:aws:eks:{REGION}:{ACCOUNT}:cluster/{name}"),
            "status": name,
            "resourcesVpcConfig": { "subnetIds": ["subnet-1"] },
        }})),
    });
    let clusters = found(&proxy, Kind::ControlPlane).await.unwrap().control_planes;
    assert_eq!(sorted(clusters.iter().map(|it| &it.name)), ["DELETING", "FAILED", "NOVEL"]);
    assert!(clusters.iter().all(|it| sorted(&it.subnets) == ["subnet-1"]));
}

#[tokio::test]
async fn every_version_of_a_function_counts_if_it_has_subnets() {
    let version = |version: &str, network: Value| {
        json!({
            "FunctionName": "report",
            "FunctionArn": format!("arn:aws:lambda:{REGION}:{ACCOUNT}:function:report:{version}"),
            "VpcConfig": network,
        })
    };
    let proxy = Proxy::start(move |call| match call.param("Marker") {
        "" => reply(json!({ "NextMarker": "a+/=", "Functions": [
            version("$LATEST", json!({ "SubnetIds": [], "VpcId": "" })),
            version("1", Value::Null),
        ]})),
        "a+/=" => {
            reply(json!({ "Functions": [version("2", json!({ "SubnetIds": ["subnet-1"] }))] }))
        }
        _ => call.error(400, "InvalidParameterValueException", ""),
    });
    let [function] = &found(&proxy, Kind::Function).await.unwrap().functions[..] else { panic!() };
    assert!(function.id.as_str().ends_with(":report:2") && function.name == "report");
    assert_eq!(sorted(&function.subnets), ["subnet-1"]);
    let is_right = |call: &Call| {
        (&*call.service, &*call.region, call.param("FunctionVersion")) == ("lambda", REGION, "ALL")
    };
    assert!(proxy.calls().iter().all(is_right));
}

#[tokio::test]
async fn a_task_is_known_by_whatever_starts_it_and_no_part_of_that_may_be_missing() {
    let moto = Moto::start();
    assert_eq!(found(&moto.proxy, Kind::Task).await.unwrap().tasks, []);
    assert_eq!(moto.proxy.calls().iter().filter(|call| call.is_proof()).count(), 1);

    let subnet = moto.subnet(&moto.vpc("10.0.0.0/16", &[]), "10.0.0.0/24", 'a', &[]);
    // One more than a call describes.
    (0..11).for_each(|number| _ = moto.ecs_service(&format!("web-{number}"), &[&subnet]));
    moto.ecs_schedule("quarterly", &[&subnet]);
    moto.ecs_rule("upload", &[&subnet]);
    let tasks = found(&moto.proxy, Kind::Task).await.unwrap().tasks;
    let names = sorted(tasks.iter().map(|it| &it.name));
    assert_eq!(names[..3], ["event rule upload", "schedule quarterly", "service web-0"]);
    assert!(names.len() == 13 && tasks.iter().all(|it| sorted(&it.subnets) == [&*subnet]));

    for (_, permission) in PERMISSIONS.iter().filter(|it| it.0 == Kind::Task) {
        let action = permission.split_once(':').unwrap().1;
        moto.proxy.heal();
        moto.proxy.on(move |call| (call.action == action).then(|| reply(json!({}))));
        assert_says(found(&moto.proxy, Kind::Task).await.unwrap_err(), &[action]);
    }
}

#[tokio::test]
async fn a_listing_of_functions_that_cannot_be_used_is_not_quoted() {
    let odd = json!({ "Functions": [{ "VpcConfig": "planted-secret" }] });
    let error =
        found(&Proxy::start(move |_| reply(odd.clone())), Kind::Function).await.unwrap_err();
    assert!(!format!("{error:?}").contains("planted"), "{error:?}");
}

#[tokio::test]
async fn a_terminated_instance_is_listed_apart_with_its_tags() {
    let moto = Moto::start();
    let cluster = moto.cluster("blue", &[]);
    let ended = moto.instance(&cluster.subnets[0], &[("eks:cluster-name", "blue")]);
    moto.terminate(&ended);
    let [it] = &found(&moto.proxy, Kind::Terminated).await.unwrap().terminated[..] else {
        panic!()
    };
    assert_eq!((it.id.as_str(), &*it.tags["eks:cluster-name"]), (&*ended, "blue"));
    let machines = found(&moto.proxy, Kind::Machine).await.unwrap().machines;
    assert_eq!(sorted(machines.iter().map(|it| &it.id)), [cluster.node]);
}

#[tokio::test]
async fn an_endpoint_is_dead_only_in_a_state_that_shows_it() {
    let dead = ["Rejected", "deleted", "expired", "failed", "rejected"];
    let others = ["available", "pendingAcceptance", "pending", "deleting", "partial", "novel", ""];
    let (aws, _proxy) = mock(move |call| {
        let items = dead.iter().chain(&others).map(|state| {
            format!(
                "<item><vpcEndpointId>{state}-1</vpcEndpointId><vpcId>vpc-1</vpcId>\
                 <serviceName>com.amazonaws.vpce.{REGION}.vpce-svc-1</serviceName>\
                 <state>{state}</state></item>"
            )
        });
        call.answer(&format!("<vpcEndpointSet>{}</vpcEndpointSet>", items.collect::<String>()))
    });
    let in_vpc = async |vpc| {
        let filter = Filter::Network(NetworkId::new(vpc));
        read(&aws, Kind::Endpoint, filter).await.unwrap().resources.endpoints
    };
    let all = in_vpc("vpc-1").await;
    assert_eq!(all.len(), dead.len() + others.len());
    let seen = sorted(all.iter().filter(|it| !it.reaches_private_service()).map(|it| &it.id));
    assert_eq!(seen, dead.map(|state| format!("{state}-1")));
    assert_eq!(in_vpc("vpc-2").await, []);
}

#[tokio::test]
async fn a_profile_has_each_zone_whose_association_has_not_ended() {
    let has = |arn: &str, status: &str| json!({ "ResourceArn": arn, "Status": status });
    let proxy = Proxy::start(move |call| {
        match (call.path.rsplit('/').next().unwrap(), call.param("nextToken")) {
            ("profiles", "") => {
                reply(json!({ "ProfileSummaries": [{ "Id": "rp-gone" }], "NextToken": "a" }))
            }
            ("profiles", _) => reply(json!({ "ProfileSummaries": [{ "Id": "rp-1" }] })),
            ("rp-gone", _) => call.error(404, "ResourceNotFoundException", ""),
            (_, "") => reply(json!({ "NextToken": "a", "ProfileResourceAssociations": [
                has("arn:aws:route53:::hostedzone/Z1", "COMPLETE"),
                has("arn:aws:route53:::hostedzone/Z2", "DELETED"),
                has("arn:aws:route53resolver:eu-west-3:111111111111:resolver-rule/rr-1", "COMPLETE"),
            ]})),
            _ => reply(json!({ "ProfileResourceAssociations": [
                has("arn:aws-cn:route53:::hostedzone/Z3", "DELETING"),
                has("arn:aws:route53:::hostedzone/Z4", "NOVEL"),
            ]})),
        }
    });
    let profiles = found(&proxy, Kind::Profile).await.unwrap().profiles;
    assert_eq!(sorted(profiles.iter().flat_map(|it| &it.zones)), ["Z1", "Z3", "Z4"]);
}

#[tokio::test]
async fn no_answer_means_no_profiles_only_in_a_partition_that_lacks_the_service() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let silent = netmend_tests::aws::adapter_at(&url, ACCOUNT, &crate::support::policy(&[]));
    silent.set_own_account(ACCOUNT);
    let (denying, _proxy) = mock(|call| call.error(403, "AccessDeniedException", ""));
    let query = |region| Query::new(&Scope::aws(ACCOUNT, region), Kind::Profile, Filter::All);

    assert_eq!(silent.read(&query("us-isob-east-1")).await.unwrap().resources.profiles, []);
    assert!(matches!(silent.read(&query(REGION)).await, Err(CloudError::Failed(_))));
    assert!(matches!(denying.read(&query("us-isob-east-1")).await, Err(CloudError::Denied(_))));
}
