//! The parts of a policy that match nothing, which is usually a slip.

use jiff::Timestamp;

use super::effective::Fit;
use super::fit::Traits;
use crate::facts::{Facts, View};
use crate::id::{Meaning, Provider, Scope};
use crate::inventory::Inventory;
use crate::ledger::{Book, Memory};
use crate::model::{Kind, Resources};
use crate::policy::{Policy, PolicyTags};

impl Policy {
    /// A sentence for each rule and `[[tags]]` entry that matches nothing. The inventory must have
    /// the listings of all that the policy covers.
    pub fn unmatched(&self, inventory: &Inventory) -> Vec<String> {
        let book = Book::default();
        let facts = Facts::new(
            View::new(self, inventory, true),
            Memory::new(&book, None),
            None,
            Timestamp::MIN,
        );
        let mut rules: Vec<_> = self.rules.iter().collect();
        for (scope, seen) in &inventory.scopes {
            let (mut here, elsewhere): (Vec<_>, _) =
                rules.into_iter().partition(|rule| rule.selectors.reaches(&scope.account));
            // Azure's subnets are most of an inventory, and have the rules of their VNet.
            let has_own_rules = |kind: Kind| {
                kind.spec().takes_holds()
                    && (kind, scope.provider()) != (Kind::Subnet, Provider::Azure)
            };
            for (kind, it) in seen.iter().filter(|(kind, _)| has_own_rules(*kind)) {
                if here.is_empty() {
                    break;
                }
                let traits = Traits::new(&facts, scope, kind, it.id);
                here.retain(|rule| traits.fit(&rule.selectors) == Ok(Fit::Not));
            }
            rules = [here, elsewhere].concat();
        }
        let rules = self.rules.iter().filter(|it| rules.iter().any(|left| left.name == it.name));
        let entries = self.tags.iter().filter(|entry| !is_found(entry, inventory));
        (rules.map(|rule| format!("Rule {:?} matches nothing.", rule.name)))
            .chain(
                entries
                    .map(|it| format!("The [[tags]] entry for {:?} matches nothing.", it.resource)),
            )
            .collect()
    }
}

fn is_found(entry: &PolicyTags, inventory: &Inventory) -> bool {
    let has = |test: &dyn Fn(&Scope, &Resources) -> bool| {
        inventory.scopes.iter().any(|(scope, seen)| test(scope, seen))
    };
    match entry.resource.meaning() {
        Meaning::Resource(id) => has(&|scope, seen| {
            Kind::in_scope(scope, id).is_some_and(|kind| seen.find(kind, id).is_some())
        }),
        Meaning::Cluster(name) => inventory.has_cluster(name),
        Meaning::Cloud(provider) => has(&|scope, _| scope.provider() == *provider),
        Meaning::Account(account) => has(&|scope, _| scope.account == *account),
        Meaning::Region(region) => has(&|scope, _| scope == region),
        // The plan has a finding for it.
        Meaning::Nothing => true,
    }
}
