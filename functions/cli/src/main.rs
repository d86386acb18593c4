//! The `netmend` command: manual runs, backfills and the operator's tools.

mod args;
mod commands;
mod connect;
mod console;
mod exit;
mod files;
mod progress;
#[cfg(test)]
mod reference;
mod render;
mod state;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use netmend_engine::setup::{self, LogFormat};
use serde_json::json;

use crate::args::{Cli, Format};
use crate::console::{RED, Screen};
use crate::exit::Exit;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let exit = run(&cli).unwrap_or_else(|error| {
        let message = format!("{error:#}");
        Screen::default().styled(RED.bold(), "error: ").line(&message).print_aside();
        if cli.global.output == Format::Json {
            // The error is on standard error already, should this fail too.
            let _ = console::print_json(&json!({ "version": 1, "error": message }));
        }
        Exit::of_error(&error)
    });
    ExitCode::from(exit as u8)
}

fn run(cli: &Cli) -> Result<Exit> {
    setup::logging(LogFormat::Text);
    console::POLICY_FLAGS.get_or_init(|| cli.global.policy_flags());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(Box::pin(commands::run(&cli.global, &cli.command)))
}
