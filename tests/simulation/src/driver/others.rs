//! What the other writers do while netmend runs.

use netmend_embedded::Mistake;

use super::Driver;
use crate::plot::Move;

impl Driver {
    pub(super) fn disturb(&mut self) -> Result<(), Mistake> {
        if self.rng.u8(..6) == 0 {
            return self.change_a_hold();
        }
        if let Some(chosen) = self.rng.choice(&self.plot.moves).cloned() {
            self.act(&chosen);
        }
        Ok(())
    }

    /// A move that makes no sense by now, or that the cloud refuses, is skipped. `without NAME` makes
    /// sense only once that is gone.
    pub(super) fn act(&mut self, (by, commands): &Move) {
        let world = &self.rig.world;
        for command in commands.split("; ") {
            let exists = |name: &str| world.estate().find(name).is_ok();
            let (first, rest) = command.split_once(' ').unwrap_or_default();
            let done = match first.split('.').collect::<Vec<_>>()[..] {
                ["without"] => !exists(rest),
                ["aws", kind, name] if exists(&format!("{kind}-{name}")) => false,
                ["azure", _, name] if exists(name) => false,
                [_, _, _] => toml::from_str(command).is_ok_and(|it| world.add(by, &it).is_ok()),
                _ => world.perform(by, command).is_ok(),
            };
            let mut stage = self.stage();
            stage.observe();
            if !done {
                return;
            }
            stage.note(|| format!("{by}: {command}"));
        }
    }
}
