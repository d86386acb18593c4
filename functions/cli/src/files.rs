//! The files that the CLI is given and the files that it writes.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use netmend_core::sealed::Sealed;
use netmend_engine::setup;
use tempfile::{Builder, NamedTempFile};

use crate::exit::usage;

/// Reads a file, or standard input for `-`. It stops one byte past `limit`, which is enough for a
/// parser to refuse it.
pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    if path != "-" {
        return setup::read_up_to(path, limit);
    }
    let mut bytes = Vec::new();
    io::stdin().take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A snapshot or a saved plan.
pub fn load<T: Sealed>(path: &Path) -> Result<T> {
    parse(path).with_context(|| usage!("cannot use the {} {}", T::FORMAT, path.display()))
}

fn parse<T: Sealed>(path: &Path) -> Result<T> {
    Ok(T::parse(&read(path, T::MAX_BYTES)?)?)
}

/// A file that will appear whole or not at all. Claiming it before the work that fills it finds a
/// bad path early.
pub struct Draft<'a> {
    path: &'a Path,
    replaces: bool,
}

impl<'a> Draft<'a> {
    /// For a path where nothing is.
    pub fn fresh(path: &'a Path) -> Result<Self> {
        let draft = Self { path, replaces: false };
        // Dropped at once, so that an interrupted run leaves nothing behind.
        draft.temporary().with_context(|| usage!("cannot write {}", path.display()))?;
        Ok(draft)
    }

    /// For a path that may hold an earlier file of the same kind, or an empty one from `mktemp`.
    pub fn replacing<T: Sealed>(path: &'a Path) -> Result<Self> {
        let replaceable = || match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error.into()),
            Ok(found) if !found.is_file() => bail!("it is not a plain file"),
            Ok(found) if found.len() == 0 => Ok(true),
            Ok(_) => parse::<T>(path).map(|_| true),
        };
        ensure!(path != "-", usage!("--out needs the name of a file"));
        let replaces = replaceable().with_context(|| {
            usage!("{} is not overwritten; remove it or choose another name", path.display())
        })?;
        Ok(Self { replaces, ..Self::fresh(path)? })
    }

    pub fn save(self, bytes: &[u8]) -> Result<()> {
        let Self { path, replaces } = self;
        let attempt = || -> io::Result<File> {
            let mut temporary = self.temporary()?;
            temporary.write_all(bytes)?;
            temporary.as_file().sync_all()?;
            Ok(if replaces { temporary.persist(path) } else { temporary.persist_noclobber(path) }?)
        };
        attempt().map(drop).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Made as any file is, so that it gets the usual permissions and not a temporary one's.
    fn temporary(&self) -> io::Result<NamedTempFile> {
        let folder = self.path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
        Builder::new().prefix(".netmend-").make_in(folder, |at| File::create_new(at))
    }
}
