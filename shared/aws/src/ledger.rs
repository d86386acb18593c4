//! The ledger on S3, reached with the SDK's credentials, endpoint and connections.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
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
            .with_endpoint(self.endpoint("S3", &region).ok_or(SetupError::Endpoint)?.to_string())
            .with_region(region)
            .with_credentials(Arc::new(self.own.clone()))
            .with_http_connector(self.http.clone())
            .with_retry(retry)
            .build()
            .map_err(SetupError::Ledger)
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
