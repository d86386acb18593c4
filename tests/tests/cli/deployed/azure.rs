//! The host's stand-in runs the function. A server before it is the host's own endpoints.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use netmend_tests::aws::block_on;
use netmend_tests::azure::{Arm, Call, Host, Loopback, Reply, SUBSCRIPTION};
use serde_json::json;

use super::*;
use crate::site::azure_section;

const APP: &str = "resourceGroups/ops/providers/Microsoft.Web/sites/ours";

#[derive(Default)]
struct Faults {
    no_event_function: AtomicBool,
    cannot_queue: AtomicBool,
    no_trigger: AtomicBool,
}

struct Deployment {
    arm: Arm,
    shell: Shell,
    host: Arc<Mutex<Host>>,
    faults: Arc<Faults>,
    _front: Loopback,
}

fn serve(host: &Host, faults: &Faults, call: &Call) -> Reply {
    let is = |fault: &AtomicBool| fault.load(Ordering::SeqCst);
    let status = |status| Reply::json(status, &Value::Null);
    match (&*call.path, call.header("x-functions-key")) {
        ("/runtime/webhooks/eventgrid", Some("grid-key")) => {
            let is_event = call.query["functionName"] == "event"
                && call.header("aeg-event-type") == Some("Notification");
            if !is_event || is(&faults.no_event_function) {
                return status(404);
            }
            if !block_on(host.event(&call.body[0])).succeeded() || is(&faults.cannot_queue) {
                return status(500);
            }
            if !is(&faults.no_trigger) {
                block_on(host.drain());
            }
            status(202)
        }
        ("/api/probe", Some("http-key")) => {
            let (status, body) = block_on(host.http_to("probe", &call.body.to_string()));
            Reply::json(status.try_into().unwrap(), &body)
        }
        _ => status(401),
    }
}

impl Deployment {
    fn start() -> Self {
        let arm = Arm::start();
        let clouds =
            format!("{}function = '/subscriptions/{SUBSCRIPTION}/{APP}'\n", azure_section());
        let shell = with_policy(arm.env(), &clouds);
        let env =
            arm.env().into_iter().chain([("NETMEND_POLICY_TOML", shell.read("netmend.toml"))]);
        let (host, faults) = (Arc::new(Mutex::new(Host::start(env))), Arc::<Faults>::default());
        let served = (host.clone(), faults.clone());
        let front = Loopback::start(move |call| serve(&served.0.lock().unwrap(), &served.1, call));
        let name = front.url().trim_start_matches("http://").to_owned();
        arm.before(move |_, call| {
            let keys = json!({
                "functionKeys": { "default": "http-key" },
                "systemKeys": { "eventgrid_extension": "grid-key" },
            });
            let app = json!({ "properties": { "defaultHostName": name } });
            let lists_keys = call.is("POST", &format!("{APP}/host/default/listkeys"));
            let body = call.is("GET", APP).then_some(app).or(lists_keys.then_some(keys));
            body.map(|body| Reply::json(200, &body))
        });
        Self { arm, shell, host, faults, _front: front }
    }

    fn redeploy(&self, name: &'static str, value: &str) {
        let policy = ("NETMEND_POLICY_TOML", self.shell.read("netmend.toml"));
        let env = self.arm.env().into_iter().chain([policy, (name, value.to_owned())]);
        *self.host.lock().unwrap() = Host::start(env);
    }
}

#[test]
fn a_sound_deployment_says_what_it_runs_and_what_it_can_read() {
    let app = Deployment::start();
    let spoke = app.arm.spoke(1);
    let stages =
        "ok event-function, ok queue, ok worker, ok ledger, ok version, ok policy, ok enforce";
    assert_eq!(names(&checks(&app.shell, PATIENT, 0)), format!("{stages}, ok reads"));

    app.arm.set(|arm| arm.revoked.push("Microsoft.Network/natGateways/read".into()));
    let hidden = checks(&app.shell, PATIENT, 1);
    assert_eq!(names(&hidden), format!("{stages}, failed reads"));
    assert!(hidden[7].contains("natGateways/read"), "{hidden:#?}");
    assert_eq!(app.arm.table_of(&spoke.gateway_subnet), None);
    assert!(app.host.lock().unwrap().poisoned().is_empty());
}

#[test]
fn each_broken_stage_is_named() {
    let app = Deployment::start();
    app.shell.write("file", "");
    app.redeploy("NETMEND_LEDGER", &format!("file://{}/ledger", app.shell.path("file").display()));
    assert_stops_at(&app.shell, "ledger", "in the ledger");
    app.redeploy("NETMEND_LEDGER", &format!("file://{}", app.shell.path("other").display()));
    assert_stops_at(&app.shell, "ledger", "another ledger");

    app.redeploy("NETMEND_POLICY_TOML", "version = 1\nenforse = []");
    assert_stops_at(&app.shell, "worker", "Did you mean \"enforce\"?");
    app.redeploy("NETMEND_LOG", "info");

    for (fault, stage, cause) in [
        (&app.faults.no_trigger, "queue", "nothing is taking messages"),
        (&app.faults.cannot_queue, "queue", "NetmendQueue"),
        (&app.faults.no_event_function, "event-function", "404"),
    ] {
        fault.store(true, Ordering::SeqCst);
        assert_stops_at(&app.shell, stage, cause);
    }
    app.arm.heal();
    assert_stops_at(&app.shell, "event-function", "ours does not exist");
    app.arm.fail("GET", APP, 1, Reply::error(403, "AuthorizationFailed", "No."));
    assert_stops_at(&app.shell, "probe", "Your credentials were refused");
}
