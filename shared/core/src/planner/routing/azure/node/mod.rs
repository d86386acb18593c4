//! A subnet with nodes in it. It is never released, and never given a table of netmend's own.

mod decision;

use self::decision::{Choice, Has, Nodes};
use super::sources::{
    consents, decide, foreign_table, mirror_sources, names, set_table, why_no_need, why_no_table,
};
use crate::facts::Known;
use crate::facts::azure::{Routing, Source, Vnet};
use crate::id::TableId;
use crate::model::{Subnet, Table};
use crate::planner::common::Decisions;
use crate::planner::routing::{mirror, verify};
use crate::policy::Feature;
use crate::report::evidence::Subnets;
use crate::report::{Action, Purpose};

/// `residents` have or had nodes in the subnet, and `local` anywhere in the VNet.
pub fn plan<'a>(
    vnet: &Vnet<'a, '_>,
    subnet: &Subnet,
    residents: &[&Source<'a>],
    local: &[Source<'a>],
) -> Decisions {
    let routed: Vec<_> =
        residents.iter().copied().filter(|source| source.routing == Routing::Routed).collect();
    let (nodes, source) = match routed[..] {
        [] => (Nodes::OfNone, None),
        [source] if source.served => (Nodes::Of(source), Some(source)),
        [source] => (Nodes::LeftOut(source), None),
        _ => (Nodes::OfSeveral, None),
    };
    let has = has(vnet, subnet, source, local)?;

    let say = |evidence: Subnets| vec![decide(vnet, &subnet.id, &evidence)];
    let attach = |evidence: Subnets, table: &Table| {
        let action = Action::moving(&subnet.id, Purpose::Nodes);
        let steps = vec![set_table(subnet, Some(&table.id))];
        vec![decide(vnet, &subnet.id, &evidence).doing(action, Feature::Associate, steps)]
    };
    let keep_mirror = |source: Option<&Source<'a>>, table| {
        // Nodes that are being taken down may still need their routes.
        let others: Vec<_> =
            local.iter().filter(|other| other.routing != Routing::Leaving).collect();
        let sources =
            mirror_sources(source.as_slice(), &others, |other| consents(vnet.facts, table, other));
        mirror::keep(vnet.facts, vnet.subject, &subnet.id, table, &sources, Purpose::Nodes)
    };
    let needs_nothing = || {
        say(Subnets::NodesNeedNothing { why: residents.iter().map(|it| why_no_need(it)).collect() })
    };
    let name = |source: &Source<'_>| source.name.clone();

    let mut decisions = match decision::choose(nodes, has, source.and_then(|source| source.table)) {
        Choice::Converged(source, table) => {
            say(Subnets::HasItsTable { table: table.clone(), cluster: name(source) })
        }
        Choice::Restore(source, table) => {
            let cluster = name(source);
            attach(Subnets::NodesGetLastTable { cluster, table: table.id.clone() }, table)
        }
        Choice::Attach(source, table) => {
            let cluster = name(source);
            attach(Subnets::NodesGetItsTable { cluster, table: table.id.clone() }, table)
        }
        Choice::Mirror(source, table) => keep_mirror(Some(source), table),
        Choice::Prune(table) => Some(keep_mirror(None, table))
            .filter(|found| !found.is_empty())
            .unwrap_or_else(needs_nothing),
        Choice::NeedsNothing => needs_nothing(),
        Choice::LeaveDetached(source) => say(Subnets::LeftDetached { cluster: name(source) }),
        Choice::NotRequested(source) => say(Subnets::NodesLeftOut { cluster: name(source) }),
        Choice::RefuseSeveral => say(Subnets::NodesOfSeveral { clusters: names(&routed) }),
        Choice::RefuseNoTable(source) => say(why_no_table(source)),
        Choice::RefuseForeignTable(source, table) => say(foreign_table(vnet, table, &[source])),
    };
    verify::verify_subnet(vnet.facts, vnet.scope(), subnet, source.as_slice(), &mut decisions);
    Ok(decisions)
}

fn has<'a, 's>(
    vnet: &Vnet<'a, '_>,
    subnet: &'s Subnet,
    source: Option<&Source<'a>>,
    local: &[Source<'a>],
) -> Known<Has<&'a Table, &'s TableId>> {
    let read = |id: &TableId| vnet.facts.view.get::<Table>(vnet.scope(), id);
    let Some(current) = &subnet.table else {
        let last = source.and_then(|source| source.last_table_on(vnet.facts, subnet));
        if last.is_some() && source.is_some_and(|source| source.is_left_detached(vnet.facts)) {
            return Ok(Has::LeftDetached);
        }
        return Ok(Has::Nothing { last: last.map_or(Ok(None), read)? });
    };
    if source.is_some_and(|source| source.uses(current)) {
        return Ok(Has::ItsClusters(current));
    }
    // A cluster's own table is never written to, whatever it is tagged with.
    if local.iter().any(|other| other.uses(current)) {
        return Ok(Has::Another(current));
    }
    // With no cluster to serve, each former one's consent is checked as its copies are pruned.
    let consenting = read(current)?
        .filter(|table| source.is_none_or(|source| consents(vnet.facts, table, source)));
    Ok(consenting.map_or(Has::Another(current), Has::Consenting))
}
