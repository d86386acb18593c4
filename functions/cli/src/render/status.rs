//! How things stand, for a terminal.

use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use netmend_core::id::{Scope, Target};
use netmend_core::report::{Command, Finding};
use netmend_core::text::{self, cents, count};
use netmend_core::views::status::{Deletion, Held, Standing, Swept, Undelivered};

use super::names::Names;
use super::time;
use crate::console::{BOLD, DIM, MAGENTA, RED, Screen, YELLOW};

/// How many lines of one list are shown without `--verbose`.
const SHOWN: usize = 10;

pub fn describe(standing: &Standing, prices: &str, verbose: bool) -> Screen {
    let Standing { at: now, holds, breakers, problems, due, sweeps, failures, .. } = standing;
    let (mut screen, most) = (Screen::default(), if verbose { usize::MAX } else { SHOWN });
    let mut list = |heading: &str, total: usize, each: &dyn Fn(&mut Screen, usize)| {
        if total > 0 {
            each(screen.heading(heading), most);
        }
        if let hidden @ 1.. = total.saturating_sub(most) {
            screen
                .styled(DIM, format_args!("  ... and {hidden} more (--verbose lists them)"))
                .end();
        }
    };
    let lines = |all: Vec<String>, style| {
        move |screen: &mut Screen, most| {
            all.iter().take(most).for_each(|it| _ = screen.plain("  ").styled(style, it).end())
        }
    };
    list("Not read", failures.len(), &lines(failures.clone(), RED));
    for (heading, findings) in
        [("Tripped breakers", breakers), ("Problems in the last sweep", problems)]
    {
        list(heading, findings.len(), &|screen, most| {
            findings.iter().take(most).for_each(|it| finding(screen, it))
        });
    }
    let unsent = standing.undelivered.iter().map(|it| undelivered(it, *now)).collect_vec();
    list("Notices not delivered", unsent.len(), &lines(unsent.clone(), YELLOW));
    let late = late_sweeps(standing);
    list("Sweeps that need a look", late.len(), &lines(late.clone(), YELLOW));
    list("Due for deletion", due.len(), &|screen, most| {
        let row = |it: &Deletion| {
            let when =
                if it.until <= *now { "at the next sweep".to_owned() } else { time(it.until) };
            vec![when, subject(it), it.scope.to_string(), format!("${:.2}/month", it.monthly_usd)]
        };
        screen.table("  ", due.iter().take(most).map(row));
        if let Some(first) = due.first() {
            screen
                .line("  To keep one, hold it. For the first, run:")
                .offer("  ", &Command::Hold((&first.resource).into()).offer());
        }
    });
    list("Holds", holds.len(), &lines(holds.iter().map(held).collect(), anstyle::Style::new()));
    let fresh = sweeps.iter().filter(|it| it.is_well()).collect_vec();
    list("Last successful sweep", fresh.len(), &|screen, most| {
        let row = |it: &&Swept| {
            let by = it.by.iter().map(|by| format!("by {by}"));
            [place(&it.scope)].into_iter().chain(it.at.map(|at| ago(at, *now))).chain(by).collect()
        };
        screen.table("  ", fresh.iter().take(most).map(row));
    });

    let wrong = [
        (failures.len(), "unreadable part", " of the ledger"),
        (breakers.len(), "tripped breaker", ""),
        (
            problems.len() + sweeps.iter().map(|it| it.left_out).sum::<usize>(),
            "problem",
            " at the last sweep",
        ),
        (unsent.len(), "notice", " not delivered"),
        (late.len(), "scope", " not swept as it should be"),
    ];
    let wrong = wrong.iter().filter(|(number, ..)| *number > 0);
    let wrong = wrong.map(|(number, noun, rest)| count(*number, noun) + rest).join(", ");
    let verdict = match wrong.as_str() {
        _ if sweeps.is_empty() && wrong.is_empty() => "the ledger has no record of a sweep yet",
        "" => "no breaker is tripped, and the last sweeps succeeded",
        wrong => wrong,
    };
    screen.gap().styled(BOLD, "Status: ").plain(format_args!("{verdict}. "));
    if failures.is_empty() {
        screen
            .line(format!("{} in force.", count(holds.len(), "hold")))
            .line(savings(standing, prices));
    } else {
        screen.line("What is shown may be incomplete.");
    }
    screen
}

