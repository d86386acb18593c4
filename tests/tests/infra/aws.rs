//! infra/aws, applied to moto.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use netmend_core::permissions::AwsPolicy;
use netmend_tests::aws::{ACCOUNT, Lambda, Moto, REGION, events};
use netmend_tests::process;
use reqwest::Method;
use serde_json::{Value, json};

use crate::policy::FEATURES;
use crate::terraform::{Plan, Terraform, json_in, policy_in, succeed};

pub const FUNCTION: &str = "module.netmend.aws_lambda_function.this";

pub fn organisation(moto: &Moto) -> Terraform {
    Terraform::init(".", &[("main.tf", include_str!("fixtures/organisation.tf"))]).against(moto)
}

/// Checks that nothing is left to do, and that both roles grant just what netmend asks for.
pub fn settled(terraform: &Terraform) -> Plan {
    let (plan, outputs) = (terraform.plan(), terraform.output("netmend"));
    assert!(plan.changed().is_empty(), "{}", terraform.run(&["plan"]));
    let policy = policy_in(&outputs["policy"]);
    let granted = |address| json_in(&plan.one(address)["policy"]);
    assert_eq!(
        granted("module.netmend.aws_iam_role_policy.netmend"),
        json!(AwsPolicy::new(&policy, outputs["event_bus_arn"].as_str()))
    );
    assert_eq!(
        granted("module.member.aws_iam_role_policy.member"),
        json!(AwsPolicy::member(&policy))
    );
    let aws = policy.aws.unwrap();
    assert_eq!(json!(aws.roles), json!([plan.one("module.member.aws_iam_role.member")["arn"]]));
    assert_eq!(json!(aws.function), plan.one(FUNCTION)["arn"]);
    plan
}

#[test]
fn one_apply_installs_it_and_one_list_turns_on_enforcement() {
    let moto = Moto::alone();
    let terraform = organisation(&moto);
    terraform.apply();
    let report_only = settled(&terraform);
    assert!(policy_in(&terraform.output("netmend")["policy"]).enforce.is_empty());

    let function = report_only.one(FUNCTION);
    let queue = report_only.one("module.netmend.aws_sqs_queue.work");
    // `doctor --deployed` finds both from the function's name.
    let name = function["function_name"].as_str().unwrap();
    assert_eq!(report_only.one("module.netmend.aws_cloudwatch_event_bus.this")["name"], name);
    assert_eq!(queue["name"], format!("{name}-work"));
    assert!(function["environment"].to_string().len() < 4096);
    assert!(queue["visibility_timeout_seconds"].as_u64() > function["timeout"].as_u64());

    terraform.set(&json!({ "enforce": FEATURES }));
    terraform.apply();
    let enforcing = settled(&terraform);
    assert_ne!(enforcing.one(FUNCTION)["layers"], function["layers"]);
    let layer = unpack_layer(&terraform, &enforcing);
    assert_eq!(policy_in(&json!(std::fs::read_to_string(layer).unwrap())).enforce, FEATURES.into());
}

#[test]
fn accounts_that_cannot_work_are_refused_at_plan_time() {
    let moto = Moto::alone();
    let terraform = organisation(&moto);
    let accounts = |count: u64| (0..count).map(|n| (222_222_222_222 + n).to_string()).collect_vec();
    for (accounts, message) in [
        (accounts(700), "700 member accounts do not fit"),
        (vec![ACCOUNT.to_owned()], "where the function runs"),
        (Vec::new(), "not in the main module's member_accounts"),
    ] {
        terraform.set(&json!({ "member_accounts": accounts }));
        let refusal = terraform.refusal();
        assert!(refusal.contains(message), "{refusal}");
    }

    // Their roles' ARNs do not fit, so their ids stand in a condition.
    terraform.set(&json!({ "member_accounts": accounts(300), "enforce": FEATURES }));
    let plan = terraform.plan();
    let policy = json_in(&plan.one("module.netmend.aws_iam_role_policy.netmend")["policy"]);
    let mut statements = policy["Statement"].as_array().unwrap().iter();
    let enter = statements.find(|it| it["Sid"] == "EnterAccounts").unwrap();
    assert_eq!(enter["Resource"], json!(["arn:aws:iam::*:role/netmend-member"]));
    assert_eq!(enter["Condition"]["StringEquals"]["aws:ResourceAccount"], json!(accounts(300)));
}

