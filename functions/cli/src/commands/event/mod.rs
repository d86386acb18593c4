//! `event`: one delivery, handled as a function would.

mod activity_log;
mod file;

use anyhow::{Context, Result};
use itertools::Itertools;
use netmend_core::policy::Policy;
use netmend_engine::event::Request;
use netmend_engine::selection::Selection;
use netmend_engine::{Backfill, Options};

use super::{finish, view};
use crate::args::{Event, Global};
use crate::connect::Connection;
use crate::console::note;
use crate::exit::{Exit, usage};

pub async fn run(global: &Global, args: &Event) -> Result<Exit> {
    // A fault in the policy is reported below, after any in the file.
    let policy = crate::connect::policy(global);
    let keys = policy.as_ref().map(Policy::selector_keys).unwrap_or_default();
    let requests = file::requests(&args.file, &keys)
        .with_context(|| usage!("cannot use the event file {}", args.file.display()))?;
    let everywhere = Selection::default();
    let connection = Connection::with_policy(policy?, &everywhere).await?;
    let options = if args.dry_run {
        Options::plan()
    } else {
        connection.need_ledger()?;
        Options { patience: args.patience.wait, is_printed: true, ..Options::apply() }
    };

    let (mut all, mut ignored) = (Backfill::default(), Vec::new());
    for request in requests.into_iter().dedup() {
        let more = match request {
            Request::Work(work) => Backfill { work: vec![work], failures: Vec::new() },
            Request::Sweep => connection.engine.backfill(&everywhere).await,
            Request::Backfill(selection) => connection.engine.backfill(&selection).await,
            Request::Probe(_) => {
                ignored.push("a probe is for the deployed function".to_owned());
                continue;
            }
            Request::Ignored(reason) => {
                ignored.push(reason);
                continue;
            }
        };
        all.work.extend(more.work);
        all.failures.extend(more.failures);
    }
    if options.write {
        connection.engine.record_listing(&all.failures).await;
    }
    for scope in connection.out_of_reach(&all.work).await {
        ignored.push(format!("{scope} is outside the policy, or the credentials do not reach it"));
    }
    ignored.iter().unique().for_each(|reason| note(format!("Ignored: {reason}")));
    let run = connection.reconcile(&all, &options).await;
    let exit = finish(global, &view(global, &run, connection.policy()))?;
    if options.write {
        connection.record_warnings(&run).await?;
    }
    Ok(exit)
}
