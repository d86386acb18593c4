//! `hold` and `resume`.

use std::path::Path;

use anyhow::{Result, ensure};
use futures::future::join_all;
use jiff::Timestamp;
use netmend_core::id::Target;
use netmend_core::report::Resume;
use netmend_core::state::Holds;
use netmend_core::text;
use netmend_engine::ledger::LedgerError;
use netmend_engine::selection::Selection;
use netmend_engine::{Resumed, setup};
use serde::Serialize;
use serde_json::json;

use crate::args::{self, Format, Global};
use crate::connect::{self, Connection};
use crate::console::{self, RED, Screen};
use crate::exit::{Exit, Usage, usage};
use crate::render::time;

/// What came of a command in one ledger.
struct Done {
    message: String,
    holds: Holds,
    /// What it could not do there.
    problems: Vec<String>,
}

pub async fn hold(global: &Global, args: &args::Hold) -> Result<Exit> {
    let flags = global
        .policy
        .iter()
        .map(|it| format!(" --policy {}", text::shell_word(&it.to_string_lossy())));
    let flags: String = flags.filter(|_| global.policy.len() > 1).collect();
    in_each_ledger(global, async |connection| {
        let id = connection.resolve_hold(args.target.resource.as_deref()).await?;
        connection.engine.hold(id.as_ref(), args.until, args.note.as_deref().unwrap_or("")).await?;
        let lift = id.clone().map_or("netmend resume".to_owned(), |id| Resume(id).to_string());
        let message = format!(
            "Held {}, for every function and CLI that uses this ledger. To lift it: {lift}{flags}",
            subject(id.as_ref())
        );
        Ok((message, Vec::new()))
    })
    .await
}

pub async fn resume(global: &Global, args: &args::Target) -> Result<Exit> {
    in_each_ledger(global, async |connection| {
        let typed = args.resource.as_deref();
        let id = match typed.map(Target::parse) {
            Some(held) if connection.engine.has_hold(&held).await? => Some(held),
            Some(_) | None => connection.resolve_hold(typed).await?,
        };
        let Resumed { changed, unread } = connection.engine.resume(id.as_ref()).await?;
        let message = match (changed, subject(id.as_ref())) {
            (true, _) if id.is_none() => {
                "Resumed. Holds on single resources stay until each is resumed by name.".into()
            }
            (true, subject) => format!("Resumed {subject}. The next event or sweep acts again."),
            (false, subject) => format!(
                "The ledger had no hold or tripped breaker for {subject}. A netmend-hold tag is \
                 lifted by removing it."
            ),
        };
        let problem = |error: &LedgerError| {
            format!("One account's breakers were not reset: {}", text::chain(error))
        };
        Ok((message, unread.iter().map(problem).collect()))
    })
    .await
}

/// Acts with each policy. One that fails does not keep the others from their turn: whoever runs
/// this is stopping everything that can be stopped.
async fn in_each_ledger(
    global: &Global,
    act: impl AsyncFn(&Connection) -> Result<(String, Vec<String>)>,
) -> Result<Exit> {
    let with = async |path: Option<&Path>| {
        let connection =
            Connection::with_policy(connect::policy_at(path)?, &Selection::default()).await?;
        let ledger = connection.engine.ledger().map_err(|error| Usage::of(&error))?;
        let (message, problems) = act(&connection).await?;
        anyhow::Ok(Done { message, holds: ledger.holds().await?.value, problems })
    };
    if global.policy.len() < 2 {
        let done = with(global.policy()).await?;
        if global.output == Format::Json {
            console::print_json(
                &json!({ "version": 1, "message": done.message, "holds": Held::all(&done.holds) }),
            )?;
        } else {
            done.describe(&mut Screen::default()).print()?;
        }
        done.problems.iter().for_each(console::note);
        return Ok(Exit::failed_if(!done.problems.is_empty()));
    }

    // The variable would send every policy's hold to one ledger, and the others would go on.
    let problem = usage!("NETMEND_LEDGER would replace each policy's ledger: unset it");
    ensure!(setup::variable("NETMEND_LEDGER").is_none(), problem);
    let outcomes = join_all(global.policy.iter().map(|path| with(Some(path)))).await;
    let (mut screen, mut documents, mut failed) = (Screen::default(), Vec::new(), false);
    for (path, outcome) in global.policy.iter().zip(outcomes) {
        let policy = path.to_string_lossy();
        screen.heading(&policy);
        match outcome {
            Ok(done) => {
                done.describe(&mut screen);
                done.problems.iter().for_each(|problem| _ = screen.line(problem));
                failed |= !done.problems.is_empty();
                documents.push(json!({
                    "policy": policy, "message": done.message, "holds": Held::all(&done.holds), "problems": done.problems,
                }));
            }
            Err(error) => {
                screen.styled(RED, "Not done: ").line(format!("{error:#}"));
                failed = true;
                documents.push(json!({ "policy": policy, "error": format!("{error:#}") }));
            }
        }
    }
    if global.output == Format::Json {
        console::print_json(&json!({ "version": 1, "policies": documents }))?;
    } else {
        screen.print()?;
    }
    Ok(Exit::failed_if(failed))
}

fn subject(id: Option<&Target>) -> &str {
    id.map_or("everything", Target::name)
}

/// A hold that is in force.
#[derive(Serialize)]
pub struct Held<'a> {
    /// Empty for the hold on everything.
    resource: Option<&'a Target>,
    until: Option<Timestamp>,
    note: &'a str,
}

impl<'a> Held<'a> {
    pub fn all(holds: &'a Holds) -> Vec<Self> {
        let everything = holds.everything.iter().map(|hold| (None, hold));
        (everything.chain(holds.targets.iter().map(|(id, hold)| (Some(id), hold))))
            .filter(|(_, hold)| hold.in_force(Timestamp::now()))
            .map(|(resource, hold)| Self { resource, until: hold.until, note: &hold.note })
            .collect()
    }
}

impl std::fmt::Display for Held<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let what = self.resource.map_or("everything", Target::as_str);
        write!(f, "{what}, until {}", self.until.map_or("it is resumed".into(), time))?;
        if self.note.is_empty() { Ok(()) } else { write!(f, " ({})", self.note) }
    }
}

impl Done {
    fn describe<'s>(&self, screen: &'s mut Screen) -> &'s mut Screen {
        let holds = Held::all(&self.holds);
        screen.line(&self.message);
        if !holds.is_empty() {
            screen.heading("Holds in force");
        }
        holds.iter().for_each(|held| _ = screen.plain("  ").line(held));
        screen
    }
}
