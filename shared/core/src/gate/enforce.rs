//! Whether `enforce` lets a decision write.

use std::rc::Rc;

use itertools::Itertools;

use crate::facts::{Effective, Facts};
use crate::policy::{Feature, Rule};
use crate::report::evidence::Note;
use crate::report::{Decision, Finding};

/// What an `enforce` list would need.
pub struct Lack<'a> {
    features: Vec<Feature>,
    /// Whose list it is, unless it is the policy's own.
    pub rule: Option<&'a Rule>,
}

impl Lack<'_> {
    pub fn note(&self, finding: &mut Finding) {
        let features = self.features.iter().join(" and ");
        finding.rule = self.rule.map(|rule| rule.name.clone());
        finding.note(&match finding.rule.clone() {
            Some(rule) => Note::NotEnforcedByRule { features, rule },
            None => Note::NotEnforced { features },
        });
    }
}

/// The decision's own resource must have the feature enforced. So must any other that it writes to or
/// reroutes, if a rule sets that one apart from the first.
pub fn lack<'a>(facts: &Facts<'a>, decision: &Decision) -> Option<Lack<'a>> {
    let Decision { scope, finding, .. } = decision;
    let Some((feature, id)) = finding.feature.zip(finding.resource.id()) else {
        return Some(Lack { features: Vec::new(), rule: None });
    };
    let lack_in = |effective: &Effective<'a>| {
        (!effective.enforces(feature)).then(|| Lack {
            features: feature.needs().filter(|it| !effective.enforce.contains(it)).collect(),
            rule: effective.enforcer,
        })
    };
    let own = facts.effective(scope, id);
    let has = |rules: &[&Rule], rule: &Rule| rules.iter().any(|it| std::ptr::eq(*it, rule));
    let is_apart = |other: &Rc<Effective<'a>>| {
        other.enforcer.is_some_and(|rule| !has(&own.rules, rule))
            || own.enforcer.is_some_and(|rule| has(&other.partial, rule))
    };
    lack_in(&own).or_else(|| {
        let steps = decision.writes().filter(|_| !facts.policy.rules.is_empty());
        let affected = steps.flat_map(|step| {
            // The holds have already stopped a step whose subnets cannot be read.
            let subnets =
                facts.view.rerouted_by(scope, step).into_iter().flatten().map(|id| (&id).into());
            subnets.chain([step.target()])
        });
        let others = affected.filter_map(|it| Some(facts.effective(scope, it.id()?)));
        others.filter(is_apart).find_map(|it| lack_in(&it))
    })
}
