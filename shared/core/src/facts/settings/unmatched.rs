//! The parts of a policy that match nothing, which is usually a slip.

use jiff::Timestamp;

use super::effective::Fit;
use super::fit::Traits;
use crate::facts::{Facts, View};
use crate::id::{Meaning, Provider};
use crate::inventory::Inventory;
use crate::ledger::{Book, Memory};
use crate::model::Kind;
use crate::policy::{Policy, PolicyTags};

impl Policy {
    /// A sentence for each rule and `[[tags]]` entry that matches nothing. The inventory must have
    /// the listings of all that the policy covers.
    pub fn unmatched(&self, inventory: &Inventory) -> Vec<String> {
        let (view, book) = (View::new(self, inventory, true), Book::default());
        let facts = Facts::new(view, Memory::new(&book, None), None, Timestamp::MIN);
        let mut rules: Vec<_> = self.rules.iter().collect();
        for (scope, seen) in &inventory.scopes {
            // Azure's subnets are most of an inventory, and have the rules of their VNet.
            let has_own_rules = |kind: Kind| {
                kind.spec().takes_holds()
                    && (kind, scope.provider()) != (Kind::Subnet, Provider::Azure)
            };
            let resources = seen.iter().filter(|(kind, _)| has_own_rules(*kind));
            let traits: Vec<_> =
                resources.map(|(kind, it)| Traits::new(&facts, scope, kind, it.id)).collect();
            rules.retain(|rule| {
                !rule.selectors.reaches(&scope.account)
                    || traits.iter().all(|it| it.fit(&rule.selectors) == Ok(Fit::Not))
            });
        }
        let rules = rules.iter().map(|rule| format!("Rule {:?}", rule.name));
        let entries = self.tags.iter().filter(|entry| !is_found(entry, inventory));
        let entries = entries.map(|it| format!("The [[tags]] entry for {:?}", it.resource));
        rules.chain(entries).map(|part| format!("{part} matches nothing.")).collect()
    }
}

fn is_found(entry: &PolicyTags, inventory: &Inventory) -> bool {
    let mut scopes = inventory.scopes.iter();
    match entry.resource.meaning() {
        Meaning::Resource(id) => scopes.any(|(scope, seen)| {
            Kind::in_scope(scope, id).is_some_and(|kind| seen.find(kind, id).is_some())
        }),
        Meaning::Cluster(name) => inventory.has_cluster(name),
        Meaning::Cloud(provider) => scopes.any(|(scope, _)| scope.provider() == *provider),
        Meaning::Account(account) => scopes.any(|(scope, _)| scope.account == *account),
        Meaning::Region(region) => inventory.scopes.contains_key(region),
        // The plan has a finding for it.
        Meaning::Nothing => true,
    }
}
