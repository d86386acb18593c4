//! The audit of one account, as it is being made.

use std::collections::BTreeSet;

use super::result::{Audit, Entry, Topic, Unsure};
use crate::diagnosis::Breakage;
use crate::facts::Facts;
use crate::gate::Adviser;
use crate::id::{NetworkId, ResourceId, Scope};
use crate::report::evidence::{Doubt, Evidence, Proposal};
use crate::report::{Command, Decision};
use crate::step::Step;

pub struct Auditor<'f, 'a> {
    pub facts: &'f Facts<'a>,
    pub audit: &'f mut Audit,
    pub adviser: Adviser<'f, 'a>,
    /// What would mend a broken path, and so is no waste.
    pub needed: BTreeSet<ResourceId>,
}

/// A resource in a network.
#[derive(Clone, Copy)]
pub struct Site<'p> {
    pub scope: &'p Scope,
    pub network: &'p NetworkId,
    pub resource: &'p ResourceId,
}

impl Auditor<'_, '_> {
    pub fn add(&mut self, topic: Topic, at: Site<'_>, what: &dyn Evidence, fix: Option<Proposal>) {
        let mut decision = Decision { proposal: fix, ..Decision::new(at.scope, at.resource, what) };
        decision.finding.network = Some(at.network.clone());
        self.push(topic, decision, None);
    }

    pub fn push(&mut self, topic: Topic, decision: Decision, cluster: Option<usize>) {
        let Decision { scope, finding, proposal, .. } = decision;
        let (evidence, fix) =
            (finding.message.clone(), proposal.map(|it| self.adviser.judge(&scope, it)));
        self.audit.entries.push(Entry { topic, finding, evidence, fix, cluster });
    }

    pub fn broken(&mut self, at: Site<'_>, Breakage { what, fix }: Breakage) {
        for command in fix.iter().flat_map(|it| &it.commands) {
            if let Command::Write(_, step) = command
                && let Step::SetRoutes { changes, .. } = &**step
            {
                let hops =
                    changes.iter().flat_map(|it| &it.after).flat_map(|route| route.via.targets());
                self.needed.extend(hops.map(ResourceId::new));
            }
        }
        self.add(Topic::Broken, at, &what, fix);
    }

    pub fn doubt(&mut self, Site { scope, network, resource }: Site<'_>, doubt: &Doubt) {
        let (resource, scope, network) = (resource.clone(), scope.clone(), network.clone());
        self.audit.unknown.push(Unsure { resource, scope, network, message: doubt.to_string() });
    }
}
