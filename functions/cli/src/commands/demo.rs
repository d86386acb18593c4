//! `demo`: the real engine, on the embedded cloud.

use anyhow::{Context, Result};
use itertools::Itertools;
use netmend_core::inventory::Inventory;
use netmend_core::policy::Policy;
use netmend_core::text::{self, count};
use netmend_core::views::fix::FixRequest;
use netmend_embedded::{Line, Rig, Scenario, Scene, Transcript};
use serde_json::json;

use crate::args::{Demo, Format, Global};
use crate::console::{self, BOLD, CYAN, DIM, GREEN, RED, Screen};
use crate::exit::{Exit, usage};
use crate::render::{self, audit::AuditView, view::View};

/// A controller that builds a network raises dozens, which would bury the decision.
const EVENTS_SHOWN: usize = 6;

pub async fn run(global: &Global, args: &Demo) -> Result<Exit> {
    let stories = netmend_embedded::stories()?;
    let numbered = (1..).zip(&stories).collect_vec();
    let mut screen = Screen::default();
    if args.list && global.output == Format::Json {
        let all = stories.iter().map(|story| json!({ "name": story.name, "title": story.title }));
        console::print_json(&json!({ "version": 1, "stories": all.collect_vec() }))?;
        return Ok(Exit::Done);
    } else if args.list {
        return screen.table("", numbered.iter().map(row)).print().map(|()| Exit::Done);
    }

    let is_tour = args.story.is_none() && !args.all && global.output != Format::Json;
    let chosen = match &args.story {
        Some(typed) => vec![pick(&numbered, typed.trim())?],
        None if is_tour => numbered.iter().take(1).copied().collect(),
        None => numbered.clone(),
    };
    if is_tour {
        tour(&mut screen, global.verbose).await?;
    }
    let mut transcripts = Vec::new();
    for (number, story) in chosen {
        let transcript = story.play().await?;
        let place = format!("Story {number} of {}", stories.len());
        tell(&mut screen, &place, &transcript, global.verbose)?;
        transcripts.push(transcript);
    }
    if global.output == Format::Json {
        console::print_json(&json!({ "version": 1, "stories": transcripts }))?;
    } else {
        screen.heading("That was the real engine, on a cloud in memory.");
        if is_tour {
            screen
                .line("  There are more stories:")
                .table("    ", numbered.iter().skip(1).map(row));
            screen.line("  To play one, give its number or its name:").command("netmend demo 2");
        } else {
            screen.line("  To play one story:").command("netmend demo --list");
        }
        screen.line("  To look at your own estate, without changing it:").command("netmend audit");
        screen.print()?;
    }
    Ok(Exit::failed_if(transcripts.iter().any(|transcript| !transcript.surprises.is_empty())))
}

fn row((number, story): &(usize, &Scenario)) -> Vec<String> {
    vec![number.to_string(), story.name.clone(), story.title.clone()]
}

/// A small estate on both clouds, from its first audit to a clean one.
async fn tour(screen: &mut Screen, verbose: bool) -> Result<()> {
    let rig = netmend_embedded::tour()?;
    title(screen, "An estate on AWS and Azure, with no tags and no policy");
    audit(screen, &rig, verbose).await;
    let of = |targets: &[&str]| FixRequest {
        targets: targets.iter().map(ToString::to_string).collect(),
        ..FixRequest::default()
    };
    let deleting = FixRequest { delete: true, addresses: true, ..of(&["cluster/ci-4121"]) };
    for request in [of(&["hub/gateway", "subnet-b"]), deleting] {
        screen.gap().styled(CYAN, format_args!("$ {request} --yes")).end();
        let (inventory, report) = (rig.snapshot().await.inventory, rig.fix(&request).await?);
        render::text::describe(
            screen,
            &View { verbose, ..View::new(&report, &inventory, &rig.policy) },
        );
    }
    audit(screen.gap(), &rig, verbose).await;
    Ok(())
}

