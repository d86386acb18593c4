//! The report for a pull request.

use itertools::Itertools;
use netmend_core::report::Piece;
use netmend_core::text::printable;

use super::edits::Edit;
use super::view::{Mark, View};
use crate::console::with_policy;

pub fn report(view: &View) -> String {
    let totals = &view.totals;
    let mut blocks = vec![
        "## netmend".to_owned(),
        format!("**{}:** {}", totals.headline(), totals.sentence(view.policy)),
    ];
    blocks.extend(view.remarks().iter().map(|remark| prose(remark)));
    for section in view.sections() {
        let shown = section.findings.iter().filter(|finding| view.shows(finding));
        for (index, finding) in shown.enumerate() {
            if index == 0 {
                blocks.push(format!("### {}\n\n{}", prose(&section.title), prose(&section.place)));
            }
            let badges = view.badges(finding).iter().map(|b| format!(", {}", prose(b))).join("");
            let (subject, message) =
                (prose(&view.subject(finding)), message("  ", &finding.pieces()));
            let (outcome, reason) = (finding.outcome, finding.reason);
            blocks.push(format!(
                "- **{subject}** ({outcome}: `{reason}`{badges}). {}",
                message.trim_start()
            ));
            let edits = view.edits(finding, view.verbose);
            if !edits.is_empty() {
                blocks.push(format!("  ```diff\n{}  ```", edits.iter().map(diff_line).join("")));
            }
        }
    }
    blocks.join("\n\n") + "\n"
}

/// Every command starts with a program's name, so none can close its fence.
pub fn message(indent: &str, pieces: &[Piece]) -> String {
    let block = |piece: &Piece| match piece {
        Piece::Prose(text) => format!("{indent}{}", prose(text)),
        Piece::Command(offer) => {
            let command = printable(&with_policy(&offer.command)).into_owned();
            let lines = offer.comment().into_iter().chain([command]);
            format!(
                "{indent}```sh\n{indent}{}\n{indent}```",
                { lines }.join(&format!("\n{indent}"))
            )
        }
    };
    pieces.iter().map(block).join("\n\n")
}

/// Every line has a sign or a word before any name, so no name can close the fence.
fn diff_line(edit: &Edit) -> String {
    let sign = match edit.mark {
        Some(Mark::Change) => '!',
        mark => mark.map_or(' ', Mark::symbol),
    };
    format!("  {sign} {}\n", printable(&edit.text))
}

/// Text that stays text. Forges make mentions and links even after a backslash, but not across an
/// empty comment.
pub fn prose(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '#' | '|' | '~' | '$' => {
                escaped.extend(['\\', c]);
            }
            _ => escaped.push(c),
        }
    }
    ["@", "://", "www."].iter().fold(escaped, |text, start| {
        let (first, rest) = start.split_at(1);
        text.replace(start, &format!("{first}<!---->{rest}"))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_mentions_nobody_and_links_nowhere() {
        let escaped = super::prose("@nodes [a](https://www.example.com)");
        assert_eq!(escaped, r"@<!---->nodes \[a\](https:<!---->//w<!---->ww.example.com)");
    }
}
