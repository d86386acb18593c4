//! `apply`: what was shown or saved is the most that is done.

use anyhow::{Result, ensure};
use netmend_core::report::{Finding, Reason, Status};
use netmend_core::snapshot::SavedPlan;
use netmend_core::step::Step;
use netmend_core::text;
use netmend_engine::{Backfill, Options, Run};

use super::{finish, view};
use crate::args::{Apply, Format, Global, Writing};
use crate::connect::Connection;
use crate::console::{self, note};
use crate::exit::{Exit, usage};
use crate::files;
use crate::render::{self, view::View};

pub async fn run(global: &Global, args: &Apply) -> Result<Exit> {
    let saved = args.plan.as_deref().map(files::load::<SavedPlan>).transpose()?;
    let selection = args.filters.selection();
    let connection = Connection::with_ledger(global, &selection).await?;
    let policy = connection.policy();
    if !args.writing.yes {
        console::need_terminal("apply")?;
    }
    if policy.only_reports() {
        note(
            "The policy's enforce list is empty, so no network is changed. To allow changes, list any \
             of \"associate\", \"group\", \"mirror\", \"cleanup\" and \"teardown\" there.",
        );
    }
    let approved = saved.as_ref().map(|saved| approvable(&saved.findings));
    let options = Options { approved, ..args.writing.options() };
    let backfill = match saved {
        Some(SavedPlan { work, .. }) => {
            let outside = text::list(connection.out_of_reach(&work).await);
            let problem =
                usage!("the plan is for {outside}, which this policy or sign-in leaves out");
            ensure!(outside.is_empty(), problem);
            Backfill { work, failures: Vec::new() }
        }
        None => {
            let backfill = connection.spinner.during(connection.engine.backfill(&selection)).await;
            connection.engine.record_listing(&backfill.failures).await;
            backfill
        }
    };
    Ok(carry_out(global, &connection, &backfill, options, args.writing.yes).await?.0)
}

impl Writing {
    pub(super) fn options(&self) -> Options {
        Options {
            max_deletes: self.max_deletes,
            max_changes: self.max_changes,
            patience: self.patience.wait,
            retry_denied: true,
            is_printed: true,
            ..Options::apply()
        }
    }
}

/// The same options, for only showing what they would do.
pub(super) fn for_review(options: &Options) -> Options {
    Options { write: false, is_for_review: true, patience: Default::default(), ..options.clone() }
}

/// Shows the plan and asks, unless `yes`, and then writes. There is no run if the answer was no.
pub(super) async fn carry_out(
    global: &Global,
    connection: &Connection,
    backfill: &Backfill,
    mut options: Options,
    yes: bool,
) -> Result<(Exit, Option<Run>)> {
    let policy = connection.policy();
    if yes {
        let run = connection.reconcile(backfill, &options).await;
        return Ok((
            conclude(global, connection, &run, &view(global, &run, policy)).await?,
            Some(run),
        ));
    }

    let plan = connection.reconcile(backfill, &for_review(&options)).await;
    let (shown, steps) = (view(global, &plan, policy), approvable(&plan.report.findings));
    // With nothing to approve there is no question, but the ledger still notes what was seen.
    let asks = !steps.is_empty();
    if asks && !approves(&shown)? {
        note("Nothing was changed.");
        let exit = if global.output == Format::Text { Exit::Done } else { finish(global, &shown)? };
        return Ok((exit, None));
    }
    options.approved = Some(steps);
    let run = connection.reconcile(backfill, &options).await;
    let settled =
        plan.report.findings.iter().filter(|f| asks && f.steps.is_empty() && !f.is_failure());
    let known = settled.map(|finding| (&finding.resource, finding.reason)).collect();
    let exit =
        conclude(global, connection, &run, &View { known, ..view(global, &run, policy) }).await?;
    Ok((exit, Some(run)))
}

async fn conclude(
    global: &Global,
    connection: &Connection,
    run: &Run,
    view: &View<'_>,
) -> Result<Exit> {
    let exit = finish(global, view)?;
    connection.record_warnings(run).await?;
    if run.left == 0 {
        return Ok(exit);
    }
    let left = text::count(run.left, "change");
    note(format!("Stopped with {left} left to make. To go on, run the same command again."));
    Ok(Exit::Failed)
}

/// A step that was shown as not going to be made was not approved, whatever the policy says later.
fn approvable(findings: &[Finding]) -> Vec<Step> {
    let offered =
        |f: &&Finding| !matches!(f.status, Some(Status::ReportOnly | Status::NotApproved));
    // An address that waits only for its gateway to go is part of that gateway's teardown.
    let steps = |f: &Finding| {
        if f.reason == Reason::Busy { f.upcoming.clone() } else { f.steps.clone() }
    };
    findings.iter().filter(offered).flat_map(steps).collect()
}

/// The plan goes where the question does, so it is seen even when standard output is a file.
fn approves(plan: &View) -> Result<bool> {
    render::text::report(plan).print_aside();
    console::confirm("Make these changes?")
}
