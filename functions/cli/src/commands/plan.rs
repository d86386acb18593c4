//! `plan`: from the clouds or from a snapshot.

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use netmend_core::gate::Terms;
use netmend_core::policy::Policy;
use netmend_core::report::Report;
use netmend_core::sealed::Sealed;
use netmend_core::snapshot::{SavedPlan, Snapshot};
use netmend_core::text::shell_word;
use netmend_core::work::Work;
use netmend_engine::Options;
use netmend_engine::selection::Selection;

use super::snapshot::Offline;
use crate::args::{Format, Global, Plan};
use crate::connect::Connection;
use crate::console;
use crate::exit::Exit;
use crate::files::Draft;
use crate::render::{self, names::Names, view::View};

pub async fn run(global: &Global, args: &Plan) -> Result<Exit> {
    let draft = args.out.as_deref().map(Draft::replacing::<SavedPlan>).transpose()?;
    let (selection, is_for_review) = (args.filters.selection(), draft.is_some());
    let exit = if args.snapshot.is_some() || global.output == Format::Terraform {
        let Offline { snapshot, mut policy } = match &args.snapshot {
            Some(path) => Offline::load(global, path, &selection)?,
            None => Connection::open(global, &selection).await?.snapshot(&selection).await.into(),
        };
        policy.limits.max_deletes = args.max_deletes.unwrap_or(policy.limits.max_deletes);
        policy.limits.max_changes = args.max_changes.unwrap_or(policy.limits.max_changes);
        let work = super::snapshot::work(&snapshot, &selection)?;
        let report =
            snapshot.plan_with(&policy, &work, Terms { is_for_review, ..Terms::default() });
        save(draft, &report, &work, snapshot.taken)?;
        if global.output == Format::Terraform {
            print_terraform(&snapshot, &policy, &report, &work)?;
        } else {
            print(
                global,
                &selection,
                View::new(&report, &snapshot.inventory, &policy),
                snapshot.taken,
            )?;
        }
        exit(args, &report)
    } else {
        let connection = Connection::open(global, &selection).await?;
        let options = Options {
            max_deletes: args.max_deletes,
            max_changes: args.max_changes,
            is_for_review,
            ..Options::plan()
        };
        let at = Timestamp::now();
        let backfill = connection.spinner.during(connection.engine.backfill(&selection)).await;
        let run = connection.reconcile(&backfill, &options).await;
        save(draft, &run.report, &backfill.work, at)?;
        let policy = connection.engine.informed_policy();
        print(global, &selection, View::new(&run.report, &run.inventory, &policy), at)?;
        exit(args, &run.report)
    };
    if let Some(path) = &args.out {
        let deletes = args.max_deletes.map(|limit| format!(" --max-deletes {limit}"));
        let changes = args.max_changes.map(|limit| format!(" --max-changes {limit}"));
        let flags: String = deletes.into_iter().chain(changes).collect();
        let apply = format!("netmend apply {}{flags}", shell_word(&path.to_string_lossy()));
        console::suggest("Saved. To make these changes and no others, run:", apply);
    }
    Ok(exit)
}

fn save(draft: Option<Draft>, report: &Report, work: &[Work], made: Timestamp) -> Result<()> {
    let Some(draft) = draft else { return Ok(()) };
    draft.save(
        &SavedPlan { made, work: work.to_vec(), findings: report.findings.clone() }.to_bytes(),
    )
}

fn print(global: &Global, selection: &Selection, mut view: View, at: Timestamp) -> Result<()> {
    // What a filter or a failed read leaves out may be just what a rule is for.
    if *selection == Selection::default() && !view.report.has_failures() {
        view.unmatched = view.policy.unmatched(view.inventory);
    }
    render::report(&View { verbose: global.verbose, ..view }, global.output, at)
}

/// The code goes to a file, so what it may lack is said both in it and beside it.
fn print_terraform(
    snapshot: &Snapshot,
    policy: &Policy,
    report: &Report,
    work: &[Work],
) -> Result<()> {
    let failures = report.findings.iter().filter(|it| it.is_failure());
    let mut remarks =
        failures.map(|it| format!("This may be incomplete. {}", it.message)).unique().collect_vec();
    if snapshot.books.values().all(|book| book.resources.is_empty()) {
        remarks.push("The ledger is missing or empty, so no association that netmend has already made is listed.".to_owned());
    }
    remarks.iter().for_each(console::note);
    let associations = snapshot.associations(policy, work);
    console::print(&render::terraform::code(
        &associations,
        &Names::of(&snapshot.inventory),
        &remarks,
    ))
}

fn exit(args: &Plan, report: &Report) -> Exit {
    let findings = || report.findings.iter();
    let pending = findings().filter(|it| args.check && it.is_still_needed()).collect_vec();
    let asked_about = findings()
        .filter(|it| args.fail_on.iter().any(|verdict| verdict.is_that_of(it)))
        .collect_vec();
    for (flag, found) in [("--check", &pending), ("--fail-on", &asked_about)] {
        if !found.is_empty() {
            let reasons = render::text::reasons(found);
            console::note(format!("{flag} fails, because of these findings: {reasons}."));
        }
    }
    Exit::of_report(report).or_found(!pending.is_empty() || !asked_about.is_empty())
}
