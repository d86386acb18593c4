//! Test peers: loopback servers that stand in for the clouds, and the programs under test.

// A test that cannot set itself up should stop there.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod aws;
pub mod azure;
pub mod process;

/// The `Date` header of a server whose clock is this far ahead of the machine's.
fn http_date(ahead: jiff::SignedDuration) -> String {
    let printer = jiff::fmt::rfc2822::DateTimePrinter::new();
    printer.timestamp_to_rfc9110_string(&(jiff::Timestamp::now() + ahead)).unwrap()
}
