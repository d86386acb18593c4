//! The associations that netmend has made or would make, for people to take into their own code.

use std::collections::BTreeMap;

use crate::id::{Scope, SubnetId, TableId, TableRef};
use crate::ledger::Book;
use crate::model::{How, Subnet};
use crate::policy::Policy;
use crate::snapshot::Snapshot;
use crate::step::Step;
use crate::work::{Focus, Work};

#[derive(Clone, Debug, PartialEq)]
pub struct Association {
    pub scope: Scope,
    pub subnet: SubnetId,
    /// The table that the subnet is associated with now.
    pub present: Option<TableId>,
    /// The table that it should have. Empty if netmend has yet to create or fill that.
    pub table: Option<TableId>,
}

impl Snapshot {
    /// A subnet that is being fought over needs this most, so breakers and limits are set aside.
    /// A held subnet gets no new association.
    pub fn associations(&self, policy: &Policy, work: &[Work]) -> Vec<Association> {
        let mut unhindered = self.clone();
        unhindered.books.values_mut().for_each(Book::forget_setbacks);
        let mut policy = policy.clone();
        policy.limits.max_changes = usize::MAX;

        let mut all = BTreeMap::new();
        for Work { scope, focus, .. } in work.iter().filter(|it| policy.covers(&it.scope)) {
            self.ask(&policy, &scope.account, &[], |facts| {
                let asked =
                    |it: &&Subnet| *focus == Focus::All || focus.id() == Some(&it.network.0);
                for subnet in facts.view.found::<Subnet>(scope).iter().filter(asked) {
                    let edges = facts.view.edges(scope, &subnet.id).into_iter();
                    let mut sure = edges.filter(|it| it.is_first_hand || scope.region.is_some());
                    let Some(on) = sure.find(|it| it.how == How::Associated) else { continue };
                    let table = TableId(on.used.clone());
                    let set = &facts.memory.of(&subnet.id).association;
                    if set.by_netmend(&table) || set.last_set.as_ref() == Some(&table) {
                        let table = Some(table);
                        all.insert((scope.clone(), subnet.id.clone()), (table.clone(), table));
                    }
                }
            });
        }
        for finding in unhindered.plan_work(&policy, work).findings {
            let Some(scope) = finding.scope else { continue };
            let is_ready = !finding.steps.iter().any(|it| matches!(it, Step::CreateTable { .. }));
            for (index, step) in finding.steps.iter().enumerate() {
                let Step::SetTable { subnet, before, after, .. } = step else { continue };
                let key = (scope.clone(), subnet.clone());
                let fills = |earlier: &Step| matches!(earlier, Step::SetRoutes { table, .. } if Some(table) == after.as_ref());
                let is_ready = is_ready && !finding.steps.iter().take(index).any(fills);
                let ready = after.as_ref().and_then(TableRef::id).filter(|_| is_ready);
                match after {
                    Some(_) => all.insert(key, (before.clone(), ready.cloned())),
                    None => all.remove(&key),
                };
            }
        }
        let each =
            |((scope, subnet), (present, table))| Association { scope, subnet, present, table };
        all.into_iter().map(each).collect()
    }
}
