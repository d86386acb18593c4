//! Sending one step, and finding out what became of it.

use std::time::Duration;

use netmend_core::id::{Scope, TableId, TableRef};
use netmend_core::model::Kind;
use netmend_core::step::Step;
use netmend_core::time::after;

use super::Reader;
use crate::cloud::CloudError;
use crate::ledger::Entry;
use crate::verify::ReadBack;

/// Routes that are sent to AWS between two looks at the deadline and the holds.
const ROUTES_AT_A_TIME: usize = 10;

/// How long that goes on before the network, with its hold tags, is read again.
const ROUTES_FOR: Duration = Duration::from_secs(30);

/// How much of a step the cloud has performed, and why not all.
pub struct Performed {
    pub done: Option<Step>,
    pub created: Option<(TableRef, TableId)>,
    pub stop: Option<Stop>,
}

pub enum Stop {
    /// The rest was certainly not performed.
    Refused(CloudError),
    /// The deadline or a hold came between two calls.
    Interrupted,
    /// The cloud accepted it, and a read shows something else.
    Overtaken,
    /// There is no telling yet.
    Lost(String),
}

impl Reader<'_> {
    pub(super) async fn perform(&self, entry: &Entry, token: &str) -> Performed {
        let (engine, scope, mut step) = (self.shared.engine, &entry.scope, entry.step.clone());
        let sent = match engine.last_look(entry).await {
            Ok(()) => self.send(scope, &step, token).await,
            Err(changed) => {
                return Performed { done: None, created: None, stop: Some(Stop::Refused(changed)) };
            }
        };
        let created = match sent {
            Ok(created) => created,
            Err(stop) => {
                let may_be_done = step.is_many_calls() || matches!(stop, Stop::Lost(_));
                let looked = if may_be_done { engine.look(scope, &step).await } else { Ok(None) };
                return match (looked, stop) {
                    (Ok(Some(done)), Stop::Lost(_)) if done == step => {
                        Performed { done: Some(done), created: None, stop: None }
                    }
                    (_, stop @ Stop::Lost(_)) => {
                        Performed { done: None, created: None, stop: Some(stop) }
                    }
                    (Ok(done), stop) => Performed { done, created: None, stop: Some(stop) },
                    (Err(error), _) => Performed {
                        done: None,
                        created: None,
                        stop: Some(Stop::Lost(error.to_string())),
                    },
                };
            }
        };
        if let Some((new, id)) = &created {
            step.rename(new, id);
        }
        let stop = match engine.read_back(scope, &step).await {
            ReadBack::Done => None,
            // A link has no identity but its name, so one that is there again has been made again.
            ReadBack::Differs if matches!(step, Step::Delete { kind: Kind::Link, .. }) => {
                Some(Stop::Overtaken)
            }
            ReadBack::Differs if !step.is_delete() && created.is_none() => Some(Stop::Overtaken),
            ReadBack::Differs => {
                Some(Stop::Lost("the cloud accepted it, but a read does not show it".to_owned()))
            }
            ReadBack::Unread(cause) => Some(Stop::Lost(format!(
                "the cloud accepted it, but it could not be read back: {cause}"
            ))),
        };
        Performed { done: stop.is_none().then_some(step), created, stop }
    }

    async fn send(
        &self,
        scope: &Scope,
        step: &Step,
        token: &str,
    ) -> Result<Option<(TableRef, TableId)>, Stop> {
        let send = async |step: &Step| {
            self.shared.engine.send(scope, step, token).await.map_err(|error| match error {
                CloudError::Failed(cause) => Stop::Lost(cause),
                refusal => Stop::Refused(refusal),
            })
        };
        let Step::SetRoutes { table, changes } = step else { return send(step).await };
        let at_a_time = if step.is_many_calls() { ROUTES_AT_A_TIME } else { usize::MAX };
        let read_again = after(self.shared.now(), ROUTES_FOR);
        for (index, changes) in changes.chunks(at_a_time).enumerate() {
            if index > 0 && (self.shared.now() > read_again || !self.may_go_on().await) {
                return Err(Stop::Interrupted);
            }
            send(&Step::SetRoutes { table: table.clone(), changes: changes.to_vec() }).await?;
        }
        Ok(None)
    }

    /// Any change to the holds, or a failure to read them, calls for a new plan.
    pub(super) async fn may_go_on(&self) -> bool {
        let holds = async { self.shared.engine.ledger()?.holds().await };
        !self.shared.out_of_time() && holds.await.is_ok_and(|holds| holds.value == self.holds)
    }
}
