//! The real `netmend-azure` binary, driven as the host would, against the ARM server. The server
//! allows only what `netmend permissions` would grant for the test's policy.

mod associate;
mod cleanup;
mod handler;
mod ledger;
mod mirror;
mod refusals;
mod rules;
mod teardown;

use netmend_core::permissions::AzureRole;
use netmend_core::policy::Policy;
use netmend_tests::azure::{Arm, Host, OTHER_SUBSCRIPTION, SUBSCRIPTION};
use serde_json::Value;
use tempfile::TempDir;

const NONE: [&str; 0] = [];
const AT_ONCE: &str = "settle = '0s'\ngrace = '0s'\naddress_grace = '0s'";

struct Deployment {
    arm: Arm,
    host: Host,
    env: Vec<(&'static str, String)>,
    _ledger: TempDir,
}

impl Deployment {
    /// Enforces these features, with no waiting times.
    fn new(enforce: &[&str]) -> Self {
        Self::with(enforce, AT_ONCE, [])
    }

    fn with(
        enforce: &[&str],
        limits: &str,
        more_env: impl IntoIterator<Item = (&'static str, String)>,
    ) -> Self {
        let policy = format!(
            "version = 1\nenforce = {enforce:?}\n\
             [azure]\nsubscriptions = ['{SUBSCRIPTION}', '{OTHER_SUBSCRIPTION}']\n[limits]\n{limits}"
        );
        Self::of(policy, more_env)
    }

    fn of(policy: String, more_env: impl IntoIterator<Item = (&'static str, String)>) -> Self {
        let role = AzureRole::new(&Policy::parse(policy.as_bytes()).unwrap());
        let (arm, ledger) = (Arm::start(), TempDir::new().unwrap());
        arm.set(|settings| {
            settings.role = Some(role.actions().into_iter().map(Into::into).collect())
        });
        let mut env = vec![
            ("NETMEND_POLICY_TOML", policy),
            ("NETMEND_LEDGER", format!("file://{}", ledger.path().display())),
        ];
        env.extend(arm.env().into_iter().chain(more_env));
        Self { host: Host::start(env.clone()), arm, env, _ledger: ledger }
    }

    /// Another instance of the function app, on the same ledger.
    fn instance(&self) -> Host {
        Host::start(self.env.clone())
    }

    /// Delivers events, and those that they lead to, until there are none. Gives the writes tried.
    async fn deliver(&self) -> Vec<String> {
        for _ in 0..5 {
            let events = self.arm.take_events();
            if events.is_empty() {
                assert_eq!(self.host.poisoned(), NONE, "{}", self.host.output());
                return self.arm.take_writes();
            }
            self.host.handle(&events).await;
        }
        panic!("the events never stop: {:?}", self.arm.take_writes());
    }

    /// Runs the schedule, with every event lost. Gives the writes tried.
    async fn sweep(&self) -> Vec<String> {
        self.host.sweep().await;
        self.arm.take_events();
        self.arm.take_writes()
    }

    fn notices(&self, kind: &str) -> Vec<Value> {
        lines(&self.host, "notice").into_iter().filter(|notice| notice["kind"] == kind).collect()
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}\n{}", self.host.output(), self.host.logs().join("\n"));
        }
    }
}

/// The structured lines of one sort that would reach Application Insights.
fn lines(host: &Host, sort: &str) -> Vec<Value> {
    let all = format!("{}\n{}", host.logs().join("\n"), host.output());
    let parsed = all.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    parsed.filter(|line| line["netmend"] == sort).collect()
}
