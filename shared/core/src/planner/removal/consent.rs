//! Whether anybody has asked for a resource to be cleaned up.

use std::collections::BTreeSet;

use super::candidate::Candidate;
use super::zone;
use crate::facts::{Facts, Known};
use crate::guard::Guard;
use crate::model::Kind;
use crate::report::evidence::Tagging;
use crate::tags::{Key, Keyword, Settings};

#[derive(Clone)]
pub enum Consent {
    /// The keywords of its own `netmend-cleanup` tag, its group's and its network's.
    Keywords(BTreeSet<Keyword>),
    /// One of those tags is wrong. A problem with its own is reported with its other tags.
    Misspelt(Option<Tagging>),
}

impl Candidate<'_> {
    pub(super) fn consent(&self, facts: &Facts<'_>, own: &Settings) -> Known<Consent> {
        let group = self.resource.id.group().map(|group| (Kind::Group, group.0));
        let network = self.resource.network.map(|network| (Kind::Network, network.0.clone()));
        let mut keywords = own.cleanup.clone();
        let mut misspelt = own.problem_with(Key::Cleanup).map(|_| None);
        for (kind, on) in group.into_iter().chain(network) {
            let settings = facts.settings_of(self.scope, kind, &on)?;
            let problem = settings.problem_with(Key::Cleanup).cloned();
            misspelt = misspelt.or(problem.map(|problem| Some(Tagging::Inherited { on, problem })));
            keywords.extend(settings.cleanup);
        }
        Ok(misspelt.map_or(Consent::Keywords(keywords), Consent::Misspelt))
    }

    pub(super) fn is_asked_for(&self, keywords: &BTreeSet<Keyword>) -> bool {
        let names_it = |keyword: &Keyword| match keyword {
            Keyword::Kind(kind) => *kind == self.kind,
            Keyword::LinkedDns => self.kind == Kind::Zone,
            Keyword::Teardown => false,
        };
        self.inherits_consent || keywords.iter().any(names_it) || Guard::CleanupTag.is_off()
    }

    /// Only gateways, tables and zones have references that a cluster leaves behind.
    pub(super) fn asks_for_teardown(&self, facts: &Facts<'_>, consent: &Consent) -> Known<bool> {
        let Consent::Keywords(keywords) = consent else { return Ok(false) };
        if !matches!(self.kind, Kind::Nat | Kind::Table | Kind::Zone)
            || !self.is_asked_for(keywords)
        {
            return Ok(false);
        }
        Ok(keywords.contains(&Keyword::Teardown)
            || Guard::TeardownTag.is_off()
            || (self.scope.is_route53()
                && self.referenced != Some(true)
                && zone::all_vpcs_ask(facts, self.scope, self.resource.id, Keyword::Teardown)?))
    }
}
