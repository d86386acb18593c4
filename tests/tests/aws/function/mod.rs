//! The real `netmend-lambda` under the Lambda emulator, against moto, with its ledger on moto's S3.

mod associate;
mod cleanup;
mod delivery;
mod group;
mod organisation;
mod plain_moto;
mod rules;
mod teardown;

use std::ops::Deref;

use netmend_core::policy::Policy;
use netmend_core::report::{Finding, Reason, Report};
use netmend_tests::aws::{Cluster, Lambda, Moto, REGION, SECRET_KEY, SESSION_TOKEN, events};
use netmend_tests::process;
use serde_json::{Value, json};

use crate::bus::entries;

const BUS: &str = "arn:aws:events:eu-west-3:012345678912:event-bus/default";
const WITH_BUS: &[(&str, &str)] = &[("NETMEND_EVENT_BUS", BUS)];

/// When it is dropped, it checks that every call was within the permissions generated for its
/// policy, and that no secret was logged at the most verbose level.
struct Function<'a> {
    moto: &'a Moto,
    policy: Policy,
    lambda: Lambda,
}

impl<'a> Function<'a> {
    /// Nothing settles and there is no grace, unless `more`, which is TOML in dotted keys, says so.
    fn deploy(moto: &'a Moto, enforce: &[&str], more: &str) -> Self {
        Self::deploy_with(moto, enforce, more, &[])
    }

    fn deploy_with(moto: &'a Moto, enforce: &[&str], more: &str, env: &[(&str, &str)]) -> Self {
        let regions = format!("aws.regions = ['{REGION}']");
        let defaults = [
            &*regions,
            "limits.settle = '0s'",
            "limits.grace = '0s'",
            "limits.address_grace = '0s'",
        ];
        let unsaid = defaults.iter().filter(|line| !more.contains(line.split(' ').next().unwrap()));
        let unsaid: String = unsaid.map(|line| format!("{line}\n")).collect();
        let text = format!(
            "version = 1\nledger = '{}'\nenforce = {enforce:?}\n{unsaid}{more}",
            moto.ledger()
        );
        let own = [("NETMEND_POLICY_TOML", &*text), ("NETMEND_LOG", "trace")];
        let own = own.iter().chain(env).map(|&(name, value)| (name, value.to_owned()));
        let lambda =
            Lambda::start(&process::binary("netmend-lambda"), moto.env().into_iter().chain(own));
        Self { moto, policy: Policy::parse(text.as_bytes()).unwrap(), lambda }
    }

    #[track_caller]
    fn reply(&self, event: &Value) -> Value {
        self.invoke(event).unwrap_or_else(|error| panic!("{error}\n{}", self.log()))
    }

    /// Starts a new record of calls.
    #[track_caller]
    fn send(&self, event: &Value) -> Report {
        self.moto.proxy.forget_calls();
        serde_json::from_value(self.reply(event)).unwrap()
    }

    #[track_caller]
    fn backfill(&self) -> Report {
        self.send(&json!({"backfill": {}}))
    }

    /// Delivers a batch, and returns the ids of the messages that were handed back.
    #[track_caller]
    fn deliver(&self, queue: &str, bodies: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
        let reply = self.reply(&events::sqs(queue, bodies));
        let failures = reply["batchItemFailures"].as_array().unwrap();
        failures.iter().map(|it| it["itemIdentifier"].as_str().unwrap().to_owned()).collect()
    }

    /// Looks at the whole region without a sweep, which a bus would fan out.
    #[track_caller]
    fn assert_at_rest(&self) {
        let work = json!({"scope": format!("aws/{}/{REGION}", self.moto.account), "focus": "all"});
        let report = self.send(&events::envelope("netmend", "netmend work", work));
        assert!(!report.has_failures(), "{report:#?}");
        assert_eq!(self.moto.proxy.writes(), [""; 0], "{report:#?}");
    }

    /// The details of every event of this type that it has put on the bus.
    fn published(&self, detail_type: &str) -> Vec<Value> {
        let calls = self.moto.proxy.every_call();
        (calls.iter().filter(|call| call.action == "PutEvents").flat_map(entries))
            .filter(|entry| entry["DetailType"] == detail_type && entry["Source"] == "netmend")
            .map(|entry| serde_json::from_str(entry["Detail"].as_str().unwrap()).unwrap())
            .collect()
    }

    /// Each value that it has reported for a metric.
    fn metric(&self, name: &str) -> Vec<Value> {
        let declared = |record: &Value| {
            let names = record["_aws"]["CloudWatchMetrics"][0]["Metrics"].as_array();
            names.is_some_and(|names| names.iter().any(|it| it["Name"] == name))
        };
        self.records().into_iter().filter(declared).map(|mut record| record[name].take()).collect()
    }
}

impl Deref for Function<'_> {
    type Target = Lambda;

    fn deref(&self) -> &Lambda {
        &self.lambda
    }
}

impl Drop for Function<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.moto.proxy.assert_permitted(&self.policy, Some(BUS));
            let log = self.log();
            for secret in [SECRET_KEY, SESSION_TOKEN, "Signature=", "requestParameters"] {
                assert!(!log.contains(secret), "{secret} is in the log:\n{log}");
            }
        }
    }
}

#[track_caller]
fn finding<'a>(report: &'a Report, id: &str, reason: Reason) -> &'a Finding {
    (report.findings.iter())
        .find(|finding| finding.resource.as_str() == id && finding.reason == reason)
        .unwrap_or_else(|| panic!("{id} is not {reason}: {report:#?}"))
}

/// Cluster `blue`, and a subnet in zone b that asks for its table, with the event that says so.
fn asking_subnet(moto: &Moto) -> (Cluster, String, Value) {
    let cluster = moto.cluster("blue", &[]);
    let subnet = moto.subnet(&cluster.vpc, "10.0.100.0/24", 'b', &[("netmend-associate", "blue")]);
    let event = events::create_tags(&subnet, "netmend-associate", "blue");
    (cluster, subnet, event)
}
