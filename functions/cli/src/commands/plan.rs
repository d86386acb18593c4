//! `plan`: from the clouds or from a snapshot.

use anyhow::Result;
use jiff::Timestamp;
use netmend_core::report::Report;
use netmend_core::sealed::Sealed;
use netmend_core::snapshot::SavedPlan;
use netmend_core::text::shell_word;
use netmend_core::work::Work;
use netmend_engine::Options;
use netmend_engine::selection::Selection;

use super::snapshot::Offline;
use crate::args::{Global, Plan};
use crate::connect::Connection;
use crate::console::note;
use crate::exit::Exit;
use crate::files::Draft;
use crate::render::{self, view::View};

pub async fn run(global: &Global, args: &Plan) -> Result<Exit> {
    let draft = args.out.as_deref().map(Draft::replacing::<SavedPlan>).transpose()?;
    let selection = args.filters.selection();
    let conclude = |mut view: View, work, at| {
        // What a filter or a failed read leaves out may be just what a rule is for.
        if selection == Selection::default() && !view.report.has_failures() {
            view.unmatched = view.policy.unmatched(view.inventory);
        }
        conclude(global, args, draft, view, work, at)
    };
    if let Some(path) = &args.snapshot {
        let Offline { snapshot, mut policy } = Offline::load(global, path, &selection)?;
        policy.limits.max_deletes = args.max_deletes.unwrap_or(policy.limits.max_deletes);
        policy.limits.max_changes = args.max_changes.unwrap_or(policy.limits.max_changes);
        let work = super::snapshot::work(&snapshot, &selection)?;
        let report = snapshot.plan_work(&policy, &work);
        return conclude(View::new(&report, &snapshot.inventory, &policy), work, snapshot.taken);
    }
    let connection = Connection::open(global, &selection).await?;
    let options =
        Options { max_deletes: args.max_deletes, max_changes: args.max_changes, ..Options::plan() };
    let at = Timestamp::now();
    let backfill = connection.spinner.during(connection.engine.backfill(&selection)).await;
    let run = connection.reconcile(&backfill, &options).await;
    let policy = connection.engine.informed_policy();
    conclude(View::new(&run.report, &run.inventory, &policy), backfill.work, at)
}

fn conclude(
    global: &Global,
    args: &Plan,
    draft: Option<Draft>,
    view: View,
    work: Vec<Work>,
    at: Timestamp,
) -> Result<Exit> {
    let report: &Report = view.report;
    if let Some(draft) = draft {
        draft.save(&SavedPlan { made: at, work, findings: report.findings.clone() }.to_bytes())?;
    }
    render::report(&View { verbose: global.verbose, ..view }, global.output, at)?;
    if let Some(path) = &args.out {
        let policy = global.policy.iter().map(|path| format!(" --policy {}", word(path)));
        let deletes = args.max_deletes.map(|limit| format!(" --max-deletes {limit}"));
        let changes = args.max_changes.map(|limit| format!(" --max-changes {limit}"));
        let flags: String = policy.chain(deletes).chain(changes).collect();
        note(format!(
            "Saved. To make these changes and no others: netmend apply {}{flags}",
            word(path)
        ));
    }
    Ok(match Exit::of_report(report) {
        Exit::Done if args.check && report.has_pending_changes() => Exit::Found,
        exit => exit,
    })
}

fn word(path: &std::path::Path) -> String {
    shell_word(&path.to_string_lossy())
}
