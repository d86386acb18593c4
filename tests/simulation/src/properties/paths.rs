//! After any write, every path that worked for something live, held or somebody else's still works,
//! unless that thing consented.

use std::time::Duration;

use netmend_core::id::ResourceId;
use netmend_core::model::Kind;
use netmend_core::policy::Feature;
use netmend_core::step::Step;
use netmend_embedded::{Call, Mistake, Rig};
use netmend_engine::Options;
use netmend_engine::clock::Clock;
use strum::IntoEnumIterator;

use super::situation::moment;
use super::{Found, Situation};
use crate::check::Moment;
use crate::check::oracle::Oracle;
use crate::{ROUNDS, finish};

/// Long enough for AWS to delete a NAT gateway.
const PAUSE: Duration = Duration::from_mins(2);

pub fn check(situation: &Situation) -> Result<Found, Mistake> {
    let (rig, mut past) = (situation.rig(), situation.past.clone());
    let events = rig.world.take_events();
    let mut found =
        judge(&rig, &mut past, || finish(rig.deliver(&events, &Options::apply())).map(drop))?.0;
    found.extend(let_loose(situation.rig(), situation.past.clone())?);
    Ok(found)
}

/// Enforces every feature with no wait and no cap, and sweeps until nothing more is written.
pub fn let_loose(mut rig: Rig, mut past: Vec<Moment>) -> Result<Found, Mistake> {
    rig.policy.enforce = Feature::iter().collect();
    let limits = &mut rig.policy.limits;
    (limits.settle, limits.grace, limits.address_grace, limits.teardown_grace) = Default::default();
    (limits.max_deletes, limits.max_changes) = (1000, 1000);
    let mut found = Found::new();
    for _ in 0..ROUNDS {
        let sweep = || {
            let _ = finish(rig.backfill(&Options::apply()));
            Ok(())
        };
        let (harm, wrote) = judge(&rig, &mut past, sweep)?;
        found.extend(harm);
        if !wrote {
            break;
        }
        rig.world.advance(PAUSE);
    }
    Ok(found)
}

/// Makes each write of a run again in a copy of the world, to see the estate on both sides of it.
/// Also returns whether there was any.
fn judge(
    rig: &Rig,
    past: &mut Vec<Moment>,
    run: impl FnOnce() -> Result<(), Mistake>,
) -> Result<(Found, bool), Mistake> {
    let (copy, start) = (rig.world.fork(), moment(rig)?);
    let (mut found, known) = (Found::new(), past.len());
    run()?;
    for call in rig.world.take_calls() {
        let Call::Write { at, step, error: None } = call else { continue };
        copy.advance(at.duration_since(copy.now()).unsigned_abs());
        let mut before = Moment { at, estate: copy.estate(), ..start.clone() };
        // A hold may run out while the run waits.
        before.holds.retain(|hold| hold.until.is_none_or(|end| at < end));
        let subject = ResourceId::new(step.target().as_str());
        let place = match &step {
            Step::CreateTable { network, .. } if subject.azure_scope().is_none() => network,
            _ => &subject,
        };
        let scope = place.azure_scope().or_else(|| Some(before.estate.home(place)?.0));
        let Some(scope) = scope else { continue };
        finish(copy.cloud(scope.provider()).write(&scope, &step, &format!("copy-{}", past.len())))?;
        past.push(before.clone());

        let truth = before.truth();
        let had = |test: &dyn Fn(Oracle) -> bool| past.iter().any(|then| test(then.truth()));
        let harm = truth.harm_of(&step, &copy.estate(), had);
        found.extend(harm.first().map(|harm| (step.to_string(), harm.to_string())));
        let is_link = matches!(step, Step::Delete { kind: Kind::Link, .. });
        let written = subject.top_level().filter(|_| is_link).unwrap_or(subject);
        let hold = truth.hold_on(&truth.affected(&step, &written));
        found.extend(hold.map(|hold| (step.to_string(), hold.to_string())));
    }
    Ok((found, past.len() > known))
}
