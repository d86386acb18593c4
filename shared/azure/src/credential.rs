//! Choosing a credential, and keeping its tokens.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use azure_core::credentials::{AccessToken, Secret, TokenCredential};
use azure_core::http::ClientOptions;
use azure_identity::{
    AzureCliCredential, ClientAssertionCredentialOptions, ClientSecretCredential,
    ClientSecretCredentialOptions, ManagedIdentityCredential, ManagedIdentityCredentialOptions,
    UserAssignedId, WorkloadIdentityCredential, WorkloadIdentityCredentialOptions,
};
use jiff::Timestamp;
use netmend_core::text;
use netmend_engine::setup::variable;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::ConnectError;
use crate::environment::Environment;

const RENEW_SECONDS_EARLY: i64 = 120;
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(30);
/// A failure is remembered this long, so that a run's many reads do not each wait for their own.
const FAILURE_MEMORY: Duration = Duration::from_secs(2);

const NO_CREDENTIALS: &str = "Run `az login`, or set AZURE_TENANT_ID and AZURE_CLIENT_ID with \
    AZURE_CLIENT_SECRET or AZURE_FEDERATED_TOKEN_FILE, or IDENTITY_ENDPOINT with IDENTITY_HEADER.";

type Credential = Arc<dyn TokenCredential>;
type MakeCredential = Box<dyn Fn() -> azure_core::Result<Credential> + Send + Sync>;

/// A credential with a cache: `az` would otherwise be run for every call.
pub struct Tokens {
    /// Each sign-in has a new credential. azure_identity's keep their tokens and cannot be told to
    /// drop one, so an old credential would hand back the token that was refused.
    make: MakeCredential,
    advice: &'static str,
    cache: Mutex<HashMap<String, Outcome>>,
}

enum Outcome {
    Token(AccessToken),
    Failed(Instant, String),
}

impl Tokens {
    pub fn new(credential: Credential, advice: &'static str) -> Self {
        Self { make: Box::new(move || Ok(credential.clone())), advice, cache: Mutex::default() }
    }

    /// The first source that the environment names, and no other: falling through to another
    /// identity would hide a mistake. The virtual machine's metadata address is never tried.
    pub fn from_environment(cloud: &Environment) -> Result<Self, ConnectError> {
        let with =
            |given, missing| variable(missing).ok_or(ConnectError::Incomplete { given, missing });
        let application =
            |given| Ok((with(given, "AZURE_TENANT_ID")?, with(given, "AZURE_CLIENT_ID")?));
        // A managed identity and the Azure CLI know their cloud already.
        let sign_in = cloud.sign_in.clone().map(Arc::new);
        let client_options = move || ClientOptions { cloud: sign_in.clone(), ..Default::default() };
        if variable("IDENTITY_ENDPOINT").is_some() {
            // Without the header, the library would turn to the metadata address.
            with("IDENTITY_ENDPOINT", "IDENTITY_HEADER")?;
            let advice = "Check the managed identity: a user-assigned one needs AZURE_CLIENT_ID.";
            Self::using(advice, || {
                let user_assigned_id = variable("AZURE_CLIENT_ID").map(UserAssignedId::ClientId);
                let options =
                    ManagedIdentityCredentialOptions { user_assigned_id, ..Default::default() };
                ManagedIdentityCredential::new(Some(options))
            })
        } else if variable("AZURE_FEDERATED_TOKEN_FILE").is_some() {
            application("AZURE_FEDERATED_TOKEN_FILE")?;
            let advice = "Check AZURE_FEDERATED_TOKEN_FILE and the federated credential.";
            Self::using(advice, move || {
                let credential_options =
                    ClientAssertionCredentialOptions { client_options: client_options() };
                let options =
                    WorkloadIdentityCredentialOptions { credential_options, ..Default::default() };
                WorkloadIdentityCredential::new(Some(options))
            })
        } else if let Some(secret) = variable("AZURE_CLIENT_SECRET").map(Secret::new) {
            let (tenant, client) = application("AZURE_CLIENT_SECRET")?;
            let advice = "Check AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET.";
            Self::using(advice, move || {
                let options = ClientSecretCredentialOptions { client_options: client_options() };
                ClientSecretCredential::new(&tenant, client.clone(), secret.clone(), Some(options))
            })
        } else {
            Self::using(NO_CREDENTIALS, || AzureCliCredential::new(None))
        }
    }

    /// Makes one credential now, so that a wrong setting shows before any call.
    fn using<T: TokenCredential + 'static>(
        advice: &'static str,
        make: impl Fn() -> azure_core::Result<Arc<T>> + Send + Sync + 'static,
    ) -> Result<Self, ConnectError> {
        make().map_err(ConnectError::Credential)?;
        let make: MakeCredential = Box::new(move || Ok(make()?));
        Ok(Self { make, advice, cache: Mutex::default() })
    }

    /// A token for the service at `audience`, or why there is none and what to do.
    pub async fn token(&self, audience: &str) -> Result<Secret, String> {
        let mut cache = self.cache.lock().await;
        match cache.get(audience) {
            Some(Outcome::Token(token))
                if token.expires_on.unix_timestamp()
                    > Timestamp::now().as_second() + RENEW_SECONDS_EARLY =>
            {
                return Ok(token.token.clone());
            }
            Some(Outcome::Failed(at, cause)) if at.elapsed() < FAILURE_MEMORY => {
                return Err(cause.clone());
            }
            _ => {}
        }
        let token = self.sign_in(audience).await.map_err(|cause| {
            format!("cannot sign in to Azure ({}). {}", text::printable(&cause), self.advice)
        });
        let outcome = match &token {
            Ok(token) => Outcome::Token(token.clone()),
            Err(cause) => Outcome::Failed(Instant::now(), cause.clone()),
        };
        cache.insert(audience.to_owned(), outcome);
        token.map(|token| token.token)
    }

    /// Drops a token that was refused, unless another call has already replaced it.
    pub async fn forget(&self, audience: &str, refused: &Secret) {
        let is_it =
            |outcome: &Outcome| matches!(outcome, Outcome::Token(it) if it.token == *refused);
        self.cache.lock().await.retain(|of, outcome| of != audience || !is_it(outcome));
    }

    async fn sign_in(&self, audience: &str) -> Result<AccessToken, String> {
        let scope = format!("{audience}/.default");
        let scopes = [scope.as_str()];
        // The first line has the cause; a link to the library's own guide follows it.
        let first_line =
            |error: azure_core::Error| error.to_string().lines().take(1).collect::<String>();
        let credential = (self.make)().map_err(first_line)?;
        let answer = tokio::time::timeout(SIGN_IN_TIMEOUT, credential.get_token(&scopes, None));
        answer.await.map_err(|_| "no answer in time".to_owned())?.map_err(first_line)
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokens").finish_non_exhaustive()
    }
}
