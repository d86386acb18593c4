//! Scenario files, and playing them. `tests/scenarios/README.md` has the format.

use std::time::Duration;

use netmend_core::inventory::Read;
use netmend_core::report::{Outcome, Reason, Report, Status};
use netmend_core::snapshot::Snapshot;
use netmend_core::views::audit::Topic;
use serde::Deserialize;

use crate::expectation::Expectations;
use crate::{Call, Fault, Mistake, Picture, Rig, Scene, Sketch, Transcript, Trigger, World, parse};
use netmend_engine::Options;
use netmend_engine::ledger::Ledger;
use netmend_engine::notice::NoticeKind;

/// How long a function waits for `settling` and `busy`, unless an act says otherwise.
const PATIENCE: Duration = Duration::from_mins(2);

/// netmend's own events may finish a job in steps. This many generations of them are a loop.
const ECHOES: usize = 4;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    #[serde(skip)]
    pub name: String,
    pub title: String,
    pub about: String,
    policy: toml::Table,
    #[serde(flatten)]
    network: Sketch,
    act: Vec<Act>,
    #[serde(skip)]
    snapshot: Option<Snapshot>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Act {
    say: String,
    by: Option<String>,
    r#do: Vec<String>,
    #[serde(flatten)]
    additions: Sketch,
    policy: toml::Table,
    run: Option<Trigger>,
    #[serde(with = "humantime_serde")]
    patience: Option<Duration>,
    repeat: Option<usize>,
    #[serde(flatten)]
    expectations: Expectations,
}

macro_rules! stories {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../stories/", $name, ".toml")))),*]
    };
}

/// The scenarios that `netmend demo` plays.
pub fn stories() -> Result<Vec<Scenario>, Mistake> {
    let stories = stories![
        "gateway-without-routes",
        "terraform-strips-the-table",
        "capz-leftovers",
        "dead-cluster",
        "named-tables",
        "named-tables-under-capa",
        "firewall-and-gateway",
        "letting-go"
    ];
    stories.into_iter().map(|(name, text)| Scenario::parse(name, text)).collect()
}

/// The small mixed estate that `netmend demo` audits.
pub fn tour() -> Result<Rig, Mistake> {
    Rig::sketch(include_str!("../tour.toml"), "")
}

impl Scenario {
    pub fn parse(name: &str, text: &str) -> Result<Self, Mistake> {
        Ok(Self { name: name.into(), ..toml::from_str(text)? })
    }

    /// One backfill of a snapshot's estate, under its own policy, ledger and failed reads.
    pub fn of_snapshot(name: &str, snapshot: Snapshot) -> Self {
        Self {
            name: name.into(),
            title: format!("Snapshot {name}"),
            about: format!("Taken at {}.", snapshot.taken),
            act: vec![Act { say: "The estate as it was read.".into(), ..Act::default() }],
            snapshot: Some(snapshot),
            ..Self::default()
        }
    }

    pub async fn play(&self) -> Result<Transcript, Mistake> {
        self.play_on(Ledger::in_memory(), |_| {}).await
    }

    /// Plays with this empty ledger. `watch` sees the installation twice each time that an act is
    /// played: before the act's commands, and before netmend runs.
    pub async fn play_on(
        &self,
        ledger: Ledger,
        mut watch: impl FnMut(&Rig),
    ) -> Result<Transcript, Mistake> {
        let mut rig = self.rig(ledger).await?;
        let network = Picture::of(&rig.world.estate());
        let (mut settings, mut scenes, mut surprises) =
            (self.policy.clone(), Vec::new(), Vec::new());
        for (number, act) in (1..).zip(&self.act) {
            if !act.policy.is_empty() {
                settings.extend(act.policy.clone());
                rig.policy = rig.world.policy(&settings.to_string())?;
            }
            let scene = act.play(&rig, &mut watch).await?;
            if self.snapshot.is_none() {
                let wrong = act.expectations.check(&rig.world, &scene)?;
                surprises.extend(wrong.into_iter().map(|what| format!("act {number}: {what}")));
            }
            scenes.push(scene);
        }
        let second_plan = rig.backfill(&Options::plan()).await;
        let left = second_plan.findings.iter().filter(|f| f.status == Some(Status::Planned));
        surprises
            .extend(left.map(|f| format!("the second plan would change {}", f.resource.name())));
        let audit = rig.snapshot().await.audit(&rig.policy);
        let broken: Vec<_> = audit.about(Topic::Broken).map(|it| it.finding.clone()).collect();
        let converged = second_plan.findings.iter().filter(|f| f.reason == Reason::Converged);
        let both = converged.filter(|f| broken.iter().any(|it| it.resource == f.resource));
        surprises.extend(both.map(|f| format!("{} is converged and broken", f.resource.name())));
        let (title, about) = (self.title.clone(), self.about.clone());
        Ok(Transcript { title, about, network, scenes, second_plan, broken, surprises })
    }

