//! What is asked for a resource, by its tags and by the policy.
//!
//! Everything else asks here, and so treats a rule's value exactly as it does a tag.

mod cache;
mod effective;
mod fit;
mod unmatched;

use std::rc::Rc;

pub(super) use self::cache::Cache;
pub use self::effective::Effective;
use self::fit::Traits;
use super::base::Facts;
use super::view::{Known, home};
use crate::id::{Provider, ResourceId, Scope};
use crate::model::{Kind, NO_TAGS, Subnet, Tags};
use crate::report::SetTag;
use crate::tags::{Key, Settings};

impl<'a> Facts<'a> {
    pub fn effective(&self, scope: &Scope, id: &ResourceId) -> Rc<Effective<'a>> {
        let mut effective = Effective::without_rules(self.policy);
        if self.policy.rules.is_empty() {
            return Rc::new(effective);
        }
        let key = (home(scope, id), id.clone());
        if let Some(known) = self.cache.resources.borrow().get(&key) {
            return Rc::clone(known);
        }
        let scope = &key.0;
        match (Kind::in_scope(scope, id), id.top_level()) {
            // An Azure subnet or link takes no tags, and goes with what it is part of.
            (Some(Kind::Subnet | Kind::Link), Some(whole)) => return self.effective(scope, &whole),
            (Some(kind), _) if kind.spec().takes_holds() => {
                let traits = Traits::new(self, scope, kind, id);
                let reaching = self.rules_reaching(scope);
                for (rule, &reaches) in self.policy.rules.iter().zip(reaching.iter()) {
                    match traits.fit_of_rule(rule, reaches) {
                        Ok(fit) => effective.add(rule, fit, kind, scope.provider()),
                        Err(unknown) => effective.unknown = effective.unknown.or(Some(unknown)),
                    }
                }
            }
            _ => {}
        }
        let effective = Rc::new(effective);
        self.cache.resources.borrow_mut().insert(key, Rc::clone(&effective));
        effective
    }

    /// Whether it matters in a scope that all of each cluster's names are known.
    pub(super) fn has_rules_by_cluster(&self, scope: &Scope) -> bool {
        let mut selectors = self.policy.rules.iter().map(|rule| &rule.selectors);
        selectors.any(|it| it.clusters.is_some() && it.reaches(&scope.account))
    }

    fn rules_reaching(&self, scope: &Scope) -> Rc<[bool]> {
        let reaching =
            || self.policy.rules.iter().map(|it| it.selectors.reaches(&scope.account)).collect();
        Rc::clone(self.cache.reaching.borrow_mut().entry(scope.clone()).or_insert_with(reaching))
    }

    /// What the rules, a resource's tags and its `[[tags]]` entries ask for it.
    pub fn settings(&self, scope: &Scope, id: &ResourceId, tags: &Tags) -> Settings {
        let (effective, entries) = (self.effective(scope, id), self.view.policy_tags(&id.into()));
        let ruled = effective.values.iter().map(|(_, key, value)| (*key, &**value));
        Settings::over(ruled, tags, entries.iter().copied())
    }

    /// The same, reading the tags. A deleted resource has only what the policy says.
    pub fn settings_of(&self, scope: &Scope, kind: Kind, id: &ResourceId) -> Known<Settings> {
        let found = self.view.resource(scope, kind, id)?;
        Ok(self.settings(scope, id, found.map_or(&NO_TAGS, |found| found.tags)))
    }

    /// The tag by which a subnet would accept losing a path, unless it has that tag. Azure subnets
    /// take no tags, so there the VNet speaks for them.
    pub fn consent_to_route_change(&self, scope: &Scope, subnet: &Subnet) -> Known<Option<SetTag>> {
        let (kind, on) = match scope.provider() {
            Provider::Aws => (Kind::Subnet, &subnet.id.0),
            Provider::Azure => (Kind::Network, &subnet.network.0),
        };
        let has_it = self.settings_of(scope, kind, on)?.allow_route_change;
        Ok((!has_it).then(|| SetTag::new(scope, on, Key::AllowRouteChange, "true")))
    }

    /// Whether netmend created this table. Anyone can copy a tag, so the ledger must agree.
    pub fn netmend_made(&self, table: &ResourceId, settings: &Settings) -> bool {
        let made = settings.made.as_ref().and_then(|key| self.memory.made(key));
        made.is_some_and(|made| made.table.as_deref().is_none_or(|made| made == table))
    }
}
