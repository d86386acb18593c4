//! Credentials: netmend's own, and those of the roles that it assumes.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use netmend_core::id::{Account, Provider};
use netmend_core::text;
use netmend_engine::cloud::CloudError;
use netmend_engine::event::aws::APP_NAME;
use tokio::sync::Mutex;

use crate::error::{Failure, Malformed, required, required_text};

/// How long before they lapse credentials are renewed.
const RENEWAL: Duration = Duration::from_mins(5);
/// How long a failure is remembered, so that an account's many reads cost one refused call.
const PAUSE: Duration = Duration::from_secs(2);

const ADVICE: &str = "Set AWS_PROFILE (after `aws sso login`, if it uses SSO), or AWS_ACCESS_KEY_ID \
                      and AWS_SECRET_ACCESS_KEY";

/// One identity, whose credentials are fetched once for all its clients and for the ledger.
#[derive(Clone, Debug)]
pub struct Session(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    source: Source,
    held: Mutex<Option<Held>>,
}

/// The last answer, and when to ask again.
type Held = (Result<Credentials, CloudError>, Option<SystemTime>);

#[derive(Debug)]
enum Source {
    Own(SharedCredentialsProvider),
    Role { arn: String, by: Session, sts: aws_sdk_sts::Client },
}

impl Session {
    pub fn own(provider: SharedCredentialsProvider) -> Self {
        Self::new(Source::Own(provider))
    }

    pub fn assume(&self, arn: &str, config: &SdkConfig) -> Self {
        Self::new(Source::Role { arn: arn.into(), by: self.clone(), sts: self.sts(config) })
    }

    fn new(source: Source) -> Self {
        Self(Arc::new(Inner { source, held: Mutex::default() }))
    }

    /// Settings for a client that acts as this identity.
    pub fn configure(&self, config: &SdkConfig) -> aws_types::sdk_config::Builder {
        config.to_builder().credentials_provider(SharedCredentialsProvider::new(self.clone()))
    }

    fn sts(&self, config: &SdkConfig) -> aws_sdk_sts::Client {
        aws_sdk_sts::Client::new(&self.configure(config).build())
    }

    pub async fn account(&self, config: &SdkConfig) -> Result<Account, CloudError> {
        const ACTION: &str = "GetCallerIdentity";
        self.credentials().await?;
        let reply = Box::pin(self.sts(config).get_caller_identity().send()).await;
        let reply = reply.map_err(|error| Failure::new(ACTION, &error))?;
        let id = required_text(reply.account(), "it", "Account");
        Ok(Account::new(Provider::Aws, id.map_err(|cause| cause.in_reply_to(ACTION))?))
    }

    pub async fn credentials(&self) -> Result<Credentials, CloudError> {
        let mut held = self.0.held.lock().await;
        if let Some((answer, until)) = &*held
            && until.is_none_or(|until| SystemTime::now() < until)
        {
            return answer.clone();
        }
        let answer = Box::pin(self.0.source.fetch()).await;
        let soonest = SystemTime::now() + PAUSE;
        let until = match &answer {
            Ok(credentials) => credentials.expiry().map(|end| soonest.max(end - RENEWAL)),
            Err(_) => Some(soonest),
        };
        *held = Some((answer.clone(), until));
        answer
    }
}

impl Source {
    async fn fetch(&self) -> Result<Credentials, CloudError> {
        match self {
            Self::Own(provider) => provider.provide_credentials().await.map_err(|error| {
                CloudError::Failed(match error {
                    CredentialsError::CredentialsNotLoaded(_) => {
                        format!("no AWS credentials were found. {ADVICE}")
                    }
                    error => {
                        format!("cannot load AWS credentials: {}. {ADVICE}", text::chain(&error))
                    }
                })
            }),
            Self::Role { arn, by, sts } => {
                by.credentials().await?;
                let action = format!("AssumeRole {arn}");
                let reply =
                    sts.assume_role().role_arn(arn).role_session_name(APP_NAME).send().await;
                let reply = reply.map_err(|error| Failure::new(&action, &error))?;
                issued(reply.credentials).map_err(|cause| cause.in_reply_to(&action))
            }
        }
    }
}

fn issued(keys: Option<aws_sdk_sts::types::Credentials>) -> Result<Credentials, Malformed> {
    let keys = required(keys, "it", "Credentials")?;
    let end = required(keys.expiration.try_into().ok(), "it", "Expiration")?;
    let token = Some(keys.session_token);
    Ok(Credentials::new(keys.access_key_id, keys.secret_access_key, token, Some(end), APP_NAME))
}

impl ProvideCredentials for Session {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            self.credentials().await.map_err(CredentialsError::provider_error)
        })
    }
}
