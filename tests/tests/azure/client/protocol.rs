use std::time::Instant;

use azure_core::credentials::{AccessToken, TokenCredential, TokenRequestOptions};
use azure_core::time::OffsetDateTime;
use netmend_tests::azure::{Loopback, Reply, TOKEN};
use serde_json::{Value, json};

use super::*;

const TABLE: &str = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/routeTables/t";

/// Accepts any deletion, to be polled at the link in `header`, and answers each poll with `poll`.
async fn delete_polled(
    header: &'static str,
    poll: Reply,
    patience: Patience,
) -> Result<Option<TableId>, CloudError> {
    let server = Loopback::start(move |call| match &*call.method {
        "DELETE" => {
            Reply::json(202, &Value::Null).header(header, "/subscriptions/s/poll?sig=secret")
        }
        _ => poll.clone(),
    });
    Client::with(server.url(), patience).unwrap().write(&delete(TABLE, None)).await
}

#[test]
fn the_endpoint_is_https_or_loopback() {
    for good in ["https://management.usgovcloudapi.net/", "http://localhost:1", "http://[::1]:1"] {
        assert!(Client::with(good, brisk()).is_ok(), "{good}");
    }
    for bad in [
        "http://management.example",
        "http://127.0.0.1.example",
        "ftp://127.0.0.1",
        "management.example",
        "https://user:secret@management.example",
        "https://management.example/path",
    ] {
        let error = Client::with(bad, brisk()).err().unwrap().to_string();
        assert!(error.contains("NETMEND_AZURE_ENDPOINT") && !error.contains("secret"), "{error}");
    }
}

#[tokio::test]
async fn the_token_goes_to_no_other_origin() {
    let ((arm, client), other) = (start(), Arm::start());
    let link = format!("{}/subscriptions/s", other.url());
    for reply in [
        Reply::json(200, &json!({ "value": [], "nextLink": link })),
        Reply::json(200, &json!({ "value": [], "nextLink": link.replace("http:", "") })),
        Reply::json(307, &Value::Null).header("location", &link),
    ] {
        arm.fail("GET", "", 1, reply);
        assert_fails(client.list(Kind::Table, Filter::All).await, "Failed", "");
    }
    for header in ["location", "azure-asyncoperation"] {
        arm.fail("DELETE", "", 1, Reply::json(202, &Value::Null).header(header, &link));
        assert_fails(client.write(&delete(TABLE, None)).await, "Failed", "another origin");
    }
    assert!(other.take_calls().is_empty());
}

