//! An audit as one self-contained page.

use maud::{Markup, html};
use netmend_core::text::printable;

use super::{AuditView, Row, Section};
use crate::render::html::{SECTIONS_OPEN, message, page};
use crate::render::time;
use crate::render::view::Mark;

pub fn report(view: &AuditView) -> String {
    let (sections, summary) = (view.sections(), view.audit.summary());
    let mark = |number, mark| if number > 0 { mark } else { Mark::Ok };
    let body = html! {
        header {
            h1 { "netmend " span { (view.headline()) } }
            p.quiet { "The estate as of " (time(view.taken)) }
            ul.tiles {
                li class=(mark(summary.broken, Mark::Failed)) { b { (summary.broken) } " broken" }
                li class=(mark(summary.wasted, Mark::Change)) {
                    b { (format!("${:.2}", summary.waste_monthly_usd)) } " wasted a month"
                }
                @if summary.unknown > 0 { li.wait { b { (summary.unknown) } " unknown" } }
            }
            @for failure in view.failures { article.failed { p { (printable(failure)) } } }
        }
        main {
            @for item in &sections {
                (section(item, item.about.is_none() || sections.len() <= SECTIONS_OPEN))
            }
        }
        footer.quiet { @for note in view.footnotes() { p { (printable(&note)) } } }
    };
    page(&format!("{}: {}", view.headline(), view.sentence()), &body)
}

fn section(section: &Section, open: bool) -> Markup {
    html! {
        details open[open] {
            summary {
                h2 { (printable(&section.title)) }
                span.badge.(section.mark) { (section.rows.len()) }
            }
            @if let Some(about) = &section.about { div.about { (message(&about.pieces())) } }
            @for item in &section.rows { (row(item, section.mark)) }
        }
    }
}

fn row(row: &Row, mark: Mark) -> Markup {
    html! {
        article class=(mark) data-id=(printable(row.id)) {
            h3 title=(printable(row.id)) { (printable(&row.subject)) }
            @if let Some(reason) = row.reason { " " span.badge { (reason) } }
            @if let Some(cost) = &row.cost { " " span.badge.plain { (cost) } }
            p.place.quiet { (printable(&row.place)) }
            (message(&row.message))
        }
    }
}
