//! Reads the estates. Each file is a sketch with one more table, `needs`.

use std::fs;
use std::path::Path;

use jiff::Timestamp;
use netmend_core::policy::Policy;
use netmend_embedded::{Estate, World};
use netmend_engine::clock::Clock;

use crate::oracle::Needs;

pub struct Healthy {
    pub name: String,
    pub estate: Estate,
    pub needs: Needs,
    pub policy: Policy,
    pub now: Timestamp,
}

impl Healthy {
    pub fn all() -> Vec<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/needs/estates");
        let mut files = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
        files.sort();
        files.iter().map(|it| Self::read(it)).collect()
    }

    fn read(file: &Path) -> Self {
        let name = file.file_stem().unwrap().to_string_lossy().into_owned();
        let mut sketch: toml::Table = fs::read_to_string(file).unwrap().parse().unwrap();
        let stated = sketch.remove("needs").unwrap();
        let world = World::sketch(&sketch.to_string()).unwrap_or_else(|it| panic!("{name}: {it}"));
        let mut estate = Estate::clone(&world.estate());
        // AKS counts every cluster's nodes, and a sketch only those that have pod routes.
        let nodes = stated["nodes"].as_array().map(Vec::len);
        estate.clusters.values_mut().for_each(|it| it.nodes = nodes);
        let needs = Needs::new(&stated, &estate);
        Self { name, estate, needs, policy: world.policy("").unwrap(), now: world.now() }
    }
}
