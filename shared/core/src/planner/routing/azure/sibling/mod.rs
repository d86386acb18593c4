//! A subnet without nodes that must reach pods, such as an Application Gateway's.

mod attach;
mod decision;
mod screen;

use self::decision::{Choice, Grip, Has, Role};
use super::sources::{
    consents, decide, foreign_table, mirror_sources, names, set_table, why_no_need,
};
use crate::facts::azure::{Routing, Source, Vnet};
use crate::guard::Guard;
use crate::id::TableId;
use crate::model::{Kind, Subnet, Table};
use crate::path::harm;
use crate::planner::common::Decisions;
use crate::planner::routing::mirror::{self, Diff, RouteSource};
use crate::planner::routing::verify;
use crate::policy::Feature;
use crate::report::evidence::{Evidence, Sibling, Subnets, Unknown};
use crate::report::{Action, Decision, Outcome, Purpose};

/// A sibling subnet, with the clusters around it.
struct Situation<'a, 's> {
    vnet: &'s Vnet<'a, 's>,
    subnet: &'s Subnet,
    current: Option<&'a Table>,
    sources: &'s [&'s Source<'a>],
    /// Those of them whose pods it is to reach.
    serving: Vec<&'s Source<'a>>,
}

pub fn plan<'a>(vnet: &Vnet<'a, '_>, subnet: &Subnet, sources: &[&Source<'a>]) -> Decisions {
    let read = |id: &TableId| {
        let missing = || Unknown::Missing { kind: Kind::Table, id: id.0.clone() };
        vnet.facts.view.get::<Table>(vnet.scope(), id)?.ok_or_else(missing)
    };
    let current = subnet.table.as_ref().map(read).transpose()?;
    let mut situation = Situation { vnet, subnet, current, sources, serving: Vec::new() };
    let mut refusals = situation.screen();
    let mut decisions = situation.serve()?;
    verify::verify_subnet(vnet.facts, vnet.scope(), subnet, &situation.serving, &mut decisions);
    if !refusals.is_empty() {
        decisions.retain(|decision| decision.finding.outcome != Outcome::Ok);
    } else if decisions.is_empty() {
        decisions.push(situation.decide(&situation.nothing_needed()));
    }
    refusals.extend(decisions);
    Ok(refusals)
}

/// Why no cluster was found for these words of `netmend-clusters`, or none at all.
pub fn not_found<'a>(
    vnet: &Vnet<'a, '_>,
    sources: &[&Source<'a>],
    named: Vec<String>,
) -> Option<Sibling> {
    let tables = vnet.untagged_tables(sources);
    if tables.is_empty() {
        (!named.is_empty()).then(|| Sibling::NoSuchCluster { named, known: names(sources) })
    } else {
        Some(Sibling::UntaggedTables { tables })
    }
}

impl<'a, 's> Situation<'a, 's> {
    fn decide(&self, evidence: &dyn Evidence) -> Decision {
        decide(self.vnet, &self.subnet.id, evidence)
    }

