//! `converged` means that the path is not broken.

use std::collections::BTreeMap;

use crate::diagnosis::{
    Breakage, dead_end, dead_route, lost_hop, to_pods, unrouted_on_aws, unrouted_on_azure,
};
use crate::facts::azure::Source;
use crate::facts::{Changes, Facts, Known, Vpc, read_ahead};
use crate::guard::Guard;
use crate::id::{ResourceId, Scope};
use crate::model::Subnet;
use crate::path::{Paths, Pods};
use crate::report::evidence::{Aim, Broken, Harm, Unknown};
use crate::report::{Decision, Outcome, Reason};

/// Turns each of a VPC's `converged` findings into a refusal if its subnet or table loses traffic.
pub fn verify_vpc<'a>(facts: &Facts<'a>, vpc: &Vpc<'a>, decisions: &mut [Decision]) {
    let paths = Paths::new(facts, &vpc.scope);
    let refusal = |id: &ResourceId| -> Known<_> {
        let decide = |broken: Breakage| broken.decide(&vpc.scope, id);
        if let Some(table) = vpc.tables.iter().find(|table| table.id.0 == *id) {
            return Ok(dead_route(&paths, vpc, table)?.map(decide));
        }
        let Some(subnet) = vpc.subnets.iter().find(|it| it.id.0 == *id) else { return Ok(None) };
        let mut found = dead_route(&paths, vpc, vpc.table_of(id)?)?;
        found = found.or(dead_end(&paths, subnet)?);
        let mut lacking = Vec::new();
        for cluster in facts.settings(&vpc.scope, id, &subnet.tags).associate {
            found = found.or(to_pods(&paths, subnet, &Pods::on_aws(facts, vpc, &cluster)?)?);
            lacking.extend(unrouted_on_aws(facts, vpc, &cluster)?);
        }
        let unrouted = track_unrouted(facts, &vpc.scope, id, &lacking).pop();
        Ok(found.map(decide).or(unrouted))
    };
    let is_converged = |it: &&mut Decision| it.finding.reason == Reason::Converged;
    for decision in decisions.iter_mut().filter(is_converged) {
        let Some(id) = decision.finding.resource.id().cloned() else { continue };
        match refusal(&id) {
            _ if Guard::ConvergedOnlyIfUnbroken.is_off() => {}
            Ok(None) => {}
            Ok(Some(refusal)) => *decision = refusal,
            Err(unknown) => decision.finding.overrule(&unknown),
        }
    }
}

/// Adds a refusal if an Azure subnet would not reach these pods even after its steps. The steps
/// stay, so that the path works as soon as the rest of it is mended.
pub fn verify_subnet(
    facts: &Facts<'_>,
    scope: &Scope,
    subnet: &Subnet,
    serving: &[&Source<'_>],
    decisions: &mut Vec<Decision>,
) {
    let lacking: Vec<_> = serving.iter().filter_map(|it| unrouted_on_azure(it, None)).collect();
    let unrouted = track_unrouted(facts, scope, &subnet.id, &lacking);
    let has_more_to_say = |it: &Decision| {
        matches!(it.finding.outcome, Outcome::Refuse | Outcome::Wait)
            || it.finding.reason == Reason::ClusterLeaving
    };
    if decisions.iter().any(has_more_to_say) || Guard::ConvergedOnlyIfUnbroken.is_off() {
        return;
    }
    let (steps, mut changes) =
        (|| decisions.iter().flat_map(|it| &it.finding.steps), Changes::default());
    // The steps were made from the tables that they change, so those have been read.
    read_ahead(changes.add(&facts.view, scope, steps()));
    let (paths, is_done) = (Paths::after(facts, scope, &changes), steps().next().is_none());
    let way_out =
        || Ok(lost_hop(&paths, subnet, Aim::Internet, &paths.to_internet(subnet).checked()?));
    let refusal = |source: &Source<'_>| {
        let Some(pods) = Pods::on_azure(source) else { return Ok(None) };
        if let Some(broken) = to_pods(&paths, subnet, &pods)? {
            return Ok(Some(broken.decide(scope, &subnet.id)));
        }
        if let Some(broken) = source.has_nodes_in(subnet).then(way_out).transpose()?.flatten() {
            return Ok(Some(broken.decide(scope, &subnet.id)));
        }
        // The gate stops a change that would do this, but a peering or a node can come later.
        if is_done
            && !source.has_nodes_in(subnet)
            && let Some((route, peer)) = paths.taken_by(&pods, subnet)?
            && let Some(consent) = facts.consent_to_route_change(scope, subnet)?
        {
            let takes = Harm::Takes { route, peer, consent };
            return Ok(Some(Decision::new(scope, &subnet.id.0, &takes)));
        }
        Ok(None)
    };
    // A repair does not wait for a read that only says how well it will work.
    let failed = |why: Unknown| is_done.then(|| Decision::new(scope, &subnet.id.0, &why));
    let refusals = serving.iter().filter_map(|source| refusal(source).unwrap_or_else(failed));
    let mut refusals: Vec<_> = refusals.collect();
    if refusals.is_empty() && is_done {
        refusals = unrouted;
    }
    if !refusals.is_empty() {
        decisions.retain(|decision| decision.finding.outcome != Outcome::Ok);
        decisions.splice(..0, refusals);
    }
}

/// A refusal for each cluster that has nodes with no pod route. A new node takes a moment to get one,
/// so each says since when, and the engine leaves it to a later sweep to alert.
fn track_unrouted(
    facts: &Facts<'_>,
    scope: &Scope,
    subnet: &ResourceId,
    lacking: &[Breakage],
) -> Vec<Decision> {
    let (earlier, mut seen) = (&facts.memory.of(subnet).unrouted.since, BTreeMap::new());
    let mut refusals = Vec::new();
    for broken in lacking {
        let Broken::Unrouted { nodes } = &broken.what else { continue };
        let dated = |it: &String| (it.clone(), earlier.get(it).copied().unwrap_or(facts.now));
        let dated: Vec<_> = nodes.suspects().iter().map(dated).collect();
        let mut refusal = broken.decide(scope, subnet);
        refusal.finding.unconfirmed_since = dated.iter().map(|(_, since)| *since).min();
        refusals.push(refusal);
        seen.extend(dated);
    }
    facts.memory.observe(scope, subnet, |state| state.unrouted.since = seen);
    refusals
}
