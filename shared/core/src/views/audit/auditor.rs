//! The audit of one account, as it is being made.

use std::fmt::Display;
use std::rc::Rc;

use super::result::{Audit, Entry, Topic, Unsure};
use crate::facts::{Changes, Facts};
use crate::flow::Flows;
use crate::gate::Adviser;
use crate::id::{NetworkId, ResourceId, Scope};
use crate::model::Subnet;
use crate::report::Decision;
use crate::report::evidence::{Evidence, Proposal};

pub struct Auditor<'f, 'a> {
    pub facts: &'f Facts<'a>,
    pub audit: &'f mut Audit,
    pub adviser: Adviser<'f, 'a>,
    pub flows: Rc<Flows<'f, 'a>>,

    /// The network that is being examined, and every filter, as the advice so far would leave them.
    pub advised: Option<Changes>,
}

/// A resource in a network.
#[derive(Clone, Copy)]
pub struct Site<'p> {
    pub scope: &'p Scope,
    pub network: &'p NetworkId,
    pub resource: &'p ResourceId,
}

impl<'p> Site<'p> {
    pub fn subnet(scope: &'p Scope, subnet: &'p Subnet) -> Self {
        Self { scope, network: &subnet.network, resource: &subnet.id }
    }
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
        self.audit.entries.push(Entry { topic, finding, evidence, fix, cluster, repair: None });
    }

    pub fn doubt(&mut self, Site { scope, network, resource }: Site<'_>, doubt: &dyn Display) {
        let (resource, scope, network) = (resource.clone(), scope.clone(), network.clone());
        let unsure = Unsure { resource, scope, network, message: doubt.to_string() };
        let mut here =
            self.audit.unknown.iter().rev().take_while(|it| it.network == unsure.network);
        if !here.any(|it| *it == unsure) {
            self.audit.unknown.push(unsure);
        }
    }
}
