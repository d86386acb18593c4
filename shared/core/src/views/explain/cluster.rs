//! A cluster that is known only by the tags on its resources.

use super::result::{Advice, Explanation, Referrer};
use crate::facts::{Item, Located};
use crate::id::{ResourceId, Target};
use crate::model::Kind;
use crate::owner;
use crate::policy::Policy;
use crate::report::Finding;
use crate::report::evidence::Run;
use crate::snapshot::Snapshot;
use crate::views::clusters::FoundCluster;

impl Snapshot {
    /// Every cluster of a name, as a hold on that name would cover them all.
    pub(super) fn explain_cluster(&self, policy: &Policy, name: &str) -> Option<Explanation> {
        let is_it = |other: &str| other.eq_ignore_ascii_case(name);
        let refers = |Item { kind, resource: it, .. }: Item<'_>| {
            let tags = owner::owner_tags(it.tags).filter(|tag| is_it(tag.cluster));
            let how = match tags.map(|tag| tag.owned).min().filter(|_| kind.spec().takes_holds()) {
                Some(true) => "belongs to it",
                Some(false) => "is shared with it",
                None => (kind == Kind::Cluster && is_it(it.id.name())).then_some("is it")?,
            };
            Some(Referrer { resource: it.id.clone(), how })
        };
        let (mut clusters, mut referrers) = (Vec::new(), Vec::new());
        for (account, scopes) in self.accounts(policy) {
            self.ask(policy, account, &[], |facts| {
                let roster = facts.roster(&scopes);
                let named = roster.clusters.iter().filter(|it| is_it(it.cluster.name));
                let balancers = named.clone().flat_map(|it| &it.idle_balancers);
                referrers.extend(
                    balancers.map(|it| Referrer { resource: it.id.clone(), how: "belongs to it" }),
                );
                clusters.extend(named.map(|it| FoundCluster::new(&facts, it)));
                referrers
                    .extend(scopes.iter().flat_map(|scope| facts.items(scope)).filter_map(refers));
            });
        }
        referrers.sort();
        referrers.dedup();
        let first = clusters.first()?;
        let target = Target::cluster(&first.name);
        let resource = ResourceId::new(target.as_str());
        let place = Located { scope: first.scope.clone(), kind: Kind::Cluster, resource };

        let mut findings = self.plan(policy).findings;
        findings.retain(|finding| {
            let is_there = |id: &ResourceId| clusters.iter().any(|it| it.networks.contains(id));
            referrers.iter().any(|it| finding.resource == it.resource)
                || finding.network.as_deref().is_some_and(is_there)
                || (finding.is_failure() && finding.kind.is_none())
        });
        if findings.is_empty() {
            findings.push(Finding::new(target.clone(), &Run::Untagged { kind: Kind::Cluster }));
        }
        let next = vec![Advice::to_hold(target)];
        Some(Explanation { clusters, next, ..Explanation::new(place, referrers, findings) })
    }
}
