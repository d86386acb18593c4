//! What the policy's rules come to for one resource: its tags, its `enforce` and its waiting times.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;

use crate::id::Provider;
use crate::model::Kind;
use crate::policy::{Feature, Limits, Policy, Rule};
use crate::report::evidence::Unknown;
use crate::tags::{self, Key};

#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Not,
    /// It fits only some of the clusters in the resource's network, or a network that the resource
    /// has lost.
    Neighbour,
    /// It fits only some of the networks that the resource serves, or only an alias of its cluster.
    Part,
    /// It fits because of what the resource's networks are.
    ByNetwork,
    Whole,
}

#[derive(Default)]
pub struct Effective<'a> {
    /// The rules that match, in order.
    pub rules: Vec<&'a Rule>,
    /// Those of them that do not fit all of it.
    pub partial: Vec<&'a Rule>,
    /// The names of those that protect it because of its network. The ledger remembers them, so that
    /// they still do if it is detached or its network is deleted.
    pub protected_by: BTreeSet<String>,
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

impl<'a> Effective<'a> {
    pub(super) fn without_rules(policy: &'a Policy) -> Self {
        let (enforce, limits) = (Cow::Borrowed(&policy.enforce), policy.limits.clone());
        Self { enforce, limits, ..Self::default() }
    }

    pub fn enforces(&self, feature: Feature) -> bool {
        self.unknown.is_none() && feature.is_enforced_by(&self.enforce)
    }

    /// A rule that fits only some of a resource's networks can take away, but cannot give. One that
    /// fits only a neighbour can do no more than protect.
    pub(super) fn add(&mut self, rule: &'a Rule, fit: Fit, kind: Kind, provider: Provider) {
        if fit == Fit::Not || (fit == Fit::Neighbour && !rule.protects()) {
            return;
        }
        let is_whole = matches!(fit, Fit::Whole | Fit::ByNetwork);
        self.partial.extend((!is_whole).then_some(rule));
        self.protected_by.extend((fit != Fit::Whole && rule.protects()).then(|| rule.name.clone()));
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
        Key::Cleanup => kind.spec().cleanup().is_some(),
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
