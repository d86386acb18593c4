use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use netmend_tests::azure::{IDENTITY_HEADER, Loopback, Reply, TOKEN};
use netmend_tests::process;
use serde_json::json;

use super::*;
use crate::recordings::recording;

#[tokio::test]
async fn an_event_is_queued_without_a_cloud_call_and_an_unrelated_one_is_dropped() {
    let app = Deployment::new(&["associate"]);
    let unrelated = format!(
        "/subscriptions/{SUBSCRIPTION}/resourceGroups/g/providers/Microsoft.Compute/disks/d"
    );
    let gone = unrelated.replace("Compute/disks", "Network/virtualNetworks");
    for (id, queued) in [(&unrelated, 0), (&gone.replace(SUBSCRIPTION, "another"), 0), (&gone, 1)] {
        app.arm.raise(id, "Write", "Success");
        assert!(app.host.event(&app.arm.take_events()[0]).await.succeeded());
        assert_eq!(app.host.queued(), queued);
    }
    assert!(app.arm.take_calls().is_empty());
    assert_eq!(app.host.drain().await, 1);
}

#[tokio::test]
async fn the_schedule_and_a_backfill_queue_one_message_for_each_subscription() {
    let app = Deployment::new(&["associate"]);
    let (first, second) = (app.arm.spoke(1), app.arm.spoke(2));
    let (status, body) = app.host.http(r#"{"networks": ["spoke-2"]}"#).await;
    assert_eq!((status, &body["queued"]), (202, &json!(1)));
    app.host.drain().await;
    assert_eq!(app.arm.table_of(&first.gateway_subnet), None);
    assert_eq!(app.arm.table_of(&second.gateway_subnet), Some(second.aks.table));

    app.arm.take_calls();
    app.host.timer().await;
    assert_eq!(app.host.queued(), 2);
    assert_eq!(app.host.http("").await.0, 202);
    assert_eq!((app.host.queued(), app.arm.take_calls().len()), (4, 0));
    app.host.drain().await;
    assert_eq!(app.arm.take_writes(), ["PUT gateway 200"]);
    assert!(lines(&app.host, "metrics").iter().any(|line| line["sweep_succeeded"] == true));
}

#[tokio::test]
async fn unfinished_work_is_redelivered_and_its_notice_is_not_lost() {
    let app = Deployment::new(&["associate"]);
    let spoke = app.arm.spoke(1);
    app.arm.take_events();
    app.arm.raise(&spoke.vnet, "Write", "Success");
    app.arm.fail("GET", "/spoke-1", 1, Reply::error(403, "AuthorizationFailed", "Not yet."));
    assert_eq!(app.host.handle(&app.arm.take_events()).await, 2);
    assert_eq!(app.arm.take_writes(), ["PUT gateway 200"]);
    assert_eq!((app.notices("failure").len(), app.notices("change").len()), (1, 1));
    let metrics = lines(&app.host, "metrics");
    let total = |key| metrics.iter().map(|line| line[key].as_u64().unwrap()).sum::<u64>();
    assert_eq!((total("failures"), total("changes")), (1, 1));
}

#[tokio::test]
async fn a_change_reaches_the_webhook_once() {
    let (post, posts) = std::sync::mpsc::channel();
    let chat = Loopback::start(move |call| {
        post.send(call.body.to_string()).unwrap();
        Reply::json(200, &Value::Null)
    });
    let app =
        Deployment::with(&["associate"], AT_ONCE, [("NETMEND_WEBHOOK_URL", chat.url().into())]);
    app.arm.spoke(1);
    app.deliver().await;
    app.sweep().await;
    let posts: Vec<_> = posts.try_iter().collect();
    assert!(matches!(&posts[..], [post] if post.contains("missing-association")), "{posts:?}");
}

#[tokio::test]
async fn a_flood_that_the_webhook_refused_arrives_later_with_a_count_of_the_rest() {
    let ((post, posts), open) =
        (std::sync::mpsc::channel(), std::sync::Arc::new(std::sync::OnceLock::new()));
    let is_open = open.clone();
    let chat = Loopback::start(move |call| match is_open.get() {
        None => Reply::json(429, &Value::Null),
        Some(()) => {
            post.send(call.body["text"].as_str().unwrap().to_owned()).unwrap();
            Reply::json(200, &Value::Null)
        }
    });
    let app =
        Deployment::with(&["associate"], AT_ONCE, [("NETMEND_WEBHOOK_URL", chat.url().into())]);
    (0..25).for_each(|number| _ = app.arm.spoke(number));
    assert_eq!(app.sweep().await.len(), 25);
    open.set(()).unwrap();
    app.sweep().await;
    app.sweep().await;
    let text = posts.try_iter().collect::<Vec<_>>().join("\n");
    assert_eq!(text.matches("netmend change").count(), 19, "{text}");
    assert!(text.ends_with("left out 6 more notices: 6 change (missing-association). The logs and netmend history have them all."), "{text}");
}

#[tokio::test]
async fn each_of_thirty_warnings_reaches_the_webhook_before_anything_is_deleted() {
    let ((post, posts), open) =
        (std::sync::mpsc::channel(), std::sync::Arc::new(std::sync::OnceLock::new()));
    let is_open = open.clone();
    let chat = Loopback::start(move |call| match is_open.get() {
        None => Reply::json(404, &Value::Null),
        Some(()) => {
            post.send(call.body["text"].as_str().unwrap().to_owned()).unwrap();
            Reply::json(200, &Value::Null)
        }
    });
    let (limits, wait) = ("grace = '2s'\nmax_deletes = 30", std::time::Duration::from_secs(2));
    let app = Deployment::with(&["cleanup"], limits, [("NETMEND_WEBHOOK_URL", chat.url().into())]);
    let clusters: Vec<_> = (0..30).map(|number| app.arm.capz(&format!("c{number}"))).collect();
    clusters.iter().for_each(|it| app.arm.tag(&it.nat, "netmend-cleanup", "nat"));
    for _ in 0..2 {
        assert_eq!(app.sweep().await, [""; 0]);
        tokio::time::sleep(wait).await;
    }

    open.set(()).unwrap();
    assert_eq!(app.sweep().await, [""; 0]);
    let text = posts.try_iter().collect::<Vec<_>>().join("\n");
    assert_eq!(text.matches("netmend upcoming").count(), 30, "{text}");
    for cluster in &clusters {
        assert!(text.contains(&format!("netmend hold {}", cluster.nat)), "{text}");
    }
    tokio::time::sleep(wait).await;
    app.sweep().await;
    assert!(!clusters.iter().any(|it| app.arm.exists(&it.nat)));
}

#[tokio::test]
async fn a_burst_of_ten_thousand_events_loses_none_and_makes_few_reconciles() {
    let app = Deployment::new(&["associate"]);
    app.arm.set(|settings| settings.page_size = 100);
    let spokes: Vec<_> = (0..20).map(|number| app.arm.spoke(number)).collect();
    app.arm.take_events();
    // Each of the other networks gets just one event, so losing it would show.
    for number in 0..10_000 {
        let spoke = &spokes[if number % 500 == 499 { number / 500 } else { 0 }];
        app.arm.raise(&spoke.vnet, "Write", "Success");
    }
    assert_eq!(app.host.handle(&app.arm.take_events()).await, 10_000);
    assert_eq!(app.arm.take_writes(), ["PUT gateway 200"; 20]);
    assert!(lines(&app.host, "metrics").len() < 1_000);
}

#[tokio::test]
async fn no_token_or_whole_event_is_logged_at_the_most_verbose_level() {
    let app = Deployment::with(&["associate"], AT_ONCE, [("NETMEND_LOG", "trace".into())]);
    app.arm.spoke(1);
    app.arm.fail("PUT", "", 1, Reply::error(500, "InternalServerError", "Oops."));
    assert_eq!(app.deliver().await, ["PUT gateway 500", "PUT gateway 200"]);
    let logged = app.host.output() + &app.host.logs().concat();
    assert!(logged.contains("called ARM") && logged.contains("event-"));
    for secret in [TOKEN, IDENTITY_HEADER, "203.0.113.77"] {
        assert!(!logged.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn bad_input_names_its_cause_and_leads_to_no_call() {
    let app = Deployment::new(&["associate"]);
    let host = &app.host;
    for (function, body, status, cause) in [
        ("event", "{".to_owned(), 400, "not an invocation"),
        ("event", r#"{"Data": {}}"#.into(), 400, "no `event`"),
        ("event", "[".repeat(100_000), 400, "not an invocation"),
        ("event", " ".repeat((6 << 20) + 1), 413, "larger than 6 MiB"),
        // Event Grid would send it again, and hold back other events meanwhile.
        ("event", r#"{"Data": {"event": {"id": 1}}}"#.into(), 200, "no usable eventType"),
        // The queue keeps it, in the end among the poisoned.
        ("work", r#"{"Data": {"message": "{\"scope\": 1}"}}"#.into(), 400, "not netmend's work"),
        ("other", r#"{"Data": {}}"#.into(), 404, "no function"),
    ] {
        let invocation = host.post(function, body).await;
        assert_eq!(invocation.status, status);
        assert!(invocation.reply["Logs"][0].as_str().unwrap().contains(cause), "{invocation:?}");
    }
    for (body, status, cause) in [
        (r#"{"network": []}"#, 400, "unknown field `network`"),
        ("subscriptions=all", 400, "expected value"),
        (r#"{"subscriptions": ["another"]}"#, 404, "matches nothing"),
        (r#"{"cloud": "aws"}"#, 404, "matches nothing"),
    ] {
        let (got, reply) = host.http(body).await;
        assert!(got == status && reply.to_string().contains(cause), "{got} {reply}");
    }
    assert_eq!((host.queued(), app.arm.take_calls().len()), (0, 0));
}

/// The `errors` alert counts failed invocations, and the timer makes one every few minutes.
#[tokio::test]
async fn a_bad_setting_fails_every_invocation_and_says_what_to_set() {
    let policy = format!("version = 1\n[azure]\nsubscriptions = ['{SUBSCRIPTION}']");
    for (key, value, cause) in [
        ("NETMEND_POLICY_TOML", "version = 1\nenfroce = []", r#"Did you mean \"enforce\"?"#),
        ("NETMEND_POLICY_TOML", "version = 1", "[azure]"),
        ("NETMEND_AZURE_ENDPOINT", "http://management.example", "NETMEND_AZURE_ENDPOINT"),
        ("NETMEND_AZURE_CLOUD", "germany", "public, usgovernment or china"),
        ("NETMEND_AZURE_NETWORK_API_VERSION", "latest", "must be a date"),
        ("NETMEND_LEDGER", "az://ledger/netmend", "AZURE_STORAGE_ACCOUNT_NAME"),
        ("NETMEND_LEDGER", "s3://ledger/netmend", "az://"),
        ("IDENTITY_ENDPOINT", "http://127.0.0.1/token", "IDENTITY_HEADER"),
        ("AZURE_CLIENT_SECRET", "dummy", "AZURE_TENANT_ID"),
        ("AZURE_FEDERATED_TOKEN_FILE", "token", "AZURE_TENANT_ID"),
        ("NETMEND_WEBHOOK_SECRET", "https://ours.vault.example/secrets/hook", "key vaults"),
        ("NETMEND_WEBHOOK_SECRET", "https://ours.vault.azure.net/keys/hook", "key vaults"),
    ] {
        let host = Host::start([("NETMEND_POLICY_TOML", &*policy), (key, value)]);
        assert_eq!(host.timer().await.status, 500, "{key}");
        let said = host.output();
        assert!(said.contains("cannot start") && said.contains(cause), "{key}: {said}");
    }
    let output = process::command(process::binary("netmend-azure")).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("FUNCTIONS_CUSTOMHANDLER_PORT"));
}

#[tokio::test]
async fn only_warnings_and_errors_go_to_standard_error() {
    let app = Deployment::new(&["associate"]);
    app.arm.spoke(1);
    app.host.sweep().await;
    app.host.post("work", "{".into()).await;
    let levels = |text: String| -> Vec<Value> {
        let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines.map(|mut line| line["level"].take()).collect()
    };
    assert_eq!(levels(app.host.errors()), ["WARN"]);
    assert!(levels(app.host.output()).contains(&json!("INFO")));
}

#[tokio::test]
async fn a_notice_waits_for_the_webhooks_secret_and_the_url_is_never_logged() {
    let (posted, posts) = std::sync::mpsc::channel();
    let chat = Loopback::start(move |call| {
        posted.send(call.path.clone()).unwrap();
        Reply::json(200, &Value::Null)
    });
    let (url, is_open) = (format!("{}/T0P\r\n", chat.url()), Arc::new(AtomicBool::new(false)));
    let may_read = is_open.clone();
    let vault = Loopback::start(move |call| {
        let is_signed = call.header("authorization") == Some(&format!("Bearer {TOKEN}"));
        match call.is("GET", "/secrets/hook") && is_signed && may_read.load(Ordering::SeqCst) {
            true => Reply::json(200, &json!({ "value": url })),
            false => Reply::error(403, "Forbidden", "No role."),
        }
    });
    let env = [
        ("NETMEND_WEBHOOK_SECRET", format!("{}/secrets/hook", vault.url())),
        ("NETMEND_LOG", "trace".into()),
    ];
    let app = Deployment::with(&["associate"], AT_ONCE, env);
    app.arm.spoke(1);
    assert_eq!(app.sweep().await, ["PUT gateway 200"]);
    assert!(posts.try_recv().is_err() && app.host.errors().contains("No role."));

    is_open.store(true, Ordering::SeqCst);
    app.sweep().await;
    assert_eq!(posts.try_iter().collect::<Vec<_>>(), ["/T0P"]);
    assert!(!app.host.output().contains("T0P"));
}

#[tokio::test]
async fn the_network_api_version_can_be_held_back_without_the_others() {
    let env = [("NETMEND_AZURE_NETWORK_API_VERSION", "2024-01-01".into())];
    let app = Deployment::with(&["associate"], AT_ONCE, env);
    let spoke = app.arm.spoke(1);
    app.host.sweep().await;
    assert_eq!(app.arm.table_of(&spoke.gateway_subnet), Some(spoke.aks.table));
    for (call, _) in app.arm.take_calls() {
        let network =
            call.path.contains("/Microsoft.Network/") && !call.path.contains("/privateDns");
        assert_eq!(call.query["api-version"] == "2024-01-01", network, "{}", call.path);
    }
}

#[tokio::test]
async fn az_login_is_asked_once_and_its_absence_says_what_to_set() {
    let path = TempDir::new().unwrap();
    let env = [("IDENTITY_ENDPOINT", String::new()), ("PATH", path.path().display().to_string())];
    let mut app = Deployment::with(&["associate"], AT_ONCE, env);
    app.arm.spoke(1);
    app.host.sweep().await;
    assert!(app.arm.take_calls().is_empty());
    assert!(app.notices("failure")[0].to_string().contains("az login"));

    let token =
        json!({ "accessToken": TOKEN, "expires_on": 4_000_000_000_u64, "tokenType": "Bearer" });
    let (az, asked) = (path.path().join("az"), path.path().join("asked"));
    std::fs::write(
        &az,
        format!("#!/bin/sh\necho \"$*\" >>'{}'\necho '{token}'\n", asked.display()),
    )
    .unwrap();
    std::fs::set_permissions(&az, PermissionsExt::from_mode(0o755)).unwrap();
    app.host = app.instance();
    assert_eq!(app.sweep().await, ["PUT gateway 200"]);
    assert_eq!(std::fs::read_to_string(asked).unwrap().lines().count(), 1);
}

#[tokio::test]
#[cfg_attr(not(recordings), ignore = "needs NETMEND_RECORDINGS")]
async fn recorded_host_payloads_are_understood() {
    let app = Deployment::new(&[]);
    for (name, trigger, status, words) in [
        ("timer", "timerTrigger", 200, SUBSCRIPTION),
        ("queue", "queueTrigger", 400, r#"string \"aaaaa\""#),
        ("http", "httpTrigger", 200, "unknown field `id`"),
        ("eventgrid-schema.handwritten", "eventGridTrigger", 200, "does not act on created"),
        ("eventgrid-cloudevents.handwritten", "eventGridTrigger", 200, "does not act on created"),
    ] {
        // Only the binding's name is ours.
        let payload = recording(&format!("functions-host/{name}"));
        let data = payload["Data"].as_object().unwrap().values().next().unwrap();
        let invocation = app.host.invoke(trigger, data, &payload["Metadata"]).await;
        assert_eq!(invocation.status, status, "{name}");
        assert!(invocation.reply.to_string().contains(words), "{invocation:?}");
    }
}
