//! netmend as a Lambda function.

mod function;
mod handler;
mod metrics;

use lambda_runtime::{Error, LambdaEvent, service_fn};
use netmend_engine::setup::{self, LogFormat};
use serde_json::Value;

use crate::function::Function;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    setup::logging(LogFormat::Json);
    // Exiting would show only as `Runtime.ExitError`. This way each invocation names the cause.
    let function = Function::from_env().await;
    lambda_runtime::run(service_fn(async |event: LambdaEvent<Value>| match &function {
        Ok(function) => handler::handle(function, event).await,
        Err(error) => Err(handler::diagnostic("Setup", &**error)),
    }))
    .await
}