async fn audit(screen: &mut Screen, rig: &Rig, verbose: bool) {
    let snapshot = rig.snapshot().await;
    let audit = snapshot.audit(&rig.policy);
    screen.styled(CYAN, "$ netmend audit").end();
    render::audit::text::describe(screen, &AuditView::new(&audit, &snapshot, &rig.policy, verbose));
}

fn title(screen: &mut Screen, title: &str) {
    screen.gap().styled(BOLD, title).end().styled(DIM, "=".repeat(title.len())).end();
}

fn pick<'a>(stories: &[(usize, &'a Scenario)], typed: &str) -> Result<(usize, &'a Scenario)> {
    let is_it = |(number, story): &&(usize, &Scenario)| {
        typed == number.to_string() || typed.eq_ignore_ascii_case(&story.name)
    };
    stories.iter().find(is_it).copied().with_context(|| {
        let hint = text::suggestion(typed, stories.iter().map(|(_, story)| story.name.as_str()));
        usage!("there is no story {typed:?}; `netmend demo --list` names them.{hint}")
    })
}

fn tell(screen: &mut Screen, place: &str, story: &Transcript, verbose: bool) -> Result<()> {
    title(screen, &format!("{place}. {}", story.title));
    story.about.lines().for_each(|line| _ = screen.line(line));
    screen.gap().styled(CYAN, "Network before").end();
    let row = |line: &Line| vec![line.kind.to_string(), line.name.clone(), line.detail.clone()];
    screen.table("    ", story.network.0.iter().map(row));

    // A story's resources go by their names already, and its prices are the default ones.
    let (inventory, policy) = (Inventory::default(), Policy::parse(b"version = 1")?);
    for (number, scene) in (1..).zip(&story.scenes) {
        screen.heading(format!("{number}. {}", scene.say));
        act(screen, scene, &View { verbose, ..View::new(&scene.report, &inventory, &policy) });
    }
    let again = View::new(&story.second_plan, &inventory, &policy).totals;
    let left = count(again.to_change + again.to_delete, "change");
    screen.gap().styled(DIM, format_args!("Planning again finds {left}.")).end();
    for surprise in &story.surprises {
        screen.styled(RED, format_args!("Not as expected: {surprise}")).end();
    }
    Ok(())
}

fn act(screen: &mut Screen, scene: &Scene, view: &View) {
    changes(screen, "Others change", &scene.caused);
    if !scene.events.is_empty() {
        screen.styled(CYAN, "Events").end();
    }
    let times = scene.events.iter().counts();
    let shown = if view.verbose { times.len() } else { EVENTS_SHOWN };
    for event in scene.events.iter().unique().take(shown) {
        let repeats =
            if times[event] > 1 { format!(" ({} times)", times[event]) } else { String::new() };
        screen.line(format!("    {event}{repeats}"));
    }
    if let hidden @ 1.. = times.len().saturating_sub(shown) {
        screen.styled(DIM, format_args!("    ... and {hidden} more")).end();
    }
    let writes = count(scene.writes, "write");
    screen
        .styled(CYAN, "Decision")
        .styled(DIM, format_args!("  {}: {writes}", scene.trigger))
        .end();
    let findings = &scene.report.findings;
    // When nothing happens, the reason for that is the story.
    let eventful = findings.iter().any(|finding| view.shows(finding));
    for finding in findings.iter().filter(|finding| view.shows(finding) || !eventful) {
        render::text::finding(screen, view, finding);
    }
    for alert in &scene.notices {
        screen.styled(CYAN, "Alert").line(format!("  {alert}"));
    }
    changes(screen, "Network after", &scene.mended);
}

fn changes(screen: &mut Screen, heading: &str, lines: &[(char, Line)]) {
    if !lines.is_empty() {
        screen.styled(CYAN, heading).end();
    }
    for (sign, line) in lines {
        screen
            .styled(if *sign == '+' { GREEN } else { RED }, format_args!("  {sign} {line}"))
            .end();
    }
}
