//! Break one thing. Each synthetic estate starts healthy, and loses or gains one route, association,
//! peering, gateway, address or rule at a time. An oracle of the tests' own says whether a flow that
//! the cluster needs has broken. The audit must agree, and the commands that it prints must mend it.

#![allow(clippy::unwrap_used, clippy::panic)]

mod breaks;
mod healthy;
mod mending;
mod oracle;
mod tally;

use netmend_core::views::audit::{Audit, Topic};
use netmend_embedded::{Estate, Mistake, Rig, World};
use netmend_simulation::finish;

use breaks::Break;
use healthy::Healthy;
use mending::Mended;
use oracle::Truth;
use tally::Tally;

fn audit(rig: &Rig) -> Audit {
    finish(rig.snapshot()).audit(&rig.policy)
}

fn is_clean(audit: &Audit) -> bool {
    let summary = audit.summary();
    (summary.broken, summary.unknown) == (0, 0)
}

/// What an audit calls broken or unknown, for a failure's message.
fn said(audit: &Audit) -> String {
    let broken = audit.about(Topic::Broken).map(|it| ("broken", &it.finding.message));
    let unknown = audit.unknown.iter().map(|it| ("unknown", &it.message));
    broken.chain(unknown).map(|(verdict, message)| format!("\n    {verdict}: {message}")).collect()
}

fn rig_on(estate: &Estate, healthy: &Healthy) -> Rig {
    let scopes = estate.scopes().into_iter().map(|it| (it.clone(), estate.resources(it)));
    Rig::new(World::new(scopes.collect(), healthy.now), healthy.policy.clone())
}

#[test]
fn a_healthy_estate_audits_clean() {
    let mut faults = Vec::new();
    for healthy in Healthy::all() {
        let name = &healthy.name;
        assert_eq!(healthy.needs.judge(&healthy.estate), Truth::Sound, "{name}");
        let audit = audit(&rig_on(&healthy.estate, &healthy));
        let summary = audit.summary();
        // Only a flow through a hub's firewall is another's to decide.
        let delegates = summary.delegated > 0;
        if !is_clean(&audit)
            || summary.wasted > 0
            || summary.checked == 0
            || delegates != name.ends_with("-hub")
        {
            faults.push(format!("{name}: {summary:?}{}", said(&audit)));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_audit_finds_each_break_and_its_commands_mend_it() {
    let estates = Healthy::all();
    let mut tally = Tally::default();
    std::thread::scope(|scope| {
        let each = Vec::from_iter(estates.iter().map(|it| scope.spawn(|| break_each(it))));
        each.into_iter().for_each(|it| tally.add(it.join().unwrap()));
    });
    println!("{tally}");
    assert!(tally.faults.is_empty(), "{}", tally.faults.join("\n"));
    // Without a floor, an audit that printed no command at all would pass.
    for (what, least) in [("broke a flow", 380), ("harmless", 210), ("mended by command", 200)] {
        assert!(tally.of(what) >= least, "too few of {what}");
    }
}

fn break_each(healthy: &Healthy) -> Tally {
    let mut tally = Tally::default();
    tally.count("estates");
    for it in breaks::of(&healthy.estate) {
        tally.count("breaks");
        if let Err(Mistake(fault)) = try_one(healthy, &it, &mut tally) {
            tally.faults.push(format!("{}: {} ({}): {fault}", healthy.name, it.kind, it.subject));
        }
    }
    tally
}

fn try_one(healthy: &Healthy, it: &Break, tally: &mut Tally) -> Result<(), Mistake> {
    let (truth, rig) = (healthy.needs.judge(&it.estate), rig_on(&it.estate, healthy));
    let audit = audit(&rig);
    let fault = |what: &str| Err(Mistake(format!("{what}{}", said(&audit))));
    let Truth::Broke { flow, hidden } = truth else {
        tally.count("harmless");
        return if is_clean(&audit) {
            Ok(())
        } else {
            fault("it is harmless, but the audit objects")
        };
    };
    tally.count("broke a flow");
    if is_clean(&audit) {
        return fault(&format!("the audit is clean, but it broke {flow}"));
    }
    if audit.summary().broken == 0 {
        let Some(why) = hidden else {
            return fault(&format!("the audit is only unsure, but it plainly broke {flow}"));
        };
        tally.count_kind("reported unknown", &format!("{why}; {}", it.kind));
        return Ok(());
    }
    tally.count("reported broken");
    match mending::mend(&rig, audit, &healthy.needs)? {
        Mended::ByCommand => tally.count("mended by command"),
        Mended::InWords => tally.count_kind("advice in words", it.kind),
    }
    Ok(())
}
