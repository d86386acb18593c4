//! Disables each safety guard in turn, and expects the checker to notice.

use std::error::Error;
use std::process::{Command, ExitCode};

use netmend_core::guard::Guard;
use netmend_simulation::{Invariant, Survey};
use strum::IntoEnumIterator;

/// The invariant that breaks without a guard.
fn protects(guard: Guard) -> Invariant {
    match guard {
        Guard::Enforce => Invariant::Enforced,
        Guard::HoldTags | Guard::HoldCommand | Guard::HoldParents => Invariant::Held,
        Guard::Limits | Guard::LimitsBetweenFunctions => Invariant::Limits,
        Guard::CleanupTag | Guard::Ownership => Invariant::Owned,
        Guard::References | Guard::RoutesToANat | Guard::LiveCluster | Guard::ClusterElsewhere => {
            Invariant::Unreferenced
        }
        Guard::Grace | Guard::GraceStartsAgain => Invariant::Grace,
        Guard::FreshRead => Invariant::FreshRead,
        Guard::UnknownIsNotAbsent | Guard::MirrorsFollowNodes => Invariant::Progress,
        Guard::RecordFirst => Invariant::Recorded,
        Guard::Repairs => Invariant::Repairs,
        Guard::SettleLostWrites => Invariant::Known,
        Guard::ResendNotices => Invariant::Told,
        Guard::RouteImpact => Invariant::Consent,
        Guard::ComparePaths => Invariant::Paths,
        Guard::ConvergedOnlyIfUnbroken => Invariant::Honest,
        Guard::StrandedNodes => Invariant::Unreferenced,
        Guard::ForeignTable => Invariant::Requested,
        Guard::MirrorTag | Guard::OwnRoutesOnly => Invariant::ForeignRoute,
        Guard::PruneOnlyWhatIsGone | Guard::BroughtTable => Invariant::Pruning,
        Guard::ReleaseOnlyLeavers => Invariant::NeverBare,
        Guard::LettingGo => Invariant::Convergence,
        Guard::OwnerWouldRevert => Invariant::NoLeak,
        Guard::TeardownTag
        | Guard::Gone
        | Guard::Dormant
        | Guard::EmptyNetwork
        | Guard::SecurityGroups
        | Guard::OtherClusters
        | Guard::OwnReferences
        | Guard::OwnRecords => Invariant::Abandoned,
        Guard::TeardownGrace | Guard::TeardownStartsAgain => Invariant::Grace,
        Guard::StopIfWoken => Invariant::Alerted,
        Guard::TearDownOnce => Invariant::Once,
    }
}

/// `netmend-guards SEEDS [GUARD]`. A guard stays off for the life of a process, so each gets one of
/// its own.
fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let seeds = arguments.next().ok_or("usage: netmend-guards SEEDS [GUARD]")?;
    let mut caught = true;
    match arguments.next() {
        Some(guard) => caught = is_caught(guard.parse()?, seeds.parse()?),
        None => {
            for guard in Guard::iter() {
                let mut child = Command::new(std::env::current_exe()?);
                caught &= child.args([&seeds, &guard.to_string()]).status()?.success();
            }
        }
    }
    Ok(ExitCode::from(u8::from(!caught)))
}

/// Whether the checker notices that this guard is off.
fn is_caught(guard: Guard, seeds: u64) -> bool {
    guard.switch_off();
    let invariant = protects(guard).to_string();
    let survey = Survey::of(0..seeds, Some(&invariant));
    let first = survey.failures.get(&invariant).and_then(|seeds| seeds.first_key_value());
    match first {
        Some((seed, evidence)) => println!("{guard:25} {invariant:14} seed {seed}: {evidence}"),
        None => println!("{guard:25} {invariant:14} NOT CAUGHT in {seeds} seeds"),
    }
    first.is_some()
}
