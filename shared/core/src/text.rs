//! Reading files as people save them, and writing their names back out safely.

use std::borrow::Cow;
use std::error::Error;
use std::time::Duration;

use itertools::Itertools;
use sha2::{Digest, Sha256};

#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error("it is larger than the limit of {} KiB", .0 / 1024)]
    TooLarge(usize),
    #[error("it is not UTF-8 text, nor UTF-16 with a byte-order mark")]
    Encoding,
}

/// Decodes UTF-8, or whatever a byte-order mark announces.
pub fn decode(bytes: &[u8], limit: usize) -> Result<Cow<'_, str>, TextError> {
    if bytes.len() > limit {
        return Err(TextError::TooLarge(limit));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed { Err(TextError::Encoding) } else { Ok(text) }
}

/// Escapes the characters that would move a terminal's cursor, forge a log line or reorder text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_char =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(unsafe_char) {
        return text.into();
    }
    text.chars()
        .map(|c| if unsafe_char(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// One word of a printed shell command.
pub fn shell_word(text: &str) -> String {
    let text = printable(text);
    // Quoting fails only on a NUL, which `printable` has escaped.
    shlex::try_quote(&text).map(Cow::into_owned).unwrap_or_default()
}

/// The choice that `typed` is most likely a misspelling of.
pub fn closest<'a>(typed: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    choices
        .into_iter()
        .map(|choice| (strsim::damerau_levenshtein(&typed, &choice.to_lowercase()), choice))
        .filter(|(distance, choice)| *distance <= (choice.len() / 3).max(2))
        .min()
        .map(|(_, choice)| choice)
}

/// ` Did you mean X?`, or nothing.
pub fn suggestion<'a>(typed: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    closest(typed, choices).map(|choice| format!(" Did you mean {choice:?}?")).unwrap_or_default()
}

/// The same among the names of resources. One with other digits, such as `ci-4104` for `ci-4102`,
/// is some other resource and no misspelling.
pub fn name_suggestion<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let digits = |name: &str| name.chars().filter(char::is_ascii_digit).collect::<String>();
    suggestion(typed, names.into_iter().filter(|name| digits(name) == digits(typed)))
}

/// `1 route`, `2 routes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn list<T: std::fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(4).join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The same for ids, each by its name.
pub fn names<T: std::fmt::Display>(ids: impl IntoIterator<Item = T>) -> String {
    list(ids.into_iter().map(|id| format!("{id:#}")))
}

pub fn duration(duration: Duration) -> String {
    humantime::format_duration(duration).to_string()
}

/// An error with all its causes.
pub fn chain(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).join(": ")
}

/// 32 hex digits that stand for `text` in a name or a key.
pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

/// Dollars, rounded to whole cents.
pub fn cents(usd: f64) -> f64 {
    // Adding zero turns the negative zero of an empty sum into an ordinary one.
    (usd * 100.0).round() / 100.0 + 0.0
}
