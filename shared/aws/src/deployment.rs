//! The ways into the deployed function, as the Terraform module lays them out.

use async_trait::async_trait;
use netmend_core::policy::FunctionArn;
use netmend_core::text;
use netmend_engine::cloud::CloudError;
use netmend_engine::event::aws::{SOURCE, WORK};
use netmend_engine::probe::{Answer, Deployment, Probe, Stage, Stopped};
use serde::Deserialize;
use serde_json::json;

use crate::Aws;
use crate::error::{Failure, required};

/// The bus has the function's name, and the queue has that name and `-work`.
pub struct Deployed<'a> {
    pub aws: &'a Aws,
    pub function: &'a FunctionArn,
}

impl Deployed<'_> {
    async fn put_on_queue(&self, probe: &Probe) -> Result<(), CloudError> {
        const FIND: &str = "GetQueueUrl";
        let sqs = aws_sdk_sqs::Client::new(&self.aws.at(&self.aws.own, &self.function.region));
        let find = sqs.get_queue_url().queue_name(format!("{}-work", self.function.name));
        let queue = Box::pin(find.send()).await.map_err(|error| Failure::new(FIND, &error))?;
        let url =
            required(queue.queue_url, "it", "QueueUrl").map_err(|why| why.in_reply_to(FIND))?;
        let event = json!({ "source": SOURCE, "detail-type": WORK, "detail": probe });
        let send = sqs.send_message().queue_url(url).message_body(event.to_string());
        Box::pin(send.send()).await.map_err(|error| Failure::new("SendMessage", &error))?;
        Ok(())
    }
}

#[async_trait]
impl Deployment for Deployed<'_> {
    fn stages(&self) -> [Stage; 4] {
        [Stage::Bus, Stage::Queue, Stage::Worker, Stage::Ledger]
    }

    /// The bus's rule takes work only from its own account.
    async fn send(&self, probe: &Probe) -> Result<(), Stopped> {
        let FunctionArn { partition, region, account, name } = self.function;
        let unfit = |cause| Stopped { stage: None, cause };
        let own = self.aws.own_account().await.map_err(|error| unfit(error.to_string()))?;
        if own != account {
            return Err(unfit(format!(
                "Your credentials are for {own}. Use some for {account}, where the function is."
            )));
        }
        let bus = self
            .aws
            .bus(&format!("arn:{partition}:events:{region}:{}:event-bus/{name}", account.id));
        bus.send_probe(probe).await.map_err(|error| Stopped::by(&error, Stage::Bus))
    }

    async fn enqueue(&self, probe: &Probe) -> Option<Result<(), Stopped>> {
        Some(self.put_on_queue(probe).await.map_err(|error| Stopped::by(&error, Stage::Queue)))
    }

    async fn call(&self, probe: &Probe) -> Result<Answer, Stopped> {
        let FunctionArn { region, name, .. } = self.function;
        let reply =
            async { self.aws.lambda(&self.aws.own, region)?.invoke(name, &json!(probe)).await }
                .await;
        let reply = reply.map_err(|error| Stopped::by(&error, Stage::Worker))?;
        Answer::deserialize(&reply["probe"]).map_err(|_| {
            let cause = reply["errorMessage"].as_str().unwrap_or("Its reply is not netmend's.");
            Stopped::at(Stage::Worker, text::printable(&format!("{cause:.2000}")))
        })
    }
}
