//! What all three programs read from their environment.

use std::io::Read;
use std::path::{Path, PathBuf};

use netmend_core::policy::{MAX_POLICY_BYTES, Policy, PolicyError};
use netmend_core::text::TextError;
use tracing::Level;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use url::{Host, Url};

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("there is no policy at {}: give its path in NETMEND_POLICY, \
         or write one with `netmend init`", .0.display())]
    NoPolicy(PathBuf),
    #[error("cannot read the policy {}", .path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("cannot use the policy {origin}")]
    Policy { origin: String, source: PolicyError },
    #[error("the ledger {0:?} is not a file:///, s3:// or az:// URL")]
    Ledger(String),
    #[error("{name} must be {expected}")]
    Variable { name: &'static str, expected: &'static str },
}

/// A variable's value. An empty one counts as unset, since deployment tools write those.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A value in a cloud's secret store.
#[async_trait::async_trait]
pub trait Secret: Send + Sync {
    /// Its value now, or why that cannot be read.
    async fn value(&self) -> Result<String, String>;
}

/// The policy at `path`, or else at `NETMEND_POLICY`, in `NETMEND_POLICY_TOML`, or at
/// `./netmend.toml`.
pub fn policy(path: Option<&Path>) -> Result<Policy, SetupError> {
    let path = path.map(PathBuf::from).or_else(|| variable("NETMEND_POLICY").map(PathBuf::from));
    let (origin, bytes) = match (path, variable("NETMEND_POLICY_TOML")) {
        (None, Some(text)) => ("in NETMEND_POLICY_TOML".to_owned(), text.into_bytes()),
        (path, _) => {
            let path = path.unwrap_or_else(|| "netmend.toml".into());
            match read_up_to(&path, MAX_POLICY_BYTES) {
                Ok(bytes) => (path.display().to_string(), bytes),
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                    return Err(SetupError::NoPolicy(path));
                }
                Err(source) => return Err(SetupError::Read { path, source }),
            }
        }
    };
    Policy::parse(&bytes).map_err(|source| SetupError::Policy { origin, source })
}

/// Refuses a file past `limit` unread. Of a pipe it reads one byte too many, for the parser to
/// refuse.
pub fn read_up_to(path: &Path, limit: usize) -> std::io::Result<Vec<u8>> {
    let file = std::fs::File::open(path)?;
    let size = file.metadata()?.len();
    if size > limit as u64 {
        return Err(std::io::Error::other(TextError::TooLarge(limit)));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn ledger_url(policy: &Policy) -> Result<Option<Url>, SetupError> {
    let Some(text) = variable("NETMEND_LEDGER").or_else(|| policy.ledger.clone()) else {
        return Ok(None);
    };
    let usable = |url: &Url| match url.scheme() {
        "file" => url.to_file_path().is_ok(),
        scheme => ["s3", "az"].contains(&scheme) && url.has_host(),
    };
    Url::parse(text.trim()).ok().filter(usable).map(Some).ok_or(SetupError::Ledger(text))
}

/// Who is at work, for the history: what it is, and the name that its host has put in a variable.
pub fn actor(what: &str, name: &str) -> String {
    variable(name).map_or_else(|| what.to_owned(), |name| format!("{what} {}", name.trim()))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LogFormat {
    /// One object a line, from `info` up.
    Json,
    /// The same, with only warnings and errors on standard error. The Azure Functions host files
    /// whatever comes there as one or the other.
    JsonByLevel,
    /// For a terminal, from `warn` up.
    Text,
}

/// Logs at the level in `NETMEND_LOG`.
pub fn logging(format: LogFormat) {
    let default = if format == LogFormat::Text { LevelFilter::WARN } else { LevelFilter::INFO };
    let level = variable("NETMEND_LOG").and_then(|level| level.parse().ok()).unwrap_or(default);
    // The SDKs print tokens and whole payloads at their lower levels, so no setting reaches those.
    let targets =
        Targets::new().with_target("netmend", level).with_default(level.min(LevelFilter::ERROR));
    let on_stderr = if format == LogFormat::JsonByLevel { Level::WARN } else { Level::TRACE };
    let writer = std::io::stderr.with_max_level(on_stderr).or_else(std::io::stdout);
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false);
    let lines = match format {
        LogFormat::Json | LogFormat::JsonByLevel => {
            lines.json().flatten_event(true).with_current_span(false).boxed()
        }
        LogFormat::Text => lines.without_time().boxed(),
    };
    // It fails only if logging is already set up.
    let _ = tracing_subscriber::registry().with(lines).with(targets).try_init();
}
