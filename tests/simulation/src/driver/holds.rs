//! The operator's holds: placing and lifting them by tag, by policy and by command.

use netmend_embedded::{EVERYTHING, Mistake};
use netmend_engine::clock::Clock;

use super::Driver;
use crate::finish;
use crate::hold::{Hold, PATTERN, Way};

impl Driver {
    /// Lifts a hold as often as it places one, so that netmend still gets to write.
    pub(super) fn change_a_hold(&mut self) -> Result<(), Mistake> {
        if let Some(hold) = self.rng.choice(&self.holds).cloned().filter(|_| self.rng.bool()) {
            return self.lift(&hold);
        }
        let hold = self.choose_a_hold().filter(|hold| !self.holds.contains(hold));
        hold.map_or(Ok(()), |hold| self.place(hold))
    }

    pub(super) fn lift_all_holds(&mut self) -> Result<(), Mistake> {
        self.holds.clone().iter().try_for_each(|hold| self.lift(hold))
    }

    /// Runs `netmend resume`, which also resets a breaker.
    pub(super) fn resume(&mut self, on: &str) -> Result<(), Mistake> {
        self.lift(&Hold { on: on.into(), way: Way::Command })
    }

    /// Deploys the settings with the policy's holds. A run in progress keeps the policy it has.
    pub(super) fn deploy(&mut self) -> Result<(), Mistake> {
        let mut settings = format!("{}\n{}", self.settings, self.plot.settings);
        for Hold { on, .. } in self.holds.iter().filter(|hold| hold.way == Way::Policy) {
            settings += &format!("\n[[tags]]\nresource = {on:?}\nvalues.netmend-hold = 'true'");
        }
        self.rig.policy = self.rig.world.policy(&settings)?;
        self.stage().checker.policy = self.rig.policy.clone();
        Ok(())
    }

    /// `None` if the choice falls on something that has not been made yet.
    fn choose_a_hold(&mut self) -> Option<Hold> {
        let name = self.rng.choice(&self.plot.holdable)?.as_str();
        let world = &self.rig.world;
        let ways: &[Way] = match name {
            PATTERN => return Some(Hold { on: name.into(), way: Way::Policy }),
            EVERYTHING => &[Way::Command],
            _ if world.takes_tags(name) => &[Way::Tag, Way::Tag, Way::Policy, Way::Command],
            _ => &[Way::Policy, Way::Command],
        };
        Some(Hold { on: world.target(name).ok()?, way: *self.rng.choice(ways)? })
    }

    fn place(&mut self, hold: Hold) -> Result<(), Mistake> {
        self.holds.push(hold.clone());
        let on = &hold.on;
        let counted_as = match hold.way {
            Way::Tag => {
                self.act(&("operator", format!("tag {on} netmend-hold true")));
                // A controller may bring a deleted resource back with the tag still on it.
                self.plot.endings.push(("operator", format!("untag {on} netmend-hold")));
                "holds by tag"
            }
            Way::Policy | Way::Unenforced | Way::Outside => {
                self.deploy().map(|()| "holds by policy")?
            }
            Way::Command => finish(self.rig.hold(on)).map(|()| "holds by command")?,
        };
        self.stage().count(counted_as);
        self.tell_the_checker(|| format!("operator: now {hold}"));
        Ok(())
    }

    fn lift(&mut self, hold: &Hold) -> Result<(), Mistake> {
        self.holds.retain(|other| other != hold);
        match hold.way {
            Way::Tag => self.act(&("operator", format!("untag {} netmend-hold", hold.on))),
            Way::Policy | Way::Unenforced | Way::Outside => self.deploy()?,
            Way::Command => {
                self.stage().checker.resumes += 1;
                finish(self.rig.resume(&hold.on))?;
            }
        }
        self.tell_the_checker(|| format!("operator: no longer {hold}"));
        Ok(())
    }

    /// The checker finds tags in the estate for itself.
    fn tell_the_checker(&self, line: impl FnOnce() -> String) {
        let unseen = self.holds.iter().filter(|hold| hold.way != Way::Tag);
        let stage = &mut *self.stage();
        stage.checker.set_holds(self.rig.world.now(), unseen.cloned().collect());
        stage.note(line);
    }
}
