//! Comparing the paths of every subnet that some steps can affect, before and after.

use itertools::Itertools;

use super::compare::Damage;
use super::paths::Paths;
use crate::facts::{Changes, Facts, Known, all};
use crate::guard::Guard;
use crate::id::{Provider, ResourceId, Scope};
use crate::model::{Nat, Subnet};
use crate::owner;
use crate::report::evidence::Harm;
use crate::report::{Action, Decision, Purpose, Repair};
use crate::step::Step;

/// Why a decision's steps would harm a path that works, if its subnet has not agreed to that.
pub fn harm(facts: &Facts<'_>, decision: &Decision) -> Known<Option<Harm>> {
    let Decision { scope, finding, action, .. } = decision;
    let item = finding.kind.zip(finding.resource.id()).filter(|_| action.is_teardown());
    let item = item.map(|(kind, id)| facts.item(scope, kind, id)).transpose()?.flatten();
    let is_spared = |subnet: &Subnet, is_direct: bool| {
        let is_exempt = match action {
            Action::Move { purpose, repair, .. } => {
                is_direct && (*purpose != Purpose::Request || *repair == Some(Repair::Exact))
            }
            Action::Mirror { purpose, .. } => is_direct && *purpose != Purpose::Request,
            // A teardown has shown that every cluster with a part in the network is gone, and on
            // Azure that the VNet is its cluster's.
            Action::Remove(removal) => {
                removal.is_teardown
                    && (scope.provider() == Provider::Azure
                        || owner::owner(&subnet.tags).is_some()
                        || item.and_then(|it| facts.adopter(it)).is_some())
            }
            Action::Report => false,
        };
        Ok(is_exempt || facts.consent_to_route_change(scope, subnet)?.is_none())
    };
    let steps = finding.steps.iter().chain(&finding.upcoming).collect_vec();
    let Some((subnet, damage)) = damage(facts, scope, &steps, is_spared)? else { return Ok(None) };
    let (id, consent) = (subnet.id.clone(), facts.consent_to_route_change(scope, subnet)?);
    Ok(consent.map(|consent| match damage {
        Damage::Breaks(to, fault) => Harm::Breaks { subnet: id, to, fault, consent },
        Damage::Takes(route, peer) => Harm::WouldTake { subnet: id, route, peer, consent },
    }))
}

/// The first subnet that these steps would harm. `is_spared` leaves a subnet out, and is told whether
/// the steps change that subnet's own routes.
pub fn damage<'a>(
    facts: &Facts<'a>,
    scope: &Scope,
    steps: &[&Step],
    is_spared: impl Fn(&Subnet, bool) -> Known<bool>,
) -> Known<Option<(&'a Subnet, Damage)>> {
    let mut stakes = Vec::new();
    for stake in affected(facts, scope, steps)? {
        if Guard::ComparePaths.is_on() && !is_spared(stake.subnet, stake.is_direct)? {
            stakes.push(stake);
        }
    }
    Ok(compare(facts, scope, steps, stakes, |now, later, it| now.damage(later, it))?
        .into_iter()
        .next())
}

/// The subnets that keep their own routes, but whose packets these steps would send another way.
pub fn upstream(facts: &Facts<'_>, scope: &Scope, steps: &[&Step]) -> Known<Vec<ResourceId>> {
    let mut stakes = affected(facts, scope, steps)?;
    stakes.retain(|it| !it.is_direct);
    let found = compare(facts, scope, steps, stakes, |now, later, subnet| {
        Ok(now.changed(later, subnet, &[])?.pop())
    })?;
    Ok(found.into_iter().map(|(subnet, _)| subnet.id.0.clone()).collect())
}

/// A subnet whose paths some steps may change.
#[derive(Clone, Copy)]
struct Stake<'a> {
    subnet: &'a Subnet,
    is_direct: bool,
    /// No trace passes an appliance, so a subnet behind one fares as the appliance's own subnet does.
    traced_from: &'a Subnet,
}

fn compare<'a, T>(
    facts: &Facts<'a>,
    scope: &Scope,
    steps: &[&Step],
    stakes: Vec<Stake<'a>>,
    ask: impl for<'f> Fn(&Paths<'f, 'a>, &Paths<'f, 'a>, &Subnet) -> Known<Option<T>>,
) -> Known<Vec<(&'a Subnet, T)>> {
    let mut changes = Changes::default();
    changes.add(&facts.view, scope, steps.iter().copied().filter(|_| !stakes.is_empty()))?;
    let (now, later) = (Paths::new(facts, scope), Paths::after(facts, scope, &changes));
    let ask =
        |it: &Stake<'a>| Ok(ask(&now, &later, it.traced_from)?.map(|found| (it.subnet, found)));
    Ok(all(stakes.iter().map(ask))?.into_iter().flatten().collect())
}

/// The subnets whose own routes the steps change, and then those that leave through a NAT gateway
/// or an appliance in any subnet found so far.
fn affected<'a>(facts: &Facts<'a>, scope: &Scope, steps: &[&Step]) -> Known<Vec<Stake<'a>>> {
    let view = &facts.view;
    let subnets = |ids: Vec<ResourceId>| {
        Ok(all(ids.iter().unique().map(|id| view.get::<Subnet>(scope, id)))?.into_iter().flatten())
    };
    let direct = all(steps.iter().map(|step| view.rerouted_by(scope, step)))?.concat();
    let mut stakes = subnets(direct)?
        .map(|it| Stake { subnet: it, is_direct: true, traced_from: it })
        .collect_vec();
    let mut queue =
        stakes.iter().copied().filter(|_| scope.provider() == Provider::Aws).collect_vec();
    while let Some(Stake { subnet: home, traced_from, .. }) = queue.pop() {
        let (nats, appliances) =
            (view.in_subnet::<Nat>(scope, home), view.appliances_in(scope, home));
        let nats = nats?.into_iter().map(|nat| (&nat.id.0, traced_from.id != home.id));
        for (id, is_hidden) in nats.chain(appliances?.into_iter().map(|id| (id, true))) {
            for subnet in subnets(view.subnets_behind(scope, id)?)? {
                let traced_from = if is_hidden { traced_from } else { subnet };
                if stakes.iter().all(|it| it.subnet.id != subnet.id) {
                    stakes.push(Stake { subnet, is_direct: false, traced_from });
                    queue.extend(stakes.last());
                }
            }
        }
    }
    Ok(stakes)
}
