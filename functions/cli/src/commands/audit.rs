//! `audit`: what is broken and what is wasted, with nothing set up.

use anyhow::Result;
use itertools::Itertools;
use netmend_core::policy::Policy;
use netmend_core::snapshot::Snapshot;
use netmend_core::views::audit;

use super::snapshot::{self, Offline, gaps, optional_gaps};
use crate::args::{Audit, FailOn, Filters, Global};
use crate::connect::policy_if_any;
use crate::exit::Exit;
use crate::render::{self, audit::AuditView};

pub async fn run(global: &Global, args: &Audit) -> Result<Exit> {
    let (file, selection) = (args.snapshot.as_deref(), args.filters.selection());
    let (Offline { snapshot, policy }, mut remarks) =
        Offline::obtain(global, file, &selection, Snapshot::wanted_by_audit).await?;
    let audit =
        narrowed(&snapshot, &policy, &args.filters, policy_if_any(global.policy())?.is_some())?;
    remarks.extend(optional_gaps(&snapshot));
    let failures = gaps(&snapshot);
    let view = AuditView::new(&audit, &snapshot, &policy, global.verbose);
    render::audit::print(
        &AuditView { failures: &failures, remarks: &remarks, ..view },
        global.output,
    )?;

    let summary = audit.summary();
    let trips = |what: &FailOn| match what {
        FailOn::Broken => summary.broken > 0,
        FailOn::Waste => summary.waste_monthly_usd > 0.0,
        FailOn::Unknown => summary.unknown > 0,
    };
    Ok(Exit::failed_if(!failures.is_empty()).or_found(args.fail_on.iter().any(trips)))
}

/// The audit of the networks that the filters name. Without a policy, its commands say where to look.
pub(super) fn narrowed(
    snapshot: &Snapshot,
    policy: &Policy,
    filters: &Filters,
    has_policy: bool,
) -> Result<audit::Audit> {
    let mut audit = snapshot.audit(policy);
    if !filters.network.is_empty() {
        let work = snapshot::work(snapshot, &filters.selection())?;
        audit.narrow(&work.iter().filter_map(|work| work.focus.id()).collect_vec());
    }
    if !has_policy {
        audit.add_flags(&filters.places.flags());
    }
    Ok(audit)
}
