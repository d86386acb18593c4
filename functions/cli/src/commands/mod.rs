//! One module for each command, or family of commands.

mod apply;
mod audit;
mod demo;
mod doctor;
mod event;
mod explain;
mod fix;
mod history;
mod hold;
mod init;
mod plan;
pub mod print;
mod snapshot;
mod status;
mod trace;
mod undo;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use netmend_core::facts::FindError;
use netmend_core::id::{ResourceId, Target};
use netmend_core::policy::Policy;
use netmend_engine::selection::Selection;
use netmend_engine::{Options, Run, Unholdable};

use crate::args::{Command, Format, Global};
use crate::connect::Connection;
use crate::console;
use crate::exit::{Exit, Usage, usage};
use crate::render::{self, view::View};

pub async fn run(global: &Global, command: &Command) -> Result<Exit> {
    let has_report = matches!(
        command,
        Command::Audit(_)
            | Command::Fix(_)
            | Command::Plan(_)
            | Command::Apply(_)
            | Command::Event(_)
    );
    ensure!(
        global.output != Format::Terraform || matches!(command, Command::Plan(_)),
        usage!("only plan prints terraform")
    );
    ensure!(
        has_report || matches!(global.output, Format::Text | Format::Json),
        usage!(
            "this command prints text or json; markdown and html are for audit, fix, plan, apply and event"
        )
    );
    ensure!(
        global.policy.len() < 2 || matches!(command, Command::Hold(_) | Command::Resume(_)),
        usage!("only hold and resume take more than one --policy")
    );
    match command {
        Command::Demo(args) => demo::run(global, args).await,
        Command::Audit(args) => audit::run(global, args).await,
        Command::Fix(args) => fix::run(global, args).await,
        Command::Trace(args) => trace::run(global, args).await,
        Command::Init(args) => init::run(global, args).await,
        Command::Plan(args) => plan::run(global, args).await,
        Command::Apply(args) => apply::run(global, args).await,
        Command::Event(args) => event::run(global, args).await,
        Command::Explain(args) => explain::run(global, args).await,
        Command::Snapshot(args) => snapshot::run(global, args).await,
        Command::Status => status::run(global).await,
        Command::History(args) => history::run(global, args).await,
        Command::Undo(args) => undo::run(global, args).await,
        Command::Hold(args) => hold::hold(global, args).await,
        Command::Resume(args) => hold::resume(global, args).await,
        Command::Doctor(args) => doctor::run(global, args).await,
        Command::Permissions(args) => print::permissions(global, args),
        Command::Schema => console::print_json(&print::schema()).map(|()| Exit::Done),
        Command::Completions { shell } => print::completions(*shell),
    }
}

impl Connection {
    /// Runs a backfill. What could not be listed comes first in its report.
    async fn reconcile(&self, backfill: &netmend_engine::Backfill, options: &Options) -> Run {
        let mut run = self.spinner.during(self.engine.run(&backfill.work, options)).await;
        run.report.findings.splice(..0, backfill.failures.iter().cloned());
        run
    }

    /// Comes after the report of a run that writes: a warning counts only once it has been printed.
    async fn record_warnings(&self, run: &Run) -> Result<()> {
        let recorded = self.engine.record_warnings(&run.warnings).await;
        recorded.context("cannot record the warnings, so the next run will give them again")
    }

    async fn resolve(&self, typed: &str) -> Result<ResourceId> {
        let everywhere = Selection::default();
        self.spinner.during(self.engine.resolve(typed, &everywhere)).await.map_err(not_found)
    }

    async fn resolve_any(&self, typed: Option<&str>) -> Result<Option<ResourceId>> {
        let Some(typed) = typed else { return Ok(None) };
        self.resolve(typed).await.map(Some)
    }

    async fn resolve_hold(&self, typed: Option<&str>) -> Result<Option<Target>> {
        let Some(typed) = typed else { return Ok(None) };
        match self.spinner.during(self.engine.resolve_hold(typed, &Selection::default())).await {
            Ok(target) => Ok(Some(target)),
            Err(Unholdable::NotFound(error)) => Err(not_found(error)),
            Err(error @ (Unholdable::NoSuchKind(_) | Unholdable::OutsidePolicy(_))) => {
                Err(Usage::of(&error).into())
            }
        }
    }
}

/// A name that is wrong is bad usage; one that could not be looked for is a failed read.
fn not_found(error: FindError) -> anyhow::Error {
    match error {
        FindError::Incomplete { .. } => error.into(),
        _ => Usage::of(&error).into(),
    }
}

fn view<'a>(global: &Global, run: &'a Run, policy: &'a Policy) -> View<'a> {
    View { verbose: global.verbose, ..View::new(&run.report, &run.inventory, policy) }
}

/// Prints a run's report.
fn finish(global: &Global, view: &View) -> Result<Exit> {
    render::report(view, global.output, Timestamp::now())?;
    Ok(Exit::of_report(view.report))
}
