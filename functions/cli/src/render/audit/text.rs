//! An audit for a terminal.

use super::AuditView;
use crate::console::{BOLD, DIM, RED, Screen};
use crate::render::text::style;

pub fn report(view: &AuditView) -> Screen {
    let mut screen = Screen::default();
    describe(&mut screen, view);
    screen
}

pub fn describe(screen: &mut Screen, view: &AuditView) {
    view.failures.iter().for_each(|failure| _ = screen.styled(RED, failure).end());
    for section in view.sections() {
        screen.heading(&section.title);
        section.about.iter().for_each(|about| _ = screen.message("  ", &about.pieces()));
        for row in section.rows {
            screen.plain("  ").styled(BOLD, &row.subject);
            if let Some(reason) = row.reason {
                screen.plain("  ").styled(style(section.mark), reason);
            }
            row.cost.iter().for_each(|cost| _ = screen.plain(format_args!("  [{cost}]")));
            // The heading of a dead cluster has said where it is.
            if section.about.is_none() {
                screen.styled(DIM, format_args!("  {}", row.place));
            }
            screen.end().message("    ", &row.message);
        }
    }
    screen.gap();
    screen.styled(BOLD, format_args!("{}: ", view.headline())).line(view.sentence());
    view.footnotes().iter().for_each(|note| _ = screen.styled(DIM, note).end());
}
