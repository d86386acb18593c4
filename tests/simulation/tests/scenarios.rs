//! One test for each scenario, story and snapshot file.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use libtest_mimic::{Arguments, Failed, Trial};
use netmend_core::report::{Reason, Report};
use netmend_core::sealed::Sealed;
use netmend_embedded::{Rig, Scenario, stories};
use netmend_engine::Options;
use netmend_simulation::finish;
use netmend_simulation::scenarios::{SCENARIOS, STORIES, all, in_folder, load, name};
use strum::IntoEnumIterator;

fn main() -> Result<(), std::io::Error> {
    let mut trials = vec![
        Trial::test("every_reason_is_expected_by_a_scenario", every_reason_is_expected),
        Trial::test("a_snapshot_plays_as_it_plans", a_snapshot_plays_as_it_plans),
        Trial::test("the_demo_plays_every_story", the_demo_plays_every_story),
    ];
    for path in all()? {
        trials.push(Trial::test(name(&path), move || play(&path)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn play(path: &Path) -> Result<(), Failed> {
    let scenario = load(path)?;
    let transcript = finish(scenario.play())?;
    expectorate::assert_contents(path.with_extension("txt"), &transcript.to_string());
    if transcript.surprises.is_empty() {
        Ok(())
    } else {
        Err(transcript.surprises.join("\n").into())
    }
}

/// Its ledger has a grace period that has run out and a hold, and one of its reads failed.
fn a_snapshot_plays_as_it_plans() -> Result<(), Failed> {
    let sketch = r#"
        [aws]
        vpc.k8s = { range = "10.0.0.0/16", tags.netmend-cleanup = "nat" }
        nat.due = { owner = "capa old" }
        nat.held = { owner = "capa old" }
        zone.ZOLD = { name = "old.internal", owner = "capa old", tags.netmend-cleanup = "dns" }
    "#;
    let rig = Rig::sketch(sketch, "enforce = ['cleanup']")?;
    assert!(!finish(rig.backfill(&Options::apply())).has_failures());
    finish(rig.hold("nat-held"))?;
    rig.world.advance(rig.policy.limits.grace);
    rig.world.perform("aws", "fail-list zone-contents")?;
    let snapshot = finish(rig.snapshot());
    let file = Path::new(SCENARIOS).join("snapshot.json");
    expectorate::assert_contents(file, std::str::from_utf8(&snapshot.to_bytes())?);

    let reasons = |report: &Report| -> BTreeSet<_> {
        report.findings.iter().map(|finding| (finding.resource.clone(), finding.reason)).collect()
    };
    let planned = reasons(&snapshot.plan(&snapshot.policy));
    let scene = finish(Scenario::of_snapshot("snapshot", snapshot).play())?.scenes.remove(0);
    assert_eq!((reasons(&scene.report), scene.writes), (planned, 1));
    Ok(())
}

fn every_reason_is_expected() -> Result<(), Failed> {
    let paths = all()?;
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
    assert_eq!(played, in_folder(STORIES)?.iter().map(|path| name(path)).collect());
    Ok(())
}
