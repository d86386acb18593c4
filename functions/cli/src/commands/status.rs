//! `status`: how things stand, from the ledger alone.

use anyhow::Result;
use netmend_engine::selection::Selection;

use crate::args::{Format, Global};
use crate::connect::{self, Connection};
use crate::exit::Exit;
use crate::{console, render};

pub async fn run(global: &Global) -> Result<Exit> {
    let everywhere = Selection::default();
    let connection = Connection::with_ledger(global, &everywhere).await?;
    let standing = connection.spinner.during(connection.engine.status(&everywhere)).await?;
    if let Some(url) =
        connect::ledger_url(connection.policy())?.filter(|_| standing.sweeps.is_empty())
    {
        console::note(format!(
            "No sweep is recorded in {url}. If you expected one, check that this is the right ledger."
        ));
    }
    if global.output == Format::Json {
        console::print_json(&standing)?;
    } else {
        render::status::describe(&standing, &connection.policy().prices.as_of, global.verbose)
            .print()?;
    }
    Ok(Exit::failed_if(!standing.failures.is_empty()).or_found(standing.needs_a_person()))
}
