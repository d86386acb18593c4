//! The report as one self-contained page.

use itertools::Itertools;
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use netmend_core::report::{Finding, Piece};
use netmend_core::text::{count, printable};

use super::picture::Atlas;
use super::view::{Mark, Section, View};

/// Beyond this many sections the page opens as an index, one line for each.
pub const SECTIONS_OPEN: usize = 12;

/// The page loads nothing, whatever ends up in it.
const SOURCES: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// `at` is when the estate was read.
pub fn report(view: &View, at: Timestamp) -> String {
    let sections = view.sections();
    let atlas = Atlas::new(view);
    let totals = &view.totals;
    let body = html! {
        header {
            h1 { "netmend " span { (totals.headline()) } }
            p.quiet { "The estate as of " (super::time(at)) }
            (tiles(view))
            @if sections.is_empty() { p { "Nothing to show: " (totals.sentence()) } }
            @for remark in view.remarks() { p.remark { (printable(&remark)) } }
        }
        (filters(view))
        main {
            @for item in &sections {
                (section(view, &atlas, item, sections.len() <= SECTIONS_OPEN))
            }
            p #nothing .quiet hidden { "No finding matches." }
        }
        footer.quiet {
            "In the pictures, a green line is a new association and a dashed red one is removed."
        }
        script { (PreEscaped(include_str!("page.js"))) }
    };
    page(&totals.sentence(), &body)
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

fn tiles(view: &View) -> Markup {
    let saving = view.totals.monthly_saving_usd;
    html! {
        ul.tiles {
            @for (mark, number, what) in view.totals.parts() {
                li class=(mark) { b { (number) } " " (what) }
            }
            @if saving > 0.0 {
                li #saving .add { b { (format!("${saving:.2}")) } " saved a month" }
            }
        }
    }
}

/// Hidden until the script runs, since some viewers allow none.
fn filters(view: &View) -> Markup {
    let findings = || view.report.findings.iter();
    html! {
        nav #filters hidden {
            input #search type="search" placeholder="Filter by name, id or text" aria-label="Filter";
            select #outcome aria-label="Outcome" {
                option value="" { "Any outcome" }
                @for outcome in findings().map(|f| f.outcome).sorted().dedup() { option { (outcome) } }
            }
            select #reason aria-label="Reason" {
                option value="" { "Any reason" }
                @for reason in findings().map(|f| f.reason).sorted().dedup() { option { (reason) } }
            }
            button #expand type="button" { "Expand all" }
            button #collapse type="button" { "Collapse all" }
            output #count .quiet {}
        }
    }
}

fn section(view: &View, atlas: &Atlas, section: &Section, open: bool) -> Markup {
    let marks = section.findings.iter().map(|finding| Mark::of(finding)).dedup_with_count();
    let eventful = section.findings.iter().any(|finding| Mark::of(finding) != Mark::Ok);
    html! {
        details open[open && eventful] {
            summary {
                h2 { (printable(&section.title)) }
                span.place.quiet { (printable(&section.place)) }
                @for (number, mark) in marks { span.badge.(mark) { (tally(number, mark)) } }
            }
            @if let Some(picture) = atlas.draw(section) { figure { (picture) } }
            @for item in &section.findings { (finding(view, item)) }
        }
    }
}

fn tally(number: usize, mark: Mark) -> String {
    match mark {
        Mark::Delete => count(number, "deletion"),
        Mark::Change | Mark::Add => count(number, "change"),
        Mark::Wait => format!("{number} waiting"),
        Mark::Refuse => format!("{number} refused"),
        Mark::Failed | Mark::Ok => format!("{number} {mark}"),
    }
}

fn finding(view: &View, finding: &Finding) -> Markup {
    // A reviewer has only the page, so long lists scroll rather than fold.
    let edits = view.edits(finding, true);
    html! {
        article class=(Mark::of(finding)) data-outcome=(finding.outcome) data-reason=(finding.reason)
            data-id=(printable(finding.resource.as_str())) {
            h3 title=(printable(finding.resource.as_str())) { (printable(&view.subject(finding))) }
            span.badge { (finding.reason) }
            @for badge in view.badges(finding) { span.badge.plain { (badge) } }
            @if !edits.is_empty() {
                pre {
                    @for edit in edits {
                        span class=[edit.mark] {
                            (edit.mark.map_or(' ', Mark::symbol)) " " (printable(&edit.text)) "\n"
                        }
                    }
                }
            }
            (message(&finding.pieces()))
        }
    }
}

pub fn message(pieces: &[Piece]) -> Markup {
    html! {
        @for piece in pieces {
            @match piece {
                Piece::Prose(text) => p { (printable(text)) },
                Piece::Command(offer) => pre.command {
                    @if let Some(comment) = offer.comment() { (comment) "\n" }
                    (printable(&offer.command))
                },
            }
        }
    }
}
