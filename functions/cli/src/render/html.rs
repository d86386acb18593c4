//! The report as one self-contained page.

use itertools::Itertools;
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use netmend_core::report::{Finding, Piece};
use netmend_core::step::Step;
use netmend_core::text::printable;

use super::edits::{self, Edit};
use super::overview;
use super::picture::Atlas;
use super::standing::{Standing, is_deletion, tally};
use super::view::{Mark, ROUTINE, Section, View, urgency};
use crate::console::with_policy;

/// Beyond this many sections the page opens as an index, one line for each.
pub const SECTIONS_OPEN: usize = 12;

/// The page loads nothing, whatever ends up in it.
const SOURCES: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// `at` is when the estate was read.
pub fn report(view: &View, at: Timestamp) -> String {
    let mut sections = view.sections();
    sections.sort_by_cached_key(|section| section.findings.iter().map(|it| rank(it)).min());
    let atlas = Atlas::new(view);
    let is_eventful = |section: &Section| section.findings.iter().any(|it| view.shows(it));
    let are_few = sections.iter().filter(|it| is_eventful(it)).count() <= SECTIONS_OPEN;
    let sentence = overview::sentence(view);
    let body = html! {
        header {
            h1 { "netmend " span { (view.totals.headline()) } }
            p.quiet { "The estate as of " (super::time(at)) }
            (overview::tiles(view))
            @if sections.is_empty() { p { "Nothing to show: " (sentence) } }
            @for remark in view.remarks() { p.remark { (printable(&remark)) } }
            @if !sections.is_empty() { (overview::legend(view, &atlas)) }
        }
        (overview::filters(view))
        main {
            @for item in &sections { (section(view, &atlas, item, are_few && is_eventful(item))) }
            p #nothing .quiet hidden { "No finding matches." }
        }
        script { (PreEscaped(include_str!("page.js"))) }
    };
    page(&sentence, &body)
}

pub fn page(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(SOURCES);
                title { "netmend: " (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { (body) }
        }
    };
    page.into_string() + "\n"
}

/// What needs a person comes first, and a real change comes before one that is only reported.
fn rank(finding: &Finding) -> (u8, Standing) {
    (urgency(finding).0, Standing::of(finding))
}

fn section(view: &View, atlas: &Atlas, section: &Section, open: bool) -> Markup {
    let findings = || section.findings.iter().copied();
    let (shown, folded): (Vec<_>, Vec<_>) = findings().partition(|it| view.shows(it));
    // A picture can be several screens tall, so what needs a person stands above it.
    let (urgent, routine): (Vec<_>, Vec<_>) =
        shown.into_iter().partition(|it| urgency(it).0 < ROUTINE);
    let routine = routine.into_iter().sorted_by_key(|it| rank(it));
    html! {
        details open[open] {
            summary {
                h2 { (printable(&section.title)) }
                span.place.quiet { (printable(&section.place)) }
                @for (number, standing) in tally(findings()) { (counter(number, standing)) }
            }
            @for item in urgent { (finding(view, item)) }
            @if let Some(picture) = atlas.draw(section) { (picture) }
            @for item in routine { (finding(view, item)) }
            @if !folded.is_empty() {
                details.fold open[folded.len() == section.findings.len()] {
                    summary.quiet { "What is in order" (counter(folded.len(), Standing::Ok)) }
                    @for item in folded { (finding(view, item)) }
                }
            }
        }
    }
}

/// The script counts again whenever the filter changes.
fn counter(number: usize, standing: Standing) -> Markup {
    html! { span.badge.(standing) data-counts=(standing) { b { (number) } " " (standing.label()) } }
}

fn finding(view: &View, finding: &Finding) -> Markup {
    let standing = Standing::of(finding);
    let id = printable(finding.resource.as_str());
    let (moves, rest) = moves_and_rest(view, finding);
    html! {
        article class=(standing) data-reason=(finding.reason) data-id=(id)
            data-outcome={ (standing) @if is_deletion(finding) { " deletion" } } {
            h3 title=(id) { (printable(&view.subject(finding))) }
            " " (standing.badge()) " " span.badge.plain { (finding.reason) }
            @if let Some(usd) = finding.monthly_usd {
                " " span.badge.plain { (format!("${usd:.2}/month")) }
            }
            (listing(&moves))
            @if !moves.is_empty() && !rest.is_empty() { p.quiet { "The move needs these steps too." } }
            (listing(&rest))
            (message(&finding.pieces()))
        }
    }
}

/// A subnet moves last, once its table has every route, but the move is what a reviewer looks for.
fn moves_and_rest(view: &View, finding: &Finding) -> (Vec<Edit>, Vec<Edit>) {
    let steps = finding.steps.iter().filter(|step| matches!(step, Step::SetTable { .. }));
    let own = steps.filter(|step| step.target() == finding.resource);
    let lines = |step| edits::of_step(step, &finding.resource, &view.names, true);
    let moves = own.flat_map(lines).collect_vec();
    // A reviewer has only the page, so long lists scroll rather than fold.
    let all = view.edits(finding, true);
    all.into_iter().partition(|edit| moves.iter().any(|it| it.text == edit.text))
}

fn listing(edits: &[Edit]) -> Markup {
    html! {
        @if !edits.is_empty() {
            pre.steps {
                @for edit in edits {
                    span class=[edit.mark] {
                        (edit.mark.map_or(' ', Mark::symbol)) " " (printable(&edit.text)) "\n"
                    }
                }
            }
        }
    }
}

pub fn message(pieces: &[Piece]) -> Markup {
    html! {
        @for piece in pieces {
            @match piece {
                Piece::Prose(text) => p { (printable(text)) },
                Piece::Command(offer) => pre.command title="Click to select the whole command." {
                    @if let Some(comment) = offer.comment() { (printable(&comment)) "\n" }
                    (printable(&with_policy(&offer.command)))
                },
            }
        }
    }
}
