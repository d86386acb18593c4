//! Sending events, whose entries fail one by one.

use std::sync::Mutex;

use netmend_core::id::Scope;
use netmend_core::work::Work;
use netmend_tests::aws::{ACCOUNT, Call, Reply};
use serde_json::{Value, json};

use crate::support::{assert_says, mock};

fn sweeps(count: usize) -> Vec<Work> {
    (0..count).map(|index| Work::sweep(Scope::aws(ACCOUNT, &format!("r{index}")))).collect()
}

pub fn entries(call: &Call) -> Vec<Value> {
    call.json()["Entries"].as_array().unwrap().clone()
}

/// Fails the entries for which `code`, given the detail, has one.
fn answer(call: &Call, mut code: impl FnMut(&str) -> Option<&'static str>) -> Reply {
    let codes: Vec<_> =
        entries(call).iter().map(|it| code(it["Detail"].as_str().unwrap())).collect();
    let results: Value = codes.iter().map(|code| json!({"ErrorCode": code})).collect();
    let failed = codes.iter().flatten().count();
    Reply::ok(json!({"Entries": results, "FailedEntryCount": failed}).to_string())
}

fn sizes(calls: &[Call]) -> Vec<usize> {
    let mut sizes: Vec<_> = calls.iter().map(|call| entries(call).len()).collect();
    sizes.sort();
    sizes
}

#[tokio::test]
async fn work_goes_ten_to_a_call_and_only_throttled_entries_are_sent_again() {
    let throttle = Mutex::new(Some("ThrottlingException"));
    let (aws, proxy) = mock(move |call| {
        answer(call, |detail| throttle.lock().unwrap().take_if(|_| detail.contains("/r7")))
    });
    aws.bus("arn:aws:events:us-west-2:012345678912:event-bus/b")
        .fan_out(&sweeps(25))
        .await
        .unwrap();
    assert_eq!(sizes(&proxy.calls()), [1, 5, 10, 10]);
    assert!(proxy.calls().iter().all(|call| call.region == "us-west-2"));
}

#[tokio::test]
async fn an_entry_that_is_never_accepted_is_an_error_and_stops_no_other() {
    for (code, expected) in
        [("InvalidArgument", &[2, 10][..]), ("InternalFailure", &[1, 1, 1, 2, 10])]
    {
        let (aws, proxy) = mock(move |call| answer(call, |it| it.contains("/r0").then_some(code)));
        assert_says(
            aws.bus("b").fan_out(&sweeps(12)).await.unwrap_err(),
            &["1 event not sent", code],
        );
        assert_eq!(sizes(&proxy.calls()), expected);
    }
}

#[tokio::test]
async fn a_reply_that_does_not_account_for_every_entry_is_an_error() {
    for reply in [json!({}), json!({"Entries": [{}], "FailedEntryCount": 1})] {
        let (aws, _proxy) = mock(move |_| Reply::ok(reply.to_string()));
        assert_says(aws.bus("b").fan_out(&sweeps(1)).await.unwrap_err(), &["malformed"]);
    }
}
