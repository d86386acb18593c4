//! `undo`: taking back a resource's last change.

use anyhow::Result;
use netmend_core::id::ResourceId;
use netmend_core::report::{Command, Offer, pieces};
use netmend_core::step::Step;
use netmend_core::text::chain;
use netmend_engine::ledger::Entry;
use netmend_engine::{NotUndone, Undo, UndoError, Undone};
use serde::Serialize;

use super::history::describe;
use crate::args::{self, Format, Global};
use crate::connect::Connection;
use crate::console::{self, Screen};
use crate::exit::{Exit, Usage};
use crate::render::names::Names;
use crate::render::{edits, text};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Ending {
    Undone,
    Partial,
    Refused,
    Failed,
    Declined,
    /// There was only a definition to show.
    Deleted,
}

#[derive(Serialize)]
struct Answer {
    version: u32,
    resource: ResourceId,
    result: Ending,
    message: String,
    /// The change in question. Of a teardown's, the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    entry: Option<Entry>,
    /// The steps that it wrote.
    done: Vec<Step>,
    left: Vec<Left>,
    #[serde(skip)]
    lift: Option<Offer>,
}

/// A step of netmend's that it did not take back.
#[derive(Serialize)]
struct Left {
    step: Step,
    why: String,
}

pub async fn run(global: &Global, args: &args::Undo) -> Result<Exit> {
    let connection = Connection::after_fix(global.policy()).await?;
    let resource = connection.resolve(&args.resource).await?;
    let (engine, spinner, mut screen) =
        (&connection.engine, &connection.spinner, Screen::default());
    let answer = match spinner.during(engine.plan_undo(&resource)).await {
        Err(error) if error.is_refusal() => {
            Answer::new(resource, Ending::Refused, format!("Not undone: {error}."))
        }
        Err(error @ (UndoError::NoHistory(_) | UndoError::OutOfScope(_))) => {
            return Err(Usage::of(&error).into());
        }
        Err(error) => return Err(error.into()),
        Ok(Undo::Deleted { entry, lost }) => {
            definition(&mut screen, &entry)?;
            let message = format!("A deletion cannot be undone. {lost}");
            Answer { entry: Some(*entry), ..Answer::new(resource, Ending::Deleted, message) }
        }
        Ok(Undo::Revert { changes, skipped }) => {
            let mut preview = preview(&changes, global.verbose);
            if args.yes {
                screen = std::mem::take(&mut preview);
            } else {
                console::need_terminal("undo")?;
                not_undone(&mut preview, &skipped.iter().map(Left::from).collect::<Vec<_>>());
                preview.print_aside();
            }
            let answer = if args.yes || console::confirm("Undo it?")? {
                let mut undone = spinner.during(engine.undo(&resource, &changes)).await?;
                undone.left.extend(skipped);
                Answer::of(resource, undone)
            } else {
                Answer::new(resource, Ending::Declined, "Nothing was changed.".into())
            };
            Answer { entry: changes.into_iter().next().map(|(entry, _)| entry), ..answer }
        }
    };
    if global.output == Format::Json {
        console::print_json(&answer)?;
    } else {
        if let Ending::Partial = answer.result {
            screen.heading("Done");
            answer.done.iter().for_each(|step| _ = screen.plain("  ").line(step));
        }
        not_undone(&mut screen, &answer.left);
        screen.gap().message("", &pieces(&answer.message, answer.lift.as_slice())).print()?;
    }
    Ok(match answer.result {
        Ending::Undone | Ending::Declined | Ending::Deleted => Exit::Done,
        Ending::Partial | Ending::Refused | Ending::Failed => Exit::Failed,
    })
}

impl Answer {
    fn new(resource: ResourceId, result: Ending, message: String) -> Self {
        let (entry, done, left, lift) = Default::default();
        Self { version: 1, resource, result, message, entry, done, left, lift }
    }

    fn of(resource: ResourceId, Undone { done, left, held }: Undone) -> Self {
        let (result, summary) = match (done.is_empty(), left.is_empty()) {
            (true, true) => (Ending::Undone, "Undone: all that its teardown removed is in place."),
            (false, true) => (Ending::Undone, "Undone."),
            (false, false) => (Ending::Partial, "Only a part was undone."),
            (true, false) if left.iter().all(|it| it.why.is_refusal()) => {
                (Ending::Refused, "Nothing was undone.")
            }
            (true, false) => (Ending::Failed, "No read shows anything undone."),
        };
        let lift = held.map(|held| Command::Lift(Some(held)));
        let message = lift.as_ref().map_or(summary.to_owned(), |lift| {
            format!("{summary} It is held, so that netmend does not redo the change. To lift the hold: {lift}")
        });
        let (left, lift) = (left.iter().map(Left::from).collect(), lift.map(Offer::anywhere));
        Self { done, left, lift, ..Self::new(resource, result, message) }
    }
}

impl From<&NotUndone> for Left {
    fn from(NotUndone { step, why }: &NotUndone) -> Self {
        Self { step: step.clone(), why: chain(why) }
    }
}

fn preview(changes: &[(Entry, Step)], verbose: bool) -> Screen {
    let mut screen = Screen::default();
    changes.iter().for_each(|(entry, _)| describe(&mut screen, entry, None, verbose));
    if !changes.is_empty() {
        screen.heading("To undo it");
    }
    for (entry, step) in changes {
        let edits = edits::of_step(step, &entry.held_by_undo(), &Names::of_entry(entry), verbose);
        text::edits(&mut screen, &edits);
    }
    screen
}

fn not_undone(screen: &mut Screen, left: &[Left]) {
    if !left.is_empty() {
        screen.heading("Not undone");
    }
    for Left { step, why } in left {
        screen.plain("  ").line(step).plain("      ").line(why);
    }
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
