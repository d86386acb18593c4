//! What the policy's `[[tags]]` and `[[rules]]` give a resource.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use netmend_core::id::{Provider, ResourceId};
use netmend_core::model::Kind;
use netmend_core::policy::{Feature, Limits, Patterns, Rule};
use wildmatch::WildMatch;

use super::Oracle;

const HOLD: &str = "netmend-hold";

/// A rule that fits a resource only in part can protect the resource, and grants nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    No,
    Part,
    Whole,
}

impl Fit {
    fn of(each: impl IntoIterator<Item = bool>) -> Self {
        let fits = each.into_iter().map(|fits| if fits { Self::Whole } else { Self::No });
        fits.reduce(|one, other| if one == other { one } else { Self::Part }).unwrap_or(Self::No)
    }
}

fn matches(patterns: &Patterns, text: &str) -> bool {
    patterns.typed().any(|pattern| WildMatch::new_case_insensitive(pattern).matches(text))
}

/// Whether a rule's value of this key goes to this kind of resource.
fn goes_to(key: &str, kind: Kind, provider: Provider) -> bool {
    match (key, kind, provider) {
        ("netmend-cleanup", ..) => {
            matches!(kind, Kind::Nat | Kind::Address | Kind::Table | Kind::Zone | Kind::Interface)
        }
        ("netmend-mirror", ..) => kind == Kind::Table,
        (_, Kind::Subnet, Provider::Aws) | (_, Kind::Network, Provider::Azure) => true,
        _ => false,
    }
}

