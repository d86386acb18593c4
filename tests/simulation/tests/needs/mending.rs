//! Carries out the text of the commands that an audit prints for what is broken.

use netmend_core::views::audit::{Audit, Topic};
use netmend_core::views::fix::FixRequest;
use netmend_embedded::{Mistake, Rig};
use netmend_simulation::finish;
use netmend_simulation::properties::{Deed, deeds, has_a_blank};

use crate::oracle::{Needs, Truth};
use crate::{is_clean, said};

/// One fault can hide the next, as a missing route hides a filter behind it.
const ROUNDS: usize = 3;

pub enum Mended {
    ByCommand,
    /// The advice has no command, or has one with a blank.
    InWords,
}

/// Both the audit and the oracle must be content afterwards.
pub fn mend(rig: &Rig, mut audit: Audit, needs: &Needs) -> Result<Mended, Mistake> {
    let (first, mut done) = (said(&audit), Vec::new());
    let fault = |what: String| Err(Mistake(format!("{what}\n  At first:{first}")));
    for round in 0..=ROUNDS {
        let commands = printed(&audit);
        if commands.is_empty() && audit.summary().broken > 0 {
            return Ok(Mended::InWords);
        }
        if commands.is_empty() || round == ROUNDS {
            break;
        }
        for command in commands {
            if let Err(Mistake(why)) = carry_out(rig, &command) {
                return fault(format!("`{command}` fails: {why}"));
            }
            done.push(command);
        }
        audit = crate::audit(rig);
    }
    match needs.judge(&rig.world.estate()) {
        _ if !is_clean(&audit) => fault(format!("{done:?} leave:{}", said(&audit))),
        Truth::Broke { flow, .. } => fault(format!("{done:?} content the audit, but not {flow}")),
        Truth::Sound => Ok(Mended::ByCommand),
    }
}

/// The commands of each fix that has no blank. One that several entries print is run once.
fn printed(audit: &Audit) -> Vec<String> {
    let mut all = Vec::new();
    for fix in audit.about(Topic::Broken).flat_map(|it| &it.fix) {
        let mut commands = Vec::from_iter(fix.commands.iter().map(ToString::to_string));
        if !commands.iter().any(|it| has_a_blank(it)) {
            commands.retain(|it| !all.contains(it));
            all.extend(commands);
        }
    }
    all
}

fn carry_out(rig: &Rig, command: &str) -> Result<(), Mistake> {
    if let Some(rest) = command.strip_prefix("netmend fix") {
        let targets = shlex::split(rest).unwrap();
        if targets.iter().any(|it| it.starts_with("--")) {
            return Err(Mistake("a repair needs no flag".into()));
        }
        return finish(rig.fix(&FixRequest { targets, ..FixRequest::default() })).map(drop);
    }
    let deeds = deeds(command, &rig.world.estate())?;
    deeds.iter().filter_map(Deed::command).try_for_each(|it| rig.world.perform("operator", &it))
}
