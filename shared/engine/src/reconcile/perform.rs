//! Sending one step, and finding out what became of it.

use std::time::Duration;

use netmend_core::gate::readback;
use netmend_core::guard::Guard;
use netmend_core::id::{Scope, TableId, TableRef};
use netmend_core::model::Kind;
use netmend_core::step::Step;
use netmend_core::time::after;

use super::Reader;
use crate::cloud::CloudError;
use crate::ledger::Entry;
use crate::verify::NOT_SHOWN;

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

impl Performed {
    fn stopped(done: Option<Step>, stop: Stop) -> Self {
        Self { done, created: None, stop: Some(stop) }
    }
}

impl Reader<'_> {
    pub(super) async fn perform(&self, entry: &Entry, token: &str) -> Performed {
        let (engine, scope, mut step) = (self.shared.engine, &entry.scope, entry.step.clone());
        if let Err(changed) = self.last_look(entry).await {
            return Performed::stopped(None, Stop::Refused(changed));
        }
        let created = match self.send(scope, &step, token).await {
            Ok(created) => created,
            Err(stop) => {
                let may_be_done = step.is_many_calls() || matches!(stop, Stop::Lost(_));
                let looked = if may_be_done { engine.look(scope, &step).await } else { Ok(None) };
                return match (looked, stop) {
                    (Ok(Some(done)), Stop::Lost(_)) if done == step => {
                        Performed { done: Some(done), created: None, stop: None }
                    }
                    (_, stop @ Stop::Lost(_)) => Performed::stopped(None, stop),
                    (Ok(done), stop) => Performed::stopped(done, stop),
                    (Err(error), _) => Performed::stopped(None, Stop::Lost(error.to_string())),
                };
            }
        };
        if let Some((new, id)) = &created {
            step.rename(new, id);
        }
        // A link has no identity but its name, so one that is there again has been made again.
        let is_link = matches!(step, Step::Delete { kind: Kind::Link, .. });
        let can_be_overtaken = is_link || (!step.is_delete() && created.is_none());
        let stop = match engine.read_back(scope, &step).await {
            Ok(true) => None,
            Ok(false) if can_be_overtaken => Some(Stop::Overtaken),
            Ok(false) => Some(Stop::Lost(NOT_SHOWN.to_owned())),
            Err(cause) => Some(Stop::Lost(format!(
                "the cloud accepted it, but it could not be read back: {cause}"
            ))),
        };
        Performed { done: stop.is_none().then_some(step), created, stop }
    }

    /// One more read, straight before a deletion that the cloud would let through while the resource
    /// is in use. It fails as a precondition does, so that nothing is spent and the plan is made again.
    async fn last_look(&self, entry: &Entry) -> Result<(), CloudError> {
        let Entry { scope, step, network, before, .. } = entry;
        let is_on = Guard::FreshRead.is_on() && Guard::References.is_on();
        let (query, subject) = (readback::last_look(scope, step, network.as_ref()), step.target());
        let Some((query, id)) = query.zip(subject.id()).filter(|_| is_on) else { return Ok(()) };
        let listing = self.shared.engine.read(&query).await;
        let listing = listing.map_err(|error| CloudError::Changed(error.to_string()))?;
        if !listing.unreadable.is_empty() || readback::shows_use(id, &listing.resources, before) {
            return Err(CloudError::Changed(format!("{query} has changed since the plan")));
        }
        Ok(())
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
