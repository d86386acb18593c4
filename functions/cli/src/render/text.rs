//! The report for a terminal.

use anstyle::Style;
use itertools::Itertools;
use netmend_core::report::Finding;

use super::edits::Edit;
use super::view::{Mark, View};
use crate::console::{BOLD, CYAN, DIM, GREEN, MAGENTA, RED, Screen, YELLOW};

pub fn report(view: &View) -> Screen {
    let mut screen = Screen::default();
    describe(&mut screen, view);
    screen
}

pub fn describe(screen: &mut Screen, view: &View) {
    for mut section in view.sections() {
        section.findings.retain(|item| !view.known.contains(&(&item.resource, item.reason)));
        let (shown, ok): (Vec<&Finding>, Vec<_>) =
            section.findings.iter().partition(|item| view.shows(item));
        if shown.is_empty() {
            continue;
        }
        screen.gap().styled(BOLD, &section.title);
        screen.styled(DIM, format!("  {}", section.place).trim_end()).end();
        for item in shown {
            finding(screen, view, item);
        }
        if !ok.is_empty() {
            screen.styled(DIM, format_args!("  = {}", reasons(&ok))).end();
        }
    }
    summary(screen, view);
}

/// `2 in-use, 1 held`.
pub fn reasons(findings: &[&Finding]) -> String {
    let counted = findings.iter().map(|it| it.reason).sorted().dedup_with_count();
    counted.map(|(number, reason)| format!("{number} {reason}")).join(", ")
}

fn summary(screen: &mut Screen, view: &View) {
    screen.gap().styled(BOLD, format_args!("{}: ", view.totals.headline()));
    screen.line(view.totals.sentence(view.policy));
    for remark in view.remarks() {
        screen.line(remark);
    }
}

pub fn finding(screen: &mut Screen, view: &View, finding: &Finding) {
    let mark = Mark::of(finding);
    screen.styled(style(mark).bold(), format_args!("  {} ", mark.symbol()));
    screen.styled(BOLD, view.subject(finding)).plain("  ").styled(style(mark), finding.reason);
    for badge in view.badges(finding) {
        screen.plain(format_args!("  [{badge}]"));
    }
    screen.end();
    edits(screen, &view.edits(finding, view.verbose));
    screen.message("      ", &finding.pieces());
}

pub fn edits(screen: &mut Screen, edits: &[Edit]) {
    for Edit { mark, text } in edits {
        let symbol = mark.map_or(' ', Mark::symbol);
        screen.styled(mark.map_or(DIM, style), format_args!("      {symbol} {text}")).end();
    }
}

pub fn style(mark: Mark) -> Style {
    match mark {
        Mark::Failed | Mark::Delete => RED,
        Mark::Change => YELLOW,
        Mark::Add | Mark::Ok => GREEN,
        Mark::Wait => CYAN,
        Mark::Refuse => MAGENTA,
    }
}
