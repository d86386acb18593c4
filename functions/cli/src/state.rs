//! The user's state folder, where `fix` keeps its ledger when none is named.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use itertools::Itertools;
use netmend_core::policy::Policy;
use netmend_engine::setup;
use serde_json::json;
use url::Url;

use crate::exit::usage;

const LEDGER: &str = "ledger";

/// A policy that names every place in which `fix` has worked without one.
const PLACES: &str = "places.toml";

fn folder() -> Option<PathBuf> {
    let named = setup::variable("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    Some(named.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("netmend"))
}

/// The ledger that `fix` would use. It may not exist yet.
pub fn ledger() -> Result<Url> {
    let url = folder().and_then(|it| Url::from_file_path(it.join(LEDGER)).ok());
    url.context(usage!("there is no home folder to keep a ledger in: set NETMEND_LEDGER"))
}

/// The same, if `fix` has written to it.
pub fn existing_ledger() -> Option<Url> {
    ledger().ok().filter(|it| it.to_file_path().is_ok_and(|it| it.is_dir()))
}

pub fn places() -> Option<Policy> {
    setup::policy(Some(&folder()?.join(PLACES))).ok()
}

/// Adds a policy's places, so that `history` and `undo` know where to look.
pub fn remember(policy: &Policy) -> Result<()> {
    let Some(folder) = folder() else { return Ok(()) };
    let earlier = places();
    let both = || earlier.iter().chain([policy]);
    let regions = both().flat_map(|it| &it.aws).flat_map(|it| &it.regions).map(String::as_str);
    let lists = [
        ("aws", "regions", regions.unique().collect_vec()),
        ("azure", "subscriptions", both().flat_map(Policy::subscriptions).unique().collect()),
    ];
    // A JSON list of strings is a TOML one too.
    let tables = lists.iter().filter(|it| !it.2.is_empty());
    let tables = tables.map(|(cloud, key, all)| format!("[{cloud}]\n{key} = {}\n", json!(all)));
    let text = format!("version = 1\n{}", { tables }.join(""));
    let save = || {
        fs::create_dir_all(&folder)?;
        let draft = tempfile::NamedTempFile::new_in(&folder)?;
        fs::write(&draft, text)?;
        anyhow::Ok(draft.persist(folder.join(PLACES)).map(drop)?)
    };
    save().with_context(|| usage!("cannot write in {}", folder.display()))
}
