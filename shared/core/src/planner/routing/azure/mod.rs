//! associate and mirror on Azure: which subnets of a VNet are requested, and what each needs.
//!
//! The facts come first: [`Vnet`] finds the clusters. Each requested subnet then goes down one of
//! two decision tables, [`node`] or [`sibling`].

mod node;
mod sibling;
mod sources;

use std::time::Duration;

use self::sources::decide;
use super::drift;
use crate::facts::azure::{Routing, Source, Vnet};
use crate::facts::{Facts, Subject, read_ahead};
use crate::model::{Network, State, Subnet};
use crate::planner::common::{Decisions, Wanted, bad_tags};
use crate::report::evidence::Subnets;
use crate::report::{Decision, Outcome, Reason};
use crate::step::Step;
use crate::tags::{APP_GATEWAY, Key, NODES};
use crate::time::after;

pub fn plan(facts: &Facts<'_>, subject: &Subject, wanted: &mut Wanted) -> Decisions {
    let Subject { scope, id, .. } = subject;
    let Some(network) = facts.view.get::<Network>(scope, id)? else { return Ok(Vec::new()) };
    let subnets = facts.view.in_network::<Subnet>(scope, &network.id)?;
    for used in subnets.iter().flat_map(|it| [it.table.as_deref(), it.nat.as_deref()]).flatten() {
        if facts.memory.of(used).cleanup.unused.is_some() {
            facts.memory.observe(scope, used, |state| state.cleanup.restart_grace());
        }
    }
    let mut settings = facts.settings(scope, id, &network.tags);
    let mut decisions = bad_tags(scope, id, &settings);
    if facts.effective(scope, id).unknown.is_some() {
        wanted.extend(last_tables(facts, &subnets));
    }
    // The tag on a firewall's table is enough to ask for its subnet, and may be all that a hub has.
    let mut mirrored = Vec::new();
    for subnet in &subnets {
        let clusters = facts.asked_for(scope, subnet);
        settings.associate.extend((!clusters.is_empty()).then(|| subnet.id.name().to_owned()));
        mirrored.extend(clusters);
    }
    // Without its list of clusters, the default would serve ones that were meant to be left out.
    if settings.associate.is_empty() || settings.problem_with(Key::Clusters).is_some() {
        return Ok(decisions);
    }
    let vnet = Vnet { facts, subject, network, subnets, settings, mirrored };
    decisions.extend(unknown_subnets(&vnet));
    // The gate will look for a hold on the group.
    read_ahead(facts.view.group_of(scope, id));

    let mut found = requested(&vnet, wanted);
    if found.as_ref().is_ok_and(Vec::is_empty) {
        found = Ok(vec![decide(&vnet, id, &Subnets::NoneYet)]);
    }
    let associates = |step: &Step| matches!(step, Step::SetTable { .. });
    if found.iter().flatten().any(|decision| decision.finding.steps.iter().any(associates)) {
        // Hints are enough to see that nothing needs doing, but not to change an association.
        found = vnet.search().and(found);
    }
    for remembering in vnet.subnets.iter().map(|subnet| &subnet.id.0).chain([id]) {
        facts.memory.watch(scope, id, remembering);
    }
    let undecided = |decision: &Decision| {
        matches!(decision.finding.reason, Reason::Busy | Reason::IncompleteRead)
    };
    if found.as_ref().map_or(true, |found| found.iter().any(undecided)) {
        wanted.extend(last_tables(facts, &vnet.subnets));
    }
    decisions.extend(found.unwrap_or_else(|unknown| {
        let subnets = vnet.subnets.iter().filter(|subnet| vnet.may_need_table(subnet));
        let ids = subnets.map(|subnet| &subnet.id.0).chain([id]);
        ids.map(|id| decide(&vnet, id, &unknown)).collect()
    }));
    Ok(decisions)
}

/// Whatever a bare subnet last had may yet be put back.
fn last_tables(facts: &Facts<'_>, subnets: &[&Subnet]) -> Wanted {
    let bare = subnets.iter().filter(|subnet| subnet.table.is_none());
    let last = |subnet: &Subnet| facts.memory.of(&subnet.id).association.last_table.clone();
    bare.filter_map(|it| Some((last(it)?, it.id.0.clone()))).collect()
}

fn unknown_subnets(vnet: &Vnet<'_, '_>) -> Vec<Decision> {
    let names = || vnet.subnets.iter().map(|subnet| subnet.id.name());
    let is_unknown = |word: &&String| {
        !word.starts_with('@') && !names().any(|name| name.eq_ignore_ascii_case(word))
    };
    let report = |word: &String| {
        let choices = names().chain([NODES, APP_GATEWAY]).map(str::to_owned).collect();
        decide(vnet, &vnet.network.id, &Subnets::NoSuchSubnet { word: word.clone(), choices })
    };
    vnet.settings.associate.iter().filter(is_unknown).map(report).collect()
}

