//! The ledger on S3, reached with the SDK's credentials, endpoint and connections.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_types::service_config::ServiceConfigKey;
use netmend_engine::ledger::Ledger;
use object_store::aws::{AmazonS3, AmazonS3Builder, AwsCredential};
use object_store::path::Path;
use object_store::{CredentialProvider, RetryConfig};
use url::Url;

use crate::session::Session;
use crate::{Aws, SetupError};

impl Aws {
    /// The ledger at `s3://BUCKET/PREFIX`. A bucket outside the default region needs `?region=REGION`.
    pub fn ledger(&self, url: &Url) -> Result<Ledger, SetupError> {
        let prefix = Path::from_url_path(url.path()).map_err(|_| SetupError::LedgerUrl)?;
        Ok(Ledger::object_store(Arc::new(self.bucket(url)?), prefix.as_ref()))
    }

    fn bucket(&self, url: &Url) -> Result<AmazonS3, SetupError> {
        let bucket =
            url.host_str().filter(|_| url.scheme() == "s3").ok_or(SetupError::LedgerUrl)?;
        let is_name = |text: &str| {
            !text.is_empty()
                && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b))
        };
        let region = match url.query() {
            Some(query) => query.strip_prefix("region="),
            None => self.config.region().map(AsRef::as_ref),
        };
        let region = region.filter(|region| is_name(region) && is_name(bucket));
        let region = region.ok_or(SetupError::LedgerUrl)?.to_lowercase();
        // object_store's default would go on trying for three minutes.
        let retry = RetryConfig {
            max_retries: 3,
            retry_timeout: Duration::from_secs(30),
            ..Default::default()
        };
        AmazonS3Builder::new()
            .with_bucket_name(bucket)
            .with_endpoint(self.s3_endpoint(&region)?)
            .with_region(region)
            .with_credentials(Arc::new(self.own.clone()))
            .with_http_connector(self.http.clone())
            .with_retry(retry)
            .build()
            .map_err(SetupError::Ledger)
    }

    /// As the SDK would choose it: `AWS_ENDPOINT_URL_S3`, `AWS_ENDPOINT_URL`, or the profile's.
    fn s3_endpoint(&self, region: &str) -> Result<String, SetupError> {
        let key = ServiceConfigKey::builder().service_id("S3");
        let key = key.env("AWS_ENDPOINT_URL").profile("endpoint_url").build().ok();
        let own =
            self.config.service_config().zip(key).and_then(|(from, key)| from.load_config(key));
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let endpoint = (own.or(self.config.endpoint_url().map(str::to_owned)))
            .unwrap_or_else(|| format!("https://s3.{region}.{domain}"));
        let url = Url::parse(&endpoint).ok().filter(Url::has_host);
        url.map(String::from).ok_or(SetupError::Endpoint)
    }
}

#[async_trait]
impl CredentialProvider for Session {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let keys = (self.credentials().await)
            .map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })?;
        Ok(Arc::new(AwsCredential {
            key_id: keys.access_key_id().into(),
            secret_key: keys.secret_access_key().into(),
            token: keys.session_token().map(str::to_owned),
        }))
    }
}
