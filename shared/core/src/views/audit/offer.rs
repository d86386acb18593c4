//! An entry ends with `netmend fix` only where the planner has said that it would mend it.

use itertools::Itertools;

use super::result::{Audit, Entry, Topic};
use crate::gate::Terms;
use crate::model::Kind;
use crate::policy::{Errand, Policy};
use crate::report::evidence::{Fix, Remedy};
use crate::report::{Command, Finding, FixRequest, Status};
use crate::snapshot::Snapshot;
use crate::step::Step;
use crate::work::Work;

/// Adds an entry's repair to an errand, and returns where the planner must look for it.
pub fn add_repair(errand: &mut Errand, Entry { finding, repair, .. }: &Entry) -> Option<Work> {
    let (repair, network) = (repair.as_ref()?, finding.network.as_ref()?);
    errand.mends.extend(repair.about.iter().chain([&network.0]).cloned());
    // A VNet's tags speak for all its subnets, and an errand is for some.
    for tag in repair.tags.iter().filter(|it| it.id != network.0) {
        errand.tags.entry((tag.id.clone(), tag.key)).or_insert_with(|| tag.value.clone());
    }
    if !repair.clusters.is_empty() {
        let all = errand.serves.entry(finding.resource.id()?.clone()).or_default();
        *all = all.iter().chain(&repair.clusters).unique().cloned().collect();
    }
    Some(Work::resource(finding.scope.clone()?, Kind::Network, network.0.clone()))
}

impl Snapshot {
    pub(super) fn offer_repairs(&self, policy: &Policy, audit: &mut Audit) {
        let named = audit.about(Topic::Broken).filter_map(|it| it.finding.resource.id());
        let mut errand = Errand { opens: named.cloned().collect(), ..Errand::default() };
        let work = audit
            .about(Topic::Broken)
            .filter_map(|it| add_repair(&mut errand, it))
            .dedup()
            .collect_vec();
        if work.is_empty() {
            return;
        }
        let mut asking = policy.on_errand(errand);
        // Each command is for one subnet, and so is under the cap by itself.
        asking.limits.max_changes = usize::MAX;
        let terms = Terms { is_for_review: true, retry_denied: true, ..Terms::default() };
        let findings = self.plan_with(&asking, &work, terms).findings;
        let by_id = findings.iter().filter_map(|it| Some((it.resource.id()?, it))).into_group_map();
        for entry in audit.entries.iter_mut().filter(|it| it.topic == Topic::Broken) {
            let about = entry.repair.iter().flat_map(|it| &it.about);
            let said = about.filter_map(|id| by_id.get(id)).flatten().copied().collect_vec();
            offer(entry, &said);
        }
    }
}

/// `said` are the planner's findings about the entry's repair.
fn offer(Entry { finding, fix, repair, .. }: &mut Entry, said: &[&Finding]) {
    let (Some(fix), Some(_), Some(id)) = (fix, repair, finding.resource.id()) else { return };
    let own = Command::Fix(FixRequest::of(id));
    let is_planned = said.iter().any(|it| it.status == Some(Status::Planned));
    let (asking, others): (Vec<_>, Vec<_>) =
        fix.commands.iter().cloned().partition(Command::asks_netmend);
    // The planner corrects its own stale copies, so nobody need remove them first.
    let (done, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|it| is_replaced(it, said));
    let is_by_hand = asking.iter().any(|it| it.step().is_some());
    if !fix.can_be_taken()
        || (asking.is_empty() && !others.is_empty())
        || (is_by_hand && !is_planned)
    {
        return;
    }
    // The planner has seen the network as it is now. So if another command must run first, its refusal means nothing.
    if is_planned || !others.is_empty() {
        let is_last = fix.commands.last().is_some_and(Command::asks_netmend);
        let mut remedy = Remedy::Fix;
        if let Remedy::Several { steps } = &fix.remedy
            && (done.is_empty() || !others.is_empty())
        {
            let mut steps = steps.iter().filter(|it| !it.asks_netmend()).cloned().collect_vec();
            steps.insert(if is_last { steps.len() } else { 0 }, remedy);
            remedy = Remedy::Several { steps };
        }
        let mut commands = others;
        commands.insert(if is_last { commands.len() } else { 0 }, own);
        *fix = Fix { remedy, commands };
    } else if let Some(why) = said.iter().max_by_key(|it| (it.is_report_only(), it.outcome)) {
        finding.commands.extend(why.commands.iter().cloned());
        *fix = Fix { remedy: Remedy::Declined { why: why.message.clone() }, commands: Vec::new() };
    }
}

/// Whether a command only changes routes that a planned step changes too.
fn is_replaced(command: &Command, said: &[&Finding]) -> bool {
    let Some(Step::SetRoutes { table, changes }) = command.step() else { return false };
    let planned =
        said.iter().filter(|it| it.status == Some(Status::Planned)).flat_map(|it| &it.steps);
    let planned = planned.filter_map(|step| {
        if let Step::SetRoutes { table: its, changes } = step {
            (its == table).then_some(changes)
        } else {
            None
        }
    });
    let replaced = planned.flatten().filter_map(|it| it.before.as_ref()).collect_vec();
    changes.iter().all(|it| it.before.as_ref().is_some_and(|old| replaced.contains(&old)))
}
