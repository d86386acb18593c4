//! Advice is a step. People run what netmend prints, so a command is judged as netmend's own write
//! would be, and is left out if netmend would not make it.

use itertools::Itertools;

use super::holds::Holding;
use crate::facts::{Facts, Known, View, all};
use crate::guard::Guard;
use crate::id::{NetworkId, ResourceId, Scope};
use crate::model::{Kind, Subnet};
use crate::owner;
use crate::path::damage;
use crate::policy::Rule;
use crate::report::evidence::{Fix, Proposal, Remedy, Withheld};
use crate::report::{Command, SetTag};
use crate::step::Step;
use crate::tags::Key;

pub struct Adviser<'f, 'a> {
    facts: &'f Facts<'a>,
    holding: Holding<'f, 'a>,
}

/// The step that a command makes, or else the resources whose settings it changes.
fn effect<'c>(
    view: &View<'_>,
    scope: &Scope,
    command: &'c Command,
) -> Known<(Option<&'c Step>, Vec<ResourceId>)> {
    // A peering gives routes to every subnet of its VNet.
    let with_subnets = |vnet: &ResourceId| {
        let subnets = view.in_network::<Subnet>(scope, &NetworkId(vnet.clone()))?;
        Ok(subnets.iter().map(|it| it.id.0.clone()).chain([vnet.clone()]).collect_vec())
    };
    Ok(match command {
        Command::Write(_, step) => (Some(step), Vec::new()),
        Command::Tag(tag) => (None, vec![tag.id.clone()]),
        Command::Peer { from, to } => (None, [with_subnets(from)?, with_subnets(to)?].concat()),
        Command::Allow(new) => (None, new.guards.iter().chain([&new.filter]).cloned().collect()),
        Command::Forward(_, id, subnet) => (None, vec![id.clone(), subnet.0.clone()]),
        Command::AllowForwarded(id) | Command::AllowAccess(id) | Command::SyncPeering(id) => {
            (None, id.top_level().map_or(Ok(Vec::new()), |vnet| with_subnets(&vnet))?)
        }
        // What netmend then writes passes the gate.
        Command::Apply(_)
        | Command::Again(..)
        | Command::Fix(_)
        | Command::Hold(_)
        | Command::Lift(_) => (None, Vec::new()),
        Command::Plan | Command::Doctor | Command::PrintTerraform | Command::Explain(_) => {
            (None, Vec::new())
        }
        Command::ShowSubnet(_) | Command::ShowInterface(..) => (None, Vec::new()),
    })
}

impl<'f, 'a> Adviser<'f, 'a> {
    pub fn new(facts: &'f Facts<'a>) -> Self {
        Self { facts, holding: Holding::new(facts) }
    }

    pub fn judge(&mut self, scope: &Scope, Proposal { remedy, commands }: Proposal) -> Fix {
        let why =
            self.objection(scope, &commands).unwrap_or_else(|why| Some(Withheld::Unread { why }));
        let why = why.or_else(|| commands.iter().find_map(|it| self.overridden(it)));
        match why.filter(|_| Guard::Advice.is_on()) {
            Some(why) => Fix { remedy: Remedy::Withheld { why }, commands: Vec::new() },
            None => Fix { remedy, commands },
        }
    }

    /// The same for changes that help only together, so that one objection withholds all.
    pub fn judge_together(&mut self, parts: Vec<(Scope, Proposal)>) -> Option<Fix> {
        let fixes = parts.into_iter().map(|(scope, it)| self.judge(&scope, it)).collect_vec();
        if let Some(alone) = fixes.iter().find(|it| it.commands.is_empty()) {
            return Some(alone.clone());
        }
        let (mut steps, mut commands) = (Vec::new(), Vec::new());
        for Fix { remedy, commands: own } in fixes {
            let parts = if let Remedy::Several { steps } = remedy { steps } else { vec![remedy] };
            steps.extend(parts.into_iter().filter(|it| !steps.contains(it)).collect_vec());
            commands.extend(own.into_iter().filter(|it| !commands.contains(it)).collect_vec());
        }
        let remedy = if steps.len() > 1 { Remedy::Several { steps } } else { steps.pop()? };
        Some(Fix { remedy, commands })
    }

    /// Whether a person may be told to set a tag, in the cloud or in the policy.
    pub fn may_tag(&mut self, scope: &Scope, id: &ResourceId) -> bool {
        self.objection(scope, &[Command::tag(scope, id, Key::Cleanup, "")]) == Ok(None)
    }

    fn overridden(&self, command: &Command) -> Option<Withheld> {
        let Command::Tag(SetTag { id, key, value, .. }) = command else { return None };
        let entry = || format!("{key} = {}", toml::Value::from(&**value));
        self.facts.view.policy_sets(id, *key).then(|| Withheld::Overridden { entry: entry() })
    }

    fn objection(&mut self, scope: &Scope, commands: &[Command]) -> Known<Option<Withheld>> {
        let (facts, view) = (self.facts, &self.facts.view);
        let (steps, changed): (Vec<_>, Vec<_>) =
            all(commands.iter().map(|it| effect(view, scope, it)))?.into_iter().unzip();
        let (steps, changed) = (steps.into_iter().flatten().collect_vec(), changed.concat());
        if steps.is_empty() && changed.is_empty() {
            return Ok(None);
        }
        if let Some(why) =
            view.failure_in(Some(&scope.account)).filter(|_| Guard::FailedReads.is_on())
        {
            return Err(why);
        }
        // Whoever deletes an address has first deleted the gateway that it is on.
        let mut first = Vec::new();
        for step in &steps {
            if let Step::Delete { kind, id, .. } = step
                && let Some(item) = facts.item(scope, *kind, id)?
            {
                if facts.effective(scope, id).enforcer.is_some_and(Rule::protects) {
                    return Ok(Some(Withheld::Protected));
                }
                first.extend(facts.gateway_of(item).map(|nat| nat.deletion()));
            }
        }
        let steps = first.iter().chain(steps).collect_vec();
        if self.holding.covers(scope, &steps, &changed)? {
            return Ok(Some(Withheld::Held));
        }
        for id in steps.iter().filter_map(|step| step.target().id().cloned()) {
            if let Some(kind) = Kind::in_scope(scope, &id)
                && let Some(item) = facts.item(scope, kind, &id)?
                && facts.is_borrowed(item)?
            {
                return Ok(Some(Withheld::Borrowed));
            }
        }
        let found = damage(facts, scope, &steps, |subnet, _| self.is_deserted(scope, subnet))?;
        Ok(found.map(|(subnet, _)| Withheld::Harms { subnet: subnet.id.clone() }))
    }

    /// Whether a subnet has the tag of its VPC's only cluster, and that is gone and the VPC empty.
    fn is_deserted(&self, scope: &Scope, subnet: &Subnet) -> Known<bool> {
        Ok(scope.region.is_some()
            && owner::owner_tags(&subnet.tags).next().is_some()
            && self.facts.adopting_cluster(scope, Some(&subnet.network))?.is_ok())
    }
}
