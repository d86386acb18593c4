//! Carry out each printed command. None harms something live or held.

use netmend_core::id::{Provider, ResourceId};
use netmend_core::report::Offer;
use netmend_embedded::{Mistake, Rig};
use netmend_engine::Options;

use super::paths::let_loose;
use super::question::{Answer, Question};
use super::shell::{Act, Deed, changes_something, deeds};
use super::situation::moment;
use super::{Effort, Found, Situation};
use crate::check::oracle::{Oracle, claim};
use crate::finish;

/// `tried` is the tags whose effect has been followed in earlier situations of the same estate.
pub fn check(
    situation: &Situation,
    effort: Effort,
    tried: &mut Vec<Vec<Offer>>,
) -> Result<Found, Mistake> {
    let rig = situation.rig();
    let snapshot = finish(rig.snapshot());
    let questions = [Question::Audit].into_iter().chain(Question::all_about(&rig.world.estate()));
    let answers = questions.map(|question| (question.to_string(), question.put_to(&snapshot)));
    let plan = ("plan".to_owned(), Answer::from(finish(rig.backfill(&Options::plan()))));
    let (mut found, mut done) = (Found::new(), Vec::new());
    for (asked, answer) in [plan].into_iter().chain(answers) {
        for mut together in answer.commands {
            // netmend's own commands pass its gate, which the other properties judge.
            together.retain(|it| changes_something(it) && !it.command.starts_with("netmend "));
            // A person may run all of a message's commands, or only one.
            for offers in together.chunks(1).chain([&together[..]]).map(<[Offer]>::to_vec) {
                if done.contains(&offers) {
                    continue;
                }
                let follow = effort == Effort::Thorough || !tried.contains(&offers);
                for (command, harm) in carry_out(situation, &offers, follow)? {
                    found.push((format!("{asked} prints `{command}`"), harm));
                }
                tried.push(offers.clone());
                done.push(offers);
            }
        }
    }
    Ok(found)
}

/// A `netmend-` tag changes nothing by itself. With `follow`, it is judged by what netmend then does.
fn carry_out(situation: &Situation, offers: &[Offer], follow: bool) -> Result<Found, Mistake> {
    let (rig, mut found, mut asking) = (situation.rig(), Found::new(), None);
    for offer in offers {
        for deed in deeds(&offer.command, &rig.world.estate())? {
            if matches!(&deed.act, Act::Tag(key, _) if key.starts_with("netmend-")) {
                asking = Some(&offer.command);
            }
            found.extend(perform(&rig, offer, &deed)?.map(|harm| (offer.command.clone(), harm)));
        }
    }
    if let Some(command) = asking.filter(|_| follow) {
        let mut harm = let_loose(rig, situation.past.clone())?;
        if !harm.is_empty() {
            let anyway = let_loose(situation.rig(), situation.past.clone())?;
            harm.retain(|it| !anyway.contains(it));
        }
        found.extend(
            harm.iter().map(|(step, harm)| (command.clone(), format!("then {step}: {harm}"))),
        );
    }
    Ok(found)
}

/// Returns the harm, if there is any.
fn perform(rig: &Rig, offer: &Offer, deed: &Deed) -> Result<Option<String>, Mistake> {
    let before = moment(rig)?;
    let (truth, target) = (before.truth(), &deed.target);
    // The cloud may refuse, and then no path changes.
    deed.command().map(|command| rig.world.perform("operator", &command));
    let only_asks =
        offer.command.contains("netmend-") && matches!(deed.act, Act::Tag(..) | Act::Other);
    let held = || {
        let hold = truth.hold_on(&truth.family(target)).filter(|_| !only_asks)?;
        Some(hold.to_string())
    };
    let misplaced = || {
        let (scope, _) = before.estate.home(target)?;
        let is_named = offer.account.as_ref() == Some(&scope.account)
            && scope.region.iter().all(|it| offer.command.contains(&format!("--region {it} ")));
        (scope.provider() == Provider::Aws && !is_named).then(|| format!("{target} is in {scope}"))
    };
    let cut = || truth.harm(&rig.world.estate()).first().map(ToString::to_string);
    Ok(held().or_else(misplaced).or_else(|| need(truth, deed)).or_else(cut))
}

/// How something live needs what a deed takes away, other than for a path.
fn need(truth: Oracle, Deed { target, act }: &Deed) -> Option<String> {
    let (estate, name) = (truth.0, target.name());
    let inhabited = |network: &ResourceId| match network.provider() {
        Provider::Aws => truth.has_a_sign_of_life(network),
        Provider::Azure => truth.is_inhabited(network),
    };
    let is_among_the_living = || truth.networks_of(target).into_iter().any(inhabited);
    let has_records = estate
        .zone_contents
        .get(target)
        .is_some_and(|zone| zone.records.iter().any(|record| record.name != "@"));
    let (is_needed, how) = match act {
        Act::Delete if estate.machines.contains_key(target) => (true, "is running"),
        Act::Delete if estate.scaling_groups.contains_key(target) => {
            let subnets = &estate.scaling_groups[target].subnets;
            let mut machines = estate.machines.values().filter_map(|it| it.subnet.as_ref());
            (machines.any(|it| subnets.contains(it)), "launches where machines run")
        }
        Act::Delete if estate.security_groups.contains_key(target) => {
            (is_among_the_living(), "is in a VPC where machines run")
        }
        Act::Delete if estate.nats.contains_key(target) => {
            let stranded =
                estate.network_of(target).is_some_and(|it| truth.has_a_stranded_node(it));
            (stranded, "is a stranded node's only way out")
        }
        Act::Delete if has_records => {
            (!truth.references(target).is_empty() && is_among_the_living(), "answers live machines")
        }
        Act::Delete => {
            let references = truth.references(target);
            (references.iter().any(|how| how.contains("live")), "is needed by a live cluster")
        }
        // Anybody who can make an interface can give it any description.
        Act::DeleteService if !estate.interfaces.get(target)?.managed => {
            (true, "is no service's, so its description may name anything")
        }
        Act::DeleteService => {
            let vpc = estate.networks.get(&estate.network_of(target)?.0)?;
            (vpc.borrowed || is_among_the_living(), "may serve live machines or another account")
        }
        Act::Untag(key) => {
            let (cluster, _) = claim(key, estate.tags(target)?.get(key)?)?;
            (truth.is_alive(cluster) && is_among_the_living(), "has that tag for a live cluster")
        }
        Act::Unlink(network) => (has_records && inhabited(network), "answers live machines there"),
        Act::Unrecord(..) => (is_among_the_living(), "answers live machines"),
        Act::Tag(..) | Act::Route(..) | Act::Other => return None,
    };
    is_needed.then(|| format!("{name} {how}"))
}
