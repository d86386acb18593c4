//! Reports in each output format.

pub mod audit;
mod diagram;
pub mod edits;
mod effects;
mod html;
mod markdown;
pub mod names;
mod overview;
mod picture;
mod standing;
pub mod status;
pub mod terraform;
pub mod text;
mod totals;
pub mod trace;
pub mod view;

use anyhow::Result;
use jiff::Timestamp;
use netmend_core::report::Report;
use serde::Serialize;

use crate::args::Format;
use crate::console;
use totals::Totals;
use view::View;

/// Prints a report. `at` is when the estate was read.
pub fn report(view: &View, format: Format, at: Timestamp) -> Result<()> {
    #[derive(Serialize)]
    struct Json<'a> {
        #[serde(flatten)]
        report: &'a Report,
        summary: &'a Totals,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        unmatched: &'a [String],
    }
    match format {
        Format::Text | Format::Terraform => text::report(view).print(),
        Format::Json => console::print_json(&Json {
            report: view.report,
            summary: &view.totals,
            unmatched: &view.unmatched,
        }),
        Format::Markdown => console::print(&markdown::report(view)),
        Format::Html => console::print(&html::report(view, at)),
    }
}

pub fn time(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}
