//! Whether the flows that clusters need work, what dead clusters left, and what is idle. It needs no
//! tags, and changes nothing.

mod auditor;
mod aws;
mod azure;
mod balancers;
mod empty;
mod gateways;
mod hints;
mod listed;
mod need;
mod nodes;
mod offer;
mod probes;
mod remnants;
mod residents;
mod result;
mod vicinity;
mod waste;
mod way_out;

use self::auditor::{Auditor, Site};
pub(super) use self::offer::add_repair;
pub use self::result::{Audit, Entry, Repair, Suggestion, Summary, Topic, Unsure};
use super::clusters::FoundCluster;
use crate::facts::{Changes, Facts};
use crate::flow::Flows;
use crate::gate::Adviser;
use crate::id::{Provider, Scope};
use crate::inventory::Query;
use crate::policy::Policy;
use crate::report::evidence::{Doubt, Unknown};
use crate::snapshot::Snapshot;

impl Snapshot {
    pub fn audit(&self, policy: &Policy) -> Audit {
        let mut audit = Audit::default();
        for (account, scopes) in self.accounts(policy) {
            self.ask(policy, account, &[], |facts| examine(&facts, &scopes, &mut audit));
        }
        audit.reconcile_tags();
        self.offer_repairs(policy, &mut audit);
        for Entry { finding, fix, .. } in &mut audit.entries {
            fix.iter().for_each(|fix| finding.offer(fix));
        }
        let cost = |entry: &Entry| entry.finding.monthly_usd.unwrap_or_default();
        audit.entries.sort_by(|a, b| a.topic.cmp(&b.topic).then(cost(b).total_cmp(&cost(a))));
        audit
    }

    /// What an audit would read next, beyond what the snapshot has.
    pub fn wanted_by_audit(&self) -> Vec<Query> {
        let listings = self.lacking(self.scopes.iter().flat_map(Query::for_flows));
        if !listings.is_empty() {
            return listings;
        }
        let each = self.accounts(&self.policy).into_iter().flat_map(|(account, scopes)| {
            self.wants(&self.policy, account, |facts| {
                examine(facts, &scopes, &mut Audit::default())
            })
        });
        each.collect()
    }
}

fn examine(facts: &Facts<'_>, scopes: &[&Scope], audit: &mut Audit) {
    let (roster, first) = (facts.roster(scopes), audit.clusters.len());
    audit.clusters.extend(roster.clusters.iter().map(|it| FoundCluster::new(facts, it)));
    let changes = Changes::default();
    let (flows, adviser) = (Flows::new(facts, &changes).into(), Adviser::new(facts));
    let mut auditor = Auditor { facts, audit, flows, adviser, advised: None };
    // A read that the role need not allow is no failure, but what it hides must not pass for well.
    for it in &roster.clusters {
        if let (Err(why @ Unknown::NotAllowed { .. }), Some((scope, network))) =
            (&it.state, it.cluster.networks.first())
        {
            let doubt = Doubt::Cluster { name: it.cluster.name.to_owned(), why: why.clone() };
            auditor.doubt(Site { scope, network, resource: network }, &doubt);
        }
    }
    for scope in scopes {
        match scope.provider() {
            Provider::Aws => auditor.examine_vpcs(scope),
            Provider::Azure => auditor.examine_vnets(scope),
        }
    }
    // A flow may need a gateway in another region.
    scopes.iter().for_each(|scope| auditor.find_waste(&roster, first, scope));
}
