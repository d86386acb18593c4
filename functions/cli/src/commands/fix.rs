//! `fix`: `apply`, with the request implied by the audit.

use anyhow::Result;
use itertools::Itertools;
use netmend_core::policy::Feature;
use netmend_core::report::{Finding, Report, Status};
use netmend_core::snapshot::Snapshot;
use netmend_core::views::audit::{Entry, Unsure};
use netmend_core::views::fix::{FixError, FixRequest, Prepared};
use netmend_engine::Backfill;

use super::apply::{carry_out, for_review};
use super::audit::narrowed;
use super::init::rules;
use super::snapshot::{Places, gaps};
use super::{finish, not_found, view};
use crate::args::{Fix, Format, Global};
use crate::connect::{Connection, ledger_url};
use crate::console::{self, Screen, note};
use crate::exit::{Exit, Usage};
use crate::state;

pub async fn run(global: &Global, args: &Fix) -> Result<Exit> {
    let Fix { delete, now, addresses, dry_run, writing, filters, .. } = args;
    let request = FixRequest {
        targets: args.targets.clone(),
        delete: *delete,
        now: *now,
        addresses: *addresses,
    };
    if !writing.yes && !dry_run {
        console::need_terminal("fix")?;
    }
    let Places { mut policy, selection, remarks, has_policy } =
        Places::find(global, &filters.selection()).await?;
    remarks.iter().for_each(note);
    let url = match ledger_url(&policy)? {
        Some(url) => Some(url),
        None if *dry_run => state::existing_ledger(),
        None => Some(state::ledger()?),
    };
    policy.ledger = url.as_ref().map(ToString::to_string);
    note(url.map_or("There is no ledger yet, and so no hold in one.".to_owned(), |url| {
        format!("Using the ledger {url}. netmend cannot see the holds in any other, or another policy's rules.")
    }));
    if !has_policy && !dry_run {
        state::remember(&policy)?;
    }

    let connection = Connection::with_policy(policy, &selection).await?;
    let snapshot = connection.snapshot_with(&selection, Snapshot::wanted_by_audit).await;
    let gaps = gaps(&snapshot);
    gaps.iter().for_each(note);
    let audit = narrowed(&snapshot, &snapshot.policy, filters, has_policy)?;
    let prepared = snapshot.prepare(&snapshot.policy, &audit, &request, &filters.flags()).map_err(
        |error| match error {
            FixError::NotFound(error) => not_found(error),
            FixError::NothingNamed
            | FixError::SeveralClusters { .. }
            | FixError::Elsewhere { .. } => Usage::of(&error).into(),
        },
    )?;
    let Prepared { policy, work, repairs, left, unknown, deletions } = prepared;
    let connection = Connection { engine: connection.engine.under(policy), ..connection };
    let (backfill, options) = (Backfill { work, failures: left }, writing.options());
    let (exit, run) = if *dry_run {
        let plan = connection.reconcile(&backfill, &for_review(&options)).await;
        (finish(global, &view(global, &plan, connection.policy()))?, Some(plan))
    } else {
        carry_out(global, &connection, &backfill, options, writing.yes).await?
    };

    let mut screen = Screen::default();
    run.iter().for_each(|run| keeping(&mut screen, &run.report, &repairs, &snapshot));
    for Unsure { resource, message, .. } in &unknown {
        screen.gap().line(format!("Cannot tell about {resource:#}: {message}"));
    }
    if !deletions.is_empty() {
        screen.gap().line("Nothing is deleted without --delete:");
        for request in &deletions {
            screen.next_command(format!("{request}{}", filters.flags()));
        }
    }
    if global.output == Format::Text {
        screen.print()?;
    } else {
        screen.print_aside();
    }
    Ok(if gaps.is_empty() { exit } else { Exit::Failed })
}

/// Says which repairs will go stale, with what a policy needs to keep them.
fn keeping(screen: &mut Screen, report: &Report, repairs: &[Entry], snapshot: &Snapshot) {
    let is_copy = |it: &&Finding| {
        it.feature == Some(Feature::Mirror)
            && matches!(it.status, Some(Status::Applied | Status::Planned))
    };
    let networks = report.findings.iter().filter(is_copy).filter_map(|it| it.network.as_ref());
    for network in networks.unique() {
        let here = repairs.iter().filter(|it| it.finding.network.as_ref() == Some(network));
        let tags = here.flat_map(|it| &it.repair).flat_map(|it| &it.tags);
        let tags = tags.unique_by(|it| (&it.id, it.key.to_string())).collect_vec();
        screen.gap().line(format!(
            "The copies of pod routes in {network:#} go stale when nodes come and go. To keep them current, \
             deploy the function, or run netmend apply on a schedule, with \"associate\" and \"mirror\" in the policy's enforce list and this at its end:"
        ));
        rules::keeping(network, &tags, snapshot).lines().for_each(|line| _ = screen.line(line));
    }
}
