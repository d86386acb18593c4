//! The one HTTP client, shared by every SDK client and by the ledger.
//!
//! Left alone, each of them would set up TLS for itself, which is most of a cold start.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::body::SdkBody;
use http_body_util::BodyExt;
use netmend_core::text;
use netmend_engine::clock::CloudClock;
use netmend_engine::event::aws::APP_NAME;
use object_store::ClientOptions;
use object_store::client::{self, HttpError, HttpErrorKind, HttpRequest, HttpResponse};

use crate::Cache;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For one attempt at one call, reply and all.
pub const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(20);

/// The time-outs for connecting and for the first byte. Only credential sources have their own.
type Timeouts = (Option<Duration>, Option<Duration>);

#[derive(Clone, Debug, Default)]
pub struct Http {
    connectors: Arc<Cache<Timeouts, SharedHttpConnector>>,
    pub clock: Arc<CloudClock>,
}

impl Http {
    fn connector(&self, timeouts: Timeouts) -> SharedHttpConnector {
        self.connectors.get(&timeouts, || {
            let mut settings = HttpConnectorSettings::builder();
            settings.set_connect_timeout(timeouts.0).set_read_timeout(timeouts.1);
            let builder = Connector::builder().connector_settings(settings.build());
            let builder = builder.proxy_config(ProxyConfig::from_env());
            SharedHttpConnector::new(
                builder.tls_provider(Provider::Rustls(CryptoMode::AwsLc)).build(),
            )
        })
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, BoxError> {
        let (mut head, body) = request.into_parts();
        head.headers.insert(http::header::USER_AGENT, format!("app/{APP_NAME}").try_into()?);
        let body = SdkBody::from(body.collect().await?.to_bytes());
        let request = http::Request::from_parts(head, body).try_into()?;
        let response = self.connector((Some(CONNECT_TIMEOUT), None)).call(request).await?;
        let (head, body) = response.try_into_http1x()?.into_parts();
        if let Some(region) = head.headers.get("x-amz-bucket-region")
            && matches!(head.status.as_u16(), 301 | 307)
        {
            // object_store would report only "a redirect", so hand it an error that it quotes.
            let region = region.to_str()?;
            let advice =
                format!("the bucket is in {region}: add ?region={region} to the ledger's URL");
            return Ok(http::Response::builder().status(400).body(advice.into())?);
        }
        Ok(HttpResponse::from_parts(head, body.collect().await?.to_bytes().into()))
    }
}

impl HttpClient for Http {
    fn http_connector(
        &self,
        settings: &HttpConnectorSettings,
        _: &RuntimeComponents,
    ) -> SharedHttpConnector {
        let connector = self.connector((settings.connect_timeout(), settings.read_timeout()));
        SharedHttpConnector::new(Dating { connector, clock: self.clock.clone() })
    }
}

/// Notes the date on AWS's replies.
#[derive(Debug)]
struct Dating {
    connector: SharedHttpConnector,
    clock: Arc<CloudClock>,
}

impl HttpConnector for Dating {
    fn call(&self, request: orchestrator::HttpRequest) -> HttpConnectorFuture {
        // A source of credentials takes no signature, and may be a program on this very machine.
        let is_signed =
            request.headers().get("authorization").is_some_and(|it| it.starts_with("AWS4-"));
        let (reply, clock) = (self.connector.call(request), self.clock.clone());
        HttpConnectorFuture::new(async move {
            let reply = reply.await?;
            clock.note(reply.headers().get("date").filter(|_| is_signed));
            Ok(reply)
        })
    }
}

impl client::HttpConnector for Http {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<client::HttpClient> {
        Ok(client::HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl client::HttpService for Http {
    /// object_store repeats a request after these kinds of error only if doing so is harmless.
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        match tokio::time::timeout(ATTEMPT_TIMEOUT, self.send(request)).await {
            Ok(result) => result.map_err(|error| {
                HttpError::new_boxed(HttpErrorKind::Interrupted, text::chain(&*error).into())
            }),
            Err(elapsed) => Err(HttpError::new(HttpErrorKind::Timeout, elapsed)),
        }
    }
}