/// Gives the path that stands for the function's `NETMEND_POLICY`. Lambda unzips layers in /opt.
fn unpack_layer(terraform: &Terraform, plan: &Plan) -> String {
    let zip = plan.one("module.netmend.aws_lambda_layer_version.policy")["filename"].as_str();
    let mut unzip = process::command(process::tool("zip").join("bin/unzip"));
    succeed(unzip.current_dir(terraform.folder()).args(["-o", zip.unwrap(), "-d", "opt"]));
    let path = plan.one(FUNCTION)["environment"][0]["variables"]["NETMEND_POLICY"].as_str();
    format!("{}{}", terraform.folder().display(), path.unwrap())
}

/// The example, with the test in the place of Lambda's poller.
struct Installation<'a> {
    moto: &'a Moto,
    queue: Value,
    lambda: Lambda,
    _terraform: Terraform,
}

impl<'a> Installation<'a> {
    fn apply(moto: &'a Moto) -> Self {
        let brief = "module \"netmend\" {\nlimits = { settle = \"1s\" }\n}";
        let files = [("../override.tf", include_str!("fixtures/moto.tf")), ("override.tf", brief)];
        let terraform = Terraform::init("infra/aws/example", &files).against(moto);
        terraform
            .set(&json!({ "regions": [REGION], "create_trail": false, "enforce": ["associate"] }));
        terraform.apply();
        // The guides read these.
        policy_in(&terraform.run(&["output", "-raw", "policy"]).into());
        assert_eq!(terraform.run(&["output", "-raw", "region"]), REGION);
        assert!(terraform.output("dead_letter_queue")["url"].is_string());

        let plan = terraform.plan();
        // The bucket takes only TLS, which moto does not speak here.
        let bucket = &plan.one("module.netmend.module.ledger.aws_s3_bucket.this")["bucket"];
        moto.send("s3", Method::DELETE, &format!("/{}?policy", bucket.as_str().unwrap()), "");
        let function = plan.one(FUNCTION);
        let deployed = function["environment"][0]["variables"].as_object().unwrap().iter();
        let env = (deployed.map(|(name, value)| (&**name, value.as_str().unwrap().to_owned())))
            .chain(moto.env())
            .chain([
                ("NETMEND_POLICY", unpack_layer(&terraform, &plan)),
                ("AWS_LAMBDA_FUNCTION_TIMEOUT", function["timeout"].to_string()),
            ]);
        Self {
            moto,
            queue: plan.one("module.netmend.aws_sqs_queue.work")["url"].clone(),
            lambda: Lambda::start(&process::binary("netmend-lambda"), env),
            _terraform: terraform,
        }
    }

    async fn call(&self, service: &str, target: &str, request: Value) -> Value {
        let key = format!("AKIATEST{ACCOUNT}/20260101/{REGION}/{service}/aws4_request");
        let client = reqwest::Client::builder().no_proxy().timeout(Duration::from_mins(2));
        let request = (client.tls_certs_only([]).build().unwrap().post(self.moto.proxy.url()))
            .header("authorization", format!("AWS4-HMAC-SHA256 Credential={key}, Signature=0"))
            .header("content-type", "application/x-amz-json-1.0")
            .header("x-amz-target", target)
            .json(&request);
        request.send().await.unwrap().error_for_status().unwrap().json().await.unwrap_or_default()
    }

    /// Puts an event on the default bus, as CloudTrail would and moto does not.
    async fn announce(&self, event: &Value) {
        let entry = json!({
            "Source": event["source"],
            "DetailType": event["detail-type"],
            "Detail": event["detail"].to_string(),
        });
        self.call("events", "AWSEvents.PutEvents", json!({ "Entries": [entry] })).await;
    }

