//! A flow that must work, and what the audit makes of its trace.

use itertools::Itertools;

use super::auditor::{Auditor, Site};
use super::result::{Repair, Topic};
use crate::diagnosis::{Breakage, mend};
use crate::facts::Changes;
use crate::flow::{Asker, Flow, Flows, Host, Target, Trip};
use crate::id::{Provider, ResourceId, Scope};
use crate::model::Subnet;
use crate::path::{End, Paths, Pods, Trace, Verdict};
use crate::ports::{Ports, TCP};
use crate::report::evidence::{
    Aim, Blindness, Broken, Doubt, Fault, Fix, Proposal, Remedy, Unseen,
};
use crate::report::{Command, SetTag};
use crate::step::Step;
use crate::tags::Key;

pub struct Need<'f> {
    /// The subnet that a finding is about. The flow starts there, unless it comes `from` something else.
    pub scope: &'f Scope,
    pub subnet: &'f Subnet,
    pub from: Option<String>,
    pub aim: Aim,
    pub flow: Flow<'f>,
}

/// Tools differ in the ports that they open between nodes, and so any will do.
pub fn any_port() -> Ports {
    Ports::of(TCP)
}

impl<'f> Need<'f> {
    /// From wherever in a subnet, by routes alone.
    pub fn of_subnet(
        scope: &'f Scope,
        subnet: &'f Subnet,
        aim: Aim,
        targets: Vec<Target<'f>>,
    ) -> Self {
        let senders = Flows::range_of(scope, subnet);
        let flow = Flow { senders, targets, ports: vec![any_port()], asker: Asker::Subnet };
        Self { scope, subnet, from: None, aim, flow }
    }

    pub fn to_pods(scope: &'f Scope, subnet: &'f Subnet, pods: &Pods<'f>) -> Self {
        Self::of_subnet(scope, subnet, pods.aim(), Target::pods(pods, None))
    }

    /// The same from these senders, through every filter.
    pub fn by(self, senders: &[Host<'f>], asker: &Asker<'f>) -> Self {
        Self { flow: Flow { senders: senders.to_vec(), asker: asker.clone(), ..self.flow }, ..self }
    }

    pub fn on(self, ports: impl IntoIterator<Item = Ports>) -> Self {
        Self { flow: Flow { ports: ports.into_iter().collect(), ..self.flow }, ..self }
    }

    pub fn site(&self) -> Site<'f> {
        Site::subnet(self.scope, self.subnet)
    }

    fn pods(&self) -> Option<&Pods<'f>> {
        self.flow.targets.iter().find_map(|it| it.pods.as_ref()).map(|(pods, _)| &**pods)
    }
}