#[tokio::test]
async fn a_malformed_page_fails_the_whole_list() {
    let page = |body: Value| Reply::json(200, &body);
    for (reply, cause) in [
        (page(json!({})), "no `value`"),
        (page(json!({ "value": null })), "no `value`"),
        (page(json!([])), "no `value`"),
        (page(json!({ "value": [{ "name": "t" }] })), "`id` is missing"),
        (page(json!({ "value": [], "nextLink": 2 })), "not text"),
        (page(json!({ "value": [], "nextLink": "/subscriptions/s/again" })), "never end"),
        (Reply { body: r#"{"value": ["#.into(), ..page(Value::Null) }, "not JSON"),
        (Reply { body: " ".repeat(33 << 20), ..page(Value::Null) }, "larger than 32 MiB"),
    ] {
        let server = Loopback::start(move |_| reply.clone());
        assert_fails(
            Client::at(server.url()).list(Kind::Table, Filter::All).await,
            "Failed",
            cause,
        );
    }
}

#[tokio::test]
async fn a_read_is_repeated_after_a_fault_but_not_for_ever_nor_after_a_refusal() {
    let (arm, client) = start();
    for (status, times, calls, succeeds) in
        [(503, 2, 3, true), (500, 5, 5, false), (403, 1, 1, false)]
    {
        arm.fail("GET", "", times, Reply::error(status, "Code", "Text"));
        assert_eq!(client.list(Kind::Nat, Filter::All).await.is_ok(), succeeds);
        assert_eq!(arm.take_calls().len(), calls);
    }
}

#[tokio::test]
async fn retry_after_is_obeyed_unless_it_is_too_long() {
    let (arm, client) = start();
    let throttled =
        |wait| Reply::error(429, "SubscriptionRequestsThrottled", "").header("retry-after", wait);
    arm.fail("DELETE", "", 1, throttled("1"));
    let started = Instant::now();
    client.write(&delete(TABLE, None)).await.unwrap();
    assert!(started.elapsed() >= Duration::from_secs(1));
    arm.take_calls();
    arm.fail("GET", "", 1, throttled("3600"));
    assert_fails(client.list(Kind::Nat, Filter::All).await, "Failed", "Throttled");
    assert_eq!(arm.take_calls().len(), 1);
}

#[tokio::test]
async fn writes_past_the_burst_wait_their_turn() {
    let (_arm, client) = start();
    let started = Instant::now();
    for _ in 0..220 {
        client.write(&delete(TABLE, None)).await.unwrap();
    }
    assert!(started.elapsed() >= Duration::from_millis(1900));
}

#[tokio::test]
async fn a_silent_server_and_an_endless_operation_both_time_out() {
    let silent = Loopback::start(|_| Reply { delay: Duration::from_hours(1), ..Reply::default() });
    let client =
        Client::with(silent.url(), Patience { reply: Duration::from_millis(20), ..brisk() });
    assert_fails(client.unwrap().read(Kind::Table, TABLE).await, "Failed", "timed out");

    let patience = Patience { operation: Duration::from_millis(100), ..brisk() };
    for header in ["location", "azure-asyncoperation"] {
        let running = Reply::json(202, &json!({ "status": "InProgress" }));
        assert_fails(delete_polled(header, running, patience).await, "Failed", "still running");
    }
}

#[tokio::test]
async fn a_failed_poll_is_never_taken_for_success_or_refusal() {
    for header in ["location", "azure-asyncoperation"] {
        for (status, code) in [(404, "NotFound"), (403, "AuthorizationFailed"), (500, "Oops")] {
            let outcome = delete_polled(header, Reply::error(status, code, ""), brisk()).await;
            assert!(!format!("{outcome:?}").contains("secret"));
            assert_fails(outcome, "Failed", code);
        }
    }
    let no_status = Reply::json(200, &json!({}));
    assert_fails(
        delete_polled("azure-asyncoperation", no_status, brisk()).await,
        "Failed",
        "`status`",
    );
}

#[tokio::test]
async fn an_error_means_the_same_in_a_reply_and_in_a_poll() {
    for (status, code, detail, variant) in [
        (409, "AnotherOperationInProgress", "", "Busy"),
        (429, "RetryableError", "ReferencedResourceNotProvisioned", "Busy"),
        (429, "RetryableErrorDueToAnotherOperation", "", "Busy"),
        (409, "Canceled", "CanceledAndSupersededDueToAnotherOperation", "Busy"),
        (409, "CannotDeleteResource", "", "Busy"),
        (400, "InUseRouteTableCannotBeDeleted", "", "Changed"),
        (400, "CannotDeleteNatGatewayAssociatedToSubnet", "", "Changed"),
        (412, "PreconditionFailed", "PreconditionFailedEtagMismatch", "Changed"),
        (409, "ScopeLocked", "", "Denied"),
        (400, "ResourceValidationFailed", "RequestDisallowedByPolicy", "Denied"),
        (400, "ApplicationGatewaySubnetUserDefinedRouteNotAllowed", "", "Denied"),
        (500, "InternalServerError", "", "Failed"),
    ] {
        let error = json!({ "code": code, "message": "why\n", "details": [{ "code": detail }] });
        let reply = Reply::json(status, &json!({ "error": error }));
        let polled = Reply::json(200, &json!({ "status": "Failed", "error": error }));
        let (arm, client) = start();
        arm.fail("DELETE", "", 1, reply.clone());
        assert_fails(client.write(&delete(TABLE, None)).await, variant, code);
        assert_fails(delete_polled("location", reply, brisk()).await, variant, code);
        assert_fails(delete_polled("azure-asyncoperation", polled, brisk()).await, variant, code);
    }
}

/// Its first token is one that ARM no longer takes.
#[derive(Debug, Default)]
struct Rotating(std::sync::atomic::AtomicBool);

#[async_trait::async_trait]
impl TokenCredential for Rotating {
    async fn get_token(
        &self,
        _: &[&str],
        _: Option<TokenRequestOptions<'_>>,
    ) -> azure_core::Result<AccessToken> {
        let token =
            if self.0.swap(true, std::sync::atomic::Ordering::Relaxed) { TOKEN } else { "revoked" };
        Ok(AccessToken::new(token, OffsetDateTime::now_utc() + Duration::from_hours(1)))
    }
}

#[tokio::test]
async fn a_refused_token_is_replaced_once() {
    let (arm, policy) = (Arm::start(), Policy::parse(b"version = 1").unwrap());
    let client =
        Client(Azure::new(&policy, arm.url(), Arc::new(Rotating::default()), brisk()).unwrap());
    let statuses = || arm.take_calls().into_iter().map(|(_, status)| status).collect::<Vec<_>>();
    client.list(Kind::Table, Filter::All).await.unwrap();
    assert_eq!(statuses(), [401, 200]);

    arm.fail("GET", "", usize::MAX, Reply::error(401, "InvalidAuthenticationToken", "no"));
    assert_fails(
        client.list(Kind::Table, Filter::All).await,
        "Failed",
        "InvalidAuthenticationToken",
    );
    assert_eq!(statuses(), [401, 401]);
}
