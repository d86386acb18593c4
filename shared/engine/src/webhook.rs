//! Notices to a chat channel.

use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use itertools::Itertools;
use netmend_core::report::Piece;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;

use crate::notice::{Notice, NoticeKind, Publisher};
use crate::setup::{self, Secret, SetupError};

const URL: &str = "NETMEND_WEBHOOK_URL";
const SECRET: &str = "NETMEND_WEBHOOK_SECRET";

/// Notices in one message, and the characters of each: Slack's limits on blocks, with room to
/// spare.
const PER_MESSAGE: usize = 10;
const CHARACTERS: usize = 2000;

/// The notices of one delivery that are written out, beside warnings. The rest of a flood is counted.
const IN_FULL: usize = 2 * PER_MESSAGE - 1;

/// The warnings of one delivery. The rest wait for the next, so that a function has time to record
/// these.
const WARNINGS: usize = 10 * PER_MESSAGE;

/// Slack takes one message a second.
const PACE: Duration = Duration::from_secs(1);

/// A Slack incoming webhook, a Teams workflow, or anything that takes `{"text": …}`.
pub struct Webhook {
    address: Address,
    client: OnceLock<reqwest::Result<reqwest::Client>>,
    /// When the last message was sent.
    last: Mutex<Option<Instant>>,
}

/// Whoever knows the URL can post to the channel, so it is never logged.
enum Address {
    Given(Url),
    Stored(Box<dyn Secret>),
}

fn parse(url: &str) -> Option<Url> {
    let url = Url::parse(url.trim().trim_start_matches('\u{feff}')).ok();
    url.filter(|url| url.scheme() == "https" || setup::is_loopback(url))
}

impl Webhook {
    /// `open` finds a secret by its name, or says what such a name is.
    pub fn from_env(
        open: impl FnOnce(&str) -> Result<Box<dyn Secret>, &'static str>,
    ) -> Result<Option<Self>, SetupError> {
        let unfit = |name| move |expected| SetupError::Variable { name, expected };
        let address = match (setup::variable(URL), setup::variable(SECRET)) {
            (None, None) => return Ok(None),
            (Some(url), None) => Address::Given(parse(&url).ok_or(unfit(URL)("an https URL"))?),
            (None, Some(secret)) => Address::Stored(open(&secret).map_err(unfit(SECRET))?),
            (Some(_), Some(_)) => {
                return Err(unfit(URL)("unset when NETMEND_WEBHOOK_SECRET is set"));
            }
        };
        Ok(Some(Self { address, client: OnceLock::new(), last: Mutex::default() }))
    }

    /// A stored one is read for each delivery, so that it can be changed at any time.
    async fn url(&self) -> Result<Url, String> {
        let stored = match &self.address {
            Address::Given(url) => return Ok(url.clone()),
            Address::Stored(secret) => secret.value().await,
        };
        let stored =
            stored.map_err(|cause| format!("The webhook's secret cannot be read: {cause}"))?;
        parse(&stored)
            .ok_or("The webhook's secret must be an https URL and nothing else.".to_owned())
    }

    async fn post(&self, url: &Url, lines: &[Vec<String>]) -> Result<(), String> {
        let client = self.client.get_or_init(|| {
            let builder = reqwest::Client::builder().timeout(Duration::from_secs(5));
            builder.redirect(reqwest::redirect::Policy::none()).build()
        });
        let mut last = self.last.lock().await;
        if let Some(last) = *last {
            tokio::time::sleep_until(last + PACE).await;
        }
        *last = Some(Instant::now());
        let request = client.as_ref().map_err(ToString::to_string)?.post(url.clone());
        let reply = request.json(&Self::message(url, lines)).send().await;
        let status =
            reply.map_err(|error| netmend_core::text::chain(&error.without_url()))?.status();
        if status.is_success() { Ok(()) } else { Err(status.to_string()) }
    }

    /// Names are users' text, so each service gets the form in which it reads no markup.
    fn message(url: &Url, lines: &[Vec<String>]) -> Value {
        let lines = lines.iter().flatten().cloned();
        let host = url.host_str().unwrap_or_default();
        let teams = [".office.com", ".logic.azure.com", ".powerplatform.com"];
        if teams.iter().any(|domain| host.ends_with(domain)) {
            let block = |text| json!({ "type": "RichTextBlock", "inlines": [{ "type": "TextRun", "text": text }] });
            let body = lines.map(block).collect_vec();
            let attachment = json!({
                "contentType": "application/vnd.microsoft.card.adaptive",
                "content": { "type": "AdaptiveCard", "version": "1.2", "body": body },
            });
            json!({ "type": "message", "attachments": [attachment] })
        } else {
            let escape =
                |line: String| line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            json!({ "text": lines.map(escape).join("\n"), "mrkdwn": false })
        }
    }
}

#[async_trait]
impl Publisher for Webhook {
    fn name(&self) -> &'static str {
        "webhook"
    }

    fn reaches_people(&self) -> bool {
        true
    }

    async fn publish(&self, notices: &[Notice]) -> Vec<Notice> {
        let url = match self.url().await {
            Ok(url) => url,
            Err(cause) => {
                tracing::warn!("{cause}");
                return notices.to_vec();
            }
        };
        // Trouble goes first, so that it is never what a summary stands for while changes are listed.
        let notices = notices.iter().sorted_by_key(|notice| notice.kind == NoticeKind::Change);
        let (mut warnings, mut listed): (Vec<_>, Vec<_>) =
            notices.partition(|notice| notice.warns_of().is_some());
        let later = warnings.split_off(warnings.len().min(WARNINGS));
        let counted =
            listed.split_off(if listed.len() > IN_FULL + 1 { IN_FULL } else { listed.len() });
        listed.extend(warnings);
        let mut lines = listed.iter().map(|notice| lines_of(notice)).collect_vec();
        lines.extend(summary(&counted).map(|line| vec![line]));
        for (sent, batch) in lines.chunks(PER_MESSAGE).enumerate() {
            if let Err(cause) = self.post(&url, batch).await {
                tracing::warn!(cause, "the webhook did not take a message");
                let unsent = listed.into_iter().skip(sent * PER_MESSAGE);
                return unsent.chain(counted).chain(later).cloned().collect();
            }
        }
        later.into_iter().cloned().collect()
    }

    async fn check(&self) -> Result<(), String> {
        self.url().await.map(drop)
    }
}

/// A notice, with each command on a line of its own. Only prose is ever cut short: part of a command
/// could do something else.
fn lines_of(notice: &Notice) -> Vec<String> {
    let (mut room, mut lines) = (CHARACTERS, Vec::new());
    for piece in notice.pieces() {
        let more = match piece {
            Piece::Prose(text) if room > 0 => vec![text.chars().take(room).collect()],
            Piece::Command(offer) if offer.command.len() <= room => {
                offer.comment().into_iter().chain([offer.command.clone()]).collect()
            }
            Piece::Prose(_) | Piece::Command(_) => break,
        };
        room = room.saturating_sub(more.iter().map(|line: &String| line.chars().count()).sum());
        lines.extend(more);
    }
    lines
}

/// One line that stands for many notices.
fn summary(notices: &[&Notice]) -> Option<String> {
    let counts = notices.iter().map(|it| (it.kind, it.finding.reason)).sorted().dedup_with_count();
    let counts =
        counts.map(|(count, (kind, reason))| format!("{count} {kind} ({reason})")).join(", ");
    let total = notices.iter().map(|notice| 1 + notice.left_out).sum::<usize>();
    (total > 0).then(|| format!("netmend left out {total} more notices: {counts}. The logs and netmend history have them all."))
}
