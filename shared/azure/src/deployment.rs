//! The ways into the deployed function app.

use async_trait::async_trait;
use netmend_core::policy::FunctionApp;
use netmend_engine::event::azure::PROBE;
use netmend_engine::probe::{Answer, Deployment, Probe, Stage, Stopped};
use netmend_engine::setup::is_loopback;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::Azure;
use crate::arm::{Arm, ArmError, Cause};

pub struct Deployed<'a> {
    arm: &'a Arm,
    url: Url,
    /// The key that Event Grid uses, and one for the HTTP functions.
    keys: [String; 2],
}

impl Azure {
    /// Looks up the app's address and keys.
    pub async fn deployment(&self, FunctionApp(id): &FunctionApp) -> Result<Deployed<'_>, Stopped> {
        let missing =
            |what: &str| Stopped::at(Stage::EventFunction, format!("{} {what}", id.name()));
        let stopped = |error: ArmError| match error.cause {
            Cause::Other => Stopped { stage: None, cause: error.to_string() },
            _ => Stopped::by(&error.into(), Stage::EventFunction),
        };
        let app =
            self.arm.get(id).await.map_err(stopped)?.ok_or_else(|| missing("does not exist."))?;
        let url = app["properties"]["defaultHostName"].as_str();
        let url = url.and_then(|host| Url::parse(&format!("https://{host}")).ok());
        let mut url = url.ok_or_else(|| missing("has no host name."))?;
        if is_loopback(&url) {
            // This cannot fail between these two schemes.
            let _ = url.set_scheme("http");
        }
        let keys = self.arm.post(&format!("{id}/host/default/listkeys")).await.map_err(stopped)?;
        let keys = [&keys["systemKeys"]["eventgrid_extension"], &keys["functionKeys"]["default"]];
        let [Some(event_grid), Some(http)] = keys.map(Value::as_str) else {
            return Err(missing("lacks its keys, so its package has probably never been loaded."));
        };
        Ok(Deployed { arm: &self.arm, url, keys: [event_grid, http].map(str::to_owned) })
    }
}

impl Deployed<'_> {
    fn post(&self, path: &str, key: &str, body: &Value) -> reqwest::RequestBuilder {
        let mut url = self.url.clone();
        url.set_path(path);
        self.arm.http().post(url).header("x-functions-key", key).json(body)
    }
}

#[async_trait]
impl Deployment for Deployed<'_> {
    fn stages(&self) -> [Stage; 4] {
        [Stage::EventFunction, Stage::Queue, Stage::Worker, Stage::Ledger]
    }

    /// The host accepts an event only once the function's output is on the queue.
    async fn send(&self, probe: &Probe) -> Result<(), Stopped> {
        let events = json!([{
            "id": format!("{:032x}", fastrand::u128(..)),
            "subject": "netmend",
            "eventType": PROBE,
            "eventTime": jiff::Timestamp::now(),
            "dataVersion": "1",
            "data": probe,
        }]);
        let request = self.post("/runtime/webhooks/eventgrid", &self.keys[0], &events);
        let request =
            request.query(&[("functionName", "event")]).header("aeg-event-type", "Notification");
        self.arm.send_elsewhere(request).await.map(drop).map_err(|error| match error.status {
            Some(500) => Stopped::at(Stage::Queue, format!("The event function ran and could not queue the probe ({error}). Check the NetmendQueue settings, and the identity's role on the storage account.")),
            _ => Stopped::at(Stage::EventFunction, error),
        })
    }

    async fn enqueue(&self, _: &Probe) -> Option<Result<(), Stopped>> {
        None
    }

    async fn call(&self, probe: &Probe) -> Result<Answer, Stopped> {
        let reply =
            self.arm.send_elsewhere(self.post("/api/probe", &self.keys[1], &json!(probe))).await;
        let reply = reply.and_then(|reply| reply.json());
        let reply = reply.map_err(|error| Stopped::at(Stage::Worker, error))?;
        Answer::deserialize(&reply["probe"])
            .map_err(|_| Stopped::at(Stage::Worker, "Its reply is not netmend's."))
    }
}
