//! An audit for a ticket or a pull request.

use itertools::Itertools;

use super::AuditView;
use crate::render::markdown::{message, prose};

pub fn report(view: &AuditView) -> String {
    let summary = format!("**{}:** {}", view.headline(), prose(&view.sentence()));
    let mut blocks = vec!["## netmend".to_owned(), summary];
    blocks.extend(view.failures.iter().map(|failure| prose(failure)));
    for section in view.sections() {
        blocks.push(format!("### {}", prose(&section.title)));
        blocks.extend(section.about.iter().map(|about| message("", &about.pieces())));
        for row in section.rows {
            let reason = row.reason.map(|reason| format!("`{reason}`"));
            let facts =
                reason.into_iter().chain(row.cost.iter().chain([&row.place]).map(|it| prose(it)));
            let (subject, text) = (prose(&row.subject), message("  ", &row.message));
            blocks.push(format!(
                "- **{subject}** ({}). {}",
                { facts }.join(", "),
                text.trim_start()
            ));
        }
    }
    blocks.extend(view.footnotes().iter().map(|note| prose(note)));
    blocks.join("\n\n") + "\n"
}
