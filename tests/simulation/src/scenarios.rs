//! The scenario, story and snapshot files.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{fs, io};

use netmend_core::sealed::Sealed;
use netmend_core::snapshot::Snapshot;
use netmend_embedded::Scenario;

pub const SCENARIOS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scenarios");
pub const STORIES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/embedded/stories");

pub fn all() -> io::Result<Vec<PathBuf>> {
    Ok([in_folder(STORIES)?, in_folder(SCENARIOS)?].concat())
}

pub fn in_folder(folder: &str) -> io::Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|end| end == "toml" || end == "json"));
    paths.sort();
    Ok(paths)
}

pub fn name(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn load(path: &Path) -> Result<Scenario, Box<dyn Error>> {
    Ok(if path.extension().is_some_and(|end| end == "json") {
        Scenario::of_snapshot(&name(path), Snapshot::parse(&fs::read(path)?)?)
    } else {
        Scenario::parse(&name(path), &fs::read_to_string(path)?)?
    })
}
