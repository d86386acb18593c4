//! netmend as an Azure Functions custom handler. `host/` describes the functions to the host.

mod batch;
mod functions;
mod outbox;
mod server;

use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use netmend_azure_client::Azure;
use netmend_core::id::Provider;
use netmend_engine::Engine;
use netmend_engine::ledger::Ledger;
use netmend_engine::setup::{self, LogFormat};
use netmend_engine::webhook::Webhook;
use tokio::net::TcpListener;

use crate::functions::Functions;
use crate::outbox::Outbox;

#[tokio::main]
async fn main() -> ExitCode {
    setup::logging(LogFormat::JsonByLevel);
    // A handler that has exited is never invoked, so no invocation would fail and no alert go off.
    let functions = set_up().map_err(|error| format!("cannot start: {error:#}"));
    if let Err(cause) = &functions {
        tracing::error!("{cause}");
    }
    match listen().await {
        Ok(listener) => {
            server::serve(listener, functions).await;
            ExitCode::SUCCESS
        }
        Err(error) => {
            tracing::error!("cannot start: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn set_up() -> Result<Functions> {
    let policy = setup::policy(None)?;
    ensure!(policy.names(Provider::Azure), "the policy has no [azure] table");
    let azure = Arc::new(Azure::connect(&policy)?);
    let outbox = Arc::new(Outbox::default());
    let ledger = setup::ledger_url(&policy)?;
    let mut engine = Engine::new(policy)
        .with_actor(setup::actor("function app", "WEBSITE_SITE_NAME"))
        .with_cloud(Provider::Azure, azure.clone())
        .with_publisher(outbox.clone());
    if let Some(webhook) = Webhook::from_env(|url| azure.secret(url))? {
        engine = engine.with_publisher(Arc::new(webhook));
    }
    if let Some(url) = ledger {
        let ledger =
            if url.scheme() == "file" { Ledger::folder(&url)? } else { azure.ledger(&url)? };
        engine = engine.with_ledger(ledger);
    }
    Ok(Functions::new(engine, outbox))
}

async fn listen() -> Result<TcpListener> {
    let port =
        std::env::var("FUNCTIONS_CUSTOMHANDLER_PORT").ok().and_then(|port| port.parse().ok());
    let port: u16 = port.context("the Functions host must set FUNCTIONS_CUSTOMHANDLER_PORT")?;
    // The host checks keys and signatures. Nothing else may reach the handler.
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    listener.with_context(|| format!("cannot listen on port {port}"))
}
