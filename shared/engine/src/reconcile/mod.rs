//! One account's reconcile: a survey of all the work, and then each network that needs something,
//! by itself and side by side with the others.

mod attempt;
mod delete;
mod gather;
mod lost_writes;
mod network;
mod perform;
mod places;
mod shared;
mod survey;

use netmend_core::id::Account;
use netmend_core::report::evidence::Run;
use netmend_core::report::{Decision, Outcome, Status};
use netmend_core::work::{Focus, Work};

pub(crate) use self::gather::{Gathered, Reader};
pub(crate) use self::shared::Shared;
use self::survey::Reconciled;
use crate::engine::Engine;
use crate::notice::Post;
use crate::options::Options;

pub async fn reconcile(
    engine: &Engine,
    account: &Account,
    work: &[&Work],
    options: &Options,
) -> Reconciled {
    let mut shared = Shared::new(engine, account, work, options);
    let couriers;
    (shared.post, couriers) = Post::open(engine, account);
    let run = async move {
        let work: Vec<_> = work.iter().copied().cloned().collect();
        let started = shared.now();
        let mut survey = Reader::new(&shared, work.clone());
        let mut reconciled = Reconciled::default();
        let last = survey::converge(&mut survey, &mut reconciled).await;
        let mut last = last.unwrap_or_else(|error| shared.no_ledger(&work, &error));
        last.retain(|decision| !is_covered(decision, &reconciled.decisions));
        if options.write {
            let why = if shared.out_of_time() { Run::OutOfTime } else { Run::Outrun };
            let planned = last.iter_mut().filter(|it| it.finding.status == Some(Status::Planned));
            planned.for_each(|decision| decision.leave(&why, shared.now()));
        }
        // A sweep confirms a fault that an earlier run has seen too.
        for Decision { scope, finding, .. } in &mut last {
            let is_swept = || work.iter().any(|it| it.focus == Focus::All && it.scope == *scope);
            finding.unconfirmed_since.take_if(|since| *since < started && is_swept());
        }
        reconciled.decisions.extend(last);
        if options.write {
            shared.post.tell(engine, survey.pages.as_mut(), &work, &reconciled.decisions).await;
        }
        reconciled
    };
    // Notices go out while the run goes on. The couriers end when it has, and they have caught up.
    futures::join!(run, couriers).0
}

/// Whether the run has already reported on a decision's resource. After a change, a second finding
/// that the resource is now converged, or is being deleted, would add nothing.
fn is_covered(decision: &Decision, finished: &[Decision]) -> bool {
    finished.iter().any(|done| {
        done.finding.resource == decision.finding.resource
            && (decision.finding.outcome == Outcome::Ok
                || done.finding.status != Some(Status::Applied)
                || done.action.removal().is_some())
    })
}
