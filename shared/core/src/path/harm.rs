//! Comparing the paths of every subnet that some steps can affect, before and after.

use itertools::Itertools;

use super::compare::Damage;
use super::paths::Paths;
use crate::facts::{Changes, Facts, Known, all};
use crate::guard::Guard;
use crate::id::{Provider, ResourceId, Scope};
use crate::model::{Nat, Subnet};
use crate::owner::{self, Ownership};
use crate::report::evidence::Harm;
use crate::report::{Action, Decision, Purpose, Repair};
use crate::step::Step;

/// Why a decision's steps would harm a path that works, if its subnet has not agreed to that.
pub fn harm(facts: &Facts<'_>, decision: &Decision) -> Known<Option<Harm>> {
    let Decision { scope, finding, action, .. } = decision;
    let is_adopted = |id: &ResourceId| facts.effective(scope, id).adopter.is_some();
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
                        || matches!(owner::ownership(&subnet.tags), Ownership::Owned(_))
                        || finding.resource.id().is_some_and(is_adopted))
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
    if Guard::ComparePaths.is_off() {
        return Ok(None);
    }
    let direct = all(steps.iter().map(|step| facts.view.rerouted_by(scope, step)))?.concat();
    let further = behind_gateways(facts, scope, &direct)?;
    let mut subnets = Vec::new();
    for id in direct.iter().chain(&further).unique() {
        if let Some(subnet) = facts.view.get::<Subnet>(scope, id)?
            && !is_spared(subnet, direct.contains(id))?
        {
            subnets.push(subnet);
        }
    }
    let found =
        compare(facts, scope, steps, subnets, |now, later, subnet| now.damage(later, subnet))?;
    Ok(found.into_iter().next())
}

/// The subnets that keep their own routes, but whose packets these steps would send another way
/// beyond a NAT gateway that stands in one of the `direct` ones.
pub fn upstream(
    facts: &Facts<'_>,
    scope: &Scope,
    steps: &[&Step],
    direct: &[ResourceId],
) -> Known<Vec<ResourceId>> {
    let ids = behind_gateways(facts, scope, direct)?;
    let subnets = all(ids.iter().map(|id| facts.view.get::<Subnet>(scope, id)))?
        .into_iter()
        .flatten()
        .collect();
    let found = compare(facts, scope, steps, subnets, |now, later, subnet| {
        Ok(now.changed(later, subnet, &[])?.pop())
    })?;
    Ok(found.into_iter().map(|(subnet, _)| subnet.id.0.clone()).collect())
}

fn compare<'a, T>(
    facts: &Facts<'a>,
    scope: &Scope,
    steps: &[&Step],
    subnets: Vec<&'a Subnet>,
    ask: impl for<'f> Fn(&Paths<'f, 'a>, &Paths<'f, 'a>, &Subnet) -> Known<Option<T>>,
) -> Known<Vec<(&'a Subnet, T)>> {
    let mut changes = Changes::default();
    changes.add(&facts.view, scope, steps.iter().copied().filter(|_| !subnets.is_empty()))?;
    let (now, later) = (Paths::new(facts, scope), Paths::after(facts, scope, &changes));
    let each =
        subnets.into_iter().map(|subnet| Ok(ask(&now, &later, subnet)?.map(|it| (subnet, it))));
    Ok(all(each)?.into_iter().flatten().collect())
}

/// The other subnets that are routed to a NAT gateway in one of these, or in one of those in turn.
fn behind_gateways(
    facts: &Facts<'_>,
    scope: &Scope,
    direct: &[ResourceId],
) -> Known<Vec<ResourceId>> {
    let (view, mut found) = (&facts.view, Vec::new());
    let mut queue =
        direct.iter().filter(|id| id.provider() == Provider::Aws).cloned().collect_vec();
    while let Some(id) = queue.pop() {
        let Some(subnet) = view.get::<Subnet>(scope, &id)? else { continue };
        for nat in view.in_subnet::<Nat>(scope, subnet)? {
            let mut behind = view.subnets_behind(scope, &nat.id)?;
            behind.retain(|id| !direct.contains(id) && !found.contains(id));
            found.extend(behind.iter().cloned());
            queue.extend(behind);
        }
    }
    Ok(found)
}
