//! `doctor`'s checks of how things stand, which are a view of `status`.

use itertools::Itertools;
use netmend_core::text::{self, count};
use netmend_engine::selection::Selection;

use super::{Checks, Grade};
use crate::connect::Connection;
use crate::render::{status, time};

/// `unswept` is the verdict on a ledger with no sweep in it, which only a deployment must have.
pub async fn examine(
    checks: &mut Checks,
    connection: &Connection,
    selection: &Selection,
    unswept: Grade,
) {
    let standing = match connection.engine.status(selection).await {
        Ok(standing) => standing,
        Err(error) => return checks.add("ledger", Grade::Failed, text::chain(&error)),
    };
    standing.failures.iter().for_each(|failure| checks.add("ledger", Grade::Failed, failure));
    for (check, findings) in [("breakers", &standing.breakers), ("last-sweep", &standing.problems)]
    {
        for it in findings {
            let message = format!("{} ({}): {}", status::about(it), it.reason, it.message);
            checks.offer(check, Grade::Warning, message, &it.commands);
        }
    }
    if let more @ 1.. = standing.sweeps.iter().map(|it| it.left_out).sum() {
        let message =
            format!("The last sweep met {}, which a plan lists.", count(more, "more problem"));
        checks.add("last-sweep", Grade::Warning, message);
    }
    if let Some(oldest) = standing.undelivered.first() {
        let message = format!(
            "{} could not be delivered. The oldest is the {}.",
            count(standing.undelivered.len(), "notice"),
            status::undelivered(oldest, standing.at)
        );
        checks.add("notices", Grade::Warning, message);
    }
    for held in &standing.holds {
        checks.add("holds", Grade::Warning, format!("Held: {}", status::held(held)));
    }
    let late = status::late_sweeps(&standing);
    if standing.sweeps.is_empty() {
        checks.add("sweeps", unswept, "The ledger has no record of a sweep yet.");
    } else {
        late.iter().for_each(|late| checks.add("sweeps", Grade::Warning, late));
    }

    // Nothing is called well from a ledger that was read only in part.
    if !standing.failures.is_empty() {
        return;
    }
    if standing.breakers.is_empty() {
        checks.add("breakers", Grade::Ok, "None is tripped.");
    }
    if late.is_empty() && !standing.sweeps.is_empty() {
        // A person's run is a sweep too, and could hide a schedule that has never run.
        let by = text::list(standing.sweeps.iter().flat_map(|it| &it.by).unique());
        let scopes = count(standing.sweeps.len(), "scope");
        let message = format!("The last sweep of {scopes} succeeded. It was run by {by}.");
        checks.add("sweeps", Grade::Ok, message);
    }
    let next = (standing.due.first())
        .map(|it| format!(" Next is {}, after {}.", status::subject(it), time(it.until)));
    let savings = status::savings(&standing, &connection.policy().prices.as_of);
    checks.add("deletions", Grade::Ok, savings + &next.unwrap_or_default());
}