    async fn rig(&self, ledger: Ledger) -> Result<Rig, Mistake> {
        let Some(snapshot) = &self.snapshot else {
            let world = World::build(&self.network)?;
            let policy = world.policy(&self.policy.to_string())?;
            let mut rig = Rig::new(world, policy);
            rig.ledger = ledger;
            return Ok(rig);
        };
        let world = World::new(snapshot.inventory.scopes.clone(), snapshot.taken);
        for (query, read) in &snapshot.inventory.reads {
            match read {
                Read::Complete => {}
                Read::Partial(_) | Read::Failed(_) | Read::NotAllowed(_) => {
                    world.inject(Fault::Unknown(query.clone()))
                }
            }
        }
        let mut rig = Rig::new(world, snapshot.policy.clone());
        rig.ledger = ledger;
        let Rig { ledger, world, .. } = &rig;
        for (account, saved) in &snapshot.books {
            let mut saved = saved.clone();
            saved.upgrade();
            ledger.pages(account).update(world, |book| book.clone_from(&saved)).await?;
        }
        let mut holds = ledger.holds().await?;
        ledger.update(world, &mut holds, |holds| holds.clone_from(&snapshot.holds)).await?;
        Ok(rig)
    }
}

impl Act {
    async fn play(&self, rig: &Rig, watch: &mut impl FnMut(&Rig)) -> Result<Scene, Mistake> {
        let world = &rig.world;
        let by = self.by.as_deref().unwrap_or("operator");
        let options = Options { patience: self.patience.unwrap_or(PATIENCE), ..Options::apply() };
        let acted = !self.r#do.is_empty() || self.additions != Sketch::default();
        let trigger = self.run.unwrap_or(if acted { Trigger::Events } else { Trigger::Backfill });
        let mut scene = Scene::new(&self.say, trigger);
        for _ in 0..self.repeat.unwrap_or(1) {
            watch(rig);
            let before = Picture::of(&world.estate());
            for command in &self.r#do {
                perform(rig, by, command).await?;
            }
            world.add(by, &self.additions)?;
            let disturbed = Picture::of(&world.estate());
            watch(rig);
            let events = world.take_events();
            scene.hear(match trigger {
                Trigger::Events => rig.deliver(&events, &options).await?,
                Trigger::Backfill => rig.backfill(&options).await,
                Trigger::Audit => {
                    let entries = rig.snapshot().await.audit(&rig.policy).entries;
                    Report::new(entries.into_iter().map(|entry| entry.finding).collect())
                }
            });
            scene.events.extend(
                events.iter().filter(|_| trigger == Trigger::Events).map(ToString::to_string),
            );
            for generation in 0.. {
                let echoes = world.take_events();
                if echoes.is_empty() {
                    break;
                } else if generation == ECHOES {
                    return Err(Mistake("netmend's own events keep it writing".into()));
                }
                let mut findings = rig.deliver(&echoes, &options).await?.findings;
                findings
                    .retain(|finding| finding.outcome == Outcome::Change || finding.is_failure());
                scene.hear(Report::new(findings));
            }
            scene.see(&before, &disturbed, &Picture::of(&world.estate()));
        }
        scene.writes =
            world.take_calls().iter().filter(|call| matches!(call, Call::Write { .. })).count();
        let alerts =
            rig.take_notices().into_iter().filter(|notice| notice.kind == NoticeKind::Breaker);
        scene.notices =
            alerts.map(|n| format!("{} {}", n.finding.reason, n.finding.resource.name())).collect();
        Ok(scene)
    }
}

async fn perform(rig: &Rig, by: &str, command: &str) -> Result<(), Mistake> {
    match command.split_once(' ') {
        Some(("wait", time)) => rig.world.advance(*parse::<humantime::Duration>(time)?),
        Some(("hold", name)) => rig.hold(name).await?,
        Some(("resume", name)) => rig.resume(name).await?,
        _ => rig.world.perform(by, command)?,
    }
    Ok(())
}
