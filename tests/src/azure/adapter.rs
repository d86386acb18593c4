//! The real adapter in the test's own process.

use std::sync::Arc;
use std::time::Duration;

use azure_core::credentials::{AccessToken, TokenCredential, TokenRequestOptions};
use azure_core::time::OffsetDateTime;
use netmend_azure_client::{Azure, Patience};
use netmend_core::policy::Policy;

use super::{Arm, TOKEN};

#[derive(Debug)]
pub struct DummyCredential;

#[async_trait::async_trait]
impl TokenCredential for DummyCredential {
    async fn get_token(
        &self,
        _: &[&str],
        _: Option<TokenRequestOptions<'_>>,
    ) -> azure_core::Result<AccessToken> {
        Ok(AccessToken::new(TOKEN, OffsetDateTime::now_utc() + Duration::from_hours(1)))
    }
}

impl Arm {
    pub fn adapter(&self, policy: &Policy) -> Azure {
        Azure::new(policy, self.url(), Arc::new(DummyCredential), Patience::default()).unwrap()
    }
}
