//! The operator's holds: placing and lifting them by tag, by policy, by rule and by command.

use std::time::Duration;

use netmend_core::id::Target;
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
        let Some(first) = self.choose_a_hold(None) else { return Ok(()) };
        // A second person may hold the same thing, in any way and for any time.
        let second = self.choose_a_hold(Some(&first.on)).filter(|_| self.rng.u8(..3) == 0);
        for hold in [first].into_iter().chain(second) {
            if !self.holds.contains(&hold) {
                self.place(hold)?;
            }
        }
        Ok(())
    }

    /// Forgets the holds that have run out.
    pub(super) fn expire_holds(&mut self) {
        let (now, before) = (self.rig.world.now(), self.holds.len());
        self.holds.retain(|hold| hold.until.is_none_or(|end| now < end));
        if self.holds.len() < before {
            self.stage().count("holds that run out");
            self.tell_the_checker(|| "a hold runs out".into());
        }
    }

    pub(super) fn lift_all_holds(&mut self) -> Result<(), Mistake> {
        self.holds.clone().iter().try_for_each(|hold| self.lift(hold))
    }

    /// Runs `netmend resume`, which also resets a breaker.
    pub(super) fn resume(&mut self, on: &str) -> Result<(), Mistake> {
        self.lift(&Hold::new(on, Way::Command))
    }

    /// Deploys the settings with the policy's holds. A run in progress keeps the policy it has.
    pub(super) fn deploy(&mut self) -> Result<(), Mistake> {
        let mut settings = format!("{}\n{}", self.settings, self.plot.settings);
        for lines in self.holds.iter().filter_map(Hold::as_policy) {
            settings += &format!("\n{lines}");
        }
        self.rig.policy = self.rig.world.policy(&settings)?;
        self.stage().checker.policy = self.rig.policy.clone();
        Ok(())
    }

    /// `None` if the choice falls on something that has not been made yet.
    fn choose_a_hold(&mut self, on: Option<&str>) -> Option<Hold> {
        let name = on.or_else(|| Some(self.rng.choice(&self.plot.holdable)?.as_str()))?;
        if name == PATTERN {
            return Some(Hold::new(name, Way::Policy));
        }
        let world = &self.rig.world;
        let mut hold = Hold::new(world.target(name).ok()?, Way::Command);
        let ways = [
            (Way::Command, true),
            (Way::Command, on.is_some()),
            (Way::Policy, name != EVERYTHING),
            (Way::Tag, world.takes_tags(name)),
            (Way::Tag, world.takes_tags(name)),
            (if self.rng.bool() { Way::Rule } else { Way::Unenforced }, hold.selector().is_some()),
        ];
        let ways: Vec<_> = ways.into_iter().filter(|(_, is_open)| *is_open).collect();
        hold.way = self.rng.choice(ways)?.0;
        let is_dated =
            matches!(hold.way, Way::Command | Way::Tag) && (on.is_some() || self.rng.u8(..4) == 0);
        let seconds = [2, 300, 1200][self.rng.usize(..3)];
        hold.until = is_dated.then(|| world.now() + Duration::from_secs(seconds));
        Some(hold)
    }

    fn place(&mut self, hold: Hold) -> Result<(), Mistake> {
        if self.holds.iter().any(|other| other.on == hold.on) {
            self.stage().count("overlapping holds");
        }
        self.holds.push(hold.clone());
        let on = &hold.on;
        let counted_as = match hold.way {
            Way::Tag => {
                let value = hold.until.map_or("true".to_owned(), |end| end.to_string());
                self.act(&("operator", format!("tag {on} netmend-hold {value}")));
                // A controller may bring a deleted resource back with the tag still on it.
                self.plot.endings.push(("operator", format!("untag {on} netmend-hold")));
                "holds by tag"
            }
            Way::Policy | Way::Outside => self.deploy().map(|()| "holds by policy")?,
            Way::Rule | Way::Unenforced => self.deploy().map(|()| "protecting rules")?,
            Way::Command => {
                let target = (on != EVERYTHING).then(|| Target::parse(on));
                finish(self.rig.engine().hold(target.as_ref(), hold.until, ""))?;
                "holds by command"
            }
        };
        self.stage().count(counted_as);
        self.tell_the_checker(|| format!("operator: now {hold}"));
        Ok(())
    }

    fn lift(&mut self, hold: &Hold) -> Result<(), Mistake> {
        // `netmend resume` lifts every hold by command on its target, whenever each would end.
        self.holds.retain(|other| (&other.on, other.way) != (&hold.on, hold.way));
        match hold.way {
            Way::Tag => self.act(&("operator", format!("untag {} netmend-hold", hold.on))),
            Way::Policy | Way::Rule | Way::Unenforced | Way::Outside => self.deploy()?,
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
