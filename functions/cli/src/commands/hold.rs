//! `hold` and `resume`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use itertools::Itertools;
use jiff::Timestamp;
use netmend_core::id::Target;
use netmend_core::policy::Policy;
use netmend_core::report::{Command, Offer, pieces};
use netmend_core::text;
use netmend_core::views::status::Held;
use netmend_engine::ledger::LedgerError;
use netmend_engine::selection::Selection;
use netmend_engine::{Reach, Resumed, setup};
use serde_json::json;

use crate::args::{self, Format, Global};
use crate::connect::{self, Connection};
use crate::console::{self, RED, Screen};
use crate::exit::{Exit, usage};
use crate::render::status;

/// What came of a command in one ledger.
#[derive(Default)]
struct Done {
    message: String,
    /// What would lift a new hold.
    lift: Option<Offer>,
    holds: Vec<Held>,
    /// What it could not do there.
    problems: Vec<String>,
}

pub async fn hold(global: &Global, args: &args::Hold) -> Result<Exit> {
    // A hold in the ledger that `fix` keeps would stop no function, so it is never the default.
    in_each_ledger(global, connect::policy_at, async |connection| {
        let id = connection.resolve_hold(args.target.resource.as_deref()).await?;
        if args.until.is_some() {
            let checked = connection.engine.check_clock_by_sweeps().await;
            checked.context("nothing was held. Set the clock, or hold it without --until")?;
        }
        connection.engine.hold(id.as_ref(), args.until, args.note.as_deref().unwrap_or("")).await?;
        let holds = connection.need_ledger()?.holds().await?.value;
        let lift = Command::Lift(id.clone());
        let rest = match holds.on(id.as_ref(), Timestamp::now())[..] {
            [longest, _, ..] => format!(
                "It has more than one hold, and stays held until {}. To lift them all",
                status::hold_end(longest.until)
            ),
            [only] if only.until != args.until => format!(
                "It was already held for longer, until {}. To lift it",
                status::hold_end(only.until)
            ),
            [] | [_] => "To lift it".to_owned(),
        };
        let subject = subject(id.as_ref());
        let message = match doubt(connection).await {
            Some(doubt) => {
                format!("This hold on {subject} may stop nothing. {doubt} {rest}: {lift}")
            }
            None => format!(
                "Held {subject}, for every function and CLI that uses this ledger. {rest}: {lift}"
            ),
        };
        Ok(Done { message, lift: Some(Offer::anywhere(lift)), ..Done::default() })
    })
    .await
}

pub async fn resume(global: &Global, args: &args::Resume) -> Result<Exit> {
    in_each_ledger(global, connect::policy_after_fix, async |connection| {
        let typed = args.target.resource.as_deref();
        let id = match typed.map(Target::parse) {
            Some(held) if connection.engine.has_hold(&held).await? => Some(held),
            Some(_) | None => connection.resolve_hold(typed).await?,
        };
        let reach = if args.hold_only { Reach::HoldOnly } else { Reach::HoldAndBreakers };
        let Resumed { changed, kept, unread } = connection.engine.resume(id.as_ref(), reach).await?;
        let message = match (changed, subject(id.as_ref())) {
            (true, subject) if args.hold_only => {
                format!("Lifted each hold that the ledger had on {subject}. Other holds and tripped breakers stay as they are.")
            }
            (false, subject) if args.hold_only => {
                format!("The ledger had no hold on {subject}. A netmend-hold tag is lifted by removing it.")
            }
            (true, _) if id.is_none() => {
                "Resumed. Holds on single resources stay until each is resumed by name.".into()
            }
            (true, subject) => format!("Resumed {subject}. The next event or sweep acts again."),
            (false, _) if !kept.is_empty() => "Nothing was resumed.".into(),
            (false, subject) => format!(
                "The ledger had no hold or tripped breaker for {subject}. A netmend-hold tag is \
                 lifted by removing it."
            ),
        };
        let kept = (!kept.is_empty()).then(|| {
            format!(
                "What has come back after a deletion, or is half torn down, stays stopped until it is \
                 resumed by name: {}.",
                text::list(&kept)
            )
        });
        let message = [message].into_iter().chain(kept).chain(doubt(connection).await).join(" ");
        let problem = |error: &LedgerError| {
            format!("One account's breakers were not reset: {}", text::chain(error))
        };
        Ok(Done { message, problems: unread.iter().map(problem).collect(), ..Done::default() })
    })
    .await
}

/// A mistyped ledger is a new one, in which every command succeeds and no function listens. The
/// command has taken effect by now, so a failure to find out does not fail it.
async fn doubt(connection: &Connection) -> Option<String> {
    let swept = connection.engine.ledger().ok()?.swept_scopes().await.ok()?;
    let url = connect::ledger_url(connection.policy()).ok()??;
    swept.is_empty().then(|| {
        format!(
            "No sweep has ever used the ledger {url}. If netmend is running somewhere, check that \
             this is its ledger."
        )
    })
}

/// Acts with each policy. A failure with one does not stop the others, because whoever runs this
/// wants to stop everything that can be stopped.
async fn in_each_ledger(
    global: &Global,
    policy: fn(Option<&Path>) -> Result<Policy>,
    act: impl AsyncFn(&Connection) -> Result<Done>,
) -> Result<Exit> {
    let with = async |path: Option<&Path>| {
        let connection = Connection::with_policy(policy(path)?, &Selection::default()).await?;
        let ledger = connection.need_ledger()?;
        let done = act(&connection).await?;
        anyhow::Ok(Done {
            holds: Held::all(&ledger.holds().await?.value, Timestamp::now()),
            ..done
        })
    };
    if global.policy.len() < 2 {
        let done = with(global.policy()).await?;
        if global.output == Format::Json {
            console::print_json(
                &json!({ "version": 1, "message": done.message, "holds": done.holds }),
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
                    "policy": policy, "message": done.message, "holds": done.holds, "problems": done.problems,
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

impl Done {
    fn describe<'s>(&self, screen: &'s mut Screen) -> &'s mut Screen {
        let holds = &self.holds;
        screen.message("", &pieces(&self.message, self.lift.as_slice()));
        if !holds.is_empty() {
            screen.heading("Holds in force");
        }
        holds.iter().for_each(|held| _ = screen.plain("  ").line(status::held(held)));
        screen
    }
}