    fn keep(&self, table: &Table, sources: &[RouteSource<'_>]) -> Vec<Decision> {
        let Self { vnet, subnet, .. } = self;
        mirror::keep(vnet.facts, vnet.subject, &subnet.id, table, sources, Purpose::Request)
    }

    fn serve(&self) -> Decisions {
        let choice = decision::choose(self.has(), !self.serving.is_empty());
        if self.subnet.is_reserved() && !matches!(choice, Choice::CopyInto(_)) {
            return Ok(vec![self.decide(&Subnets::Reserved { subnet: self.subnet.id.clone() })]);
        }
        Ok(match choice {
            Choice::Converged(table, user) => {
                let (table, cluster) = (table.id.clone(), user.name.clone());
                vec![self.decide(&Subnets::HasItsTable { table, cluster })]
            }
            Choice::Attach => self.attach()?.into_iter().collect(),
            Choice::Widen => vec![self.widen()?],
            Choice::AttachOrLetGo(user) => match self.attach()? {
                Some(it)
                    if !it.finding.steps.is_empty() && harm(self.vnet.facts, &it)?.is_none() =>
                {
                    vec![it]
                }
                Some(_) | None => vec![self.let_go(user)],
            },
            Choice::LetGo(user) if Guard::LettingGo.is_on() => vec![self.let_go(user)],
            Choice::KeepOwnMirror(table) => self.keep_own_mirror(table),
            Choice::CopyInto(table) => self.copy_into(table),
            Choice::RefuseClustersTable(table, user) => {
                let (table, owner, needed) =
                    (table.id.clone(), user.name.clone(), names(&self.serving));
                vec![self.decide(&Sibling::HasAClustersTable { table, owner, needed })]
            }
            Choice::Leave | Choice::LetGo(_) => Vec::new(),
        })
    }

    fn let_go(&self, user: &Source<'a>) -> Decision {
        let decision = self.decide(&Sibling::LetsGo { why: why_no_need(user) });
        let action = Action::moving(&self.subnet.id, Purpose::Release);
        decision.doing(action, Feature::Associate, vec![set_table(self.subnet, None)])
    }

    fn has(&self) -> Has<&'s Source<'a>, &'a Table> {
        let Some(table) = self.current else { return Has::Nothing };
        if self.vnet.is_mirror_for(self.subnet, table) {
            return Has::OwnMirror(table);
        }
        let by_netmend =
            self.vnet.facts.memory.of(&self.subnet.id).association.by_netmend(&table.id);
        let grip = if by_netmend { Grip::Ours } else { Grip::Theirs };
        let Some(&user) = self.sources.iter().find(|source| source.uses(&table.id)) else {
            let consenting =
                self.serving.iter().any(|source| consents(self.vnet.facts, table, source));
            return if consenting { Has::Consenting(table) } else { Has::Another(table, grip) };
        };
        let role = match self.serving[..] {
            [sole] if sole.id == user.id => Role::Sole,
            _ if self.serving.iter().any(|source| source.id == user.id) => Role::OneOfSeveral,
            _ if !user.served => Role::LeftOut,
            _ if user.needs_routes() => Role::Refused,
            _ => Role::Finished,
        };
        // A table that the user brought outlives the cluster, so it blocks nothing.
        let deleted_soon =
            matches!(user.routing, Routing::Migrating | Routing::Leaving | Routing::Gone);
        let is_unwanted = self.vnet.settings.prefers_mirror
            && role == Role::Sole
            && (by_netmend || user.owns(&table.id));
        let must_go = is_unwanted || (user.served && user.owns(&table.id) && deleted_soon);
        Has::Clusters(table, user, role, if must_go { Grip::MustGo } else { grip })
    }

    fn copy_into(&self, table: &Table) -> Vec<Decision> {
        let allows = |source: &Source<'a>| consents(self.vnet.facts, table, source);
        let allowed: Vec<_> = self.serving.iter().copied().filter(|it| allows(it)).collect();
        let refusal = (allowed.len() < self.serving.len())
            .then(|| self.decide(&foreign_table(self.vnet, &table.id, &self.serving)));
        let sources = mirror_sources(&allowed, self.sources, allows);
        refusal.into_iter().chain(self.keep(table, &sources)).collect()
    }

    /// Keeps the mirror current, and detaches it once its last cluster has left it empty.
    fn keep_own_mirror(&self, table: &Table) -> Vec<Decision> {
        let sources = mirror_sources(&self.serving, self.sources, |_| true);
        let emptied = Diff::new(&self.vnet.facts.memory.of(&table.id).copies, table, &sources)
            .result(table)
            .is_empty();
        let mut decisions = self.keep(table, &sources);
        let served: Vec<_> = self.sources.iter().filter(|source| source.served).collect();
        let all_left = !served.is_empty() && served.iter().all(|source| !source.needs_routes());
        if !all_left || !emptied || table.bgp_disabled || table.peering_disabled {
            return decisions;
        }
        let why = served.iter().map(|source| why_no_need(source)).collect();
        let mut steps = decisions.pop().map(|pruning| pruning.finding.steps).unwrap_or_default();
        steps.push(set_table(self.subnet, None));
        let done = self.decide(&Sibling::MirrorDone { why, mirror: table.id.clone() });
        vec![done.doing(Action::moving(&self.subnet.id, Purpose::Release), Feature::Mirror, steps)]
    }

    fn nothing_needed(&self) -> Sibling {
        let served = self.sources.iter().filter(|source| source.served);
        let why: Vec<_> = served.map(|source| why_no_need(source)).collect();
        if !why.is_empty() {
            return Sibling::NothingNeeded { why };
        }
        let own = self.vnet.facts.asked_for(self.vnet.scope(), self.subnet);
        let named = if own.is_empty() { self.vnet.settings.clusters.clone() } else { own };
        not_found(self.vnet, self.sources, named).unwrap_or(Sibling::NoClusterHere)
    }
}
