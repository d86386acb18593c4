//! When the engine asks which subscriptions there are, and what it does with no answer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use netmend_core::id::{Account, Provider, Scope, TableId};
use netmend_core::inventory::{Listing, Query};
use netmend_core::report::Reason;
use netmend_core::step::Step;
use netmend_core::work::Work;
use netmend_embedded::Rig;
use netmend_engine::cloud::{Cloud, CloudError};
use netmend_engine::selection::Selection;
use netmend_engine::{Engine, Options};
use netmend_simulation::finish;

use crate::{ESTATE, names, policy, written};

struct Group {
    cloud: Arc<dyn Cloud>,
    /// Whether the estate's subscription is in it, if that can be read, and how often that was asked.
    state: Mutex<(Option<bool>, usize)>,
}

#[async_trait]
impl Cloud for Group {
    async fn accounts(&self) -> Result<Vec<Account>, CloudError> {
        Ok(Vec::new())
    }

    async fn members(&self) -> Result<Vec<Account>, CloudError> {
        let all = self.cloud.accounts().await?;
        let mut state = self.state.lock().unwrap();
        state.1 += 1;
        let is_in = state.0.ok_or(CloudError::Denied("AuthorizationFailed".into()))?;
        Ok(if is_in { all } else { Vec::new() })
    }

    async fn read(&self, query: &Query) -> Result<Listing, CloudError> {
        self.cloud.read(query).await
    }

    async fn write(
        &self,
        scope: &Scope,
        step: &Step,
        token: &str,
    ) -> Result<Option<TableId>, CloudError> {
        self.cloud.write(scope, step, token).await
    }
}

fn deployment(is_in: Option<bool>) -> (Rig, Arc<Group>, Engine, [Work; 1]) {
    let rule = "match = {}, values.netmend-cleanup = 'nat', enforce = ['cleanup']";
    let mut rig = Rig::sketch(ESTATE, &policy(&[rule])).unwrap();
    let azure = rig.policy.azure.as_mut().unwrap();
    let work = [Work::sweep(Scope::azure(&azure.subscriptions.remove(0)))];
    (azure.management_groups, rig.policy.aws) = (vec!["platform".to_owned()], None);
    let group =
        Arc::new(Group { cloud: rig.world.cloud(Provider::Azure), state: Mutex::new((is_in, 0)) });
    let engine = rig.engine().with_cloud(Provider::Azure, group.clone());
    (rig, group, engine, work)
}

#[test]
fn work_for_a_subscription_counts_as_soon_as_it_has_joined() {
    let (rig, group, engine, work) = deployment(Some(false));
    let run = finish(engine.run(&work, &Options::apply()));
    assert_eq!((run.unfinished, rig.world.calls().len()), (vec![], 0));

    group.state.lock().unwrap().0 = Some(true);
    for deleted in ["ci-gw prod-gw", ""] {
        let _ = finish(engine.run(&work, &Options::apply()));
        assert_eq!(written(&rig), names(deleted));
    }
    assert_eq!(group.state.lock().unwrap().1, 2);
}

#[test]
fn one_that_has_left_is_dropped_by_the_next_sweep_or_after_a_few_minutes() {
    for by_sweep in [true, false] {
        let (rig, group, engine, work) = deployment(Some(true));
        assert_eq!(finish(engine.backfill(&Selection::default())).work, work);
        group.state.lock().unwrap().0 = Some(false);
        if by_sweep {
            assert_eq!(finish(engine.backfill(&Selection::default())).work, []);
        } else {
            rig.world.advance(Duration::from_mins(5));
        }
        let _ = finish(engine.run(&work, &Options::apply()));
        assert_eq!(rig.world.calls().len(), 0);
    }
}

#[test]
fn a_failed_discovery_is_a_failure_and_its_work_comes_again() {
    let (rig, _, engine, work) = deployment(None);
    let backfill = finish(engine.backfill(&Selection::default()));
    assert_eq!((backfill.work.len(), backfill.failures[0].reason), (0, Reason::IncompleteRead));
    let run = finish(engine.run(&work, &Options::apply()));
    assert!(run.report.has_failures() && !run.metrics.sweep_succeeded);
    assert_eq!((run.unfinished, written(&rig)), (vec![0], names("")));
}
