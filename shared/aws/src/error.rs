//! What AWS's errors mean to the engine.

use std::error::Error;
use std::fmt;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use netmend_core::text;
use netmend_engine::cloud::CloudError;

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("the AWS settings have no source of credentials")]
    NoProvider,
    #[error("the ledger's URL is not s3://BUCKET/PREFIX, with ?region=REGION if need be")]
    LedgerUrl,
    #[error("the S3 endpoint is not a URL: check AWS_ENDPOINT_URL and AWS_ENDPOINT_URL_S3")]
    Endpoint,
    #[error("cannot set up the ledger on S3")]
    Ledger(#[source] object_store::Error),
}

/// A call that failed, after the SDK's retries.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub struct Failure {
    /// Empty if AWS gave none.
    code: String,
    text: String,
    /// An earlier attempt may have gone through.
    follows_a_fault: bool,
    /// No connection could be made, or none gave a reply.
    pub reached_nothing: bool,
    /// The permission that a read needs, if a role need not have it.
    optional: Option<&'static str>,
}

impl Failure {
    pub fn new<E>(action: &str, error: &SdkError<E, HttpResponse>) -> Self
    where
        E: ProvideErrorMetadata + Error + 'static,
    {
        let code = error.code().unwrap_or_default();
        let cause = match error.raw_response() {
            _ if !code.is_empty() => {
                // EC2 ends a refusal with a kilobyte that only STS can decode.
                let message = error.message().unwrap_or_default();
                format!(
                    "{code}: {}",
                    message.split(" Encoded authorization").next().unwrap_or(message)
                )
            }
            Some(reply) => format!("HTTP {}: {}", reply.status(), text::chain(error)),
            None => text::chain(error),
        };
        let cause = text::printable(&cause[..cause.floor_char_boundary(1000)]);
        let follows_a_fault = error.raw_response().is_some_and(crate::retries::follows_a_fault);
        Self {
            code: code.into(),
            text: format!("{action}: {cause}"),
            follows_a_fault,
            reached_nothing: matches!(error, SdkError::DispatchFailure(it) if it.is_io()),
            optional: None,
        }
    }

    pub fn needing(self, permission: &'static str) -> Self {
        Self { optional: Some(permission), ..self }
    }

    pub fn has_code(&self, code: &str) -> bool {
        self.code == code
    }

    /// SQS passes on the refusal of a queue's key as `KMS.AccessDeniedException`.
    pub fn is_access_denied(&self) -> bool {
        self.code.contains("AccessDenied")
    }

    /// Whether what the call names does not exist.
    pub fn is_not_found(&self) -> bool {
        self.code.ends_with("NotFound") || self.code == "NoSuchHostedZone"
    }
}

/// EC2 has one code for a value that is wrong and for one that has just become so. These words mark
/// an interface that was attached, and a route that was removed, after netmend read it.
const RACES: [&str; 2] = ["is currently in use", "There is no route defined"];

impl From<Failure> for CloudError {
    fn from(failure: Failure) -> Self {
        let class = match &*failure.code {
            _ if failure.follows_a_fault => Self::Failed,
            _ if failure.is_not_found() => Self::Changed,
            "Resource.AlreadyAssociated"
            | "RouteAlreadyExists"
            | "DependencyViolation"
            | "HostedZoneNotEmpty"
            | "InvalidChangeBatch" => Self::Changed,
            code if code.ends_with(".InUse") || code.ends_with(".Duplicate") => Self::Changed,
            // A route's instance has gained a second interface since it was read.
            "InvalidInstanceID" => Self::Changed,
            "InvalidParameterValue" if RACES.iter().any(|words| failure.text.contains(words)) => {
                Self::Changed
            }
            code if code.starts_with("Invalid") && code.contains("State") => Self::Busy,
            "IncorrectState"
            | "IncorrectInstanceState"
            | "ConcurrentModification"
            | "ConcurrentTagAccess"
            | "PriorRequestNotComplete" => Self::Busy,
            // Throttling and lapsed credentials pass, unlike the refusals that they resemble.
            "RequestLimitExceeded"
            | "Throttling"
            | "ThrottlingException"
            | "TooManyRequestsException"
            | "RequestThrottled" => Self::Throttled,
            "InvalidClientTokenId" => Self::Failed,
            "UnauthorizedOperation"
            | "AuthFailure"
            | "Blocked"
            | "OptInRequired"
            | "OperationNotPermitted"
            | "RouteNotSupported"
            | "TagPolicyViolation"
            | "UnsupportedOperation" => Self::Denied,
            code if failure.is_access_denied()
                || code.starts_with("Invalid")
                || code.ends_with("LimitExceeded") =>
            {
                Self::Denied
            }
            _ => Self::Failed,
        };
        match (class(failure.text.clone()), failure.optional) {
            (error, None) | (error @ Self::Throttled(_), _) => error,
            (_, Some(permission))
                if failure.is_access_denied() || failure.has_code("UnauthorizedOperation") =>
            {
                lacks(permission, failure.text.trim_start_matches(&format!("{permission}: ")))
            }
            // netmend can go on without a read that it is denied, so no other refusal may pass for that.
            (_, Some(_)) => Self::Failed(failure.text),
        }
    }
}

pub fn lacks(permission: &str, cause: &str) -> CloudError {
    CloudError::Denied(format!("{permission} is not allowed: {cause}"))
}

/// For deletions: what is already gone counts as deleted.
pub fn gone_is_fine<T>(result: Result<T, Failure>) -> Result<(), CloudError> {
    match result {
        Err(failure) if !failure.is_not_found() => Err(failure.into()),
        _ => Ok(()),
    }
}

/// What is wrong with a reply that AWS called a success.
#[derive(Debug)]
pub struct Malformed(pub String);

impl Malformed {
    pub fn in_reply_to(self, action: &str) -> CloudError {
        CloudError::Failed(format!(
            "{action}: the reply is malformed: {}",
            text::printable(&self.0)
        ))
    }
}

/// The SDK makes every field optional, or fills a missing one with nothing.
pub fn required<T>(field: Option<T>, of: &str, name: &str) -> Result<T, Malformed> {
    field.ok_or_else(|| Malformed(format!("{of} has no {name}")))
}

pub fn required_text<'a>(
    field: Option<&'a str>,
    of: &str,
    name: &str,
) -> Result<&'a str, Malformed> {
    required(field.filter(|text| !text.is_empty()), of, name)
}

pub fn unsupported(what: impl fmt::Display) -> CloudError {
    CloudError::Failed(format!("not possible on AWS: {what}"))
}