impl<'f> Auditor<'f, '_> {
    pub(super) fn check(&mut self, need: &Need<'f>) {
        if let Some(trip) = self.follow(need) {
            self.report(need, &trip);
        }
    }

    /// There is no trip if nothing is at one of the ends.
    pub(super) fn follow(&mut self, need: &Need<'f>) -> Option<Trip<'f>> {
        let trip = self.flows.follow(&need.flow)?;
        self.audit.needed.extend(trip.legs.iter().map(|leg| leg.at.clone()));
        // A cluster with one IP version has no need of a subnet with only the other.
        (!matches!(trip.fault, Some(Fault::OtherVersion { .. }))).then_some(trip)
    }

    pub(super) fn count(&mut self, at: Site<'_>, is_delegated: bool) {
        let tally = self.audit.flows.entry(at.network.clone()).or_default();
        tally.checked += 1;
        tally.delegated += usize::from(is_delegated);
    }

    pub(super) fn report(&mut self, need: &Need<'f>, trip: &Trip<'f>) {
        let (aim, at) = (need.aim.clone(), need.site());
        self.count(at, trip.is_delegated && trip.verdict() == Verdict::Reachable);
        match (trip.verdict(), trip.fault.clone(), trip.doubt.clone()) {
            (Verdict::Broken, Some(fault), _) => {
                let trace = Trace { legs: trip.legs.clone(), end: End::Broken(fault.clone()) };
                let what = match need.from.clone() {
                    Some(from) => Broken::Unreached { from, aim, fault },
                    None if need.pods().is_some() && trace.lacks_pod_routes() => {
                        let has_table = self.flows.paths(need.scope).has_own_table(need.subnet);
                        Broken::NoPodRoutes { aim, fault, has_table }
                    }
                    None => Broken::Path { aim, fault },
                };
                self.report_as(need, trip, &what);
            }
            // One missing read would otherwise be listed for every flow of the network.
            (Verdict::Unknown, _, Some(Unseen::Unread { why })) => {
                self.doubt(Site { resource: at.network, ..at }, &Doubt::Unread { why: *why });
            }
            (Verdict::Unknown, _, Some(Unseen::Flow { why: why @ Blindness::Older { .. } })) => {
                self.doubt(at, &Doubt::Older { why });
            }
            (Verdict::Unknown, _, Some(why)) => {
                let from = need.from.clone().unwrap_or_else(|| "It".to_owned());
                self.doubt(at, &Doubt::Path { from, aim, why });
            }
            _ => {}
        }
    }

    /// Reports a broken flow, with what would mend it once the advice before it has been taken.
    pub(super) fn report_as(&mut self, need: &Need<'f>, trip: &Trip<'f>, what: &Broken) {
        if let Some(Fault::Blackhole { table, .. }) = &trip.fault
            && self.audit.broken_in(&need.subnet.network).any(|it| it.finding.resource == table.0)
        {
            return;
        }
        let none = Changes::default();
        let start = self.advised.as_ref().unwrap_or(&none);
        let (parts, after) = mend(&self.flows, start, (&need.flow, &need.aim), false);
        if parts.is_empty() && after.is_some() {
            let table = self.flows.paths(need.scope).table_of(need.subnet).ok().flatten();
            let is_tables =
                |it: &&Repair| it.tags.iter().any(|tag| table.is_some_and(|it| it.id.0 == tag.id));
            let earlier =
                self.audit.broken_in(&need.subnet.network).filter_map(|it| it.repair.as_ref());
            let repair = { earlier }.find(is_tables).cloned();
            let fix = Fix { remedy: Remedy::Above, commands: Vec::new() };
            return self.add_broken(need.site(), what, Some(fix), repair);
        }
        let proposals = parts.iter().map(|(_, it)| it).collect_vec();
        proposals.iter().for_each(|it| self.keep_for(it));
        let repair = self.repair(need.site(), need.subnet, need.pods(), &proposals);
        let fix = self.adviser.judge_together(parts);
        if fix.as_ref().is_some_and(|it| !it.commands.is_empty()) {
            self.advised = after.or(self.advised.take());
        }
        self.add_broken(need.site(), what, fix, repair);
    }

    /// Reports what is broken without a flow to show it.
    pub(super) fn broken(
        &mut self,
        at: Site<'_>,
        between: Option<(&Subnet, Option<&Pods<'_>>)>,
        Breakage { what, fix }: Breakage,
    ) {
        fix.iter().for_each(|it| self.keep_for(it));
        let repair = between
            .zip(fix.as_ref())
            .and_then(|((subnet, pods), fix)| self.repair(at, subnet, pods, &[fix]));
        let fix = fix.map(|it| self.adviser.judge(at.scope, it));
        self.add_broken(at, &what, fix, repair);
    }

    /// Notes the tables and gateways that a proposal would put to use, even if its commands are withheld.
    fn keep_for(&mut self, proposal: &Proposal) {
        let needed = &mut self.audit.needed;
        for step in proposal.commands.iter().filter_map(Command::step) {
            match step {
                Step::SetRoutes { changes, .. } => {
                    let routes = changes.iter().flat_map(|it| &it.after);
                    needed.extend(routes.flat_map(|it| it.via.targets()).map(ResourceId::new));
                }
                Step::SetTable { after, .. } => {
                    needed.extend(after.iter().map(|it| ResourceId::new(&it.to_string())));
                }
                Step::SetNat { after, .. } => needed.extend(after.iter().map(|it| it.0.clone())),
                Step::CreateTable { .. } | Step::NameTable { .. } | Step::Delete { .. } => {}
                Step::SetRecords { .. } | Step::CreateLink { .. } => {}
            }
        }
    }

    fn add_broken(
        &mut self,
        at: Site<'_>,
        what: &Broken,
        fix: Option<Fix>,
        repair: Option<Repair>,
    ) {
        self.add(Topic::Broken, at, what, None);
        self.audit
            .entries
            .last_mut()
            .into_iter()
            .for_each(|it| (it.fix, it.repair) = (fix.clone(), repair.clone()));
    }

    /// What `fix` must ask of the planner, if these proposals have anything that it can do.
    fn repair(
        &self,
        at: Site<'_>,
        subnet: &Subnet,
        pods: Option<&Pods<'_>>,
        proposals: &[&Proposal],
    ) -> Option<Repair> {
        let commands = proposals.iter().flat_map(|it| &it.commands).filter(|it| it.asks_netmend());
        let (mut repair, mut commands) = (Repair::default(), commands.peekable());
        commands.peek()?;
        for command in commands {
            match (command, command.step()) {
                (Command::Tag(tag), _) => repair.tags.push(tag.clone()),
                (_, Some(Step::SetTable { subnet, after: Some(table), .. })) => {
                    repair.tags.push(SetTag::new(
                        at.scope,
                        subnet,
                        Key::Associate,
                        &table.to_string(),
                    ));
                }
                _ => {}
            }
        }
        let paths = Paths::new(self.facts, at.scope);
        if at.scope.provider() == Provider::Azure {
            repair.clusters = paths.to_serve(subnet, pods?);
        } else if pods.is_some() {
            // A mirror's findings are about its table.
            repair.about.extend(paths.table_of(subnet).ok().flatten().map(|it| it.id.0.clone()));
        }
        repair
            .about
            .extend(repair.tags.iter().map(|it| it.id.clone()).chain([subnet.id.0.clone()]));
        Some(repair)
    }
}
