//! Public addresses. Partners may have allow-listed one, and a released one cannot be had back.

use super::{Candidate, Use, used_by};
use crate::id::Kind;
use crate::inventory::Filter;
use crate::plan::subject::Subject;
use crate::plan::{Decisions, Planner};
use crate::tags::Keyword;

pub fn plan(planner: &mut Planner<'_>, subject: &Subject) -> Decisions {
    let scope = &subject.scope;
    let Some(address) = planner.view.address(scope, &subject.id)? else { return Ok(Vec::new()) };
    // Once something else has had it, its old gateway's tags no longer speak for it.
    if !address.users.is_empty()
        && let Some(last) = planner.record(&address.id).last_nat.clone()
        && planner.view.nat(scope, &last.id)?.is_none_or(|nat| !nat.addresses.contains(&address.id))
        && planner.input.book.tombstones.values().all(|t| {
            t.id != last.id || !crate::book::within(crate::book::IN_FLIGHT, t.at, planner.input.now)
        })
    {
        planner.observe(scope, &address.id, |record| record.last_nat = None);
    }
    let last_nat = planner.record(&address.id).last_nat.clone();
    let consents = last_nat.as_ref().is_some_and(|nat| nat.consents);
    let candidate = Candidate {
        uid: address.uid.as_ref(),
        etag: address.etag.as_ref(),
        network: last_nat.as_ref().and_then(|nat| nat.network.as_ref()),
        referenced: Some(!address.users.is_empty()),
        inherited: consents.then_some(Keyword::Address).into_iter().collect(),
        ..Candidate::new(subject, Keyword::Address, &address.tags, address.state)
    };
    candidate.judge(planner, |planner, _, _| {
        if let Some(used) = used_by("It is attached to", &address.users) {
            return Ok(used);
        }
        // A gateway that is still being created holds its address before the address shows it.
        planner.view.need(scope, Kind::Nat, Filter::All)?;
        let holders =
            planner.view.seen(scope).nats.iter().filter(|nat| nat.addresses.contains(&address.id));
        let ip = address.ip.as_deref().unwrap_or("It");
        Ok(used_by("It belongs to", holders.map(|nat| &nat.id.0))
            .unwrap_or_else(|| Use::Unused(format!("{ip} is attached to nothing"), Vec::new())))
    })
}