impl<'a> Oracle<'a> {
    /// A `[[tags]]` entry wins over the resource's own tag, and that over the last rule that fits.
    pub fn tag(self, id: &ResourceId, key: &str) -> Option<&'a str> {
        let by_rule = || {
            let mut giving = self.1.policy.rules.iter().rev();
            let rule =
                giving.find(|it| it.values.contains_key(key) && self.fit(it, id) > Fit::No)?;
            let applies =
                self.fit(rule, id) == Fit::Whole && goes_to(key, self.0.home(id)?.1, id.provider());
            rule.values.get(key).filter(|_| applies).map(String::as_str)
        };
        self.entries(id, key).last().or_else(|| self.own_tag(id, key)).or_else(by_rule)
    }

    pub(super) fn own_tag(self, id: &ResourceId, key: &str) -> Option<&'a str> {
        self.0.tags(id)?.get(key).map(String::as_str)
    }

    fn entries(self, id: &ResourceId, key: &str) -> impl Iterator<Item = &'a str> {
        let entries = self.1.policy.tags.iter().filter(move |it| it.resource.id() == Some(id));
        entries.filter_map(move |entry| entry.values.get(key).map(String::as_str))
    }

    /// Whether a tag, an entry or a rule holds this very resource. None of them lifts another.
    pub(super) fn has_a_hold_tag(self, id: &ResourceId) -> bool {
        let rules = self.1.policy.rules.iter();
        let ruled =
            rules.filter_map(|it| it.values.get(HOLD).filter(|_| self.fit(it, id) > Fit::No));
        let mut values =
            self.entries(id, HOLD).chain(self.own_tag(id, HOLD)).chain(ruled.map(String::as_str));
        values.any(|value| self.lasts(value))
    }

    /// Whether a value of `netmend-hold` still holds.
    pub fn lasts(self, value: &str) -> bool {
        let end_of_day = || {
            let next = value.parse::<Date>().ok()?.tomorrow().ok()?;
            Some(next.to_zoned(TimeZone::UTC).ok()?.timestamp())
        };
        let end = value.parse::<Timestamp>().ok().or_else(end_of_day);
        !value.eq_ignore_ascii_case("false") && end.is_none_or(|end| self.1.at < end)
    }

    /// Whether a feature may write to the resource, where the policy's own list says `by_default`.
    pub fn enforces(self, id: &ResourceId, feature: Feature, by_default: bool) -> bool {
        self.1.policy.rules.iter().fold(by_default, |so_far, rule| {
            let Some(listed) = &rule.enforce else { return so_far };
            match self.fit(rule, id) {
                Fit::No => so_far,
                Fit::Part => so_far && feature.is_enforced_by(listed),
                Fit::Whole => feature.is_enforced_by(listed),
            }
        })
    }

    /// The resource's waiting times, where the policy's own are `limits`.
    pub fn waits(self, id: &ResourceId, limits: &Limits) -> Limits {
        let mut limits = limits.clone();
        for rule in &self.1.policy.rules {
            let (fit, own) = (self.fit(rule, id), &rule.limits);
            for (wait, own) in [
                (&mut limits.grace, own.grace),
                (&mut limits.address_grace, own.address_grace),
                (&mut limits.teardown_grace, own.teardown_grace),
            ] {
                *wait = match (fit, own) {
                    (Fit::Whole, Some(own)) => own,
                    (Fit::Part, Some(own)) => own.max(*wait),
                    _ => *wait,
                };
            }
        }
        limits
    }

    pub(super) fn has_an_adopting_rule(self, id: &ResourceId) -> bool {
        let mut rules = self.1.policy.rules.iter().rev();
        rules.find_map(|it| it.adopt.filter(|_| self.fit(it, id) == Fit::Whole)) == Some(true)
    }

    /// The networks that a resource is in, as far as the estate shows.
    pub fn networks_of(self, id: &ResourceId) -> Vec<&'a ResourceId> {
        let estate = self.0;
        let own = estate.networks.get(id).map(|it| &it.id).or_else(|| estate.network_of(id));
        let users = (estate.subnets.values())
            .filter(|it| it.nat.as_deref() == Some(id) || it.table.as_deref() == Some(id));
        let links = estate.zone_contents.get(id).into_iter().flat_map(|zone| &zone.links);
        let all = own.into_iter().chain(users.map(|it| &it.network));
        all.chain(links.map(|it| &it.network)).map(|network| &network.0).collect()
    }

    fn fit(self, rule: &Rule, id: &ResourceId) -> Fit {
        let Some((scope, _)) = self.0.home(id) else { return Fit::No };
        let (by, networks) = (&rule.selectors, self.networks_of(id));
        let account_on = |cloud| (id.provider() == cloud).then_some(&*scope.account.id);
        let group = id.group();
        let plain = [
            (&by.accounts, account_on(Provider::Aws)),
            (&by.subscriptions, account_on(Provider::Azure)),
            (&by.regions, scope.region.as_deref()),
            (&by.resource_groups, group.as_ref().map(|group| group.name())),
        ];
        let plain = plain.into_iter().filter_map(|(patterns, text)| {
            let patterns = patterns.as_ref()?;
            Some(Fit::of(text.map(|text| matches(patterns, text))))
        });
        let by_network = by.networks.iter().map(|patterns| {
            Fit::of(networks.iter().map(|network| {
                let names = [network.as_str(), network.name()].into_iter();
                names.chain(self.own_tag(network, "Name")).any(|name| matches(patterns, name))
            }))
        });
        let by_cluster = by.clusters.iter().map(|patterns| match &self.names_borne(id)[..] {
            [] => {
                let clusters = networks.iter().flat_map(|network| self.clusters_in(network));
                Fit::of(clusters.map(|name| matches(patterns, name)))
            }
            borne if borne.iter().any(|name| matches(patterns, name)) => Fit::Whole,
            _ => Fit::No,
        });
        let by_tag = by.tags.iter().map(|(key, patterns)| {
            let fits = |id| self.own_tag(id, key).is_some_and(|value| matches(patterns, value));
            if fits(id) || group.as_deref().is_some_and(fits) {
                Fit::Whole
            } else {
                Fit::of(networks.iter().copied().map(fits))
            }
        });
        plain.chain(by_network).chain(by_cluster).chain(by_tag).min().unwrap_or(Fit::Whole)
    }
}
