//! What a policy's rules come to, taken together.

use super::unmatchable::{Forms, Unmatchable};
use super::{Feature, Policy};
use crate::id::{Account, Provider};
use itertools::Itertools;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::time::Duration;
use toml::de::{DeTable, DeValue};

/// Every resource is tried against every rule.
const MAX_RULES: usize = 1000;

impl Policy {
    /// What is wrong with a rule as a whole or among the others, and where that is in `source`.
    pub(super) fn faulty_rule(&self, source: &str) -> Option<(Option<Range<usize>>, String)> {
        let (mut names, forms) = (HashSet::new(), Forms::of(self));
        self.rules.iter().enumerate().find_map(|(index, rule)| {
            let problem = if index == MAX_RULES {
                format!("a policy has at most {MAX_RULES} rules")
            } else if !names.insert(rule.name.trim().to_lowercase()) {
                format!("an earlier rule is already named {:?}", rule.name)
            } else if let Some(problem) = rule.problem() {
                problem.to_owned()
            } else {
                let Unmatchable { selector, pattern, problem } =
                    forms.check(&rule.selectors).err()?;
                return Some((span_in_rule(source, index, &["match", selector], pattern), problem));
            };
            Some((span_in_rule(source, index, &["name"], None), problem))
        })
    }

    /// Every feature that may write to something in a cloud.
    pub fn features(&self, provider: Provider) -> BTreeSet<Feature> {
        let rules = self.rules.iter().filter(|rule| rule.selectors.reaches_cloud(provider));
        let lists = rules.filter_map(|rule| rule.enforce.as_ref()).chain([&self.enforce]);
        lists.flat_map(|list| list.iter().copied().filter(|it| it.is_enforced_by(list))).collect()
    }

    /// The policy's `enforce` line as it must be for these features to write too.
    pub fn enforce_line(&self, features: impl IntoIterator<Item = Feature>) -> String {
        let needed = features.into_iter().flat_map(Feature::needs).collect();
        let quoted = self.enforce.union(&needed).map(|it| format!("\"{it}\"")).join(", ");
        format!("enforce = [{quoted}]")
    }

    /// Whether no `enforce` list has anything in it.
    pub fn only_reports(&self) -> bool {
        self.enforce.is_empty()
            && self.rules.iter().flat_map(|it| &it.enforce).all(BTreeSet::is_empty)
    }

    /// The policy with only what can apply in one account, for working out its permissions.
    pub fn within(&self, account: &Account) -> Self {
        let mut policy = Self { rules: Vec::new(), ..self.clone() };
        for rule in self.rules.iter().filter(|rule| rule.selectors.reaches(account)) {
            if let Some(enforce) = rule.enforce.as_ref().filter(|_| rule.selectors.is_whole()) {
                policy.enforce.clone_from(enforce);
                policy.rules.iter_mut().for_each(|earlier| earlier.enforce = None);
            }
            policy.rules.push(rule.clone());
        }
        policy
    }

    /// The longest that anything waits to settle.
    pub fn longest_settle(&self) -> Duration {
        self.rules.iter().filter_map(|it| it.limits.settle).fold(self.limits.settle, Duration::max)
    }

    /// The keys, in lower case, of the tags that decide which rules match. AWS keeps names in a tag.
    pub fn selector_keys(&self) -> Vec<String> {
        let each = self.rules.iter().map(|rule| &rule.selectors).flat_map(|selectors| {
            let name = selectors.networks.as_ref().map(|_| "name");
            selectors.tags.keys().map(String::as_str).chain(name)
        });
        each.map(|key| key.trim().to_lowercase()).unique().collect()
    }
}

/// Where a rule's value is in `source`, or one item of that value if it is a list.
fn span_in_rule(
    source: &str,
    rule: usize,
    keys: &[&str],
    item: Option<usize>,
) -> Option<Range<usize>> {
    let file = DeValue::Table(DeTable::parse(source).ok()?.into_inner());
    let rule = file.get("rules")?.get_ref().get(rule)?;
    let value = keys.iter().try_fold(rule, |table, key| table.get_ref().get(*key))?;
    Some(item.and_then(|item| value.get_ref().get(item)).unwrap_or(value).span())
}
