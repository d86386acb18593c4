//! The parts of the core that read people's text, and its shape. The planner is tested by `tests/scenarios`.

#![allow(clippy::unwrap_used)]

mod files;
mod holds;
mod ids;
mod layers;
mod owners;
mod policy;
mod rules;
mod tags;

fn tag_map(pairs: &[(&str, &str)]) -> netmend_core::model::Tags {
    pairs.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect()
}

/// The same text as Windows programs save it.
fn as_windows_saves(text: &str) -> [Vec<u8>; 3] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [text.replace('\n', "\r\n").into(), marked.into(), utf16]
}
