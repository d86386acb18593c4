//! Reading the files of earlier releases, which are kept beside these tests.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use netmend_engine::ledger::{Bucket, Expect, Ledger, Store};
use object_store::memory::InMemory;

/// Every file in a folder, at any depth, by its path from there.
pub fn files(folder: &str) -> BTreeMap<String, Vec<u8>> {
    let mut found = BTreeMap::new();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder);
    for entry in path.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            let within = files(&format!("{folder}/{name}")).into_iter();
            found.extend(within.map(|(key, bytes)| (format!("{name}/{key}"), bytes)));
        } else {
            found.insert(name, std::fs::read(entry.path()).unwrap());
        }
    }
    found
}

pub async fn copy(folder: &str, store: &impl Store) {
    for (key, bytes) in files(folder) {
        store.put(&key, bytes, Expect::Absent).await.unwrap();
    }
}

/// A copy of a stored ledger, which a test may change.
pub async fn ledger(folder: &str) -> Ledger {
    let store = Bucket(Arc::new(InMemory::new()));
    copy(folder, &store).await;
    Ledger::new(Arc::new(store))
}