    /// Hands the function one batch from the queue, and says how many messages that was.
    async fn poll(&self) -> usize {
        let request = json!({ "QueueUrl": self.queue, "MaxNumberOfMessages": 10 });
        let reply = self.call("sqs", "AmazonSQS.ReceiveMessage", request).await;
        let mut batch = Vec::new();
        for message in reply["Messages"].as_array().into_iter().flatten() {
            let mut event = json_in(&message["Body"]);
            // moto leaves it out.
            event["account"] = ACCOUNT.into();
            batch.push(event);
            let receipt =
                json!({ "QueueUrl": self.queue, "ReceiptHandle": message["ReceiptHandle"] });
            self.call("sqs", "AmazonSQS.DeleteMessage", receipt).await;
        }
        if !batch.is_empty() {
            let reply = self.lambda.invoke(&events::sqs("netmend-work", &batch));
            let failures = reply.map(|mut reply| reply["batchItemFailures"].take());
            assert_eq!(failures, Ok(json!([])), "{}", self.lambda.log());
        }
        batch.len()
    }
}

#[tokio::test]
async fn an_association_that_terraform_removes_is_put_back() {
    let moto = Moto::alone();
    let netmend = Installation::apply(&moto);
    let cluster = moto.cluster("blue", &[]);
    let subnet = moto.subnet(&cluster.vpc, "10.0.100.0/24", 'a', &[("netmend-associate", "blue")]);
    let table = &cluster.tables[0];

    let pipeline =
        Terraform::init(".", &[("main.tf", include_str!("fixtures/network.tf"))]).against(&moto);
    pipeline.set(&json!({ "subnet": subnet, "tables": [table] }));
    pipeline.apply();
    moto.proxy.forget_calls();
    pipeline.set(&json!({ "subnet": subnet, "tables": [] }));
    pipeline.apply();
    assert_eq!(moto.table_of(&subnet), None);

    // Every call that Terraform made is announced; the deployed rules pick the one that matters.
    for call in moto.proxy.calls().iter().filter(|call| call.service == "ec2") {
        let request = json!({ "associationId": call.param("AssociationId") });
        let mut event = events::call("ec2", &call.action, request);
        event["detail"]["userAgent"] = call.header("user-agent").into();
        netmend.announce(&event).await;
    }
    moto.proxy.forget_calls();
    assert_eq!(netmend.poll().await, 1);
    assert_eq!(moto.table_of(&subnet).as_ref(), Some(table), "{}", netmend.lambda.log());
    assert_eq!(moto.proxy.writes(), ["AssociateRouteTable"]);
    assert!(!moto.proxy.calls_to("PutEvents").is_empty(), "the change is published");
    assert_eq!(netmend.poll().await, 0, "a notice must not come back as work");

    // With the event lost, a backfill does the same by way of the bus and the queue.
    moto.disassociate(&subnet);
    netmend.lambda.invoke(&json!({ "backfill": {} })).unwrap();
    assert_eq!(netmend.poll().await, 2, "one message for the region and one for Route 53");
    assert_eq!(moto.table_of(&subnet).as_ref(), Some(table), "{}", netmend.lambda.log());
}

#[test]
fn route_53_is_heard_in_its_own_region_in_every_partition() {
    // The second opinion is AWS's own table, as its Python SDK ships it.
    let script = "import botocore.loaders, json
partitions = botocore.loaders.Loader().load_data('partitions')['partitions']
print(json.dumps({p['id']: p['outputs']['implicitGlobalRegion'] for p in partitions}))";
    let mut python = process::command(process::tool("moto").join("bin/python"));
    let regions: BTreeMap<String, String> =
        serde_json::from_str(&succeed(python.args(["-c", script]))).unwrap();
    assert!(regions.len() >= 8, "{regions:?}");

    let overrides = regions.keys().map(|partition| {
        let target = format!("module.forward[{partition:?}].data.aws_partition.this");
        format!("override_data {{\ntarget = {target}\nvalues = {{ partition = {partition:?} }}\n}}")
    });
    let test = format!(
        "mock_provider \"aws\" {{}}\nrun \"plan\" {{\ncommand = plan\n{}\n}}",
        overrides.format("\n")
    );
    let files = [("main.tf", include_str!("fixtures/partitions.tf")), ("main.tftest.hcl", &*test)];
    let terraform = Terraform::init(".", &files);
    terraform.set(&json!({ "partitions": regions.keys().collect_vec() }));
    let plan = terraform.test_plans().remove(0);
    for (partition, region) in &regions {
        let rules =
            plan.all(&format!("module.forward[{partition:?}].aws_cloudwatch_event_rule.forward"));
        assert_eq!(rules.iter().map(|rule| &rule["region"]).collect_vec(), [&json!(region); 2]);
    }
}
