//! What the policy's rules come to for one resource: its tags, its `enforce` and its waiting times.
//!
//! Everything else asks here, and so treats a rule's value exactly as it does a tag.

mod fit;
mod unmatched;

use std::borrow::Cow;
use std::cell::{LazyCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use itertools::Itertools;

use self::fit::{Fit, Place, Traits};
use super::{Facts, Known};
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::model::{Kind, Tags};
use crate::policy::{Feature, Limits, Policy, Rule};
use crate::report::evidence::Unknown;
use crate::tags::{self, Key, Settings};

pub struct Ruling<'a> {
    /// The rules that match, in order.
    pub rules: Vec<&'a Rule>,
    /// Those of them that do not fit all of it.
    pub partial: Vec<&'a Rule>,
    /// The names of those that protect it because of its network. The ledger remembers them, so that
    /// they still do if it is detached or its network is deleted.
    pub guardians: BTreeSet<String>,
    /// The tags that they give it, in the same order.
    pub values: Vec<(&'a Rule, Key, Cow<'a, str>)>,
    pub enforce: Cow<'a, BTreeSet<Feature>>,
    /// The rule that `enforce` comes from, unless it is the policy's own.
    pub enforcer: Option<&'a Rule>,
    pub limits: Limits,
    pub adopter: Option<&'a Rule>,
    /// Why a rule may or may not match. Nothing is written to the resource then.
    pub unknown: Option<Unknown>,
}

/// Each resource and each network is looked at once in a plan.
#[derive(Default)]
pub(super) struct Rulings<'a> {
    resources: RefCell<HashMap<(Scope, ResourceId), Rc<Ruling<'a>>>>,
    places: RefCell<HashMap<(Scope, NetworkId), Rc<Place<'a>>>>,
    /// The rules that can match in each account.
    reaching: RefCell<HashMap<Scope, Rc<[&'a Rule]>>>,
}

impl<'a> Ruling<'a> {
    fn without_rules(policy: &'a Policy) -> Self {
        Self {
            rules: Vec::new(),
            partial: Vec::new(),
            guardians: BTreeSet::new(),
            values: Vec::new(),
            enforce: Cow::Borrowed(&policy.enforce),
            enforcer: None,
            limits: policy.limits.clone(),
            adopter: None,
            unknown: None,
        }
    }

    pub fn enforces(&self, feature: Feature) -> bool {
        self.unknown.is_none() && feature.is_enforced_by(&self.enforce)
    }

    /// A rule that fits only some of a resource's networks can take away, but cannot give. One that
    /// is only near can do no more than protect.
    fn add(&mut self, rule: &'a Rule, fit: Fit, kind: Kind, provider: Provider) {
        if fit == Fit::Not || (fit == Fit::Near && !rule.protects()) {
            return;
        }
        let is_whole = matches!(fit, Fit::Whole | Fit::ByNetwork);
        self.partial.extend((!is_whole).then_some(rule));
        self.guardians.extend((fit != Fit::Whole && rule.protects()).then(|| rule.name.clone()));
        for (key, value) in &rule.values {
            let key = key.trim().parse().ok().filter(|key| is_read_on(*key, kind, provider));
            self.values.extend(key.and_then(|key| {
                let value = for_cloud(key, value, provider)?;
                Some((rule, key, if is_whole || key == Key::Hold { value } else { "".into() }))
            }));
        }
        match &rule.enforce {
            Some(own) if is_whole => {
                (self.enforce, self.enforcer) = (Cow::Borrowed(own), Some(rule))
            }
            Some(own) if !self.enforce.is_subset(own) => {
                (self.enforce, self.enforcer) = (Cow::Owned(&*self.enforce & own), Some(rule));
            }
            Some(_) | None => {}
        }
        let choose = |old: Duration, own| if is_whole { own } else { old.max(own) };
        rule.limits.apply(&mut self.limits, choose);
        self.adopter =
            rule.adopt.map_or(self.adopter, |adopts| (adopts && is_whole).then_some(rule));
        self.rules.push(rule);
    }
}