/// `subnet spoke/gateway`
pub fn about(finding: &Finding) -> String {
    let names = Names::only(finding.resource.id(), finding.name.as_deref());
    let name =
        finding.resource.id().map_or(finding.resource.to_string(), |id| names.in_network(id));
    finding.kind.iter().map(ToString::to_string).chain([name]).join(" ")
}

fn finding(screen: &mut Screen, finding: &Finding) {
    screen.plain("  ").styled(BOLD, about(finding)).plain("  ").styled(MAGENTA, finding.reason);
    finding.scope.iter().for_each(|scope| _ = screen.styled(DIM, format_args!("  {scope}")));
    screen.end().message("    ", &finding.pieces());
}

pub fn subject(Deletion { kind, resource, name, .. }: &Deletion) -> String {
    format!("{kind} {}", Names::only(Some(resource), name.as_deref()).full(resource))
}

pub fn held(Held { resource, until, note }: &Held) -> String {
    let what = resource.as_ref().map_or("everything", Target::as_str);
    let note = if note.is_empty() { String::new() } else { format!(" ({note})") };
    format!("{what}, until {}{note}", hold_end(*until))
}

/// The words that follow "until".
pub fn hold_end(until: Option<Timestamp>) -> String {
    until.map_or("it is resumed".into(), time)
}

fn place(scope: &Scope) -> String {
    if scope.is_route53() { format!("{scope} (Route 53)") } else { scope.to_string() }
}

pub fn undelivered(Undelivered { at, to, kind, resource }: &Undelivered, now: Timestamp) -> String {
    format!("{kind} notice about {}, for {to}, from {}", resource.name(), ago(*at, now))
}

/// A sentence for each scope whose last sweep failed, is overdue, or is not recorded.
pub fn late_sweeps(Standing { sweeps, unswept, at: now, .. }: &Standing) -> Vec<String> {
    let late = sweeps.iter().filter(|it| !it.is_well()).map(
        |Swept { scope, at, failed, overdue, .. }| {
            let failed =
                failed.map(|failed| format!("The last sweep failed {}. ", ago(failed, *now)));
            let last = match (overdue, at) {
                (Some(at), _) => {
                    format!(
                        "The function is overdue. Its last successful sweep was {}.",
                        ago(*at, *now)
                    )
                }
                (None, Some(at)) => format!("The last successful sweep was {}.", ago(*at, *now)),
                (None, None) => "No sweep has succeeded.".to_owned(),
            };
            format!("{}: {}{last}", place(scope), failed.unwrap_or_default())
        },
    );
    late.chain(unswept.iter().map(|scope| format!("{}: No sweep is recorded.", place(scope))))
        .collect()
}

pub fn savings(
    Standing { deleted, saved_monthly_usd: saved, due, holds, .. }: &Standing,
    prices: &str,
) -> String {
    let due_usd = cents(due.iter().map(|it| it.monthly_usd).sum());
    let coming = if due.is_empty() {
        String::new()
    } else {
        format!(" What is due will save ${due_usd:.2} more.")
    };
    let savings = match deleted {
        0 if due.is_empty() => "Nothing has been deleted, and nothing is due.".to_owned(),
        0 => format!(
            "Nothing has been deleted yet. What is due will save ${due_usd:.2} a month ({prices})."
        ),
        _ => format!(
            "Saved so far: ${saved:.2} a month, by {} ({prices}).{coming}",
            count(*deleted, "deletion")
        ),
    };
    let caveat = " What is held is not listed as due, and gets a new warning when its hold ends.";
    savings + if holds.is_empty() { "" } else { caveat }
}

fn ago(then: Timestamp, now: Timestamp) -> String {
    let minutes = u64::try_from(now.duration_since(then).as_mins()).unwrap_or_default();
    match minutes {
        0 => "under a minute ago".to_owned(),
        minutes => format!("{} ago", text::duration(Duration::from_mins(minutes))),
    }
}
