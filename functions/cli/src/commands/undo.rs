//! `undo`: taking back a resource's last change.

use anyhow::Result;
use netmend_core::id::ResourceId;
use netmend_core::report::{Command, Offer, pieces};
use netmend_core::step::Step;
use netmend_core::text::count;
use netmend_engine::ledger::Entry;
use netmend_engine::selection::Selection;
use netmend_engine::{Undo, UndoError};
use serde::Serialize;

use super::history::describe;
use crate::args::{self, Format, Global};
use crate::connect::Connection;
use crate::console::{self, Screen};
use crate::exit::{Exit, Usage};
use crate::render::names::Names;
use crate::render::{edits, text};

#[derive(Serialize)]
struct Answer {
    version: u32,
    resource: ResourceId,
    /// `undone`, `declined`, `refused` or `deleted`.
    result: &'static str,
    message: String,
    /// The change in question. Of a teardown's, the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    entry: Option<Entry>,
}

pub async fn run(global: &Global, args: &args::Undo) -> Result<Exit> {
    let connection = Connection::with_ledger(global, &Selection::default()).await?;
    let resource = connection.resolve(&args.resource).await?;
    let refuse = |error: UndoError| match error {
        UndoError::ChangedSince(_) | UndoError::AlreadyUndone(_) => {
            Ok(("refused", format!("Not undone: {error}.")))
        }
        UndoError::NoHistory(_) | UndoError::OutOfScope(_) => Err(Usage::of(&error).into()),
        error => Err(anyhow::Error::new(error)),
    };
    let (mut screen, mut lift) = (Screen::default(), None);
    let (entry, (result, message)) = match connection
        .spinner
        .during(connection.engine.plan_undo(&resource))
        .await
    {
        Err(error) => (None, refuse(error)?),
        Ok(Undo::Deleted { entry, lost }) => {
            definition(&mut screen, &entry)?;
            (Some(*entry), ("deleted", format!("A deletion cannot be undone. {lost}")))
        }
        Ok(Undo::Revert { changes, skipped }) => {
            let mut preview = preview(&changes, &skipped, global.verbose);
            if args.yes {
                screen = std::mem::take(&mut preview);
            } else {
                console::need_terminal("undo")?;
                preview.print_aside();
            }
            let outcome = if args.yes || console::confirm("Undo it?")? {
                connection.check_clock().await?;
                let undone = connection.spinner.during(async {
                    for (entry, step) in &changes {
                        connection.engine.undo(entry, step).await?;
                    }
                    Ok(())
                });
                let held = changes.first().map(|(entry, _)| entry.held_by_undo());
                let command = Command::Lift(held);
                let but = match skipped.len() {
                    0 => String::new(),
                    some => format!(" but for {}", count(some, "step")),
                };
                let message = format!(
                    "Undone{but}, and held so that the next event does not redo it. To lift the hold: {command}"
                );
                lift = Some(Offer::anywhere(command));
                undone.await.map(|()| ("undone", message)).or_else(refuse)?
            } else {
                ("declined", "Nothing was changed.".into())
            };
            (changes.into_iter().next().map(|(entry, _)| entry), outcome)
        }
    };
    if global.output == Format::Json {
        console::print_json(&Answer { version: 1, resource, result, message, entry })?;
    } else {
        screen.gap().message("", &pieces(&message, lift.as_slice())).print()?;
    }
    Ok(Exit::Done)
}

fn preview(changes: &[(Entry, Step)], skipped: &[Entry], verbose: bool) -> Screen {
    let mut screen = Screen::default();
    changes.iter().for_each(|(entry, _)| describe(&mut screen, entry, None, verbose));
    screen.heading("To undo it");
    for (entry, step) in changes {
        let edits = edits::of_step(step, &entry.held_by_undo(), &Names::of_entry(entry), verbose);
        text::edits(&mut screen, &edits);
    }
    if !skipped.is_empty() {
        screen.heading("Not put back, because its table, subnet or zone has changed or gone");
    }
    skipped.iter().for_each(|entry| describe(&mut screen, entry, None, verbose));
    screen
}

fn definition(screen: &mut Screen, entry: &Entry) -> Result<()> {
    describe(screen, entry, None, false);
    let mut show = |heading: &str, json: String| {
        screen.heading(heading);
        json.lines().for_each(|line| _ = screen.line(line));
    };
    match &entry.definition {
        Some(definition) => show("Its definition", serde_json::to_string_pretty(definition)?),
        None => show("As netmend read it", serde_json::to_string_pretty(&entry.before)?),
    }
    // A zone's own definition has neither its records nor its links.
    for contents in entry.before.zone_contents.iter().filter(|_| entry.definition.is_some()) {
        show("Its records and links", serde_json::to_string_pretty(contents)?);
    }
    if !entry.removed.is_empty() {
        show("What its teardown removed first", serde_json::to_string_pretty(&entry.removed)?);
    }
    Ok(())
}
