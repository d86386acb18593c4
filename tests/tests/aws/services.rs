//! Auto Scaling and Organizations are read as strictly as EC2 is. All replies are synthetic.

use std::sync::atomic::{AtomicUsize, Ordering};

use netmend_core::inventory::Filter;
use netmend_core::model::{Kind, ScalingGroup};
use netmend_core::policy::Policy;
use netmend_engine::cloud::{Cloud, CloudError};
use netmend_tests::aws::{Call, Proxy, REGION, Reply};
use serde_json::{Value, json};

use crate::support::{assert_says, mock, read, sorted};

const ARN: &str =
    "arn:aws:autoscaling:eu-west-3:111111111111:autoScalingGroup:1:autoScalingGroupName";

fn group(name: &str) -> String {
    format!(
        "<AutoScalingGroups><member><AutoScalingGroupARN>{ARN}/{name}</AutoScalingGroupARN>\
         <VPCZoneIdentifier>subnet-1, subnet-2</VPCZoneIdentifier>\
         <Tags><member><Key>team</Key><Value>a&amp;b</Value></member></Tags></member></AutoScalingGroups>"
    )
}

async fn groups(
    answer: impl Fn(&Call) -> Reply + Send + Sync + 'static,
) -> Result<Vec<ScalingGroup>, CloudError> {
    let (aws, _proxy) = mock(answer);
    Ok(read(&aws, Kind::ScalingGroup, Filter::All).await?.resources.scaling_groups)
}

/// A failed read would start a teardown's wait again.
#[tokio::test]
async fn a_throttled_listing_of_scaling_groups_is_retried_but_not_for_ever() {
    let calls = AtomicUsize::new(0);
    let (aws, proxy) = mock(move |call| match calls.fetch_add(1, Ordering::Relaxed) {
        2 => call.result(&group("nodes")),
        _ => call.error(400, "Throttling", "Rate exceeded"),
    });
    let found = read(&aws, Kind::ScalingGroup, Filter::All).await.unwrap();
    assert_eq!(found.resources.scaling_groups.len(), 1);
    let error = read(&aws, Kind::ScalingGroup, Filter::All).await.unwrap_err();
    assert!(matches!(error, CloudError::Throttled(_)), "{error:?}");
    assert_eq!(proxy.calls_to("DescribeAutoScalingGroups").len(), 6);
}

#[tokio::test]
async fn scaling_groups_are_read_past_an_empty_page() {
    let found = groups(|call| match call.param("NextToken") {
        "" => call.result(&(group("one") + "<NextToken>a</NextToken>")),
        "a" => call.result("<AutoScalingGroups/><NextToken>b</NextToken>"),
        _ => call.result(&(group("two") + "<NextToken/>")),
    });
    let found = found.await.unwrap();
    assert_eq!(sorted(found.iter().map(|it| &it.id)), [format!("{ARN}/one"), format!("{ARN}/two")]);
    assert_eq!(sorted(&found[0].subnets), ["subnet-1", "subnet-2"]);
    assert_eq!(found[0].tags["team"], "a&b");
}

#[tokio::test]
async fn part_of_a_listing_of_scaling_groups_does_not_pass_for_the_whole() {
    for (content, cause) in [
        ("", "no AutoScalingGroups"),
        ("<AutoScalingGroups><member/></AutoScalingGroups>", "no ARN"),
        ("<AutoScalingGroups/><NextToken>same</NextToken>", "in a loop"),
    ] {
        assert_says(
            groups(move |call| call.result(content)).await.unwrap_err(),
            &["malformed", cause],
        );
    }
    let cut = |call: &Call| {
        let whole = call.result(&(group("one") + "<NextToken>a</NextToken>"));
        whole.edit(|text| text.split("<NextToken>").next().unwrap().to_owned())
    };
    assert_says(groups(cut).await.unwrap_err(), &["DescribeAutoScalingGroups"]);
    let denied = groups(|call| call.error(403, "AccessDenied", "No.")).await;
    assert_eq!(
        denied,
        Err(CloudError::Denied(
            "autoscaling:DescribeAutoScalingGroups is not allowed: AccessDenied: No.".into()
        ))
    );
}

async fn members(
    units: &[&str],
    answer: impl Fn(&Call) -> Reply + Send + Sync + 'static,
) -> Result<Vec<String>, CloudError> {
    let policy = format!(
        "version = 1\n[aws]\nregions = ['{REGION}']\norganization = {{ role = 'netmend', units = {units:?} }}"
    );
    let proxy = Proxy::start(answer);
    let found = proxy.adapter(&Policy::parse(policy.as_bytes()).unwrap()).members().await?;
    Ok(sorted(found.iter().map(|account| &account.id)))
}

fn reply(body: &Value) -> Reply {
    Reply::ok(body.to_string())
}

#[tokio::test]
async fn an_organisations_active_accounts_are_read_past_throttling_and_an_empty_page() {
    let calls = AtomicUsize::new(0);
    let found = members(&[], move |call| match call.json()["NextToken"].as_str() {
        _ if calls.fetch_add(1, Ordering::Relaxed).is_multiple_of(2) => {
            call.error(400, "TooManyRequestsException", "Slow down.")
        }
        None => reply(&json!({ "Accounts": [], "NextToken": "a" })),
        Some(_) => reply(&json!({ "Accounts": [
            { "Id": "111111111111", "Status": "ACTIVE" },
            { "Id": "222222222222", "State": "ACTIVE" },
            { "Id": "333333333333", "State": "PENDING_ACTIVATION", "Status": "ACTIVE" },
            { "Id": "444444444444", "State": "NOVEL" },
        ] })),
    });
    assert_eq!(found.await.unwrap(), ["111111111111", "222222222222"]);
    let throttled = members(&[], |call| call.error(400, "TooManyRequestsException", "")).await;
    assert!(matches!(throttled, Err(CloudError::Throttled(_))), "{throttled:?}");
}

#[tokio::test]
async fn part_of_an_organisation_does_not_pass_for_the_whole() {
    let unit = ["ou-ab12-11111111"];
    let cases: [(&[&str], &str, &str); 9] = [
        (&[], "", "ListAccounts"),
        (&[], "{}", "no list of accounts"),
        (&[], r#"{"Accounts": []"#, "ListAccounts"),
        (&[], r#"{"Accounts": [], "NextToken": "same"}"#, "in a loop"),
        (&[], r#"{"Accounts": [{"Id": "111111111111"}]}"#, "no state"),
        (&[], r#"{"Accounts": [{"Id": "*", "State": "ACTIVE"}]}"#, "no id"),
        (&unit, r#"{"OrganizationalUnits": []}"#, "no list of accounts"),
        (&unit, r#"{"Accounts": []}"#, "no list of units"),
        (&unit, r#"{"Accounts": [], "OrganizationalUnits": [{}]}"#, "a unit has no id"),
    ];
    for (units, body, cause) in cases {
        assert_says(members(units, move |_| Reply::ok(body)).await.unwrap_err(), &[cause]);
    }
}
