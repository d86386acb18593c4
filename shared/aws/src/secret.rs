//! A secret in Secrets Manager.

use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use netmend_engine::setup::Secret;

use crate::Aws;
use crate::error::Failure;

struct Stored {
    aws: Arc<Aws>,
    arn: String,
    region: String,
}

impl Aws {
    /// The error says what `arn` should be.
    pub fn secret(self: &Arc<Self>, arn: &str) -> Result<Box<dyn Secret>, &'static str> {
        match arn.splitn(7, ':').collect_vec()[..] {
            ["arn", _, "secretsmanager", region, _, "secret", _]
                if region.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-') =>
            {
                Ok(Box::new(Stored { aws: self.clone(), arn: arn.into(), region: region.into() }))
            }
            _ => Err("the ARN of a secret in Secrets Manager"),
        }
    }
}

#[async_trait]
impl Secret for Stored {
    async fn value(&self) -> Result<String, String> {
        let client = aws_sdk_secretsmanager::Client::new(&self.aws.at(&self.aws.own, &self.region));
        let reply = Box::pin(client.get_secret_value().secret_id(&self.arn).send()).await;
        let reply = reply.map_err(|error| Failure::new("GetSecretValue", &error).to_string())?;
        Ok(reply.secret_string.ok_or("it is not text")?)
    }
}