fn requested<'a>(vnet: &Vnet<'a, '_>, wanted: &mut Wanted) -> Decisions {
    let local = vnet.local_sources()?;
    // A cluster elsewhere that cannot be read does not keep the nodes here from being repaired.
    let remote = vnet.remote_sources(&local);
    let everyone = remote.as_ref().map(|remote| local.iter().chain(remote).collect::<Vec<_>>());
    for source in local.iter().filter(|source| source.needs_routes()) {
        // AKS writes to its table even when no subnet has it.
        let table = source.table.zip(source.cluster);
        wanted.extend(table.map(|(table, cluster)| (table.id.clone(), cluster.id.0.clone())));
    }

    let mut decisions = Vec::new();
    for &subnet in &vnet.subnets {
        // What was a node subnet may have other machines in it, so it is not released as a sibling.
        let node_of = vnet.facts.memory.of(&subnet.id).association.node_of.as_ref();
        let had_nodes =
            |source: &Source<'_>| source.routing == Routing::Gone && node_of == Some(&source.id);
        let residents: Vec<_> =
            local.iter().filter(|it| it.has_nodes_in(subnet) || had_nodes(it)).collect();
        let as_nodes = vnet.asks_for(NODES) && residents.iter().any(|source| source.served);
        if !as_nodes && !vnet.names(subnet) {
            continue;
        }
        let words = vnet.facts.asked_for(vnet.scope(), subnet);
        let found = match (obstacle(vnet, subnet), &everyone) {
            (Some(decision), _) => Ok(vec![decision]),
            (None, _) if !residents.is_empty() => node::plan(vnet, subnet, &residents, &local),
            (None, Ok(sources)) if !words.is_empty() => {
                // The VNet's tags do not speak for a subnet that says which clusters it wants.
                let mut own: Vec<_> = sources.iter().copied().cloned().collect();
                for source in &mut own {
                    source.served = words.iter().any(|word| source.answers_to(word));
                }
                sibling::plan(vnet, subnet, &own.iter().collect::<Vec<_>>())
            }
            (None, Ok(sources)) => sibling::plan(vnet, subnet, sources),
            (None, Err(unknown)) => Err((*unknown).clone()),
        };
        let mut found = found.unwrap_or_else(|unknown| vec![decide(vnet, &subnet.id, &unknown)]);
        remember_subnet(vnet, subnet, &residents, &mut found);
        decisions.extend(found);
    }

    let Ok(sources) = everyone else { return Ok(decisions) };
    let settled = decisions.iter().all(|decision| decision.finding.outcome == Outcome::Ok);
    // The next event then finds the clusters without a search. One that has gone or left kubenet
    // keeps its table here until nothing more is to be done about it.
    let known =
        sources.iter().filter_map(|it| Some((it.id.clone(), it.to_remember(vnet, settled)?)));
    let id = &vnet.network.id;
    vnet.facts.memory.observe(vnet.scope(), id, |state| state.served.clusters = known.collect());

    // With no cluster to serve, each sibling has said so. Otherwise nothing has yet.
    let mut missing = vnet.settings.clusters.clone();
    missing.retain(|word| !sources.iter().any(|source| source.answers_to(word)));
    let serves_some = sources.iter().any(|source| source.served);
    if (serves_some && !missing.is_empty()) || (sources.is_empty() && decisions.is_empty()) {
        let advice = sibling::not_found(vnet, &sources, missing);
        decisions.extend(advice.map(|advice| decide(vnet, &vnet.network.id, &advice)));
    }
    Ok(decisions)
}

fn obstacle(vnet: &Vnet<'_, '_>, subnet: &Subnet) -> Option<Decision> {
    if subnet.is_reserved() && vnet.facts.asked_for(vnet.scope(), subnet).is_empty() {
        return Some(decide(vnet, &subnet.id, &Subnets::Reserved { subnet: subnet.id.clone() }));
    }
    let state = vnet.network.state;
    // A subnet write now could cancel the operation that is running on the VNet.
    (state != State::Ready).then(|| {
        let mut decision =
            decide(vnet, &subnet.id, &Subnets::VnetBusy { vnet: vnet.network.id.clone(), state });
        if matches!(state, State::Creating | State::Updating) {
            decision.finding.until = Some(after(vnet.facts.now, Duration::from_secs(1)));
        }
        decision
    })
}

fn remember_subnet(
    vnet: &Vnet<'_, '_>,
    subnet: &Subnet,
    residents: &[&Source<'_>],
    decisions: &mut [Decision],
) {
    let node_of = residents.iter().min_by_key(|it| !it.needs_routes()).map(|it| it.id.clone());
    let current = (&subnet.id, subnet.table.as_ref());
    drift::track_subnet(vnet.facts, vnet.subject, current, node_of.is_some(), decisions);
    if subnet.table.is_some() {
        vnet.facts.memory.observe(vnet.scope(), &subnet.id, |state| {
            // A table that netmend only put back is not netmend's to take away.
            state.association.attached.retain(|_, _| node_of.is_none());
            state.association.node_of = node_of;
        });
    }
}
