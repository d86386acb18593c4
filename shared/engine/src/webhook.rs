//! Notices to a chat channel.

use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use itertools::Itertools;
use serde_json::{Value, json};
use url::Url;

use crate::notice::{Notice, Publisher};
use crate::setup::{self, SetupError};

const VARIABLE: &str = "NETMEND_WEBHOOK_URL";

/// Notices in one message, and the characters of each: Slack's limits on blocks, with room to
/// spare.
const PER_MESSAGE: usize = 10;
const CHARACTERS: usize = 2000;

/// A Slack incoming webhook, a Teams workflow, or anything that takes `{"text": …}`.
pub struct Webhook {
    /// A secret: it is never logged.
    url: Url,
    client: OnceLock<reqwest::Result<reqwest::Client>>,
}

impl Webhook {
    pub fn from_env() -> Result<Option<Self>, SetupError> {
        setup::variable(VARIABLE).map(|url| Self::new(&url)).transpose()
    }

    pub fn new(url: &str) -> Result<Self, SetupError> {
        let url =
            Url::parse(url).ok().filter(|url| url.scheme() == "https" || setup::is_loopback(url));
        let url = url.ok_or(SetupError::Variable { name: VARIABLE, expected: "an https URL" })?;
        Ok(Self { url, client: OnceLock::new() })
    }

    async fn post(&self, notices: &[Notice]) -> Result<(), String> {
        let client = self.client.get_or_init(|| {
            let builder = reqwest::Client::builder().timeout(Duration::from_secs(5));
            builder.redirect(reqwest::redirect::Policy::none()).build()
        });
        let request = client.as_ref().map_err(ToString::to_string)?.post(self.url.clone());
        let reply = request.json(&self.message(notices)).send().await;
        let status =
            reply.map_err(|error| netmend_core::text::chain(&error.without_url()))?.status();
        if status.is_success() { Ok(()) } else { Err(status.to_string()) }
    }

    /// Names are users' text, so each service gets the form in which it reads no markup.
    fn message(&self, notices: &[Notice]) -> Value {
        let lines = notices
            .iter()
            .map(|notice| notice.summary().chars().take(CHARACTERS).collect::<String>());
        let host = self.url.host_str().unwrap_or_default();
        if [".office.com", ".logic.azure.com", ".powerplatform.com"]
            .iter()
            .any(|teams| host.ends_with(teams))
        {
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

    async fn publish(&self, notices: &[Notice]) -> Vec<Notice> {
        for (sent, batch) in notices.chunks(PER_MESSAGE).enumerate() {
            if let Err(cause) = self.post(batch).await {
                tracing::warn!(cause, "the webhook did not take a message");
                return notices.iter().skip(sent * PER_MESSAGE).cloned().collect();
            }
        }
        Vec::new()
    }
}
