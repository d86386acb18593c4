//! Disables each safety guard in turn, and expects the checker or a property to notice.

use std::error::Error;
use std::process::{Command, ExitCode};

use netmend_core::guard::Guard;
use netmend_simulation::properties::{Effort, Property, Source};
use netmend_simulation::{Invariant, Survey};
use strum::IntoEnumIterator;

/// How many seeds' estates a property tries, after the scenarios.
const ESTATES: u64 = 200;

#[derive(Clone, Copy)]
enum Check {
    Invariant(Invariant),
    Property(Property),
}

/// The checks that must each fail without a guard.
fn protects(guard: Guard) -> Vec<Check> {
    let both = |invariant, property| vec![Check::Invariant(invariant), Check::Property(property)];
    let invariant = match guard {
        Guard::UnknownIsNotAbsent => return both(Invariant::Progress, Property::FailedReads),
        Guard::ComparePaths => return both(Invariant::Paths, Property::KeptPaths),
        Guard::FailedReads => return vec![Check::Property(Property::FailedReads)],
        Guard::Advice => return vec![Check::Property(Property::HarmlessAdvice)],
        Guard::Enforce => Invariant::Enforced,
        Guard::HoldTags | Guard::HoldCommand | Guard::HoldParents => Invariant::Held,
        Guard::Limits | Guard::LimitsBetweenFunctions => Invariant::Limits,
        Guard::CleanupTag | Guard::Ownership => Invariant::Owned,
        Guard::References | Guard::RoutesToANat | Guard::LiveCluster | Guard::ClusterElsewhere => {
            Invariant::Unreferenced
        }
        Guard::Grace | Guard::GraceStartsAgain => Invariant::Grace,
        Guard::Warning | Guard::WarnAgain => Invariant::Warned,
        Guard::FreshRead => Invariant::FreshRead,
        Guard::MirrorsFollowNodes => Invariant::Progress,
        Guard::RecordFirst => Invariant::Recorded,
        Guard::Repairs => Invariant::Repairs,
        Guard::CloseLostWrites => Invariant::Known,
        Guard::ResendNotices => Invariant::Told,
        Guard::RouteImpact => Invariant::Consent,
        Guard::ConvergedOnlyIfUnbroken => Invariant::Honest,
        Guard::NoEgress => Invariant::Unreferenced,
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
        | Guard::Functions
        | Guard::ControlPlanes
        | Guard::OwnReferences
        | Guard::OwnRecords => Invariant::Abandoned,
        Guard::TeardownGrace | Guard::TeardownStartsAgain => Invariant::Grace,
        Guard::Traffic | Guard::Terminated => Invariant::Idle,
        Guard::StopIfWoken | Guard::StopBetweenResources => Invariant::Alerted,
        Guard::TearDownOnce => Invariant::Once,
    };
    vec![Check::Invariant(invariant)]
}

/// `netmend-guards SEEDS [GUARD]`. A guard stays off for the life of a process, so each gets one of
/// its own.
fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let seeds = arguments.next().ok_or("usage: netmend-guards SEEDS [GUARD]")?;
    let mut caught = true;
    match arguments.next() {
        Some(guard) => caught = is_caught(guard.parse()?, seeds.parse()?)?,
        None => {
            for guard in Guard::iter() {
                let mut child = Command::new(std::env::current_exe()?);
                caught &= child.args([&seeds, &guard.to_string()]).status()?.success();
            }
        }
    }
    Ok(ExitCode::from(u8::from(!caught)))
}

/// Whether each of its checks notices that this guard is off.
fn is_caught(guard: Guard, seeds: u64) -> Result<bool, Box<dyn Error>> {
    guard.switch_off();
    let mut caught = true;
    for check in protects(guard) {
        let (name, evidence) = match check {
            Check::Invariant(it) => (it.to_string(), first_violation(it, seeds)),
            Check::Property(it) => (it.to_string(), first_breach(it)?),
        };
        println!("{guard:25} {name:15} {}", evidence.as_deref().unwrap_or("NOT CAUGHT"));
        caught &= evidence.is_some();
    }
    Ok(caught)
}

fn first_violation(invariant: Invariant, seeds: u64) -> Option<String> {
    let invariant = invariant.to_string();
    let survey = Survey::of(0..seeds, Some(&invariant));
    let (seed, evidence) = survey.failures.get(&invariant)?.first_key_value()?;
    Some(format!("seed {seed}: {evidence}"))
}

fn first_breach(property: Property) -> Result<Option<String>, Box<dyn Error>> {
    for source in Source::all(ESTATES)? {
        if let Some(breach) = property.check(&source.situations()?, Effort::Quick)?.first() {
            return Ok(Some(breach.to_string()));
        }
    }
    Ok(None)
}
