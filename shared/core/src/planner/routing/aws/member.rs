//! An AWS subnet whose tags ask for a table.

use std::slice;

use crate::diagnosis::impact;
use crate::facts::{Facts, Subject, Vpc};
use crate::id::{TableId, TableRef};
use crate::model::{Subnet, Table};
use crate::owner::stack_of;
use crate::planner::routing::drift;
use crate::report::evidence::{Associate, Evidence};
use crate::report::{Decision, SetTag};
use crate::step::Step;
use crate::tags::{Key, Settings};

pub struct Member<'v, 'a> {
    pub facts: &'v Facts<'a>,
    pub subject: &'v Subject,
    pub vpc: &'v Vpc<'a>,
    pub subnet: &'a Subnet,
    pub settings: Settings,
    /// The table that routes its traffic now.
    pub table: &'a Table,
    /// It is associated with that table, and not merely left on the main one.
    pub explicit: bool,
}

impl<'a> Member<'_, 'a> {
    fn current(&self) -> Option<&TableId> {
        self.explicit.then_some(&self.table.id)
    }

    /// Remembers its table, and marks the decision as a repair if it is one.
    pub fn track(&self, mut decision: Decision) -> Decision {
        let on = (&self.subnet.id, self.current());
        let expected = self.settings.route_table.is_none();
        drift::track_subnet(self.facts, self.subject, on, expected, slice::from_mut(&mut decision));
        decision
    }

    /// By the tags that load balancers and CAPA go by, or else by its routes.
    pub fn is_public(&self) -> bool {
        self.subnet.is_tagged_public().unwrap_or_else(|| self.table.is_public())
    }

    /// The CloudFormation stack that made it, if it has never had a table. The stack may be about to
    /// give it one, and would fail on an association that is already there. A person who asks knows better.
    pub fn unfinished_stack(&self) -> Option<&'a str> {
        let is_new = || self.facts.memory.of(&self.subnet.id).association.last_table.is_none();
        let is_unasked = self.facts.policy.errand.is_none();
        stack_of(&self.subnet.tags).filter(|_| !self.explicit && is_unasked && is_new())
    }

    pub fn decide(&self, evidence: &dyn Evidence) -> Decision {
        Decision::new(&self.vpc.scope, &self.subnet.id.0, evidence)
    }

    pub fn move_to(&self, after: Option<TableRef>) -> Step {
        let association = self.vpc.association(&self.subnet.id).and_then(|(_, id)| id.cloned());
        let (subnet, before) = (self.subnet.id.clone(), self.current().cloned());
        Step::SetTable { subnet, before, after, association }
    }

    /// The refusal, if moving would cost the subnet something that it has not agreed to.
    pub fn would_lose(&self, target: &Table, name: &str) -> Option<Associate> {
        let losses = impact::losses(self.table, target);
        (!losses.is_empty() && !self.settings.allow_route_change).then(|| Associate::WouldLose {
            table: name.to_owned(),
            losses,
            consent: self.consent(),
        })
    }

    /// The command by which it would agree.
    pub fn consent(&self) -> SetTag {
        SetTag::new(&self.vpc.scope, &self.subnet.id, Key::AllowRouteChange, "true")
    }
}
