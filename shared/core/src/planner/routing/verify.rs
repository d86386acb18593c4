//! `converged` means that the path is not broken.

use itertools::Itertools;

use crate::facts::azure::Source;
use crate::facts::{Facts, Known, Vpc};
use crate::guard::Guard;
use crate::id::{ResourceId, Scope, SubnetId};
use crate::model::{Subnet, Table};
use crate::path::{Paths, Pods, Trace};
use crate::report::evidence::{Aim, Broken, Evidence, Fault, Fix, Harm, Unknown};
use crate::report::{Decision, Outcome, Reason};

/// A path that does not work, and what would mend it.
pub struct Breakage {
    pub what: Broken,
    pub fix: Option<Fix>,
}

impl Breakage {
    pub fn is_blackhole(&self) -> bool {
        self.what.reason() == Reason::Blackhole
    }

    pub fn decide(&self, scope: &Scope, about: &ResourceId) -> Decision {
        let mut decision = Decision::new(scope, about, &self.what);
        self.fix.iter().for_each(|fix| decision.finding.offer(fix));
        decision
    }
}

/// A read that failed is not a path that works. What the policy leaves out is merely unknown.
fn checked(trace: Trace) -> Known<Trace> {
    match trace.unread() {
        None | Some(Unknown::Outside { .. }) => Ok(trace),
        Some(why) => Err(why.clone()),
    }
}

fn to_pods(paths: &Paths<'_, '_>, subnet: &Subnet, pods: &Pods<'_>) -> Known<Option<Breakage>> {
    let trace = checked(paths.to_pods(subnet, pods))?;
    Ok(trace.fault().map(|fault| Breakage {
        what: Broken::Path { aim: pods.aim(), fault: fault.clone() },
        fix: paths.fix(subnet, Some(pods), &trace),
    }))
}

/// A route of an AWS table whose target is gone.
pub fn dead_route(paths: &Paths<'_, '_>, vpc: &Vpc<'_>, table: &Table) -> Known<Option<Breakage>> {
    let Some(route) = paths.dead_route(vpc.network, table)? else { return Ok(None) };
    let is_on_it = |subnet: &&&Subnet| vpc.table_of(&subnet.id).is_ok_and(|it| it.id == table.id);
    let subnets = vpc.subnets.iter().filter(is_on_it).map(|subnet| subnet.id.clone()).collect();
    Ok(Some(Breakage {
        what: Broken::DeadRoute { table: table.id.clone(), route: route.clone(), subnets },
        fix: Some(paths.fix_route(&vpc.network.id, &table.id, route)),
    }))
}

/// A default route to a NAT gateway that has no way out itself. Having no default route at all may
/// be meant.
pub fn dead_end(paths: &Paths<'_, '_>, subnet: &Subnet) -> Known<Option<Breakage>> {
    let trace = checked(paths.to_internet(subnet))?;
    Ok(trace.fault().filter(|_| trace.passes_a_nat()).map(|fault| Breakage {
        what: Broken::Path { aim: Aim::Internet, fault: fault.clone() },
        fix: paths.fix(subnet, None, &trace),
    }))
}

/// On Azure a route to `None` may be meant, but one to an address that cannot be reached is not.
pub fn lost_hop(paths: &Paths<'_, '_>, from: &Subnet, aim: Aim, trace: &Trace) -> Option<Breakage> {
    let fault = trace.fault().filter(|fault| matches!(fault, Fault::NoNextHop { .. }))?.clone();
    Some(Breakage { what: Broken::Path { aim, fault }, fix: paths.fix(from, None, trace) })
}

/// Each subnet whose nodes have no way out.
pub fn stranded<'a>(
    facts: &Facts<'a>,
    paths: &Paths<'_, '_>,
    vpc: &Vpc<'a>,
) -> Known<Vec<(&'a SubnetId, Breakage)>> {
    let found = facts.stranded(&vpc.scope, &vpc.network.id)?;
    let each = found.into_iter().unique_by(|it| it.subnet).map(|it| {
        let (node, table) = (it.node.id.to_string(), it.table.id.clone());
        let fix = match it.table.routes.iter().find(|route| route.to.is_ipv4_default()) {
            Some(dead) => paths.fix_route(&vpc.network.id, &table, dead),
            None => paths.add_default(&vpc.network.id, &table),
        };
        let nats = it.nats.iter().map(|nat| nat.id.clone()).collect();
        let what = Broken::Stranded { node, table, main: it.table.main, nats };
        (it.subnet, Breakage { what, fix: Some(fix) })
    });
    Ok(each.collect())
}

/// Turns each of a VPC's `converged` findings into a refusal if its subnet or table loses traffic.
pub fn verify_vpc<'a>(facts: &Facts<'a>, vpc: &Vpc<'a>, decisions: &mut [Decision]) {
    let paths = Paths::new(facts, &vpc.scope);
    let breakage = |id: &ResourceId| {
        if let Some(table) = vpc.tables.iter().find(|table| table.id.0 == *id) {
            return dead_route(&paths, vpc, table);
        }
        let Some(subnet) = vpc.subnets.iter().find(|it| it.id.0 == *id) else { return Ok(None) };
        let mut found = dead_route(&paths, vpc, vpc.table_of(id)?)?;
        found = found.or(dead_end(&paths, subnet)?);
        for cluster in facts.settings(&vpc.scope, id, &subnet.tags).associate {
            found = found.or(to_pods(&paths, subnet, &Pods::on_aws(facts, vpc, &cluster)?)?);
        }
        Ok(found)
    };
    let is_converged = |it: &&mut Decision| it.finding.reason == Reason::Converged;
    for decision in decisions.iter_mut().filter(is_converged) {
        let Some(id) = decision.finding.resource.id().cloned() else { continue };
        match breakage(&id) {
            _ if Guard::ConvergedOnlyIfUnbroken.is_off() => {}
            Ok(None) => {}
            Ok(Some(broken)) => decision.finding.overrule(&broken.decide(&vpc.scope, &id).finding),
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
    let has_more_to_say = |it: &Decision| {
        matches!(it.finding.outcome, Outcome::Refuse | Outcome::Wait)
            || it.finding.reason == Reason::ClusterLeaving
    };
    if decisions.iter().any(has_more_to_say) || Guard::ConvergedOnlyIfUnbroken.is_off() {
        return;
    }
    let steps = || decisions.iter().map(|decision| &decision.finding.steps[..]);
    let (paths, is_done) = (Paths::after(facts, scope, steps()), steps().all(<[_]>::is_empty));
    let way_out = || lost_hop(&paths, subnet, Aim::Internet, &paths.to_internet(subnet));
    let refusal = |source: &Source<'_>| {
        let Some(pods) = Pods::on_azure(source) else { return Ok(None) };
        if let Some(broken) = to_pods(&paths, subnet, &pods)? {
            return Ok(Some(broken.decide(scope, &subnet.id)));
        }
        if let Some(broken) = source.has_nodes_in(subnet).then(way_out).flatten() {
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
    let refusals: Vec<_> = refusals.collect();
    if !refusals.is_empty() {
        decisions.retain(|decision| decision.finding.outcome != Outcome::Ok);
        decisions.splice(..0, refusals);
    }
}
