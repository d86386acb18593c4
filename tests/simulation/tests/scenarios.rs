//! One test for each scenario, story and snapshot file.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Failed, Trial};
use netmend_core::finding::Reason;
use netmend_core::sealed::Sealed;
use netmend_core::snapshot::Snapshot;
use netmend_engine::embedded::{Scenario, stories};
use netmend_simulation::finish;
use strum::IntoEnumIterator;

const SCENARIOS: &str = "../scenarios";
const STORIES: &str = "../../shared/engine/stories";

fn main() -> Result<(), std::io::Error> {
    let mut trials = vec![
        Trial::test("every_reason_is_expected_by_a_scenario", every_reason_is_expected),
        Trial::test("the_demo_plays_every_story", the_demo_plays_every_story),
    ];
    for path in [files(STORIES)?, files(SCENARIOS)?].concat() {
        trials.push(Trial::test(name(&path), move || play(&path)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn files(folder: &str) -> Result<Vec<PathBuf>, std::io::Error> {
    let mut paths = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>, std::io::Error>>()?;
    paths.retain(|path| path.extension().is_some_and(|end| end == "toml" || end == "json"));
    paths.sort();
    Ok(paths)
}

fn name(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn play(path: &Path) -> Result<(), Failed> {
    let scenario = if path.extension().is_some_and(|end| end == "json") {
        Scenario::of_snapshot(&name(path), Snapshot::parse(&fs::read(path)?)?)
    } else {
        Scenario::parse(&name(path), &fs::read_to_string(path)?)?
    };
    let transcript = finish(scenario.play())?;
    expectorate::assert_contents(path.with_extension("txt"), &transcript.to_string());
    if transcript.surprises.is_empty() {
        Ok(())
    } else {
        Err(transcript.surprises.join("\n").into())
    }
}

fn every_reason_is_expected() -> Result<(), Failed> {
    let paths = [files(STORIES)?, files(SCENARIOS)?].concat();
    let text = paths.iter().map(fs::read_to_string).collect::<Result<String, _>>()?;
    match Reason::iter()
        .find(|reason| !text.contains(&format!("= \"{} {reason}", reason.outcome())))
    {
        Some(reason) => Err(format!("no scenario expects {reason}").into()),
        None => Ok(()),
    }
}

fn the_demo_plays_every_story() -> Result<(), Failed> {
    let played: BTreeSet<_> = stories()?.into_iter().map(|story| story.name).collect();
    assert_eq!(played, files(STORIES)?.iter().map(|path| name(path)).collect());
    Ok(())
}