/// A rule gives a key only to the kinds on which it asks something for that very resource. On a
/// network or a group, `netmend-cleanup` would speak for resources that the rule does not match.
fn is_read_on(key: Key, kind: Kind, provider: Provider) -> bool {
    let asks_for_subnets = match provider {
        Provider::Aws => kind == Kind::Subnet,
        Provider::Azure => kind == Kind::Network,
    };
    match key {
        Key::Hold => true,
        Key::Cleanup => kind.spec().cleanup.is_some(),
        Key::Associate | Key::AllowRouteChange => asks_for_subnets,
        Key::RouteTable => asks_for_subnets && provider == Provider::Aws,
        Key::Clusters | Key::Prefer => asks_for_subnets && provider == Provider::Azure,
        Key::Mirror => kind == Kind::Table,
        Key::Made => false,
    }
}

/// One rule can serve both clouds, but only Azure knows `@nodes` and `@app-gateway`. A value with
/// nothing else in it says nothing on AWS.
fn for_cloud(key: Key, value: &str, provider: Provider) -> Option<Cow<'_, str>> {
    if key != Key::Associate || provider == Provider::Azure || !value.contains('@') {
        return Some(value.into());
    }
    let rest = tags::words(value).into_iter().filter(|word| !word.starts_with('@')).join(" ");
    (!rest.is_empty()).then_some(rest.into())
}

impl<'a> Facts<'a> {
    pub fn ruling(&self, scope: &Scope, id: &ResourceId) -> Rc<Ruling<'a>> {
        let mut ruling = Ruling::without_rules(self.policy);
        if self.policy.rules.is_empty() {
            return Rc::new(ruling);
        }
        let key = (super::view::home(scope, id), id.clone());
        if let Some(known) = self.rulings.resources.borrow().get(&key) {
            return Rc::clone(known);
        }
        let scope = &key.0;
        match (Kind::in_scope(scope, id), id.top_level()) {
            // An Azure subnet or link takes no tags, and goes with what it is part of.
            (Some(Kind::Subnet | Kind::Link), Some(whole)) => return self.ruling(scope, &whole),
            (Some(kind), _) if kind.spec().takes_holds => {
                let traits = Traits::new(self, scope, kind, id);
                // Asking for it has its page of the ledger read, which most rules do not need.
                let guardians = LazyCell::new(|| &self.memory.of(id).cleanup.guardians);
                for &rule in self.rules_reaching(scope).iter() {
                    let was_guardian = || rule.protects() && guardians.contains(&rule.name);
                    let fit = traits.fit(&rule.selectors).and_then(|fit| {
                        let still_is = fit == Fit::Not
                            && kind.spec().cleanup.is_some()
                            && was_guardian()
                            && traits.is_adrift()?;
                        Ok(if still_is { Fit::Near } else { fit })
                    });
                    match fit {
                        Ok(fit) => ruling.add(rule, fit, kind, scope.provider()),
                        Err(unknown) => ruling.unknown = ruling.unknown.or(Some(unknown)),
                    }
                }
            }
            _ => {}
        }
        let ruling = Rc::new(ruling);
        self.rulings.resources.borrow_mut().insert(key, Rc::clone(&ruling));
        ruling
    }

    /// Whether it matters in a scope that all of each cluster's names are known.
    pub(super) fn has_rules_by_cluster(&self, scope: &Scope) -> bool {
        !self.policy.rules.is_empty()
            && self.rules_reaching(scope).iter().any(|it| it.selectors.clusters.is_some())
    }

    fn rules_reaching(&self, scope: &Scope) -> Rc<[&'a Rule]> {
        let reaching =
            || self.policy.rules.iter().filter(|it| it.selectors.reaches(&scope.account)).collect();
        Rc::clone(self.rulings.reaching.borrow_mut().entry(scope.clone()).or_insert_with(reaching))
    }

    /// What the rules, a resource's tags and its `[[tags]]` entries ask for it.
    pub fn settings(&self, scope: &Scope, id: &ResourceId, tags: &Tags) -> Settings {
        if self.policy.rules.is_empty() {
            return self.view.tagged(id, tags);
        }
        let (ruling, entries) = (self.ruling(scope, id), self.view.policy_tags(&id.into()));
        let ruled = ruling.values.iter().map(|(_, key, value)| (*key, &**value));
        Settings::over(ruled, tags, entries.iter().copied())
    }

    /// The same, reading the tags. A deleted resource has only what the policy says.
    pub fn settings_of(&self, scope: &Scope, kind: Kind, id: &ResourceId) -> Known<Settings> {
        let found = self.view.resource(scope, kind, id)?;
        Ok(self.settings(scope, id, found.map_or(&Tags::new(), |found| found.tags)))
    }
}
