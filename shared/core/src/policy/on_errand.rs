//! The policy under which an errand is planned and carried out.

use std::collections::BTreeSet;
use std::time::Duration;

use super::pattern::Patterns;
use super::{Errand, Feature, Match, Policy, PolicyTags, Rule, Waits};

impl Policy {
    /// It keeps every hold, cap and protecting rule, and drops every wait.
    pub fn on_errand(&self, errand: Errand) -> Self {
        let mut policy = self.clone();
        let deleting = [Feature::Cleanup, Feature::Teardown].into_iter().filter(|_| errand.deletes);
        policy.enforce = deleting.chain([Feature::Associate, Feature::Mirror]).collect();
        let granted: BTreeSet<_> = &policy.enforce - &self.enforce;
        for rule in &mut policy.rules {
            // A rule that takes away what the policy enforces goes on doing so.
            for own in rule.enforce.iter_mut().filter(|it| !it.is_empty()) {
                own.extend(&granted);
            }
            rule.limits = Waits::default();
        }
        let none = Some(Duration::ZERO);
        let waits = Waits { settle: none, grace: none, address_grace: none, teardown_grace: none };
        waits.apply(&mut policy.limits, |_, own| own);
        if !errand.adopts.is_empty() {
            let networks = Some(Patterns::of(errand.adopts.iter().map(|id| id.as_str())));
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
