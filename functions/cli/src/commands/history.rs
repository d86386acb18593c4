//! `history`: the ledger's record of writes, holds and resumes.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use itertools::{Either, Itertools};
use jiff::Timestamp;
use netmend_core::id::{Provider, ResourceId, Target};
use netmend_core::model::Kind;
use netmend_core::views::status::Deleted;
use netmend_engine::ledger::{Action, Ending, Entry, Order};
use serde::Serialize;
use serde_json::json;

use crate::args::{Format, Global, History};
use crate::connect::Connection;
use crate::console::{self, BOLD, DIM, RED, Screen, YELLOW};
use crate::exit::Exit;
use crate::render::names::Names;
use crate::render::{edits, text, time};

#[derive(Serialize)]
struct Write<'a> {
    #[serde(flatten)]
    entry: &'a Entry,
    /// What a deletion saves.
    #[serde(skip_serializing_if = "Option::is_none")]
    monthly_usd: Option<f64>,
}

pub async fn run(global: &Global, args: &History) -> Result<Exit> {
    let connection = Connection::after_fix(global.policy()).await?;
    let about = connection.resolve_any(args.resource.as_deref()).await?;
    let (ledger, prices) = (connection.engine.ledger()?, &connection.policy().prices);
    let since = args.since.unwrap_or(Timestamp::UNIX_EPOCH);
    // A hold on everything is part of every resource's story.
    let is_about = |order: &Order| {
        let both = order.resource.as_ref().zip(about.as_ref());
        let is_in = |part: &ResourceId, whole| part.top_level().as_ref() == Some(whole);
        both.is_none_or(|(held, id)| {
            held.id().is_some_and(|it| it == id || is_in(it, id) || is_in(id, it))
        })
    };
    // The rest of the history is still worth showing.
    let is_damaged = AtomicBool::new(false);
    let leave_out = |error| {
        console::note(format!("Left out: {:#}", anyhow::Error::new(error)));
        is_damaged.store(true, Ordering::Relaxed);
        Ok(())
    };
    let read = async {
        futures::try_join!(
            ledger.history_since(since, about.as_ref(), args.limit, &leave_out),
            ledger.orders(since, is_about, args.limit, &leave_out)
        )
    };
    let (entries, orders) = connection.spinner.during(read).await?;
    let exit = Exit::failed_if(is_damaged.load(Ordering::Relaxed));
    let price = |entry: &Entry| entry.deleted()?.kind.price(prices);
    let writes =
        entries.iter().map(|entry| Write { entry, monthly_usd: price(entry) }).collect_vec();
    let saved = Deleted::saving(&entries.iter().filter_map(Entry::deleted).collect_vec(), prices);
    // Each list is cut at the limit, so whatever is older than the end of a full one has gaps.
    let last = args.limit.saturating_sub(1);
    let cut = entries.get(last).map(|it| it.at).max(orders.get(last).map(|it| it.at));
    if global.output == Format::Json {
        console::print_json(
            &json!({ "version": 1, "entries": writes, "holds": orders, "saved_monthly_usd": saved, "more_before": cut }),
        )?;
        return Ok(exit);
    }

    let mut screen = Screen::default();
    for item in writes.iter().merge_join_by(&orders, |write, order| write.entry.at > order.at) {
        match item {
            Either::Left(Write { entry, monthly_usd }) => {
                describe(&mut screen, entry, *monthly_usd, global.verbose)
            }
            Either::Right(order) => describe_order(&mut screen, order),
        }
    }
    if entries.is_empty() {
        let of = about.map(|id| format!(" of {}", id.name())).unwrap_or_default();
        let since = args.since.map(|since| format!(" since {}", time(since))).unwrap_or_default();
        screen.gap().line(format!("The ledger records no change{of}{since}."));
    }
    if saved > 0.0 {
        screen
            .gap()
            .line(format!("These deletions save about ${saved:.2} a month ({}).", prices.as_of));
    }
    if let Some(cut) = cut {
        screen
            .gap()
            .styled(
                DIM,
                format_args!("There may be more from before {}: raise --limit.", time(cut)),
            )
            .end();
    }
    screen.print().map(|()| exit)
}

fn by(screen: &mut Screen, actor: Option<&str>) {
    actor.iter().for_each(|actor| _ = screen.plain(format_args!("  by {actor}")));
    screen.end().plain("      ");
}

fn describe_order(
    screen: &mut Screen,
    Order { at, action, resource, by: actor, until, note }: &Order,
) {
    let command = match action {
        Action::Hold => "hold",
        Action::Resume => "resume",
        Action::ResumeHoldOnly => "resume --hold-only",
    };
    by(screen.gap().styled(BOLD, time(*at)).plain("  ").plain(command), actor.as_deref());
    screen.plain(resource.as_ref().map_or("everything", Target::as_str));
    until.iter().for_each(|until| _ = screen.plain(format_args!(", until {}", time(*until))));
    screen.line(if note.is_empty() { String::new() } else { format!(" ({note})") });
}

pub fn describe(screen: &mut Screen, entry: &Entry, saves: Option<f64>, verbose: bool) {
    let reason = entry.reason.map_or("undo".into(), |reason| reason.to_string());
    screen.gap().styled(BOLD, time(entry.at)).plain("  ").plain(reason).plain("  ");
    match &entry.ending {
        Ending::Applied => screen.plain("[done]"),
        Ending::Overtaken => screen.styled(YELLOW, "[done, but changed again at once]"),
        Ending::Failed(cause) => screen.styled(RED, format_args!("[failed: {cause}]")),
        Ending::Unknown | Ending::NeverSent => screen.styled(YELLOW, "[not confirmed]"),
    };
    saves.iter().for_each(|usd| _ = screen.plain(format_args!("  [saves ${usd:.2}/month]")));
    by(screen, entry.by.as_deref());
    let (names, subject) = (Names::of_entry(entry), entry.step.target());
    if entry.scope.provider() == Provider::Aws {
        let kind =
            subject.id().and_then(|id| Kind::in_scope(&entry.scope, id)).unwrap_or(Kind::Table);
        let vpc =
            entry.network.iter().map(|vpc| format!(" in VPC {}", names.full(&vpc.0))).join("");
        screen.styled(
            DIM,
            format_args!("{kind} {}{vpc} in {}", names.full(subject.clone()), entry.scope),
        );
    } else {
        screen.styled(DIM, &subject);
    }
    if let Some(event) = &entry.event {
        screen.styled(DIM, format_args!(", on event {event}"));
    }
    text::edits(screen.end(), &edits::of_step(&entry.step, &subject, &names, verbose));
    if verbose {
        screen.plain("      ").line(&entry.message);
    }
}
