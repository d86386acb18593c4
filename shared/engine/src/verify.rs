//! Writing one step, and reading it back.

use std::time::Duration;

use netmend_core::gate::readback;
use netmend_core::id::{Provider, Scope, TableId, TableRef};
use netmend_core::inventory::{Filter, Listing, Query};
use netmend_core::model::{Kind, Resources};
use netmend_core::step::Step;

use crate::cloud::CloudError;
use crate::engine::{Engine, Progress};

/// The pauses before each look, in milliseconds. EC2's reads lag its writes; ARM's rarely do.
const AWS_LOOKS: &[u64] = &[0, 200, 500, 1000, 2000, 4000];
const AZURE_LOOKS: &[u64] = &[0, 200, 800];

pub const NOT_SHOWN: &str = "the cloud accepted it, but a read does not show it";

impl Engine {
    /// If the step makes a table whose id the cloud chooses, returns that table with its id.
    pub(crate) async fn send(
        &self,
        scope: &Scope,
        step: &Step,
        token: &str,
    ) -> Result<Option<(TableRef, TableId)>, CloudError> {
        (self.progress)(Progress::Writing(step));
        let created = self.cloud(scope.provider())?.write(scope, step, token).await?;
        let Step::CreateTable { table, .. } = step else { return Ok(None) };
        Ok(created.filter(|id| !table.is(id)).map(|id| (table.clone(), id)))
    }

    /// Looks for a step that the cloud has accepted, until it shows or it is no use waiting.
    /// Returns whether it showed, unless the last read failed.
    pub(crate) async fn read_back(&self, scope: &Scope, step: &Step) -> Result<bool, CloudError> {
        let mut found = Ok(false);
        for &pause in if scope.provider() == Provider::Aws { AWS_LOOKS } else { AZURE_LOOKS } {
            if pause > 0 {
                self.clock.sleep(Duration::from_millis(pause)).await;
            }
            found = self.look(scope, step).await.map(|done| done.as_ref() == Some(step));
            if found == Ok(true) {
                break;
            }
        }
        found
    }

    /// As much of a step as one read shows to be done.
    pub(crate) async fn look(
        &self,
        scope: &Scope,
        step: &Step,
    ) -> Result<Option<Step>, CloudError> {
        let mut named = step.clone();
        // AWS has chosen an id that netmend never heard, but the table has its tag.
        if let Step::CreateTable { table: new @ TableRef::New(_), network, tags, .. } = step {
            let in_network = Query::new(scope, Kind::Table, Filter::Network(network.clone()));
            let tables = self.whole(&in_network).await?.tables;
            let made = tables.iter().find(|it| tags.iter().all(|(k, v)| it.tags.get(k) == Some(v)));
            let Some(made) = made else { return Ok(None) };
            named.rename(new, &made.id);
        }
        Ok(readback::done_part(&named, &self.whole(&query(scope, &named)?).await?))
    }

    /// A read with nothing unreadable in it.
    pub(crate) async fn whole(&self, query: &Query) -> Result<Resources, CloudError> {
        let Listing { resources, unreadable, .. } = self.read(query).await?;
        let mut sorted = Resources::default();
        sorted.merge(resources);
        unreadable.into_values().next().map_or(Ok(sorted), |cause| Err(CloudError::Failed(cause)))
    }
}

pub fn query(scope: &Scope, step: &Step) -> Result<Query, CloudError> {
    readback::query(scope, step)
        .ok_or_else(|| CloudError::Failed("the cloud did not give the new table an id".to_owned()))
}
