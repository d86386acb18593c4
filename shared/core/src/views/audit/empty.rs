//! Networks in which nothing runs, each with all that costs money in it.

use itertools::Itertools;

use super::auditor::{Auditor, Site};
use super::listed::Listed;
use super::result::Topic;
use crate::facts::{Billed, Fixture, Roster, Vacancy};
use crate::id::Scope;
use crate::report::Command;
use crate::report::Decision;
use crate::report::evidence::{Leftover, MayBeLeft, Proposal, Remedy};
use crate::text::cents;

impl Auditor<'_, '_> {
    /// `first` is where the roster's clusters start in the audit's list.
    pub(super) fn find_empty_networks(
        &mut self,
        (roster, first): (&Roster<'_>, usize),
        scope: &Scope,
        listed: &mut Listed,
    ) {
        for vacancy in roster.vacancies.iter().filter(|it| it.scope == *scope) {
            let Vacancy { network, fixtures, unproven, .. } = vacancy;
            let named = roster.named_in(network);
            // A cluster that lives or can wake may need its network at any time.
            if named.iter().filter_map(|at| roster.clusters.get(*at)).any(|it| !it.is_over())
                || fixtures.iter().any(|it| self.audit.needed.contains(&it.id))
            {
                continue;
            }
            match unproven {
                None => {
                    self.list_empty(vacancy, named.iter().map(|at| first + at).collect(), listed)
                }
                Some(why) if fixtures.iter().any(|it| !listed.has(&it.id)) => {
                    let at = Site { scope, network, resource: network };
                    self.doubt(at, &MayBeLeft::Network { why: why.clone() });
                }
                Some(_) => {}
            }
        }
    }

    fn list_empty(&mut self, vacancy: &Vacancy, named: Vec<usize>, listed: &mut Listed) {
        let Vacancy { scope, network, fixtures, .. } = vacancy;
        let cluster = named.iter().copied().exactly_one().ok();
        let is_abandoned = cluster.is_some();
        let topic = if is_abandoned { Topic::LeftBehind } else { Topic::Idle };

        let prices = &self.facts.policy.prices;
        let named = named.iter().filter_map(|at| self.audit.clusters.get(*at));
        let whole = Leftover::Network {
            clusters: named.map(|it| format!("{} ({})", it.name, it.state)).collect(),
            is_abandoned,
            priced: fixtures.len(),
            monthly_usd: cents(fixtures.iter().map(|it| it.price(prices)).sum()),
        };
        let mut decision = Decision::new(scope, &network.0, &whole);
        let remedy = Remedy::Other { what: "To see what stops its deletion" };
        decision.proposal = Some(Proposal::new(remedy, [Command::Explain(network.0.clone())]));
        decision.finding.network = Some(network.clone());
        self.push(topic, decision, cluster);

        for fixture @ Fixture { id, what, .. } in fixtures {
            let network = network.clone();
            if let Some(entry) = listed.entry(self.audit, id) {
                entry.finding.network = Some(network);
                if entry.cluster.is_none() {
                    (entry.topic, entry.cluster) = (topic, cluster);
                    let price = entry.finding.monthly_usd;
                    self.charge(cluster, price);
                }
            } else if *what == Billed::TransitAttachment {
                let why = Leftover::Attachment { network, is_abandoned };
                self.list(listed, (topic, cluster), fixture, &why);
            } else {
                let why = Leftover::InNetwork { network, is_abandoned };
                self.list(listed, (topic, cluster), fixture, &why);
            }
        }
    }
}
