//! What would make a broken flow work. A command is offered only once the flow has been followed
//! again in the estate as that command would leave it.

use super::opening::Opening;
use super::way_out::has_a_blank;
use crate::facts::{Changes, Known, View};
use crate::flow::{Flow, Flows, Stuck, Trip};
use crate::id::{NetworkId, ResourceId, Scope, TableId, TableRef};
use crate::model::{Acl, Interface, Kind, Network, Nic, Nsg, Peering, SecurityGroup};
use crate::path::{End, Paths, Pods, Trace};
use crate::report::evidence::{Aim, Fault, Obstacle, Proposal, Remedy, Sieve};
use crate::report::{Command, NewRule};
use crate::route::{Route, RouteChange};
use crate::step::Step;

/// Past this many faults in a row, a list of commands is no longer a help.
const MOST_FAULTS: usize = 30;

/// The changes that together mend a flow, each with the scope that it is in, and the estate as they
/// are shown to leave it. `names_port` says that a person asked about one port, and so wants no more
/// than that opened.
pub fn mend(
    now: &Flows<'_, '_>,
    start: &Changes,
    (flow, aim): (&Flow<'_>, &Aim),
    names_port: bool,
) -> (Vec<(Scope, Proposal)>, Option<Changes>) {
    let (mut changes, mut parts) = (start.clone(), Vec::<(Scope, Proposal)>::new());
    loop {
        let flows = now.after(&changes);
        let trip = flows.follow(flow);
        let Some((trip, (fault, stuck))) =
            trip.as_ref().and_then(|it| Some((it, it.fault.clone().zip(it.stuck)?)))
        else {
            return (parts, Some(changes.clone()));
        };
        let paths = Paths::after(now.facts, stuck.scope, &changes);
        let pods = flow.targets.iter().find_map(|it| it.pods.as_ref()).map(|(pods, _)| &**pods);
        let next = if let Fault::Flow { why } = &fault {
            past(&flows, (flow, aim), (trip, why), names_port)
        } else {
            let trace = Trace { legs: trip.legs.clone(), end: End::Broken(fault.clone()) };
            paths.fix(stuck.subnet, pods, &trace)
        };
        let scope = trip
            .denial
            .as_ref()
            .filter(|_| matches!(fault, Fault::Flow { .. }))
            .map_or(stuck.scope, |it| it.host.account())
            .clone();
        let mut further = changes.clone();
        let commands = next.as_ref().map_or(&[][..], |it| &it.commands);
        let is_shown = !commands.is_empty()
            && !parts.iter().any(|(_, it)| it.commands == commands)
            && parts.len() < MOST_FAULTS
            && commands
                .iter()
                .all(|it| carry_out(&mut further, &paths, (stuck, pods), it) == Ok(true));
        match (next, parts.first()) {
            (Some(next), _) if is_shown => parts.push((scope, next)),
            (next, None) => return (Vec::from_iter(next.map(|it| (scope, it))), None),
            (_, Some((scope, first))) => {
                let remedy =
                    Remedy::NotEnough { first: first.remedy.clone().into(), then: fault.into() };
                return (vec![(scope.clone(), Proposal::new(remedy, []))], None);
            }
        }
        drop((paths, flows));
        changes = further;
    }
}

/// The way past an obstacle.
fn past<'f>(
    flows: &Flows<'f, '_>,
    (flow, aim): (&Flow<'f>, &Aim),
    (trip, why): (&Trip<'f>, &Obstacle),
    names_port: bool,
) -> Option<Proposal> {
    let Stuck { scope, subnet, .. } = trip.stuck?;
    let paths = flows.paths(scope);
    let other = |what| Some(Proposal::new(Remedy::Other { what }, []));
    let what = match why {
        Obstacle::Denied { .. } => {
            let denial = trip.denial.as_ref()?;
            let peer = if denial.inbound { denial.source } else { denial.to };
            let is_by_default = matches!(denial.by, Sieve::SubnetNsg { .. } | Sieve::NicNsg { .. })
                && denial.priority.is_some_and(|it| it > 4096);
            let shut = flows
                .peering_without_access(&denial.host, peer)
                .filter(|_| is_by_default && !names_port);
            return match shut {
                Some(peering) => {
                    let id = peering.id(&denial.host.subnet.network);
                    Some(Proposal::new(Remedy::AllowAccess, [Command::AllowAccess(id)]))
                }
                None => Opening { flows, flow, aim, denial }.propose(),
            };
        }
        Obstacle::SourceCheck { interface: id, .. } | Obstacle::NoForwarding { nic: id } => {
            let host = flows.hosts_of(id).ok()?.pop()?;
            let remedy = if host.is_on_aws() { Remedy::StopChecking } else { Remedy::Forward };
            // A scale set's NICs are changed through the scale set.
            let command =
                Command::Forward(host.account().clone(), id.clone(), host.subnet.id.clone());
            return Some(Proposal::new(
                remedy,
                id.top_level().is_none_or(|it| it == *id).then_some(command),
            ));
        }
        Obstacle::Stopped { .. } => "Start it",
        Obstacle::Blocked { .. } => "Ask whoever runs the account for an exclusion",
        Obstacle::NoNode { .. } | Obstacle::OnlyAnswers { .. } => return None,
        Obstacle::NoPublicAddress { .. } => {
            let words =
                "Give it a public address, or send the traffic through a NAT gateway that has one";
            return paths.way_back(subnet).or(other(words));
        }
        Obstacle::NoWayOut { .. } | Obstacle::OutboundType { .. } => {
            let aks = flow.senders.iter().find_map(|it| flows.aks_of(it).ok()?);
            let found = paths.azure_way_out(subnet, aks.filter(|_| flow.starts_in(subnet)));
            return found
                .or(other("Give the subnet a NAT gateway, or a default route to a firewall"));
        }
        Obstacle::BareGateway { .. } => "Give it one, or use a gateway that has one",
        Obstacle::Unguarded { .. } => "Give it an NSG that allows the flow",
        Obstacle::RepliesOnly { .. } | Obstacle::Astray { .. } => {
            "Route both directions the same way"
        }
        Obstacle::Inactive { .. } => {
            "Accept the connection, or point the route at one that is active"
        }
        Obstacle::NotInPeer { .. } | Obstacle::Foreign { .. } => {
            "Connect the two ends directly, or through a transit gateway"
        }
        Obstacle::Zone { .. } => "Add a subnet of that zone to the attachment",
        Obstacle::NoTransitTable { .. } => "Associate the attachment with a route table",
        Obstacle::NoTransitRoute { .. } | Obstacle::TransitBlackhole { .. } => {
            "If it should be reachable, give that table a route for it"
        }
        Obstacle::NoListener { .. } => "Use a port that it listens on, or add a listener",
        Obstacle::NoTarget { .. } => {
            "Register a target in that zone, or turn cross-zone balancing on"
        }
        Obstacle::Hairpin { .. } => "Turn client IP preservation off for that target group",
        Obstacle::NoInterface { .. } | Obstacle::Detached { .. } | Obstacle::Mute { .. } => {
            return None;
        }
        Obstacle::Elsewhere { .. } | Obstacle::Unsupported { .. } | Obstacle::Circle { .. } => {
            return None;
        }
    };
    other(what)
}

/// Lays a command's effect over the estate, and says whether that could be done.
fn carry_out(
    changes: &mut Changes,
    paths: &Paths<'_, '_>,
    (stuck, pods): (Stuck<'_>, Option<&Pods<'_>>),
    command: &Command,
) -> Known<bool> {
    let (view, scope) = (&paths.facts.view, stuck.scope);
    match command {
        Command::Write(_, step) if has_a_blank(step) => return Ok(false),
        Command::Write(scope, step) => changes.add(view, scope, [&**step])?,
        // Each asks netmend to give the subnet its pod routes.
        Command::Tag(_) | Command::Plan => {
            let Some(pods) = pods else { return Ok(false) };
            changes.add(view, scope, &with_pod_routes(paths, stuck, pods)?)?;
        }
        Command::Peer { from, to } => changes.edit(view, scope, from, |vnet: &mut Network| {
            vnet.peerings.retain(|it| it.remote != *to);
            let (forwarded, access, remote_gateways) = (Some(true), Some(true), Some(false));
            vnet.peerings.push(Peering {
                connected: true,
                forwarded,
                access,
                remote_gateways,
                ..Peering::new(to.clone())
            });
        })?,
        Command::AllowForwarded(id) => {
            edit_peering(changes, view, scope, id, |it| it.forwarded = Some(true))?
        }
        Command::AllowAccess(id) => {
            edit_peering(changes, view, scope, id, |it| it.access = Some(true))?
        }
        // With no ranges of its own, a peering has those of the remote VNet.
        Command::SyncPeering(id) => edit_peering(changes, view, scope, id, |it| it.ranges.clear())?,
        Command::Allow(new) => {
            let NewRule { scope, kind, filter, rule, .. } = (**new).clone();
            if kind == Kind::Acl {
                changes.edit(view, &scope, &filter, |it: &mut Acl| it.rules.push(rule))?;
            } else if kind == Kind::Nsg {
                changes.edit(view, &scope, &filter, |it: &mut Nsg| it.rules.push(rule))?;
            } else {
                changes.edit(view, &scope, &filter, |it: &mut SecurityGroup| {
                    it.rules.get_or_insert_default().push(rule)
                })?;
            }
        }
        Command::Forward(scope, id, _) if id.azure_scope().is_some() => {
            changes.edit(view, scope, id, |it: &mut Nic| it.wiring.forwards = true)?;
        }
        Command::Forward(scope, id, _) => changes.edit(view, scope, id, |it: &mut Interface| {
            it.wiring.iter_mut().for_each(|it| it.forwards = true);
        })?,
        Command::Apply(_) | Command::Doctor | Command::PrintTerraform | Command::Explain(_) => {
            return Ok(false);
        }
        Command::Fix(_)
        | Command::Again(..)
        | Command::Hold(_)
        | Command::Lift(_)
        | Command::ShowSubnet(_)
        | Command::ShowInterface(..) => return Ok(false),
    }
    Ok(true)
}

fn edit_peering(
    changes: &mut Changes,
    view: &View<'_>,
    scope: &Scope,
    id: &ResourceId,
    edit: fn(&mut Peering),
) -> Known<()> {
    let vnet = NetworkId(id.top_level().unwrap_or_else(|| id.clone()));
    changes.edit(view, scope, &vnet, |it: &mut Network| {
        it.peerings.iter_mut().filter(|it| it.id(&vnet) == *id).for_each(edit);
    })
}

fn with_pod_routes(
    paths: &Paths<'_, '_>,
    Stuck { subnet, .. }: Stuck<'_>,
    pods: &Pods<'_>,
) -> Known<Vec<Step>> {
    let routes = pods.routes.iter().map(|it| (*it).clone());
    if let Some(table) = paths.table_of(subnet)? {
        // netmend replaces only its own copies.
        let is_free = |new: &Route| {
            paths.is_mirror(&table.id) || table.routes.iter().all(|it| it.to != new.to)
        };
        let changes = routes
            .filter(is_free)
            .map(|it| RouteChange { before: None, after: Some(it) })
            .collect();
        return Ok(vec![Step::SetRoutes { table: (&table.id).into(), changes }]);
    }
    let attach = |table| Step::SetTable {
        subnet: subnet.id.clone(),
        before: None,
        after: Some(table),
        association: None,
    };
    if let Some(own) = pods.table.filter(|_| pods.has_nodes_in(subnet)) {
        return Ok(vec![attach((&own.id).into())]);
    }
    let table = TableRef::from(&TableId::new(&format!("{}-table", subnet.id)));
    let (location, tags) = Default::default();
    Ok(vec![
        Step::CreateTable {
            table: table.clone(),
            network: subnet.network.clone(),
            location,
            tags,
            routes: routes.collect(),
        },
        attach(table),
    ])
}
