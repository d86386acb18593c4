//! The policy under which an errand is planned and carried out.

use std::collections::BTreeSet;
use std::time::Duration;

use super::pattern::Patterns;
use super::{Errand, Feature, Match, Policy, PolicyTags, Rule, Waits};

impl Policy {
    /// It keeps every hold, cap and protecting rule, and drops every wait.
    pub fn on_errand(&self, errand: Errand) -> Self {
        let mut policy = self.clone();
        let mending = BTreeSet::from([Feature::Associate, Feature::Mirror]);
        // A rule's own list gains no deleting feature, nor any that the rule takes away from the policy's.
        let granted = &mending - &self.enforce;
        policy.enforce.extend(mending);
        if !errand.deletes.is_empty() {
            policy.enforce.extend([Feature::Cleanup, Feature::Teardown]);
        }
        for rule in &mut policy.rules {
            for own in rule.enforce.iter_mut().filter(|it| !it.is_empty()) {
                own.extend(&granted);
            }
            rule.limits = Waits::default();
        }
        let none = Some(Duration::ZERO);
        let waits = Waits { settle: none, grace: none, address_grace: none, teardown_grace: none };
        waits.apply(&mut policy.limits, |_, own| own);
        if !errand.adopts_in.is_empty() {
            let networks = Some(Patterns::of(errand.adopts_in.iter().map(|id| id.as_str())));
            let (values, enforce, limits) = Default::default();
            let (name, selectors) =
                ("netmend fix".to_owned(), Match { networks, ..Match::default() });
            // It comes first, so that a rule which refuses adoption wins.
            policy
                .rules
                .insert(0, Rule { name, selectors, values, enforce, limits, adopt: Some(true) });
        }
        policy.tags.extend(errand.tags.iter().map(|((id, key), value)| PolicyTags {
            resource: id.into(),
            values: [(key.to_string(), value.clone())].into(),
        }));
        Self { errand: Some(errand), ..policy }
    }
}
