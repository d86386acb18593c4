//! Planning all of an account's work at once, to find the networks that need something.

use netmend_core::guard::Guard;
use netmend_core::id::Account;
use netmend_core::inventory::{Filter, Inventory, Query, Read};
use netmend_core::model::Kind;
use netmend_core::policy::OverLimit;
use netmend_core::report::{Decision, Reason, Status};
use netmend_core::work::Work;

use super::Reader;
use super::network::{Brief, Ended, Worker};
use super::places::{self, Places};
use crate::ledger::LedgerError;

/// Surveys in one run. Clearing a network takes four, one for each thing that a deletion frees.
const MAX_SURVEYS: usize = 12;

#[derive(Default)]
pub struct Reconciled {
    pub decisions: Vec<Decision>,
    pub referrals: Vec<(usize, Work)>,
    pub inventory: Inventory,
    /// Seconds from event to confirmed change.
    pub delays: Vec<f64>,
}

/// Returns the last decisions. Those that were carried out, or given up, go into `reconciled`.
pub(super) async fn converge(
    survey: &mut Reader<'_>,
    reconciled: &mut Reconciled,
) -> Result<Vec<Decision>, LedgerError> {
    let (shared, writes) = (survey.shared, survey.shared.options.write);
    let mut last = Vec::new();
    for round in 1..=MAX_SURVEYS {
        let mut gathered = survey.gather().await?;
        if writes
            && round == 1
            && Guard::ResendNotices.is_on()
            && let Some(pages) = &survey.pages
        {
            shared.post.resend(shared.engine, pages.book(), shared.sweeps);
        }
        if writes && Guard::CloseLostWrites.is_on() && survey.close_lost_writes().await? {
            gathered = survey.gather().await?;
        }
        if round == 1 {
            reconciled.referrals = std::mem::take(&mut gathered.referrals);
        }
        let needy = places::needy(survey, &gathered);
        // One event's reads are of its own network and only moments old, so they serve as they are.
        if round == 1 && needy.len() == 1 && gathered.is_narrow {
            reconciled.inventory = gathered.inventory.clone();
            let Ended { finished, last, delays, .. } =
                Worker::new(survey, Brief::default()).work(Some(gathered)).await;
            (reconciled.decisions, reconciled.delays) = (finished, delays);
            return Ok(last);
        }

        if writes {
            survey.save(&mut gathered).await?;
        }
        let searched = has_searched(&gathered.inventory, shared.account);
        if round == 1 {
            reconciled.inventory = gathered.inventory;
        }
        let ended = Places { survey, searched }.work(needy, gathered.decisions).await;
        last = ended.last;

        // A change in one place can free something in another. A write that is given up frees its
        // share of a cap for the next in line.
        let (applied, given_up): (Vec<_>, Vec<_>) =
            ended.finished.iter().partition(|it| it.finding.status == Some(Status::Applied));
        let has_line = shared.policy.limits.over_limit == OverLimit::Drain
            && last.iter().any(|it| it.finding.reason == Reason::OverLimit);
        let again = ended.found_more || !applied.is_empty() || (has_line && !given_up.is_empty());
        survey.given_up.extend(given_up.into_iter().map(|it| it.finding.resource.clone()));
        reconciled.decisions.extend(ended.finished);
        reconciled.delays.extend(ended.delays);
        if !again || shared.out_of_time() {
            break;
        }
    }
    Ok(last)
}

fn has_searched(inventory: &Inventory, account: &Account) -> bool {
    let listed = |kind| {
        let is_it = |query: &Query| {
            query.scope.account == *account && query.kind == kind && query.filter == Filter::All
        };
        inventory.reads.iter().any(|(query, read)| is_it(query) && !matches!(read, Read::Failed(_)))
    };
    listed(Kind::Cluster) && listed(Kind::Table)
}
