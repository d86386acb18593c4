//! Lambda's two calls, on the SDK's runtime: it signs them, times them out and retries them.
//!
//! aws-sdk-lambda would turn on event streams beneath every other SDK crate, and would decode each
//! function's environment.

use std::fmt::Debug;

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_runtime::auth::SigV4OperationSigningConfig;
use aws_runtime::auth::sigv4::{SCHEME_ID, SigV4AuthScheme};
use aws_runtime::retries::classifiers::AwsErrorCodeClassifier;
use aws_smithy_runtime::client::identity::IdentityCache;
use aws_smithy_runtime::client::orchestrator::operation::Operation;
use aws_smithy_runtime::client::retries::classifiers::{
    HttpStatusCodeClassifier, TransientErrorClassifier,
};
use aws_smithy_runtime_api::client::auth::AuthSchemeOptionResolverParams;
use aws_smithy_runtime_api::client::auth::static_resolver::StaticAuthSchemeOptionResolver;
use aws_smithy_runtime_api::client::orchestrator::{HttpResponse, OrchestratorError};
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponentsBuilder;
use aws_smithy_runtime_api::client::runtime_plugin::StaticRuntimePlugin;
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::config_bag::Layer;
use aws_smithy_types::error::ErrorMetadata;
use aws_smithy_types::timeout::TimeoutConfig;
use aws_types::SigningName;
use http::{Method, Request, header};
use netmend_engine::cloud::CloudError;
use netmend_engine::event::aws::APP_NAME;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::Aws;
use crate::error::Failure;
use crate::http::Http;
use crate::session::Session;

const FUNCTIONS: &str = "/2015-03-31/functions";

type Answer<T> = Result<T, SdkError<ErrorMetadata, HttpResponse>>;

pub struct Lambda {
    endpoint: Url,
    config: SdkConfig,
    http: Http,
}

impl Aws {
    pub(crate) fn lambda(&self, session: &Session, region: &str) -> Result<Lambda, CloudError> {
        let endpoint = (self.endpoint("Lambda", region))
            .ok_or_else(|| CloudError::Failed("Lambda's endpoint is no URL".into()))?;
        Ok(Lambda { endpoint, config: self.at(session, region), http: self.http.clone() })
    }
}

impl Lambda {
    /// The function's reply, or its error. The call is made once.
    pub async fn invoke(&self, name: &str, event: &Value) -> Result<Value, CloudError> {
        let request = (Method::POST, format!("{FUNCTIONS}/{name}/invocations"), event.to_string());
        let reply = Box::pin(self.call("Invoke", request, &RetryConfig::disabled())).await;
        Ok(reply.map_err(|error| Failure::new("Invoke", &error))?)
    }

    /// One page of `ListFunctions`.
    pub async fn list_every_version<T>(&self, marker: Option<String>) -> Answer<T>
    where
        T: DeserializeOwned + Debug + Send + Sync + 'static,
    {
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("FunctionVersion", "ALL")
            .extend_pairs(marker.map(|marker| ("Marker", marker)))
            .finish();
        let request = (Method::GET, format!("{FUNCTIONS}?{query}"), String::new());
        let retries = self.config.retry_config().cloned().unwrap_or_else(RetryConfig::standard);
        self.call("ListFunctions", request, &retries).await
    }

    async fn call<T>(
        &self,
        action: &'static str,
        request: (Method, String, String),
        retries: &RetryConfig,
    ) -> Answer<T>
    where
        T: DeserializeOwned + Debug + Send + Sync + 'static,
    {
        let timeouts = self.config.timeout_config().cloned();
        let operation = (Operation::builder().service_name("Lambda").operation_name(action))
            .http_client(self.http.clone())
            .endpoint_url(self.endpoint.as_str())
            .runtime_plugin(self.signing())
            .timeout_config(timeouts.unwrap_or_else(TimeoutConfig::disabled))
            .standard_retry(retries)
            .retry_classifier(HttpStatusCodeClassifier::default())
            .retry_classifier(TransientErrorClassifier::<ErrorMetadata>::new())
            .retry_classifier(AwsErrorCodeClassifier::<ErrorMetadata>::new())
            .with_connection_poisoning()
            .serializer(|(method, uri, body): (Method, String, String)| {
                let request = (Request::builder().method(method).uri(uri))
                    .header(header::USER_AGENT, format!("app/{APP_NAME}"))
                    .header(header::CONTENT_TYPE, "application/json");
                Ok(request.body(SdkBody::from(body))?.try_into()?)
            })
            .deserializer(decode::<T>)
            .build();
        operation.invoke(request).await
    }

    fn signing(&self) -> StaticRuntimePlugin {
        let mut settings = Layer::new("Lambda");
        settings.store_put(AuthSchemeOptionResolverParams::new(()));
        settings.store_put(SigV4OperationSigningConfig {
            region: self.config.region().cloned().map(Into::into),
            name: Some(SigningName::from_static("lambda")),
            ..SigV4OperationSigningConfig::default()
        });
        let schemes = StaticAuthSchemeOptionResolver::new(vec![SCHEME_ID]);
        let mut parts = RuntimeComponentsBuilder::new("Lambda")
            .with_auth_scheme_option_resolver(Some(schemes))
            .with_auth_scheme(SigV4AuthScheme::new())
            .with_identity_cache(Some(IdentityCache::no_cache()));
        if let Some(credentials) = self.config.credentials_provider() {
            parts.set_identity_resolver(SCHEME_ID, credentials);
        }
        StaticRuntimePlugin::new().with_config(settings.freeze()).with_runtime_components(parts)
    }
}

fn decode<T: DeserializeOwned>(
    reply: &HttpResponse,
) -> Result<T, OrchestratorError<ErrorMetadata>> {
    let body = reply.body().bytes().unwrap_or_default();
    if reply.status().is_success() {
        // serde's own message can quote the reply.
        return serde_json::from_slice(body).map_err(|error| {
            OrchestratorError::other(format!("the reply is malformed at column {}", error.column()))
        });
    }
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    // The header has the code, and then perhaps a colon and a URL.
    let code = reply.headers().get("x-amzn-errortype").or(body["__type"].as_str());
    let code = code.and_then(|code| code.split(':').next());
    let message = body["message"].as_str().or(body["Message"].as_str());
    let error = ErrorMetadata::builder().code(code.unwrap_or_default());
    Err(OrchestratorError::operation(error.message(message.unwrap_or_default()).build()))
}
