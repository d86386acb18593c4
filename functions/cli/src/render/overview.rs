//! The top of the plan's page: its totals, its legend and its filters.

use itertools::Itertools;
use maud::{Markup, html};

use super::picture::Atlas;
use super::standing::{Standing, is_deletion, tally};
use super::totals::Savings;
use super::view::View;

/// `1 to change, 2 report only.`
pub fn sentence(view: &View) -> String {
    if view.report.findings.is_empty() {
        return view.totals.sentence(view.policy);
    }
    let parts = tally(&view.report.findings).into_iter();
    parts.map(|(number, standing)| format!("{number} {}", standing.label())).join(", ") + "."
}

pub fn tiles(view: &View) -> Markup {
    let totals = &view.totals;
    let Savings { now, later, if_enforced } = totals.savings();
    let saved = if totals.deleted > 0 { "is saved" } else { "will be saved" };
    let savings = [
        ("saving", "add", now, saved),
        ("later", "waiting", later, "after a wait"),
        ("unsaved", "report-only", if_enforced, "if it were enforced"),
    ];
    html! {
        ul.tiles {
            @for (number, standing) in tally(&view.report.findings) {
                li class=(standing) { b { (number) } " " (standing.label()) }
            }
            @for (id, class, usd, what) in savings {
                @if usd > 0.0 {
                    li id=(id) class=(class) { b { (format!("${usd:.2}")) } " a month " (what) }
                }
            }
        }
    }
}

/// Explains the marks that this page has, and no others.
pub fn legend(view: &View, atlas: &Atlas) -> Markup {
    let findings = &view.report.findings;
    let standings = findings.iter().map(Standing::of).chain(atlas.standings());
    html! {
        ul #legend .quiet aria-label="Legend" {
            @for standing in standings.sorted().dedup() {
                li { (standing.badge()) " " (standing.meaning()) }
            }
            @for line in atlas.lines().sorted().dedup() {
                li { (line.sample()) " " (line.meaning()) }
            }
            @if findings.iter().any(|finding| !view.edits(finding, false).is_empty()) {
                li { span.signs { "+ - ~" } " A step adds, removes or changes something." }
            }
            @if findings.iter().any(|finding| finding.upcoming.len() > 1) {
                li { span.signs { "*" } " This step follows a wait." }
            }
        }
    }
}

/// Hidden until the script runs, since some viewers allow none.
pub fn filters(view: &View) -> Markup {
    let findings = &view.report.findings;
    html! {
        nav #filters hidden {
            input #search type="search" placeholder="Filter by name, id or text" aria-label="Filter";
            select #outcome aria-label="Outcome" {
                option value="" { "Any outcome" }
                @for (_, standing) in tally(findings) {
                    option value=(standing) { (standing.label()) }
                }
                @if findings.iter().any(is_deletion) { option value="deletion" { "any deletion" } }
            }
            select #reason aria-label="Reason" {
                option value="" { "Any reason" }
                @for reason in findings.iter().map(|f| f.reason).sorted().dedup() { option { (reason) } }
            }
            button #expand type="button" { "Expand all" }
            button #collapse type="button" { "Collapse all" }
            output #count .quiet {}
        }
        p #filtered hidden {}
    }
}
