//! The ARM client, against the stateful server and against scripted replies. All are synthetic.

mod proof;
mod protocol;
mod reads;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use netmend_azure_client::{Azure, ConnectError, Patience};
use netmend_core::id::{ResourceId, Scope, SubnetId, TableId, TableRef};
use netmend_core::inventory::{Filter, Listing, Query};
use netmend_core::model::Kind;
use netmend_core::policy::Policy;
use netmend_core::step::Step;
use netmend_engine::cloud::{Cloud, CloudError};
use netmend_tests::azure::{Arm, DummyCredential, SUBSCRIPTION};

pub struct Client(Azure);

fn brisk() -> Patience {
    Patience { pause: Duration::from_millis(2), ..Patience::default() }
}

impl Client {
    pub fn at(url: &str) -> Self {
        Self::with(url, brisk()).unwrap()
    }

    fn with(url: &str, patience: Patience) -> Result<Self, ConnectError> {
        let policy = Policy::parse(b"version = 1").unwrap();
        Azure::new(&policy, url, Arc::new(DummyCredential), patience).map(Self)
    }

    pub async fn list(&self, kind: Kind, filter: Filter) -> Result<Listing, CloudError> {
        self.0.read(&Query::new(&Scope::azure(SUBSCRIPTION), kind, filter)).await
    }

    pub async fn read(&self, kind: Kind, id: &str) -> Result<Listing, CloudError> {
        let id = ResourceId::new(id);
        self.0.read(&Query::id(&id.azure_scope().unwrap(), kind, &id)).await
    }

    pub async fn write(&self, step: &Step) -> Result<Option<TableId>, CloudError> {
        self.0.write(&step.target().id().unwrap().azure_scope().unwrap(), step, "token").await
    }
}

fn start() -> (Arm, Client) {
    let arm = Arm::start();
    let client = Client::at(arm.url());
    (arm, client)
}

pub fn set_table(subnet: &str, before: Option<&str>, after: Option<&str>) -> Step {
    let [before, after] = [before, after].map(|table| table.map(TableId::new));
    Step::SetTable {
        subnet: SubnetId::new(subnet),
        before,
        after: after.map(TableRef::Id),
        association: None,
    }
}

pub fn delete(id: &str, etag: Option<&str>) -> Step {
    let id = ResourceId::new(id);
    Step::Delete { kind: Kind::of(&id).unwrap(), id, uid: None, etag: etag.map(Into::into) }
}

/// Checks that the call failed as `variant`, such as `Denied`, with `words` in its text.
#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(
    outcome: Result<T, CloudError>,
    variant: &str,
    words: &str,
) {
    let error = outcome.unwrap_err();
    let as_expected =
        format!("{error:?}").starts_with(variant) && error.to_string().contains(words);
    assert!(as_expected, "expected {variant} with {words:?}, got {error:?}");
}
