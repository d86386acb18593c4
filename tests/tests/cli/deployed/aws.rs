//! moto is the bus, the rule and the queue. A thread is Lambda's poller.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use netmend_core::policy::Policy;
use netmend_tests::aws::{ACCOUNT, Lambda, Moto, REGION, Reply, events};
use netmend_tests::process;
use serde_json::{Value, json};

use super::*;

struct Deployment {
    moto: Moto,
    shell: Shell,
    policy: String,
    function: Arc<Mutex<Lambda>>,
    polls: Arc<AtomicBool>,
    queue: Value,
}

fn lambda(moto: &Moto, policy: &str, more: &[(&'static str, String)]) -> Lambda {
    let env = moto.env().into_iter().chain([("NETMEND_POLICY_TOML", policy.to_owned())]);
    Lambda::start(&process::binary("netmend-lambda"), env.chain(more.iter().cloned()))
}

impl Deployment {
    fn start() -> Self {
        let moto = Moto::alone();
        let policy = format!(
            "version = 1\nledger = '{}'\n[aws]\nregions = ['{REGION}', 'us-east-1']\n\
             function = 'arn:aws:lambda:{REGION}:{ACCOUNT}:function:ours'\n",
            moto.ledger()
        );
        let shell = Shell::new(moto.env());
        shell.write("netmend.toml", &policy);

        let queue = moto.json("AmazonSQS.CreateQueue", &json!({ "QueueName": "ours-work" }));
        let pattern =
            json!({ "source": ["netmend"], "detail-type": ["netmend work"], "account": [ACCOUNT] });
        let target =
            json!({ "Id": "queue", "Arn": format!("arn:aws:sqs:{REGION}:{ACCOUNT}:ours-work") });
        moto.json("AWSEvents.CreateEventBus", &json!({ "Name": "ours" }));
        let rule =
            json!({ "EventBusName": "ours", "Name": "work", "EventPattern": pattern.to_string() });
        moto.json("AWSEvents.PutRule", &rule);
        moto.json(
            "AWSEvents.PutTargets",
            &json!({ "EventBusName": "ours", "Rule": "work", "Targets": [target] }),
        );

        let function = Arc::new(Mutex::new(lambda(&moto, &policy, &[])));
        let deployment =
            Self { moto, shell, policy, function, polls: Arc::new(true.into()), queue };
        deployment.heal();
        deployment.poll();
        deployment
    }

    fn poll(&self) {
        let (place, queue) = (self.moto.at(ACCOUNT, REGION), self.queue.clone());
        let (function, polls) = (Arc::downgrade(&self.function), self.polls.clone());
        std::thread::spawn(move || {
            while function.strong_count() > 0 {
                std::thread::sleep(Duration::from_millis(100));
                if !polls.load(Ordering::SeqCst) {
                    continue;
                }
                let received = place.json("AmazonSQS.ReceiveMessage", &queue);
                let (message, function) = (&received["Messages"][0], function.upgrade());
                if let (Some(body), Some(function)) = (message["Body"].as_str(), function) {
                    let reply = function.lock().unwrap().invoke(&events::sqs("ours-work", [body]));
                    if reply.is_ok_and(|reply| reply["batchItemFailures"] == json!([])) {
                        let done = json!({ "QueueUrl": queue["QueueUrl"], "ReceiptHandle": message["ReceiptHandle"] });
                        place.json("AmazonSQS.DeleteMessage", &done);
                    }
                }
            }
        });
    }

    /// Leaves only the rule that passes `Invoke` to the emulator.
    fn heal(&self) {
        self.moto.proxy.heal();
        self.serve_invoke();
    }

    fn serve_invoke(&self) {
        let function = Arc::downgrade(&self.function);
        self.moto.proxy.on(move |call| {
            (call.path == "/2015-03-31/functions/ours/invocations").then_some(())?;
            let reply = function.upgrade()?.lock().unwrap().invoke(&call.json());
            Some(Reply::ok(reply.unwrap_or_else(|error| error).to_string()))
        });
    }

    fn redeploy(&self, policy: &str, env: &[(&'static str, String)]) {
        *self.function.lock().unwrap() = lambda(&self.moto, policy, env);
    }
}

#[test]
fn a_sound_deployment_says_what_it_runs_and_what_it_can_read() {
    let app = Deployment::start();
    let cluster = app.moto.cluster("shop", &[]);
    app.moto.subnet(&cluster.vpc, "10.0.100.0/24", 'b', &[("netmend-associate", "shop")]);
    let sound = checks(&app.shell, PATIENT, 0);
    let stages = "ok bus, ok queue, ok worker, ok ledger, ok version";
    assert_eq!(
        names(&sound),
        format!("{stages}, ok policy, ok enforce, ok reads, ok reads, ok reads")
    );
    assert!(sound[5].contains(&Policy::parse(app.policy.as_bytes()).unwrap().digest()));

    app.redeploy(&format!("enforce = ['associate']\n{}", app.policy), &[]);
    app.moto.proxy.on(|call| {
        let is_hidden = call.region == "us-east-1" && call.action == "DescribeNatGateways";
        is_hidden.then(|| call.error(403, "UnauthorizedOperation", "No."))
    });
    let changed = checks(&app.shell, PATIENT, 1);
    assert_eq!(
        names(&changed),
        format!("{stages}, warning policy, ok enforce, ok reads, ok reads, failed reads")
    );
    assert!(sound[6].ends_with("only reports.") && changed[6].ends_with("enforces associate."));
    assert!(changed[9].contains("us-east-1: DescribeNatGateways: UnauthorizedOperation"));
    assert_eq!(app.moto.proxy.writes(), [""; 0]);
    let left = app.moto.json(
        "AmazonSQS.GetQueueAttributes",
        &json!({ "QueueUrl": app.queue["QueueUrl"], "AttributeNames": ["All"] }),
    );
    assert_eq!(left["Attributes"]["ApproximateNumberOfMessages"], "0");
}

#[test]
fn each_broken_stage_is_named() {
    let app = Deployment::start();
    let rule = json!({ "EventBusName": "ours", "Rule": "work", "Ids": ["queue"] });

    app.moto.proxy.fail("PutObject", 403, "AccessDenied");
    assert_stops_at(&app.shell, "ledger", "cannot write probes/");
    app.heal();
    app.redeploy(&app.policy.replace("/ledger", "/other"), &[]);
    assert_stops_at(&app.shell, "ledger", "another ledger");

    app.redeploy(&format!("enforse = []\n{}", app.policy), &[]);
    assert_stops_at(&app.shell, "worker", "Did you mean \"enforce\"?");
    app.redeploy(&app.policy, &[]);

    app.polls.store(false, Ordering::SeqCst);
    assert_stops_at(&app.shell, "queue", "nothing is taking messages");
    app.moto.json("AmazonSQS.PurgeQueue", &app.queue);
    app.polls.store(true, Ordering::SeqCst);

    app.moto.json("AWSEvents.RemoveTargets", &rule);
    assert_stops_at(&app.shell, "bus", "its rule is enabled");
    app.moto.proxy.fail("GetQueueUrl", 400, "QueueDoesNotExist");
    assert_stops_at(&app.shell, "queue", "QueueDoesNotExist");
    app.moto.proxy.fail("PutEvents", 400, "ResourceNotFoundException");
    assert_stops_at(&app.shell, "bus", "ResourceNotFoundException");
}

#[test]
fn no_stage_is_blamed_for_what_the_caller_may_not_do() {
    let app = Deployment::start();
    app.polls.store(false, Ordering::SeqCst);
    for action in
        ["GetObject", "PutEvents", "POST /2015-03-31/functions/ours/invocations", "SendMessage"]
    {
        app.moto.proxy.heal();
        app.moto.proxy.fail(action, 403, "AccessDeniedException");
        app.serve_invoke();
        assert_stops_at(&app.shell, "probe", "AccessDenied");
    }
    app.heal();
    app.shell.edit("netmend.toml", &format!(":{ACCOUNT}:function"), ":111111111111:function");
    assert_stops_at(&app.shell, "probe", "Use some for aws/111111111111");
}

#[test]
fn a_webhooks_secret_that_cannot_be_used_is_named_and_never_shown() {
    let app = Deployment::start();
    let secret =
        json!({ "Name": "hook", "SecretString": r#"{"url": "https://chat.example/T0P"}"# });
    let arn =
        app.moto.json("secretsmanager.CreateSecret", &secret)["ARN"].as_str().unwrap().to_owned();
    for (arn, cause) in
        [(arn.replace("hook", "gone"), "ResourceNotFound"), (arn, "URL and nothing else")]
    {
        app.redeploy(&app.policy, &[("NETMEND_WEBHOOK_SECRET", arn)]);
        let said = checks(&app.shell, PATIENT, 1).join("\n");
        assert!(
            said.contains("failed reads: The webhook's secret") && said.contains(cause),
            "{said}"
        );
        assert!(!said.contains("T0P"));
    }
}

#[test]
fn a_function_that_is_held_or_cannot_use_its_bus_is_not_called_well() {
    let app = Deployment::start();
    app.redeploy(&app.policy, &[("NETMEND_EVENT_BUS", "ours".into())]);
    app.shell.run("hold --note drill").exits(0);
    let held = app.shell.ok(&format!("doctor --deployed --wait {PATIENT}")).prints("2 warnings");
    held.prints("Held: everything").prints("no record of a sweep");

    app.moto.proxy.on(|call| {
        let is_functions =
            call.action == "PutEvents" && call.json()["Entries"][0]["EventBusName"] == "ours";
        is_functions.then(|| call.error(400, "AccessDeniedException", "No."))
    });
    let said = checks(&app.shell, PATIENT, 1).join("\n");
    assert!(said.contains("cannot put sweeps or notices on its bus"), "{said}");
}

#[test]
fn a_function_that_leaves_a_region_out_or_has_a_damaged_book_fails() {
    let app = Deployment::start();
    app.redeploy(&app.policy.replace(&format!("'{REGION}', "), ""), &[]);
    let said = checks(&app.shell, PATIENT, 1).join("\n");
    assert!(said.contains(&format!("does not look after aws/{ACCOUNT}/{REGION}.")), "{said}");

    app.redeploy(&app.policy, &[]);
    let cluster = app.moto.cluster("shop", &[]);
    app.moto.subnet(&cluster.vpc, "10.0.100.0/24", 'b', &[("netmend-associate", "shop")]);
    app.shell.ok("apply --yes");
    app.moto.proxy.on(|call| {
        (call.action == "GetObject" && call.path.contains("/books/")).then(|| Reply::ok("{garbage"))
    });
    let said = checks(&app.shell, PATIENT, 1).join("\n");
    assert!(said.contains("failed books: "), "{said}");
}
