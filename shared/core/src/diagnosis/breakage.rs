//! The ways in which a path can be broken.

use itertools::Itertools;

use crate::facts::{Known, Vpc};
use crate::id::{ResourceId, Scope, SubnetId};
use crate::model::{Subnet, Table};
use crate::path::{Paths, Pods, Trace};
use crate::report::Resume;
use crate::report::evidence::{Aim, Broken, Evidence, Fault, Proposal};
use crate::report::{Decision, Reason};
use crate::route::Route;

/// A path that does not work, and what would mend it.
pub struct Breakage {
    pub what: Broken,
    pub fix: Option<Proposal>,
}

impl Breakage {
    pub fn is_blackhole(&self) -> bool {
        self.what.reason() == Reason::Blackhole
    }

    pub fn decide(&self, scope: &Scope, about: &ResourceId) -> Decision {
        Decision { proposal: self.fix.clone(), ..Decision::new(scope, about, &self.what) }
    }
}

pub fn to_pods(paths: &Paths<'_, '_>, subnet: &Subnet, pods: &Pods<'_>) -> Known<Option<Breakage>> {
    let trace = paths.to_pods(subnet, pods).checked()?;
    Ok(trace.fault().map(|fault| Breakage {
        what: Broken::Path { aim: pods.aim(), fault: fault.clone() },
        fix: paths.fix(subnet, Some(pods), &trace),
    }))
}

/// A route of an AWS table whose target is gone.
pub fn dead_route(paths: &Paths<'_, '_>, vpc: &Vpc<'_>, table: &Table) -> Known<Option<Breakage>> {
    Ok(paths.dead_route(vpc.network, table)?.map(|route| blackhole(paths, vpc, table, route)))
}

/// A route to a NAT gateway that netmend has deleted. AWS accepts one until the very call.
pub fn route_to_deleted(
    paths: &Paths<'_, '_>,
    vpc: &Vpc<'_>,
    table: &Table,
) -> Known<Option<Breakage>> {
    let deleted = &paths.facts.memory.of(&vpc.network.id).gateways.deleted_nats;
    for route in table.routes.iter().filter(|it| deleted.keys().any(|nat| it.via.is(nat))) {
        if paths.is_dead(vpc.network, route)? {
            return Ok(Some(blackhole(paths, vpc, table, route)));
        }
    }
    Ok(None)
}

fn blackhole(paths: &Paths<'_, '_>, vpc: &Vpc<'_>, table: &Table, route: &Route) -> Breakage {
    let is_on_it = |subnet: &&&Subnet| vpc.table_of(&subnet.id).is_ok_and(|it| it.id == table.id);
    let subnets = vpc.subnets.iter().filter(is_on_it).map(|subnet| subnet.id.clone()).collect();
    Breakage {
        what: Broken::DeadRoute { table: table.id.clone(), route: route.clone(), subnets },
        fix: Some(paths.fix_route(&vpc.network.id, &table.id, route)),
    }
}

/// A default route to a NAT gateway that has no way out itself. Having no default route at all may
/// be meant.
pub fn dead_end(paths: &Paths<'_, '_>, subnet: &Subnet) -> Known<Option<Breakage>> {
    let trace = paths.to_internet(subnet).checked()?;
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
pub fn without_egress<'a>(
    paths: &Paths<'_, 'a>,
    vpc: &Vpc<'a>,
) -> Known<Vec<(&'a SubnetId, Breakage)>> {
    let found = paths.facts.without_egress(&vpc.scope, &vpc.network.id)?;
    let each = found.into_iter().unique_by(|it| it.subnet).map(|it| {
        let (node, table) = (it.node.to_string(), it.table.id.clone());
        let fix = match it.table.routes.iter().find(|route| route.to.is_ipv4_default()) {
            Some(dead) => paths.fix_route(&vpc.network.id, &table, dead),
            None => {
                let subnet = vpc.subnets.iter().find(|own| own.id == *it.subnet);
                let back = subnet.and_then(|it| paths.way_back(it));
                back.unwrap_or_else(|| paths.add_default(&vpc.network.id, &table))
            }
        };
        let nats = it.nats.iter().map(|nat| nat.id.clone()).collect();
        let what = match it.torn_down[..] {
            [] => Broken::NoEgress { node, table, main: it.table.main, nats },
            _ => Broken::LostGateway {
                node,
                table,
                deleted: it.torn_down,
                resume: Resume::of(&vpc.network.id),
            },
        };
        (it.subnet, Breakage { what, fix: Some(fix) })
    });
    Ok(each.collect())
}
