//! Playing one row under some holds.

use std::fmt;
use std::time::Duration;

use netmend_core::id::Provider;
use netmend_core::report::{Finding, FixRequest, Reason};
use netmend_embedded::{Call, EVERYTHING, Mistake, Rig, World};
use netmend_engine::Options;
use netmend_simulation::finish;
use strum::IntoEnumIterator;

use crate::write::Write;

const SETTINGS: &str = r#"
    enforce = ["associate", "group", "mirror", "cleanup", "teardown"]
    limits = { settle = "0s", grace = "1h", address_grace = "1h", teardown_grace = "1h" }
"#;

/// One cloud's rows, and what they have in common.
pub struct Cloud {
    pub provider: Provider,
    pub rows: &'static [Row],
    /// The parents of every row's write.
    pub parents: &'static [&'static str],
    /// Sketches of what stands beside every row's network and has nothing to do with it.
    pub bystanders: &'static [&'static str],
    /// The bystanders' names.
    pub unrelated: &'static [&'static str],
}

/// A network in which netmend is about to make one kind of write.
pub struct Row {
    pub title: &'static str,
    pub write: Write,
    /// The parts of its sketch.
    pub sketch: &'static [&'static str],
    /// What happens before the hold is placed: another writer's commands, `sweep`, and `wait`,
    /// which outlasts any grace period.
    pub before: &'static [&'static str],
    /// A hold on any of these must stop the write.
    pub parents: &'static [&'static str],
    /// A hold on any of these must not.
    pub unrelated: &'static [&'static str],
}

#[derive(Clone, Copy, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
enum Way {
    Tag,
    Policy,
    Command,
}

#[derive(Clone, Copy)]
pub struct Hold {
    on: &'static str,
    way: Way,
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} held by {}", self.on, self.way)
    }
}

impl Hold {
    /// Every way of holding each of these.
    pub fn all_on(world: &World, names: &[&'static str]) -> Result<Vec<Self>, Mistake> {
        let mut holds = Vec::new();
        for &on in names {
            // A misspelt name would hold nothing, and so pass for an unrelated one.
            world.target(on)?;
            let is_possible = |way: &Way| match way {
                Way::Tag => world.takes_tags(on),
                Way::Policy => on != EVERYTHING,
                Way::Command => true,
            };
            holds.extend(Way::iter().filter(is_possible).map(|way| Self { on, way }));
        }
        Ok(holds)
    }
}

pub struct Played {
    /// Whether the row's write was sent.
    pub written: bool,
    findings: Vec<Finding>,
}

impl Played {
    pub fn says_held(&self) -> bool {
        self.findings.iter().any(|finding| finding.reason == Reason::Held)
    }

    /// The request that names whatever was written to.
    pub fn request(&self) -> FixRequest {
        let written = || self.findings.iter().filter(|it| !it.steps.is_empty());
        let delete = written().any(Finding::deletes);
        let targets = written().map(|it| it.resource.to_string()).collect();
        FixRequest { targets, delete, now: delete, addresses: delete }
    }

    pub fn reasons(&self) -> String {
        let each = self.findings.iter().map(|f| format!("{} {}", f.reason, f.resource));
        each.collect::<Vec<_>>().join(", ")
    }
}

impl Row {
    /// With a `request`, `netmend fix` runs in place of the function, and nothing is enforced.
    pub fn play(
        &self,
        cloud: &Cloud,
        request: Option<&FixRequest>,
        holds: &[Hold],
    ) -> Result<Played, Mistake> {
        let mut rig = self.prepare(cloud)?;
        let mut settings = if request.is_some() { "" } else { SETTINGS }.to_owned();
        for Hold { on, way } in holds {
            match way {
                Way::Tag => {
                    rig.world.perform("operator", &format!("tag {on} netmend-hold true"))?
                }
                Way::Policy => {
                    settings +=
                        &format!("[[tags]]\nresource = {on:?}\nvalues.netmend-hold = 'true'\n");
                }
                Way::Command => finish(rig.hold(on))?,
            }
        }
        rig.policy = rig.world.policy(&settings)?;
        rig.world.take_calls();

        let findings = if let Some(request) = request {
            finish(rig.fix(request))?.findings
        } else {
            // An event leads to fewer reads than a sweep, so either could miss a parent.
            let options = Options::apply();
            let events = finish(rig.deliver(&rig.world.take_events(), &options))?.findings;
            [events, finish(rig.backfill(&options)).findings].concat()
        };
        let is_it = |call: &Call| match call {
            Call::Write { step, .. } => Write::of(step) == Some(self.write),
            Call::Read { .. } => false,
        };
        Ok(Played { written: rig.world.calls().iter().any(is_it), findings })
    }

    /// The network just before the holds are placed.
    pub fn prepare(&self, cloud: &Cloud) -> Result<Rig, Mistake> {
        let world = World::sketch(&format!("[{}]\n{}", cloud.provider, self.sketch.join("\n")))?;
        for sketch in cloud.bystanders {
            world.add("terraform", &toml::from_str(&format!("[{}]\n{sketch}", cloud.provider))?)?;
        }
        let rig = Rig::new(world.clone(), world.policy(SETTINGS)?);
        for command in self.before {
            match *command {
                "sweep" => {
                    if finish(rig.backfill(&Options::apply())).has_failures() {
                        return Err(Mistake("a sweep before the hold fails".into()));
                    }
                    world.take_events();
                }
                "wait" => world.advance(Duration::from_hours(2)),
                command => world.perform("other", command)?,
            }
        }
        Ok(rig)
    }
}
