//! The core's modules are layers, so that each can be read knowing only those before it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

fn source_of(path: &Path) -> String {
    if path.is_dir() {
        fs::read_dir(path).unwrap().map(|entry| source_of(&entry.unwrap().path())).collect()
    } else {
        let text = fs::read_to_string(path).unwrap();
        text.lines().filter(|line| !line.trim_start().starts_with("//")).collect()
    }
}

/// Each top-level module, with the others that its code names.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap();
    let sources: BTreeMap<_, _> = (entries.map(|entry| entry.unwrap().path()))
        .map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), source_of(&path)))
        .collect();
    let used_by = |module: &String, source: &String| {
        assert!(!source.contains("crate::{"), "{module} must import each module by itself");
        let words = source.split("crate::").skip(1);
        let names =
            words.filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
        names
            .filter(|name| sources.contains_key(*name) && name != module)
            .map(str::to_owned)
            .collect()
    };
    sources.iter().map(|(module, source)| (module.clone(), used_by(module, source))).collect()
}

#[test]
fn no_module_imports_one_that_imports_it() {
    let mut left = imports();
    assert!(left["planner"].contains("facts"), "the scan finds nothing: {left:?}");
    while let Some(base) =
        left.iter().find(|(_, used)| used.iter().all(|it| !left.contains_key(it)))
    {
        let base = base.0.clone();
        left.remove(&base);
    }
    assert!(left.is_empty(), "these are in a cycle, or above one: {left:#?}");
}

#[test]
fn rules_see_neither_the_inventory_nor_the_gate() {
    let rules = &imports()["planner"];
    assert!(!rules.contains("inventory") && !rules.contains("gate"), "{rules:?}");
}
